use tilefuse::prelude::*;

#[pairwise]
fn kernel(x: f32, y: f32) -> f32 {
    struct Unit;
    impl Unit {}
    x + y
}

fn main() {}
