//! The adjoints of views and primitives, and what those of the patterns share.
//!
//! A call's *rule* takes the adjoints of its results back to its arguments, which are `views`. It does so by calls that
//! have rules themselves. The rule of a gradient is the gradient of a [tangent](crate::derivative::tangent) kernel.
//!
//! An adjoint has the columns of its array, and is read [as numbers](Layout::as_numbers).

mod checkpoints;
mod choice;
pub(crate) mod map;
mod numbers;
mod reductions;
pub(crate) mod sequences;
mod tables;
mod views;

pub(crate) use self::checkpoints::reverse;
pub(crate) use self::choice::can_fail;
pub(crate) use self::numbers::{as_gradient, as_weight, part, repeated, strided, strides};
pub(crate) use self::reductions::{Step, Terms, through_whole};
use crate::Result;
use crate::element::Layout;
use crate::graph::Back;
use crate::storage::Storage;
use crate::trace::{Kernel, Parameter};
use crate::view::Node;
use crate::view::kernel_builder::parts_of;

/// A kernel to run in place of a call's own, and its one more argument.
pub(crate) type Probe<'a> = (Kernel, Node<'a>);

/// A call of a kernel, whose weighted results can be differentiated in each argument.
pub(crate) trait Pattern {
    fn kernel(&self) -> Kernel;

    /// One for each argument.
    fn parameters(&self) -> Vec<Parameter> {
        self.kernel().parameters()
    }

    fn arguments(&self) -> Vec<Node<'_>>;

    /// For a shared argument, it may have an item for each result.
    fn gradient(&self, probe: Option<Probe>, position: usize, weight: Node) -> Result<Storage>;

    /// What another `kernel` of the same parameters gives, if the call runs its own once for each result.
    fn results(&self, _kernel: Kernel) -> Result<Option<Storage>> {
        Ok(None)
    }
}

impl Back {
    /// Passes the `weight` of a call's results on to each of its arguments that varies.
    pub(crate) fn pull(&mut self, call: &dyn Pattern, weight: &Node) -> Result<()> {
        for (position, (argument, parameter)) in
            call.arguments().iter().zip(call.parameters()).enumerate()
        {
            if !self.wants(argument) {
                continue;
            } else if parts_of(&parameter).1 > 0 {
                self.pull_slices(call, position, weight)?;
            } else if parameter.layout.has_floats() {
                let gradient = call.gradient(None, position, weight.clone())?;
                self.give(argument, &parameter.layout, gradient)?;
            }
        }
        Ok(())
    }

    /// The same for the `adjoint` of its results.
    pub(crate) fn pull_adjoint(&mut self, call: &dyn Pattern, adjoint: &Storage) -> Result<()> {
        self.pull(call, &as_weight(adjoint, &call.kernel().output())?)
    }

    /// The rule of a gradient that had this `weight`. The `tangent` call goes along the gradient's adjoint,
    /// and `run` gives its results.
    pub(crate) fn pull_tangent(
        &mut self,
        tangent: &dyn Pattern,
        weight: &Node,
        run: impl FnOnce() -> Result<Storage>,
    ) -> Result<()> {
        let layout: Layout = tangent.kernel().output();
        if self.wants(weight) {
            self.give(weight, &layout, run()?)?;
        }
        self.pull(tangent, weight)
    }
}
