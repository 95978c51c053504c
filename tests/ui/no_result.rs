use tilefuse::prelude::*;

#[pairwise]
fn kernel(_: f32, _: f32) {}

fn run(xs: &Array<f32>) -> tilefuse::Result<Vec<f32>> {
    kernel::over(xs, xs).sum()?.to_vec()
}

fn main() {}
