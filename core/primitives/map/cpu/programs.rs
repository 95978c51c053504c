//! An elementwise kernel's programs, and their slots.
//!
//! The items are taken in *lines*: all of them, or if a view divides their index, those of one last axis. Along a line
//! that quotient is the same, and most loads take one item after another, so they need no index.

use crate::Result;
use crate::cpu::{Frame, Program, Slot, Streamed};
use crate::element::Column;
use crate::ir::passes::{self, Axes, Dependence};
use crate::ir::{Binary, Buffer, Builder, Function, Op, Operand, Scalar, Value};
use crate::primitives::map::compiled::Compiled;

const LINE: Axes = 1;
const ITEM: Axes = 2;

/// About how many nanoseconds it takes to move one scalar of all lanes to or from an array.
const MOVE_COST: u64 = 8;

pub(super) struct Programs {
    pub(super) frame: Frame,
    /// `(the line's number, arguments) -> (what is the same for all its items, where each run starts)`.
    pub(super) line: Program,
    /// `(what is the same, the place in the line, old, runs) -> (new, trap)`.
    pub(super) item: Program,
    pub(super) streamed: Option<Streamed>,
    pub(super) arguments: Vec<Slot>,
    pub(super) number: Slot,
    /// If it is read.
    pub(super) place: Option<Slot>,
    pub(super) runs: Vec<Run>,
    /// The columns of the output that are read or written, in order.
    pub(super) columns: Vec<Column>,
    /// Each with the number of its column among those.
    pub(super) old: Vec<(usize, Slot)>,
    pub(super) new: Vec<(usize, Slot)>,
    pub(super) trap: Option<Slot>,
    /// About how many nanoseconds one run of all lanes takes.
    pub(super) cost: u64,
}

/// A load that takes one item after another along a line.
pub(super) struct Run {
    pub(super) buffer: Buffer,
    pub(super) slot: Slot,
    /// Its column, and its item at the start of the line.
    pub(super) start: [Slot; 2],
}

/// An item's index divided by one of the arguments.
pub(super) struct Division {
    /// The place of that among the arguments.
    pub(super) divisor: usize,
    quotient: Value,
    remainder: Option<Value>,
}

pub(super) fn divisions(compiled: &Compiled) -> Vec<Division> {
    let whole = &compiled.function;
    let (index, arguments) =
        (whole.parameters[0], &whole.parameters[1..whole.parameters.len() - compiled.old.len()]);
    let division = |quotient: Value| {
        let &Op::Binary(Binary::Div, dividend, by) = whole.op(quotient) else { return None };
        let divisor = arguments.iter().position(|&argument| argument == by && dividend == index)?;
        let is_product = |value| {
            [(quotient, by), (by, quotient)]
                .iter()
                .any(|&(a, b)| *whole.op(value) == Op::Binary(Binary::Mul, a, b))
        };
        let is_remainder = |&value: &Value| matches!(*whole.op(value), Op::Binary(Binary::Sub, a, b) if a == index && is_product(b));
        Some(Division { divisor, quotient, remainder: whole.computed().find(is_remainder) })
    };
    whole.computed().filter_map(division).collect()
}

impl Programs {
    /// The divisors of the `divisions` must all be the length of a line.
    pub(super) fn new(compiled: &Compiled, divisions: &[Division]) -> Result<Self> {
        let (whole, mut frame) = (by_lines(compiled, divisions), Frame::new());
        let (shared, own) =
            whole.parameters.split_at(whole.parameters.len() - 1 - compiled.old.len());
        let axes_of = |function: &Function| {
            let axes = |k| if k >= shared.len() { ITEM } else { LINE * Axes::from(k == 0) };
            Dependence::of_values(
                function,
                &Vec::from_iter((0..function.parameters.len()).map(axes)),
            )
        };
        let dependence = axes_of(&whole);
        let is_shared = |value: Value| dependence[value.index()].axes & ITEM == 0;
        let run = |value: Value| match *whole.op(value) {
            Op::Load { buffer, column, item }
                if whole.scalar(value).bytes() >= 4 && dependence[value.index()].depth == 0 =>
            {
                (is_shared(column) && counts_up(&whole, item, own[0], &is_shared)).then_some((
                    value,
                    buffer,
                    [column, item],
                ))
            }
            _ => None,
        };
        let runs: Vec<_> = whole.computed().filter_map(run).collect();
        let loads: Vec<_> = runs.iter().map(|run| run.0).collect();
        let rest = passes::slice(&whole, &[&whole.parameters[..], &loads].concat(), &whole.results);
        let cut = passes::frontier(&rest, &axes_of(&rest), &rest.results, |axes| axes & ITEM == 0);
        let mut hoisted: Vec<_> =
            cut.iter().filter(|cut| cut.1 & ITEM == 0).map(|cut| cut.0).collect();
        hoisted.sort();
        hoisted.dedup();

        let mut builder = Builder::default();
        let mut parameters = builder.parameters_like(&whole, shared);
        let mut results = builder
            .call(&passes::slice(&rest, &rest.parameters[..shared.len()], &hoisted), &parameters);
        parameters.push(builder.index(0));
        let starts: Vec<_> = runs.iter().flat_map(|run| run.2).collect();
        results.extend(builder.call(
            &passes::slice(&whole, &whole.parameters[..=shared.len()], &starts),
            &parameters,
        ));
        let line = passes::branch(&passes::clean(&builder.finish(results)));
        let [mut arguments, mut same] =
            [&line.parameters, &line.results].map(|values| frame.uniform_like(&line, values));
        let line = frame.compile(&line, &arguments, &same)?;
        let starts = same.split_off(hoisted.len());

        let item = passes::slice(
            &rest,
            &[&hoisted, &rest.parameters[shared.len()..]].concat(),
            &rest.results,
        );
        let (uses, varying) = (item.use_counts(), &item.parameters[hoisted.len()..]);
        let slots = frame.varying_like(&item, varying);
        let read = |k: usize| (uses[varying[k].index()] > 0).then_some(slots[k]);
        let mut results = frame.varying_like(&item, &item.results);
        let program =
            frame.compile(&passes::branch(&item), &[&same[..], &slots].concat(), &results)?;
        let trap = results.split_off(compiled.new.len()).pop();

        let old: Vec<_> =
            compiled.old.iter().zip(1..).filter_map(|(old, k)| Some((old.0, read(k)?))).collect();
        let new: Vec<_> = compiled.new.iter().map(|new| new.0).zip(results).collect();
        let mut columns: Vec<_> = old.iter().chain(&new).map(|each| each.0).collect();
        columns.sort_by_key(|column| column.offset);
        columns.dedup();
        let numbered = |(column, slot): (Column, Slot)| {
            (columns.partition_point(|other| other.offset < column.offset), slot)
        };
        let [old, new] = [old, new].map(|all| Vec::from_iter(all.into_iter().map(numbered)));
        let each = runs.iter().zip(starts.as_chunks().0).zip(own.len()..);
        let runs: Vec<_> = each
            .filter_map(|((run, &start), k)| Some(Run { buffer: run.1, slot: read(k)?, start }))
            .collect();
        let (place, inputs) = (read(0), Vec::from_iter(runs.iter().map(|run| run.slot)));
        let streamed =
            Streamed::new(&program, &inputs, &old, &new).filter(|_| place.or(trap).is_none());
        let moves =
            if streamed.is_some() { 0 } else { (runs.len() + old.len() + new.len()) as u64 };
        let (cost, number) =
            (program.cost().saturating_add(MOVE_COST * moves), arguments.remove(0));
        Ok(Self {
            frame,
            line,
            item: program,
            streamed,
            arguments,
            number,
            place,
            runs,
            columns,
            old,
            new,
            trap,
            cost,
        })
    }
}

/// `(the line's number, arguments, the place in the line, old) -> (new, trap)`.
fn by_lines(compiled: &Compiled, divisions: &[Division]) -> Function {
    let (whole, mut builder) = (&compiled.function, Builder::default());
    let (arguments, old) =
        whole.parameters[1..].split_at(whole.parameters.len() - 1 - compiled.old.len());
    let (line, arguments) =
        (builder.parameter(Scalar::U64), builder.parameters_like(whole, arguments));
    let (place, old) = (builder.parameter(Scalar::U64), builder.parameters_like(whole, old));
    let index =
        divisions.first().map_or(place.formula(), |first| line * arguments[first.divisor] + place);
    let (mut cut, mut given) =
        (whole.parameters.clone(), [vec![builder.emit(index)], arguments, old].concat());
    for division in divisions {
        cut.extend([division.quotient].into_iter().chain(division.remainder));
        given.extend([line].into_iter().chain(division.remainder.map(|_| place)));
    }
    let results: Vec<_> = compiled.new.iter().map(|new| new.1).chain(compiled.trap).collect();
    let results = builder.call(&passes::slice(whole, &cut, &results), &given);
    passes::clean(&builder.finish(results))
}

/// Whether `item` is the `place` in the line, plus what `is_shared` by the line.
fn counts_up(
    function: &Function,
    item: Value,
    place: Value,
    is_shared: &dyn Fn(Value) -> bool,
) -> bool {
    let plus = |a, b| is_shared(b) && counts_up(function, a, place, is_shared);
    match *function.op(item) {
        Op::Binary(Binary::Add, a, b) => plus(a, b) || plus(b, a),
        Op::Binary(Binary::Sub, a, b) => plus(a, b),
        _ => item == place,
    }
}
