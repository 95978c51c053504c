//! Which range of the sources each target meets.

use std::any::Any;
use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock};

use crate::ir::TrapSite;
use crate::sync::lock;
use crate::{Error, ErrorKind, Result};

/// Groups of targets, each with the range of the sources that is the list of all its targets.
pub(crate) struct Csr {
    /// With none, each target is a group.
    target_offsets: Option<Vec<usize>>,
    source_offsets: Vec<usize>,
    /// Few enough for a trap's word to number them.
    pairs: u64,
    kept: Mutex<Vec<Arc<dyn Any + Send + Sync>>>,
    transposed: OnceLock<Result<Arc<Csr>>>,
}

impl Csr {
    /// A list for each target, from each offset to the next.
    pub(crate) fn of_lists(offsets: Vec<usize>) -> Result<Self> {
        check_offsets("the offsets", &offsets)?;
        Self::new(None, offsets)
    }

    pub(crate) fn of_batches(targets: Vec<usize>, sources: Vec<usize>) -> Result<Self> {
        check_offsets("the targets' offsets", &targets)?;
        check_offsets("the sources' offsets", &sources)?;
        if targets.len() != sources.len() {
            let (targets, sources) = (targets.len() - 1, sources.len() - 1);
            let message =
                format!("the offsets give {targets} batches of targets, but {sources} of sources");
            return Err(Error::new(ErrorKind::Shape, message));
        }
        Self::new(Some(targets), sources)
    }

    fn new(target_offsets: Option<Vec<usize>>, source_offsets: Vec<usize>) -> Result<Self> {
        let (kept, transposed) = Default::default();
        let csr = Self { target_offsets, source_offsets, pairs: 0, kept, transposed };
        let pairs = csr.groups_from(0).fold(0_u64, |pairs, (targets, sources)| {
            pairs.saturating_add((targets.len() as u64).saturating_mul(sources.len() as u64))
        });
        let bits = u64::BITS - TrapSite::BITS;
        if pairs >> bits != 0 {
            let message = format!("the offsets give 2^{bits} pairs or more, which is too many");
            return Err(Error::new(ErrorKind::OutOfMemory, message));
        }
        Ok(Self { pairs, ..csr })
    }

    /// The same groups, with the two sides in each other's place.
    pub(crate) fn transposed(&self) -> Result<Arc<Self>> {
        let make = || {
            let targets = (0..self.source_offsets.len()).map(|group| self.first_target(group));
            Self::new(Some(self.source_offsets.clone()), targets.collect()).map(Arc::new)
        };
        self.transposed.get_or_init(make).clone()
    }

    /// The same, with each source in its place so many `times`.
    pub(crate) fn repeated(&self, times: usize) -> Result<Arc<Self>> {
        let make = || {
            let offsets = self.source_offsets.iter().map(|offset| offset.saturating_mul(times));
            Ok((times, Arc::new(Self::new(self.target_offsets.clone(), offsets.collect())?)))
        };
        self.kept(|known: &(usize, Arc<Self>)| known.0 == times, make).map(|kept| kept.1.clone())
    }

    /// What a loop has made of these lists, if that `fits`. Otherwise it is made, and kept as long as they are.
    pub(crate) fn kept<T: Any + Send + Sync>(
        &self,
        fits: impl Fn(&T) -> bool,
        make: impl FnOnce() -> Result<T>,
    ) -> Result<Arc<T>> {
        let mut kept = lock(&self.kept);
        let mut alike = kept.iter().filter_map(|one| Arc::clone(one).downcast().ok());
        if let Some(known) = alike.find(|one| fits(one)) {
            return Ok(known);
        }
        make().map(Arc::new).inspect(|made| kept.push(made.clone()))
    }

    pub(crate) fn target_offsets(&self) -> Option<&[usize]> {
        self.target_offsets.as_deref()
    }

    pub(crate) fn source_offsets(&self) -> &[usize] {
        &self.source_offsets
    }

    /// The number of lists, which is that of the targets.
    pub(crate) fn lists(&self) -> usize {
        self.first_target(self.source_offsets.len() - 1)
    }

    pub(crate) fn pairs(&self) -> u64 {
        self.pairs
    }

    /// Checks that the lists cover just `len` items.
    pub(crate) fn check_items(&self, len: usize) -> Result<()> {
        let last = self.source_offsets.len() - 1;
        let end = self.source_offsets[last];
        if end == len {
            return Ok(());
        }
        let message = format!(
            "offset {last}, the last, is {end}, but there are {len} items to cut into lists"
        );
        Err(Error::new(ErrorKind::Shape, message))
    }

    /// Each target from `first` on, with its list.
    pub(crate) fn lists_from(&self, first: usize) -> impl Iterator<Item = (usize, Range<usize>)> {
        let group = match &self.target_offsets {
            Some(offsets) => offsets.partition_point(|&offset| offset <= first) - 1,
            None => first,
        };
        self.groups_from(group).flat_map(move |(targets, sources)| {
            (targets.start.max(first)..targets.end).map(move |target| (target, sources.clone()))
        })
    }

    /// The target and the source of the pair that has `before` others before it.
    pub(crate) fn pair(&self, mut before: u64) -> Option<(u64, u64)> {
        for (targets, sources) in self.groups_from(0) {
            let len = sources.len() as u64;
            let Some(rest) = before.checked_sub(targets.len() as u64 * len) else {
                let (target, source) = (targets.start as u64, sources.start as u64);
                return Some((target + before / len, source + before % len));
            };
            before = rest;
        }
        None
    }

    fn groups_from(&self, first: usize) -> impl Iterator<Item = (Range<usize>, Range<usize>)> {
        (first..self.source_offsets.len() - 1).map(|group| {
            let targets = self.first_target(group)..self.first_target(group + 1);
            (targets, self.source_offsets[group]..self.source_offsets[group + 1])
        })
    }

    fn first_target(&self, group: usize) -> usize {
        self.target_offsets.as_ref().map_or(group, |offsets| offsets[group])
    }
}

/// Offsets start at 0 and never fall.
fn check_offsets(what: &str, offsets: &[usize]) -> Result<()> {
    let fall = offsets.windows(2).position(|pair| pair[1] < pair[0]);
    let message = match (offsets.first(), fall) {
        (None, _) => {
            format!("{what} are empty; give where each list starts, and then where the last ends")
        }
        (Some(0), None) => return Ok(()),
        (Some(0), Some(k)) => format!(
            "{what} must never fall, but offset {} is {} and the one before it is {}",
            k + 1,
            offsets[k + 1],
            offsets[k]
        ),
        (Some(first), _) => format!("{what} must start at 0, but offset 0 is {first}"),
    };
    Err(Error::new(ErrorKind::InvalidArgument, message))
}
