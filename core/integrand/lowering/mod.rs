//! Turns a call with waves, a pole, breakpoints for each integral or an integrand of estimates into a plain one.
//!
//! A first kernel makes a `plan` for each integral. The rule then takes another integrand, which is folded
//! about the pole and fades out along the `waves`. Beside its values that has *passengers*: components that the rule
//! only adds up, and that measure the errors which it cannot see. A last kernel adds those to the estimate.

mod landmarks;
mod plan;
mod pole;
mod waves;

use self::plan::{IS_UNBOUNDED, Plan};
use super::Status;
use super::estimate::{self, is_within, worse};
use super::op::{Op, Shaping};
use super::piece::call;
use crate::derivative::picked;
use crate::element::{Layout, scalars};
use crate::exec::Executor;
use crate::graph::{Call, Rebind};
use crate::ir::{Builder, Function, Operand, Scalar, TrapSite, Value};
use crate::memo::memo;
use crate::primitives::map::{mapped, stored};
use crate::storage::Storage;
use crate::trace::{Kernel, Parameter};
use crate::view::kernel_builder::{KernelBuilder, floats};
use crate::view::{Item, Node};
use crate::{Device, Result, elementwise};

/// What a call says of each integral, beside its arguments. No integral depends on these, so their gradient is zero.
#[derive(Clone, Default)]
pub(super) struct Hints<'a> {
    pub(super) half_period: Option<Node<'a>>,
    pub(super) pole: Option<Node<'a>>,
    /// Each comes with the number of places in an item.
    pub(super) breakpoints: Vec<(Node<'a>, usize)>,
}

impl<'a> Hints<'a> {
    /// Each with the method that gave it.
    pub(super) fn named(&self) -> impl Iterator<Item = (&'static str, &Node<'a>)> {
        let waves = self.half_period.iter().map(|node| ("oscillating", node));
        let pole = self.pole.iter().map(|node| ("principal_value", node));
        waves.chain(pole).chain(self.breakpoints.iter().map(|(node, _)| ("breakpoints_each", node)))
    }

    pub(super) fn is_empty(&self) -> bool {
        self.named().next().is_none()
    }

    pub(super) fn map<'b>(&self, mut change: impl FnMut(&Node<'a>) -> Node<'b>) -> Hints<'b> {
        Hints {
            half_period: self.half_period.as_ref().map(&mut change),
            pole: self.pole.as_ref().map(&mut change),
            breakpoints: self
                .breakpoints
                .iter()
                .map(|(node, count)| (change(node), *count))
                .collect(),
        }
    }

    pub(super) fn rebound<'b>(&self, rebind: Rebind<'_, 'b>) -> Hints<'b> {
        self.map(|node| Node::rebound(node, rebind))
    }
}

/// All of a call that the derived kernels depend on.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Form {
    kernel: Kernel,
    /// The user's. The `kernel` is another if it is a gradient's.
    written: Kernel,
    has_guide: bool,
    has_waves: bool,
    has_pole: bool,
    breakpoints: Vec<usize>,
}

impl Form {
    fn float(&self) -> Scalar {
        self.kernel.parameters()[0].layout.columns()[0].scalar
    }

    fn has_plan(&self) -> bool {
        self.has_waves || self.has_pole || !self.breakpoints.is_empty()
    }

    fn is_nested(&self) -> bool {
        estimate::value_in(&self.kernel.output()).is_some()
    }

    /// That of an integral, with any guide.
    fn value(&self) -> Layout {
        estimate::value_of(self.kernel)
    }

    /// The floats of an integral, without any guide.
    fn components(&self) -> usize {
        self.value().width() - usize::from(self.has_guide)
    }

    /// The passengers are the noise of each component, then its two leaks, and then whether a sample is exhausted.
    fn shaping(&self) -> Shaping {
        let noises = if self.is_nested() || self.has_pole { self.components() } else { 0 };
        let leaks = if self.has_waves { 2 * self.components() } else { 0 };
        let own: usize = self.breakpoints.iter().sum();
        Shaping {
            passengers: noises + leaks + usize::from(self.is_nested()),
            noises,
            hints: if self.has_plan() { plan::HINTS + own } else { 0 },
            places: own + if self.has_pole { plan::HINTS - 1 } else { 0 },
            has_waves: self.has_waves,
        }
    }
}

impl<'a> Op<'a> {
    pub(super) fn form(&self) -> Form {
        Form {
            kernel: self.kernel,
            written: self.written,
            has_guide: self.has_guide,
            has_waves: self.hints.half_period.is_some(),
            has_pole: self.hints.pole.is_some(),
            breakpoints: self.hints.breakpoints.iter().map(|each| each.1).collect(),
        }
    }

    /// Whether a rule can take it as it is.
    pub(super) fn is_plain(&self) -> bool {
        self.hints.is_empty() && !self.form().is_nested()
    }

    pub(super) fn integrate_lowered(&self, device: &Device, exec: Executor) -> Result<Storage> {
        let (form, plans) = (self.form(), self.plans(device, Some(exec.within(0.0..0.05)))?);
        let found = self.lowered(plans.as_ref())?.integrate(device, exec.within(0.05..0.99))?;
        if form.shaping().passengers == 0 {
            return exec.finish().map(|()| found);
        }
        let mut later = vec![estimate::tolerances(self.tolerances(form.float())?)];
        later.extend(plans.as_ref().map(Node::array));
        let settled = mapped(*memo(form, settling)?, Node::array(&found), later);
        let settled = stored(settled, Executor::QUIET)?;
        exec.finish().map(|()| settled)
    }

    /// The plain call, given the [`plans`](Self::plans).
    pub(super) fn lowered<'b>(&'b self, plans: Option<&'b Storage>) -> Result<Op<'b>> {
        let (form, mut op): (_, Op) = (self.form(), self.clone());
        if form.has_waves {
            // The other half is for the leaks.
            let [relative, absolute] = self.tolerances(form.float())?;
            (op.choices.rel_tol, op.choices.abs_tol) = (Some(relative / 2.0), absolute / 2.0);
        }
        if let Some(plans) = plans {
            let variable = &self.kernel.parameters()[0].layout;
            for side in 0..2 {
                let parts = vec![(Node::array(plans), plan::layout(&form))];
                op.arguments[side] = picked(parts, variable, vec![Some(side)])?;
            }
            op.arguments.push(Node::array(plans));
        }
        (op.shaping, op.hints) = (form.shaping(), Hints::default());
        op.kernel = *memo(form, integrand)?;
        Ok(op)
    }
}

/// What an integrand gives at a point.
struct Sample {
    /// With any guide.
    values: Vec<Value>,
    /// The error of each. Those of plain values are zero.
    errors: Vec<Value>,
    is_exhausted: Value,
    trap: Value,
}

/// An integrand and its later arguments, which are the first of some `item`.
struct Sampler {
    function: Function,
    value: Layout,
    is_nested: bool,
    item: Item,
}

impl Sampler {
    fn new(kernel: Kernel, item: &Item) -> Result<(Self, Vec<TrapSite>)> {
        let (traced, mut item) = (kernel.trace()?, item.clone());
        item.scalars.truncate(traced.function.parameters.len());
        let (value, is_nested) =
            (estimate::value_of(kernel), estimate::value_in(&kernel.output()).is_some());
        Ok((Self { function: traced.function, value, is_nested, item }, traced.traps))
    }

    /// At `x`, a variable of one axis, or else at the item's own.
    fn at(&self, builder: &mut Builder, x: Option<Value>, guard: Option<Value>) -> Sample {
        let (mut arguments, width) = (self.item.scalars.clone(), self.value.width());
        arguments[0] = x.unwrap_or(arguments[0]);
        let mut values =
            builder.call_with(&self.function, &arguments, Some(&self.item.tables), guard);
        let mut rest = values.split_off(width);
        let (errors, is_exhausted) = if self.is_nested {
            let own: Vec<_> = rest.drain(..width + 2).collect();
            let exhausted = scalars(&Status::Exhausted)[0] as usize;
            (own[..width].to_vec(), builder.emit(own[width + 1].equals(exhausted)))
        } else {
            let zeros = self.value.columns().into_iter().map(|column| builder.zero(column.scalar));
            (zeros.collect(), builder.bool(false))
        };
        let trap = rest.pop().unwrap_or_else(|| builder.zero(Scalar::U32));
        Sample { values, errors, is_exhausted, trap }
    }
}

/// The integrand that the rule takes. It gives the values, the passengers and any guide, and takes any plan last.
fn integrand(form: &Form) -> Result<Kernel> {
    let (mut derived, float, shaping) = (KernelBuilder::default(), form.float(), form.shaping());
    let item: Item =
        form.kernel.parameters().iter().map(|parameter| derived.take(parameter)).collect();
    let plan =
        form.has_plan().then(|| derived.take(&Parameter::of_layout("plan", plan::layout(form))));
    let plan = plan.map(|plan| Plan::of(&plan.scalars));
    let ((sampler, traps), builder, x) =
        (Sampler::new(form.kernel, &item)?, &mut derived.builder, item.scalars[0]);

    let mut sample = match plan.filter(|_| form.has_pole) {
        Some(plan) => pole::folded(builder, &sampler, x, plan.fold)?,
        None => sampler.at(builder, None, None),
    };
    let mut passengers = sample.errors[..shaping.noises].to_vec();
    if let Some(plan) = plan.filter(|_| form.has_waves) {
        let weights = waves::weights(builder, x, &plan)?;
        let weighed = |builder: &mut Builder, value: Value, weight: Value| {
            builder.emit(value * weight.to(builder.function().scalar(value)))
        };
        for &value in &sample.values[..form.components()] {
            let [even, odd] = [1, 2].map(|k| weighed(builder, value, weights[k]));
            let passed = weighed(builder, value, plan.passed);
            passengers.extend([builder.emit(even + passed.size()), odd]);
        }
        sample.values.iter_mut().for_each(|value| *value = weighed(builder, *value, weights[0]));
    }
    passengers.extend(form.is_nested().then(|| builder.emit(sample.is_exhausted.pick(1, 0))));

    let mut results = sample.values;
    let guide = results.split_off(form.components());
    results.extend(passengers.into_iter().map(|passenger| builder.cast(passenger, float)));
    results.extend(guide);
    results.extend((!traps.is_empty()).then_some(sample.trap));
    derived.finish(form.kernel.name(), sampled(form), results, traps)
}

/// The layout of what that gives.
fn sampled(form: &Form) -> Layout {
    let columns = form.value().columns().into_iter();
    let mut members: Vec<_> =
        columns.map(|column| ("value", Layout::Scalar(column.scalar))).collect();
    let passengers = Some(form.shaping().passengers).filter(|&count| count > 0);
    let Some(count) = passengers else { return form.value() };
    members.insert(form.components(), ("passengers", floats(form.float(), count)));
    Layout::tuple(members)
}

/// The kernel that takes the rule's estimate, the tolerances and any plan, and gives the call's estimate.
fn settling(form: &Form) -> Result<Kernel> {
    let (mut derived, sampled, shaping) = (KernelBuilder::default(), sampled(form), form.shaping());
    let found = derived.take(&Parameter::of_layout("found", estimate::layout(&sampled))).scalars;
    let tolerances = derived.take(&Parameter::value::<[f64; 2]>("tolerances")).scalars;
    let plan =
        form.has_plan().then(|| derived.take(&Parameter::of_layout("plan", plan::layout(form))));
    let builder = &mut derived.builder;
    let is_unbounded = plan.map_or_else(|| builder.bool(false), |plan| plan.scalars[IS_UNBOUNDED]);

    let (count, width) = (form.components(), sampled.width());
    let [mut values, mut errors] = [0, width].map(|first| found[first..first + width].to_vec());
    let size = |value: Value| builder.emit(value.size().to(Scalar::F64));
    let passengers: Vec<_> = values.drain(count..count + shaping.passengers).map(size).collect();
    errors.drain(count..count + shaping.passengers);
    let (zero, mut is_exhausted) = (builder.zero(Scalar::F64), is_unbounded);
    if form.is_nested() {
        is_exhausted = builder.emit(is_exhausted | passengers[shaping.passengers - 1].differs(0));
    }
    let mut has_leaked = builder.bool(false);
    for (k, error) in errors[..count].iter_mut().enumerate() {
        let noise = if shaping.noises > 0 { passengers[k] } else { zero };
        let leaks =
            if form.has_waves { &passengers[shaping.noises + 2 * k..][..2] } else { &[zero; 2] };
        let own = builder.cast(*error, Scalar::F64);
        let total = call!(builder, total_error(own, noise, leaks, is_unbounded))?;
        *error = builder.cast(total[0], builder.function().scalar(*error));
        has_leaked = builder.emit(has_leaked | total[1]);
    }
    let is_met = is_within(builder, &values[..count], &errors[..count], &tolerances)?;
    let status = call!(builder, settled(found[2 * width + 1], is_met, has_leaked, is_exhausted))?;
    let results = [values, errors, vec![found[2 * width]], status].concat();
    derived.finish(form.kernel.name(), estimate::layout(&form.value()), results, Vec::new())
}

/// A component's error, and whether its leaks are the most of it.
#[elementwise]
fn total_error(own: f64, noise: f64, leaks: [f64; 2], is_unbounded: bool) -> (f64, bool) {
    let (leak, is_unknown) =
        (leaks[0] + leaks[1], is_unbounded || (noise + leaks[0] + leaks[1]).is_nan());
    (own + if is_unknown { f64::INFINITY } else { noise + leak }, leak > own + noise)
}

#[elementwise]
fn settled(status: Status, is_met: bool, has_leaked: bool, is_exhausted: bool) -> Status {
    if is_exhausted || !is_met && has_leaked && status == Status::Converged {
        worse(status, Status::Exhausted)
    } else if is_met {
        status
    } else {
        worse(status, Status::Roundoff)
    }
}
