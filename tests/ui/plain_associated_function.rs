use tilefuse::prelude::*;

#[derive(Clone, Copy, Element)]
struct Mass(f32);

impl Mass {
    fn new(kilograms: f32) -> Self {
        Self(kilograms)
    }
}

#[pairwise]
fn kernel(x: f32, y: f32) -> f32 {
    Mass::new(x).0 * y
}

fn main() {}
