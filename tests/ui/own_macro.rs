use tilefuse::prelude::*;

macro_rules! twice {
    ($x:expr) => {
        $x + $x
    };
}

#[pairwise]
fn kernel(x: f32, y: f32) -> f32 {
    twice!(x) + y
}

fn main() {}
