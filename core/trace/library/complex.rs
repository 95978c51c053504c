//! The staged functions of the methods of `Complex`. Each does the operations that `num_complex` does.

use num_complex::Complex;
use tilefuse_macros::staged_only;

use crate::{Real, device};

#[staged_only]
impl<T> Complex<T> {
    fn new(re: T, im: T) -> Self {
        Self { re, im }
    }
}

#[staged_only]
impl<T: Real> Complex<T> {
    fn from(re: T) -> Self {
        Self::new(re, T::ZERO)
    }

    fn from_polar(r: T, theta: T) -> Self {
        Self::new(r * theta.cos(), r * theta.sin())
    }

    fn cis(phase: T) -> Self {
        Self::new(phase.cos(), phase.sin())
    }

    fn norm_sqr(&self) -> T {
        self.re * self.re + self.im * self.im
    }

    fn norm(self) -> T {
        self.re.hypot(self.im)
    }

    fn l1_norm(&self) -> T {
        self.re.abs() + self.im.abs()
    }

    fn arg(self) -> T {
        self.im.atan2(self.re)
    }

    fn to_polar(self) -> (T, T) {
        (self.norm(), self.arg())
    }

    fn scale(&self, factor: T) -> Self {
        *self * factor
    }

    fn unscale(&self, divisor: T) -> Self {
        *self / divisor
    }

    fn conj(&self) -> Self {
        Self::new(self.re, -self.im)
    }

    fn inv(&self) -> Self {
        self.conj() / self.norm_sqr()
    }

    fn finv(self) -> Self {
        self.conj() / self.norm() / self.norm()
    }

    fn fdiv(self, divisor: Self) -> Self {
        self * divisor.finv()
    }

    fn is_nan(self) -> bool {
        self.re.is_nan() | self.im.is_nan()
    }

    fn is_finite(self) -> bool {
        self.re.is_finite() & self.im.is_finite()
    }

    fn is_infinite(self) -> bool {
        !self.re.is_nan() & !self.im.is_nan() & (self.re.is_infinite() | self.im.is_infinite())
    }

    fn powu(&self, exponent: u32) -> Self {
        let (mut product, mut square) = (Self::new(T::ONE, T::ZERO), *self);
        for bit in 0..u32::BITS - exponent.leading_zeros() {
            if (exponent >> bit) & 1 == 1 {
                product = if bit == exponent.trailing_zeros() { square } else { product * square };
            }
            square *= square;
        }
        product
    }

    fn powi(&self, exponent: i32) -> Self {
        (if exponent < 0 { self.inv() } else { *self }).powu(exponent.unsigned_abs())
    }

    fn powf(self, exponent: T) -> Self {
        if exponent == T::ZERO {
            return zeroth_power(self, Self::new(exponent, T::ZERO));
        }
        let power = Self::from_polar(self.norm().powf(exponent), self.arg() * exponent);
        // It is flat at zero, where its polar form is not. `floor` keeps a zero, and has no slope.
        let is_flat = (self == Self::new(T::ZERO, T::ZERO)) & (exponent > T::ONE);
        if is_flat { Self::new(power.re.floor(), power.im.floor()) } else { power }
    }

    fn powc(self, exponent: Self) -> Self {
        if exponent == Self::new(T::ZERO, T::ZERO) {
            return zeroth_power(self, exponent);
        }
        (exponent * self.ln()).exp()
    }

    fn exp(self) -> Self {
        let Self { re, im } = self;
        if im == T::ZERO && !(re < T::INFINITY) {
            self
        } else if re.is_infinite() && !im.is_finite() {
            if re < T::ZERO { Self::new(T::ZERO, T::ZERO) } else { Self::new(re, T::NAN) }
        } else {
            Self::from_polar(re.exp(), im)
        }
    }

    fn expf(self, base: T) -> Self {
        Self::from_polar(base.powf(self.re), self.im * base.ln())
    }

    fn ln(self) -> Self {
        Self::new(self.norm().ln(), self.arg())
    }

    fn log(self, base: T) -> Self {
        self.ln() / base.ln()
    }

    fn sqrt(self) -> Self {
        let Self { re, im } = self;
        // On an axis, a zero times its slope changes no value, and makes the derivative right.
        let slope = |root: T| if root > T::ZERO { T::of(0.5) / root } else { T::ONE };
        if im == T::ZERO {
            let root = re.abs().sqrt();
            if re.is_sign_positive() {
                Self::new(root, im * slope(root))
            } else {
                Self::new(im * slope(root).copysign(im), root.copysign(im))
            }
        } else if re == T::ZERO {
            let root = (im.abs() * T::of(0.5)).sqrt();
            let turn = re * T::of(0.5) * slope(root);
            Self::new(root + turn, (root - turn).copysign(im))
        } else {
            Self::from_polar(self.norm().sqrt(), self.arg() * T::of(0.5))
        }
    }

    fn sin(self) -> Self {
        Self::new(self.re.sin() * self.im.cosh(), self.re.cos() * self.im.sinh())
    }

    fn cos(self) -> Self {
        Self::new(self.re.cos() * self.im.cosh(), -self.re.sin() * self.im.sinh())
    }

    fn tan(self) -> Self {
        let Self { re, im } = self + self;
        Self::new(re.sin(), im.sinh()) / (re.cos() + im.cosh())
    }

    fn sinh(self) -> Self {
        Self::new(self.re.sinh() * self.im.cos(), self.re.cosh() * self.im.sin())
    }

    fn cosh(self) -> Self {
        Self::new(self.re.cosh() * self.im.cos(), self.re.sinh() * self.im.sin())
    }

    fn tanh(self) -> Self {
        let Self { re, im } = self + self;
        Self::new(re.sinh(), im.sin()) / (re.cosh() + im.cos())
    }
}

/// One, written so that it has its derivative in the `exponent`, which is zero.
#[device]
fn zeroth_power<T: Real>(base: Complex<T>, exponent: Complex<T>) -> Complex<T> {
    let (one, ln) = (Complex::new(T::ONE, T::ZERO), base.ln());
    if ln.re.is_finite() & ln.im.is_finite() { one + exponent * ln } else { one }
}
