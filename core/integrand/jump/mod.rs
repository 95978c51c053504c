//! Refuses a gradient that would leave out the motion of a jump.
//!
//! The gradient of an integral is the integral of the gradient, and for each jump, its height times
//! the speed at which it moves. No sample shows the latter. So if an integrand has `switches`, a
//! `scan` of its range finds where they change and estimates that term, which is nothing at a kink.

mod probe;
mod scan;
mod switches;

use std::sync::{Arc, LazyLock};

use self::probe::Probe;
use super::Rule;
use super::call::Call;
use super::estimate::{self, floats_in};
use crate::derivative::Packing;
use crate::element::Layout;
use crate::ir::Scalar;
use crate::ir::passes::FloatMode;
use crate::memo::Memo;
use crate::pace::Progress;
use crate::storage::Storage;
use crate::trace::Kernel;
use crate::view::{Kind, Node};
use crate::{Error, ErrorKind, Result};

/// The search for jumps that move with one parameter of an integrand.
pub(super) struct Search {
    /// An integrand over the numbers of the terms. It takes both limits, the later arguments and a
    /// weight, and gives what jumps would add to the gradient in each scalar of the parameter.
    kernel: Kernel,
    terms: usize,
    parameter: &'static str,
}

/// That for the parameter at this `position`, unless the integrand has no switch.
pub(super) fn search(kernel: Kernel, position: usize) -> Result<Arc<Option<Search>>> {
    static ALL: LazyLock<Memo<(Kernel, usize), Option<Search>>> = LazyLock::new(Memo::default);
    ALL.get((kernel, position), |_| {
        let parameter = kernel.parameters()[position].name;
        let found = Probe::new(kernel, position)?.map(|probe| probe.search());
        Ok(Arc::new(found.transpose()?.map(|(kernel, terms)| Search { kernel, terms, parameter })))
    })
}

impl Search {
    /// Fails if a packed `gradient` of the `call`, whose last argument is the weight, is off by more
    /// than its tolerance and its error.
    pub(super) fn check(
        &self,
        call: &Call,
        (gradient, packing): (&Storage, &Packing),
        progress: Option<Progress>,
    ) -> Result<()> {
        let number =
            |x: f64| Node::new(&[], Kind::Value(Layout::Scalar(Scalar::F64), vec![x.to_bits()]));
        let limits = [0.0, self.terms as f64].map(number);
        let mut search = Call::new(self.kernel, [&limits[..], &call.arguments].concat());
        (search.rule, search.mode) = (Some(Rule::Midpoint(self.terms)), FloatMode::Exact);
        search.progress = progress.map(|progress| -> Progress { progress });
        let found = search.integrate(gradient.device())?;

        let [rel_tol, abs_tol] = call.tolerances(call.settings()?.float)?;
        let (planes, width) = (estimate::layout(&packing.layout).planes(), packing.layout.width());
        let mut lowest = None;
        for (place, plane) in packing.places.iter().zip(self.kernel.output().planes()) {
            let mut allowed = vec![abs_tol; gradient.len()];
            if let &Some(place) = place {
                let values = floats_in(gradient, planes[place])?;
                let errors = floats_in(gradient, planes[width + place])?;
                for (allowed, (value, error)) in allowed.iter_mut().zip(values.iter().zip(errors)) {
                    let error = if error.is_finite() { error } else { 0.0 };
                    *allowed = (rel_tol * value.abs()).max(error).max(abs_tol);
                }
            }
            let missed = floats_in(&found, plane)?;
            let is_wrong =
                |(missed, allowed): (&f64, f64)| missed.is_nan() || missed.abs() > allowed;
            lowest = lowest.into_iter().chain(missed.iter().zip(allowed).position(is_wrong)).min();
        }
        let Some(integral) = lowest else { return Ok(()) };
        let message = format!(
            "`{}` jumps at a place that moves with `{}`, first in integral {integral}, and the gradient \
             would leave that out; integrate each side by itself with that place as a limit, or \
             make the integrand continuous",
            call.kernel.name(),
            self.parameter,
        );
        Err(Error::new(ErrorKind::Unsupported, message))
    }
}
