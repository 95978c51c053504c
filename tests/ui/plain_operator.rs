use tilefuse::prelude::*;

#[derive(Clone, Copy, Element)]
struct Mass(f32);

impl std::ops::Add for Mass {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.max(other.0))
    }
}

#[pairwise]
fn kernel(x: Mass, y: Mass) -> Mass {
    x + y
}

fn main() {}
