//! Tensors on a GPU as arrays, and back. `tests/python` has the protocol around them.

use std::sync::Arc;

use tilefuse::__testing::{device_columns, export_tensor, import_tensor, strided_source};
use tilefuse::prelude::*;

use crate::support::{compile_or_skip, gpus};

type Write = fn(&mut Array<Vec3>) -> tilefuse::Result<()>;

/// Numbers that count up from 0, which a test takes tensors from.
struct Numbers(Arc<Array<f32>>);

impl Numbers {
    fn new(device: &Device, len: usize) -> Self {
        Self(Arc::new(device.from_fn([len], |[k]| k as f32).unwrap()))
    }

    /// The tensor that starts at the number `first`, as items of this `shape`.
    fn import<T: Element>(&self, first: u64, axes: &[(usize, i64)], shape: &[usize]) -> Array<T> {
        let address = self.0.cuda_addresses().unwrap()[0] + 4 * first;
        // SAFETY: each test stays within the numbers, which the array keeps.
        unsafe { import_tensor(self.0.device(), (address, axes), shape, Arc::clone(&self.0)) }
            .unwrap()
    }

    fn are_unchanged(&self) -> bool {
        self.0.to_vec().unwrap().into_iter().eq((0..self.0.len()).map(|k| k as f32))
    }

    fn are_lent(&self) -> bool {
        Arc::strong_count(&self.0) > 1
    }
}

/// The address of the tensor that `array` gives, and its numbers.
fn exported<T: Element>(array: Array<T>) -> (u64, Vec<f32>) {
    let (device, len) = (array.device().clone(), array.len() * size_of::<T>() / 4);
    let (address, _owner) = export_tensor(array).unwrap();
    // SAFETY: so many floats lie there, and their owner outlives the array.
    (address, unsafe { device.borrow_cuda(address, [len]) }.unwrap().to_vec().unwrap())
}

#[elementwise]
fn raised(at: Vec3) -> Vec3 {
    at + Vec3::Z
}

#[stencil]
fn shifted(u: Window<Vec3, 1>) -> Vec3 {
    u[[1]]
}

#[test]
fn a_contiguous_tensor_is_read_where_it_lies() {
    let Some(device) = gpus().pop() else { return };
    let numbers = Numbers::new(&device, 31);
    // The stride of an axis of one item means nothing.
    let points = numbers.import::<Vec3>(1, &[(10, 3), (1, 77), (3, 1)], &[10, 1]);
    let start = numbers.0.cuda_addresses().unwrap()[0];
    assert_eq!(device_columns(&points).unwrap().0, start + 4);
    assert_eq!(points.to_vec().unwrap()[9], Vec3::new(28.0, 29.0, 30.0));
    assert!(numbers.are_lent());
    drop(points);
    assert!(!numbers.are_lent());
}

#[test]
fn any_strides_are_gathered() {
    let Some(device) = gpus().pop() else { return };
    let numbers = Numbers::new(&device, 1800);
    for (first, strides) in
        [(0, [1, 2, 600]), (1799, [-900, -3, -1]), (5, [0, 4, 1]), (2, [3, 6, -1]), (7, [0, 0, 0])]
    {
        let axes = [(2, strides[0]), (300, strides[1]), (3, strides[2])];
        let points = numbers.import::<[f32; 3]>(first, &axes, &[2, 300]);
        let number = |k: i64| {
            first as i64 + k / 900 * strides[0] + k / 3 % 300 * strides[1] + k % 3 * strides[2]
        };
        let expected = Vec::from_iter((0..1800).map(|k| number(k) as f32));
        assert_eq!(points.to_vec().unwrap().as_flattened(), expected);
        assert!(!numbers.are_lent());
    }
}

#[test]
fn a_call_that_writes_leaves_the_tensor_as_it_was() {
    let Some(device) = gpus().pop() else { return };
    let numbers = Numbers::new(&device, 30);
    let writes: [Write; 7] = [
        |points| raised::over(points).update(),
        |points| raised::over(points.slice_mut(2..5)).update(),
        |points| points.write(&[Vec3::X; 10]),
        |points| shifted::over(points).boundary(Boundary::Periodic).steps(3),
        |points| shifted::over(points).boundary(Boundary::Periodic).until(0.0, 2).map(drop),
        |points| repeat(points, |points, _| raised::over(points).update()).steps(4),
        |points| {
            repeat(points, |points, _| raised::over(&*points).apply().map(|new| *points = new))
                .steps(4)
        },
    ];
    for write in writes {
        let mut points = numbers.import::<Vec3>(0, &[(10, 3), (3, 1)], &[10]);
        let mut plain = Device::cpu().upload(&points.to_vec().unwrap()).unwrap();
        write(&mut points).and(write(&mut plain)).unwrap();
        assert!(numbers.are_unchanged());
        let plain = plain.to_vec().unwrap().into_iter().flat_map(|at| [at.x, at.y, at.z]);
        assert_eq!(exported(points).1, Vec::from_iter(plain));
    }
}

#[test]
fn a_result_is_row_major_and_shares_nothing() {
    let Some(device) = gpus().pop() else { return };
    let counting = Vec::from_iter((0..900).map(|k| k as f32));
    let items = device.from_fn([300], |[i]| [0, 1, 2].map(|k| (3 * i + k) as f32)).unwrap();
    assert_eq!(exported(items).1, counting);

    let scalars = device.upload(&counting).unwrap();
    let address = scalars.cuda_addresses().unwrap()[0];
    assert_eq!(exported(scalars), (address, counting.clone()));

    let numbers = Numbers::new(&device, 900);
    let (address, copy) = exported(numbers.import::<f32>(0, &[(900, 1)], &[900]));
    assert!(address != numbers.0.cuda_addresses().unwrap()[0] && copy == counting);
}

#[test]
fn the_copy_compiles_for_each_size() {
    for (size, axes) in [(1, 1), (2, 5), (4, 2), (8, 3)] {
        compile_or_skip("strided", &strided_source(size, axes).unwrap(), 90);
    }
}
