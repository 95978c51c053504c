//! Finds the widest bounds on what an inner loop reads, within which its risky values are safe, and
//! writes the tests of those bounds. They run once for an item, not for each trip.

use std::ops::Range;

use super::range::{Ranges, Size};
use super::rescue::is_under;
use super::{Dependence, Scope, clean, frontier};
use crate::ir::rewrite::Rewriter;
use crate::ir::{Binary, Builder, Compare, Function, Op, Scalar, Unary, Value};

/// A bound is a share of its type's range of exponents, in so many steps.
const STEPS: u32 = 128;

/// What is tried, in order: the fewest steps that will do, and whether underflows may lose something.
/// A loss makes a sum wait until it is large enough, so it is taken only to gain much wider bounds.
const ATTEMPTS: [(u32, bool); 4] = [(20, false), (10, true), (6, false), (6, true)];

/// The most that a term may lose, as a share of the way to its type's least exponent.
const MOST_LOSS: f64 = 0.68;

/// A sum must be so many binary orders above a term's loss, beyond its own digits. It may have very many terms.
const TERMS: f64 = 22.0;

/// Beyond this much work, no bound is tried by itself.
const MOST_WORK: usize = 1 << 18;

/// A function that is right only under some conditions.
pub(crate) struct Guarded {
    /// After its own results it gives a `bool` for each side: whether that side's values are within bounds.
    /// One more follows if it has bounds on parameters that vary in the inner loop.
    pub(crate) function: Function,
    /// For each sum: the magnitude that it must have reached before it may take such terms, or zero.
    pub(crate) floors: Vec<f64>,
}

/// An outer float, and how many steps below and above 1 its magnitude may be. Zero is always allowed.
#[derive(Clone, Copy)]
struct Window {
    value: Value,
    scalar: Scalar,
    steps: [Option<u32>; 2],
}

impl Window {
    fn exponents(&self) -> [Option<f64>; 2] {
        let step = f64::from(self.scalar.exponents().1 as u32 / STEPS);
        let [below, above] = self.steps.map(|steps| steps.map(|steps| step * f64::from(steps)));
        [below.map(|below| -below), above]
    }

    fn size(&self) -> Size {
        let [least, most] = self.exponents();
        Size::between(least.unwrap_or(f64::NEG_INFINITY), most.unwrap_or(f64::INFINITY))
    }
}

pub(super) struct Guard {
    windows: Vec<Window>,
    floors: Vec<f64>,
}

impl Guard {
    /// The first results, as many as `summed`, are terms of sums.
    pub(super) fn find(function: &Function, scope: &Scope, summed: usize) -> Option<Self> {
        let dependence = Dependence::of_values(function, scope.axes);
        let is_inner = |value: Value| scope.is_inner(dependence[value.index()]);
        // Only a value that is computed once for an item can be tested.
        let is_testable =
            |value: Value| is_inner(value) || dependence[value.index()].is_outside_loops();
        if !function.computed().filter(|&value| function.is_risky(value)).all(is_testable) {
            return None;
        }
        let read =
            frontier(function, &dependence, &function.results, |axes| !scope.varies_inside(axes));
        let windows = read.into_iter().map(|(value, _)| (value, function.scalar(value)));
        let windows = windows.filter(|window| window.1.is_float());
        let mut search = Search {
            function,
            ranges: Ranges::new(function, is_inner, summed),
            windows: windows
                .map(|(value, scalar)| Window { value, scalar, steps: [Some(0); 2] })
                .collect(),
            may_lose: false,
        };
        let all = 0..search.windows.len();
        let (fewest, _) = ATTEMPTS.into_iter().find(|&(fewest, may_lose)| {
            search.may_lose = may_lose;
            search.widen(all.clone(), 0..2, fewest)
        })?;
        // First all windows together, and then each by itself.
        let each =
            all.clone().map(|k| k..k + 1).filter(|_| all.len() * search.ranges.work() <= MOST_WORK);
        let groups: Vec<_> = std::iter::once(all.clone()).chain(each).collect();
        for end in 0..2 {
            groups.iter().for_each(|group| search.drop_if_needless(group.clone(), end));
        }
        // The weights of many items are often tiny, so the lower bounds have first claim on some of the room.
        for above in search.windows.iter_mut().filter_map(|window| window.steps[1].as_mut()) {
            *above = fewest.max(*above * 4 / 5);
        }
        for group in groups {
            for end in 0..2 {
                let now = search.windows[group.clone()].iter().find_map(|window| window.steps[end]);
                if let Some(fewest) = now {
                    search.widen(group.clone(), end..end + 1, fewest);
                }
            }
        }
        Some(Self { floors: search.floors()?, windows: search.windows })
    }

    /// The results of `fused`, and then the tests. `function` is the one that the guard was found for,
    /// and computes the same outer values.
    pub(super) fn apply(self, function: &Function, fused: &Function, scope: &Scope) -> Guarded {
        let mut builder = Builder::default();
        let mut rewriter = Rewriter::with_parameters(function, &mut builder);
        let parameters = rewriter.values(&function.parameters);
        let dependence = Dependence::of_values(function, scope.axes);
        let is_outer = |value: Value| !scope.is_inner(dependence[value.index()]);
        rewriter.run(&mut |_, _| None);

        let mut tests = Vec::new();
        for window in &self.windows {
            let value = rewriter.value(window.value);
            tests
                .push((window.value, is_within(rewriter.new, value, window.exponents(), &[value])));
        }
        for value in
            function.computed().filter(|&value| function.is_risky(value) && is_outer(value))
        {
            let (normal, overflow) = function.scalar(value).exponents();
            let (least, factors) = match *function.op(value) {
                Op::Binary(Binary::Add | Binary::Sub, ..) => (None, Vec::new()),
                Op::Binary(Binary::Mul, a, b) => (Some(normal.into()), vec![a, b]),
                ref quotient => (Some(normal.into()), quotient.operands()[..1].to_vec()),
            };
            let (new, factors) = (rewriter.value(value), rewriter.values(&factors));
            let bounds = [least, Some(f64::from(overflow - 1))];
            tests.push((value, is_within(rewriter.new, new, bounds, &factors)));
        }
        let mut fits = vec![builder.bool(true); scope.sides.len()];
        for (value, test) in tests {
            let axes = dependence[value.index()].axes();
            let side = scope.sides.iter().position(|side| side & axes != 0).unwrap_or(0);
            let side = if scope.varies_inside(axes) { scope.sides.len() } else { side };
            fits.resize(fits.len().max(side + 1), builder.bool(true));
            fits[side] = builder.binary(Binary::And, fits[side], test);
        }
        let results = [builder.call(fused, &parameters), fits].concat();
        Guarded { function: clean(&builder.finish(results)), floors: self.floors }
    }
}

/// Whether the magnitude of `value` lies between these powers of two. It may also be less, if one of
/// its `factors` is zero.
fn is_within(
    builder: &mut Builder,
    value: Value,
    [least, most]: [Option<f64>; 2],
    factors: &[Value],
) -> Value {
    let [mut is_above, mut is_below] = [builder.bool(true); 2];
    if let Some(least) = least {
        let is_under = is_under(builder, value, least.exp2(), factors);
        is_above = builder.unary(Unary::Not, is_under);
    }
    if let Some(most) = most {
        let most = builder.float(builder.function().scalar(value), most.exp2());
        let size = builder.unary(Unary::Abs, value);
        is_below = builder.compare(Compare::Le, size, most);
    }
    builder.binary(Binary::And, is_above, is_below)
}

struct Search<'a> {
    function: &'a Function,
    ranges: Ranges<'a>,
    windows: Vec<Window>,
    may_lose: bool,
}

impl Search<'_> {
    /// The floor of each sum, if the windows are safe.
    fn floors(&self) -> Option<Vec<f64>> {
        let losses =
            self.ranges.losses(self.windows.iter().map(|window| (window.value, window.size())))?;
        let floor = |(loss, &result): (f64, &Value)| {
            let scalar = self.function.scalar(result);
            let allowed = MOST_LOSS * f64::from(scalar.exponents().0);
            let most = if self.may_lose { allowed } else { f64::NEG_INFINITY };
            (loss <= most).then(|| (loss.ceil() + f64::from(scalar.digits()) + TERMS).exp2())
        };
        losses.into_iter().zip(&self.function.results).map(floor).collect()
    }

    /// Gives these `ends` of a `group` of windows the most steps that are safe. Says whether the `fewest` are.
    fn widen(&mut self, group: Range<usize>, ends: Range<usize>, fewest: u32) -> bool {
        let mut is_safe = |steps| {
            let bounds = self.windows[group.clone()]
                .iter_mut()
                .flat_map(|window| &mut window.steps[ends.clone()]);
            bounds.flatten().for_each(|bound| *bound = steps);
            self.floors().is_some()
        };
        let more: Vec<_> = (fewest + 1..STEPS).collect();
        let most = fewest + more.partition_point(|&steps| is_safe(steps)) as u32;
        is_safe(most)
    }

    fn drop_if_needless(&mut self, group: Range<usize>, end: usize) {
        let before = self.windows.clone();
        self.windows[group].iter_mut().for_each(|window| window.steps[end] = None);
        if self.floors().is_none() {
            self.windows = before;
        }
    }
}
