//! Several targets with several sources at once, for a kernel that loops over wide items.
//!
//! Such a kernel reads its items from memory on every trip. With the loops of a whole register tile of
//! pairs run as one, each number that is read serves several pairs.

use super::stages::Stages;
use crate::ir::passes::{self, Axes, Dependence, Jammed};
use crate::ir::{Binary, Builder, Function, Op, Scalar, Statement};

/// The size of a register tile.
pub(crate) const TARGETS: u32 = 2;
pub(crate) const SOURCES: u32 = 8;

/// A longer pair stage has enough to do between its loads, and too much to copy.
const MOST_STATEMENTS: usize = 160;

const TARGET: Axes = 1;
const SOURCE: Axes = 2;
const STATE: Axes = 4;

/// `(uniform, each target, each source, each target's state) -> those states`, and then some trap's
/// number if there are traps. `None` if the kernel would not gain by it.
pub(crate) fn register_tile(stages: &Stages) -> Option<Function> {
    let pair = stages.fast.as_ref().map_or(&stages.pair, |fast| &fast.pair);
    let widths = [&stages.uniform, &stages.target, &stages.source, &stages.reduction.flush]
        .map(|stage| stage.results.len());
    let groups = [0, TARGET, SOURCE, STATE].into_iter().zip(widths);
    let axes: Vec<_> = groups.flat_map(|(axes, width)| vec![axes; width]).collect();
    if stages.row.is_some() || stages.reduction.is_histogram || !suits(pair) {
        return None;
    }
    // Each source's step needs the state that the one before left, so the steps are cut off.
    let (pair, inputs) = (passes::clean(pair), axes.len() - widths[3]);
    let dependence = Dependence::of_values(&pair, &axes);
    let cut = passes::frontier(&pair, &dependence, &pair.results, |axes| axes & STATE == 0);
    let terms: Vec<_> = cut.into_iter().filter(|cut| cut.1 & STATE == 0).map(|cut| cut.0).collect();
    let term = passes::slice(&pair, &pair.parameters[..inputs], &terms);
    let step = passes::slice(&pair, &[&terms, &pair.parameters[inputs..]].concat(), &pair.results);
    if !passes::gains_by_jamming(&term, &axes[..inputs]) {
        return None;
    }

    let (mut builder, mut rest) = (Builder::default(), &pair.parameters[..]);
    let [uniform, targets, sources, mut states] =
        [(1, 0), (TARGETS, 1), (SOURCES, 2), (TARGETS, 3)].map(|(copies, group)| {
            let originals = rest.split_off(..widths[group]).unwrap_or_default();
            (0..copies).map(|_| builder.parameters_like(&pair, originals)).collect::<Vec<_>>()
        });
    let places = (0..SOURCES).flat_map(|source| (0..TARGETS).map(move |target| [target, source]));
    let calls: Vec<_> = places
        .map(|place| Jammed {
            arguments: [&uniform[0][..], &targets[place[0] as usize], &sources[place[1] as usize]]
                .concat(),
            place,
        })
        .collect();
    let mut trap = builder.integer(Scalar::U32, 0);
    for (call, terms) in calls.iter().zip(passes::jam(&mut builder, &term, &axes[..inputs], &calls))
    {
        let state = &mut states[call.place[0] as usize];
        *state = builder.call(&step, &[&terms[..], state].concat());
        for site in state.split_off(widths[3]) {
            trap = builder.binary(Binary::Or, trap, site);
        }
    }
    let results =
        states.concat().into_iter().chain((!stages.traps.is_empty()).then_some(trap)).collect();
    Some(passes::branch(&passes::clean(&builder.finish(results))))
}

/// Whether the stage is short, has no local arrays, and reads memory in a loop.
fn suits(pair: &Function) -> bool {
    let (mut statements, mut has_arrays, mut loads) = (0, false, false);
    let is_load = |statement: &Statement| matches!(statement, Statement::Let(value) if matches!(pair.op(*value), Op::Load { .. }));
    pair.walk(&mut |statement| {
        statements += 1;
        has_arrays |= statement.outputs().into_iter().any(|value| pair.ty(value).is_array());
        loads |= matches!(statement, Statement::Loop(each) if each.body.iter().any(is_load));
    });
    loads && !has_arrays && statements <= MOST_STATEMENTS
}
