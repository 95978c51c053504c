//! Gradients of a pairwise sum. Each is a pairwise call of a kernel that `derive` makes, and that in
//! the sources is one with the two sides `transposed`.

mod builder;
mod derive;
mod transposed;

use self::derive::{Derived, Recipe, Weighing};
use super::Call;
use crate::cluster::Facts;
use crate::element::Layout;
use crate::map::stored;
use crate::reduce::Reducer;
use crate::storage::Storage;
use crate::view::{Kind, Node};
use crate::{Result, derivative, pace};

const SOURCES: usize = 1;

impl<'a> Call<'a> {
    /// The gradient in the argument at `position`, and the value if it `wants_value`. That in the
    /// sources has none.
    fn gradient(
        mut self,
        position: usize,
        weight: Node<'a>,
        wants_value: bool,
    ) -> Result<(Option<Storage>, Storage)> {
        self.prepare_spread()?;
        let mode = self.check()?;
        if let Some(ranks) = self.ranks {
            ranks.compare(&Facts::of_call(self.kernel, &format!("grad_argument({position})")))?;
        }
        derivative::check_weight(self.kernel, &weight, &self.arguments[0].shape)?;
        let (kernel, mut progress) = (self.kernel, self.progress.take());
        let weighing = match (self.is_through_logarithm, kernel.output()) {
            (false, _) => Weighing::Plain { has_value: wants_value },
            (true, Layout::Scalar(_)) if position != SOURCES => Weighing::Softmax,
            (true, _) => Weighing::AfterLogarithm,
        };
        let is_weight_shared = weight.shape.is_empty();
        let derived = Derived::get(Recipe { kernel, position, weighing, is_weight_shared })?;
        let mut logarithms = None;
        if weighing == Weighing::AfterLogarithm {
            let report = pace::within(&mut progress, 0.0..0.5);
            logarithms = Some(self.again(report).reduce(Reducer::LogSumExp)?);
        }

        let begun = if logarithms.is_some() { 0.5 } else { 0.0 };
        let mut call = self.again(pace::within(&mut progress, begun..1.0));
        let mut targets = vec![call.arguments[0].clone()];
        if is_weight_shared { &mut call.arguments } else { &mut targets }.push(weight);
        targets.extend(logarithms.as_ref().map(Node::array));
        let shape = &self.arguments[0].shape;
        call.arguments[0] = Node::from_parts(targets, |parts| Node::new(shape, Kind::Zip(parts)));
        (call.kernel, call.is_through_logarithm) = (derived.kernel, false);
        let (packing, output) = (&derived.packing, derived.kernel.output());
        let unpacked = |sums: Storage, argument: &Node| match packing.is_whole() {
            true => Ok(sums),
            false => {
                stored(packing.unpacked((Node::array(&sums), &packing.layout), 0, argument)?, None)
            }
        };
        if position == SOURCES {
            let (sums, sources) = call.sum_transposed()?;
            return Ok((None, unpacked(sums, &sources)?));
        }
        let reducer =
            if weighing == Weighing::Softmax { Reducer::LogSumExpAndMean } else { Reducer::Sum };
        let mut sums = call.reduce(reducer)?;

        let mut value = None;
        if output != packing.layout {
            let first = kernel.output().width();
            let part = |layout: &Layout, first| {
                let picks = (first..first + layout.width()).map(Some).collect();
                stored(
                    derivative::picked(vec![(Node::array(&sums), output.clone())], layout, picks)?,
                    None,
                )
            };
            value = wants_value.then(|| part(&kernel.output(), 0)).transpose()?;
            sums = part(&packing.layout, first)?;
        }
        if position > SOURCES {
            let mut call = Call::of_gradient(Node::array(&sums), &packing.layout)?;
            (call.mode, call.ranks) = (mode, self.ranks);
            sums = call.reduce(Reducer::Sum)?;
        }
        let gradient = unpacked(sums, &self.arguments[position])?;
        Ok((value.or(logarithms), gradient))
    }
}

/// What a derived kernel gives when the value goes with the gradient.
fn with_value(value: Layout, gradient: Layout) -> Layout {
    Layout::tuple([("value", value), ("gradient", gradient)])
}
