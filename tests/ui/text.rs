use tilefuse::prelude::*;

#[pairwise]
fn kernel(x: f32, y: f32) -> f32 {
    let _name = "gravity";
    match x as u8 as char {
        'a' => x,
        _ => y,
    }
}

fn main() {}
