//! Lowers a stencil with its arguments' views to a [`Lowered`].
//!
//! The passes that change roundings see the user's function alone. What `apply` and the boundary
//! add comes after them, so every kind of call gives the same bits.

use std::collections::HashMap;
use std::ops::Range;

use super::change::change;
use super::lowered::{self, Field, Lowered, Offset, Split, Tap, axes_of};
use super::reading::{ArgumentColumn, LEADING, Part, Reading};
use super::wall::{Wall, Walls};
use crate::Result;
use crate::ir::passes::{self, Axes, Dependence, FloatMode};
use crate::ir::{Binary, Buffer, Builder, Compare, Function, Unary, Value};
use crate::trace::{Kernel, Neighbour, Traced};
use crate::view::{Inputs, Item, Read, ViewSignature};

/// The loops around a cell's update.
const STEP: Axes = 1;
const CELL: Axes = 2;

/// All that a lowered stencil depends on.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Signature {
    pub(super) kernel: Kernel,
    pub(super) mode: FloatMode,
    /// One for each parameter.
    pub(super) views: Vec<ViewSignature>,
    /// The position of the grid that is stepped.
    pub(super) stepped: Option<usize>,
    /// The places of the arrays' shape among the inputs' scalars.
    pub(super) extents: Range<usize>,
    pub(super) split: Split,
    /// Those of the grid.
    pub(super) walls: Walls,
    /// One for each parameter that is a window.
    pub(super) borders: Vec<Option<Border>>,
    pub(super) kept: Option<Kept>,
    pub(super) cut: Option<Cut>,
}

/// What one window sees past the grid.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Border {
    pub(super) walls: Walls,
    /// What gives the value of each wall that has one.
    pub(super) values: [[Option<ViewSignature>; 2]; 3],
    pub(super) stagger: Option<Stagger>,
}

/// The shape of a window's array, where that is not the grid's.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Stagger {
    /// Its places among the inputs' scalars.
    pub(super) extents: Range<usize>,
    /// How much longer each axis is.
    pub(super) excess: [i32; 3],
}

impl Signature {
    pub(super) fn stagger_of(&self, argument: usize) -> Option<&Stagger> {
        self.borders[argument].as_ref()?.stagger.as_ref()
    }

    /// The walls as an argument meets them.
    pub(super) fn walls_of(&self, argument: usize) -> Walls {
        match &self.borders[argument] {
            Some(border) => border.walls,
            None => self.walls.map(|both| both.map(Wall::without_value)),
        }
    }

    /// `walls`, as the schedules of a slab or a stack take them. Views are read with the user's own, so that
    /// they round on every slab as on the whole grid.
    fn scheduled(&self, mut walls: Walls) -> Walls {
        if self.split.is_stacked() {
            walls[0] = [Wall::Periodic; 2];
        }
        if let (Some(cut), Some(_)) = (&self.cut, self.stepped) {
            let ends = walls[axes_of(self.extents.len())[0]].iter_mut().zip(cut.ends);
            ends.filter(|end| end.1).for_each(|(wall, _)| *wall = Wall::Fixed);
        }
        walls
    }
}

/// What the code of a [`Slab`](super::job::Slab) depends on.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Cut {
    /// That of its first row among the inputs' scalars. The number of all rows follows.
    pub(super) place: usize,
    pub(super) ends: [bool; 2],
}

/// The fixed cells of `apply`, or of a stack.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Kept {
    /// The argument whose values they keep. There is none if they are only a slab's halos.
    pub(super) argument: Option<usize>,
    /// The places of the start and the end of the free cells, for each axis in turn.
    pub(super) free: Range<usize>,
}

/// The user's function after the passes, with the parameters of a [`Reading`].
struct Optimized {
    traced: Traced,
    taps: Vec<(ArgumentColumn, Offset)>,
    buffer_names: Vec<String>,
    reach: [[usize; 2]; 3],
    loads_grid: bool,
}

/// The stencil, and how far its windows are read on each side of each axis.
pub(super) fn lower(signature: &Signature, inputs: &Inputs) -> Result<(Lowered, [[usize; 2]; 3])> {
    let Optimized { traced, taps, mut buffer_names, reach, loads_grid } =
        optimized(signature, inputs)?;
    let (kernel, parameters) = (signature.kernel, signature.kernel.parameters());

    let mut reading = Reading::new(signature, inputs);
    let mut results = bounded(&mut reading, signature, traced, taps)?;
    let mut outside = vec![<[[Vec<Value>; 2]; 3]>::default(); parameters.len()];
    let stacked_sides = if signature.split.is_stacked() { 2 } else { 0 };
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
        trap => results.push(trap),
    }

    let dependence = Dependence::of_values(&function, &axes(&function, inputs));
    let cut = passes::frontier(&function, &dependence, &results, |axes| axes & CELL == 0);
    let cut: HashMap<Value, Axes> = cut.into_iter().collect();
    let mut uniforms: Vec<_> = cut.keys().copied().filter(|value| cut[value] & CELL == 0).collect();
    uniforms.sort();

    let (mut taps, mut tapped) = (Vec::new(), Vec::new());
    let offered = offered.into_iter().zip(&function.parameters[LEADING + inputs.scalars.len()..]);
    for ((source, offset), &value) in offered.filter(|(_, value)| cut.contains_key(value)) {
        let is_same = |known: &ArgumentColumn| {
            (known.argument, known.scalar) == (source.argument, source.scalar)
        };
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
        Field { name, buffer, column, walls, outside }
    };
    let fields = sources.into_iter().map(&mut field).collect();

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
        prepare: passes::slice(&function, &uniform_parameters, &uniforms),
        update: passes::slice(&function, &[&uniforms[..], &at, &tapped].concat(), &results),
        change: change(&kernel.output()),
        traps,
        buffer_names,
    };
    [&lowered.prepare, &lowered.update, &lowered.change]
        .into_iter()
        .try_for_each(Function::validate)?;
    Ok((lowered, reach))
}

fn optimized(signature: &Signature, inputs: &Inputs) -> Result<Optimized> {
    let Signature { kernel, mode, split, .. } = *signature;
    let (traced, parameters) = (kernel.trace()?, kernel.parameters());
    let mut reading = Reading::new(signature, inputs);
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
        let excess = signature.stagger_of(*window).map_or([0; 3], |stagger| stagger.excess);
        offsets.push(offset.map(|along| along.min(0)));
        offsets.push([0, 1, 2].map(|axis| (offset[axis] - excess[axis]).max(0)));
    }
    arguments.push(Item { scalars, tables: Vec::new() });

    let Reading { mut reader, taps, loads_grid, .. } = reading;
    let results = reader.call_traced(traced, arguments)?;
    let Read { function, traps, buffer_names } = reader.finish(results);
    let axes = axes(&function, inputs);
    let scope = passes::Scope::new(&axes, &[CELL], &[passes::Demand::DIFFERENCES]);
    let mut function = passes::optimize(&function, &scope, mode);
    if traps.is_empty() {
        function.results.pop();
    }
    let traced = Traced { function, traps, neighbours: Vec::new() };
    Ok(Optimized { traced, taps, buffer_names, reach: lowered::reach(offsets), loads_grid })
}

/// The results of the optimized function, or for a cell that is [`Kept`], what it keeps.
fn bounded(
    reading: &mut Reading,
    signature: &Signature,
    traced: Traced,
    taps: Vec<(ArgumentColumn, Offset)>,
) -> Result<Vec<Value>> {
    let mut scalars = [&reading.at[..], &[reading.step], &reading.reader.scalars].concat();
    scalars.extend(taps.into_iter().map(|(source, offset)| reading.tap(source, offset)));
    let (cell, reader) = (reading.cell(), &mut reading.reader);
    let buffers = (0..reader.buffer_count() as u32).map(Buffer);
    let tables = buffers.map(|buffer| reader.builder.table(buffer)).collect();

    let ends = signature.kept.as_ref().map_or(0..0, |kept| kept.free.clone());
    for (at, ends) in cell.into_iter().zip(reader.scalars[ends].chunks(2)) {
        reader.guard = and_between(&mut reader.builder, reader.guard, at, ends);
    }
    let new = reader.call_traced(traced, vec![Item { scalars, tables }])?;
    let Some(Kept { argument: Some(argument), .. }) = signature.kept else { return Ok(new) };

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

/// What each parameter of a [`Reading`] varies with.
fn axes(function: &Function, inputs: &Inputs) -> Vec<Axes> {
    let mut axes = vec![STEP | CELL; function.parameters.len()];
    axes[LEADING - 1] = STEP;
    axes[LEADING..][..inputs.scalars.len()].fill(0);
    axes
}

/// Where `item` is in `list`, to which it is added if nothing there `is_same`.
fn place<T>(list: &mut Vec<T>, item: T, is_same: impl Fn(&T) -> bool) -> usize {
    list.iter().position(is_same).unwrap_or_else(|| {
        list.push(item);
        list.len() - 1
    })
}
