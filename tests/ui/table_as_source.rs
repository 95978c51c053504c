use tilefuse::prelude::*;

#[pairwise]
fn kernel(x: f32, sources: &[f32]) -> f32 {
    x * sources[0]
}

fn run(xs: &Array<f32>) -> tilefuse::Result<Vec<f32>> {
    kernel::over(xs, xs).sum()?.to_vec()
}

fn main() {}
