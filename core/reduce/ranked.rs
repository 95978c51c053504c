//! The best few terms with their sources' ids: `argmin`, `argmax` and `smallest`.
//!
//! A state is a list of entries, the best first. Entries are ordered by value and then by number,
//! so the order in which terms arrive cannot matter. An empty entry has the worst value and the
//! greatest number, which no source has, so every term comes before it.

use super::numbers::{Terms, declare, limit, require_one_number, unchanged};
use super::{End, Reduction, SCREENED, WarmUp};
use crate::element::{Flat, Layout};
use crate::ir::{Binary, Builder, Compare, Constant, Function, Scalar, Unary, Value, passes};
use crate::{Error, ErrorKind, Result};

/// The code and the state of a longer list take too long to compile.
const LONGEST: usize = 128;

/// In a shorter list, inserting costs too little to be put behind a branch.
const SHORTEST_GUARDED: usize = 3;

/// A source's id, and its term.
type Entry = [Value; 2];

/// The number of the source with the best term.
pub(super) fn index_of(terms: Terms, end: End, number: Scalar) -> Result<Reduction> {
    let list = List { scalar: require_one_number(terms)?, number, end, len: 1 };
    Ok(list.reduction(Option::<usize>::__layout(), false))
}

/// The `len` least terms, with their sources' ids.
pub(super) fn smallest(terms: Terms, len: usize, number: Scalar) -> Result<Reduction> {
    let scalar = require_one_number(terms)?;
    if !(1..=LONGEST).contains(&len) {
        let message = format!("`smallest` keeps from 1 to {LONGEST} terms, not {len}");
        return Err(Error::new(ErrorKind::InvalidArgument, message));
    }
    let entry = Layout::tuple([("0", usize::__layout()), ("1", terms.layout.clone())]);
    let output = Layout::Array(Box::new(Layout::Option(Box::new(entry))), len);
    Ok(List { scalar, number, end: End::Least, len }.reduction(output, true))
}

/// A ranking's speculative `step`, for a term of one sign that need only keep its [order](passes::Demand::ORDER).
/// The entries are made worse by more than that can be off, and by the root of a sum that underflows.
pub(crate) fn screening(step: &Function, end: End, is_negative: bool) -> Function {
    let mut builder = Builder::default();
    let parameters = builder.parameters_like(step, &step.parameters);
    let (state, mut arguments) = (step.results.len() - 1, parameters.clone());
    let worse = if end == End::Least { 1.0 } else { -1.0 };
    let outward = if is_negative { -worse } else { worse };
    for value in &mut arguments[state / 2..state] {
        let scalar = builder.function().scalar(*value);
        let relative = 4.0 * SCREENED * 0.5_f64.powi(scalar.digits()) * outward;
        let [factor, offset] = [1.0 + relative, worse * 2_f64.powi(scalar.exponents().0 / 2)]
            .map(|x| builder.float(scalar, x));
        *value = builder.fma(*value, factor, offset);
    }
    let may_enter = builder.call(step, &arguments)[state];
    builder.finish([&parameters[..state], &[may_enter]].concat())
}

struct List {
    scalar: Scalar,
    /// The type that the sources' ids are kept in.
    number: Scalar,
    end: End,
    len: usize,
}

impl List {
    fn reduction(&self, output: Layout, gives_values: bool) -> Reduction {
        let numbers = vec![self.nobody(); self.len];
        let step = self.step();
        // Until about the 32nd term for each entry some thread of a warp inserts every time, and
        // after that ever less often.
        let instructions = step.cost().instructions() - 1.0;
        let warm_up = WarmUp { instructions, runs: 200.0 * self.len as f64 };
        Reduction {
            identity: [numbers, vec![self.end.worst(self.scalar); self.len]].concat(),
            step,
            speculative_step: Some(self.speculative_step()),
            flush: unchanged("best", &self.columns()),
            merge: self.merge(),
            finish: self.finish(gives_values),
            output,
            flush_finite: None,
            is_histogram: false,
            warm_up,
        }
    }

    /// The number of an empty entry.
    fn nobody(&self) -> Constant {
        limit(self.number, true)
    }

    /// All numbers come before all values, so that a struct of them has at most one gap.
    fn columns(&self) -> Vec<(Scalar, String)> {
        let each = |(scalar, name)| (0..self.len).map(move |k| (scalar, format!("_{name}_{k}")));
        [(self.number, "number"), (self.scalar, "value")].into_iter().flat_map(each).collect()
    }

    fn declare(&self, builder: &mut Builder) -> Vec<Entry> {
        let state = declare(builder, "best", &self.columns());
        (0..self.len).map(|k| [state[k], state[self.len + k]]).collect()
    }

    fn precedes(&self, builder: &mut Builder, a: Entry, b: Entry) -> Value {
        let wins_ties = builder.compare(Compare::Lt, a[0], b[0]);
        let is_no_worse = self.end.is_no_worse(builder, a[1], b[1]);
        let is_no_better = self.end.is_no_worse(builder, b[1], a[1]);
        let is_better = builder.unary(Unary::Not, is_no_better);
        let suffices = builder.binary(Binary::Or, wins_ties, is_better);
        builder.binary(Binary::And, is_no_worse, suffices)
    }

    /// Nearly every term is worse than the last entry, and changes nothing.
    fn is_out(&self, builder: &mut Builder, entries: &[Entry], term: Value) -> Value {
        self.end.compare(builder, Compare::Lt, entries[self.len - 1][1], term)
    }

    fn speculative_step(&self) -> Function {
        let mut builder = Builder::default();
        let entries = self.declare(&mut builder);
        let [term, _] = [self.scalar, Scalar::U64].map(|scalar| builder.parameter(scalar));
        let is_out = self.is_out(&mut builder, &entries, term);
        let may_enter = builder.unary(Unary::Not, is_out);
        builder.finish([flatten(&entries), vec![may_enter]].concat())
    }

    fn step(&self) -> Function {
        let mut builder = Builder::default();
        let entries = self.declare(&mut builder);
        let (term, number) = (builder.parameter(self.scalar), builder.parameter(Scalar::U64));
        let new = [builder.cast(number, self.number), term];
        let is_out = match self.len >= SHORTEST_GUARDED {
            true => self.is_out(&mut builder, &entries, term),
            false => builder.bool(false),
        };
        let (mut inserted, mut above) = (Vec::new(), None);
        for &entry in &entries {
            let comes_before = self.precedes(&mut builder, new, entry);
            let mut next = pick(&mut builder, comes_before, new, entry);
            if let Some((moves_down, above)) = above {
                next = pick(&mut builder, moves_down, above, next);
            }
            above = Some((comes_before, entry));
            inserted.push(next);
        }
        let kept =
            entries.iter().zip(inserted).map(|(&old, new)| pick(&mut builder, is_out, old, new));
        let state = flatten(&kept.collect::<Vec<_>>());
        builder.finish(state)
    }

    /// A bitonic merge. The better of each entry and its mirror image in the other list are the
    /// best of both, and they rise and then fall. Imagined entries before them, better than any,
    /// make their count a power of two and never move.
    fn merge(&self) -> Function {
        let mut builder = Builder::default();
        let [ours, theirs] = [(); 2].map(|()| self.declare(&mut builder));
        let mut order = |a, b| {
            let is_in_order = self.precedes(&mut builder, a, b);
            (pick(&mut builder, is_in_order, a, b), pick(&mut builder, is_in_order, b, a))
        };
        let mut entries: Vec<_> =
            ours.into_iter().zip(theirs.into_iter().rev()).map(|(a, b)| order(a, b).0).collect();
        let padded = self.len.next_power_of_two();
        let imagined = padded - self.len;
        for distance in (0..padded.ilog2()).rev().map(|level| 1 << level) {
            for low in (0..self.len).filter(|low| (low + imagined) & distance == 0) {
                (entries[low], entries[low + distance]) =
                    order(entries[low], entries[low + distance]);
            }
        }
        passes::clean(&builder.finish(flatten(&entries)))
    }

    fn finish(&self, gives_values: bool) -> Function {
        let mut builder = Builder::default();
        let mut output = Vec::new();
        for [number, value] in self.declare(&mut builder) {
            let nobody = builder.constant(self.nobody());
            output.push(builder.compare(Compare::Ne, number, nobody));
            output.push(builder.cast(number, Scalar::U64));
            output.extend(gives_values.then_some(value));
        }
        builder.finish(output)
    }
}

fn pick(builder: &mut Builder, condition: Value, a: Entry, b: Entry) -> Entry {
    [0, 1].map(|part| builder.select(condition, a[part], b[part]))
}

fn flatten(entries: &[Entry]) -> Vec<Value> {
    (0..2).flat_map(|part| entries.iter().map(move |entry| entry[part])).collect()
}
