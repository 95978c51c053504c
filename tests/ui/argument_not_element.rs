use tilefuse::prelude::*;

#[derive(Clone, Copy)]
struct Mass(f32);

#[pairwise]
fn kernel(x: f32, y: Mass) -> f32 {
    x * y.0
}

fn main() {}
