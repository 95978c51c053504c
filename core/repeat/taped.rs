//! A loop in the body of a gradient. It runs as any other, and the tape takes it as one call, whose rule takes each step again.

use std::cell::RefCell;
use std::ops::Range;

use crate::Result;
use crate::adjoint::map::store;
use crate::adjoint::reverse;
use crate::element::Layout;
use crate::graph::{Adjoints, Back, Program, Taping, no_gradient};
use crate::storage::{Mark, Storage};
use crate::view::Node;

/// What a loop did.
pub(super) struct Taped {
    pub(super) program: RefCell<Program>,
    /// The state before the first step, with the layouts of its items.
    pub(super) start: Vec<(Storage, Layout)>,
    /// That of what the body returns, if it is recorded.
    pub(super) row: Option<Layout>,
    pub(super) first: usize,
    pub(super) count: usize,
}

impl Taped {
    /// Marks the `state` that it left, if anything that it read varies, and gives the marks for its recorded rows.
    pub(super) fn keep(mut self, state: Vec<&mut Storage>, is_spread: bool) -> Result<Vec<Mark>> {
        let mut marks = self.program.get_mut().keep_outside()?;
        marks.extend(self.start.iter().flat_map(|(array, _)| &array.marks));
        let Some(taping) = Taping::of(&marks)? else { return Ok(Vec::new()) };
        if is_spread {
            return Err(no_gradient("go through a loop with `across`", "take it on one device"));
        }
        let mut results: Vec<_> = (0..=state.len()).map(|_| taping.new_marks()).collect();
        state.into_iter().zip(&results).for_each(|(array, marks)| array.marks.clone_from(marks));
        taping.keep(&results, move |adjoints, back| self.rule(adjoints, back));
        Ok(results.pop().unwrap_or_default())
    }

    fn step(&self, state: &mut [Storage], taken: usize) -> Result<Option<Storage>> {
        let (step, is_fused) = (self.first.wrapping_add(taken), taken >= Program::RECORDED);
        self.program.borrow_mut().run(&mut Vec::from_iter(state), step, is_fused)
    }

    fn rule(&self, mut adjoints: Adjoints, back: &mut Back) -> Result<()> {
        let (mut rows, budget) = (adjoints.pop().flatten(), back.budget);
        rows.iter_mut().for_each(|rows| rows.set_shape(&[self.count, rows.len() / self.count]));
        let advance = |state: &mut [Storage], mut steps: Range<usize>| {
            steps.try_for_each(|taken| self.step(state, taken).map(drop))
        };
        let step_back = |mut state: Vec<Storage>, taken: usize| {
            let start = back.start(&mut state);
            let returned = back.forward(|| self.step(&mut state, taken))?;
            self.give(state.iter(), std::mem::take(&mut adjoints), back)?;
            if let (Some(rows), Some(returned), Some(layout)) = (&rows, &returned, &self.row) {
                let row = Node::array(rows).slice(vec![taken, 0], &[1, returned.len()]);
                back.give(&Node::array(returned), layout, store(row, &layout.as_numbers())?)?;
            }
            adjoints = back.backward(start)?;
            Ok(())
        };
        let start = self.start.iter().map(|(array, _)| array.fork()).collect::<Result<_>>()?;
        reverse((start, self.count), budget, advance, step_back)?;
        self.give(self.start.iter().map(|(array, _)| array), adjoints, back)
    }

    fn give<'a>(
        &self,
        state: impl Iterator<Item = &'a Storage>,
        adjoints: Adjoints,
        back: &mut Back,
    ) -> Result<()> {
        state.zip(&self.start).zip(adjoints).try_for_each(|((array, (_, layout)), adjoint)| {
            adjoint.map_or(Ok(()), |adjoint| back.give(&Node::array(array), layout, adjoint))
        })
    }
}
