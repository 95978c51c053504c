//! One function in which a rule writes all its stages around the integrand, and which is then cut
//! into a method.
//!
//! The passes that change roundings see the user's function alone, so a rule's own arithmetic is
//! exact. Limits that are reversed, equal or NaN are dealt with here, and no rule meets them.

mod cut;

use std::ops::Range;

pub(super) use self::cut::{Stage, Verdict};
use super::estimate::Code;
use super::op::Shaping;
use super::piece::Argument;
use super::{Status, locate, wide};
use crate::Result;
use crate::element::{Flat, Layout};
use crate::ir::passes::{self, Axes, FloatMode};
use crate::ir::{Buffer, Builder, Function, Operand, Scalar, Table, TrapSite, Value};
use crate::trace::{Kernel, Purpose};
use crate::view::{Inputs, Item, Position, Read, Reader, ViewSignature};

/// What a call asks, as far as compiled code depends on it, apart from its rule.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Problem {
    /// Its first parameter is a float or an array of them, and it returns floats.
    pub(super) kernel: Kernel,
    /// The user's integrand, from which that may be derived.
    pub(super) written: Kernel,
    pub(super) mode: FloatMode,
    /// The lower and the upper limit, then one for each later parameter.
    pub(super) views: Vec<ViewSignature>,
    /// The places among the inputs' scalars of `rel_tol` and `abs_tol`, which are `f64`, and of
    /// `max_evaluations`, a `u64`.
    pub(super) settings: Range<usize>,
    /// Unless the job is the whole batch: the integral of each member, and the place among the
    /// scalars of the shift that takes an item of the job to its member.
    pub(super) roster: Option<(Buffer, usize)>,
    pub(super) is_wide: bool,
    pub(super) has_guide: bool,
    pub(super) shaping: Shaping,
    /// The place among the scalars of a [`Digit`](locate::Digit).
    pub(super) digit: Option<usize>,
}

pub(super) struct RuleBuilder {
    pub(super) builder: Builder,
    /// The type of the coordinates, and of the samples.
    pub(super) float: Scalar,
    /// The number of axes.
    pub(super) rank: usize,
    /// For each axis. Where a rule's stages run, each lower limit is less than its upper one.
    pub(super) lower: Vec<Value>,
    pub(super) upper: Vec<Value>,
    /// The numbers in a value of the integrand.
    pub(super) components: usize,
    /// The last of them, if it is there only to draw samples to where it is rough. It has no say in
    /// the status.
    pub(super) guide: Option<usize>,
    /// Those after the values that are [only added up](Shaping::passengers).
    pub(super) passengers: Range<usize>,
    /// See [`Shaping::noises`].
    pub(super) noises: usize,
    /// See [`Shaping::hints`].
    pub(super) hints: Vec<Value>,
    pub(super) rel_tol: Value,
    pub(super) abs_tol: Value,
    pub(super) max_evaluations: Value,
    /// The inputs' scalars, among which a rule may have put its own.
    pub(super) scalars: Vec<Value>,
    /// The number of the job's item, a `u64`.
    pub(super) index: Value,
    /// Whether a later attempt may take up an integral that this one leaves.
    pub(super) may_defer: bool,
    /// The [doubt](wide::watched) of the last sample, if samples have any. A rule with regions
    /// replaces it by the total in its state.
    pub(super) doubt: Option<Value>,
    is_wide: bool,
    kernel: Kernel,
    /// `(scalars, index, x) -> (values, trap)`, and perhaps a doubt.
    integrand: Function,
    /// That of reading the arguments.
    trap: Value,
    is_reversed: Value,
    is_empty: Value,
    has_nan: Value,
    traps: Vec<TrapSite>,
    buffer_names: Vec<String>,
}

/// What the integrand gives at a point.
pub(super) struct Sample {
    pub(super) values: Vec<Value>,
    pub(super) trap: Value,
}

impl RuleBuilder {
    pub(super) fn new(problem: &Problem, inputs: &Inputs) -> Result<Self> {
        let Read { function, mut traps, buffer_names, .. } = read(problem, inputs)?;
        let (known, columns) =
            (inputs.scalars.len() + 1, problem.kernel.parameters()[0].layout.columns());
        let (rank, float) = (columns.len(), columns[0].scalar);
        // Arguments are read once for an integral, and values once for a call.
        let axes: Vec<Axes> = (1..=function.parameters.len())
            .map(|number| if number > known { 3 } else { Axes::from(number == known) })
            .collect();
        let scope = passes::Scope::new(&axes, &[2], &[passes::Demand::DIFFERENCES]);
        let function = passes::optimize(&function, &scope, problem.mode);
        let (arguments, values) = function.results.split_at(2 * rank + 1 + problem.shaping.hints);

        let mut integrand = passes::slice(&function, &function.parameters, values);
        let components = values.len() - 1;
        let guide = problem.has_guide.then(|| components - 1);
        let end = guide.unwrap_or(components);
        let passengers = end - problem.shaping.passengers..end;
        if problem.is_wide {
            integrand = wide::widened(&integrand)?;
        } else if problem.digit.is_none() {
            let has_integral = problem.written.trace_recorded(Purpose::Values)?.1.has_integral;
            let watched = wide::watched(&integrand, rank, passengers.start, !has_integral)?;
            integrand = watched.unwrap_or(integrand);
        }
        if let Some(digit) = problem.digit {
            integrand = locate::telling(&integrand, digit, rank, float);
            traps.push(TrapSite::of_input("a sample is not finite".to_owned()));
        }

        let mut builder = Builder::default();
        let scalars: Vec<_> =
            inputs.scalars.iter().map(|scalar| builder.parameter(scalar.scalar())).collect();
        let index = builder.parameter(Scalar::U64);
        let arguments = passes::slice(&function, &function.parameters[..known], arguments);
        let arguments = builder.call(&arguments, &[&scalars[..], &[index]].concat());
        let [mut is_reversed, mut is_empty, mut has_nan] = [builder.bool(false); 3];
        let (mut lower, mut upper) = (Vec::new(), Vec::new());
        for (&from, &to) in arguments[..rank].iter().zip(&arguments[rank..]) {
            let falls = builder.emit(to.below(from));
            is_reversed = builder.emit(is_reversed ^ falls);
            is_empty = builder.emit(is_empty | from.equals(to));
            has_nan = builder.emit(has_nan | from.differs(from) | to.differs(to));
            let [low, high] = [(to, from), (from, to)].map(|(a, b)| builder.select(falls, a, b));
            lower.push(builder.name(low, "lower"));
            upper.push(builder.name(high, "upper"));
        }
        let named =
            scalars[problem.settings.clone()].iter().zip(["rel_tol", "abs_tol", "max_evaluations"]);
        let settings: Vec<_> = named.map(|(&value, name)| builder.name(value, name)).collect();
        Ok(Self {
            builder,
            float,
            rank,
            lower,
            upper,
            components,
            guide,
            passengers,
            noises: problem.shaping.noises,
            hints: arguments[2 * rank + 1..].to_vec(),
            rel_tol: settings[0],
            abs_tol: settings[1],
            max_evaluations: settings[2],
            scalars,
            index,
            may_defer: true,
            doubt: None,
            is_wide: problem.is_wide,
            kernel: problem.kernel,
            integrand,
            trap: arguments[2 * rank],
            is_reversed,
            is_empty,
            has_nan,
            traps,
            buffer_names,
        })
    }

    /// The integrand at `x`. Where `guard` is false none of its loops runs, and the sample means nothing.
    pub(super) fn sample(&mut self, x: &[Value], guard: Option<Value>) -> Sample {
        let arguments = [&self.scalars[..], &[self.index], x].concat();
        let mut values = self.builder.call_with(&self.integrand, &arguments, None, guard);
        self.doubt = values.split_off(self.components + 1).pop();
        let trap = values.remove(self.components);
        values.iter_mut().for_each(|value| *value = self.builder.cast(*value, self.float));
        Sample { values, trap }
    }

    pub(super) fn limits(&self, axis: usize) -> [Value; 2] {
        [self.lower[axis], self.upper[axis]]
    }

    /// The `total` of some doubts, with that of the last sample.
    pub(super) fn add_doubt(&mut self, total: Value) -> Value {
        self.doubt.map_or(total, |doubt| self.emit(total + doubt))
    }

    /// Whether a component is written as a constant or is a passenger, so that nothing is sought between its samples.
    pub(super) fn hides_nothing(&self, component: usize) -> bool {
        self.passengers.contains(&component)
            || self.integrand.constant(self.integrand.results[component]).is_some()
    }

    /// Whether the integrand has a loop that might not end at a point where it need not be defined.
    pub(super) fn may_not_end(&self) -> bool {
        self.integrand.cost().is_guess
    }

    pub(super) fn emit(&mut self, formula: impl Operand) -> Value {
        self.builder.emit(formula)
    }

    /// See [`call`](super::piece::call).
    pub(super) fn inline(&mut self, piece: Kernel, arguments: &[Argument]) -> Result<Vec<Value>> {
        let mut results = self.builder.inline(piece, arguments)?;
        // A struct's members keep their names in the generated code.
        for (value, name) in results.iter_mut().zip(piece.output().scalar_names(piece.name())) {
            *value = self.builder.name(*value, &name);
        }
        Ok(results)
    }

    /// What `trip` makes of the values that start as `initial`, for each number under `count`, a `u64`.
    pub(super) fn repeat(
        &mut self,
        count: Value,
        initial: &[Value],
        trip: impl FnOnce(&mut Self, Value, &[Value]) -> Result<Vec<Value>>,
    ) -> Result<Vec<Value>> {
        let [zero, one] = [0, 1].map(|number| self.builder.index(number));
        if count == zero {
            return Ok(initial.to_vec());
        } else if count == one {
            return trip(self, zero, initial);
        }
        let current = self.builder.open_loop_with(&[&[zero], initial].concat());
        let mut next = trip(self, current[0], &current[1..])?;
        next.insert(0, self.emit(current[0] + 1));
        let [enter, again] = [zero, next[0]].map(|number| self.emit(number.below(count)));
        Ok(self.builder.close_loop(enter, again, &next).split_off(1))
    }

    /// A buffer of a rule's own, as a table.
    pub(super) fn table(&mut self, buffer: Buffer, name: &str) -> Table {
        name.clone_into(&mut self.buffer_names[buffer.0 as usize]);
        self.builder.table(buffer)
    }

    /// New parameters, with the types and the names of `values`.
    pub(super) fn parameters_like(&mut self, values: &[Value]) -> Vec<Value> {
        let like = |&value: &Value| {
            let function = self.builder.function();
            let (scalar, name) = (function.scalar(value), function.name(value).map(str::to_owned));
            let parameter = self.builder.parameter(scalar);
            name.map_or(parameter, |name| self.builder.name(parameter, &name))
        };
        values.iter().map(like).collect()
    }

    /// New parameters for the scalars of an element.
    pub(super) fn parameters_of(&mut self, layout: &Layout, name: &str) -> Vec<Value> {
        let each = layout.columns().into_iter().zip(layout.scalar_names(name));
        each.map(|(column, name)| {
            let parameter = self.builder.parameter(column.scalar);
            self.builder.name(parameter, &name)
        })
        .collect()
    }

    /// New parameters for the scalars of a `T` for each component.
    pub(super) fn for_each_component<T: Flat>(&mut self, name: &str) -> Vec<Value> {
        self.parameters_of(&T::__layout().repeated(self.components), name)
    }

    /// A zero of the type of each of `values`.
    pub(super) fn zeros_like(&mut self, values: &[Value]) -> Vec<Value> {
        let zero = |&value: &Value| self.builder.zero(self.builder.function().scalar(value));
        values.iter().map(zero).collect()
    }

    /// That of the samples' type, `times` over, as an `f64`.
    pub(super) fn epsilon(&mut self, times: f64) -> Value {
        let epsilon = if self.float == Scalar::F32 { f32::EPSILON.into() } else { f64::EPSILON };
        self.builder.float(Scalar::F64, times * epsilon)
    }

    pub(super) fn status(&mut self, status: Status) -> Value {
        self.code(Code::of(status))
    }

    pub(super) fn code(&mut self, Code(code): Code) -> Value {
        self.builder.integer(Status::__layout().columns()[0].scalar, code.into())
    }
}

/// `(scalars, index, x) -> (lower, upper, the trap of reading all arguments, hints, values, trap)`.
fn read(problem: &Problem, inputs: &Inputs) -> Result<Read> {
    let Problem { kernel, ref views, .. } = *problem;
    let mut reader = Reader::new(Builder::default(), inputs);
    let index = reader.builder.parameter(Scalar::U64);
    let mut index = reader.builder.name(index, "index");
    if let Some((list, shift)) = problem.roster {
        let member = reader.builder.emit(index >> reader.scalars[shift]);
        let column = reader.builder.index(0);
        index = reader.builder.load(Scalar::U64, list, column, member);
    }
    let position = Position::at(index);
    let lower = reader.arguments(kernel, [(&views[0], &position)])?.remove(0);
    let mut arguments =
        reader.arguments(kernel, views[1..].iter().map(|view| (view, &position)))?;
    let columns = kernel.parameters()[0].layout.columns().into_iter();
    let x = Item {
        scalars: columns.map(|column| reader.builder.parameter(column.scalar)).collect(),
        tables: Vec::new(),
    };
    let upper = std::mem::replace(&mut arguments[0], x);
    let last = &arguments[arguments.len() - 1].scalars;
    let hints = last[last.len() - problem.shaping.hints..].to_vec();
    let before = [lower.scalars, upper.scalars, vec![reader.trap()], hints].concat();
    let values = reader.call(kernel, arguments)?;
    Ok(reader.finish([before, values].concat()))
}
