//! The start of a spread call: the ranks compare what they were asked, and learn each other's shares.

use std::fmt::Debug;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;

use super::ranks::{Purpose, Ranks};
use crate::trace::Kernel;
use crate::{Error, ErrorKind, Result};

/// What must be the same on all ranks.
pub(crate) struct Facts(Vec<Fact>);

struct Fact {
    about: String,
    text: String,
    /// That of the error if ranks differ on it.
    kind: ErrorKind,
}

/// Starts a text that is of no use to a reader.
const DIGEST: char = '#';

/// How an array is split among the ranks, along its first axis.
pub(crate) struct Shares {
    /// The first row of each rank, and then the number of rows.
    starts: Vec<usize>,
    /// The other axes, or `None` if a share is one item with no axes.
    row: Option<Vec<usize>>,
}

impl Facts {
    pub(crate) fn new() -> Self {
        Self(Vec::new())
    }

    /// Those of every call. `method` is what runs it.
    pub(crate) fn of_call(kernel: Kernel, method: &str) -> Self {
        let types = kernel.parameters().into_iter().map(|parameter| parameter.layout);
        Self::new()
            .show("the call", format_args!("`{method}` of `{}`", kernel.name()))
            .hash("the kernel's types", (types.collect::<Vec<_>>(), kernel.output()))
    }

    pub(crate) fn show(self, about: &str, value: impl Debug) -> Self {
        self.with(about, format!("{value:?}"), ErrorKind::InvalidArgument)
    }

    pub(crate) fn hash(self, about: &str, value: impl Hash) -> Self {
        let mut hasher = DefaultHasher::new();
        value.hash(&mut hasher);
        self.with(about, format!("{DIGEST}{:x}", hasher.finish()), ErrorKind::InvalidArgument)
    }

    /// The shape of a share, but for its first axis.
    pub(crate) fn shape(self, of: &str, shape: &[usize]) -> Self {
        let axes = shape.iter().enumerate().map(|(axis, extent)| match axis {
            0 => "_".to_owned(),
            _ => extent.to_string(),
        });
        let text = format!("[{}]", axes.collect::<Vec<_>>().join(", "));
        self.with(&format!("the shape of {of}"), text, ErrorKind::Shape)
    }

    fn with(mut self, about: &str, text: String, kind: ErrorKind) -> Self {
        self.0.push(Fact { about: about.to_owned(), text, kind });
        self
    }
}

impl Ranks {
    /// Fails unless all ranks have the same `facts`.
    pub(crate) fn compare(&self, facts: &Facts) -> Result<()> {
        let texts: Vec<_> = facts.0.iter().map(|fact| &fact.text[..]).collect();
        let all = self.meet(Purpose::Survey, texts.join("\n").into_bytes())?;
        let Some(rank) = all.iter().position(|other| *other != all[0]) else { return Ok(()) };
        let [first, other] = [0, rank].map(|rank| String::from_utf8_lossy(&all[rank]));
        let mut pairs = facts.0.iter().zip(first.lines().zip(other.lines()));
        let (kind, difference) = match pairs.find(|(_, (first, other))| first != other) {
            Some((Fact { about, kind, .. }, (first, other))) => match first.starts_with(DIGEST) {
                true => (*kind, about.clone()),
                false => (*kind, format!("{about}: {first} and {other}")),
            },
            None => (ErrorKind::InvalidArgument, "the call".to_owned()),
        };
        let message = format!(
            "ranks 0 and {rank} differ in {difference}; all must make the same call, on shares that \
             differ only along their first axis"
        );
        Err(self.failed(Error::new(kind, message)))
    }

    /// The shares of an array of which this rank has one of this `shape`. Those of all ranks must have
    /// been compared.
    pub(crate) fn shares(&self, shape: &[usize]) -> Result<Shares> {
        let mut starts = vec![0];
        for rows in self.gather_numbers(*shape.first().unwrap_or(&1) as u64)? {
            starts.push(starts[starts.len() - 1] + rows as usize);
        }
        Ok(Shares { starts, row: shape.get(1..).map(<[_]>::to_vec) })
    }
}

impl Shares {
    pub(crate) fn rows(&self, rank: usize) -> Range<usize> {
        self.starts[rank]..self.starts[rank + 1]
    }

    pub(crate) fn all_rows(&self) -> usize {
        self.starts[self.starts.len() - 1]
    }

    /// The rank that holds a row.
    pub(crate) fn owner(&self, row: usize) -> usize {
        self.starts.partition_point(|&start| start <= row) - 1
    }

    pub(crate) fn shape(&self, rank: usize) -> Vec<usize> {
        self.row.as_ref().map_or(Vec::new(), |row| [&[self.rows(rank).len()], &row[..]].concat())
    }

    /// The places of a rank's items among all, in row-major order.
    pub(crate) fn items(&self, rank: usize) -> Range<usize> {
        self.starts[rank] * self.row_len()..self.starts[rank + 1] * self.row_len()
    }

    pub(crate) fn all_items(&self) -> usize {
        self.all_rows() * self.row_len()
    }

    pub(crate) fn row_len(&self) -> usize {
        self.row.iter().flatten().product()
    }
}
