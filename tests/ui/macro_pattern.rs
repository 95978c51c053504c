use tilefuse::prelude::*;

macro_rules! any {
    () => {
        _
    };
}

#[pairwise]
fn kernel(x: f32, y: f32) -> f32 {
    let any!() = x;
    y
}

fn main() {}
