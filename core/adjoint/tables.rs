//! The gradient in a table or in rows.
//!
//! A *probe* is the user's kernel with a *nudge* added to what it loads from there. The nudges are zero, and
//! are an ordinary argument, so their gradient is an ordinary one. It is then scattered to where each was loaded.
//!
//! If the kernel loads at a few *sites* outside any loop, and runs once for each result, each site has a nudge.
//! Otherwise the nudges are for a *window* of the table, which takes a pass for each window.

use super::Pattern;
use super::numbers::{INDEX, strided, strides};
use crate::Result;
use crate::derivative::{Extension, Masks, Pullback, is_zero};
use crate::element::{Column, Layout};
use crate::graph::{Back, no_gradient};
use crate::ir::{Buffer, Builder, Constant, Op, Operand, Scalar, Value};
use crate::memo::memo;
use crate::primitives::map::mapped;
use crate::storage::Storage;
use crate::trace::{Kernel, Parameter};
use crate::view::kernel_builder::{KernelBuilder, parts_of};
use crate::view::{Item, Kind, Node};

/// The most nudges of a probe.
const MOST_NUDGES: usize = 64;

/// The most floats that are taken by windows.
const MOST_IN_WINDOWS: usize = 1 << 16;

/// What a kernel takes as a slice.
struct Slices<'a> {
    /// All that the slices lie in, and the layout of its items.
    items: Node<'a>,
    layout: Layout,
    /// Where the slice starts, for each result or for all, and its length.
    starts: Node<'a>,
    len: usize,
}

impl Back {
    /// Passes the `weight` of a call's results on to its argument at `position`, which holds a slice.
    pub(super) fn pull_slices(
        &mut self,
        call: &dyn Pattern,
        position: usize,
        weight: &Node,
    ) -> Result<()> {
        let (kernel, parameters, arguments) = (call.kernel(), call.parameters(), call.arguments());
        let parameter = &parameters[position];
        let refusal = |why: &str, remedy| {
            let what = format!("give a gradient in `{}` of {kernel}, {why}", parameter.name);
            no_gradient(what, remedy)
        };
        let layout = parameter.shaped_items().or(parameter.is_table.then_some(&parameter.layout));
        let slices = layout.map(|layout| slices_of(&arguments[position], layout)).transpose()?;
        let Some(slices) = slices.flatten() else {
            return Err(refusal("whose slice is in a tuple", "make that slice a `[T; N]`"));
        };
        let floats = floats_of(&slices.layout);
        if floats.is_empty() || slices.len == 0 {
            return Ok(());
        }
        let buffer = Buffer(parameters[..position].iter().map(|before| parts_of(before).1).sum());
        let last = arguments.len();
        if let Some(sites) = memo((kernel, buffer), |_| Sites::of(kernel, buffer))? {
            if sites.nudges.width() == 0 {
                return Ok(());
            } else if let Some(places) = call.results(sites.places)? {
                let nudges = no_nudges(&sites.nudges, 0).broadcast(places.shape());
                let gradient = call.gradient(Some((sites.probe, nudges)), last, weight.clone())?;
                return self.give_nudges(&slices, (&gradient, &sites.nudges), Node::array(&places));
            }
        }
        if slices.len.saturating_mul(floats.len()) > MOST_IN_WINDOWS {
            let why = format!("which has over {MOST_IN_WINDOWS} floats and is read in a loop");
            return Err(refusal(
                &why,
                "`gather` what is needed, or sum over it with a pairwise call",
            ));
        }
        let width = (MOST_NUDGES / floats.len()).clamp(1, slices.len.next_power_of_two());
        let (probe, layout) =
            memo((kernel, buffer, width), |_| window(kernel, buffer, &floats, width))?;
        for first in (0..slices.len).step_by(width) {
            let nudges = no_nudges(layout, first).broadcast(&slices.starts.shape);
            let gradient = call.gradient(Some((*probe, nudges)), last, weight.clone())?;
            let of_item = |item| floats.iter().flat_map(move |column| [item, column.offset]);
            let places: Vec<_> = (first..first + width).flat_map(of_item).collect();
            self.give_nudges(&slices, (&gradient, layout), Node::sizes(&places))?;
        }
        Ok(())
    }

    /// `places` has the item and the column of each nudge, which have this `layout`.
    fn give_nudges(
        &mut self,
        slices: &Slices,
        (gradient, layout): (&Storage, &Layout),
        places: Node,
    ) -> Result<()> {
        let kernel = memo((layout.clone(), slices.layout.as_numbers()), |(nudges, item)| {
            entries(nudges, item)
        })?;
        let later = vec![places, slices.starts.clone(), Node::sizes(&[slices.len])];
        let entries = mapped(*kernel, Node::array(gradient), later);
        self.give_entries(&slices.items, &slices.layout, (entries, kernel.output()))
    }
}

fn floats_of(layout: &Layout) -> Vec<Column> {
    layout.columns().into_iter().filter(|column| column.scalar.is_float()).collect()
}

/// Those of an argument that is a table or rows, whose items have this `layout`.
fn slices_of<'a>(argument: &Node<'a>, layout: &Layout) -> Result<Option<Slices<'a>>> {
    let (shape, layout_of_all) = (&argument.shape, layout.clone());
    let within = |inner: &Node<'a>, same: &dyn Fn(Node<'a>) -> Node<'a>| -> Result<_> {
        Ok(slices_of(inner, layout)?.map(|all| Slices { starts: same(all.starts), ..all }))
    };
    let (items, len) = match &argument.kind {
        Kind::Table(table) => (Node::array(table), table.len()),
        Kind::Rows(inner) => ((**inner).clone(), inner.shape[shape.len()]),
        Kind::Zip(parts) => return slices_of(&parts[0], layout),
        Kind::On(_, inner) => return slices_of(inner, layout),
        Kind::Slice { starts, inner } => {
            return within(inner, &|all| all.slice(starts.clone(), shape));
        }
        Kind::Broadcast(inner) => return within(inner, &|all| all.broadcast(shape)),
        Kind::Gather { values, indices, index, at } => {
            return within(values, &|all| all.gather((**indices).clone(), *index, at));
        }
        _ => return Ok(None),
    };
    let starts = strided(shape, 0, &strides(&items.shape)[..shape.len()])?;
    Ok(Some(Slices { items, layout: layout_of_all, starts, len }))
}

/// Nudges that change no bit, after any integer, which is `first`.
fn no_nudges<'a>(layout: &Layout, first: usize) -> Node<'a> {
    let bits = |Column { scalar, .. }| {
        if scalar.is_float() { Constant::float(scalar, -0.0).bits() } else { first as u64 }
    };
    Node::value(layout.clone(), layout.columns().into_iter().map(bits).collect())
}

/// A float that a kernel loads.
#[derive(Clone, Copy)]
struct Load {
    scalar: Scalar,
    item: Value,
    column: Value,
}

/// The results of the other kernel and its trap, where `nudge` may give what to add to each load from a `buffer`.
fn nudged(
    new: &mut Extension,
    buffer: Buffer,
    mut nudge: impl FnMut(&mut Builder, Load) -> Option<Value>,
) -> (Vec<Value>, Option<Value>) {
    let mut read = |builder: &mut Builder, op, scalar: Scalar| match op {
        Op::Load { buffer: own, column, item } if own == buffer && scalar.is_float() => {
            let nudge = nudge(builder, Load { scalar, item, column })?;
            let value = builder.load(scalar, buffer, column, item);
            Some(builder.emit(value + nudge))
        }
        _ => None,
    };
    let mut results =
        new.derived.builder.call_reading(&new.traced.function, &new.arguments, &mut read);
    let trap = new.take_trap(&mut results);
    (results, trap)
}

fn nudges_of(scalars: impl Iterator<Item = Scalar>) -> Layout {
    Layout::tuple(scalars.map(|scalar| ("nudge", Layout::Scalar(scalar)))).with_plain_fields()
}

/// The loads that the result is a smooth function of.
struct Sites {
    probe: Kernel,
    nudges: Layout,
    /// It gives the item and the column of each.
    places: Kernel,
}

impl Sites {
    /// It is `None` if there are too many, or any is in a loop.
    fn of(kernel: Kernel, buffer: Buffer) -> Result<Option<Self>> {
        let (mut plain, mut loads) = (Extension::new(kernel, Vec::new(), None)?, Vec::new());
        nudged(&mut plain, buffer, |builder, load| {
            loads.push((load, builder.depth_of(load.item).max(builder.depth_of(load.column)) > 0));
            None
        });
        // Those of a search only decide, and so may be in a loop.
        let probe_of = |is_chosen: &[bool]| {
            let chosen = loads.iter().zip(is_chosen).filter(|load| *load.1);
            let layout = nudges_of(chosen.map(|(load, _)| load.0.scalar));
            let mut new =
                Extension::new(kernel, vec![Parameter::of_layout("nudges", layout.clone())], None)?;
            let (mut nudges, mut is_chosen) = (new.more.clone().into_iter(), is_chosen.iter());
            let (results, trap) = nudged(&mut new, buffer, |_, _| {
                is_chosen.next().filter(|is| **is).and_then(|_| nudges.next())
            });
            Ok((new.finish(kernel.output(), results, trap)?, layout))
        };
        if loads.len() > 4 * MOST_NUDGES {
            return Ok(None);
        }
        let is_live = live(probe_of(&vec![true; loads.len()])?.0)?;
        let sites: Vec<_> =
            loads.iter().zip(&is_live).filter(|load| *load.1).map(|load| load.0).collect();
        if sites.len() > MOST_NUDGES || sites.iter().any(|&&(_, is_in_loop)| is_in_loop) {
            return Ok(None);
        }
        let ((probe, nudges), places): ((Kernel, Layout), Vec<_>) = (
            probe_of(&is_live)?,
            sites.iter().flat_map(|(load, _)| [load.item, load.column]).collect(),
        );
        Ok(Some(Self {
            probe,
            nudges,
            places: plain.finish(INDEX.repeated(places.len()), places, None)?,
        }))
    }
}

/// For each nudge of a `probe`, whether its gradient can be other than zero.
fn live(probe: Kernel) -> Result<Vec<bool>> {
    let (pullback, scalars) =
        Pullback::of_parameter(probe, probe.parameters().len() - 1, Masks::DEFAULT)?;
    let (mut builder, function) = (Builder::default(), &pullback.traced.function);
    let slices = probe.parameters().iter().map(|parameter| parts_of(parameter).1).sum();
    let tables = (0..slices).map(|number| builder.table(Buffer(number))).collect();
    let arguments =
        Item { scalars: builder.parameters_like(function, &function.parameters), tables };
    let weights = builder.parameters_like(function, &function.results[..probe.output().width()]);
    let yes = builder.bool(true);
    let gradient = pullback.at(&mut builder, &arguments, weights, yes).gradient;
    Ok(gradient[scalars].iter().map(|&one| !is_zero(&builder, one)).collect())
}

/// The probe for a window of so many items, which have these `floats`. Its argument is the first of
/// those items and then the nudges, and has the layout that comes with it.
fn window(
    kernel: Kernel,
    buffer: Buffer,
    floats: &[Column],
    width: usize,
) -> Result<(Kernel, Layout)> {
    let each = floats.iter().map(|column| column.scalar).cycle().take(width * floats.len());
    let layout = nudges_of([Scalar::U64].into_iter().chain(each));
    let mut new =
        Extension::new(kernel, vec![Parameter::of_layout("nudges", layout.clone())], None)?;
    let (first, nudges) = (new.more[0], new.more[1..].to_vec());
    let (results, trap) = nudged(&mut new, buffer, |builder, Load { scalar, item, column }| {
        let (place, mut nudge) = (builder.emit(item - first), builder.float(scalar, -0.0));
        for (number, own) in floats.iter().enumerate().filter(|(_, own)| own.scalar == scalar) {
            let all =
                builder.array(nudges[number..].iter().copied().step_by(floats.len()).collect());
            let found = builder.get(all, place);
            nudge =
                builder.emit((place.below(width) & column.equals(own.offset)).pick(found, nudge));
        }
        Some(nudge)
    });
    Ok((new.finish(kernel.output(), results, trap)?, layout))
}

/// `(the gradient in the nudges, their places, the slice's start, its length) -> entries to scatter`.
fn entries(nudges: &Layout, item: &Layout) -> Result<Kernel> {
    let (mut derived, count) = (KernelBuilder::default(), floats_of(nudges).len());
    let mut take = |name, layout| derived.take(&Parameter::of_layout(name, layout)).scalars;
    let gradient = take("gradient", nudges.clone()).split_off(nudges.width() - count);
    let places = take("places", INDEX.repeated(2 * count));
    let (start, len) = (take("start", INDEX)[0], take("len", INDEX.repeated(1))[0]);
    let (builder, mut results) = (&mut derived.builder, Vec::new());
    for (slope, place) in gradient.into_iter().zip(places.chunks(2)) {
        results.extend([builder.emit(place[0].below(len)), builder.emit(start + place[0])]);
        for column in item.columns() {
            results.push(match builder.function().scalar(slope) == column.scalar {
                true => builder.emit(place[1].equals(column.offset).pick(slope, 0)),
                false => builder.zero(column.scalar),
            });
        }
    }
    let entry =
        Layout::Option(Box::new(Layout::tuple([("index", INDEX), ("value", item.clone())])));
    derived.finish("nudges", entry.repeated(count), results, Vec::new())
}
