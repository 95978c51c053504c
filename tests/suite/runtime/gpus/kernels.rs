//! Kernels for every pattern, in either float type. Each can trap.

use tilefuse::prelude::*;

#[derive(Clone, Copy, Element)]
pub struct Body<T> {
    #[position]
    pub at: Vec3<T>,
    #[strength]
    pub mass: T,
}

pub fn bodies<T: Real>(device: &Device, len: usize) -> tilefuse::Result<Array<Body<T>>> {
    device.filled([len], Body { at: Vec3::splat(T::ZERO), mass: T::ONE })
}

#[pairwise]
pub fn potential<T: Real>(me: Body<T>, other: Body<T>) -> T {
    let squared = me.at.distance_squared(other.at);
    assert!(squared > T::ZERO);
    me.mass * other.mass / squared.sqrt()
}

#[pairwise]
pub fn smear<T: Real>((x, y): (T, T), (a, b): (T, T)) -> T {
    assert!(x != a);
    (-(x - a) * (x - a) - (y - b) * (y - b)).exp()
}

#[pairwise]
pub fn separation<T: Real, const N: usize>(a: [T; N], b: [T; N]) -> T {
    let mut sum = T::ZERO;
    for k in 0..N {
        sum += (a[k] - b[k]).abs();
    }
    assert!(sum >= T::ZERO);
    sum
}

#[elementwise]
pub fn lookup<T: Real>(x: T, index: usize, table: &[T]) -> T {
    x.sin() * table[index] + x.ln()
}

#[stencil]
pub fn line<T: Real>(u: Window<T, 1>) -> T {
    assert!(u[[0]] >= T::ZERO);
    (u[[-1]] + u[[0]] + u[[1]]) / T::of(3.0)
}

#[stencil]
pub fn plane<T: Real>(u: Window<T, 2>, source: T) -> T {
    assert!(u[[0, 0]] >= T::ZERO);
    T::of(0.25) * (u[[-1, 0]] + u[[1, 0]] + u[[0, -1]] + u[[0, 1]]) + source
}

/// Two fields, read as far as `REACH` on each axis.
#[stencil]
pub fn wave<T: Real, const REACH: isize>(u: Window<(T, T), 3>) -> (T, T) {
    let (now, before) = u[[0, 0, 0]];
    assert!(now >= T::ZERO);
    let mut around = T::ZERO;
    for k in -REACH..=REACH {
        around += u[[k, 0, 0]].0 + u[[0, k, 0]].0 + u[[0, 0, k]].0;
    }
    (now - before + T::of(0.1) * around, now)
}

/// Each of `N` fields moves.
#[stencil]
pub fn mixture<T: Real, const N: usize>(u: Window<[T; N], 2>) -> [T; N] {
    let mut next = u[[0, 0]];
    assert!(next[0] >= T::ZERO);
    for k in 0..N {
        next[k] += u[[-1, 0]][k] + u[[1, 0]][k] + u[[0, -1]][k] + u[[0, 1]][k];
    }
    next
}

#[integrand]
pub fn decay<T: Real>(x: T, rate: T) -> T {
    assert!(rate >= T::ZERO);
    (-rate * x).exp()
}

#[integrand]
pub fn peak(x: [f64; 3], rate: f64) -> f64 {
    assert!(rate >= 0.0);
    1.0 / (1.0 + rate * x[0] * x[1] * x[2])
}
