use tilefuse::prelude::*;

#[pairwise]
fn kernel(x: f32, y: f32) -> f32 {
    println!("{x}");
    x + y
}

fn run(xs: &Array<f32>) -> tilefuse::Result<Vec<f32>> {
    kernel::over(xs, xs).sum()?.to_vec()
}

fn main() {}
