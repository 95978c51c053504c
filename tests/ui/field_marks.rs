use tilefuse::prelude::*;

#[derive(Clone, Copy, Element)]
struct Segment {
    #[position]
    start: Vec3,
    #[position]
    end: Vec3,
    #[strength(2)]
    circulation: f32,
}

fn main() {}
