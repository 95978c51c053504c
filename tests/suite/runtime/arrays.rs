//! Arrays keep what they are given, on every device, and refuse what they cannot hold.

use std::fmt::Debug;
use std::thread;

use tilefuse::{Array, Device, Element, ErrorKind};

use crate::support::{devices, emulators};

/// Scalars of every size, in an order that would need padding.
type Mixed = (u8, f64, [i16; 3], Option<f32>, bool, u64);

fn mixed(index: usize) -> Mixed {
    let short = index as i16;
    let maybe = (index % 3 == 1).then_some(index as f32);
    (index as u8, -0.5 * index as f64, [short, !short, 7], maybe, index % 5 < 2, !(index as u64))
}

#[track_caller]
fn assert_holds<T: Element + PartialEq + Debug>(array: &Array<T>, expected: &[T]) {
    let items = array.to_vec().unwrap();
    assert_eq!(items.len(), expected.len(), "{array:?}");
    let wrong = items.iter().zip(expected).position(|(item, expected)| item != expected);
    assert_eq!(wrong, None, "{array:?}");
}

#[test]
fn items_come_back_unchanged_at_any_length() {
    // The last needs several staging buffers.
    for device in devices() {
        for len in [0, 1, 7, 8, 9, 4095, 4097, 150_001] {
            let items: Vec<_> = (0..len).map(mixed).collect();
            let array = device.upload(&items).unwrap();
            assert_eq!((array.shape(), array.len(), array.is_empty()), (&[len][..], len, len == 0));
            assert_eq!(array.device(), &device);
            assert_holds(&array, &items);
        }
    }
}

#[test]
fn floats_keep_their_bits() {
    let bits = [0x8000_0000, 1, 0x7f80_0000, 0x7fa0_1234, 0xffc0_0001];
    for device in devices() {
        let array = device.upload(&bits.map(f32::from_bits)).unwrap();
        assert!(array.to_vec().unwrap().into_iter().map(f32::to_bits).eq(bits));
    }
}

#[test]
fn wide_and_empty_elements_work() {
    let wide: Vec<[u32; 300]> =
        (0..5).map(|row| std::array::from_fn(|k| 1000 * row + k as u32)).collect();
    for device in devices() {
        assert_holds(&device.upload(&wide).unwrap(), &wide);
        assert_holds(&device.upload(&[(); 3]).unwrap().try_clone().unwrap(), &[(); 3]);
        assert_eq!(device.filled([1 << 40], [0.0; 0]).unwrap().len(), 1 << 40);
    }
}

#[test]
fn filled_sets_every_item() {
    for device in devices() {
        for shape in [vec![], vec![3, 0], vec![2, 3, 4], vec![4096], vec![3, 4099]] {
            let array = device.filled(&shape, mixed(301)).unwrap();
            assert_eq!(array.shape(), shape);
            assert_holds(&array, &vec![mixed(301); shape.iter().product()]);
        }
    }
}

#[test]
fn from_fn_visits_indices_in_row_major_order() {
    for device in devices() {
        let mut calls = 0..;
        let array = device.from_fn([2, 3, 4], |index| (index, calls.next().unwrap())).unwrap();
        assert_eq!(array.shape(), [2, 3, 4]);
        let expected: Vec<_> = (0..24).map(|k| ([k / 12, k / 4 % 3, k % 4], k)).collect();
        assert_holds(&array, &expected);
        assert_eq!(device.from_fn([], |[]| 5).unwrap().item().unwrap(), 5);
        assert!(device.from_fn([4, 0], |_| -> u8 { unreachable!() }).unwrap().is_empty());
    }
}

#[test]
fn item_needs_exactly_one() {
    for device in devices() {
        assert_eq!(device.filled([], 2.5).unwrap().item().unwrap(), 2.5);
        assert_eq!(device.filled([1, 1], 2.5).unwrap().item().unwrap(), 2.5);
        for len in [0, 2] {
            assert_eq!(
                device.filled([len], 2.5).unwrap().item().unwrap_err().kind(),
                ErrorKind::Shape
            );
        }
    }
}

#[test]
fn reshape_keeps_the_items_and_their_number() {
    for device in devices() {
        let array = device.upload(&[1, 2, 3, 4, 5, 6]).unwrap().reshape([3, 2]).unwrap();
        assert_eq!(array.shape(), [3, 2]);
        assert_holds(&array, &[1, 2, 3, 4, 5, 6]);
        // The second wraps around to 6.
        for wrong in [[4, 2], [usize::MAX / 2 + 4, 2]] {
            assert_eq!(
                array.try_clone().unwrap().reshape(wrong).unwrap_err().kind(),
                ErrorKind::Shape
            );
        }
    }
}

#[test]
fn a_clone_is_apart_from_its_original() {
    let (old, new): (Vec<_>, Vec<_>) = (0..13).map(|k| (mixed(k), mixed(k + 100))).unzip();
    for device in devices() {
        let mut array = device.upload(&old).unwrap();
        let clone = array.try_clone().unwrap();
        array.write(&new).unwrap();
        let mut read = vec![mixed(0); 13];
        array.read_into(&mut read).unwrap();
        assert_eq!(read, new);
        assert_holds(&clone, &old);
    }
}

#[test]
fn a_slice_of_the_wrong_length_changes_nothing() {
    for device in devices() {
        let (mut array, mut long) = (device.upload(&[1, 2]).unwrap(), [9; 3]);
        assert_eq!(array.write(&long).unwrap_err().kind(), ErrorKind::Shape);
        assert_eq!(array.read_into(&mut long).unwrap_err().kind(), ErrorKind::Shape);
        assert_eq!(long, [9; 3]);
        assert_holds(&array, &[1, 2]);
    }
}

#[test]
fn too_much_memory_is_an_error_that_harms_nothing() {
    const MAX: usize = usize::MAX;
    for device in devices() {
        let kept = device.upload(&[1, 2, 3]).unwrap();
        for shape in
            [&[1 << 42][..], &[1 << 59], &[1 << 61], &[MAX], &[1 << 32, 1 << 32], &[0, MAX, MAX]]
        {
            let error = device.filled(shape, 0.0f64).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::OutOfMemory, "{shape:?} on {device:?}: {error}");
        }
        let error = device.from_fn([1 << 45], |_| -> u8 { unreachable!() }).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::OutOfMemory);
        assert_holds(&kept.try_clone().unwrap(), &[1, 2, 3]);
    }
}

#[test]
fn sixteen_threads_share_a_device_and_keep_their_own_errors() {
    for device in &devices() {
        thread::scope(|scope| {
            for seed in 0..16 {
                scope.spawn(move || {
                    for round in 0..20 {
                        let items: Vec<_> =
                            (0..seed + 7 * round).map(|k| (k, seed as u8)).collect();
                        let array = device.upload(&items).unwrap().try_clone().unwrap();
                        assert!(seed % 2 == 0 || device.filled([1 << 45], 0u8).is_err());
                        assert_holds(&array, &items);
                    }
                });
            }
        });
    }
}

#[test]
fn handles_are_equal_when_they_name_one_device() {
    assert_eq!(Device::cpu(), Device::cpu());
    assert_eq!(Device::best().ok(), Device::best().ok());
    if let [first, second] = &emulators()[..] {
        assert_eq!(first, &first.clone());
        assert_ne!(first, second);
        assert_ne!(first, &Device::cpu());
    }
}
