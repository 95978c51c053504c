use tilefuse::prelude::*;

#[device]
fn fail() -> ! {
    panic!()
}

fn main() {}
