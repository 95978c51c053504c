//! Integrals up to each of a row of limits. The rule takes the pieces between neighbouring limits, and their
//! estimates are added up. All of it is ordinary calls, which a time loop records and a gradient goes through.

use std::panic::Location;

use super::Status;
use super::estimate::{self, is_within, worse};
use super::op::Op;
use super::piece::call;
use crate::adjoint::{map, repeated, strided, strides};
use crate::element::Layout;
use crate::exec::Options;
use crate::ir::{Operand, Scalar};
use crate::memo::memo;
use crate::primitives::map::{self as primitive, mapped};
use crate::storage::Storage;
use crate::trace::{Kernel, Parameter};
use crate::view::Node;
use crate::view::kernel_builder::KernelBuilder;
use crate::{Array, Device, Error, ErrorKind, Real, Result, elementwise};

/// A piece's relative tolerance is tighter by this, so that a sum which cancels a little still meets its own.
const MARGIN: f64 = 16.0;

impl<'a> Op<'a> {
    pub(super) fn cumulative(self, device: &Device, options: Options) -> Result<Storage> {
        let pieces = self.pieces()?.integrate_with(device, options)?;
        self.added_up(pieces, &estimate::value_of(self.kernel))
    }

    pub(super) fn cumulative_gradient(
        self,
        position: usize,
        weight: Node<'a>,
        device: &Device,
        options: Options,
        check: impl Fn(Kernel) -> Result<()> + 'static,
    ) -> Result<Storage> {
        let (rows, shape) = self.rows_and_shape();
        let is_shared = weight.shape.is_empty() || weight.shape == rows;
        let weight = if is_shared { along_rows(&weight, &shape)? } else { weight };
        if position < 2 {
            return self.spread()?.gradient_with(position, weight, device, options, check);
        }
        let message = format!(
            "the weight of a `cumulative` gradient in a parameter is one value or one for each row, \
             {rows:?}, not {:?}; use `value_and_grad`",
            weight.shape
        );
        let weight = if is_shared { weight } else { Node::invalid(ErrorKind::Shape, message) };
        let pieces = self.pieces()?.gradient_with(position, weight, device, options, check)?;
        self.added_up(pieces, &self.kernel.parameters()[position - 1].layout)
    }

    /// The shape of all but the upper limits, and that of the result.
    fn rows_and_shape(&self) -> (Vec<usize>, Vec<usize>) {
        let upper = &self.arguments[1].shape;
        let own = &upper[..upper.len().saturating_sub(1)];
        let mut shapes = self.others().map(|node| &node.shape[..]);
        let rows = if own.is_empty() {
            shapes.find(|shape| !shape.is_empty()).unwrap_or(own)
        } else {
            own
        };
        (rows.to_vec(), rows.iter().chain(upper.last()).copied().collect())
    }

    fn others(&self) -> impl Iterator<Item = &Node<'a>> {
        let hints = self.hints.named().map(|(_, node)| node);
        self.arguments[..1].iter().chain(&self.arguments[2..]).chain(hints)
    }

    /// The call for the whole of each integral, with all arguments in the shape of the result.
    fn spread(&self) -> Result<Self> {
        let ((rows, shape), name) = (self.rows_and_shape(), self.kernel);
        if self.settings()?.rank > 1 {
            let message = format!("`cumulative` is for one axis, but {name} has more");
            return Err(Error::new(ErrorKind::InvalidArgument, message));
        }
        let mut op = self.clone();
        let upper = self.arguments[1].clone();
        let odd = self.others().find(|node| !node.shape.is_empty() && node.shape != rows);
        // A mistake of shape may be one rank's alone, so it is left for the call to report.
        if upper.shape.is_empty() || odd.is_some() {
            let message = format!(
                "`cumulative` runs along the last axis of the upper limits, whose shape is {:?}; each \
                 other argument is one value or one for each row{}",
                upper.shape,
                odd.map_or_else(String::new, |odd| format!(", {rows:?}, not {:?}", odd.shape)),
            );
            let mistake = upper.then(|_| Node::invalid(ErrorKind::Shape, message));
            op.arguments.fill(mistake);
            op.hints = Default::default();
            return Ok(op);
        }
        let spread = |node: &Node<'a>| {
            along_rows(node, &shape)
                .unwrap_or_else(|error| Node::invalid(error.kind(), error.to_string()))
        };
        (op.arguments, op.hints) =
            (self.arguments.iter().map(spread).collect(), self.hints.map(spread));
        op.arguments[1] = upper.broadcast(&shape);
        Ok(op)
    }

    /// The call for the integral from each upper limit to the next.
    pub(super) fn pieces(&self) -> Result<Self> {
        let (mut op, float) = (self.spread()?, self.settings()?.float);
        let upper = op.arguments[1].clone();
        let Some(&len) = upper.shape.last() else { return Ok(op) };
        let [relative, absolute] = self.tolerances(float)?;
        (op.choices.rel_tol, op.choices.abs_tol) =
            (Some(relative / MARGIN), absolute / (2 * len.max(1)) as f64);
        let kernel =
            if float == Scalar::F32 { start::__kernel::<f32>() } else { start::__kernel::<f64>() };
        let cells = cells(&upper.shape)?;
        let before = gathered(upper, mapped(previous::__kernel(), cells.clone(), Vec::new()));
        op.arguments[0] = mapped(kernel, cells, vec![op.arguments[0].clone(), before]);
        Ok(op)
    }

    /// The running totals of some estimates of such a `value`, each with its status by the call's tolerances.
    fn added_up(&self, pieces: Storage, value: &Layout) -> Result<Storage> {
        let totals = running(Array::from_storage(pieces), *memo(value.clone(), adding)?)?;
        let tolerances = estimate::tolerances(self.tolerances(self.settings()?.float)?);
        apply(*memo(value.clone(), judging)?, Node::array(totals.storage()), vec![tolerances])
    }
}

fn apply<'a>(kernel: Kernel, first: Node<'a>, later: Vec<Node<'a>>) -> Result<Storage> {
    map::apply(primitive::Op::of_view(mapped(kernel, first, later))?, Options::default())
}

#[track_caller]
fn gathered<'a>(items: Node<'a>, places: Node<'a>) -> Node<'a> {
    items.gather(places, Scalar::U64, Location::caller())
}

/// An item for each row, or one for all, as a view of this `shape`.
fn along_rows<'a>(items: &Node<'a>, shape: &[usize]) -> Result<Node<'a>> {
    if items.shape.is_empty() || shape.split_last().is_none_or(|(_, rows)| rows != items.shape) {
        return Ok(items.clone());
    }
    Ok(gathered(items.clone(), repeated(&items.shape, shape, 0)?))
}

/// For each item of this shape, its number, its place along the last axis, and that axis's length.
fn cells<'a>(shape: &[usize]) -> Result<Node<'a>> {
    let later = vec![Node::sizes(&shape[shape.len() - 1..])];
    Ok(mapped(cell::__kernel(), strided(shape, 0, &strides(shape))?, later))
}

#[elementwise]
fn cell(number: usize, [len]: [usize; 1]) -> [usize; 3] {
    [number, number.checked_rem(len).unwrap_or(0), len]
}

#[elementwise]
fn previous([number, place, _]: [usize; 3]) -> usize {
    number - place.min(1)
}

#[elementwise]
fn start<T: Real>([_, place, _]: [usize; 3], lower: T, previous: T) -> T {
    if place == 0 { lower } else { previous }
}

/// The last whole pair up to an item, or the row's first.
#[elementwise]
fn pair_before([number, place, len]: [usize; 3]) -> usize {
    number.checked_div(len).unwrap_or(0) * (len / 2) + place.saturating_sub(1) / 2
}

/// Whether an item's total takes that of the pairs, and whether it takes the item itself.
#[elementwise]
fn takes([_, place, _]: [usize; 3]) -> [bool; 2] {
    [place > 0, place % 2 == 0]
}

/// The running totals along the last axis. They follow from those of the sums of pairs, so the work is linear,
/// and a total is rounded only as many times as a row can be halved.
fn running(items: Array<()>, add: Kernel) -> Result<Array<()>> {
    let (all, len) = (Node::array(items.storage()), items.shape().last().copied().unwrap_or(0));
    if len <= 1 || items.is_empty() {
        return Ok(items);
    }
    let places = |first| strided(&[items.len() / len, len / 2], first, &[len, 2]);
    let [first, second] = [places(0)?, places(1)?].map(|places| gathered(all.clone(), places));
    let both = Node::value(Layout::Scalar(Scalar::Bool).repeated(2), vec![1, 1]);
    let pairs = running(Array::from_storage(apply(add, first, vec![second, both])?), add)?;
    let cells = cells(items.shape())?;
    let before = gathered(
        Node::array(pairs.storage()),
        mapped(pair_before::__kernel(), cells.clone(), Vec::new()),
    );
    apply(add, before, vec![all, mapped(takes::__kernel(), cells, Vec::new())])
        .map(Array::from_storage)
}

/// The kernel that takes two estimates, and whether each counts, and gives their sum.
fn adding(value: &Layout) -> Result<Kernel> {
    let (mut derived, layout, width) =
        (KernelBuilder::default(), estimate::layout(value), value.width());
    let [a, b] =
        ["a", "b"].map(|name| derived.take(&Parameter::of_layout(name, layout.clone())).scalars);
    let counts = derived.take(&Parameter::value::<[bool; 2]>("counts")).scalars;
    let (builder, mut sum) = (&mut derived.builder, b.clone());
    for (k, column) in
        value.columns().into_iter().enumerate().filter(|each| each.1.scalar.is_float())
    {
        sum[k] = builder.emit(a[k] + b[k]);
        let rounding = sum[k].size() * 0.5f64.powi(column.scalar.digits());
        sum[width + k] = builder.emit(a[width + k] + b[width + k] + rounding);
    }
    let rest = call!(builder, added(a[2 * width..], b[2 * width..]))?;
    sum.splice(2 * width.., rest);
    let chosen = |k: usize| builder.emit(counts[0].pick(counts[1].pick(sum[k], a[k]), b[k]));
    let results = (0..sum.len()).map(chosen).collect();
    derived.finish("cumulative", layout, results, Vec::new())
}

/// The evaluations and the status of a sum. A piece of no length has no say.
#[elementwise]
fn added(a: (usize, Status), b: (usize, Status)) -> (usize, Status) {
    let is_empty =
        |(evaluations, status): (usize, Status)| evaluations == 0 && status == Status::Converged;
    (
        a.0 + b.0,
        if is_empty(a) {
            b.1
        } else if is_empty(b) {
            a.1
        } else {
            worse(a.1, b.1)
        },
    )
}

/// The kernel that holds a total to the call's tolerances.
fn judging(value: &Layout) -> Result<Kernel> {
    let (mut derived, layout, width) =
        (KernelBuilder::default(), estimate::layout(value), value.width());
    let mut total = derived.take(&Parameter::of_layout("total", layout.clone())).scalars;
    let tolerances = derived.take(&Parameter::value::<[f64; 2]>("tolerances")).scalars;
    let builder = &mut derived.builder;
    let is_met = is_within(builder, &total[..width], &total[width..2 * width], &tolerances)?;
    total[2 * width + 1] = call!(builder, judged(total[2 * width + 1], is_met))?[0];
    derived.finish("cumulative", layout, total, Vec::new())
}

#[elementwise]
fn judged(status: Status, is_met: bool) -> Status {
    match status {
        Status::Converged | Status::Roundoff if is_met => Status::Converged,
        Status::Converged => Status::Roundoff,
        _ => status,
    }
}
