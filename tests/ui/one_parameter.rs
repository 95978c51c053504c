use tilefuse::prelude::*;

#[pairwise]
fn kernel(x: f32) -> f32 {
    x
}

fn run(xs: &Array<f32>) -> tilefuse::Result<Vec<f32>> {
    kernel::over(xs).sum()?.to_vec()
}

fn main() {}
