//! An adaptive integral inside a kernel, or in a plain function.

mod flags;
pub(super) mod gradient;
mod intrinsics;

use self::intrinsics::{float_at, of_one_float, padded, with_float_at};
use super::estimate::worse;
use super::rules::serial::integrate;
use super::{Estimate, Status};
use crate::{Complex, Element, Real, Vec2, Vec3, Vec4, device};

/// What the integrand of [`quad`](quad()) can return: a `T`, a `Complex`, a vector or an array of `T`,
/// or an [`Estimate`] of one of those.
///
/// This trait is sealed.
#[diagnostic::on_unimplemented(
    message = "`quad` cannot integrate a `{Self}` over a `{T}`",
    note = "return a `{T}`, a `Complex`, a vector or an array of `{T}`, or an `Estimate` of one of those"
)]
pub trait Integrable<T>: Element + Sealed<T> {
    /// The type of the integral.
    type Value: Element;
}

pub trait Sealed<T> {
    /// The floats in the integral.
    const __FLOATS: usize;
}

macro_rules! integrable {
    ($([$($generics:tt)*] $type:ty: $floats:expr),*) => {$(
        impl<T: Real, $($generics)*> Sealed<T> for $type {
            const __FLOATS: usize = $floats;
        }

        #[diagnostic::do_not_recommend]
        impl<T: Real, $($generics)*> Integrable<T> for $type {
            type Value = Self;
        }
    )*};
}

integrable!([] T: 1, [] Complex<T>: 2, [] Vec2<T>: 2, [] Vec3<T>: 3, [] Vec4<T>: 4, [const N: usize] [T; N]: N);

impl<T: Real, V: Integrable<T, Value = V>> Sealed<T> for Estimate<V> {
    const __FLOATS: usize = V::__FLOATS;
}

#[diagnostic::do_not_recommend]
impl<T: Real, V: Integrable<T, Value = V>> Integrable<T> for Estimate<V> {
    type Value = V;
}

/// The integral of `integrand` from `lower` to `upper`, to a relative `tolerance`, in any kernel or on the host.
///
/// It is [`Rule::GaussKronrod`](crate::Rule::GaussKronrod), so a limit may be infinite or singular. An integrand
/// that returns the [`Estimate`] of another `quad` passes that one's error and status on.
///
/// ```
/// use tilefuse::prelude::*;
///
/// // The mass of a triangle whose density is `x * y`.
/// #[elementwise]
/// fn mass(side: f64) -> Estimate<f64> {
///     quad(0.0, side, 1e-9, |x: f64| quad(0.0, x, 1e-11, |y: f64| x * y))
/// }
///
/// let found = mass::over(&Device::best()?.upload(&[2.0])?).apply()?.item()?;
/// assert!(found.status == Status::Converged && (found.value - 2.0).abs() < 1e-9);
/// assert!((mass(2.0).value - 2.0).abs() < 1e-9);
/// # Ok::<(), tilefuse::Error>(())
/// ```
///
/// It samples finite limits too. The integrand may be infinite or NaN there, but must not panic.
/// `docs/regions.md` has its costs, and what its gradient refuses.
#[device]
pub fn quad<T: Real, V: Integrable<T>>(
    lower: T,
    upper: T,
    tolerance: f64,
    integrand: impl Fn(T) -> V,
) -> Estimate<V::Value> {
    let mut whole: Estimate<V::Value> = padded(());
    let (mut status, mut largest, mut rounding) = (Status::AllZero, 0.0_f64, 0.0_f64);
    for k in 0..V::__FLOATS {
        let found = of_one_float(lower, upper, tolerance, |x: T| {
            let sample: Estimate<V::Value> = padded(integrand(x));
            let (value, error): (T, T) = (float_at(sample.value, k), float_at(sample.error, k));
            Estimate { value, error, evaluations: 0, status: sample.status }
        });
        whole.value = with_float_at(whole.value, k, found.value);
        whole.error = with_float_at(whole.error, k, found.error);
        whole.evaluations += found.evaluations;
        status = worse(status, found.status);
        largest = largest.max(found.value.abs().as_f64());
        if found.status == Status::Roundoff {
            rounding = rounding.max(found.error.as_f64());
        }
    }
    // A number that cancels can meet no tolerance of its own, so it is held to that of the largest.
    let is_met = status == Status::Roundoff && rounding <= tolerance * largest;
    whole.status = if is_met { Status::Converged } else { status };
    whole
}

#[device]
fn value<T: Real, F: Fn(T) -> (Estimate<T>, u32)>(
    lower: T,
    upper: T,
    tolerance: f64,
    integrand: F,
) -> Estimate<T> {
    integrate([lower, upper], tolerance, None, |x: T| {
        let (found, spills) = integrand(x);
        (found, T::ZERO, spills)
    })
    .0
}

/// The integral of a derivative, its error, and whether it can be trusted. The `integrand` gives that derivative, its
/// error and the value, whose steep steps are narrow peaks of the first. `whole` is the integral of the value.
#[device]
#[allow(dead_code, reason = "only its staged function runs")]
fn slope<T: Real, F: Fn(T) -> ([T; 3], u32)>(
    lower: T,
    upper: T,
    tolerance: f64,
    whole: T,
    integrand: F,
) -> (T, T, bool) {
    // A kernel's gradient does not show a slope's error, so it is made small whatever the tolerance is.
    let (tight, passable) = if T::EPSILON > T::of(1e-10) { (1e-5, 1e-3) } else { (1e-11, 1e-6) };
    let guide_bound = T::of(tight) * whole.abs();
    let (found, size) =
        integrate([lower, upper], tolerance.min(tight), Some(guide_bound), |x: T| {
            let ([value, error, guide], spills) = integrand(x);
            (
                Estimate { value, error: error.abs(), evaluations: 0, status: Status::Converged },
                guide,
                spills,
            )
        });
    (
        found.value,
        found.error,
        found.error.as_f64() <= tolerance.max(passable).min(1e-3) * size || whole.is_nan(),
    )
}
