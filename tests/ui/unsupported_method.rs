use tilefuse::prelude::*;

#[pairwise]
fn kernel(x: f32, y: f32) -> f32 {
    let mut items = [x, y];
    items.sort_by(|a, b| a.total_cmp(b));
    items[0]
}

fn main() {}
