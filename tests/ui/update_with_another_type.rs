use tilefuse::prelude::*;

#[elementwise]
fn widened(x: f32) -> f64 {
    x as f64
}

fn run(xs: &mut Array<f32>) -> tilefuse::Result<()> {
    widened::over(xs).update()
}

fn main() {}
