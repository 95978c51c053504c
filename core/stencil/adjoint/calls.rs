//! The calls of a stencil, each with its rule.

use std::ops::Range;
use std::panic::Location;

use super::plain::Plain;
use crate::adjoint::map::store;
use crate::adjoint::sequences::scatter_add;
use crate::adjoint::{Pattern, as_weight, reverse};
use crate::element::Layout;
use crate::exec::Options;
use crate::graph::{self, Back, Call, Manner, Results, Taping};
use crate::ir::Scalar;
use crate::primitives::map::to_array;
use crate::stencil::Outcome;
use crate::stencil::op::{Cells, Op};
use crate::stencil::window::index_of;
use crate::storage::Storage;
use crate::trace::Kernel;
use crate::view::{Access, Node, Operand};
use crate::{Error, Result, cluster};

impl<'a> Op<'a> {
    pub(in crate::stencil) fn apply_with(self, options: Options) -> Result<Storage> {
        options.fusing(|| self.fusible(None)).run::<Op, _>(
            "apply",
            self,
            |op, exec| op.apply(exec),
            |op, mut results, back| {
                back.pull_adjoint(&Plain::of(&op.reading(None))?, &results.adjoint()?)
            },
        )
    }

    /// `check` may refuse the kernel first.
    pub(in crate::stencil) fn gradient_with(
        self,
        position: usize,
        weight: Node<'a>,
        options: Options,
        check: impl Fn(Kernel) -> Result<()> + 'static,
    ) -> Result<Storage> {
        options.run::<(Op, Node), _>(
            ("grad_argument", position),
            (self, weight),
            move |(op, weight), exec| {
                if exec.ranks.is_some() {
                    return Err(cluster::refusal(
                        "the gradient of a stencil",
                        "take it on one device",
                    ));
                }
                check(op.kernel).and_then(|()| op.run_gradient(position, weight, exec))
            },
            move |(op, weight), mut results, back| {
                let (op, direction) = (op.reading(None), results.adjoint()?);
                let tangent = Plain::of(&op)?.tangent(position, &direction)?;
                back.pull_tangent(&tangent, &weight, || tangent.op().apply_with(Options::default()))
            },
        )
    }

    pub(in crate::stencil) fn steps_with(self, count: usize, options: Options) -> Result<()> {
        options.writing().fusing(|| self.fusible(Some(count))).run::<Op, _>(
            ("steps", count),
            self,
            move |op, exec| op.steps(count, exec),
            move |op, results, back| op.through_steps(count, &[], results, back),
        )
    }

    pub(in crate::stencil) fn record_with(
        self,
        count: usize,
        cells: Vec<Vec<usize>>,
        options: Options,
    ) -> Result<Storage> {
        let own = cells.clone();
        options.writing().run::<Op, _>(
            ("record", count, cells.clone()),
            self,
            move |op, exec| op.record(count, &Vec::from_iter(own.iter().map(Vec::as_slice)), exec),
            move |op, results, back| op.through_steps(count, &cells, results, back),
        )
    }

    /// A tape takes it as so many `steps`, which a run on a copy counts first.
    pub(in crate::stencil) fn until_with(
        mut self,
        tolerance: f64,
        max: usize,
        options: Options,
    ) -> Result<Outcome> {
        graph::refuse_until()?;
        let marks: Vec<_> = self.nodes().iter().flat_map(graph::marks_of).collect();
        if Taping::of(&marks)?.is_none() {
            Manner { writes: true, is_spread: false }.unshare::<Op>(&mut self)?;
            return options.execute(|exec| self.until(tolerance, max, exec));
        }
        let (stepped, ranks) = (self.stepped()?, options.ranks);
        let outcome = options.execute(|exec| {
            let mut copy = to_array(
                self.nodes().swap_remove(stepped),
                &self.kernel.output(),
                exec.unwatched(),
            )?;
            self.reading(Some((stepped, &mut copy))).until(tolerance, max, exec)
        })?;
        self.steps_with(outcome.steps, Options { ranks, ..Options::default() }).map(|()| outcome)
    }

    /// The same call, which only reads, or steps another `grid` in place of that at this position.
    fn reading<'b>(&'b self, grid: Option<(usize, &'b mut Storage)>) -> Op<'b> {
        let cells =
            |cells: &'b Cells| Cells { operand: cells.operand.node().into(), item: cells.item };
        let mut op = Op {
            arguments: self.arguments.iter().map(cells).collect(),
            ..Op::rebound(self, &mut |_| Node::nothing(&[]).into())
        };
        op.grid = if let [grid] = self.writable()[..] { Some(grid) } else { None };
        if let Some((position, array)) = grid {
            op.arguments[position].operand = Operand(Access::Write(array, None));
        }
        op
    }

    /// The rule of so many steps, after each of which some `cells` were recorded.
    fn through_steps(
        &self,
        count: usize,
        cells: &[Vec<usize>],
        results: Results,
        back: &mut Back,
    ) -> Result<()> {
        let (stepped, layout) = (self.stepped()?, self.kernel.output());
        let (grid, numbers) = (&self.arguments[stepped].operand, layout.as_numbers());
        let Access::Write(array, part) = &grid.0 else {
            return Err(Error::internal("the grid that is stepped cannot be written"));
        };
        let mut adjoints = results.adjoints.into_iter();
        let mut adjoint =
            back.split_written((array, part.as_ref()), &layout, adjoints.next().flatten())?;
        let places =
            cells.iter().map(|cell| index_of(cell, adjoint.shape())).collect::<Result<Vec<_>>>()?;
        let mut receivers =
            Storage::allocate(array.device(), &[1, places.len()], size_of::<u64>())?;
        receivers.store(|k| places[k] as u64)?;
        let entry =
            Layout::tuple([("cell", Layout::Scalar(Scalar::U64)), ("value", numbers.clone())]);

        let (rows, reading) = (adjoints.next().flatten(), self.reading(None));
        let (plain, budget) = (Plain::of(&reading)?, back.budget);
        let advance = |state: &mut [Storage], steps: Range<usize>| {
            let first_step = self.first_step.wrapping_add(steps.start as u64);
            let op = Op { first_step, ..self.reading(Some((stepped, &mut state[0]))) };
            op.steps_with(steps.len(), Options::default())
        };
        let step_back = |state: Vec<Storage>, taken: usize| {
            if let Some(rows) = &rows {
                let row = Node::array(rows).slice(vec![taken, 0], receivers.shape());
                let entries = (Node::zip(vec![Node::array(&receivers), row]), entry.clone());
                adjoint = adjoint.fork()?;
                scatter_add(
                    entries,
                    (&mut adjoint, numbers.clone()),
                    Location::caller(),
                    Options::default(),
                )?;
            }
            let (step, weight) =
                (plain.at_step(taken, stepped, &state[0]), as_weight(&adjoint, &layout)?);
            back.pull(&step, &weight)?;
            adjoint = step.gradient(None, stepped, weight)?;
            Ok(())
        };
        reverse((vec![store(grid.node(), &layout)?], count), budget, advance, step_back)?;
        back.give(&grid.node(), &layout, adjoint)
    }
}
