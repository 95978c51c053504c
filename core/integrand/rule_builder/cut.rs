//! Cuts a finished rule into the stages of a [`Method`].

use super::RuleBuilder;
use crate::integrand::estimate::Code;
use crate::integrand::method::{Audit, Levels, Method, Regions, Scheme};
use crate::integrand::{Status, estimate};
use crate::ir::passes::{self, Axes, Dependence};
use crate::ir::{Binary, Compare, Scalar, Unary, Value};
use crate::{Result, elementwise};

/// The members of an `Estimate`. The numbers are floats of any width, and the count is a `u64`.
pub(crate) struct Verdict {
    pub(crate) values: Vec<Value>,
    pub(crate) errors: Vec<Value>,
    pub(crate) evaluations: Value,
    pub(crate) status: Value,
}

/// A stage: the rule builder's parameters that it takes after the context, and what it gives.
pub(crate) struct Stage {
    pub(crate) takes: Vec<Value>,
    pub(crate) gives: Vec<Value>,
}

/// A [`Scheme`] before it is cut.
#[expect(clippy::large_enum_variant, reason = "there is one for each compiled method")]
pub(crate) enum Stages {
    Levels {
        count: Stage,
        term: Stage,
        judge: Stage,
    },
    Regions {
        count: Stage,
        first: Stage,
        evaluate: Stage,
        judge: Stage,
        splits: Stage,
        child: Stage,
        audit: Option<Audit<Stage>>,
        summands: usize,
        points: u64,
    },
}

impl Stages {
    /// A level of a `state` has `count` points. The `term` is that of the point `k`, and the `next`
    /// state follows from the terms' `totals`.
    pub(crate) fn levels(
        state: &[Value],
        count: Value,
        (k, term): (Value, Vec<Value>),
        (totals, next): (&[Value], Vec<Value>),
    ) -> Self {
        Self::Levels {
            count: Stage { takes: state.to_vec(), gives: vec![count] },
            term: Stage { takes: [state, &[k]].concat(), gives: term },
            judge: Stage { takes: [state, totals].concat(), gives: next },
        }
    }
}

impl RuleBuilder {
    /// Cuts the rule. `start` gives the first state, and `verdict` is that of the parameters `state`.
    pub(crate) fn finish(
        mut self,
        mut start: Vec<Value>,
        mut stages: Stages,
        mut state: Vec<Value>,
        verdict: Verdict,
    ) -> Result<Method> {
        self.doubt = self.doubt.filter(|_| self.may_defer);
        if let (Some(doubt), Stages::Levels { count, term, judge }) = (self.doubt, &mut stages) {
            // It is one more summand, whose total over all levels leads the state.
            let [before, total] = [(); 2].map(|()| self.builder.parameter(Scalar::F64));
            self.doubt = Some(self.builder.name(before, "doubt"));
            for takes in [&mut state, &mut count.takes, &mut term.takes, &mut judge.takes] {
                takes.insert(0, before);
            }
            start.insert(0, self.builder.zero(Scalar::F64));
            term.gives.insert(term.gives.len() - 1, doubt);
            judge.takes.push(total);
            judge.gives.insert(0, self.builder.binary(Binary::Add, before, total));
        }
        let (Stages::Levels { count, .. } | Stages::Regions { count, .. }) = &mut stages;
        let is_trivial = self.builder.binary(Binary::Or, self.is_empty, self.has_nan);
        let none = self.builder.integer(Scalar::U32, 0);
        count.gives[0] = self.builder.select(is_trivial, none, count.gives[0]);
        let start = Stage { takes: Vec::new(), gives: start };
        let finish = Stage { takes: state, gives: self.estimate(verdict, is_trivial)? };

        let mut all = vec![&start, &finish];
        match &stages {
            Stages::Levels { count, term, judge } => all.extend([count, term, judge]),
            Stages::Regions { count, first, evaluate, judge, splits, child, audit, .. } => {
                all.extend([count, first, evaluate, judge, splits, child]);
                all.extend(audit.iter().flat_map(Audit::stages));
            }
        }
        let results: Vec<_> = all.iter().flat_map(|stage| stage.gives.iter().copied()).collect();
        let (function, known) = (self.builder.finish(results), self.scalars.len() + 1);
        function.validate()?;
        let axes: Vec<_> = (0..function.parameters.len()).map(|k| Axes::from(k >= known)).collect();
        let dependence = Dependence::of_values(&function, &axes);
        let cut = passes::frontier(&function, &dependence, &function.results, |axes| axes == 0);
        let context: Vec<_> =
            cut.into_iter().filter(|&(_, axes)| axes == 0).map(|(value, _)| value).collect();
        let cut = |stage: &Stage| {
            passes::slice(&function, &[&context[..], &stage.takes].concat(), &stage.gives)
        };

        let scheme = match &stages {
            Stages::Levels { count, term, judge } => {
                Scheme::Levels(Levels { count: cut(count), term: cut(term), judge: cut(judge) })
            }
            Stages::Regions {
                count,
                first,
                evaluate,
                judge,
                splits,
                child,
                audit,
                summands,
                points,
            } => {
                let [count, first, evaluate, judge, splits, child] =
                    [count, first, evaluate, judge, splits, child].map(cut);
                let audit = audit.as_ref().map(|audit| {
                    let [probe, plea, fork, reopen] = audit.stages().map(cut);
                    Audit { probe, plea, fork, reopen }
                });
                let (summands, points) = (*summands, *points);
                Scheme::Regions(Regions {
                    count,
                    first,
                    evaluate,
                    summands,
                    judge,
                    splits,
                    child,
                    audit,
                    points,
                })
            }
        };
        let prepared = [&context[..], &[self.trap]].concat();
        Ok(Method {
            kernel: self.kernel,
            prepare: passes::slice(&function, &function.parameters[..known], &prepared),
            start: cut(&start),
            scheme,
            finish: cut(&finish),
            output: estimate::layout(&self.kernel.output()),
            may_defer: self.may_defer,
            traps: self.traps,
            buffer_names: self.buffer_names,
        })
    }

    /// The scalars of the `Estimate`, with the limits' order and what they settle by themselves.
    fn estimate(&mut self, verdict: Verdict, is_trivial: Value) -> Result<Vec<Value>> {
        let [converged, non_finite] =
            [Status::Converged, Status::NonFinite].map(|status| self.status(status));
        let defers = self.may_defer && !self.is_wide;
        let mut status = verdict.status;
        if defers {
            let mut has_overflowed = self.builder.compare(Compare::Eq, status, non_finite);
            for k in 0..self.guide.unwrap_or(self.components) {
                let Some(doubt) = self.doubt.filter(|_| !self.is_constant(k)) else { continue };
                let arguments = [doubt, verdict.values[k], self.rel_tol, self.abs_tol];
                let counts = self.call(may_be_cut_off::__kernel(), &arguments, &[])?[0];
                has_overflowed = self.builder.binary(Binary::Or, has_overflowed, counts);
            }
            let overflowed = self.code(Code::OVERFLOWED);
            status = self.builder.select(has_overflowed, overflowed, status);
        }
        let builder = &mut self.builder;
        let status = builder.select(self.is_empty, converged, status);
        let status = builder.select(self.has_nan, non_finite, status);
        let is_lost = builder.compare(Compare::Eq, status, non_finite);

        let columns = self.kernel.output().columns();
        let mut estimate = Vec::new();
        for (numbers, is_signed) in [(verdict.values, true), (verdict.errors, false)] {
            for (number, column) in numbers.into_iter().zip(&columns) {
                let mut number = builder.cast(number, column.scalar);
                let [zero, nan] =
                    [0.0, f64::NAN].map(|constant| builder.float(column.scalar, constant));
                if is_signed {
                    let negative = builder.unary(Unary::Neg, number);
                    number = builder.select(self.is_reversed, negative, number);
                }
                let number = builder.select(self.is_empty, zero, number);
                estimate.push(builder.select(is_lost, nan, number));
            }
        }
        let none = builder.index(0);
        estimate.extend([builder.select(is_trivial, none, verdict.evaluations), status]);
        Ok(estimate)
    }
}

/// Whether samples at the edge of the floats' range count. A slow tail holds many times their `doubt`.
#[elementwise]
fn may_be_cut_off(doubt: f64, value: f64, rel_tol: f64, abs_tol: f64) -> bool {
    doubt.is_finite() && 1e3 * doubt > abs_tol.max(rel_tol.max(f64::EPSILON) * value.abs())
}
