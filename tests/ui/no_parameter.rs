use tilefuse::prelude::*;

#[elementwise]
fn kernel() -> f32 {
    1.0
}

fn main() {}
