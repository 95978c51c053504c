//! What a pair does with the entries of its first products, cut into stages.

use crate::ir::passes::matrix::{Matrices, PAIR, SOURCE, TARGET, enclose};
use crate::ir::passes::{self, Axes, Demand, Dependence, FloatMode, Scope};
use crate::ir::{Binary, Builder, Compare, Function, Math, Op, Operand, Scalar, Unary, Value};
use crate::loops::Signature;
use crate::reduce::{End, Reducer, Reduction};

/// What the reduction's state varies with, beside both sides.
const STATE: Axes = 4;

/// The most bytes that the epilogue needs of a target or a source.
const WIDEST_SIDE: usize = 128;

/// The most instructions for a pair, since a step has 32 copies of them.
const HEAVIEST: f64 = 256.0;

/// Where a pair's term goes.
#[derive(Clone, Copy)]
pub(super) enum Sink<'a> {
    /// It is the scalar of a second product.
    Columns,
    Reduction(&'a Reduction, &'a Signature),
}

/// A function of the templates, which say what it is for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Stage {
    IsInDoubt,
    IsUnfit,
    MayEnter,
    Scalar,
    Bound,
    Raise,
    AddPair,
    AddRaised,
}

impl Stage {
    /// A branch would keep the pairs of a step from being interleaved.
    pub(super) fn may_branch(self) -> bool {
        matches!(self, Self::Raise | Self::AddPair)
    }

    pub(super) fn name(self) -> &'static str {
        [
            "is_in_doubt",
            "is_unfit",
            "may_enter",
            "scalar",
            "bound",
            "raise",
            "add_pair",
            "add_raised",
        ][self as usize]
    }
}

/// The stages as values of one function.
type Stages = Vec<(Stage, Vec<Value>)>;

pub(super) struct Epilogue {
    /// `(indices, scalars) ->` what is the same for all pairs, what depends on the target alone, and on the source.
    pub(super) loads: [Function; 3],
    /// `(indices, scalars) -> bool`: whether the stages are right for a target, and for a source.
    pub(super) fits: [Function; 2],
    /// Each takes `(uniform, target, source, each product, its margin, state, peak)`.
    pub(super) stages: Vec<(Stage, Function)>,
    pub(super) is_ranking: bool,
    pub(super) has_peaks: bool,
    /// Whether its tests need nothing of a pair but one product, so that several pairs can share them.
    pub(super) tests_hulls: bool,
    /// The type of the best of some terms, and which is best.
    pub(super) peak: (Scalar, End),
    /// For each sum, the magnitude that it must reach for no underflow in `add` to count.
    pub(super) floors: Vec<f64>,
    /// About how many instructions a pair takes.
    pub(super) cost: f64,
}

impl Sink<'_> {
    fn state(self, builder: &mut Builder) -> Vec<Value> {
        let Self::Reduction(reduction, _) = self else { return Vec::new() };
        reduction.identity.iter().map(|start| builder.parameter(start.scalar())).collect()
    }

    /// `(what term takes, state) ->` what a `step` of the reduction gives, and then the rest of the term's results.
    fn stepped_by(self, term: &Function, step: fn(&Reduction) -> &Function) -> Function {
        let Self::Reduction(reduction, Signature { settings, .. }) = self else {
            return term.clone();
        };
        let (mut builder, step) = (Builder::default(), step(reduction));
        let (given, state) =
            (builder.parameters_like(term, &term.parameters), self.state(&mut builder));
        let mut own = builder.call(term, &given);
        let rest = own.split_off(step.parameters.len() - state.len() - settings.len());
        let settings = &given[2 + settings.start..2 + settings.end];
        let stepped = builder.call(step, &[&state, &own, settings].concat());
        passes::clean(&builder.finish([stepped, rest].concat()))
    }

    fn stepped(self, term: &Function) -> Function {
        self.stepped_by(term, |reduction| &reduction.step)
    }

    pub(super) fn add_plainly(self, term: &Function) -> Function {
        passes::branch(&self.stepped(term))
    }

    /// The reduction, if its state is one shift and sums of exponentials.
    fn exponential(&self) -> Option<&Reduction> {
        let Self::Reduction(reduction, Signature { reducer, kernel, .. }) = *self else {
            return None;
        };
        let is_single = *reducer == Reducer::LogSumExp && kernel.output().width() == 1;
        (is_single || matches!(reducer, Reducer::SoftmaxMean | Reducer::LogSumExpAndMean))
            .then_some(reduction)
    }
}

fn speculative(reduction: &Reduction) -> &Function {
    reduction.speculative_step.as_ref().unwrap_or(&reduction.step)
}

/// An epilogue that is optimised, with the bounds within which that is safe.
struct Fast {
    /// The results of the term, and then whether the target, the source and the sums fit, if any may not.
    function: Function,
    floors: Vec<f64>,
}

impl Fast {
    fn new(term: &Function, axes: &[Axes], sink: Sink) -> Self {
        let (summed, demands) = match sink {
            Sink::Columns => (1, Reducer::Sum.demands()),
            Sink::Reduction(reduction, signature) => {
                let summed = reduction.flush_finite.as_ref().map_or(0, |_| term.results.len() - 2);
                (summed, signature.reducer.demands())
            }
        };
        let scope = Scope::new(axes, &[TARGET, SOURCE], demands);
        let guarded = (summed > 0)
            .then(|| passes::optimize_term(term, &scope, &[Demand::MAGNITUDES], summed).guarded);
        match guarded.flatten() {
            Some(guarded) => Self { function: guarded.function, floors: guarded.floors },
            None => {
                let function = passes::optimize(term, &scope, FloatMode::Fast);
                Self {
                    function: passes::or_nan(&function, term.results.len() - 1),
                    floors: Vec::new(),
                }
            }
        }
    }
}

impl Epilogue {
    /// `term` takes the indices, the scalars and the sums, and its last result is the trap's number.
    pub(super) fn new(matrices: &Matrices, term: &Function, sink: Sink) -> Option<Self> {
        let with = |ranks| Self::with(matrices, term, sink, ranks);
        let Sink::Reduction(reduction, Signature { reducer, .. }) = sink else { return with(None) };
        match (reducer.ranks(), reducer) {
            (Some(end), _) => with(Some((reduction, end))),
            // The least of one number is a ranking too, which gives it the plain function's bits.
            (_, &Reducer::Extreme(end)) if reduction.identity.len() == 1 => {
                with(Some((reduction, end))).or_else(|| with(None))
            }
            _ => with(None),
        }
    }

    fn with(
        matrices: &Matrices,
        term: &Function,
        sink: Sink,
        ranks: Option<(&Reduction, End)>,
    ) -> Option<Self> {
        let (products, mut builder) = (matrices.products.len(), Builder::default());
        let outer = term.parameters.len() - products;
        let given = builder.parameters_like(&matrices.sums, &matrices.sums.parameters);
        let (state, mut sums) = (sink.state(&mut builder), builder.call(&matrices.sums, &given));
        let is_unknown = sums.pop()?;
        let step_decides = matches!(sink, Sink::Reduction(_, Signature { reducer, .. }) if reducer.demands() == [Demand::BITS]);
        let has_peaks = ranks.is_some() || sink.exponential().is_some();
        let peak_type = if has_peaks { term.scalar(term.results[0]) } else { Scalar::F32 };
        peak_type.is_float().then_some(())?;
        let peak = builder.parameter(peak_type);

        let mut arguments = given[..outer].to_vec();
        arguments.extend(sums.iter().step_by(3));
        let mut intervals: Vec<_> = sums.chunks(3).map(|sum| Some([sum[1], sum[2]])).collect();
        let mut axes = vec![TARGET, SOURCE];
        axes.resize(outer, 0);
        axes.resize(outer + products, PAIR);
        let trap = builder.call(term, &arguments)[term.results.len() - 1];
        let (traps, mut fits, mut floors) =
            (builder.is_not_zero(trap), [builder.bool(true); 2], Vec::new());
        let stages = if let Some((reduction, end)) = ranks {
            let (doubt, bounds) =
                enclose(&mut builder, &without_root(term), (&arguments, &intervals), true)?;
            let are_nan: Vec<_> = given[outer..outer + products]
                .iter()
                .map(|&x| builder.compare(Compare::Ne, x, x))
                .collect();
            let doubt = builder.any(are_nan.into_iter().chain([doubt, traps, is_unknown]));
            screen(&mut builder, (reduction, end), (&state, peak), (doubt, bounds?))
        } else {
            let fast = Fast::new(term, &axes, sink);
            let with_state = [&arguments[..], &state].concat();
            let (doubt, _) = if step_decides {
                intervals.resize(products + state.len(), None);
                enclose(&mut builder, &sink.stepped(term), (&with_state, &intervals), false)?
            } else {
                enclose(&mut builder, term, (&arguments, &intervals), false)?
            };
            let mut tests = builder.call(&fast.function, &arguments);
            let (first, mut tests) = (tests[0], tests.split_off(term.results.len()));
            let mut stepped = sink.stepped(&fast.function);
            if !fast.floors.is_empty() && !state.is_empty() {
                axes.resize(with_state.len(), PAIR | STATE);
                stepped = passes::fuse_accumulation(&stepped, &axes, STATE);
            }
            let mut add = builder.call(&stepped, &with_state);
            add.truncate(add.len() - tests.len() - 1);
            tests.resize(3, builder.bool(true));
            (fits, floors) = ([tests[0], tests[1]], fast.floors);
            let mut stages = vec![
                (Stage::IsInDoubt, vec![builder.any([doubt, traps, is_unknown])]),
                (Stage::IsUnfit, vec![builder.unary(Unary::Not, tests[2])]),
            ];
            let [bound, raised, quickly] = match sink.exponential() {
                Some(reduction) => {
                    let quickly =
                        builder.call(&sink.stepped_by(&fast.function, speculative), &with_state);
                    [
                        vec![first],
                        shifted(&mut builder, reduction, &state, peak),
                        quickly[..state.len()].to_vec(),
                    ]
                }
                None => [vec![builder.zero(peak_type)], state.clone(), add.clone()],
            };
            stages.extend(match sink {
                Sink::Columns => vec![(Stage::Scalar, add)],
                _ => vec![
                    (Stage::Bound, bound),
                    (Stage::Raise, raised),
                    (Stage::AddPair, add),
                    (Stage::AddRaised, quickly),
                ],
            });
            stages
        };
        let can_trap = builder.function().constant(traps).is_none();
        let mut epilogue =
            Self::cut(&builder.finish(Vec::new()), [outer, state.len()], stages, fits)?;
        // The range is tested by the products' magnitudes, and a ranking's peak must be that of a real pair.
        let are_bare = matrices.products.iter().all(|product| product.is_bare);
        epilogue.tests_hulls &= !can_trap && if ranks.is_some() { products == 1 } else { are_bare };
        let end = ranks.map_or(End::Greatest, |(_, end)| end);
        Some(Self {
            is_ranking: ranks.is_some(),
            has_peaks,
            peak: (peak_type, end),
            floors,
            ..epilogue
        })
    }

    /// `whole` takes so many `outer` parameters, those of the products, so many of a `state`, and a peak.
    fn cut(
        whole: &Function,
        [outer, state]: [usize; 2],
        stages: Stages,
        fits: [Value; 2],
    ) -> Option<Self> {
        let mut axes = vec![TARGET, SOURCE];
        axes.resize(outer, 0);
        axes.resize(whole.parameters.len(), PAIR);
        let outputs: Vec<_> = stages.iter().flat_map(|stage| stage.1.clone()).collect();
        let dependence = Dependence::of_values(whole, &axes);
        let mut hoisted = passes::frontier(whole, &dependence, &outputs, |axes| axes != PAIR);
        hoisted.sort_by_key(|&(value, _)| (std::cmp::Reverse(whole.scalar(value).bytes()), value));
        hoisted.dedup();
        let sides = [0, TARGET, SOURCE].map(|side| {
            Vec::from_iter(hoisted.iter().filter(|cut| cut.1 == side).map(|cut| cut.0))
        });

        // What the tests read, beside the target and the products.
        axes[outer..].fill(0);
        axes[whole.parameters.len() - state - 1..].fill(STATE);
        let dependence = Dependence::of_values(whole, &axes);
        let reads = |wanted: &[Stage], axis: Axes| {
            let mut values =
                stages.iter().filter(|stage| wanted.contains(&stage.0)).flat_map(|stage| &stage.1);
            values.any(|value| dependence[value.index()].axes() & axis != 0)
        };

        let (outer, inner) = whole.parameters.split_at(outer);
        let inputs = [&sides.concat(), inner].concat();
        let of_pair = |outputs: &[Value]| passes::slice(whole, &inputs, outputs);
        let of_stage = |(stage, values): &(Stage, Vec<Value>)| {
            (
                *stage,
                if stage.may_branch() { passes::branch(&of_pair(values)) } else { of_pair(values) },
            )
        };
        let of_item = |outputs: &[Value]| passes::branch(&passes::slice(whole, outer, outputs));
        let bytes = |side: &Vec<Value>| {
            side.iter().map(|&value| whole.scalar(value).bytes()).sum::<usize>()
        };
        let cost = of_pair(&outputs).cost().weighted(2);
        let is_possible = cost <= HEAVIEST + 8.0 * state as f64
            && sides[1..].iter().all(|side| bytes(side) <= WIDEST_SIDE)
            && !reads(&[Stage::IsInDoubt, Stage::IsUnfit], STATE);
        let tests_hulls = !reads(&[Stage::IsInDoubt, Stage::IsUnfit, Stage::MayEnter], SOURCE);
        let usual = stages.iter().filter(|stage| match stage.0 {
            Stage::Scalar | Stage::AddRaised => true,
            Stage::Raise | Stage::AddPair => false,
            _ => !tests_hulls,
        });
        is_possible.then(|| Self {
            loads: sides.each_ref().map(|side| of_item(side)),
            fits: fits.map(|fits| of_item(&[fits])),
            stages: stages.iter().map(of_stage).collect(),
            is_ranking: false,
            has_peaks: false,
            tests_hulls,
            peak: (Scalar::F32, End::Greatest),
            floors: Vec::new(),
            cost: of_pair(&Vec::from_iter(usual.flat_map(|stage| stage.1.clone())))
                .cost()
                .weighted(2),
        })
    }
}

/// A state of exponentials whose shift allows for a logit as high as the `peak`.
fn shifted(
    builder: &mut Builder,
    reduction: &Reduction,
    state: &[Value],
    peak: Value,
) -> Vec<Value> {
    let (step, mut arguments) = (&reduction.step, [state, &[peak]].concat());
    let rest = &step.parameters[arguments.len()..];
    arguments.extend(rest.iter().map(|&other| builder.zero(step.scalar(other))));
    let must_move = builder.call(speculative(reduction), &arguments)[state.len()];
    let mut empty: Vec<_> =
        reduction.identity.iter().map(|&start| builder.constant(start)).collect();
    empty[0] = builder.call(step, &arguments)[0];
    let flushed = builder.call(&reduction.flush, state);
    let moved = builder.call(&reduction.merge, &[flushed, empty].concat());
    state.iter().zip(moved).map(|(&old, new)| builder.select(must_move, new, old)).collect()
}

/// A term that ranks alike, but for near ties.
fn without_root(term: &Function) -> Function {
    let mut term = term.clone();
    if let Op::Math(Math::Sqrt, operand) = term.op(term.results[0])
        && !passes::can_be_negative(&term, operand[0])
    {
        term.results[0] = operand[0];
    }
    passes::clean(&term)
}

/// The stages of a ranking whose term lies within some bounds, unless it is in doubt.
fn screen(
    builder: &mut Builder,
    (reduction, end): (&Reduction, End),
    (state, peak): (&[Value], Value),
    (doubt, [least, greatest]): (Value, [Value; 2]),
) -> Stages {
    let [best, worst] = if end == End::Least { [least, greatest] } else { [greatest, least] };
    let (anybody, is_ordered) =
        (builder.zero(Scalar::U64), builder.compare(Compare::Le, least, greatest));
    let is_unordered = builder.unary(Unary::Not, is_ordered);
    let doubt = builder.binary(Binary::Or, doubt, is_unordered);
    // A root makes ties of neighbouring floats.
    let real = builder.function().scalar(peak);
    let slack = 0.5_f64.powi(real.digits() - 3) * if end == End::Least { -1.0 } else { 1.0 };
    let best = builder.emit(
        best.size().minimum(2_f64.powi(real.exponents().1 - 1)).times_plus(slack.to(real), best),
    );
    let could_enter = match &reduction.speculative_step {
        Some(test) => builder.call(test, &[state, &[best, anybody]].concat())[state.len()],
        None if end == End::Least => builder.emit(best.at_most(state[0])),
        None => builder.emit(state[0].at_most(best)),
    };
    let (nan, never) = (builder.float(real, f64::NAN), builder.bool(false));
    let is_known = builder.compare(Compare::Eq, peak, peak);
    let stepped = builder.call(&reduction.step, &[state, &[peak, anybody]].concat());
    let raised =
        state.iter().zip(stepped).map(|(&old, new)| builder.select(is_known, new, old)).collect();
    vec![
        (Stage::IsInDoubt, vec![never]),
        (Stage::IsUnfit, vec![never]),
        (Stage::Bound, vec![builder.select(doubt, nan, worst)]),
        (Stage::Raise, raised),
        (Stage::MayEnter, vec![builder.any([could_enter, doubt])]),
    ]
}
