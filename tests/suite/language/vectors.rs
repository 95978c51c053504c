//! Vectors and complex numbers.

use tilefuse::prelude::*;

use super::check::{agree, pairs};
use crate::support::with_one_emulator;

#[pairwise]
fn vectors<T: Real>((a, b): (Vec3<T>, Vec3<T>), _: u8) -> ([Vec3<T>; 14], [T; 8], Vec4<T>) {
    let s = b.x;
    let mut changed = a;
    changed += b;
    changed *= s;
    changed /= &b;
    changed -= T::ONE;
    changed[usize::from(a.x < b.x)] = s;
    let vectors = [
        a + b * s - a / b,
        s * -a % b,
        changed,
        a.cross(b),
        a.normalize(),
        a.normalize_or_zero(),
        a.min(b) + a.max(Vec3::Y).abs(),
        a.clamp(Vec3::ZERO, Vec3::ONE),
        a.lerp(b, s),
        a.floor() + a.ceil() * a.round() + b.signum() * b.recip(),
        [a, b].iter().sum(),
        [a, b].iter().map(|v| v * s).sum(),
        <[T; 3]>::from(a).map(|x| x * x).into(),
        a.truncate().perp().extend(s),
    ];
    let scalars = [
        a.dot(b),
        a.length(),
        a.distance(b),
        a.distance_squared(b),
        a.min_element() * a.max_element(),
        a.element_product(),
        a.truncate().perp_dot(Vec2::X),
        if a.is_finite() && !b.is_nan() { a[2] } else { Vec3::<T>::default().z },
    ];
    (vectors, scalars, Vec4::from_array([s; 4]) + a.extend(s))
}

#[test]
fn vectors_compute_as_on_the_host() {
    let cases = [Vec3::new(1.5, -2.0, 0.3), Vec3::new(-0.7, 4.0, 9.1), Vec3::ZERO];
    agree!(vectors::<f32>, pairs(&cases, &cases));
    let cases = cases.map(|v| v.map(f64::from));
    agree!(vectors::<f64>, pairs(&cases, &cases));
}

#[test]
fn vectors_are_right_on_the_host() {
    let (a, b) = (Vec3::new(1.0, 2.0, 2.0), Vec3::new(0.0, -3.0, 4.0));
    assert_eq!((a.dot(b), a.length(), b.distance(Vec3::ZERO)), (2.0, 3.0, 5.0));
    assert_eq!(a.cross(b).to_array(), [14.0, -4.0, -3.0]);
    assert_eq!(1.0 - a / 2.0, Vec3::new(0.5, 0.0, 0.0));
    assert_eq!(a.lerp(b, 0.25), Vec3::new(0.75, 0.75, 2.5));
    assert_eq!((Vec2::<f32>::X.perp(), Vec4::<f32>::W[3]), (Vec2::Y, 1.0));
    assert_eq!(size_of::<Vec3>(), 12);
}

type Pair = (Complex<f64>, Complex<f64>);

#[pairwise]
fn arithmetic((z, w): Pair, _: u8) -> ([Complex<f64>; 17], [f64; 3]) {
    let (s, mut changed) = (w.im, z);
    changed *= w;
    changed /= z + 1.0;
    changed += s;
    let complex = [
        z + w,
        z - w,
        z * w,
        z / w,
        -z * s,
        s - z,
        s / z,
        s + 2.0 * z / s,
        changed,
        z.conj() * Complex::i(),
        z.inv(),
        z.scale(s).unscale(3.0),
        z.powi(-5),
        z.powu(6),
        z.powi(s as i32),
        [z, w].iter().sum::<Complex<f64>>() + Complex::from(s),
        [z, w].into_iter().product(),
    ];
    (complex, [z.norm_sqr(), z.l1_norm(), f64::from(z.is_finite()) + f64::from(z.is_nan())])
}

#[pairwise]
fn functions<T: Real>((z, w): (Complex<T>, Complex<T>), _: u8) -> [Complex<T>; 15] {
    [
        Complex::new(z.norm(), z.arg()),
        Complex::from_polar(z.re, z.im),
        Complex::cis(z.re),
        z.exp(),
        z.ln(),
        z.sqrt(),
        z.powf(w.re),
        z.powc(w),
        z.fdiv(w),
        z.sin(),
        z.cos(),
        z.tan(),
        z.sinh(),
        z.cosh(),
        z.tanh(),
    ]
}

#[test]
fn complex_numbers_follow_their_crate() {
    let numbers =
        [(1.3, -0.4), (-2.0, 3.0), (0.0, -2.0), (-4.0, 0.0), (0.0, 0.0), (f64::INFINITY, 0.0)];
    let numbers = numbers.map(|(re, im)| Complex::new(re, im));
    agree!(arithmetic, pairs(&numbers, &numbers));
    agree!(functions::<f64>, pairs(&numbers, &[Complex::new(0.7, 0.2)]), within = 64.0);
}

type Field<T> = Vec3<Complex<T>>;

#[pairwise]
fn complex_vectors<T: Real>(
    (e, h): (Field<T>, Field<T>),
    _: u8,
) -> ([Field<T>; 9], [Complex<T>; 3]) {
    let (z, s) = (h.y, h.x.re);
    let mut changed = Vec3::ZERO;
    changed += e;
    changed -= &h;
    changed *= z;
    changed /= e.z;
    changed[usize::from(s < T::ZERO)] += z;
    let vectors = [
        -e + h - e * h,
        z * e + h * z - e / z,
        z - e,
        e.scale(s) + h.unscale(s),
        e.re() * z + z * h.im(),
        e.cross(h.conj()),
        Vec3::Z.cross(e) + e.re().map(Complex::from),
        [e, h].iter().sum(),
        changed,
    ];
    let plane = e.truncate().perp_dot(h.truncate());
    (vectors, [e.dot(h), plane, Complex::new(e.norm_sqr(), h.norm())])
}

#[pairwise]
fn radiated(at: Vec3<f64>, (from, moment): (Vec3<f64>, Field<f64>)) -> Field<f64> {
    let d = at - from;
    (d * Complex::i()).cross(moment).unscale(d.length_squared())
}

#[test]
fn vectors_of_complex_numbers_have_their_arithmetic() {
    let field =
        |[a, b, c]: [(f64, f64); 3]| Vec3::new(a, b, c).map(|(re, im)| Complex::new(re, im));
    let e = field([(1.0, 2.0), (0.0, -1.0), (3.0, 0.5)]);
    let h = field([(-2.0, 0.0), (1.0, 1.0), (0.0, 4.0)]);
    assert_eq!((e.dot(h), e.conj().dot(h)), (Complex::new(-3.0, 7.0), Complex::new(-1.0, 17.0)));
    assert_eq!(e.cross(h), field([(1.5, -3.5), (2.0, -5.0), (-1.0, 1.0)]));
    agree!(complex_vectors::<f64>, pairs(&[e, h], &[e, h.unscale(3.0)]));

    for device in with_one_emulator() {
        let sources = device.upload(&[(Vec3::X, e), (Vec3::Y * 2.0, h)]).unwrap();
        let sum = radiated::over(&device.upload(&[Vec3::ZERO]).unwrap(), &sources).sum().unwrap();
        let expected = field([(2.0, 0.0), (-0.5, 3.0), (-1.0, -1.0)]);
        assert!((sum.item().unwrap() - expected).norm() < 1e-14);
        let whole = device.upload(&[e, h]).unwrap().sum().unwrap();
        assert_eq!(whole.item().unwrap(), e + h);
    }
}

/// Nothing but the operators tells the type of each constant.
#[elementwise]
fn lengths(v: Vec3<f64>, all: &[Vec2]) -> [f64; 4] {
    let mut sum = Vec3::ZERO;
    sum += v;
    let mut debt = Vec2::ZERO;
    for each in all {
        debt -= each;
    }
    let shifted = Vec3::ONE - v;
    [sum.length_squared().abs(), debt.x.abs().into(), shifted.y.abs(), (Vec3::X * v.z).x.abs()]
}

#[test]
fn the_type_of_a_constant_vector_is_inferred() {
    let all = Device::cpu().upload(&[Vec2::X, Vec2::ONE]).unwrap();
    assert_eq!(
        lengths::over(Vec3::ONE, &all).apply().unwrap().item().unwrap(),
        [3.0, 2.0, 0.0, 1.0]
    );
}
