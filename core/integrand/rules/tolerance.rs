//! How close a value must be, which is the same for every rule that converges.

use crate::element::scalars;
use crate::integrand::rule_builder::RuleBuilder;
use crate::ir::{Binary, Scalar, Unary, Value};
use crate::{Element, Result, elementwise};

/// What the components so far say of a level or a round.
#[derive(Clone, Copy, Element)]
pub(super) struct Tally {
    pub(super) is_finite: bool,
    pub(super) is_zero: bool,
    /// Whether the errors are within their tolerances.
    pub(super) is_met: bool,
    /// Whether any component is resolved well enough for its error to mean something.
    pub(super) is_seen: bool,
    /// Whether more samples can still help one whose tolerance is not met.
    pub(super) can_improve: bool,
}

impl Tally {
    /// The scalars of that of no components.
    pub(super) fn start(rule: &mut RuleBuilder) -> Vec<Value> {
        let none = Self {
            is_finite: true,
            is_zero: true,
            is_met: true,
            is_seen: false,
            can_improve: false,
        };
        scalars(&none).into_iter().map(|bit| rule.builder.bool(bit != 0)).collect()
    }
}

/// What a rule knows of one component, as `f64`.
#[derive(Clone, Copy)]
pub(super) struct Known {
    pub(super) value: Value,
    pub(super) error: Value,
    /// A value no larger than this is zero at once. One within its error is so only after a search,
    /// since more samples may tell it from zero.
    pub(super) blur: Value,
    /// The integral of the absolute value.
    pub(super) size: Value,
    /// A `bool`: whether a rule that should do far better converges only as random samples would.
    pub(super) is_erratic: Value,
}

/// The error that each component may have: `abs_tol`, or `rel_tol` of its own value.
///
/// One that cancels to zero could never meet that, so beside another it is allowed more.
/// `is_searched` says that there have been enough samples to resolve an ordinary component.
pub(super) fn tolerances(
    rule: &mut RuleBuilder,
    all: &[Known],
    is_searched: Value,
) -> Result<Vec<Value>> {
    let (epsilon, mut largest) = (rule.epsilon(4.0), rule.builder.float(Scalar::F64, 0.0));
    let own = |rule: &mut RuleBuilder, known: &Known| {
        let size = rule.builder.unary(Unary::Abs, known.value);
        let relative = rule.builder.binary(Binary::Mul, rule.rel_tol, size);
        (size, rule.builder.binary(Binary::Max, rule.abs_tol, relative))
    };
    let own: Vec<_> = all.iter().map(|known| own(rule, known)).collect();
    for &(size, _) in &own {
        largest = rule.builder.binary(Binary::Max, largest, size);
    }
    let tolerance = |(known, (size, mut tolerance)): (&Known, (Value, Value))| {
        if all.len() > 1 {
            let (own, shared) =
                ([size, known.error, known.blur, known.size], [largest, rule.rel_tol, epsilon]);
            let arguments = [&own[..], &shared, &[is_searched, known.is_erratic]].concat();
            let of_zero = rule.call(of_zero::__kernel(), &arguments, &[])?[0];
            tolerance = rule.builder.binary(Binary::Max, tolerance, of_zero);
        }
        Ok(rule.builder.name(tolerance, "tolerance"))
    };
    all.iter().zip(own).map(tolerance).collect()
}

/// The error that a component may have if it cancels to zero, and otherwise 0.
#[elementwise]
fn of_zero(
    [value, error, blur, size]: [f64; 4],
    [largest, rel_tol, epsilon]: [f64; 3],
    (is_searched, is_erratic): (bool, bool),
) -> f64 {
    let is_zero = value <= if is_searched { error } else { blur };
    // Samples that are only the rounding of larger terms never settle, however many are taken.
    let is_unsettled = is_erratic || is_zero && error > size / 4096.0;
    let is_noise = is_searched && is_unsettled && value <= 0.9 * size;
    let by_symmetry = if is_zero { rel_tol * size.min(largest) } else { 0.0 };
    by_symmetry.max(if is_noise && size <= 16.0 * epsilon * largest {
        epsilon.min(rel_tol) * largest
    } else {
        0.0
    })
}
