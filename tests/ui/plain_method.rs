use tilefuse::prelude::*;

#[derive(Clone, Copy, Element)]
struct Mass(f32);

impl Mass {
    fn squared(self) -> f32 {
        self.0 * self.0
    }
}

#[pairwise]
fn kernel(x: Mass, y: f32) -> f32 {
    x.squared() * y
}

fn main() {}
