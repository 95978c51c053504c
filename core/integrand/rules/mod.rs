//! The rules, each written once as IR for both back ends.
//!
//! A call binds its rule, which adds any tables and numbers of its own to the inputs and gives a
//! [`Recipe`]. On a first call, that is written into a rule builder.

mod converge;
mod cubature;
mod fixed;
mod kronrod;
mod legendre;
mod outskirts;
pub(super) mod pilot;
pub(super) mod points;
pub(super) mod quasi_monte_carlo;
mod refine;
mod replicates;
mod romberg;
pub(super) mod sobol;
mod tanh_sinh;
mod tolerance;
pub(super) mod unbounded;

use std::ops::RangeInclusive;

pub(super) use self::kronrod::serial;
use super::Rule;
use super::method::Method;
use super::op::Shaping;
use super::rule_builder::RuleBuilder;
use crate::element::Flat;
use crate::ir::{Buffer, Scalar};
use crate::storage::Storage;
use crate::view::Inputs;
use crate::{Device, Result};

/// Up to so many axes the default rule is cubature. Past them, a step or a kink takes too many boxes.
const FEW_AXES: usize = 4;

/// What a call asks of its rule.
///
/// The call has checked that a fixed rule has points, that a rule for one axis has just one, and
/// that only Gauss-Kronrod has breakpoints.
pub(super) struct Settings {
    pub(super) rule: Option<Rule>,
    /// The type of the coordinates.
    pub(super) float: Scalar,
    /// The number of axes, at least 1.
    pub(super) rank: usize,
    /// Sorted, distinct and finite, and each a value of `float`.
    pub(super) breakpoints: Vec<f64>,
    pub(super) shaping: Shaping,
    pub(super) seed: u64,
    /// Never 0.
    pub(super) max_evaluations: Option<u64>,
}

impl Settings {
    /// The breakpoints and zero, in order.
    pub(super) fn anchors(&self) -> Vec<f64> {
        let mut points = self.breakpoints.clone();
        points.push(0.0);
        points.sort_by(f64::total_cmp);
        points.dedup();
        points
    }

    pub(super) fn is_fixed(&self) -> bool {
        use Rule::*;
        matches!(self.rule, Some(Midpoint(_) | Trapezoid(_) | Simpson(_) | GaussLegendre(_)))
    }

    pub(super) fn is_random(&self) -> bool {
        self.rule.map_or(self.rank > FEW_AXES, |rule| rule == Rule::QuasiMonteCarlo)
    }

    /// Whether the rule takes more samples for a [guide](RuleBuilder::guide).
    pub(super) fn heeds_a_guide(&self) -> bool {
        !self.is_random() && !self.is_fixed()
    }
}

/// What binds a rule, as [`bind`] does the one that was asked for.
pub(super) type Binder<'b> = &'b mut dyn FnMut(&Settings, &mut Inputs) -> Result<Bound>;

/// A rule whose tables and numbers are among the inputs.
pub(super) struct Bound {
    pub(super) recipe: Recipe,
    /// About how many samples the easiest and the hardest integral take. The end is the rule builder's
    /// `max_evaluations`.
    pub(super) evaluations: RangeInclusive<u64>,
}

pub(super) fn bind(settings: &Settings, inputs: &mut Inputs) -> Result<Bound> {
    match settings.rule {
        Some(Rule::Midpoint(n)) => fixed::bind(Rule::Midpoint, n, settings, inputs),
        Some(Rule::Trapezoid(n)) => fixed::bind(Rule::Trapezoid, n, settings, inputs),
        Some(Rule::Simpson(n)) => fixed::bind(Rule::Simpson, n, settings, inputs),
        Some(Rule::GaussLegendre(n)) => fixed::bind(Rule::GaussLegendre, n, settings, inputs),
        Some(Rule::Romberg) => Ok(romberg::bind(settings)),
        Some(Rule::TanhSinh) => Ok(tanh_sinh::bind(settings)),
        Some(Rule::GaussKronrod) => kronrod::bind(settings, inputs),
        None | Some(Rule::Cubature) if settings.rank == 1 => kronrod::bind(settings, inputs),
        None if settings.rank <= FEW_AXES => cubature::bind(settings, inputs),
        Some(Rule::Cubature) => cubature::bind(settings, inputs),
        None | Some(Rule::QuasiMonteCarlo) => quasi_monte_carlo::bind(settings, inputs),
    }
}

/// Adds a table of `len` items.
pub(super) fn table<T: Flat>(
    inputs: &mut Inputs,
    len: usize,
    item: impl FnMut(usize) -> T,
) -> Result<Buffer> {
    Ok(inputs.own(stored(inputs.device(), len, item)?))
}

fn stored<T: Flat>(device: &Device, len: usize, item: impl FnMut(usize) -> T) -> Result<Storage> {
    let mut table = Storage::allocate(device, &[len], T::__layout().bytes())?;
    table.store(item).map(|()| table)
}

/// Adds a table of these numbers, as floats of that type.
fn upload(inputs: &mut Inputs, float: Scalar, numbers: &[f64]) -> Result<Buffer> {
    Ok(inputs.own(stored_floats(inputs.device(), float, numbers)?))
}

pub(super) fn stored_floats(device: &Device, float: Scalar, numbers: &[f64]) -> Result<Storage> {
    match float {
        Scalar::F32 => stored(device, numbers.len(), |index| numbers[index] as f32),
        _ => stored(device, numbers.len(), |index| numbers[index]),
    }
}

/// All of a rule that compiled code depends on.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Recipe {
    Fixed(fixed::Fixed),
    Romberg,
    TanhSinh,
    Kronrod(kronrod::Kronrod),
    Cubature(cubature::Cubature),
    QuasiMonteCarlo(quasi_monte_carlo::QuasiMonteCarlo),
    Pilot(pilot::Pilot),
}

impl Recipe {
    pub(super) fn write(&self, rule: RuleBuilder) -> Result<Method> {
        match self {
            Self::Fixed(recipe) => recipe.write(rule),
            Self::Romberg => converge::converge::<romberg::Romberg>(rule),
            Self::TanhSinh => converge::converge::<tanh_sinh::TanhSinh>(rule),
            Self::Kronrod(recipe) => refine::refine(rule, recipe),
            Self::Cubature(recipe) => refine::refine(rule, recipe),
            Self::QuasiMonteCarlo(recipe) => recipe.write(rule),
            Self::Pilot(recipe) => recipe.write(rule),
        }
    }
}
