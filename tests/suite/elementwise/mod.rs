//! Elementwise kernels on every back end.

mod arguments;
mod fusion;
mod in_place;
mod lines;
mod stopping;

use tilefuse::prelude::*;

#[elementwise]
fn axpy(y: f32, a: f32, x: f32) -> f32 {
    y + a * x
}

#[elementwise]
fn quotient(a: i32, b: i32) -> i32 {
    a / b
}

/// Both sides of the ends of the CPU's lanes and of the GPU's blocks, and several tasks of the CPU.
const SIZES: [usize; 14] = [0, 1, 63, 64, 65, 255, 257, 768, 769, 1023, 1024, 1025, 2049, 70_001];

#[test]
fn the_generated_cuda_is_that_of_its_snapshot() {
    let numbers = Device::cpu().filled([1000], 1).unwrap();
    insta::assert_snapshot!("quotient", quotient::over(&numbers, 3).cuda_source().unwrap());
}
