//! Copies that are long enough for many chunks and several threads keep every item in its place.

use std::{array, fs, thread};

use ndarray::{ArrayView3, s};
use tilefuse::prelude::*;

use crate::support::{gpus, with_one_emulator};

/// Takes about 5 MiB of items in and out by every way.
fn check<T: Element + PartialEq>(item: impl Fn(usize) -> T) {
    let shape = [(5 << 20) / size_of::<T>() / 91 + 1, 7, 13];
    let items: Vec<_> = (0..shape.iter().product()).map(&item).collect();
    let file = tempfile::NamedTempFile::new().unwrap();
    for device in with_one_emulator() {
        let mut array = device.upload(&items).unwrap();
        assert!(array.to_vec().unwrap() == items, "{device:?}");

        let (mut calls, caller) = (0.., thread::current().id());
        let made = device.from_fn(shape, |[i, j, k]| {
            let index = (7 * i + j) * 13 + k;
            assert!(calls.next() == Some(index) && (k > 0 || thread::current().id() == caller));
            item(index)
        });
        made.unwrap().write_npy(&file).unwrap();
        assert!(device.read_npy::<T>(&file).unwrap().to_vec().unwrap() == items, "{device:?}");

        let table = ArrayView3::from_shape(shape, &items).unwrap();
        let turned = table.slice_move(s![..;-1, .., ..]).permuted_axes([2, 0, 1]);
        let mut found = device.upload_ndarray(&turned).unwrap().to_vec().unwrap();
        assert!(found.iter().eq(turned), "{device:?}");

        array.write(&found).unwrap();
        found.fill(item(0));
        array.read_into(&mut found).unwrap();
        assert!(found.iter().eq(turned), "{device:?}");
    }
}

#[test]
fn scalars_of_one_size() {
    check(|k| k as f64);
    check(|k| (Vec3::new(k as f32, 1.0, -(k as f32)), k as u32));
    check(|k| [k % 3 == 0, k % 5 == 0, k % 7 == 0, k % 11 == 0]);
    check(|k| array::from_fn::<_, 300, _>(|j| (k + 31 * j) as u16));
}

#[test]
fn scalars_of_mixed_sizes_and_unusual_alignments() {
    #[derive(Clone, Copy, PartialEq, Element)]
    #[repr(C, packed)]
    struct Packed(u64, u64);
    #[derive(Clone, Copy, PartialEq, Element)]
    #[repr(align(8))]
    struct Aligned(u32, u32, u32);
    check(|k| (k as u8, k as f64, (k % 3 == 1).then_some(k as i16), k % 5 < 2));
    check(|k| Packed(k as u64, !(k as u64)));
    check(|k| Aligned(k as u32, 7, !(k as u32)));
}

#[test]
fn a_long_file_in_the_other_order_and_byte_order() {
    const ROWS: u32 = 400_000;
    let text = format!("{{'descr': '>u4', 'fortran_order': True, 'shape': ({ROWS}, 3), }}\n");
    let mut bytes = [b"\x93NUMPY\x01\0", &[text.len() as u8, 0][..], text.as_bytes()].concat();
    bytes.extend((0..3 * ROWS).flat_map(u32::to_be_bytes));
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, bytes).unwrap();
    let expected: Vec<_> = (0..ROWS).map(|row| [row, ROWS + row, 2 * ROWS + row]).collect();
    for device in with_one_emulator() {
        assert!(device.read_npy::<[u32; 3]>(&file).unwrap().to_vec().unwrap() == expected);
        assert!(device.read_npy::<u32>(&file).unwrap().to_vec().unwrap() == expected.concat());
    }
}

#[test]
fn interleaved_items() {
    let Some(device) = gpus().pop() else { return };
    let items: Vec<_> = (0..500_001_u32).map(|k| [k, !k, 3 * k]).collect();
    let owner = device.filled([3 * items.len()], 0_u32).unwrap();
    let address = owner.cuda_addresses().unwrap()[0];
    // SAFETY: the numbers lie in `owner`, which is dropped last and shares the array's queue.
    let mut array = unsafe { device.borrow_cuda::<[u32; 3]>(address, [items.len()]) }.unwrap();
    array.write(&items).unwrap();
    assert!(owner.to_vec().unwrap() == items.concat() && array.to_vec().unwrap() == items);
}

#[test]
fn the_function_of_from_fn_may_copy_too() {
    for device in with_one_emulator() {
        let long = device.filled([1 << 20], 3_u64).unwrap();
        let item = |[k]: [usize; 1]| if k == 1 << 19 { long.to_vec().unwrap()[k] } else { 0 };
        let found = device.from_fn([1 << 20], item).unwrap().to_vec().unwrap();
        assert_eq!(found.into_iter().sum::<u64>(), 3);
    }
}
