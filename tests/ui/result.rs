use tilefuse::prelude::*;

#[pairwise]
fn kernel(x: f32, y: f32) -> f32 {
    let sum: Result<f32, ()> = Ok(x + y);
    sum.unwrap_or(0.0)
}

fn main() {}
