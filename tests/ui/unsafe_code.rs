use tilefuse::prelude::*;

#[pairwise]
fn kernel(x: f32, y: f32) -> f32 {
    let pointer = &raw const x;
    y + unsafe { *pointer }
}

#[device]
unsafe fn read(pointer: *const f32) -> f32 {
    0.0 * pointer.addr() as f32
}

fn main() {}
