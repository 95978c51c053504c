use tilefuse::prelude::*;

#[integrand]
fn nothing() -> f32 {
    1.0
}

#[integrand]
fn whole(n: u32) -> f32 {
    n as f32
}

#[integrand]
fn any_length(x: &[f32]) -> f32 {
    x[0]
}

fn main() {}
