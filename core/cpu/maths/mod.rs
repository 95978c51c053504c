//! Vectorised maths functions.
//!
//! Each is scalar code with no branch that the compiler cannot turn into a selection, run in a loop
//! over a row. Some serve only ordinary arguments, and leave the other lanes to the host's function.
//! All need a fused multiply-add, so the portable level uses none of them. `tests/maths.rs` has the
//! error bound of each.

mod coefficients;
mod erf;
mod exponential;
mod float;
mod logarithm;
mod trigonometric;

pub(super) use self::coefficients::EXP2_FROM_FLOOR;
use self::float::Float;
use super::kernels::Kernel;
use super::level::Level;
use super::rows::{Lane, split};
use crate::ir::{Math, Scalar};

/// `$value` where `$serves` holds, and elsewhere the host's `$function`.
///
/// A uniform value gets the same bits as a varying one, so that a target and a source that are
/// equal stay equal.
macro_rules! kernel {
    ($function:expr, |$x:ident: $ty:ty, $y:ident| $value:expr, $serves:expr) => {{
        struct Definition;
        impl Approximation for Definition {
            type Float = $ty;
            const FUNCTION: Math = $function;

            #[inline(always)]
            fn value($x: $ty, $y: $ty) -> $ty {
                $value
            }

            #[inline(always)]
            #[allow(unused_variables, reason = "most functions serve any argument")]
            fn serves($x: $ty, $y: $ty) -> bool {
                $serves
            }
        }
        Kernel { rows: rows::<Definition>, words: words::<Definition> }
    }};
}

/// A function of two floats. One of a single argument ignores `y`.
trait Approximation {
    type Float: Float;
    const FUNCTION: Math;

    fn value(x: Self::Float, y: Self::Float) -> Self::Float;

    /// Whether [`Self::value`] is right for these arguments.
    fn serves(x: Self::Float, y: Self::Float) -> bool;
}

/// The kernel for a function, if it has one at this level.
pub(super) fn math(function: Math, scalar: Scalar, level: Level) -> Option<Kernel> {
    use {erf::*, exponential::*, logarithm::*, trigonometric::*};
    macro_rules! both {
        ($function:ident, |$x:ident, $y:ident| $value:expr, $serves:expr) => {
            match scalar {
                Scalar::F32 => kernel!(Math::$function, |$x: f32, $y| $value, $serves),
                _ => kernel!(Math::$function, |$x: f64, $y| $value, $serves),
            }
        };
    }
    let is_single = scalar == Scalar::F32;
    Some(match function {
        _ if matches!(level, Level::Portable) => return None,
        Math::Exp => both!(Exp, |x, _y| exp(x), true),
        Math::Exp2 => both!(Exp2, |x, _y| exp2(x), true),
        Math::ExpM1 => both!(ExpM1, |x, _y| exp_m1(x), is_far_from_overflow(x)),
        Math::Sinh => both!(Sinh, |x, _y| sinh(x), is_far_from_overflow(x.abs())),
        Math::Cosh => both!(Cosh, |x, _y| cosh(x), is_far_from_overflow(x.abs())),
        Math::Tanh => both!(Tanh, |x, _y| tanh(x), true),
        Math::Ln => both!(Ln, |x, _y| ln(x), true),
        Math::Log2 => both!(Log2, |x, _y| log2(x), true),
        Math::Ln1p => both!(Ln1p, |x, _y| ln_1p(x), true),
        Math::Log10 if is_single => kernel!(Math::Log10, |x: f32, _y| log10_single(x), true),
        Math::Pow if is_single => {
            kernel!(Math::Pow, |x: f32, y| pow_single(x, y), is_ordinary_power(x, y))
        }
        Math::Pow => kernel!(Math::Pow, |x: f64, y| pow_double(x, y), is_ordinary_power(x, y)),
        Math::Sin => both!(Sin, |x, _y| sin(x), is_reducible(x)),
        Math::Cos => both!(Cos, |x, _y| cos(x), is_reducible(x)),
        Math::Tan => both!(Tan, |x, _y| tan(x), is_reducible(x)),
        Math::Asin => both!(Asin, |x, _y| atan2(x, cathetus(x)), true),
        Math::Acos => both!(Acos, |x, _y| atan2(cathetus(x), x), true),
        Math::Atan => both!(Atan, |x, _y| atan2(x, 1.0), true),
        Math::Atan2 => both!(Atan2, |x, y| atan2(x, y), true),
        Math::Hypot => both!(Hypot, |x, y| hypot(x, y), has_ordinary_squares(x, y)),
        Math::Erf => both!(Erf, |x, _y| erf(x), true),
        Math::Erfc => both!(Erfc, |x, _y| erfc(x), true),
        _ => return None,
    })
}

fn rows<A: Approximation>(level: Level, rows: &mut [u64], at: [usize; 3]) {
    let (output, others) = split::<A::Float>(rows, at[0]);
    let (x, y) = (others.row::<A::Float>(at[1]), others.row::<A::Float>(at[2]));
    let all_served = level.natively(
        #[inline(always)]
        || {
            let mut all_served = true;
            for (lane, output) in output.iter_mut().enumerate() {
                let (x, y) = (x[lane], y[lane]);
                *output = A::value(x, y);
                all_served &= A::serves(x, y);
            }
            all_served
        },
    );
    if !all_served {
        for (lane, output) in output.iter_mut().enumerate() {
            if !A::serves(x[lane], y[lane]) {
                *output = Float::host(A::FUNCTION, x[lane], y[lane]);
            }
        }
    }
}

fn words<A: Approximation>(x: u64, y: u64) -> u64 {
    let (x, y) = (Lane::from_word(x), Lane::from_word(y));
    if !A::serves(x, y) {
        return A::Float::host(A::FUNCTION, x, y).to_word();
    }
    Lane::to_word(Level::best().natively(
        #[inline(always)]
        || A::value(x, y),
    ))
}
