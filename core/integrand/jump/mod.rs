//! Refuses a gradient that would leave out the motion of a jump.
//!
//! The gradient of an integral is the integral of the gradient, and for each jump, its height times
//! the speed at which it moves. No sample shows the latter. So if an integrand has `switches`, a
//! `scan` of its range finds where they change and estimates that term, which is nothing at a kink.
//!
//! A steep step is a narrow peak of the gradient, which samples of the gradient alone would miss. So
//! the integrand itself is sampled beside it, as a guide.

mod probe;
mod scan;
mod switches;

use self::probe::Probe;
use super::Rule;
use super::estimate::{self, floats_in};
use super::op::Op;
use crate::derivative::Packing;
use crate::element::Flat;
use crate::exec::Executor;
use crate::memo::memo;
use crate::storage::Storage;
use crate::trace::Kernel;
use crate::view::{Kind, Node};
use crate::{Error, ErrorKind, Result};

/// The search for jumps that move with one parameter of an integrand.
pub(super) struct Search {
    /// An integrand over the numbers of the terms. It takes a nudge, both limits, the later arguments
    /// and a weight, and gives what jumps would add to the gradient in each scalar of the parameter.
    kernel: Kernel,
    terms: usize,
    parameter: &'static str,
    probe: Probe,
}

/// That for the parameter at this `position`, unless the integrand cannot step.
pub(super) fn search(kernel: Kernel, position: usize) -> Result<&'static Option<Search>> {
    memo((kernel, position), |_| {
        let parameter = kernel.parameters()[position].name;
        let Some(probe) = Probe::new(kernel, position)? else { return Ok(None) };
        let (kernel, terms) = probe.search()?;
        Ok(Some(Search { kernel, terms, parameter, probe }))
    })
}

impl Search {
    /// The packed `gradient`, with a [guide](super::rule_builder::RuleBuilder::guide).
    pub(super) fn guided(
        &self,
        gradient: &(Kernel, Packing),
    ) -> Result<&'static (Kernel, Packing)> {
        memo(gradient.0, |_| self.probe.guided(gradient))
    }

    /// Fails if a packed `gradient` of the `call`, whose last argument is the weight, is off by more
    /// than its tolerance and its error.
    pub(super) fn check(
        &self,
        call: &Op,
        gradient: (&Storage, &Packing),
        exec: Executor,
    ) -> Result<()> {
        let suspects = self.wrong(call, gradient, 0.0, exec.within(0.0..0.9))?;
        if suspects.contains(&true) {
            // A kink may happen to lie on a jump that does not move. A nudge parts them.
            let again = self.wrong(call, gradient, 1.0, exec.within(0.9..0.99))?;
            if let Some(integral) = suspects.iter().zip(again).position(|(&a, b)| a && b) {
                let message = format!(
                    "`{}` jumps at a place that moves with `{}`, first in integral {integral}, and \
                     the gradient would leave that out; integrate each side by itself with that \
                     place as a limit, or make the integrand continuous",
                    call.kernel.name(),
                    self.parameter,
                );
                return Err(Error::new(ErrorKind::Unsupported, message));
            }
        }
        exec.finish()
    }

    /// For each integral, whether jumps would add too much.
    fn wrong(
        &self,
        call: &Op,
        (gradient, packing): (&Storage, &Packing),
        nudge: f64,
        exec: Executor,
    ) -> Result<Vec<bool>> {
        let number = |x: f64| Node::new(&[], Kind::Value(f64::__layout(), vec![x.to_bits()]));
        let first = [0.0, self.terms as f64, nudge].map(number);
        let mut search = Op::new(self.kernel, [&first[..], &call.arguments].concat());
        (search.choices.rule, search.choices.is_exact) = (Some(Rule::Midpoint(self.terms)), true);
        let found = search.integrate(gradient.device(), exec)?;

        let [rel_tol, abs_tol] = call.tolerances(call.settings()?.float)?;
        let (columns, width) =
            (estimate::layout(&packing.layout).columns(), packing.layout.width());
        let mut wrong = vec![false; gradient.len()];
        for (place, column) in packing.places.iter().zip(self.kernel.output().columns()) {
            // What is not packed is zero, with no error.
            let [values, errors] = [0, width].map(|first| match place {
                Some(place) => floats_in(gradient, columns[first + place]),
                None => Ok(vec![0.0; gradient.len()]),
            });
            let (values, errors, missed) = (values?, errors?, floats_in(&found, column)?);
            for (k, is_wrong) in wrong.iter_mut().enumerate() {
                let error = if errors[k].is_finite() { errors[k] } else { 0.0 };
                let allowed = (rel_tol * values[k].abs()).max(error).max(abs_tol);
                *is_wrong |=
                    !values[k].is_nan() && (missed[k].is_nan() || missed[k].abs() > allowed);
            }
        }
        Ok(wrong)
    }
}
