//! Scatters and running sums, each with its rule, and the rule of `concat`.

use std::panic::Location;

use super::map::store;
use super::numbers::strided;
use crate::element::Layout;
use crate::exec::Options;
use crate::graph::Back;
use crate::ir::Scalar;
use crate::memo::memo;
use crate::primitives::map::mapped;
use crate::primitives::scan;
use crate::primitives::scatter_add::{self as scatter, Entries};
use crate::storage::Storage;
use crate::trace::Parameter;
use crate::view::kernel_builder::KernelBuilder;
use crate::view::{Access, Kind, Node, Operand};
use crate::{Error, Result};

/// Each view or array comes with the layout of its items. An index that is out of bounds traps `at` that place.
pub(crate) fn scatter_add<'a>(
    (items, layout): (Node<'a>, Layout),
    (target, value): (&'a mut Storage, Layout),
    at: &'static Location<'static>,
    options: Options,
) -> Result<()> {
    let layouts = (layout.clone(), value.clone());
    options.writing().run::<(Node, Operand), _>(
        "scatter_add",
        (items, Operand(Access::Write(target, None))),
        move |(items, target), exec| {
            let Access::Write(target, _) = target.0 else {
                return Err(Error::internal("the target of a scatter cannot be written"));
            };
            scatter::scatter_add((items, &layout), (target, &value), at, exec)
        },
        move |(items, target), mut results, back| {
            let ((layout, value), adjoint) = (&layouts, results.adjoint()?);
            if back.wants(&items) {
                let entries = Entries::new(items, layout, (&adjoint, value), at)?;
                let owed = looked_up(&entries, &adjoint)?;
                back.give(&entries.view, &entries.layout(), owed)?;
            }
            back.give(&target.node(), value, adjoint)
        },
    )
}

/// The `entries`, each with what the `table` has at its cell for a value, or zero if it has no cell.
fn looked_up(entries: &Entries, table: &Storage) -> Result<Storage> {
    let kernel = memo((entries.layout(), entries.value.clone()), |(layout, value)| {
        let mut derived = KernelBuilder::default();
        let scalars = derived.take(&Parameter::of_layout("entries", layout.clone())).scalars;
        let table = Parameter { is_table: true, ..Parameter::of_layout("table", value.clone()) };
        let (buffer, mut results) = (derived.take(&table).tables[0].buffer, Vec::new());
        for cell in scalars.into_iter().step_by(1 + value.width()) {
            results.push(cell);
            for column in value.columns() {
                let offset = derived.builder.index(column.offset);
                results.push(derived.builder.load(column.scalar, buffer, offset, cell));
            }
        }
        derived.finish("gather", layout.clone(), results, Vec::new())
    })?;
    let table = Node::new(&[], Kind::Table(table));
    store(mapped(*kernel, entries.view.clone(), vec![table]), &kernel.output())
}

pub(crate) fn cumulative_sum(items: Node, layout: Layout, options: Options) -> Result<Storage> {
    let own = layout.clone();
    options.run::<Node, _>(
        "cumulative_sum",
        items,
        move |items, exec| scan::cumulative_sum(items, &own, exec),
        move |items, mut results, back| {
            let (adjoint, numbers) = (results.adjoint()?, layout.as_numbers());
            let sums = cumulative_sum(reversed(&adjoint)?, numbers.clone(), Options::default())?;
            back.give(&items, &layout, store(reversed(&sums)?, &numbers)?)
        },
    )
}

fn reversed(array: &Storage) -> Result<Node<'_>> {
    let places = strided(&[array.len()], array.len().wrapping_sub(1), &[usize::MAX])?;
    Ok(Node::array(array).gather(places, Scalar::U64, Location::caller()))
}

/// Passes the `adjoint` of some `parts` that lie one after another on to each.
pub(crate) fn through_concat(
    parts: &[Node],
    layout: &Layout,
    mut adjoint: Storage,
    back: &mut Back,
) -> Result<()> {
    adjoint.set_shape(&[adjoint.len()]);
    let mut first = 0;
    for part in parts {
        if back.wants(part) {
            let own = Node::array(&adjoint).slice(vec![first], &[part.len()]);
            back.give(part, layout, store(own, &layout.as_numbers())?)?;
        }
        first += part.len();
    }
    Ok(())
}
