//! Long arrays, held as one IR array for each scalar of their items.
//!
//! A write to a long array is a `Set` that carries the condition of its path, so the newest version
//! of the array is right on every path, and a back end can update it in place.

use std::rc::Rc;

use super::data::Data;
use super::state::{Flow, with};
use super::term::{Term, build};

/// An array of up to this many items is always separate scalars.
pub(super) const SHORT: usize = 16;

#[derive(Clone)]
pub(super) struct Long {
    pub(super) len: usize,
    /// Has the shape of one item, with an IR array at each leaf. A long array inside it is flat:
    /// item `j` of item `i` is at `i * len + j`.
    pub(super) columns: Data,
    /// Versions of one lineage differ only by writes that carry their path's condition.
    pub(super) lineage: u64,
}

fn new(len: usize, columns: Data) -> Data {
    let lineage = with(|tracer| {
        tracer.lineage += 1;
        tracer.lineage
    });
    Data::Long(Rc::new(Long { len, columns, lineage }))
}

/// The long form of an array, if its items are made of scalars alone.
pub(super) fn from_items(items: &[Data]) -> Option<Data> {
    Some(new(items.len(), columns(items)?))
}

fn columns(items: &[Data]) -> Option<Data> {
    let of_parts = |part: &dyn Fn(&Data) -> Option<Data>| {
        columns(&items.iter().map(part).collect::<Option<Vec<_>>>()?)
    };
    Some(match items.first()? {
        first @ Data::Scalar(term) => {
            let len = u32::try_from(items.len()).ok()?;
            if items.iter().all(|item| item.is(first)) {
                return Some(build(|builder| builder.fill(term.0, len)).into());
            }
            let value = |item: &Data| if let Data::Scalar(t) = item { Some(t.0) } else { None };
            let values = items.iter().map(value).collect::<Option<_>>()?;
            build(|builder| builder.array(values)).into()
        }
        Data::Record(fields) => {
            let column = |name| Some((name, of_parts(&|item| item.find(name).cloned())?));
            let columns = fields.iter().map(|field| column(field.0));
            Data::Record(Rc::new(columns.collect::<Option<_>>()?))
        }
        Data::Array(first) if first.len() <= SHORT => {
            let column = |k| of_parts(&|item| separate(item)?.get(k).cloned());
            Data::Array(Rc::new((0..first.len()).map(column).collect::<Option<_>>()?))
        }
        _ => {
            let rows = items.iter().map(separate).collect::<Option<Vec<_>>>()?;
            let all: Vec<_> = rows.iter().flat_map(|row| row.iter().cloned()).collect();
            new(rows[0].len(), columns(&all)?)
        }
    })
}

/// The items of an array in either form.
fn separate(array: &Data) -> Option<Rc<Vec<Data>>> {
    match array {
        Data::Array(items) => Some(items.clone()),
        Data::Long(long) => {
            Some(Rc::new((0..long.len).map(|k| gather(&long.columns, Term::index(k))).collect()))
        }
        _ => None,
    }
}

impl Long {
    /// Where item `index` lies, if this array is itself at `outer` in another.
    pub(super) fn offset(&self, outer: Option<Term>, index: Term) -> Term {
        outer.map_or(index, |outer| outer * Term::index(self.len) + index)
    }
}

/// The item at `offset`.
pub(super) fn gather(columns: &Data, offset: Term) -> Data {
    match columns {
        Data::Scalar(array) => build(|builder| builder.get(array.0, offset.0)).into(),
        Data::Long(row) => Data::array(
            (0..row.len).map(|k| gather(&row.columns, row.offset(Some(offset), Term::index(k)))),
        ),
        _ => map_parts(columns, &|_, part| gather(part, offset)),
    }
}

/// Replaces the item at `offset`, if `when` holds.
pub(super) fn scatter(columns: &mut Data, offset: Term, item: &Data, when: Term) -> Flow {
    match (columns, item) {
        (_, Data::Unset) => Ok(()),
        (Data::Scalar(array), _) => {
            let item = item.term()?;
            *array = build(|builder| builder.set(array.0, offset.0, item.0, when.0));
            Ok(())
        }
        (Data::Record(fields), _) => (Rc::make_mut(fields).iter_mut())
            .try_for_each(|(name, column)| scatter(column, offset, &item.field(name)?, when)),
        (Data::Array(parts), _) => (Rc::make_mut(parts).iter_mut().enumerate())
            .try_for_each(|(k, column)| scatter(column, offset, &item.item(Term::index(k))?, when)),
        (Data::Long(row), _) => {
            let row = Rc::make_mut(row);
            (0..row.len).map(Term::index).try_for_each(|k| {
                let at = row.offset(Some(offset), k);
                scatter(&mut row.columns, at, &item.item(k)?, when)
            })
        }
        (other, _) => other.unexpected("an element"),
    }
}

/// `data`, with each array of more than `limit` items in the long form if it can be.
pub(super) fn lengthened(data: &Data, limit: usize) -> Data {
    match data {
        Data::Array(items) if items.len() > limit => {
            from_items(items).unwrap_or_else(|| data.clone())
        }
        _ => map_parts(data, &|_, part| lengthened(part, limit)),
    }
}

/// `data`, with each long array starting a lineage of its own.
pub(super) fn renewed(data: &Data) -> Data {
    caught_up(data, &Data::Unset)
}

/// What a variable held when a path left, given what it holds now. A long array of the same lineage
/// has only been written on other paths since, so its newest version serves.
pub(super) fn caught_up(then: &Data, now: &Data) -> Data {
    match (then, now) {
        _ if then.is(now) => now.clone(),
        (Data::Long(old), Data::Long(newest)) if old.lineage == newest.lineage => now.clone(),
        (Data::Long(old), _) => new(old.len, old.columns.clone()),
        _ => map_parts(then, &|k, part| {
            let newest = match (then, now) {
                (Data::Record(fields), _) => now.find(fields[k].0),
                (_, Data::Array(items)) => items.get(k),
                _ => None,
            };
            caught_up(part, newest.unwrap_or(&Data::Unset))
        }),
    }
}

/// Changes each field of a record or item of an array. If none changes, it is still the same value.
fn map_parts(data: &Data, change: &dyn Fn(usize, &Data) -> Data) -> Data {
    let mut is_same = true;
    let mut changed = |k, part: &Data| {
        let new = change(k, part);
        is_same &= new.is(part);
        new
    };
    let new = match data {
        Data::Record(fields) => Data::record(
            fields.iter().enumerate().map(|(k, (name, part))| (*name, changed(k, part))),
        ),
        Data::Array(items) => {
            Data::array(items.iter().enumerate().map(|(k, item)| changed(k, item)))
        }
        _ => return data.clone(),
    };
    if is_same { data.clone() } else { new }
}
