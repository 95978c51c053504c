//! Each way of staging on a real GPU, at sizes small enough for compute-sanitizer's racecheck.

use tilefuse::prelude::*;

use super::forced;
use super::problem::{Cloud, Problem, Source, check_sum, gauss, square};
use crate::support::real_gpu;

const LENS: [usize; 2] = [40, 700];

#[test]
fn first_products() {
    #[pairwise]
    fn apart(x: [f32; 150], (y, _): Source<f32, 150, 1>, scales: [f32; 150]) -> f32 {
        square(x, y, scales)
    }
    let Some(device) = real_gpu() else { return };
    check_sum!(gauss, Problem::<f32, 19, 1>::of_lens(&device, Cloud::Duplicates, LENS));
    check_sum!(gauss, Problem::<f32, 600, 1>::of_lens(&device, Cloud::NanTarget, LENS));
    let problem = Problem::<f32, 150, 1>::of_lens(&device, Cloud::Even, LENS);
    let call = || apart::over(&problem.arrays.0, &problem.arrays.1, problem.scales);
    let [found, expected] = [forced(call()), call().exact()].map(|call| call.argmin().unwrap());
    assert_eq!(found.to_vec().unwrap(), expected.to_vec().unwrap());
}

#[test]
fn second_products() {
    let Some(device) = real_gpu() else { return };
    check_sum!(gauss, Problem::<f32, 3, 13>::of_lens(&device, Cloud::Even, LENS));
    check_sum!(gauss, Problem::<f32, 40, 130>::of_lens(&device, Cloud::Duplicates, LENS));
    check_sum!(gauss, Problem::<f64, 40, 9>::of_lens(&device, Cloud::Even, LENS));
}
