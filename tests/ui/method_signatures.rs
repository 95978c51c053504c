use tilefuse::prelude::*;

#[derive(Clone, Copy, Element)]
struct Mass(f32);

#[device]
impl Mass {
    fn boxed(self: Box<Self>) {}

    fn times<const N: u8>(self) -> f32 {
        self.0 * N as f32
    }

    fn digits(self) -> impl Iterator<Item = u8> {
        0..10
    }
}

fn main() {}
