use tilefuse::prelude::*;

#[derive(Clone, Copy, Element)]
struct Mass(f32);

macro_rules! methods {
    () => {};
}

#[device]
impl Mass {
    methods!();
}

fn main() {}
