use tilefuse::prelude::*;

#[integrand]
fn kernel(x: f32, u: Window<f32, 1>) -> f32 {
    x * u[[0]]
}

fn main() {}
