use std::array::from_fn;

use tilefuse::prelude::*;

#[elementwise]
fn kernel(x: f32) -> [f32; 2] {
    from_fn(|k| x * k as f32)
}

fn main() {}
