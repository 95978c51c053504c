//! The kernels that a tree runs in place of the user's. Views and both back ends take them as any other.

use super::analysis::{Analysis, analyse};
use crate::Result;
use crate::element::{Layout, Position};
use crate::ir::{Binary, Math, Op, Scalar, TrapSite, Unary, Value};
use crate::memo::memo;
use crate::spatial::tree::Space;
use crate::trace::{Kernel, Parameter};
use crate::view::Item;
use crate::view::kernel_builder::{self, KernelBuilder, floats};

/// In the signatures below, `..` is the user's later arguments.
pub(super) struct Parts {
    pub(super) space: Space,
    /// `(item) -> place`, for a target and for a source. A target's place is its point.
    pub(super) locate: [Kernel; 2],
    pub(super) has_extent: bool,
    /// Whether its field is made of powers and logarithms, so that it has no wavelength or width for a tree to miss.
    pub(super) is_algebraic: bool,
    /// `(source, ..) -> record`, or `None` if the source holds a slice and so is its own record.
    pub(super) record: Option<Kernel>,
    /// How many weights follow the coordinates in a record, if the sources have proxies.
    pub(super) weights: Option<usize>,
    /// `(point, record, ..) -> channels`. If it `traps`, it then takes a target and a source whose
    /// data stand for all in the checks.
    pub(super) field: Kernel,
    pub(super) channels: usize,
    pub(super) traps: bool,
    /// `(target, channels, ..) -> output`.
    pub(super) combine: Kernel,
    /// Whether that adds or subtracts channels.
    pub(super) has_sums: bool,
    /// The same, which then takes the target's own record and whether that was skipped.
    pub(super) combine_without_self: Kernel,
}

impl Parts {
    /// If the call `is_transposed`, its errors name each side as the user has it.
    pub(super) fn of(kernel: Kernel, is_transposed: bool) -> Result<&'static Self> {
        memo((kernel, is_transposed), |_| {
            let (parameters, analysis) = (kernel.parameters(), analyse(kernel)?);
            Maker { kernel, is_transposed, parameters, analysis }.parts()
        })
    }
}

struct Maker {
    kernel: Kernel,
    is_transposed: bool,
    parameters: Vec<Parameter>,
    analysis: Analysis,
}

impl Maker {
    fn parts(&self) -> Result<Parts> {
        let Analysis { space, target, sources, field, weights, trap, .. } = &self.analysis;
        let is_copied = weights.is_some() || kernel_builder::parts_of(&self.parameters[1]).1 == 0;
        Ok(Parts {
            space: *space,
            locate: [self.locate(0, &[*target])?, self.locate(1, sources)?],
            has_extent: sources.len() > 1,
            is_algebraic: field.computed().all(|value| is_algebraic(field.op(value))),
            record: is_copied.then(|| self.record()).transpose()?,
            weights: weights.as_ref().map(|weights| weights.results.len()),
            field: self.field()?,
            channels: field.results.len(),
            traps: trap.is_some(),
            combine: self.combine(false)?,
            has_sums: self.analysis.has_sums,
            combine_without_self: self.combine(true)?,
        })
    }

    /// A profiler shows it after the user's kernel.
    fn name(&self, part: &str) -> &'static str {
        format!("{}_{part}", self.kernel.name()).leak()
    }

    fn later(&self, derived: &mut KernelBuilder) -> Vec<Item> {
        self.parameters[2..].iter().map(|parameter| derived.take(parameter)).collect()
    }

    /// One position, or the lowest and the highest corner of several.
    fn locate(&self, side: usize, positions: &[Position]) -> Result<Kernel> {
        let (mut derived, Space { dimensions, real, .. }) =
            (KernelBuilder::default(), self.analysis.space);
        let item = derived.take(&self.parameters[side]);
        let all: Vec<_> =
            positions.iter().flat_map(|at| &item.scalars[at.scalars()]).copied().collect();
        let mut corners = Vec::new();
        for op in [Binary::Min, Binary::Max].into_iter().take(positions.len()) {
            for axis in 0..dimensions {
                let others = all[axis..].iter().step_by(dimensions);
                corners.push(others.fold(all[axis], |a, &b| derived.builder.binary(op, a, b)));
            }
        }
        let mut results = derived.cast_all(&corners, real);
        let is_finite = derived.builder.is_finite(&all);
        let [none, fault] = [0, 1].map(|number| derived.builder.integer(Scalar::U32, number));
        results.push(derived.builder.select(is_finite, none, fault));
        let site = TrapSite::of_input(format!(
            "the position of {} {{item}} of `{}` is not finite, so `tree` cannot place it",
            ["target", "source"][side ^ usize::from(self.is_transposed)],
            self.kernel.name()
        ));
        derived.finish(self.kernel.name(), floats(real, corners.len()), results, vec![site])
    }

    fn record_parameter(&self) -> Parameter {
        let Analysis { space, weights, .. } = &self.analysis;
        let Some(weights) = weights else { return self.parameters[1].clone() };
        let layout = floats(space.real, space.dimensions + weights.results.len());
        Parameter::of_layout(self.parameters[1].name, layout)
    }

    fn record(&self) -> Result<Kernel> {
        let (mut derived, Analysis { space, sources, weights, .. }) =
            (KernelBuilder::default(), &self.analysis);
        let sides = vec![derived.blank(&self.parameters[0]), derived.take(&self.parameters[1])];
        let items = [sides, self.later(&mut derived)].concat();
        let mut results = items[1].scalars.clone();
        if let Some(weights) = weights {
            let weights = derived.call(weights, &items, &[], None);
            results =
                derived.cast_all(&[&results[sources[0].scalars()], &weights].concat(), space.real);
        }
        derived.finish(self.name("records"), self.record_parameter().layout, results, Vec::new())
    }

    /// Makes `source` that of a record, and gives the record's weights.
    fn unpack(&self, record: Item, source: &mut Item) -> Vec<Value> {
        if self.analysis.weights.is_none() {
            *source = record;
            return Vec::new();
        }
        let (position, weights) = record.scalars.split_at(self.analysis.space.dimensions);
        source.scalars[self.analysis.sources[0].scalars()].copy_from_slice(position);
        weights.to_vec()
    }

    fn field(&self) -> Result<Kernel> {
        let (mut derived, Analysis { space, target, field, trap, .. }) =
            (KernelBuilder::default(), &self.analysis);
        let point = derived.take_floats(self.parameters[0].name, space.real, space.dimensions);
        let (record, later) = (derived.take(&self.record_parameter()), self.later(&mut derived));
        let stand_in = |side| if trap.is_some() { derived.take(side) } else { derived.blank(side) };
        let mut items: Vec<_> = self.parameters[..2].iter().map(stand_in).chain(later).collect();
        items[0].scalars[target.scalars()].copy_from_slice(&point);
        let weights = self.unpack(record, &mut items[1]);

        let channels = derived.call(field, &items, &weights, None);
        let (mut results, mut sites) = (derived.cast_all(&channels, space.real), Vec::new());
        if let Some((trap, traps)) = trap {
            results.extend(derived.call(trap, &items, &[], None));
            sites.clone_from(traps);
        }
        derived.finish(self.kernel.name(), floats(space.real, channels.len()), results, sites)
    }

    fn combine(&self, skips_self: bool) -> Result<Kernel> {
        let (mut derived, Analysis { space, field, combine, .. }) =
            (KernelBuilder::default(), &self.analysis);
        let sides = vec![derived.take(&self.parameters[0]), derived.blank(&self.parameters[1])];
        let mut channels = derived.take_floats("channels", space.real, field.results.len());
        let mut items = [sides, self.later(&mut derived)].concat();
        if skips_self {
            let weights = self.unpack(derived.take(&self.record_parameter()), &mut items[1]);
            let flag = Parameter::of_layout("is_skipped", Layout::Scalar(Scalar::Bool));
            let is_skipped = derived.take(&flag).scalars[0];
            let is_held = derived.builder.unary(Unary::Not, is_skipped);
            let own = derived.call(field, &items, &weights, Some(is_held));
            for (channel, own) in channels.iter_mut().zip(derived.cast_all(&own, space.real)) {
                let without = derived.builder.binary(Binary::Sub, *channel, own);
                *channel = derived.builder.select(is_skipped, *channel, without);
            }
        }
        let results = derived.call(combine, &items, &channels, None);
        derived.finish(self.name("results"), self.kernel.output(), results, Vec::new())
    }
}

fn is_algebraic(op: &Op) -> bool {
    use Math::{Atan, Atan2, Cbrt, CopySign, Hypot, Ln, Pow, Sqrt};
    match op {
        Op::Math(function, ..) => {
            matches!(function, Sqrt | Cbrt | Hypot | Pow | Ln | Atan | Atan2 | CopySign)
        }
        op => !matches!(op, Op::Load { .. }),
    }
}
