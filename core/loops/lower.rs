//! From a traced kernel to its stages: adds the loads and the reduction, and runs the passes.

use super::compiled::Signature;
use super::cut::{GRID_AXES, SOURCE, STATE, TARGET, Whole, cut};
use super::stages::Stages;
use super::{columns, mirror, register_tile};
use crate::Result;
use crate::element::Layout;
use crate::ir::passes::{self, Axes, Demand, FloatMode, Guarded, Scope};
use crate::ir::{Binary, Builder, Compare, Function, Scalar, Unary};
use crate::reduce::{Reduction, screening};
use crate::view::{Inputs, Item, Placeholders, Position, Read, Reader};

/// The results of a term after the kernel's own: the source's id, whether the pair counts, whether
/// it may, and the trap's number.
const EXTRAS: usize = 4;

pub(crate) fn lower(signature: &Signature, inputs: &Inputs) -> Result<Stages> {
    let Signature { kernel, mode, .. } = *signature;
    let columns = signature.columns.as_ref();
    let output = columns.map_or_else(|| kernel.output(), |(columns, _)| columns.narrowed.clone());
    let mut reduction = signature.reducer.build(kernel.name(), &output, mode)?;
    let Read { function: term, traps, buffer_names, placeholders } = term(signature, inputs)?;
    let mut axes =
        if signature.grid_loop.is_some() { GRID_AXES.to_vec() } else { vec![TARGET, SOURCE] };
    let indices = axes.len();
    axes.resize(term.parameters.len(), 0);
    let variants = Variants::new(&passes::clean(&term), &axes, signature, &reduction);
    let is_ready = variants.fast.as_ref().map(|fast| is_ready(&reduction, &fast.floors));
    if signature.firsts.is_some() {
        reduction = reduction.unfinished();
    }
    let states = 1 + usize::from(signature.is_mirrored);
    axes.extend(vec![TARGET | SOURCE | STATE; states * reduction.identity.len()]);
    let whole = variants.with_steps(&axes, &reduction, signature, &placeholders);
    let mut stages = cut(
        whole,
        &axes,
        (indices, signature.unrolls()),
        (reduction, is_ready),
        (traps, buffer_names),
    );
    if !signature.is_mirrored {
        stages.register_tile = register_tile::register_tile(&stages);
    }
    stages.functions().try_for_each(Function::validate)?;
    Ok(stages)
}

/// A kernel's term, optimised for each way that a loop can add it.
struct Variants {
    /// For the reduction's step.
    full: Function,
    /// With the speculative step that it goes to.
    speculative: Option<(Function, Function)>,
    fast: Option<Guarded>,
}

impl Variants {
    fn new(term: &Function, axes: &[Axes], signature: &Signature, reduction: &Reduction) -> Self {
        let (mode, own) = (signature.mode, term.results.len() - EXTRAS);
        let scope = |demands| {
            Scope::new(axes, &[TARGET, SOURCE], demands).mirrored_if(signature.is_mirrored)
        };
        let demands = signature.reducer.demands();
        let (full, fast) = if signature.is_whole_array && demands != [Demand::BITS] {
            (passes::optimize_item(term, axes, 0, mode), None)
        } else if reduction.flush_finite.is_some() {
            // A GPU's long sums have no instruction to spare. The CPU gains nothing by cancelling less exactly.
            let guarded = if signature.is_for_cuda { &[Demand::MAGNITUDES] } else { demands };
            let variants = passes::optimize_term(term, &scope(demands), guarded, own);
            (variants.checked, variants.guarded)
        } else {
            (passes::optimize(term, &scope(demands), mode), None)
        };
        let speculative_step =
            reduction.speculative_step.as_ref().filter(|_| signature.grid_loop.is_none());
        let speculative = speculative_step.map(|step| {
            if let Some(end) = signature.reducer.ranks() {
                let screen = passes::optimize(term, &scope(&[Demand::ORDER]), mode);
                if screen.cost().instructions() < full.cost().instructions() {
                    let is_negative = passes::can_be_negative(&screen, screen.results[0]);
                    return (screen, screening(step, end, is_negative));
                }
            }
            (full.clone(), step.clone())
        });
        Self { full, speculative, fast }
    }

    /// All variants as one function, each followed by its step.
    fn with_steps(
        &self,
        axes: &[Axes],
        reduction: &Reduction,
        signature: &Signature,
        placeholders: &Placeholders,
    ) -> Whole {
        let mut builder = Builder::default();
        let mut parameters = builder.parameters_like(&self.full, &self.full.parameters);
        let states = reduction.identity.iter().cycle().take(axes.len() - parameters.len());
        parameters.extend(states.map(|start| builder.parameter(start.scalar())));
        let mut add = |term: &Function, speculative: Option<&Function>, fuses| {
            let stepped = passes::clean(&with_step(term, reduction, signature, speculative));
            let fuses = fuses && signature.mode == FloatMode::Fast;
            let stepped =
                if fuses { passes::fuse_accumulation(&stepped, axes, STATE) } else { stepped };
            let stepped = placeholders.inline(stepped);
            if signature.is_mirrored {
                let both = mirror::mirrored(&stepped, axes, reduction, signature);
                return builder.call(&both, &parameters);
            }
            builder.call(&stepped, &parameters)
        };
        // Terms that are each other's negatives cancel only if both are rounded.
        let fuses = signature.reducer.demands()[0] == Demand::MAGNITUDES;
        let mut pair = add(&self.full, None, fuses);
        let cutoff_predicate = pair.pop().filter(|_| signature.near.has_cutoff());
        let speculative =
            self.speculative.as_ref().map(|(term, step)| add(term, Some(step), fuses));
        let fast = self.fast.as_ref().map(|fast| {
            let mut pair = add(&fast.function, None, true);
            let fits = pair.split_off(pair.len() - 3);
            (pair, [fits[1], fits[2]])
        });
        Whole { function: builder.finish(Vec::new()), pair, cutoff_predicate, speculative, fast }
    }
}

/// `(state) -> bool`: whether each number of a sum has reached its floor.
fn is_ready(reduction: &Reduction, floors: &[f64]) -> Function {
    let mut builder = Builder::default();
    let state = builder.parameters_like(&reduction.finish, &reduction.finish.parameters);
    let mut is_ready = builder.bool(true);
    for (sum, &floor) in builder.call(&reduction.finish, &state).into_iter().zip(floors) {
        if floor > 0.0 {
            let floor = builder.float(builder.function().scalar(sum), floor);
            let size = builder.unary(Unary::Abs, sum);
            let has_reached = builder.compare(Compare::Le, floor, size);
            is_ready = builder.binary(Binary::And, is_ready, has_reached);
        }
    }
    passes::clean(&builder.finish(vec![is_ready]))
}

/// `(each side's indices, scalars) -> (what the kernel returns, the extras)`.
pub(crate) fn term(signature: &Signature, inputs: &Inputs) -> Result<Read> {
    let Signature { kernel, ref views, .. } = *signature;
    let mut builder = Builder::default();
    let count = if signature.grid_loop.is_some() { GRID_AXES.len() } else { 2 };
    let mut indices: Vec<_> = (0..count).map(|_| builder.parameter(Scalar::U64)).collect();
    if let Some(chosen) = signature.chosen {
        let column = builder.index(0);
        let index = builder.load(Scalar::U32, chosen, column, indices[0]);
        indices[0] = builder.cast(index, Scalar::U64);
    }
    let mut reader = Reader::new(builder, inputs);
    reader.defers = signature.is_whole_array;
    let image;
    [indices[1], image] = signature.near.split(&mut reader, indices[1]);
    let [target, source] = match &signature.grid_loop {
        Some(grid_loop) => {
            grid_loop.positions(&mut reader, std::array::from_fn(|axis| indices[axis]))
        }
        None => [0, 1].map(|side| Position::at(reader.builder.name(indices[side], "index"))),
    };
    let mut source_id = source.index;
    if let Some((view, scalar)) = &signature.source_ids {
        source_id = reader.read(view, &Layout::Scalar(*scalar), &source)?.scalars[0];
        source_id = reader.builder.cast(source_id, Scalar::U64);
    }
    let mut own = target.index;
    if let Some(first) = signature.firsts {
        own = reader.builder.binary(Binary::Add, own, reader.scalars[first]);
        source_id = reader.builder.binary(Binary::Add, source_id, reader.scalars[first + 1]);
    }
    if signature.skips_by_id {
        let (is_other, is_moved) = (
            reader.builder.compare(Compare::Ne, source_id, own),
            reader.builder.is_not_zero(image),
        );
        reader.guard = reader.builder.binary(Binary::Or, is_other, is_moved);
    }
    let only = Position::at(reader.builder.index(0));
    let positions = [&target, &source].into_iter().chain(std::iter::repeat(&only));
    let mut arguments = reader.arguments(kernel, views.iter().zip(positions))?;
    let (targets, others) = arguments.split_at_mut(1);
    let [is_near, may_be_near] =
        signature.near.apply(&mut reader, [&mut targets[0], &mut others[0]], image)?;
    reader.guard = reader.builder.binary(Binary::And, reader.guard, is_near);
    let mut traced = kernel.trace()?;
    if let Some((wide, first)) = &signature.columns {
        traced.function = passes::columns(&traced.function, wide.range.clone(), columns::WIDTH);
        arguments.push(Item { scalars: vec![reader.scalars[*first]], tables: Vec::new() });
    } else if signature.unrolls()
        && let Some(unrolled) = passes::unroll_wide(&traced.function)
    {
        traced.function = unrolled;
    }
    let results =
        [reader.call_traced(traced, arguments)?, vec![source_id, reader.guard, may_be_near]]
            .concat();
    Ok(reader.finish(results))
}

/// `(what term takes, state) ->` the results of [`Stages::pair`] with the trap's number, whether the
/// pair may count, and any results that a guard has added. With a `speculative` step, those of [`Stages::speculative`].
fn with_step(
    term: &Function,
    reduction: &Reduction,
    signature: &Signature,
    speculative: Option<&Function>,
) -> Function {
    let mut builder = Builder::default();
    let inputs = builder.parameters_like(term, &term.parameters);
    let state: Vec<_> =
        reduction.identity.iter().map(|start| builder.parameter(start.scalar())).collect();
    let settings = &inputs[inputs.len() - signature.settings.len()..];
    let mut numbered = builder.call(term, &inputs);
    let rest = numbered.split_off(reduction.step.parameters.len() - state.len() - settings.len());
    let (counts, may_count, trap) = (rest[0], rest[1], rest[2]);
    let (step, last_if_skipped) = match speculative {
        Some(speculative) => (speculative, builder.bool(false)),
        None => (&reduction.step, builder.integer(Scalar::U32, u32::MAX.into())),
    };
    let stepped =
        builder.call_with(step, &[&state, &numbered, settings].concat(), None, Some(counts));
    let each = stepped.into_iter().zip(state.iter().copied().chain([last_if_skipped]));
    let mut results: Vec<_> = each.map(|(new, old)| builder.select(counts, new, old)).collect();
    if speculative.is_some() {
        let no_trap = builder.integer(Scalar::U32, 0);
        let traps = builder.compare(Compare::Ne, trap, no_trap);
        results[state.len()] = builder.binary(Binary::Or, results[state.len()], traps);
    } else {
        results.extend([trap, may_count].iter().chain(&rest[EXTRAS - 1..]));
    }
    builder.finish(results)
}
