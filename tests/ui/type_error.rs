use tilefuse::prelude::*;

#[pairwise]
fn kernel(x: f32, y: f64) -> f32 {
    x * y
}

fn main() {}
