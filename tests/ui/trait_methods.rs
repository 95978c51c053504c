use tilefuse::prelude::*;

#[device]
trait Law {
    fn force<T: Real>(&self, distance: T) -> T;

    fn range(&self) -> f32 {
        1.0
    }
}

fn main() {}
