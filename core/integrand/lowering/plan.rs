//! What is worked out for each integral before its rule starts: its limits, where its waves fade, and its fold.

use super::{Form, Sampler, landmarks, pole, waves};
use crate::element::Layout;
use crate::exec::Executor;
use crate::integrand::op::Op;
use crate::integrand::piece::call;
use crate::integrand::{estimate, rules};
use crate::ir::passes::FloatMode;
use crate::ir::{Operand, Scalar, Value};
use crate::memo::memo;
use crate::primitives::map::stored;
use crate::storage::Storage;
use crate::trace::{Kernel, Parameter};
use crate::view::kernel_builder::{KernelBuilder, floats};
use crate::view::{Item, Kind, Node};
use crate::{Device, Error, ErrorKind, Real, Result, elementwise};

/// The places of two scalars of a plan.
pub(super) const IS_UNBOUNDED: usize = 2;
const HAS_DOUBLE_POLE: usize = 3;

/// The half period and the fold, which come before the integral's own breakpoints.
pub(super) const HINTS: usize = 4;

/// What the integrand reads of a plan.
#[derive(Clone, Copy)]
pub(super) struct Plan {
    /// Where the lower and the upper tail start to fade. Each is infinite if there is no such tail.
    pub(super) fades: [Value; 2],
    /// The height of what lies past the fades, as a share of the waves' own.
    pub(super) passed: Value,
    pub(super) half_period: Value,
    /// The pole and the two ends of its fold. All are NaN if it is not inside the range.
    pub(super) fold: [Value; 3],
}

impl Plan {
    pub(super) fn of(scalars: &[Value]) -> Self {
        let (fades, fold) = ([scalars[4], scalars[5]], [scalars[8], scalars[9], scalars[10]]);
        Self { fades, passed: scalars[6], half_period: scalars[7], fold }
    }
}

pub(super) fn layout(form: &Form) -> Layout {
    let (float, flag) = (form.float(), Layout::Scalar(Scalar::Bool));
    Layout::tuple([
        ("limits", floats(float, 2)),
        ("is_unbounded", flag.clone()),
        ("has_double_pole", flag),
        ("fades", floats(float, 2)),
        ("passed", Layout::Scalar(float)),
        ("hints", floats(float, form.shaping().hints)),
    ])
}

impl Op<'_> {
    /// One for each integral, if the call needs them. Without an executor they are only allocated.
    pub(in crate::integrand) fn plans(
        &self,
        device: &Device,
        exec: Option<Executor>,
    ) -> Result<Option<Storage>> {
        let (settings, shape, form) = (self.settings()?, self.shape()?, self.form());
        let tolerances = self.tolerances(settings.float)?;
        if !form.has_plan() {
            return Ok(None);
        }
        let layout = layout(&form);
        let Some(exec) = exec else {
            return Storage::allocate(device, &shape, layout.bytes()).map(Some);
        };
        let anchors = rules::stored_floats(device, settings.float, &settings.anchors())?;
        let mut arguments = vec![self.arguments[0].clone().broadcast(&shape).on(device)];
        arguments.extend(self.arguments[1..].iter().cloned());
        arguments.push(Node::new(&[], Kind::Table(&anchors)));
        arguments.extend(self.hints.named().map(|(_, node)| node.clone()));
        arguments.push(estimate::tolerances(tolerances));
        let checks_pole = form.has_pole && form.kernel != form.written;
        // The ends of a fold must be rounded as they are written.
        let (kernel, mode) = (*memo(form, planning)?, FloatMode::Exact);
        let plans = stored(Node::new(&shape, Kind::Map { kernel, mode, arguments }), exec)?;

        if checks_pole
            && let flags = plans.column_bytes(layout.columns()[HAS_DOUBLE_POLE])?
            && let Some(integral) = flags.iter().position(|&flag| flag != 0)
        {
            let message = format!(
                "the pole of {} moves with the argument, first in integral {integral}, so the gradient \
                 has no principal value; shift the variable, so that the pole stays at zero",
                self.kernel
            );
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        Ok(Some(plans))
    }
}

/// The kernel that makes a plan. It takes the call's arguments, the shared anchors, the hints and the tolerances.
fn planning(form: &Form) -> Result<Kernel> {
    let (mut derived, parameters, float) =
        (KernelBuilder::default(), form.kernel.parameters(), form.float());
    let from = derived.take(&parameters[0]).scalars[0];
    let item: Item = parameters.iter().map(|parameter| derived.take(parameter)).collect();
    let anchors =
        Parameter { is_table: true, ..Parameter::of_layout("breakpoints", Layout::Scalar(float)) };
    let anchors = derived.take(&anchors).tables[0];
    let mut hint = |name, is_given: bool| match is_given {
        true => derived.take(&Parameter::of_layout(name, Layout::Scalar(float))).scalars[0],
        false => derived.builder.float(float, f64::INFINITY),
    };
    let (half_period, pole) = (hint("half_period", form.has_waves), hint("pole", form.has_pole));
    let own =
        form.breakpoints.iter().flat_map(|&count| derived.take_floats("breakpoints", float, count));
    let own: Vec<_> = own.collect();
    let rel_tol = derived.take(&Parameter::value::<[f64; 2]>("tolerances")).scalars[0];

    let builder = &mut derived.builder;
    let half_period = builder.emit(half_period.size());
    let is_invalid =
        own.iter().chain([&pole]).fold(half_period.equals(0), |any, &x| any | x.differs(x));
    let is_invalid = builder.emit(is_invalid | half_period.differs(half_period));
    let mut limits = [builder.emit(is_invalid.pick(f64::NAN, from)), item.scalars[0]];

    let (mut fold, mut has_double_pole) =
        (vec![builder.float(float, f64::NAN); 3], builder.bool(false));
    if form.has_pole {
        fold = pole::fold(builder, limits, pole, anchors, &own)?;
        if form.kernel != form.written {
            has_double_pole =
                pole::is_double(builder, &Sampler::new(form.kernel, &item)?.0, &fold)?;
        }
    }
    let mut fades = [f64::NEG_INFINITY, f64::INFINITY].map(|far| builder.float(float, far));
    let (mut is_unbounded, mut passed) = (builder.bool(false), builder.zero(float));
    if form.has_waves {
        let samplers = [Sampler::new(form.written, &item)?.0, Sampler::new(form.kernel, &item)?.0];
        let calm = landmarks::calm(form.written, samplers[0].value.width())?;
        let mut extremes = call!(builder, extremes::<{ float }>(anchors))?;
        for &place in limits.iter().chain(&fold).chain(&own) {
            extremes = call!(builder, including::<{ float }>(extremes, place))?;
        }
        for (fade, origin) in fades.iter_mut().zip(extremes) {
            let line = [origin, *fade, half_period];
            let tail = waves::tail(builder, (&samplers, &calm), limits, line, rel_tol)?;
            passed = builder.emit(passed + tail.passed.to(float));
            limits = limits.map(|limit| builder.emit(limit.equals(*fade).pick(tail.end, limit)));
            (*fade, is_unbounded) = (tail.start, builder.emit(is_unbounded | tail.is_unbounded));
        }
    }
    let results = [
        &limits[..],
        &[is_unbounded, has_double_pole],
        &fades,
        &[passed, half_period],
        &fold,
        &own,
    ]
    .concat();
    derived.finish(form.kernel.name(), layout(form), results, Vec::new())
}

#[elementwise]
fn extremes<T: Real>(rising: &[T]) -> [T; 2] {
    [rising.first().copied().unwrap_or(T::ZERO), rising.last().copied().unwrap_or(T::ZERO)]
}

#[elementwise]
fn including<T: Real>([least, most]: [T; 2], place: T) -> [T; 2] {
    if place.is_finite() { [least.min(place), most.max(place)] } else { [least, most] }
}
