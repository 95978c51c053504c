//! The functions that are measured, as one kernel for each width, and their true values.

use tilefuse::prelude::*;

use super::precise::{Precise, Truth};
use super::width::Width;

/// One way to call a function.
#[derive(Clone, Copy)]
pub(super) struct Function {
    /// Its name in the manual's table.
    pub(super) row: &'static str,
    pub(super) code: &'static str,
    pub(super) second: Second,
    /// `None` if the plain function is the reference.
    reference: Option<Reference>,
}

/// What the second argument is.
#[derive(Clone, Copy)]
pub(super) enum Second {
    Any,
    Whole,
    /// The code holds this constant. A function of one argument has 1.
    Fixed(f64),
}

/// The function in `f64`, which also decides special values, and with 192 bits.
type Reference = (fn(f64, f64) -> f64, fn(Precise, Precise) -> Precise);

impl Function {
    pub(super) fn truth<T: Width>(&self, [x, y]: [f64; 2]) -> Option<Truth> {
        let (double, precise) = self.reference?;
        let value = double(x, y);
        let is_ordinary = [x, y, value].iter().all(|number| number.is_finite() && *number != 0.0);
        let refines = is_ordinary && !T::is_single();
        Some(if refines { precise(x.into(), y.into()).truth() } else { value.into() })
    }
}

/// A line is `row, second argument, code`, then perhaps the two parts of its [`Reference`].
///
/// Each line has arguments of its own, so that no two share work, which could change the rounding.
macro_rules! functions {
    (|$x:ident, $y:ident| $($row:expr, $second:expr, $code:tt $(, $double:expr, $precise:expr)?;)*) => {
        pub(super) const COUNT: usize = [$($row),*].len();

        #[allow(unused_variables, reason = "most functions have one argument")]
        pub(super) const FUNCTIONS: [Function; COUNT] = [$(Function {
            row: $row,
            code: stringify!($code),
            second: $second,
            reference: functions!(@reference $((|$x, $y| $double, |$x, $y| $precise))?),
        }),*];

        functions!(@kernel single, f32, $x, $y, $($code)*);
        functions!(@kernel double, f64, $x, $y, $($code)*);
    };
    (@reference) => { None };
    (@reference $reference:expr) => { Some($reference) };
    (@kernel $name:ident, $float:ident, $x:ident, $y:ident, $({ $($code:tt)* })*) => {
        // An elementwise kernel that reads this much would approximate nothing.
        #[stencil]
        pub(super) fn $name(window: Window<[[$float; 2]; COUNT], 1>) -> [$float; COUNT] {
            let item = window[[0]];
            let mut k = 0_usize;
            [$({
                k += 1;
                let [$x, $y] = item[k - 1];
                let _ = $y;
                $($code)*
            }),*]
        }
    };
}

use Second::{Any, Fixed, Whole};

const ALONE: Second = Fixed(1.0);
const CONSTANT_POWER: &str = "x.powf(y) with a constant y of up to 16 that is a multiple of 0.5";

functions! { |x, y|
    "floor", ALONE, { x.floor() };
    "ceil", ALONE, { x.ceil() };
    "trunc", ALONE, { x.trunc() };
    "round", ALONE, { x.round() };
    "round_ties_even", ALONE, { x.round_ties_even() };
    "fract", ALONE, { x.fract() };
    "abs", ALONE, { x.abs() };
    "signum", ALONE, { x.signum() };
    "copysign", Any, { x.copysign(y) };
    "midpoint", Any, { x.midpoint(y) };
    "x % y", Any, { x % y };
    "rem_euclid", Any, { x.rem_euclid(y) };
    "div_euclid", Any, { x.div_euclid(y) };
    "mul_add", Any, { x.mul_add(y, -1.0) }, x.mul_add(y, -1.0), x * y - 1.0;
    "to_degrees", ALONE, { x.to_degrees() }, x.to_degrees(), x * 180.0 / Precise::pi();
    "to_radians", ALONE, { x.to_radians() }, x.to_radians(), x * Precise::pi() / 180.0;
    "x / y", Any, { x / y }, x / y, x / y;
    "x / y", Fixed(49.0), { x / 49.0 }, x / y, x / y;
    // The second quotient is never chosen, but makes the divisor a shared one.
    "x / y", Any, { if x.abs() < -1.0 { 3.0 / y } else { x / y } }, x / y, x / y;
    "recip", ALONE, { x.recip() }, y / x, y / x;
    "sqrt", ALONE, { x.sqrt() }, x.sqrt(), x.sqrt();
    "1.0 / x.sqrt()", ALONE, { 1.0 / x.sqrt() }, y / x.sqrt(), y / x.sqrt();
    "cbrt", ALONE, { x.cbrt() }, x.cbrt(), x.cbrt();
    "hypot", Any, { x.hypot(y) }, x.hypot(y), (x.clone() * x + y.clone() * y).sqrt();
    "x.powi(y)", Whole, { x.powi(y as i32) }, x.powf(y), x.powf(y);
    "x.powi(y)", Fixed(7.0), { x.powi(7) }, x.powf(y), x.powf(y);
    "x.powi(y)", Fixed(-3.0), { x.powi(-3) }, x.powf(y), x.powf(y);
    "x.powi(y)", Fixed(-16.0), { x.powi(-16) }, x.powf(y), x.powf(y);
    "x.powf(y)", Any, { x.powf(y) }, x.powf(y), x.powf(y);
    CONSTANT_POWER, Fixed(0.5), { x.powf(0.5) }, x.powf(y), x.powf(y);
    CONSTANT_POWER, Fixed(1.5), { x.powf(1.5) }, x.powf(y), x.powf(y);
    CONSTANT_POWER, Fixed(15.5), { x.powf(15.5) }, x.powf(y), x.powf(y);
    CONSTANT_POWER, Fixed(-1.5), { x.powf(-1.5) }, x.powf(y), x.powf(y);
    CONSTANT_POWER, Fixed(-3.0), { x.powf(-3.0) }, x.powf(y), x.powf(y);
    CONSTANT_POWER, Fixed(-15.5), { x.powf(-15.5) }, x.powf(y), x.powf(y);
    "exp", ALONE, { x.exp() }, x.exp(), x.exp();
    "exp2", ALONE, { x.exp2() }, x.exp2(), Precise::from(2.0).powf(x);
    "exp_m1", ALONE, { x.exp_m1() }, x.exp_m1(), x.exp_m1();
    "ln", ALONE, { x.ln() }, x.ln(), x.ln();
    "log2", ALONE, { x.log2() }, x.log2(), x.log2();
    "log10", ALONE, { x.log10() }, x.log10(), x.log10();
    "x.log(y)", Any, { x.log(y) }, x.log(y), x.ln() / y.ln();
    "ln_1p", ALONE, { x.ln_1p() }, x.ln_1p(), x.ln_1p();
    "sin", ALONE, { x.sin() }, x.sin(), x.sin();
    "cos", ALONE, { x.cos() }, x.cos(), x.cos();
    "sin_cos", ALONE, { x.sin_cos().0 }, x.sin(), x.sin();
    "sin_cos", ALONE, { x.sin_cos().1 }, x.cos(), x.cos();
    "tan", ALONE, { x.tan() }, x.tan(), x.sin() / x.cos();
    "asin", ALONE, { x.asin() }, x.asin(), x.asin();
    "acos", ALONE, { x.acos() }, x.acos(), x.acos();
    "atan", ALONE, { x.atan() }, x.atan(), x.atan();
    "atan2", Any, { x.atan2(y) }, x.atan2(y), x.atan2(y);
    "sinh", ALONE, { x.sinh() }, x.sinh(), (x.exp_m1() - (-x).exp_m1()) / 2.0;
    "cosh", ALONE, { x.cosh() }, x.cosh(), (x.exp() + (-x).exp()) / 2.0;
    "tanh", ALONE, { x.tanh() }, x.tanh(), x.tanh();
    "asinh", ALONE, { x.asinh() }, libm::asinh(x), x.asinh();
    "acosh", ALONE, { x.acosh() }, if x < 1.0 { f64::NAN } else { libm::acosh(x) }, x.acosh();
    "atanh", ALONE, { x.atanh() }, libm::atanh(x), (x.ln_1p() - (-x).ln_1p()) / 2.0;
    "erf", ALONE, { erf(x) }, libm::erf(x), x.erf();
    "erfc", ALONE, { erfc(x) }, libm::erfc(x), x.erfc();
    "ln_gamma", ALONE, { ln_gamma(x) }, libm::lgamma(x), x.ln_gamma();
}
