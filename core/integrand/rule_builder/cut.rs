//! Cuts a finished rule into the stages of a [`Method`].

use super::RuleBuilder;
use crate::integrand::estimate::Code;
use crate::integrand::method::{Levels, Loops, Method, Regions, Scheme};
use crate::integrand::piece::call;
use crate::integrand::{Status, estimate};
use crate::ir::passes::{self, Axes, Dependence};
use crate::ir::{Operand, Scalar, Unary, Value};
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

impl Stage {
    pub(crate) fn new(takes: &[&[Value]], gives: Vec<Value>) -> Self {
        Self { takes: takes.concat(), gives }
    }
}

impl Scheme<Stage> {
    /// A level of a `state` has `count` points. The `term` is that of the point `k`, and the `next`
    /// state follows from the terms' `totals`.
    pub(crate) fn levels(
        state: &[Value],
        count: Value,
        (k, term): (Value, Vec<Value>),
        (totals, next): (&[Value], Vec<Value>),
    ) -> Self {
        Self::Levels(Levels {
            count: Stage::new(&[state], vec![count]),
            term: Stage::new(&[state, &[k]], term),
            judge: Stage::new(&[state, totals], next),
        })
    }
}

impl RuleBuilder {
    /// Cuts the rule. `start` gives the first state, and `verdict` is that of the parameters `state`.
    pub(crate) fn finish(
        mut self,
        mut start: Vec<Value>,
        mut stages: Scheme<Stage>,
        mut state: Vec<Value>,
        verdict: Verdict,
    ) -> Result<Method> {
        self.doubt = self.doubt.filter(|_| self.may_defer);
        if let (Some(doubt), Scheme::Levels(Levels { count, term, judge })) =
            (self.doubt, &mut stages)
        {
            // It is one more summand, whose total over all levels leads the state.
            let [before, total] = [(); 2].map(|()| self.builder.parameter(Scalar::F64));
            self.doubt = Some(self.builder.name(before, "doubt"));
            for takes in [&mut state, &mut count.takes, &mut term.takes, &mut judge.takes] {
                takes.insert(0, before);
            }
            start.insert(0, self.builder.zero(Scalar::F64));
            term.gives.insert(term.gives.len() - 1, doubt);
            judge.takes.push(total);
            judge.gives.insert(0, self.emit(before + total));
        }
        let (Scheme::Levels(Levels { count, .. }) | Scheme::Regions(Regions { count, .. })) =
            &mut stages;
        let is_trivial = self.emit(self.is_empty | self.has_nan);
        count.gives[0] = self.emit(is_trivial.pick(0, count.gives[0]));
        let start = Stage::new(&[], start);
        let finish = Stage::new(&[&state], self.estimate(verdict, is_trivial)?);

        let mut results = [&start.gives[..], &finish.gives].concat();
        stages.map(|stage| results.extend(&stage.gives));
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

        let prepared = [&context[..], &[self.trap]].concat();
        Ok(Method {
            kernel: self.kernel,
            prepare: passes::slice(&function, &function.parameters[..known], &prepared),
            start: cut(&start),
            scheme: stages.map(cut),
            finish: cut(&finish),
            output: estimate::layout(&self.kernel.output()),
            may_defer: self.may_defer,
            loops: Loops::of(&self.integrand, &self.integrand.body),
            traps: self.traps,
            buffer_names: self.buffer_names,
        })
    }

    /// The scalars of the `Estimate`, with the limits' order and what they settle by themselves.
    fn estimate(&mut self, verdict: Verdict, is_trivial: Value) -> Result<Vec<Value>> {
        let [converged, non_finite] =
            [Status::Converged, Status::NonFinite].map(|status| self.status(status));
        let mut status = verdict.status;
        if self.may_defer && !self.is_wide {
            let mut has_overflowed = status.equals(non_finite);
            for k in 0..self.passengers.start {
                let Some(doubt) = self.doubt.filter(|_| !self.hides_nothing(k)) else { continue };
                let counts = call!(
                    self,
                    may_be_cut_off(doubt, verdict.values[k], self.rel_tol, self.abs_tol)
                )?;
                has_overflowed = has_overflowed | counts[0];
            }
            let overflowed = self.code(Code::OVERFLOWED);
            status = self.emit(has_overflowed.pick(overflowed, status));
        }
        let status =
            self.emit(self.has_nan.pick(non_finite, self.is_empty.pick(converged, status)));

        let columns = self.kernel.output().columns();
        let mut estimate = Vec::new();
        for (numbers, is_signed) in [(verdict.values, true), (verdict.errors, false)] {
            for (number, column) in numbers.into_iter().zip(&columns) {
                let mut number = self.emit(number.to(column.scalar));
                if is_signed {
                    let negative = self.builder.unary(Unary::Neg, number);
                    number = self.emit(self.is_reversed.pick(negative, number));
                }
                let number = self.is_empty.pick(0, number);
                estimate.push(self.emit(status.equals(non_finite).pick(f64::NAN, number)));
            }
        }
        estimate.extend([self.emit(is_trivial.pick(0, verdict.evaluations)), status]);
        Ok(estimate)
    }
}

/// Whether samples at the edge of the floats' range count. A slow tail holds many times their `doubt`.
#[elementwise]
fn may_be_cut_off(doubt: f64, value: f64, rel_tol: f64, abs_tol: f64) -> bool {
    doubt.is_finite() && 1e3 * doubt > abs_tol.max(rel_tol.max(f64::EPSILON) * value.abs())
}
