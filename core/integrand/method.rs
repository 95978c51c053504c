//! A rule fused with an integrand, as the back ends see it: pure stages, and the loop to put around them.
//!
//! For one integral a back end runs `prepare` and `start`, then the [`Scheme`], then `finish`. Every
//! stage but `prepare` takes the context before what is listed for it. A *total* is an `f64`: the
//! sum of floats of the integrand's type, off by at most a few roundings of that type in the sum of
//! their sizes, however many there are. NaN and infinity carry into it.
//!
//! A trap is a `u32`, the number of a site or 0. An integral's first is that of its earliest level or
//! round, and there of its lowest point or region. Nothing more need be run for it then.

use crate::element::Layout;
use crate::ir::{Binary, Compare, Function, Op, Statement, TrapSite, Value};
use crate::trace::Kernel;

/// The most points in a level. A rule with more takes several.
pub(super) const MOST_POINTS: u32 = 1 << 30;

pub(super) struct Method {
    pub(super) kernel: Kernel,
    /// `(the inputs' scalars, the integral's index) -> (context, trap)`.
    pub(super) prepare: Function,
    /// `() -> state`.
    pub(super) start: Function,
    pub(super) scheme: Scheme,
    /// `(state) -> the scalars of an Estimate`.
    pub(super) finish: Function,
    /// That of the `Estimate`.
    pub(super) output: Layout,
    /// Whether its status may be the [`Code`](super::estimate::Code) of a deferred integral.
    pub(super) may_defer: bool,
    /// Those of the integrand.
    pub(super) loops: Loops,
    /// With none, every trap is a constant 0.
    pub(super) traps: Vec<TrapSite>,
    pub(super) buffer_names: Vec<String>,
}

/// How well the trips of some loops can be told before they run.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Loops {
    Constant,
    /// They count up to integers, of which just one in each nest is not a constant.
    Counted,
    Unknown,
}

impl Loops {
    pub(super) fn of(function: &Function, block: &[Statement]) -> Self {
        let each = block.iter().map(|statement| {
            let inner = Self::of(function, statement.body());
            let Statement::Loop(each) = statement else { return inner };
            match bound(function, each.again) {
                Some(bound) if function.constant(bound).is_some() => inner,
                Some(_) if inner == Self::Constant => Self::Counted,
                _ => Self::Unknown,
            }
        });
        each.max().unwrap_or(Self::Constant)
    }
}

/// The integer that a `condition` holds another under.
fn bound(function: &Function, condition: Value) -> Option<Value> {
    match *function.op(condition) {
        Op::Binary(Binary::And, a, b) => bound(function, a).or_else(|| bound(function, b)),
        Op::Compare(Compare::Lt | Compare::Le, _, bound) => {
            function.scalar(bound).is_integer().then_some(bound)
        }
        _ => None,
    }
}

/// Each `F` is a stage: a function, or what a rule builder cuts one from.
pub(super) enum Scheme<F = Function> {
    Levels(Levels<F>),
    Regions(Regions<F>),
}

impl<F> Scheme<F> {
    pub(super) fn map<G>(&self, mut make: impl FnMut(&F) -> G) -> Scheme<G> {
        match self {
            Self::Levels(Levels { count, term, judge }) => {
                Scheme::Levels(Levels { count: make(count), term: make(term), judge: make(judge) })
            }
            Self::Regions(regions) => Scheme::Regions(Regions {
                count: make(&regions.count),
                first: make(&regions.first),
                evaluate: make(&regions.evaluate),
                summands: regions.summands,
                judge: make(&regions.judge),
                splits: make(&regions.splits),
                child: make(&regions.child),
                audit: regions.audit.as_ref().map(|Audit { probe, plea, fork, reopen }| {
                    let [probe, plea, fork, reopen] = [probe, plea, fork, reopen].map(&mut make);
                    Audit { probe, plea, fork, reopen }
                }),
                points: regions.points,
            }),
        }
    }
}

/// Sums over points, one level after another:
///
/// ```text
/// while count(state) > 0 { state = judge(state, total of term(state, k) for k in 0..count(state)) }
/// ```
pub(super) struct Levels<F = Function> {
    /// `(state) -> u32`, at most [`MOST_POINTS`].
    pub(super) count: F,
    /// `(state, k: u32) -> (summands, trap)`. A loop in it is sure to end only if `k` is under the count.
    pub(super) term: F,
    /// `(state, totals) -> state`.
    pub(super) judge: F,
}

/// A list of regions, of which each round splits those that need it:
///
/// ```text
/// regions = [evaluate(first(k)) for k in 0..count()];  added = count()
/// while regions is not empty {
///     (state, allowed) = judge(state, totals over regions, regions.len(), added)
///     if allowed == 0 and an audit finds a plea { (state, allowed) = reopen(state) }
///     if allowed == 0 { break }
///     chosen = the first regions with a plea, or for which splits(state, region), at most allowed and as room permits
///     for each: it becomes evaluate(child(region, false)), and evaluate(child(region, true)) is appended
///     added = 2 * chosen.len()
/// }
/// ```
///
/// When nothing was added, `judge` allows nothing. Room is at least [`Regions::ROOM`], or as many as
/// fit in 128 MiB. A back end that tries with less must start again with more when it runs out.
pub(super) struct Regions<F = Function> {
    /// `() -> u32`. The call has checked that there is room for these.
    pub(super) count: F,
    /// `(k: u32) -> cell`.
    pub(super) first: F,
    /// `(cell) -> (region, trap)`. A loop in it is sure to end only on a real cell.
    pub(super) evaluate: F,
    /// How many of a region's first scalars are summed.
    pub(super) summands: usize,
    /// `(state, totals, regions: u32, added: u32) -> (state, allowed: u32)`.
    pub(super) judge: F,
    /// `(state, region) -> bool`.
    pub(super) splits: F,
    /// `(region, side: bool) -> cell`. With an audit it takes the region's plea last.
    pub(super) child: F,
    pub(super) audit: Option<Audit<F>>,
    /// The samples that `evaluate` takes.
    pub(super) points: u64,
}

/// How boxes ask their neighbours to be split, before an integral may end.
///
/// ```text
/// for each region that has not passed an audit, and each of its faces {
///     (point, root, is_sent) = probe(state, region, face)
///     if is_sent { the region that holds the point hears plea(state, region, that region, face) }
/// }
/// ```
///
/// A region keeps the highest plea that it hears until it is split, and 0 is none. It passes if it
/// makes none. The holder of a point is found from the first region numbered `root`, down the tree of
/// splits: the child that was appended has the points past the split's `fork`.
pub(super) struct Audit<F> {
    /// `(state, region, face: u32) -> (an f64 for each axis, root: u32, is_sent: bool)`. There are
    /// three faces for each axis.
    pub(super) probe: F,
    /// `(state, region, neighbour, face: u32) -> u32`.
    pub(super) plea: F,
    /// `(region, plea: u32) -> (place: f64, axis: u32)`.
    pub(super) fork: F,
    /// `(state) -> (state, allowed: u32)`.
    pub(super) reopen: F,
}

impl Audit<Function> {
    pub(super) fn axes(&self) -> usize {
        self.probe.results.len() - 2
    }
}

impl Regions {
    pub(super) const ROOM: usize = 1 << 20;

    /// The bytes that each region has for its place in the tree of splits.
    pub(super) fn node_bytes(&self) -> usize {
        if self.audit.is_some() { 32 } else { 0 }
    }

    /// The most regions that one integral may have, on any device.
    pub(super) fn room(&self) -> usize {
        let Function { results, .. } = &self.evaluate;
        let bytes: usize = results.iter().map(|&value| self.evaluate.scalar(value).bytes()).sum();
        Self::ROOM.min((128 << 20) / (bytes + self.node_bytes()))
    }
}
