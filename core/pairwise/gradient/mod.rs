//! Gradients of a pairwise sum. Each is a pairwise call of a kernel that `derive` makes, and that in
//! the sources is one with the two sides transposed.

mod builder;
mod calls;
mod derive;
mod listed;
mod sides;

use self::derive::{Derived, Recipe, Weighing};
pub use self::sides::Differentiable;
use super::drivers::{Call, LONGEST_ROW};
use crate::cluster::Facts;
use crate::element::Layout;
use crate::exec::Executor;
use crate::primitives::map::stored;
use crate::primitives::reduce::sum_of;
use crate::reduce::Reducer;
use crate::storage::Storage;
use crate::view::kernel_builder::parts_of;
use crate::view::{Kind, Node, about_argument};
use crate::{Error, ErrorKind, Result, derivative};

const SOURCES: usize = 1;

impl<'a> Call<'a> {
    /// The value if it `wants_value`, and the arrays of the gradient in the argument at `position`.
    /// That in the sources has no value.
    fn run_gradient(
        self,
        position: usize,
        weight: Node<'a>,
        wants_value: bool,
        exec: Executor,
    ) -> Result<(Option<Storage>, Vec<Storage>)> {
        let (kernel, argument) = (self.op.kernel, self.op.arguments[position].kind.clone());
        let written = kernel.parameters().swap_remove(position);
        if let Kind::Invalid(error) = &argument {
            return Err(about_argument(kernel, written.name, error));
        }
        self.with_fixed_rows(Some(position), exec, |call| {
            let fixed = call.op.kernel.parameters().swap_remove(position);
            if parts_of(&fixed).1 > 0 {
                let message = format!(
                    "there is no gradient in `{}` of {kernel}: a slice has one only if it holds from 1 to \
                     {LONGEST_ROW} of `f32` or `f64`",
                    written.name
                );
                return Err(Error::new(ErrorKind::Unsupported, message));
            }
            let (value, whole) = call.gradient_in_element(position, weight, wants_value, exec)?;
            let mut arrays = sides::split(whole, &fixed.layout, (&written.layout, written.is_table))?;
            let items = match &argument {
                Kind::Zip(parts) if written.shaped_items().is_some() => &parts[0].kind,
                whole => whole,
            };
            if let Kind::Table(table) = items {
                arrays[0].set_shape(table.shape());
            }
            Ok((value, arrays))
        })
    }

    /// The same for an argument that has no slice, as one array.
    fn gradient_in_element(
        mut self,
        position: usize,
        weight: Node<'a>,
        wants_value: bool,
        exec: Executor,
    ) -> Result<(Option<Storage>, Storage)> {
        self.prepare_spread(exec)?;
        let (kernel, mode) = (self.op.kernel, self.op.check()?);
        if let Some(ranks) = exec.ranks.filter(|ranks| ranks.size > 1) {
            ranks.compare(&Facts::of_call(kernel, &format!("grad_argument({position})")))?;
        }
        derivative::check_weight(kernel, &weight, &self.op.arguments[0].shape)?;
        let weighing = match (self.is_through_logarithm, kernel.output()) {
            (false, _) => Weighing::Plain { has_value: wants_value },
            (true, Layout::Scalar(_)) if position != SOURCES => Weighing::Softmax,
            (true, _) => Weighing::AfterLogarithm,
        };
        let is_weight_shared = weight.shape.is_empty();
        let derived = Derived::get(Recipe { kernel, position, weighing, is_weight_shared })?;
        let mut logarithms = None;
        if weighing == Weighing::AfterLogarithm {
            logarithms = Some(self.clone().run(&Reducer::LogSumExp.into(), exec.within(0.0..0.5))?);
        }

        let begun = if logarithms.is_some() { 0.5 } else { 0.0 };
        let (mut call, exec) = (self.clone(), exec.within(begun..1.0));
        let mut targets = vec![call.op.arguments[0].clone()];
        if is_weight_shared { &mut call.op.arguments } else { &mut targets }.push(weight);
        targets.extend(logarithms.as_ref().map(Node::array));
        let shape = &self.op.arguments[0].shape;
        call.op.arguments[0] =
            Node::from_parts(targets, |parts| Node::new(shape, Kind::Zip(parts)));
        (call.op.kernel, call.is_through_logarithm) = (derived.kernel, false);
        let (packing, output) = (&derived.packing, derived.kernel.output());
        let quietly = |view: Node| stored(view, Executor::QUIET);
        let unpacked = |sums: Storage, argument: &Node| {
            if packing.is_whole() {
                return Ok(sums);
            }
            quietly(packing.unpacked((Node::array(&sums), &packing.layout), 0, argument)?)
        };
        if position == SOURCES {
            let (sums, sources) = call.sum_transposed(exec)?;
            return Ok((None, unpacked(sums, &sources)?));
        }
        let reducer =
            if weighing == Weighing::Softmax { Reducer::LogSumExpAndMean } else { Reducer::Sum };
        let mut sums = call.run(&reducer.into(), exec)?;

        let mut value = None;
        if output != packing.layout {
            let first = kernel.output().width();
            let part = |layout: &Layout, first| {
                let picks = (first..first + layout.width()).map(Some).collect();
                let whole = vec![(Node::array(&sums), output.clone())];
                quietly(derivative::picked(whole, layout, picks)?)
            };
            value = wants_value.then(|| part(&kernel.output(), 0)).transpose()?;
            sums = part(&packing.layout, first)?;
        }
        if position > SOURCES {
            sums = sum_of(Node::array(&sums), &packing.layout, mode, exec.unwatched())?;
        }
        let gradient = unpacked(sums, &self.op.arguments[position])?;
        Ok((value.or(logarithms), gradient))
    }
}

/// What a derived kernel gives when the value goes with the gradient.
fn with_value(value: Layout, gradient: Layout) -> Layout {
    Layout::tuple([("value", value), ("gradient", gradient)])
}
