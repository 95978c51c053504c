use tilefuse::prelude::*;

struct Local {
    x: f32,
}

#[pairwise]
fn kernel(x: f32, y: f32) -> f32 {
    Local { x }.x + y
}

fn main() {}
