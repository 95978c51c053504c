use tilefuse::prelude::*;

#[derive(Clone, Copy, Element)]
struct Atom {
    mass: f32,
    symbol: char,
}

fn main() {}
