use tilefuse::prelude::*;

#[derive(Clone, Copy, Element)]
enum Empty {}

#[derive(Clone, Copy, Element)]
union Bits {
    float: f32,
}

#[derive(Clone, Copy, Element)]
struct Borrowed<'a>(&'a f32);

fn main() {}
