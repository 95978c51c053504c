//! The staged functions of a `Table`, which is a slice and a shape. Each does what `table/` does on the host.

use super::table::methods;
use crate::ir::{Math, Scalar};
use crate::trace::data::Data;
use crate::trace::staged::Raw;
use crate::trace::state::{Flow, Stop};
use crate::trace::term::Term;
use crate::trace::trap;

/// The methods of a `Table`.
pub struct Lookups;

impl Lookups {
    /// Records `table[index]`.
    pub(crate) fn index(operands: &[Raw]) -> Raw {
        Raw::record(|| {
            let (table, mut number) = (operands[0].read()?, Term::index(0));
            for (at, extent) in with_extents(&table, &operands[1].read()?)? {
                trap::require(trap::below(at, extent), "index out of bounds")?;
                number = number * extent + at;
            }
            table.field("items")?.item(number)
        })
    }
}

methods!(Lookups {
    shape: |this: Data| this.field("shape"),
    linear: |this: Data, position: Data| {
        let items = this.field("items")?;
        trap::require(!items.len()?.is_zero(), "an empty table cannot be interpolated")?;
        let brackets: Vec<_> =
            with_extents(&this, &position)?.into_iter().map(Bracket::new).collect();
        within(&items, Term::index(0), &brackets)
    },
});

/// Each of the `coordinates`, with the extent of its axis.
fn with_extents(table: &Data, coordinates: &Data) -> Flow<Vec<(Term, Term)>> {
    let shape = table.field("shape")?;
    let axes = (0..shape.len()?.known().ok_or(Stop)? as usize).map(Term::index);
    axes.map(|axis| Ok((coordinates.item(axis)?.term()?, shape.item(axis)?.term()?))).collect()
}

/// The two nodes of an axis that a position lies between.
struct Bracket {
    extent: Term,
    near: Term,
    far: Term,
    fraction: Term,
}

impl Bracket {
    fn new((position, extent): (Term, Term)) -> Self {
        let last = extent.plus(-1);
        let near = position.cast(Scalar::U64).min(last);
        let is_outside = position.is_negative() | last.cast(position.scalar()).lt(position);
        let fraction = is_outside.select(position.zero(), position - position.math(Math::Floor));
        let is_last = near.equals(last);
        let far = is_last.select(last.max(last.int(1)).plus(-1), near.plus(1));
        Self { extent, near, far, fraction: is_last.select(-fraction, fraction) }
    }
}

/// Interpolates along the axes that have `brackets`. `outer` is the row-major number on those before.
fn within(items: &Data, outer: Term, brackets: &[Bracket]) -> Flow<Data> {
    let Some((bracket, inner)) = brackets.split_first() else { return items.item(outer) };
    let at = |node| within(items, outer * bracket.extent + node, inner);
    let (near, far) = (at(bracket.near)?, at(bracket.far)?);
    near.zip(&far, &mut |near, far| between(near, far, bracket.fraction)).ok_or(Stop)
}

fn between(near: Term, far: Term, fraction: Term) -> Term {
    let step = far - near;
    let weighted = (fraction.float(1.0) - fraction) * near + fraction * far;
    let is_finite = step.abs().lt(step.float(f64::INFINITY));
    is_finite.select(near + fraction * step, fraction.is_zero().select(near, weighted))
}
