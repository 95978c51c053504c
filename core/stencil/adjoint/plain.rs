//! A stencil call in a form that the rules can change: it only reads, and each window has plain walls of its own.

use std::mem;

use crate::adjoint::{Pattern, Probe};
use crate::exec::{Executor, Options};
use crate::stencil::Boundary;
use crate::stencil::conditions::{Given, Sides, each_side};
use crate::stencil::op::{Cells, Op};
use crate::stencil::walled::Walled;
use crate::storage::Storage;
use crate::trace::Kernel;
use crate::view::{Node, Operand};
use crate::{Result, derivative};

#[derive(Clone)]
pub(super) struct Plain<'a> {
    /// It has the other settings.
    written: &'a Op<'a>,
    /// With the rules of its walls built in.
    kernel: Kernel,
    /// Each with its walls, if it is a window.
    arguments: Vec<(Node<'a>, Option<Sides>)>,
    /// The position of the argument that stands for one passed as `&mut`.
    grid: Option<usize>,
    /// Those of the grid, with no values.
    sides: Sides,
    shape: Vec<usize>,
    first_step: u64,
}

impl<'a> Plain<'a> {
    pub(super) fn of(written: &'a Op<'a>) -> Result<Self> {
        let nodes = written.nodes();
        let checked = written.check(&nodes, None)?;
        let Walled { kernel, arguments: of_walls, .. } =
            written.walled(&checked.conditions, &nodes, &checked.shape, true)?;
        let walls =
            |sides: &Option<Sides>| Some(each_side(sides.as_ref()?, Boundary::without_rule));
        let mut arguments: Vec<_> =
            nodes.iter().cloned().zip(checked.conditions.windows.iter().map(walls)).collect();
        arguments.extend(of_walls.into_iter().map(|node| (node, None)));
        let sides = each_side(&checked.conditions.grid, |side| match side {
            Boundary::Value(_) => Boundary::Clamp,
            side => side.without_rule(),
        });
        let grid = if let [grid] = written.writable()[..] { Some(grid) } else { None };
        let (shape, first_step) = (checked.shape.clone(), written.first_step);
        Ok(Self { written, kernel, arguments, grid, sides, shape, first_step })
    }

    /// The step after so many, where the grid that is stepped, at this `position`, holds these `cells`.
    pub(super) fn at_step(&self, taken: usize, position: usize, cells: &'a Storage) -> Self {
        let mut step =
            Self { first_step: self.first_step.wrapping_add(taken as u64), ..self.clone() };
        step.arguments[position].0 = Node::array(cells);
        step
    }

    /// The derivative of the results along a `direction` in the argument at `position`.
    pub(super) fn tangent(mut self, position: usize, direction: &'a Storage) -> Result<Self> {
        let first_window = self.arguments.iter().position(|argument| argument.1.is_some());
        let is_kept = self.op().steppable().or(first_window) == Some(position) && self.has_fixed();
        let (output, direction) = (self.kernel.output(), Node::array(direction));
        let nothing = Node::value(output.clone(), vec![0; output.width()]).broadcast(&self.shape);
        let kept = if is_kept { direction.clone() } else { nothing };
        let still = |side: Boundary<Vec<u64>>| side.map(|value| vec![0; value.len()]);
        let walls = self.arguments[position].1.as_ref().map(|sides| each_side(sides, still));
        self.arguments.extend([(direction, walls), (kept, None)]);
        let kernel = derivative::tangent(self.kernel, position, false)?;
        Ok(Self { kernel, grid: Some(self.arguments.len() - 1), ..self })
    }

    fn has_fixed(&self) -> bool {
        self.sides.as_flattened().iter().any(|side| matches!(side, Boundary::Fixed(_)))
    }

    pub(super) fn op(&self) -> Op<'a> {
        let written = self.written;
        let item = |position: usize| match written.arguments.get(position) {
            Some(argument) => argument.item,
            None => Some(written.output),
        };
        let cells = |(position, (node, _)): (usize, &(Node<'a>, _))| Cells {
            operand: Operand::from(node.clone()),
            item: item(position),
        };
        let walls = |(position, (_, sides)): (usize, &(_, Option<Sides>))| {
            Some((position, Given::of_item(sides.clone()?, item(position))))
        };
        Op {
            kernel: self.kernel,
            arguments: self.arguments.iter().enumerate().map(cells).collect(),
            grid: self.grid,
            boundary: Some(Given::untyped(self.sides.clone())),
            own_boundaries: self.arguments.iter().enumerate().filter_map(walls).collect(),
            first_step: self.first_step,
            ..*written
        }
    }
}

impl Pattern for Plain<'_> {
    fn kernel(&self) -> Kernel {
        self.kernel
    }

    fn arguments(&self) -> Vec<Node<'_>> {
        self.arguments.iter().map(|argument| argument.0.clone()).collect()
    }

    fn gradient(&self, probe: Option<Probe>, position: usize, weight: Node) -> Result<Storage> {
        let mut op: Op = self.op();
        if let Some((kernel, nudges)) = probe {
            op.kernel = kernel;
            op.arguments.push(nudges.into());
        }
        op.gradient_with(position, weight, Options::default(), |_| Ok(()))
    }

    /// Those of fixed cells mean nothing.
    fn results(&self, kernel: Kernel) -> Result<Option<Storage>> {
        let mut free = Self { kernel, ..self.clone() };
        let walls = free.arguments.iter_mut().filter_map(|argument| argument.1.as_mut());
        for sides in walls.chain([&mut free.sides]) {
            *sides = each_side(&mem::take(sides), |side| match side {
                Boundary::Fixed(_) => Boundary::Clamp,
                side => side,
            });
        }
        free.op().apply(Executor::QUIET).map(Some)
    }
}
