//! The calls of an elementwise kernel, each with its rule.

use std::iter;

use super::{Pattern, Probe, as_weight};
use crate::element::Layout;
use crate::exec::{Executor, Options};
use crate::graph::{Back, Results};
use crate::primitives::map::{Op, replacing, stored, storing};
use crate::primitives::reduce::sum_of;
use crate::storage::Storage;
use crate::trace::Kernel;
use crate::view::{Access, Node, Operand};
use crate::{Error, Result, derivative};

pub(crate) fn apply(op: Op, options: Options) -> Result<Storage> {
    options.fusing(|| op.fusible()).run::<Op, _>(
        "apply",
        op,
        |mut op, exec| op.agree("apply", exec).and_then(|()| op.apply(exec)),
        |op, mut results, back| back.pull_adjoint(&op, &results.adjoint()?),
    )
}

/// The items of any view, which have this `layout`, as a new array.
pub(crate) fn store(view: Node, layout: &Layout) -> Result<Storage> {
    apply(storing(view, layout)?, Options::default())
}

pub(crate) fn update(op: Op, options: Options) -> Result<()> {
    let options = options.writing().fusing(|| op.fusible_update());
    options.call::<Op, _>("update", op, |op, options| op.update(options), through_update)
}

/// Writes the items of a view, which have this `layout`, over those of an array or of a box of one.
pub(crate) fn assign<'a>(into: Operand<'a>, items: Node<'a>, layout: &Layout) -> Result<()> {
    update(replacing(into, items, layout)?, Options::default())
}

fn through_update(op: Op, results: Results, back: &mut Back) -> Result<()> {
    let (output, mut adjoints) = (op.kernel.output(), results.adjoints.into_iter());
    let mut split = |array: &Storage, part, layout: &Layout| {
        back.split_written((array, part), layout, adjoints.next().flatten())
    };
    match (&op.first.0, &output) {
        (Access::Write(array, part), _) => {
            let adjoint = split(array, part.as_ref(), &output)?;
            back.pull_adjoint(&op, &adjoint)
        }
        (Access::WriteEach(arrays), Layout::Struct(fields)) => {
            let each =
                arrays.iter().zip(fields).map(|(array, own)| split(array, None, &own.layout));
            let each = each.collect::<Result<Vec<_>>>()?;
            let weights = each.iter().zip(fields).map(|(one, own)| as_weight(one, &own.layout));
            back.pull(&op, &Node::zip(weights.collect::<Result<_>>()?))
        }
        _ => Err(Error::internal("an update wrote nothing")),
    }
}

/// The gradient in the element at `position` among the arguments. `check` may refuse the kernel first.
pub(crate) fn gradient<'a>(
    call: (Op<'a>, Node<'a>),
    position: usize,
    options: Options,
    check: impl Fn(Kernel) -> Result<()> + 'static,
) -> Result<Storage> {
    options.run::<(Op, Node), _>(
        ("grad_argument", position),
        call,
        move |(mut op, weight), exec| {
            op.agree(&format!("grad_argument({position})"), exec)?;
            check(op.kernel).and_then(|()| run_gradient(op, position, weight, exec))
        },
        move |(op, weight), mut results, back| {
            let (direction, kernel) =
                (results.adjoint()?, derivative::tangent(op.kernel, position, false)?);
            let tangent = || changed(&op, Some((kernel, Node::array(&direction))));
            back.pull_tangent(&tangent(), &weight, || apply(tangent(), Options::default()))
        },
    )
}

fn run_gradient<'a>(
    op: Op<'a>,
    position: usize,
    weight: Node<'a>,
    exec: Executor,
) -> Result<Storage> {
    let Op { kernel, first, mut later, mode } = op;
    let (derived, packing) = derivative::of_argument(kernel, position)?;
    let first = first.into_node();
    let argument = if position == 0 { &first } else { &later[position - 1] }.clone();
    let shapes = iter::once(&first).chain(&later).map(|node| &node.shape);
    let shape = shapes.max_by_key(|shape| shape.len()).unwrap_or(&first.shape);
    derivative::check_weight(kernel, &weight, shape)?;
    later.push(weight);
    let items = Op { kernel: *derived, first: first.into(), later, mode }.into_node();
    if argument.shape == items.shape {
        return stored(packing.unpacked((items, &packing.layout), 0, &argument)?, exec);
    }
    let sum = sum_of(items, &packing.layout, mode, exec)?;
    stored(packing.unpacked((Node::array(&sum), &packing.layout), 0, &argument)?, Executor::QUIET)
}

/// The same call, which only reads, or that of a `probe`.
fn changed<'a>(op: &'a Op, probe: Option<Probe<'a>>) -> Op<'a> {
    let (kernel, more) = probe.unzip();
    let later = op.later.iter().cloned().chain(more).collect();
    Op { kernel: kernel.unwrap_or(op.kernel), first: op.first.node().into(), later, mode: op.mode }
}

impl Pattern for Op<'_> {
    fn kernel(&self) -> Kernel {
        self.kernel
    }

    fn arguments(&self) -> Vec<Node<'_>> {
        iter::once(self.first.node()).chain(self.later.iter().cloned()).collect()
    }

    fn gradient(&self, probe: Option<Probe>, position: usize, weight: Node) -> Result<Storage> {
        gradient((changed(self, probe), weight), position, Options::default(), |_| Ok(()))
    }

    fn results(&self, kernel: Kernel) -> Result<Option<Storage>> {
        Op { kernel, ..changed(self, None) }.apply(Executor::QUIET).map(Some)
    }
}
