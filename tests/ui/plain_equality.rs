use tilefuse::prelude::*;

#[derive(Clone, Copy, Element)]
struct Mass(f32);

impl PartialEq for Mass {
    fn eq(&self, other: &Self) -> bool {
        (self.0 - other.0).abs() < 1e-3
    }
}

#[pairwise]
fn kernel(x: Mass, y: Mass) -> u32 {
    u32::from([x] == [y])
}

fn main() {}
