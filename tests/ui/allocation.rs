use tilefuse::prelude::*;

#[pairwise]
fn kernel(x: f32, y: f32) -> f32 {
    let items = vec![x, y];
    items[0]
}

fn main() {}
