use tilefuse::prelude::*;

fn square(x: f32) -> f32 {
    x * x
}

#[pairwise]
fn kernel(x: f32, y: f32) -> f32 {
    square(x - y)
}

fn main() {}
