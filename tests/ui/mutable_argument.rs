use tilefuse::prelude::*;

#[pairwise]
fn kernel(x: &mut f32, y: f32) -> f32 {
    *x += y;
    *x
}

fn run(xs: &Array<f32>) -> tilefuse::Result<Vec<f32>> {
    kernel::over(xs, xs).sum()?.to_vec()
}

fn main() {}
