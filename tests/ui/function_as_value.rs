use tilefuse::prelude::*;

#[device]
fn apply(f: impl Fn(f32) -> f32, x: f32) -> f32 {
    f(x)
}

#[pairwise]
fn kernel(x: f32, y: f32) -> f32 {
    apply(f32::sqrt, x) + y
}

fn main() {}
