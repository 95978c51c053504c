use tilefuse::prelude::*;

#[integrand]
fn kernel(x: f32) -> f32 {
    x
}

fn run(uppers: &Array<f64>) {
    let _ = kernel::over(0.0, uppers);
}

fn main() {}
