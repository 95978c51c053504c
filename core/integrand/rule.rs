//! The rules that a call can ask for.

/// Where an integrand is sampled, and how the samples are weighed.
///
/// The first four are *fixed*: they take the same points on each axis whatever the integrand is,
/// and give [`Status::Unchecked`](crate::Status::Unchecked). The others go on until the tolerance is met.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Rule {
    /// The middles of this many equal intervals.
    Midpoint(usize),
    /// The ends of this many equal intervals.
    Trapezoid(usize),
    /// Parabolas through the ends of this many equal intervals, which must be an even number.
    Simpson(usize),
    /// This many points, which are exact for a polynomial of less than twice that degree.
    GaussLegendre(usize),
    /// Splits the range where the error is. It is the default on one axis.
    GaussKronrod,
    /// Extrapolates from trapezoids of half the width each time, for smooth integrands.
    Romberg,
    /// Crowds its points at the limits, for integrands that are singular there.
    TanhSinh,
    /// Splits a box where the error is, for a few axes.
    Cubature,
    /// Averages over evenly spread points in several random copies, for many axes.
    QuasiMonteCarlo,
}
