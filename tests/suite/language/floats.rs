//! The methods of floats, and casts.

use tilefuse::prelude::*;

use super::check::{agree, pairs};

macro_rules! floats {
    ($float:ident, $module:ident) => {
        mod $module {
            use super::*;

            const AWKWARD: [$float; 16] = [
                0.0,
                -0.0,
                1.0,
                -1.0,
                0.5,
                -2.5,
                3.5,
                0.1,
                -7.3,
                1e20,
                $float::MAX,
                $float::MIN_POSITIVE / 4.0,
                $float::MIN_POSITIVE,
                $float::INFINITY,
                $float::NEG_INFINITY,
                $float::NAN,
            ];

            #[pairwise]
            fn exact((x, y): ($float, $float), _: u8) -> ([$float; 27], [u8; 11], [u64; 9]) {
                let floats = [
                    x + y,
                    x - y,
                    x * y,
                    x / y,
                    x % y,
                    -x,
                    x.abs(),
                    $float::sqrt(x),
                    x.recip(),
                    x.floor(),
                    x.ceil(),
                    x.trunc(),
                    x.round(),
                    x.round_ties_even(),
                    x.fract(),
                    x.signum(),
                    x.copysign(y),
                    x.min(y).abs(),
                    x.max(y).abs(),
                    x.clamp(-1.0, 2.0),
                    x.mul_add(y, 0.3),
                    x.rem_euclid(y),
                    x.div_euclid(y),
                    x.midpoint(y),
                    x.to_degrees() - y.to_radians(),
                    x.next_up(),
                    x.next_down(),
                ];
                let tests = [
                    x.is_nan(),
                    x.is_finite(),
                    x.is_infinite(),
                    x.is_normal(),
                    x.is_subnormal(),
                    x.is_sign_negative(),
                    x.is_sign_positive(),
                    x < y,
                    x >= y,
                    x != y,
                    x.total_cmp(&y).is_lt(),
                ];
                let integers = [
                    x as u8 as u64,
                    x as i16 as u64,
                    x as i32 as u64,
                    x as u32 as u64,
                    x as i64 as u64,
                    x as u64,
                    (x as i64 as f32) as u64,
                    $float::from_bits(x.to_bits() ^ 1).to_bits().into(),
                    $float::from_be_bytes(x.to_le_bytes()).to_be_bytes()[1].into(),
                ];
                (floats, tests.map(u8::from), integers)
            }

            #[test]
            fn exact_methods_match_bit_for_bit() {
                agree!(exact, pairs(&AWKWARD, &AWKWARD));
            }

            #[pairwise]
            fn powers((x, n): ($float, i32), _: u8) -> [$float; 6] {
                [x.powi(n), x.powi(0), x.powi(2), x.powi(-3), x.powi(7), x.powi(12)]
            }

            #[test]
            fn integer_powers_multiply_as_std_does() {
                let bases = [0.0, -1.0, 0.1, 1.000_001, -7.3, $float::NAN];
                agree!(powers, pairs(&bases, &[0, 1, -1, 5, -6, 19, i32::MIN, i32::MAX]));
            }

            #[test]
            fn transcendental_functions_are_the_ones_named() {
                agree!(transcendental::<$float>, [0.3, 0.75, -0.6, 2.5, 7.0], within = 16.0);
            }
        }
    };
}

floats!(f32, single);
floats!(f64, double);

#[pairwise]
fn transcendental<T: Real>(x: T, _: u8) -> [T; 27] {
    let (y, (sin, cos)) = (T::of(1.7), x.sin_cos());
    [
        x.exp(),
        x.exp2(),
        x.exp_m1(),
        x.ln(),
        x.log2(),
        x.log10(),
        x.ln_1p(),
        x.log(y),
        x.powf(y),
        x.cbrt(),
        x.hypot(y),
        sin,
        cos,
        T::tan(x),
        x.asin(),
        x.acos(),
        x.atan(),
        x.atan2(-y),
        x.sinh(),
        x.cosh(),
        x.tanh(),
        x.asinh(),
        x.acosh(),
        x.atanh(),
        erf(x) * T::PI + T::epsilon(),
        erfc(x),
        ln_gamma(x.abs() + T::of(3.0 + x.as_f64().fract())),
    ]
}
