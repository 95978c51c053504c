use tilefuse::prelude::*;

#[pairwise]
fn kernel(x: f32, y: f32) -> f32 {
    match Some((x, y)) {
        Some((z, _) | (_, z)) if z > 0.0 => z,
        _ => 0.0,
    }
}

fn main() {}
