//! An integral inside a kernel, with its derivatives by Leibniz's rule.
//!
//! Samples that resolve an integrand need not resolve its derivative, so a gradient never looks at how
//! an integral was computed. Each float that the integrand captures gets an adaptive integral of its own,
//! which is [stated](Op::Sloped) as the slope. Those that a gradient does not need are dead code.

use std::mem;

use super::elements::{assembled, scalars};
use crate::Result;
use crate::element::Layout;
use crate::ir::{Buffer, Builder, Excerpt, Function, Op, Scalar, Value, passes};
use crate::trace::data::Data;
use crate::trace::staged::{Closure, Raw, closure};
use crate::trace::state::{Flow, Stop, die, with};
use crate::trace::term::{Term, build};
use crate::trace::variable::Var;
use crate::trace::{Purpose, flow, loops, trap};

/// The most captured floats that have a derivative.
const MOST_SLOPES: usize = 32;

const JUMPS: &str = "the integrand of `quad` may jump at a place that moves, which its gradient would \
    leave out; make that place a limit, or write a kink with `min`, `max` or `abs`";
const TOO_MANY: &str = "`quad` has no gradient where its integrand captures over 32 floats";
const IN_TABLE: &str =
    "`quad` has no gradient in a table that its integrand reads; use an `#[integrand]`";
const DIVERGES: &str = "the gradient of `quad` does not converge; change the variable, so that no \
    singularity moves";
const AT_LIMIT: &str = "`quad` has no gradient in a limit at which its integrand is not finite; \
    change the variable, so that the limit is fixed";
const SECOND: &str =
    "`quad` has no second derivative; integrate the first derivative with another `quad`";

/// The staged functions that integrate.
pub(crate) struct Solvers {
    /// Takes both limits, a tolerance and an integrand that gives an estimate. It gives an estimate too.
    pub(crate) value: fn(&[Raw]) -> Raw,
    /// Takes both limits, a tolerance, the integral's value, and an integrand that gives a derivative, its
    /// error and a value. It gives the first's integral, its error, and whether it can be trusted.
    pub(crate) slope: fn(&[Raw]) -> Raw,
    /// Makes an integrand give its spills too, which both need. It is told whether to look into loops.
    pub(crate) with_spills: fn(&Function, bool) -> Result<Function>,
    /// What the integrands of `value` and `slope` then give.
    pub(crate) samples: [Layout; 2],
    /// That of an estimate, whose first scalar is its value.
    pub(crate) estimate: Layout,
}

/// Records `solvers.value(arguments)`.
pub(crate) fn integral(arguments: &[Raw], solvers: &Solvers) -> Raw {
    let purpose = with(|tracer| tracer.purpose);
    Raw::record(|| {
        let limits = [arguments[0].read()?.term()?, arguments[1].read()?.term()?];
        let integrand = Closure(arguments[3].place()?.peeled()?);
        with(|tracer| tracer.has_integral = false);
        let excerpt = excerpt(&integrand, limits[0], &solvers.estimate);
        let is_innermost = !with(|tracer| mem::replace(&mut tracer.has_integral, true));
        let Excerpt { function, inputs } = excerpt?;
        let sampler = |function: &Function, solver: usize| {
            let function = (solvers.with_spills)(function, is_innermost).or_else(|error| {
                with(|tracer| tracer.error = Some(error));
                die()
            })?;
            Flow::Ok(as_closure(function, &inputs, solvers.samples[solver].clone()))
        };
        let plain = passes::without_slopes(&function);
        let found = (solvers.value)(&[&arguments[..3], &[sampler(&plain, 0)?]].concat()).read()?;
        if purpose == Purpose::Values {
            return Ok(found);
        }
        let mut found: Vec<_> =
            scalars(&found, &solvers.estimate)?.into_iter().map(frozen).collect();

        let float = found[0].scalar();
        let mut slopes = Vec::new();
        for (limit, sign) in limits.into_iter().zip([-1.0, 1.0]) {
            let slope = where_needed(limit, is_finite(limit), || {
                let sample = call(&plain, limit, &inputs)?;
                trap::require(is_finite(sample[0]) | !is_finite(found[0]), AT_LIMIT)?;
                Ok([sample[0], sample[1]].map(|number| number * number.float(sign)))
            })?;
            let slope =
                slope.map(|slope| is_finite(limit).select(slope.cast(float), found[0].zero()));
            slopes.push((limit, slope));
        }
        let is_float = |input: &&Value| Term(**input).scalar().is_float();
        let has_room = inputs.iter().filter(is_float).count() <= MOST_SLOPES;
        for (position, input) in (1..).zip(inputs.iter().map(|&input| Term(input))) {
            let slope = if !input.scalar().is_float() {
                // Whoever searches for jumps must see what decides this.
                slopes.push((as_float(input, float), [found[0].zero(); 2]));
                continue;
            } else if !has_room {
                refused(input, TOO_MANY)?
            } else if passes::may_jump(&function, position) {
                refused(input, JUMPS)?
            } else if let Some(derivative) = derivative(&function, position) {
                where_needed(input, Term::bool(true), || {
                    let more = [Raw::of(Data::from(found[0])), sampler(&derivative, 1)?];
                    let slope = (solvers.slope)(&[&arguments[..3], &more].concat()).read()?;
                    trap::require(slope.field("2")?.term()?, DIVERGES)?;
                    Ok([slope.field("0")?.term()?, slope.field("1")?.term()?])
                })?
            } else {
                continue;
            };
            slopes.push((input, slope));
        }
        for item in first_items(&function) {
            slopes.push((item, refused(item, IN_TABLE)?));
        }

        let any = slopes.iter().fold(found[0].zero(), |sum, (argument, _)| sum + *argument);
        let sloping = if purpose == Purpose::Errors { 2 } else { 1 };
        for (argument, slopes) in slopes {
            for (member, slope) in found[..sloping].iter_mut().zip(slopes) {
                let slope = sloped(frozen(slope.cast(float)), any, any.float(f64::NAN));
                *member = *member + sloped(any.float(-0.0), argument.cast(float), slope);
            }
        }
        trap::require(!varies(any, 2), SECOND)?;
        Ok(assembled(&solvers.estimate, found))
    })
}

/// The `integrand` as a function, which gives the scalars of its result and then its trap. It is
/// traced in a loop that nothing reads, since that keeps what depends on its variable apart.
fn excerpt(integrand: &Closure, like: Term, result: &Layout) -> Flow<Excerpt> {
    let (variable, before, mut excerpt) = (Var::new(like, ""), trap::number(), None);
    loops::repeat(Term::bool(true), || {
        let x = variable.term()?;
        let mut results = scalars(&integrand.call([x.into()])?, result)?;
        results.push(trap::number());
        let results: Vec<_> = results.iter().map(|term| term.0).collect();
        excerpt = Some(with(|tracer| {
            // The copy's values get no names later.
            for (term, (_, name)) in &tracer.names {
                if tracer.builder.depth_of(term.0) == tracer.builder.depth() {
                    tracer.builder.name(term.0, name);
                }
            }
            tracer.builder.excerpt(x.0, &results)
        }));
        Ok(Term::bool(false))
    })?;
    // Without one, control cannot be here or the integrand always panics.
    let excerpt = excerpt.ok_or(Stop)?;
    with(|tracer| tracer.traps.number = Some(before));
    Ok(excerpt)
}

/// The results of such a function, whose trap becomes the kernel's.
fn call(function: &Function, x: Term, inputs: &[Value]) -> Flow<Vec<Term>> {
    let (before, arguments) = (trap::number(), [&[x.0], inputs].concat());
    let runs = flow::guard_from(0) & before.is_zero();
    let results = with(|tracer| tracer.builder.call_with(function, &arguments, None, Some(runs.0)));
    let mut results: Vec<_> = results.into_iter().map(Term).collect();
    let own = results.pop().ok_or(Stop)?;
    let after = if own.known() == Some(0) { before } else { runs.select(own, before) };
    with(|tracer| tracer.traps.number = Some(after));
    Ok(results)
}

fn as_closure(function: Function, inputs: &[Value], result: Layout) -> Raw {
    let inputs = inputs.to_vec();
    closure(&[], move |_, arguments| {
        Raw::record(|| {
            Ok(assembled(&result, call(&function, arguments[0].read()?.term()?, &inputs)?))
        })
    })
}

/// The function that gives the derivatives of an estimate's value and error in one parameter, that value, and the
/// trap. There is none if the first is plainly zero.
fn derivative(function: &Function, position: usize) -> Option<Function> {
    let mut builder = Builder::default();
    let mut arguments = builder.parameters_like(function, &function.parameters);
    let chosen: Vec<_> = (0..arguments.len()).map(|k| k == position).collect();
    for (&parameter, &is_chosen) in function.parameters.iter().zip(&chosen) {
        let scalar = function.scalar(parameter);
        arguments.push(if is_chosen { builder.float(scalar, 1.0) } else { builder.zero(scalar) });
    }
    let results = builder.call(&passes::tangent(function, &chosen), &arguments);
    let count = function.results.len();
    let results = vec![results[count], results[count + 1], results[0], results[count - 1]];
    let derivative = passes::clean(&passes::without_slopes(&builder.finish(results)));
    (derivative.number(derivative.results[0]) != Some(0.0)).then_some(derivative)
}

/// The first item of each column of floats that `function` loads from. It stands for them all.
fn first_items(function: &Function) -> Vec<Term> {
    let mut columns: Vec<(Buffer, u64, Scalar)> = Vec::new();
    for value in function.computed().filter(|&value| function.scalar(value).is_float()) {
        if let Op::Load { buffer, column, .. } = *function.op(value) {
            let offset = function.constant(column).map_or(0, |offset| offset.bits());
            let own = (buffer, offset, function.scalar(value));
            columns.extend((!columns.contains(&own)).then_some(own));
        }
    }
    let load = |(buffer, offset, scalar)| {
        let (column, item) = (Term::index(offset as usize), Term::index(0));
        build(|builder| builder.load(scalar, buffer, column.0, item.0))
    };
    columns.into_iter().map(load).collect()
}

/// The `slope` in an argument and its error, which run and may trap only if that varies and the `condition` holds.
fn where_needed(
    argument: Term,
    condition: Term,
    slope: impl FnOnce() -> Flow<[Term; 2]>,
) -> Flow<[Term; 2]> {
    let mut found = [argument.zero(); 2];
    flow::when(varies(argument, 1) & condition, || slope().map(|slope| found = slope))?;
    Ok(found)
}

/// The slope in an argument that must not vary.
fn refused(argument: Term, why: &str) -> Flow<[Term; 2]> {
    trap::require(!varies(argument, 1), why).map(|()| [argument.float(f64::NAN); 2])
}

fn varies(argument: Term, order: u8) -> Term {
    build(|builder| builder.push(Op::Varies { argument: argument.0, order }, Scalar::Bool.into()))
}

fn sloped(value: Term, argument: Term, slope: Term) -> Term {
    let (op, ty) =
        (Op::Sloped { value: value.0, argument: argument.0, slope: slope.0 }, value.scalar());
    build(|builder| builder.push(op, ty.into()))
}

/// The same value, with no derivative.
fn frozen(value: Term) -> Term {
    if value.scalar().is_float() { sloped(value, value.zero(), value.zero()) } else { value }
}

fn as_float(number: Term, float: Scalar) -> Term {
    let zero = Term::integer(float, 0);
    if number.scalar() == Scalar::Bool {
        number.select(zero.float(1.0), zero)
    } else {
        number.cast(float)
    }
}

fn is_finite(x: Term) -> Term {
    build(|builder| builder.is_finite(&[x.0]))
}
