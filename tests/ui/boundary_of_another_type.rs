use tilefuse::prelude::*;

#[stencil]
fn kernel(u: Window<f32, 1>) -> f32 {
    u[[1]]
}

fn run(xs: &mut Array<f32>) -> tilefuse::Result<()> {
    kernel::over(xs).boundary(Boundary::Value(true)).steps(1)
}

fn main() {}
