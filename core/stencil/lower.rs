//! Lowers a stencil with its arguments' views to a [`Lowered`].
//!
//! The passes that change roundings see the user's function alone. What `apply` and the boundary
//! add comes after them, so every kind of call gives the same bits.

use std::collections::HashSet;

use super::change::change;
use super::lowered::{self, Field, Inner, Lowered, Offset, Tap};
use super::reading::{ArgumentColumn, LEADING, Part, Reading};
use super::signature::{Kept, Signature};
use crate::Result;
use crate::ir::passes::{self, Axes, Dependence};
use crate::ir::{Binary, Buffer, Builder, Compare, Function, Unary, Value};
use crate::memo::memo;
use crate::trace::{Neighbour, Traced};
use crate::view::{Inputs, Item, Read};

/// The loops around a cell's update.
const STEP: Axes = 1;
const CELL: Axes = 2;

/// The user's function after the passes, with the parameters of a [`Reading`].
struct Optimized {
    traced: Traced,
    taps: Vec<(ArgumentColumn, Offset)>,
    buffer_names: Vec<String>,
    reach: [[usize; 2]; 3],
    loads_grid: bool,
}

/// The stencil, and how far its windows are read on each side of each axis.
pub(super) fn lowered(
    signature: Signature,
    inputs: &Inputs,
) -> Result<&'static (Lowered, [[usize; 2]; 3])> {
    memo(signature, |signature| lower(signature, inputs))
}

fn lower(signature: &Signature, inputs: &Inputs) -> Result<(Lowered, [[usize; 2]; 3])> {
    let Optimized { traced, taps, mut buffer_names, reach, loads_grid } =
        optimized(signature, inputs)?;
    let (kernel, parameters) = (signature.kernel, signature.kernel.parameters());

    let mut reading = Reading::new(signature, inputs);
    let has_inner = signature.is_for_cpu && signature.near_wall.is_some();
    let mut inner = Vec::new();
    // It runs on the rim too, with cells that are not real, on which a loop might never end.
    if has_inner && traced.traps.is_empty() && !traced.function.cost().is_guess {
        inner = bounded(&mut reading, signature, traced.clone(), &taps, false)?;
    }
    let mut results = bounded(&mut reading, signature, traced, &taps, true)?;
    let mut outside = vec![<[[Vec<Value>; 2]; 3]>::default(); parameters.len()];
    let stacked_sides = if signature.is_one_stack() { 2 } else { 0 };
    for (argument, outside) in outside.iter_mut().enumerate() {
        for (k, values) in outside.as_flattened_mut().iter_mut().enumerate().skip(stacked_sides) {
            *values = reading.outside(argument, k / 2, k % 2)?;
        }
    }
    let mut sources = Vec::new();
    if let Some(stepped) = signature.stepped {
        let grid = Buffer(inputs.buffers().len() as u32);
        let whole = Part { argument: stepped, layout: &parameters[stepped].layout, start: 0 };
        sources = reading.sources(whole, grid);
        buffer_names.truncate(inputs.buffers().len());
        buffer_names.push(parameters[stepped].name.to_owned());
    }
    let Reading { reader, at, step, taps: offered, .. } = reading;
    let uniform_parameters = [&reader.scalars[..], &[step]].concat();
    let Read { function, mut traps, .. } = reader.finish(Vec::new());
    match function.results[0] {
        trap if function.is_zero(trap) => traps.clear(),
        trap => {
            results.push(trap);
            inner.clear();
        }
    }

    let both = [&results[..], &inner].concat();
    let (mut uniforms, cut) = uniforms_of(&function, inputs.scalars.len(), &both);

    let (mut taps, mut tapped) = (Vec::new(), Vec::new());
    let offered =
        offered.all.into_iter().zip(&function.parameters[LEADING + inputs.scalars.len()..]);
    for ((source, offset), &value) in offered.filter(|(_, value)| cut.contains(value)) {
        let is_same = |known: &ArgumentColumn| known.key() == source.key();
        taps.push(Tap { field: place(&mut sources, source.clone(), is_same), offset });
        tapped.push(value);
    }
    let mut field = |ArgumentColumn { name, buffer, column, argument, scalar }| {
        parameters[argument].name.clone_into(&mut buffer_names[buffer.0 as usize]);
        let mut uniform = |values: &Vec<Value>| {
            let &value = values.get(scalar)?;
            Some(place(&mut uniforms, value, |&known| known == value))
        };
        let outside = outside[argument].each_ref().map(|sides| sides.each_ref().map(&mut uniform));
        let walls = signature.scheduled(signature.walls_of(argument));
        Field {
            name,
            argument,
            buffer,
            column,
            walls,
            outside,
            excess: signature.excess_of(argument),
        }
    };
    let fields = sources.into_iter().map(&mut field).collect();

    let update =
        |results| passes::slice(&function, &[&uniforms[..], &at, &tapped].concat(), results);
    let inner = (!inner.is_empty())
        .then(|| Inner { update: update(&inner), margins: margins(signature, reach) });
    let lowered = Lowered {
        kernel,
        rank: signature.split.flat(),
        walls: signature.scheduled(signature.walls),
        is_stepping: signature.stepped.is_some(),
        is_batch: signature.split.batch > 0,
        loads_grid,
        fields,
        taps,
        outputs: kernel.output().columns(),
        names: kernel.output().scalar_names("new"),
        prepare: passes::slice(&function, &uniform_parameters, &uniforms),
        update: update(&results),
        inner,
        change: change(&kernel.output()),
        traps,
        buffer_names,
    };
    [&lowered.prepare, &lowered.update, &lowered.change]
        .into_iter()
        .try_for_each(Function::validate)?;
    Ok((lowered, reach))
}

/// How near each side a cell can read a ghost cell that is computed, if windows have this `reach`.
fn margins(signature: &Signature, reach: [[usize; 2]; 3]) -> [[usize; 2]; 3] {
    let borders = || signature.borders.iter().flatten();
    let is_mirror =
        |axis: usize, side: usize| borders().any(|one| one.walls[axis][side].is_mirror());
    [0, 1, 2]
        .map(|axis| [0, 1].map(|side| if is_mirror(axis, side) { reach[axis][side] } else { 0 }))
}

fn optimized(signature: &Signature, inputs: &Inputs) -> Result<Optimized> {
    let Signature { kernel, mode, split, .. } = *signature;
    let (traced, parameters) = (kernel.trace()?, kernel.parameters());
    let mut reading = Reading::new(signature, inputs);
    reading.reader.defers = true;
    let mut arguments = Vec::new();
    for (argument, parameter) in parameters.iter().enumerate() {
        if parameter.window_rank.is_none() {
            arguments.push(reading.item(argument, [0; 3])?);
        }
    }
    let mut scalars = reading.place_in_whole();
    scalars.push(reading.step);

    let before: usize = arguments.iter().map(|item| item.scalars.len()).sum();
    let (uses, mut offsets) = (traced.function.use_counts(), Vec::new());
    for Neighbour { window, offset: along } in &traced.neighbours {
        let columns = parameters[*window].layout.columns();
        let own = &traced.function.parameters[before + scalars.len()..][..columns.len()];
        if own.iter().all(|value| uses[value.index()] == 0) {
            let builder = &mut reading.reader.builder;
            scalars.extend(columns.iter().map(|column| builder.integer(column.scalar, 0)));
            continue;
        }
        let mut offset = [0; 3];
        split.axes().iter().zip(along).for_each(|(&axis, &along)| offset[axis] = along);
        scalars.extend(reading.item(*window, offset)?.scalars);
        // A longer window ends farther from the grid's last cell, and a shorter one nearer.
        let excess = signature.excess_of(*window);
        offsets.push(offset.map(|along| along.min(0)));
        offsets.push([0, 1, 2].map(|axis| (offset[axis] - excess[axis]).max(0)));
    }
    arguments.push(Item { scalars, tables: Vec::new() });

    let Reading { mut reader, taps, loads_grid, .. } = reading;
    let results = reader.call_traced(traced, arguments)?;
    let Read { function, traps, buffer_names, placeholders } = reader.finish(results);
    let axes = axes(&function, inputs.scalars.len());
    let scope = passes::Scope::new(&axes, &[CELL], &[passes::Demand::DIFFERENCES]);
    let mut function = placeholders.inline(passes::optimize(&function, &scope, mode));
    if traps.is_empty() {
        function.results.pop();
    }
    let traced = Traced { function, traps, neighbours: Vec::new() };
    Ok(Optimized {
        traced,
        taps: taps.all,
        buffer_names,
        reach: lowered::reach(offsets),
        loads_grid,
    })
}

/// The results of the optimized function, or for a cell that is [`Kept`], what it keeps.
fn bounded(
    reading: &mut Reading,
    signature: &Signature,
    traced: Traced,
    taps: &[(ArgumentColumn, Offset)],
    is_near_wall: bool,
) -> Result<Vec<Value>> {
    let mut scalars = [&reading.at[..], &[reading.step], &reading.reader.scalars].concat();
    scalars.extend(reading.tapped(taps)?);
    let (cell, reader) = (reading.cell(), &mut reading.reader);
    reader.guard = reader.builder.bool(true);
    if let Some(place) = signature.near_wall {
        scalars[LEADING + place] = reader.builder.bool(is_near_wall);
    }
    let buffers = (0..reader.buffer_count() as u32).map(Buffer);
    let tables = buffers.map(|buffer| reader.builder.table(buffer)).collect();

    let ends = signature.kept().map_or(0..0, |kept| kept.free.clone());
    for (at, ends) in cell.into_iter().zip(reader.scalars[ends].chunks(2)) {
        reader.guard = and_between(&mut reader.builder, reader.guard, at, ends);
    }
    let new = reader.call_traced(traced, vec![Item { scalars, tables }])?;
    let Some(&Kept { argument: Some(argument), .. }) = signature.kept() else { return Ok(new) };

    let is_free = reader.guard;
    reader.guard = reader.builder.unary(Unary::Not, is_free);
    let old = reading.item(argument, [0; 3])?.scalars;
    let builder = &mut reading.reader.builder;
    Ok(new.into_iter().zip(old).map(|(new, old)| builder.select(is_free, new, old)).collect())
}

/// Whether `guard` holds, and `at` lies from the first of the `ends` up to the second.
pub(super) fn and_between(builder: &mut Builder, guard: Value, at: Value, ends: &[Value]) -> Value {
    let from_start = builder.compare(Compare::Le, ends[0], at);
    let guard = builder.binary(Binary::And, guard, from_start);
    let before_end = builder.compare(Compare::Lt, at, ends[1]);
    builder.binary(Binary::And, guard, before_end)
}

/// For a `function` with the parameters of a [`Reading`] and so many `scalars`, the last values on the way to the
/// `results` that are the same for all cells, and the other parameters that those need.
pub(super) fn uniforms_of(
    function: &Function,
    scalars: usize,
    results: &[Value],
) -> (Vec<Value>, HashSet<Value>) {
    let dependence = Dependence::of_values(function, &axes(function, scalars));
    let mut cut = passes::frontier(function, &dependence, results, |axes| axes & CELL == 0);
    cut.sort();
    cut.dedup();
    let those = |is_uniform| {
        cut.iter().filter(move |(_, axes)| (axes & CELL == 0) == is_uniform).map(|one| one.0)
    };
    (those(true).collect(), those(false).collect())
}

/// What each of those parameters varies with.
fn axes(function: &Function, scalars: usize) -> Vec<Axes> {
    let mut axes = vec![STEP | CELL; function.parameters.len()];
    axes[LEADING - 1] = STEP;
    axes[LEADING..][..scalars].fill(0);
    axes
}

/// Where `item` is in `list`, to which it is added if nothing there `is_same`.
pub(super) fn place<T>(list: &mut Vec<T>, item: T, is_same: impl Fn(&T) -> bool) -> usize {
    list.iter().position(is_same).unwrap_or_else(|| {
        list.push(item);
        list.len() - 1
    })
}
