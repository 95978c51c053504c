use tilefuse::prelude::*;

#[derive(Clone, Copy, Element)]
enum Shape {
    Point,
    Circle(f32),
}

fn upload(device: &Device) -> tilefuse::Result<Array<Shape>> {
    device.upload(&[Shape::Point, Shape::Circle(1.0)])
}

fn main() {}
