//! What an integral comes to.

use crate::Element;
use crate::element::{Flat, Layout};

/// An integral, with how far it may be off and why its rule stopped.
#[derive(Clone, Copy, Debug, PartialEq, Element)]
#[non_exhaustive]
pub struct Estimate<V: Element> {
    /// The best value that was found.
    pub value: V,
    /// For each number in `value`, an estimate of its absolute error. A fixed rule gives infinity.
    pub error: V,
    /// At how many points the integrand was sampled.
    pub evaluations: usize,
    /// Whether the tolerance was met.
    pub status: Status,
}

/// Why the work on an integral stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Element)]
#[non_exhaustive]
pub enum Status {
    /// The estimated error is within the tolerance.
    Converged,
    /// It is not, and the evaluations or the memory that were allowed are spent.
    Exhausted,
    /// It is not, and the float type can do no better. An integral that diverges may end so too.
    Roundoff,
    /// A limit was NaN, or a sample was NaN or infinite. The value is NaN.
    NonFinite,
    /// Every sample was zero. So is the integral, unless it has a feature that lies between them.
    AllZero,
    /// The rule is a fixed one, which does not estimate its error.
    Unchecked,
}

/// That of an `Estimate` of such values.
pub(super) fn layout(value: &Layout) -> Layout {
    let mut layout = Estimate::<f32>::__layout();
    if let Layout::Struct(fields) = &mut layout {
        fields[..2].iter_mut().for_each(|field| field.layout = value.clone());
    }
    layout
}
