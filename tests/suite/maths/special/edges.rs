//! Zeros, poles, infinities, NaN, and orders too large for the reference.

use std::f64::consts::{FRAC_2_PI, FRAC_PI_2, FRAC_PI_8};

use tilefuse::prelude::*;
use tilefuse::special::{bessel_i, bessel_j, bessel_k, bessel_y, gamma};

use super::Special::{self, EllipticE, EllipticK, Gamma, I, J, K, Spherical, Y};
use super::{Call, NAMES, is_single};

const INF: f64 = f64::INFINITY;
const NAN: f64 = f64::NAN;

/// A function, an order, an argument, and the value and the derivative there.
fn edges() -> Vec<(Special, i32, f64, [f64; 2])> {
    let mut edges = vec![
        (J, 0, 0.0, [1.0, 0.0]),
        (J, 1, 0.0, [0.0, 0.5]),
        (J, 1, -0.0, [-0.0, 0.5]),
        (J, -1, 0.0, [-0.0, -0.5]),
        (I, 0, 0.0, [1.0, 0.0]),
        (I, -1, 0.0, [0.0, 0.5]),
        (I, 0, -INF, [INF, -INF]),
        (I, 1, -INF, [-INF, INF]),
        (I, 3, -INF, [-INF, INF]),
        (Y, -3, 0.0, [INF, -INF]),
        (Spherical, 0, 0.0, [1.0, 0.0]),
        (Spherical, 1, 0.0, [0.0, 1.0 / 3.0]),
        (Spherical, -1, 1.0, [NAN, NAN]),
        (Spherical, i32::MIN, 1.0, [NAN, NAN]),
        (J, i32::MIN, 1e9, [0.0, 0.0]),
        (Y, i32::MIN, 1e9, [-INF, INF]),
        (I, i32::MIN, 1e9, [0.0, 0.0]),
        (K, i32::MIN, 1e9, [INF, -INF]),
        (Gamma, 0, 0.0, [INF, -INF]),
        (Gamma, 0, -0.0, [-INF, -INF]),
        (Gamma, 0, 1e30, [INF, INF]),
        // Like any function that is infinite because its argument is, it has no derivative there.
        (Gamma, 0, INF, [INF, NAN]),
        (Gamma, 0, -1000.5, [-0.0, 0.0]),
        (Gamma, 0, -1001.5, [0.0, 0.0]),
        (EllipticK, 0, 0.0, [FRAC_PI_2, FRAC_PI_8]),
        (EllipticK, 0, 1.0, [INF, INF]),
        (EllipticK, 0, -INF, [0.0, 0.0]),
        (EllipticE, 0, 0.0, [FRAC_PI_2, -FRAC_PI_8]),
        (EllipticE, 0, 1.0, [1.0, -INF]),
        (EllipticE, 0, -INF, [INF, 0.0]),
    ];
    edges.extend([-1.0, -30.0, -1e30, -INF].map(|x| (Gamma, 0, x, [NAN, NAN])));
    for m in [1.5, INF] {
        edges.extend([EllipticK, EllipticE].map(|function| (function, 0, m, [NAN, NAN])));
    }
    for n in [0, 1, 2, 5, 31, 32, 79, 80, 1000, i32::MAX] {
        edges.extend(NAMES.map(|(function, _)| (function, n, NAN, [NAN, NAN])));
        edges.extend([J, Y, K, Spherical].map(|function| (function, n, INF, [0.0, 0.0])));
        edges.extend([(I, n, INF, [INF, INF]), (I, n, 1e15, [INF, INF]), (K, n, 1e15, [0.0, 0.0])]);
        for zero in [0.0, -0.0] {
            edges.extend([(Y, n, zero, [-INF, INF]), (K, n, zero, [INF, -INF])]);
        }
        for x in [-1e-30, -3.0, -INF] {
            edges.extend([Y, K].map(|function| (function, n, x, [NAN, NAN])));
        }
        if n > 1 {
            edges.extend([J, I, Spherical].map(|function| (function, n, 0.0, [0.0, 0.0])));
        }
        if n > 30 {
            edges.extend([(Y, n, 1e-30, [-INF, INF]), (K, n, 1e-30, [INF, -INF])]);
        }
    }
    edges
}

/// A line for each edge that `run` gets wrong. It gives values, which must have the very bits, or for a `column` of 1, derivatives.
pub(super) fn wrong<T: Real>(
    place: &str,
    column: usize,
    run: impl Fn(&[Call<T>]) -> Vec<T>,
) -> String {
    let calls: Vec<_> = edges().iter().map(|edge| (edge.0, edge.1, T::of(edge.2))).collect();
    let each = edges().into_iter().zip(run(&calls)).filter_map(|(edge, found)| {
        let truth = T::of(edge.3[column]);
        let is_right = match column {
            _ if truth.is_nan() => found.is_nan(),
            0 => found.as_f64().to_bits() == truth.as_f64().to_bits(),
            _ => found == truth || (found / truth - T::ONE).abs() < T::of(4.0) * T::EPSILON,
        };
        (!is_right).then(|| format!("{place} gave {found:?} in column {column} of {edge:?}\n"))
    });
    each.collect()
}

#[test]
fn factorials_are_exact_as_far_as_a_float_can_hold_them() {
    fn check<T: Real>() {
        let mut factorial = 1_u128;
        for n in 1..=if is_single::<T>() { 14_u8 } else { 23 } {
            assert_eq!(gamma(T::of(n.into())).as_f64() as u128, factorial, "at {n}");
            factorial *= u128::from(n);
        }
    }
    check::<f32>();
    check::<f64>();
}

#[test]
fn huge_orders_keep_their_wronskians_and_their_values_at_the_turning_point() {
    for n in [10_000, 1_000_000, i32::MAX - 1] {
        let order = f64::from(n);
        let tolerance = 8.0 * order * f64::EPSILON;
        let near = (-15..=15).map(|k| order + f64::from(k) * order.cbrt());
        for x in near.chain([1.2 * order, 3.0 * order, 1e15, 1e300]) {
            let wronskian =
                bessel_j(n + 1, x) * bessel_y(n, x) - bessel_j(n, x) * bessel_y(n + 1, x);
            assert!((wronskian * x / FRAC_2_PI - 1.0).abs() < tolerance, "J and Y of {n} at {x}");
        }
        // Only near here are both I and K in range.
        for x in [-100.0, 0.0, 100.0].map(|shift| 0.662_743_419_349_181_6 * order + shift) {
            let wronskian =
                bessel_i(n + 1, x) * bessel_k(n, x) + bessel_i(n, x) * bessel_k(n + 1, x);
            assert!((wronskian * x - 1.0).abs() < tolerance, "I and K of {n} at {x}");
        }
        // The next term of this expansion is smaller by the power 4/3 of the order.
        let leading = (2.0 / 9.0 / order).cbrt() / gamma(2.0 / 3.0);
        let allowed = tolerance + 0.02 * order.powf(-4.0 / 3.0);
        assert!((bessel_j(n, order) / leading - 1.0).abs() < allowed, "J of {n}");
        assert!((bessel_y(n, order) / leading / 3_f64.sqrt() + 1.0).abs() < allowed, "Y of {n}");
    }
}
