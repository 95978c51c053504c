//! Higher derivatives where a length is zero.

use tilefuse::Result;
use tilefuse::prelude::*;

use super::assert_near;

type Point = Vec2<f64>;

#[device]
fn ripple(d: Point) -> f64 {
    d.length().cos()
}

#[device]
fn ripple_bend(d: Point) -> f64 {
    ripple::function().laplacian(d)
}

#[device]
fn matern(x: f64) -> f64 {
    (1.0 + x) * (1.0 + x.abs() + x * x / 3.0) * (-x.abs()).exp()
}

#[device]
fn matern_bend(x: f64) -> f64 {
    matern::function().laplacian(x)
}

#[elementwise]
fn matern_fourth(x: f64) -> f64 {
    matern_bend::function().laplacian(x)
}

#[device]
fn quilt(d: Point, skew: f64) -> f64 {
    d.x.abs().cos() * (d.y + skew * d.x).abs().cos()
}

#[device]
fn quilt_bend(d: Point, skew: f64) -> f64 {
    quilt::function().laplacian(d, skew)
}

#[test]
fn a_fourth_derivative_is_right_at_one_length_of_zero() {
    assert_near(&[ripple_bend::function().laplacian(Vec2::ZERO)], &[8.0 / 3.0], 1e-14, "cosine");
    assert_near(&[matern_fourth(0.0)], &[1.0], 1e-14, "Matérn");
    assert_near(&[matern_fourth::function().gradient(0.0)], &[5.0], 1e-14, "a fifth");
    let on_axis = quilt_bend::function().laplacian(Vec2::X, 0.0);
    assert_near(&[on_axis], &[4.0 * 1.0_f64.cos()], 1e-14, "one of two");
    assert!(quilt_bend::function().laplacian(Vec2::ZERO, 1.0).is_nan());
}

#[device]
fn proportional(d: Point, ratio: f64) -> f64 {
    d.length() * (d * (ratio + d.x)).length()
}

#[elementwise]
fn proportional_bend(d: Point, ratio: f64) -> f64 {
    proportional::function().laplacian(d, ratio)
}

/// The squares are added up in a loop, and the lengths are made in one.
#[device]
fn looped(x: f64, ratios: &[f64], count: usize) -> f64 {
    let mut product = 1.0;
    for ratio in ratios {
        let mut square = 0.0;
        for _ in 0..count {
            square += (ratio * x).powi(2);
        }
        product *= square.sqrt().sin();
    }
    product
}

#[device]
fn pyramid(d: Point) -> f64 {
    (-d.x.abs() - d.y.abs()).exp()
}

#[test]
fn a_product_of_proportional_lengths_has_its_derivatives_at_zero() -> Result<()> {
    let origin = Device::best()?.upload(&[Point::ZERO])?;
    let call = || proportional_bend::over(&origin, 2.0);
    assert_near(
        &[proportional_bend(Vec2::ZERO, 2.0), call().apply()?.item()?],
        &[8.0; 2],
        1e-14,
        2,
    );
    let by_place = call().grad_argument::<Point>(0, 1.0)?.item()?;
    let by_ratio = call().grad_argument::<f64>(1, 1.0)?.item()?;
    assert_near(&[by_place.x, by_place.y, by_ratio], &[8.0, 0.0, 4.0], 1e-14, 3);

    let found = looped::function().laplacian(0.0, &[2.0, -5.0][..], 3_usize);
    assert_near(&[found], &[60.0], 1e-14, "in loops");
    // Along either axis the other length stays zero.
    assert_near(&[pyramid::function().laplacian(Vec2::ZERO)], &[2.0], 1e-14, "a cusp");
    Ok(())
}
