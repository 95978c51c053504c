//! Reads some floats of each item of a side, whatever view that is.

use crate::Result;
use crate::derivative;
use crate::element::{Flat, Layout};
use crate::exec::Executor;
use crate::ir::Scalar;
use crate::ir::passes::FloatMode;
use crate::memo::memo;
use crate::pairwise::op::Op;
use crate::primitives::reduce;
use crate::reduce::{End, Reducer};
use crate::trace::Kernel;
use crate::view::kernel_builder::{KernelBuilder, floats};
use crate::view::{Kind, Node};

/// The view of these scalars of a `side`, rounded to the type `via`, as a `[f64; N]`. A `None` gives 0.
pub(super) fn floats_of<'a, const N: usize>(
    op: &Op<'a>,
    side: usize,
    picks: [Option<usize>; N],
    via: Scalar,
) -> Result<Node<'a>> {
    let kernel = memo((op.kernel, side, picks.to_vec(), via), |_| {
        let mut derived = KernelBuilder::default();
        let item = derived.take(&op.kernel.parameters()[side]).scalars;
        let picked = picks.map(|pick| pick.map_or_else(|| derived.builder.zero(via), |k| item[k]));
        let rounded = derived.cast_all(&picked, via);
        let results = derived.cast_all(&rounded, Scalar::F64);
        derived.finish(op.kernel.name(), floats(Scalar::F64, N), results, Vec::new())
    })?;
    let device = Node::device_of(&op.arguments)?;
    Ok(exactly(*kernel, vec![op.arguments[side].clone().or_on(&device)]))
}

/// The view of what `kernel` makes of these arguments, with each operation rounded as Rust rounds it.
pub(super) fn exactly(kernel: Kernel, arguments: Vec<Node>) -> Node {
    Node::new(&arguments[0].shape.clone(), Kind::Map { kernel, mode: FloatMode::Exact, arguments })
}

/// The greatest of some `f64`, or minus infinity if there are none. It waits for the device.
pub(super) fn greatest(items: Node, exec: Executor) -> Result<f64> {
    greatest_as(items, f64::NEG_INFINITY, exec)
}

/// The same for each number of some `[f64; N]`.
pub(super) fn greatest_of_each<const N: usize>(items: Node, exec: Executor) -> Result<[f64; N]> {
    greatest_as(items, [f64::NEG_INFINITY; N], exec)
}

fn greatest_as<T: Flat>(items: Node, mut greatest: T, exec: Executor) -> Result<T> {
    let (layout, all) = (T::__layout(), (0..T::__layout().width()).map(Some).collect());
    let kernel = derivative::picking(vec![Layout::NOTHING, layout.clone()], layout, all)?;
    let op = reduce::Op { kernel, items, mode: FloatMode::Exact };
    exec.poll()?;
    op.run(&Reducer::Extreme(End::Greatest).into(), Executor::QUIET)?
        .load(|_, item| greatest = item)?;
    Ok(greatest)
}
