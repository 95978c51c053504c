//! Pairwise calls over rows, which are compiled for their length, and their gradients.

use tilefuse::ErrorKind;
use tilefuse::prelude::*;

use super::{assert_near, differences, noise, with_one_emulator};
use crate::support::{cpu_and_gpu, is_real};

#[pairwise]
fn gauss(x: &[f64], (y, mass): (&[f64], f64), scales: &[f64]) -> f64 {
    let square: f64 = (0..x.len()).map(|k| ((x[k] - y[k]) * scales[k]).powi(2)).sum();
    mass * (-square / x.len() as f64).exp()
}

/// Checks the sums and all gradients of the last three rows against the first `count`, of one matrix.
fn check(device: &Device, len: usize, count: usize) {
    let numbers = noise((count + 3) * len + count + len, 2);
    let parts = |numbers: &[f64]| {
        let (matrix, rest) = numbers.split_at((count + 3) * len);
        [matrix, &rest[..count], &rest[count..]].map(<[_]>::to_vec)
    };
    let sums = |numbers: &[f64]| {
        let [matrix, masses, scales] = parts(numbers);
        let sources = || matrix.chunks(len).zip(masses.iter().copied());
        let sum = |x| sources().map(|source| gauss(x, source, &scales)).sum();
        matrix.chunks(len).skip(count).map(sum).collect::<Vec<f64>>()
    };
    let [matrix, masses, scales] = parts(&numbers).map(|part| device.upload(&part).unwrap());
    let matrix = matrix.reshape([count + 3, len]).unwrap();
    let call = || {
        let sources = zip((matrix.slice((..count, ..)).rows(), &masses));
        gauss::over(matrix.slice((count.., ..)).rows(), sources, &scales)
    };
    let what = (len, count, device);
    assert_near(&call().sum().unwrap().to_vec().unwrap(), &sums(&numbers), 1e-12, what);

    let (of_rows, of_masses) = call().grad_sources(1.0).unwrap();
    let (of_targets, of_scales) =
        (call().grad_targets(1.0).unwrap(), call().grad_argument::<f64>(2, 1.0).unwrap());
    let all = [of_rows, of_targets, of_masses, of_scales];
    assert_eq!(all.each_ref().map(Array::shape), [&[count, len][..], &[3, len], &[count], &[len]]);
    let found = all.map(|part| part.to_vec().unwrap()).concat();
    assert_near(&found, &differences(&numbers, |numbers| sums(numbers).iter().sum()), 1e-8, what);
}

#[test]
fn rows_and_a_table_have_gradients_in_their_own_shapes() {
    for device in cpu_and_gpu() {
        for (len, count) in [(1, 4), (3, 261), (70, 4)] {
            check(&device, len, count);
        }
    }
}

#[test]
fn an_emulated_gpu_has_them_too() {
    for device in with_one_emulator().iter().filter(|device| !is_real(device)) {
        check(device, 70, 4);
    }
}

#[pairwise]
fn dot(x: &[f32], y: &[f32]) -> f32 {
    (0..x.len()).map(|k| x[k] * y[k]).sum()
}

#[test]
fn rows_that_are_read_often_are_copied_and_give_the_same() {
    for device in with_one_emulator() {
        let matrix = device.from_fn([261, 70], |[i, k]| ((i + 3 * k) % 7) as f32).unwrap();
        let (host, part) = (matrix.to_vec().unwrap(), || matrix.slice((2.., 1..)).rows());
        let rows = || host.chunks(70).skip(2).map(|row| &row[1..]);
        let expected: Vec<f32> = rows().map(|x| rows().map(|y| dot(x, y)).sum()).collect();
        assert_eq!(dot::over(part(), part()).sum().unwrap().to_vec().unwrap(), expected);
    }
}

#[test]
fn gathered_rows_get_the_sum_of_their_uses() {
    for device in cpu_and_gpu() {
        let matrix = device.from_fn([2, 2], |[i, k]| (1 + 2 * i + k) as f32).unwrap();
        let links = device.upload_ragged(&[vec![1_u32, 1], vec![1]]).unwrap();
        let call = || dot::over(matrix.rows(), matrix.rows().gather(&links));
        assert_eq!(call().grad_sources(1.0).unwrap().to_vec().unwrap(), [0.0, 0.0, 5.0, 8.0]);
        let (values, slopes) = call().value_and_grad::<f32>(0, 1.0).unwrap();
        assert_eq!(values.to_vec().unwrap(), [22.0, 25.0]);
        assert_eq!(slopes.to_vec().unwrap(), [6.0, 8.0, 3.0, 4.0]);
    }
}

#[test]
fn an_index_from_the_data_is_checked_on_the_users_line() {
    const LINE: u32 = line!() + 3;
    #[pairwise]
    fn entry(x: &[f32], k: usize) -> f32 {
        x[k]
    }
    for device in with_one_emulator() {
        let matrix = device.from_fn([2, 70], |[i, k]| (100 * i + k) as f32).unwrap();
        let places = device.upload(&[69, 3, 70]).unwrap();
        let found = entry::over(matrix.rows(), places.slice(..2)).sum().unwrap();
        assert_eq!(found.to_vec().unwrap(), [72.0, 272.0]);
        let error = entry::over(matrix.rows(), &places).sum().unwrap_err().to_string();
        assert!(
            error.contains(&format!("rows.rs:{LINE}, first for target 0 and source 2")),
            "{error}"
        );
        let short = dot::over(matrix.rows(), matrix.slice((.., 1..)).rows()).grad_targets(1.0);
        assert_eq!(short.unwrap_err().kind(), ErrorKind::Trap);
    }
}

#[test]
fn other_slices_have_no_gradient() {
    #[pairwise]
    fn first(x: &[Vec2], y: f32) -> f32 {
        x[0].x * y
    }
    let device = Device::cpu();
    let (points, ys) = (device.filled([1, 2], Vec2::ONE).unwrap(), device.upload(&[1.0]).unwrap());
    let long = device.filled([1, 4097], 1.0).unwrap();
    let errors = [
        first::over(points.rows(), &ys).grad_targets(1.0).unwrap_err(),
        dot::over(long.rows(), long.rows()).grad_targets(1.0).unwrap_err(),
    ];
    assert_eq!(errors.map(|error| error.kind()), [ErrorKind::Unsupported; 2]);
    assert_eq!(dot::over(long.rows(), long.rows()).sum().unwrap().item().unwrap(), 4097.0);
}
