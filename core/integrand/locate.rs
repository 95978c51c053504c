//! Finds the point at which an integrand was NaN or infinite.
//!
//! Rules only add their samples up, and the one thing that they pass on from a single sample is the
//! number of its trap. So such a sample is made to trap, with some bits of its point for a number.
//! An integral takes the same samples each time, and a few runs spell the point out.

use super::attempt::{Attempt, Solver};
use super::estimate::Code;
use super::op::Op;
use crate::exec::Executor;
use crate::ir::{Builder, Function, Operand, Scalar, TrapSite};
use crate::{Device, Error, ErrorKind, Result, Status};

/// The bits that a trap's number has room for, since 0 is no trap.
const BITS: u32 = TrapSite::BITS - 1;

/// Which bits of a point a run asks for.
#[derive(Clone, Copy)]
pub(super) struct Digit {
    pub(super) axis: usize,
    pub(super) shift: usize,
}

impl Op<'_> {
    /// The bits of each coordinate.
    pub(super) fn non_finite_point(
        &self,
        index: usize,
        device: &Device,
    ) -> Result<Option<Vec<u64>>> {
        if !self.is_plain() {
            let plans = self.plans(device, Some(Executor::QUIET))?;
            return self.lowered(plans.as_ref())?.non_finite_point(index, device);
        }
        let (len, name) = (self.shape()?.iter().product::<usize>(), self.kernel.name());
        if index >= len {
            let message = format!("`{name}` has {len} integrals here, so there is none at {index}");
            return Err(Error::new(ErrorKind::InvalidArgument, message));
        }
        let members = [index as u64];
        let attempt = Attempt { members: Some(&members), ..Attempt::default() };
        let mut solver = Solver::new(self, device, Executor::QUIET);
        let found = solver.solve(attempt)?;
        if solver.codes(&found)?[0] != Code::of(Status::NonFinite) {
            return Ok(None);
        }
        let (settings, mut point) = (self.settings()?, Vec::new());
        let is_wide = !settings.is_fixed();
        for axis in 0..settings.rank {
            let mut bits = 0;
            for shift in (0..settings.float.bits() as usize).step_by(BITS as usize) {
                let digit = Some(Digit { axis, shift });
                match (solver.solve(Attempt { is_wide, digit, ..attempt }), solver.trap.take()) {
                    (_, Some(number)) => bits |= u64::from(number - 1) << shift,
                    (outcome, None) => return outcome.map(|_| None),
                }
            }
            point.push(bits);
        }
        Ok(Some(point))
    }
}

/// `integrand`, which is `(.., x) -> (values, trap)`, with the trap that tells of `x`. The members
/// of a [`Digit`] are its parameters from `first` on.
pub(super) fn telling(integrand: &Function, first: usize, rank: usize, float: Scalar) -> Function {
    let mut builder = Builder::default();
    let parameters = builder.parameters_like(integrand, &integrand.parameters);
    let mut results = builder.call(integrand, &parameters);
    results.pop();
    let samples: Vec<_> = results.iter().map(|&value| builder.cast(value, float)).collect();
    let is_finite = builder.is_finite(&samples);

    let x = &parameters[parameters.len() - rank..];
    let pick = |other, axis: usize| parameters[first].equals(axis).pick(x[axis], other);
    let bits = (1..rank).fold(x[0].formula(), pick).bits_to(float.unsigned()).to(Scalar::U64);
    let digit = (bits >> parameters[first + 1]).to(Scalar::U32) & ((1_usize << BITS) - 1);
    results.push(builder.emit(is_finite.pick(0, digit + 1)));
    builder.finish(results)
}
