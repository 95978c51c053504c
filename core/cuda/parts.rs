//! Joins small kernels that follow one another into one, by `templates/joined.cu`.
//!
//! A thread takes the same item in each *part*, and runs that part's own code, so no bit changes.

use std::hash::Hash;
use std::ops::Range;

use tera::context;

use super::template;
use super::writer::Names;
use crate::Result;

/// The threads of a block, in any kernel that is a part.
pub(crate) const THREADS: u32 = 256;

/// The most parts of a kernel, and the most words of their arguments.
const MOST_PARTS: usize = 8;
const MOST_WORDS: usize = 500;

/// A launch that could run within another kernel, with a thread for each item.
pub(crate) struct Part {
    pub(crate) name: &'static str,
    /// It is equal for parts that have the same source.
    pub(crate) key: usize,
    /// Gives a translation unit with no kernel. It defines `Call`, and `reduce` or else `compute` and `finish`.
    pub(crate) source: Box<dyn Fn() -> Result<String>>,
    pub(crate) is_reduction: bool,
    pub(crate) len: usize,
    pub(crate) accesses: Vec<Access>,
}

/// Memory that a part reads or writes while other blocks may be running.
pub(crate) struct Access {
    pub(crate) addresses: Range<u64>,
    /// If each thread touches only its own item of an array, a number that tells that array from all others.
    pub(crate) own_item_of: Option<u64>,
    pub(crate) writes: bool,
}

impl Access {
    fn overlaps(&self, other: &Self) -> bool {
        self.addresses.start < other.addresses.end && other.addresses.start < self.addresses.end
    }

    /// Whether it matters in which order different threads make the two.
    fn races_with(&self, other: &Self) -> bool {
        let is_same_item = self.own_item_of.is_some()
            && (self.own_item_of, &self.addresses) == (other.own_item_of, &other.addresses);
        (self.writes || other.writes) && self.overlaps(other) && !is_same_item
    }
}

impl Part {
    fn any_pair(&self, later: &Self, holds: impl Fn(&Access, &Access) -> bool) -> bool {
        self.accesses.iter().any(|own| later.accesses.iter().any(|other| holds(own, other)))
    }
}

/// Parts that make one kernel: some over the same items, then perhaps a reduction of as many, and then some of one item.
#[derive(Default)]
pub(crate) struct Joined<'a> {
    pub(crate) parts: Vec<&'a Part>,
    pub(crate) arguments: Vec<u64>,
}

impl<'a> Joined<'a> {
    /// Adds a part with its `arguments`, if it may come next.
    pub(crate) fn add(&mut self, part: &'a Part, arguments: &[u64]) -> bool {
        let may_follow = if self.parts.iter().any(|own| own.is_reduction) {
            // The thread that ends the reduction takes it, when all other blocks are done.
            part.len == 1 && !part.is_reduction
        } else {
            let fits = |own: &&Part| own.len == part.len && !own.any_pair(part, Access::races_with);
            self.parts.iter().all(fits)
        };
        let has_room = self.parts.len() < MOST_PARTS
            && (self.parts.is_empty() || self.arguments.len() + arguments.len() <= MOST_WORDS);
        if may_follow && has_room {
            self.parts.push(part);
            self.arguments.extend(arguments);
        }
        may_follow && has_room
    }

    /// The statements of the elementwise parts with these `numbers`. Results are stored as late as they can be, so
    /// that loads are in flight together.
    fn statements(&self, numbers: Range<usize>) -> Vec<String> {
        let (mut lines, mut stored) = (Vec::new(), numbers.start);
        let store = |k| format!("part{k}::finish(call.call{k}, index, outcome{k});");
        let feeds =
            |own: &Access, other: &Access| own.writes && !other.writes && own.overlaps(other);
        for k in numbers.clone() {
            if self.parts[stored..k].iter().any(|own| own.any_pair(self.parts[k], feeds)) {
                lines.extend((std::mem::replace(&mut stored, k)..k).map(store));
            }
            lines.push(format!(
                "const auto outcome{k} = part{k}::compute(call.call{k}.inputs, index);"
            ));
        }
        lines.into_iter().chain((stored..numbers.end).map(store)).collect()
    }

    /// The statements before any reduction, and those after it.
    fn around_reduction(&self) -> (Vec<String>, Option<usize>, Vec<String>) {
        let (reduction, end) =
            (self.parts.iter().position(|part| part.is_reduction), self.parts.len());
        let after = reduction.map_or(end, |number| number + 1);
        (self.statements(0..reduction.unwrap_or(end)), reduction, self.statements(after..end))
    }

    /// All that its source depends on.
    pub(crate) fn key(&self) -> impl Eq + Hash + Send + Sync + use<> {
        (Vec::from_iter(self.parts.iter().map(|part| part.key)), self.around_reduction())
    }

    /// The kernel is named after the first part, and its entry is `joined`.
    pub(crate) fn source(&self) -> Result<String> {
        let (before, reduction, after) = self.around_reduction();
        let wrap = |(k, part): (usize, &&Part)| {
            Ok(format!("namespace part{k} {{\n\n{}\n}}  // namespace part{k}\n", (part.source)()?))
        };
        let params = context! {
            before, after,
            prelude => template::text!("prelude/await_earlier.cu"),
            name => &Names::spell(self.parts[0].name),
            threads => &THREADS,
            sources => &self.parts.iter().enumerate().map(wrap).collect::<Result<Vec<_>>>()?,
            parts => &Vec::from_iter(0..self.parts.len()),
            reduction => &Vec::from_iter(reduction),
        };
        template::render(template::text!("joined.cu"), &params)
    }
}
