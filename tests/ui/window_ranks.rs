use tilefuse::prelude::*;

#[stencil]
fn mixed(u: Window<f32, 2>, v: Window<f32, 1>) -> f32 {
    u[[0, 0]] + v[[0]]
}

#[stencil]
fn too_many(u: Window<f32, 4>) -> f32 {
    u[[0; 4]]
}

fn main() {}
