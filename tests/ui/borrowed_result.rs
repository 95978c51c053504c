use tilefuse::prelude::*;

#[pairwise]
fn kernel(_: f32, _: f32, table: &[f32]) -> &f32 {
    &table[0]
}

fn main() {}
