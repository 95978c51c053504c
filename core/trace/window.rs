//! The windows of a stencil. Each cell that is read through one becomes parameters of the function.

use std::collections::HashMap;

use super::data::{Data, merge};
use super::kernel;
use super::limits::WIDEST;
use super::parameter::Parameter;
use super::state::{Flow, Stop, refuse, with};
use super::term::{Term, build};
use crate::ir::Scalar;

/// How far from its cell a window can be read.
const FARTHEST: i128 = 1 << 15;

/// A cell that a stencil reads.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Neighbour {
    /// The position of the window among the kernel's parameters.
    pub(crate) window: usize,
    pub(crate) offset: Vec<i32>,
}

/// What all windows of a trace share.
#[derive(Default)]
pub(super) struct Grid {
    parameters: Vec<Parameter>,
    cell: Vec<Term>,
    shape: Vec<Term>,
    /// For each parameter, how much longer its axes are than those of `shape`. It may be empty.
    excess: Vec<Vec<i32>>,
    step: Option<Term>,
    /// In the order of their parameters.
    pub(super) neighbours: Vec<Neighbour>,
    items: HashMap<Neighbour, Data>,
    /// Those of all `neighbours`.
    scalars: usize,
}

/// Adds the parameters for the cell, the shape and the step, if the kernel has a window.
pub(super) fn open(parameters: Vec<Parameter>, excess: &[Vec<i32>]) {
    let Some(rank) = parameters.iter().find_map(|parameter| parameter.window_rank) else { return };
    let index = || build(|builder| builder.parameter(Scalar::U64));
    let [cell, shape] = [(); 2].map(|()| (0..rank).map(|_| index()).collect());
    let (step, excess) = (Some(index()), excess.to_vec());
    with(|tracer| tracer.grid = Grid { parameters, cell, shape, excess, step, ..Grid::default() });
}

pub(super) fn cell() -> Data {
    Data::array(with(|tracer| tracer.grid.cell.clone()).into_iter().map(Data::from))
}

pub(super) fn shape(window: &Data) -> Flow<Data> {
    Ok(Data::array(extents(window)?.into_iter().map(Data::from)))
}

/// Those of the window's own array.
fn extents(window: &Data) -> Flow<Vec<Term>> {
    let (shape, excess) = with(|tracer| (tracer.grid.shape.clone(), tracer.grid.excess.clone()));
    match window {
        _ if excess.is_empty() => Ok(shape),
        &Data::Window(window) => {
            let own = shape.into_iter().zip(&excess[window]);
            Ok(own.map(|(extent, &more)| extent.plus(more.into())).collect())
        }
        Data::Either(condition, a, b) => {
            let both = extents(a)?.into_iter().zip(extents(b)?);
            Ok(both.map(|(a, b)| condition.select(a, b)).collect())
        }
        other => other.unexpected("a window"),
    }
}

pub(super) fn step() -> Flow<Term> {
    with(|tracer| tracer.grid.step).ok_or(Stop)
}

/// `window[offset]`.
pub(super) fn index(window: &Data, offset: &Data) -> Flow<Data> {
    item(&window.peeled()?, &constant(offset)?)
}

/// `window.get(offset)`.
pub(super) fn get(window: &Data, offset: &Data) -> Flow<Data> {
    let offset = constant(offset)?;
    let (cell, shape) = (with(|tracer| tracer.grid.cell.clone()), extents(window)?);
    let is_staggered = with(|tracer| tracer.grid.excess.iter().flatten().any(|&more| more < 0));
    let mut is_inside = Term::bool(true);
    for ((&along, at), extent) in offset.iter().zip(cell).zip(shape) {
        let distance = Term::index(along.unsigned_abs() as usize);
        if along < 0 {
            is_inside = is_inside & distance.le(at);
        } else if along > 0 || is_staggered {
            is_inside = is_inside & at.lt(extent.max(distance) - distance);
        }
    }
    Ok(Data::option(is_inside, item(window, &offset)?))
}

fn constant(offset: &Data) -> Flow<Vec<i32>> {
    let along = |axis| match offset.item(Term::index(axis))?.term()?.known() {
        Some(along) if along.abs() <= FARTHEST => Ok(along as i32),
        Some(along) => refuse(format_args!(
            "a window reaches at most {FARTHEST} cells, not {along}; pass the array as a table"
        )),
        None => {
            with(|tracer| tracer.unrolling.ask_for_constant());
            refuse(
                "the offset of a window must be a constant, or come from a loop of constant \
                 length (at most 65536); to choose between cells, read each and choose between the values",
            )
        }
    };
    (0..offset.len()?.known().unwrap_or(0) as usize).map(along).collect()
}

fn item(window: &Data, offset: &[i32]) -> Flow<Data> {
    let neighbour = match window {
        &Data::Window(window) => Neighbour { window, offset: offset.to_vec() },
        Data::Either(condition, a, b) => {
            return merge(*condition, &item(a, offset)?, &item(b, offset)?);
        }
        other => return other.unexpected("a window"),
    };
    if let Some(known) = with(|tracer| tracer.grid.items.get(&neighbour).cloned()) {
        return Ok(known);
    }
    let Parameter { name, layout, .. } =
        with(|tracer| tracer.grid.parameters[neighbour.window].clone());
    let read = with(|tracer| {
        tracer.grid.scalars += layout.width();
        tracer.grid.scalars
    });
    if read > WIDEST {
        return refuse(format_args!(
            "a stencil reads at most {WIDEST} numbers through its windows; pass the array as a \
             table, and loop over it"
        ));
    }
    let along = |along: &i32| format!("_{along}").replace('-', "m");
    let name = format!("{name}{}", offset.iter().map(along).collect::<String>());
    let item = kernel::element(&name, &layout);
    with(|tracer| {
        tracer.grid.neighbours.push(neighbour.clone());
        tracer.grid.items.insert(neighbour, item.clone());
    });
    Ok(item)
}
