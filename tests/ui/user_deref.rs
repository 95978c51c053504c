use tilefuse::prelude::*;

#[derive(Clone, Copy, Element)]
struct Mass(f32);

impl std::ops::Deref for Mass {
    type Target = f32;

    fn deref(&self) -> &f32 {
        &self.0
    }
}

#[pairwise]
fn kernel(x: Mass, y: f32) -> f32 {
    *x * y
}

fn main() {}
