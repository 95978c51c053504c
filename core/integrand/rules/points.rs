//! Where quasi-Monte Carlo samples: at scrambles of Sobol's points, which a grid may crowd together
//! where the integrand is large.

use super::sobol::{self, scramble};
use super::unbounded::stretch;
use super::{Settings, table, upload};
use crate::integrand::draft::{Draft, Sample, piece};
use crate::ir::{Binary, Buffer, Scalar, Value};
use crate::view::Inputs;
use crate::{Real, Result, device, elementwise};

/// The scrambles of a [`Sequence`].
pub(super) const REPLICATES: usize = 16;

/// A coordinate's first so many digits choose its bin of a grid.
const BIN_BITS: u32 = 8;
pub(in crate::integrand) const BINS: usize = 1 << BIN_BITS;

/// The edges of one axis's bins, which rise within `[0, 1]`. Each bin gets as many points.
pub(in crate::integrand) type Edges = [f64; BINS + 1];

/// Sobol's points with the keys of their scrambles.
pub(in crate::integrand) struct Sequence {
    axes: usize,
    /// A [`sobol::table`], and then for each axis the key of each replicate.
    words: Vec<u32>,
}

impl Sequence {
    /// Each `stream` of a seed has keys of its own.
    pub(in crate::integrand) fn new(axes: usize, seed: u64, stream: u64) -> Self {
        let (mut words, seed) = (sobol::table(axes), sobol::mix(seed).wrapping_add(stream << 32));
        let keys = 0..(axes * REPLICATES) as u64;
        words.extend(keys.map(|key| sobol::mix(seed.wrapping_add(key)) as u32));
        Self { axes, words }
    }

    /// The bin along an axis of the first replicate's point with this index.
    pub(in crate::integrand) fn bin(&self, axis: usize, index: u32) -> u8 {
        let words = items(index).map(|item| self.words[axis * sobol::WORDS + item as usize]);
        let key = self.words[self.axes * sobol::WORDS + axis * REPLICATES];
        (digits(words, key) >> (32 - BIN_BITS)) as u8
    }
}

/// The tables of a [`Sequence`] and of any grids.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(in crate::integrand) struct Points {
    axes: usize,
    words: Buffer,
    /// For each bin of each axis of each grid: where it starts, what is left past it, and its width.
    grids: Option<Buffer>,
}

/// One point of one replicate. All three are `u32`, and `salt` changes the replicate's keys.
#[derive(Clone, Copy)]
pub(super) struct Draw {
    pub(super) index: Value,
    pub(super) replicate: Value,
    pub(super) salt: Value,
}

/// Where the words of an index's bytes lie among those of an axis.
#[elementwise]
fn items(index: u32) -> [u64; 4] {
    [0u32, 1, 2, 3].map(|byte| u64::from(256 * byte + ((index >> (8 * byte)) & 255)))
}

#[elementwise]
fn digits(words: [u32; 4], key: u32) -> u32 {
    scramble(words[0] ^ words[1] ^ words[2] ^ words[3], key)
}

/// The middle of one of the finest cells of `[0, 1]` for which both `t` and `1 - t` are exact.
#[device]
fn fraction<T: Real>(digits: u32) -> T {
    if T::EPSILON.as_f64() > f64::EPSILON {
        T::of(f64::from(f32::from_bits((digits >> 9) | 0x3f80_0000)))
            - T::of(1.0 - 1.0 / 16_777_216.0)
    } else {
        T::of(f64::from(digits).mul_add(1.0 / 4_294_967_296.0, 0.5 / 4_294_967_296.0))
    }
}

/// A point's coordinate, strictly between the limits, and the stretch there.
#[device]
fn inside<T: Real>(lower: T, upper: T, t: T, rest: T) -> (T, T) {
    let (x, slope) = stretch(lower, upper, t, rest);
    (x.max(lower.next_up()).min(upper.next_down()), slope)
}

#[elementwise]
fn evenly<T: Real>(lower: T, upper: T, digits: u32) -> (T, T) {
    let t = fraction::<T>(digits);
    inside(lower, upper, t, T::ONE - t)
}

/// The same by the grid whose axis has the bins from `first` on.
#[elementwise]
fn by_grid<T: Real>(lower: T, upper: T, digits: u32, first: usize, grids: &[T]) -> (T, T) {
    let bin = 3 * (first + (digits >> (32 - BIN_BITS)) as usize);
    let [start, past, width] = [0, 1, 2].map(|k: usize| grids.get(bin + k).map_or(T::ZERO, |&x| x));
    let t = fraction::<T>(digits << BIN_BITS);
    let (x, slope) = inside(lower, upper, width.mul_add(t, start), width.mul_add(T::ONE - t, past));
    (x, slope * (width * T::of(BINS as f64)))
}

impl Points {
    /// `grids` holds the axes of one grid after another, or none.
    pub(in crate::integrand) fn bind(
        sequence: &Sequence,
        grids: &[&Edges],
        settings: &Settings,
        inputs: &mut Inputs,
    ) -> Result<Self> {
        let words = table(inputs, sequence.words.len(), |k| sequence.words[k])?;
        let bins = grids.iter().flat_map(|edges| edges.windows(2));
        let numbers: Vec<_> =
            bins.flat_map(|bin| [bin[0], 1.0 - bin[1], bin[1] - bin[0]]).collect();
        let grids = (!grids.is_empty()).then(|| upload(inputs, settings.float, &numbers));
        Ok(Self { axes: sequence.axes, words, grids: grids.transpose()? })
    }

    /// A point's coordinate along one of the sequence's axes, as a binary fraction of 32 digits.
    pub(super) fn digits(&self, draft: &mut Draft, draw: Draw, axis: usize) -> Result<Value> {
        let table = draft.table(self.words, "sobol");
        let items = draft.call(items::__kernel(), &[draw.index], &[])?;
        let builder = &mut draft.builder;
        let replicate = builder.cast(draw.replicate, Scalar::U64);
        let mut load = |start: usize, item: Value| {
            let start = builder.index(start);
            let item = builder.binary(Binary::Add, item, start);
            builder.load(Scalar::U32, table.buffer, table.start, item)
        };
        let mut arguments: Vec<_> =
            items.into_iter().map(|item| load(axis * sobol::WORDS, item)).collect();
        let key = load(self.axes * sobol::WORDS + axis * REPLICATES, replicate);
        arguments.push(builder.binary(Binary::Xor, key, draw.salt));
        Ok(draft.call(digits::__kernel(), &arguments, &[])?[0])
    }

    /// The integrand at a point, over the density of points there. `grid` is a `u64`, and counts
    /// only if there are grids.
    pub(super) fn sample(&self, draft: &mut Draft, draw: Draw, grid: Value) -> Result<Sample> {
        let (rank, mut x, mut slopes) = (draft.lower.len(), Vec::new(), Vec::new());
        for axis in 0..rank {
            let digits = self.digits(draft, draw, axis)?;
            let arguments = [draft.lower[axis], draft.upper[axis], digits];
            let placed = match self.grids.map(|grids| draft.table(grids, "grids")) {
                Some(grids) => {
                    let builder = &mut draft.builder;
                    let [each, before] = [rank, axis].map(|axes| builder.index(axes * BINS));
                    let start = builder.binary(Binary::Mul, grid, each);
                    let first = builder.binary(Binary::Add, start, before);
                    let arguments = [&arguments[..], &[first]].concat();
                    draft.call(piece!(draft, by_grid), &arguments, &[grids])?
                }
                None => draft.call(piece!(draft, evenly), &arguments, &[])?,
            };
            x.push(placed[0]);
            slopes.push(placed[1]);
        }
        let mut sample = draft.sample(&x, None);
        for value in &mut sample.values {
            // One slope at a time, since their product alone could overflow.
            *value = slopes.iter().fold(*value, |a, &b| draft.builder.binary(Binary::Mul, a, b));
        }
        Ok(sample)
    }
}
