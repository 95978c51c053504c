use tilefuse::prelude::*;

#[pairwise]
fn kernel(x: f32, y: f32, law: impl Fn(f32) -> f32) -> f32 {
    law(x - y)
}

fn main() {}
