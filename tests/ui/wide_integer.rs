use tilefuse::prelude::*;

#[pairwise]
fn kernel(x: f32, y: f32) -> f32 {
    (x as u128) as f32 + y
}

fn main() {}
