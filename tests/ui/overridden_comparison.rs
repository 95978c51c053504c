use tilefuse::prelude::*;

#[derive(Clone, Copy, Element)]
struct Mass(f32);

#[device]
impl PartialEq for Mass {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }

    fn ne(&self, _: &Self) -> bool {
        false
    }
}

fn main() {}
