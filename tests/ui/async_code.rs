use tilefuse::prelude::*;

#[device]
async fn later(x: f32) -> f32 {
    x
}

#[pairwise]
fn kernel(x: f32, y: f32) -> f32 {
    let _future = async { x };
    y
}

fn main() {}
