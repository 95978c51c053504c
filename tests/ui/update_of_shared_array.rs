use tilefuse::prelude::*;

#[elementwise]
fn doubled(x: f32) -> f32 {
    x * 2.0
}

fn run(xs: &Array<f32>) -> tilefuse::Result<()> {
    doubled::over(xs).update()
}

fn main() {}
