use tilefuse::prelude::*;

#[elementwise]
fn kernel(x: f32) -> f32 {
    std::hint::black_box(x)
}

fn main() {}
