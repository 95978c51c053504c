use tilefuse::prelude::*;

#[stencil]
fn kernel(x: f32) -> f32 {
    x
}

fn run(xs: &mut Array<f32>) -> tilefuse::Result<()> {
    kernel::over(xs).boundary(Boundary::Clamp).steps(1)
}

fn main() {}
