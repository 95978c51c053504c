//! A checked call of a tree, and the ways to run its parts and the direct sum on its arguments.

use std::panic::Location;
use std::slice;

use super::Settings;
use super::estimate::Numbers;
use super::fields::numbers;
use super::parts::Parts;
use crate::element::Layout;
use crate::exec::Executor;
use crate::ir::passes::FloatMode;
use crate::ir::{Scalar, TrapSite};
use crate::pairwise::domain::Domain;
use crate::pairwise::op::Op;
use crate::primitives::map;
use crate::reduce::Reducer;
use crate::storage::Storage;
use crate::trace::Kernel;
use crate::view::{Kind, Node};
use crate::{Device, Error, ErrorKind, Result};

/// With fewer items than this on both sides together, a tree's scratch is too small to matter.
const FEW_ITEMS: usize = 1 << 21;

pub(super) struct Problem<'a> {
    pub(super) call: &'a Op<'a>,
    pub(super) settings: Settings,
    pub(super) parts: &'static Parts,
    pub(super) device: Device,
    pub(super) mode: FloatMode,
    /// Each step of a tree begins or ends by applying a part, which polls this.
    pub(super) exec: Executor<'a>,
}

impl Problem<'_> {
    /// The number of targets and of sources.
    pub(super) fn sizes(&self) -> [usize; 2] {
        [0, 1].map(|side| self.call.arguments[side].len())
    }

    /// Whether every position is finite.
    pub(super) fn check_positions(&self) -> Result<()> {
        let mut sides = self.parts.locate.iter().zip(&self.call.arguments);
        sides.try_for_each(|(&locate, side)| self.apply(locate, slice::from_ref(side)).map(drop))
    }

    /// The call whose pairs the lists hold.
    pub(super) fn field<'b>(&'b self, points: Node<'b>, records: Node<'b>) -> Op<'b> {
        let (sides, later) = self.call.arguments.split_at(2);
        let mut arguments = [&[points, records], later].concat();
        if self.parts.traps {
            arguments.extend(sides.iter().cloned().map(first_of));
        }
        Op { mode: self.mode, ..Op::new(self.parts.field, arguments, Domain::All) }
    }

    /// A part, for each item of its first argument.
    pub(super) fn apply(&self, part: Kernel, arguments: &[Node]) -> Result<Storage> {
        self.apply_in(&arguments[0].shape, part, arguments)
    }

    /// The items of a view, which have this `layout`, as an array.
    pub(super) fn stored(&self, view: Node, layout: &Layout) -> Result<Storage> {
        self.apply(map::identity(layout)?, &[view])
    }

    /// A part, for the first items of an array of this `shape`.
    pub(super) fn apply_in(
        &self,
        shape: &[usize],
        part: Kernel,
        arguments: &[Node],
    ) -> Result<Storage> {
        self.exec.poll()?;
        let mut output = Storage::allocate(&self.device, shape, part.output().bytes())?;
        map::apply_into(part, self.mode, arguments, &mut output).map(|()| output)
    }

    /// The user's own kernel, summed directly over some of the pairs.
    pub(super) fn direct(&self, domain: Domain, exec: Executor) -> Result<Storage> {
        self.sum_of(self.call.kernel, domain, exec)
    }

    /// The direct sum of a `kernel` with its parameters, at some `targets`.
    pub(super) fn sum_at(
        &self,
        kernel: Kernel,
        targets: &[u32],
        exec: Executor,
    ) -> Result<Numbers> {
        let indices = self.device.upload(targets)?;
        numbers(
            &self.sum_of(kernel, Domain::Targets(targets, indices.storage()), exec)?,
            &kernel.output(),
        )
    }

    fn sum_of(&self, kernel: Kernel, domain: Domain, exec: Executor) -> Result<Storage> {
        Op { kernel, mode: self.mode, domain, ..self.call.clone() }.run(&Reducer::Sum.into(), exec)
    }

    /// Gives the last step's scratch back to the driver, since the next one needs other sizes.
    pub(super) fn make_room(&self) {
        if self.sizes().iter().sum::<usize>() >= FEW_ITEMS {
            self.device.release_idle();
        }
    }

    /// The error for a trap at one of the points: that of a real pair, if the point has one. The
    /// `orders` lead from an item's place to its index.
    pub(super) fn explain_trap<'b>(
        &self,
        orders: impl Iterator<Item = &'b Storage>,
        point: usize,
        TrapSite { message, file, line }: &TrapSite,
    ) -> Error {
        let find_real = || {
            let mut target = point as u32;
            for order in orders {
                // A proxy is no target, so any that is stands for it.
                let place = (target as usize).min(order.len() - 1);
                order.load(|at, index| target = if at == place { index } else { target })?;
            }
            let targets = self.device.upload(&[target])?;
            self.direct(Domain::Targets(&[target], targets.storage()), Executor::QUIET)
        };
        find_real().err().unwrap_or_else(|| {
            let message = format!(
                "`tree` cannot sum `{}`, which fails at {file}:{line} ({message}) for points \
                 between the targets or between the sources; it must be defined throughout the \
                 box around each side",
                self.call.kernel.name()
            );
            Error::new(ErrorKind::Unsupported, message)
        })
    }
}

/// The items of `values` that some `u32` number.
pub(super) fn gathered<'a>(values: Node<'a>, indices: &'a Storage) -> Node<'a> {
    gather(values, Node::array(indices))
}

/// The first item, with no axes.
fn first_of(values: Node) -> Node {
    gather(values, Node::new(&[], Kind::Value(Layout::Scalar(Scalar::U32), vec![0])))
}

fn gather<'a>(values: Node<'a>, indices: Node<'a>) -> Node<'a> {
    values.gather(indices, Scalar::U32, Location::caller())
}
