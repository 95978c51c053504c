//! The adjoint as one stencil: a cell works out what each cell that reads it owes to it.
//!
//! That takes one reader at each offset at most, so no wall of the argument may clamp or mirror. The other
//! arguments and the weight become windows, to be read where each reader lies.

use std::collections::HashMap;

use super::free_layout;
use crate::Result;
use crate::derivative::{self, Masks, Packing, Pullback, or_zero, reads};
use crate::ir::{Operand, Unary, Value};
use crate::stencil::image::image;
use crate::stencil::lower::and_between;
use crate::stencil::wall::Wall;
use crate::trace::{Kernel, Neighbour, Parameter, Traced};
use crate::view::Item;
use crate::view::kernel_builder::KernelBuilder;

/// The most numbers that all readers together may read.
const MOST_READ: usize = 4096;

/// Each reader's work is done again for each offset. That pays if it is no more than this many times
/// the work of one, plus these instructions for each offset, which is about what storing its terms costs.
const MOST_REPEATS: f64 = 2.0;
const STORING: f64 = 40.0;

#[derive(PartialEq, Eq, Hash)]
pub(super) struct Recipe {
    pub(super) kernel: Kernel,
    pub(super) position: usize,
    /// For each argument and then the weight, whether it has an item for each cell.
    pub(super) is_grid: Vec<bool>,
    /// For each axis.
    pub(super) is_periodic: Vec<bool>,
    pub(super) has_fixed: bool,
    /// Whether fixed cells keep the values of this argument.
    pub(super) is_kept: bool,
}

/// The stencil, which takes a weight and the free cells last, unless another way is quicker.
pub(super) fn derive(recipe: &Recipe) -> Result<Option<(Kernel, Packing)>> {
    let &Recipe { kernel, position, ref is_grid, ref is_periodic, has_fixed, is_kept } = recipe;
    let (own, rank) = (kernel.parameters(), is_periodic.len());
    let places = |traced: &Traced| reads(&own, position, traced);
    let scalars = |traced: &Traced| places(traced).into_iter().map(|read| read.1).collect();
    let pullback = Pullback::new(kernel, scalars, Masks::DEFAULT)?;
    let (traced, centre) = (&pullback.traced, vec![0; rank]);
    let mut offsets = places(traced);
    if offsets.len() * traced.function.parameters.len() > MOST_READ {
        return Ok(None);
    } else if offsets.iter().all(|read| read.0 != centre) {
        offsets.push((centre.clone(), 0..0));
    }

    let mut parameters = [own.clone(), vec![derivative::weight_parameter(kernel)]].concat();
    for (parameter, _) in parameters.iter_mut().zip(is_grid).filter(|each| *each.1) {
        parameter.window_rank = Some(rank);
    }
    let mut derived = KernelBuilder::default();
    let shared: Vec<_> = parameters.iter().map(|parameter| derived.take(parameter)).collect();
    let free = derived.take(&Parameter::of_layout("free", free_layout(rank))).scalars;
    let first = derivative::scalars_of(&own, own.len()).end;
    let place = derived
        .builder
        .parameters_like(&traced.function, &traced.function.parameters[first..][..2 * rank + 1]);
    let (cell, shape) = (&place[..rank], &place[rank..2 * rank]);

    let mut known = HashMap::new();
    let mut read = |derived: &mut KernelBuilder, window: usize, offset: Vec<i32>| -> Vec<Value> {
        if parameters[window].window_rank.is_none() {
            return shared[window].scalars.clone();
        }
        let add = |neighbour: &Neighbour| {
            derived.neighbours.push(neighbour.clone());
            let columns = parameters[window].layout.columns().into_iter();
            Vec::from_iter(columns.map(|column| derived.builder.parameter(column.scalar)))
        };
        known.entry(Neighbour { window, offset }).or_insert_with_key(add).clone()
    };
    let columns = own[position].layout.columns();
    let mut sums: Vec<_> =
        columns.iter().map(|column| derived.builder.zero(column.scalar)).collect();
    let (tables, mut trap) =
        (Vec::from_iter(shared.iter().flat_map(|item| item.tables.clone())), None);
    for (offset, scalars) in &offsets {
        let seen = |from_reader: &[i32]| {
            Vec::from_iter(from_reader.iter().zip(offset).map(|(at, by)| at - by))
        };
        let mut arguments = Vec::new();
        for number in (0..own.len()).filter(|&number| own[number].window_rank.is_none()) {
            arguments.extend(read(&mut derived, number, seen(&centre)));
        }
        let builder = &mut derived.builder;
        let mut is_free = builder.bool(true);
        for (axis, &by) in offset.iter().enumerate() {
            let at = match is_periodic[axis] {
                true => image(builder, [Wall::Periodic; 2], shape[axis], cell[axis], -by).at,
                false if by < 0 => builder.emit(cell[axis] + f64::from(-by)),
                false => builder.emit(cell[axis] - f64::from(by)),
            };
            if !is_periodic[axis] && (has_fixed || by != 0) {
                is_free = and_between(builder, is_free, at, &free[2 * axis..]);
            }
            arguments.push(at);
        }
        arguments.extend(&place[rank..]);
        for Neighbour { window, offset } in &traced.neighbours {
            arguments.extend(read(&mut derived, *window, seen(offset)));
        }
        let (weights, builder) =
            (read(&mut derived, own.len(), seen(&centre)), &mut derived.builder);
        let arguments = Item { scalars: arguments, tables: tables.clone() };
        let found = pullback.at(builder, &arguments, weights.clone(), is_free);
        let mut owed = vec![found.gradient[scalars.clone()].to_vec()];
        if *offset == centre {
            trap = found.trap;
            let is_fixed = builder.unary(Unary::Not, is_free);
            owed.extend(
                is_kept
                    .then(|| weights.iter().map(|&one| or_zero(builder, is_fixed, one)).collect()),
            );
        }
        for terms in owed {
            for (sum, term) in sums.iter_mut().zip(terms) {
                if builder.function().scalar(term).is_float() && !derivative::is_zero(builder, term)
                {
                    *sum = if derivative::is_zero(builder, *sum) {
                        term
                    } else {
                        builder.emit(sum.formula() + term)
                    };
                }
            }
        }
    }
    let (packing, mut results) = Packing::of(&mut derived.builder, &own[position].layout, &sums);
    results.extend(trap);
    let stencil =
        derived.finish(kernel.name(), packing.layout.clone(), results, traced.traps.clone())?;
    let allowed = MOST_REPEATS * pullback.instructions() + STORING * offsets.len() as f64;
    Ok((stencil.trace()?.function.cost().instructions() <= allowed).then_some((stencil, packing)))
}
