use tilefuse::prelude::*;

#[pairwise]
fn kernel(x: f32, y: f32) -> f32 {
    [x, #[cfg(any())] x, y][1]
}

#[device]
fn helper(x: f32, #[cfg(any())] y: f32) -> f32 {
    x
}

fn main() {}
