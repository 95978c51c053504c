//! Where quasi-Monte Carlo samples: at scrambles of Sobol's points, which a grid may crowd together
//! where the integrand is large.

use super::sobol::{self, scramble};
use super::unbounded::stretch;
use super::{Settings, table, upload};
use crate::integrand::piece::call;
use crate::integrand::rule_builder::{RuleBuilder, Sample};
use crate::ir::{Buffer, Operand, Scalar, Table, Value};
use crate::view::Inputs;
use crate::{Element, Real, Result, device, elementwise};

/// The scrambles of a [`Sequence`].
pub(in crate::integrand) const REPLICATES: usize = 16;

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

    /// The coordinate along an axis of a replicate's point with this index.
    pub(in crate::integrand) fn fraction(&self, axis: usize, replicate: usize, index: u32) -> f64 {
        let words = items(index).map(|item| self.words[axis * sobol::WORDS + item as usize]);
        let key = self.words[self.axes * sobol::WORDS + axis * REPLICATES + replicate];
        (f64::from(digits(words, key)) + 0.5) / 4_294_967_296.0
    }

    /// The coordinates of a replicate's first points, one point after another.
    pub(in crate::integrand) fn fractions(
        &self,
        replicate: usize,
        count: usize,
    ) -> impl Iterator<Item = f64> {
        let point =
            move |index| (0..self.axes).map(move |axis| self.fraction(axis, replicate, index));
        (0..count as u32).flat_map(point)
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

/// The grid that places a point, among so many from the `first` on that take turns. All are `u64`.
#[derive(Clone, Copy)]
pub(super) struct Mixture {
    pub(super) first: Value,
    pub(super) count: Value,
    pub(super) chosen: Value,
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

/// Where a point lies along one axis of the unit cube.
#[derive(Clone, Copy, Element)]
pub(super) struct Place<T: Real> {
    pub(super) t: T,
    /// `1 - t`, which has the digits that `t` lacks near 1.
    pub(super) rest: T,
    /// One over the density of points there.
    pub(super) spacing: T,
}

#[elementwise]
fn evenly<T: Real>(digits: u32) -> Place<T> {
    let t = fraction::<T>(digits);
    Place { t, rest: T::ONE - t, spacing: T::ONE }
}

/// One of the three numbers of a bin.
#[device]
fn of_bin<T: Real>(grids: &[T], bin: usize, member: usize) -> T {
    grids.get(3 * bin + member).map_or(T::ZERO, |&number| number)
}

/// The place by the grid whose axis has the bins from `first` on.
#[elementwise]
fn by_grid<T: Real>(digits: u32, first: usize, grids: &[T]) -> Place<T> {
    let bin = first + (digits >> (32 - BIN_BITS)) as usize;
    let [start, past, width] = [0, 1, 2].map(|member: usize| of_bin(grids, bin, member));
    let t = fraction::<T>(digits << BIN_BITS);
    let spacing = width * T::of(BINS as f64);
    Place { t: width.mul_add(t, start), rest: width.mul_add(T::ONE - t, past), spacing }
}

/// How many times as densely such a grid puts its points at a place that another chose.
#[elementwise]
fn density_by<T: Real>(place: Place<T>, first: usize, grids: &[T]) -> T {
    let (is_low, mut bin) = (place.t <= place.rest, first);
    for bit in (0..BIN_BITS).rev() {
        let next = bin + (1 << bit);
        let edge = of_bin(grids, if is_low { next } else { next - 1 }, if is_low { 0 } else { 1 });
        if is_low && edge <= place.t || !is_low && edge >= place.rest {
            bin = next;
        }
    }
    place.spacing / (of_bin(grids, bin, 2) * T::of(BINS as f64))
}

/// A point's coordinate, strictly between the limits, and the length that it stands for.
#[elementwise]
pub(super) fn inside<T: Real>(lower: T, upper: T, place: Place<T>) -> (T, T) {
    let (x, slope) = stretch(lower, upper, place.t, place.rest);
    (x.max(lower.next_up()).min(upper.next_down()), slope * place.spacing)
}

impl Points {
    /// `grids` holds the axes of one grid after another, or none.
    pub(in crate::integrand) fn bind(
        sequence: &Sequence,
        grids: &[Edges],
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
    pub(super) fn digits(&self, rule: &mut RuleBuilder, draw: Draw, axis: usize) -> Result<Value> {
        let table = rule.table(self.words, "sobol");
        let items = call!(rule, items(draw.index))?;
        let mut load = |item| {
            let item = rule.emit(item);
            rule.builder.load(Scalar::U32, table.buffer, table.start, item)
        };
        let words: Vec<_> =
            items.into_iter().map(|item| load(item + axis * sobol::WORDS)).collect();
        let key =
            load(draw.replicate.to(Scalar::U64) + (self.axes * sobol::WORDS + axis * REPLICATES));
        Ok(call!(rule, digits(words, rule.emit(key ^ draw.salt)))?[0])
    }

    /// The integrand at a point, over the density of points there. There is a mixture just if there
    /// are grids.
    pub(super) fn sample(
        &self,
        rule: &mut RuleBuilder,
        draw: Draw,
        mixture: Option<Mixture>,
    ) -> Result<Sample> {
        let grids = self.grids.map(|grids| rule.table(grids, "grids")).zip(mixture);
        let (mut places, mut x, mut factors) = (Vec::new(), Vec::new(), Vec::new());
        for axis in 0..rule.rank {
            let digits = self.digits(rule, draw, axis)?;
            let place = match grids {
                Some((grids, Mixture { chosen, .. })) => {
                    call!(rule, by_grid::<T>(digits, first_bin(rule, chosen, axis), grids))?
                }
                None => call!(rule, evenly::<T>(digits))?,
            };
            let placed = call!(rule, inside::<T>(rule.limits(axis), place))?;
            x.push(placed[0]);
            factors.push(placed[1]);
            places.push(place);
        }
        if let Some((grids, mixture)) = grids {
            factors.push(balance(rule, grids, mixture, &places)?);
        }
        let mut sample = rule.sample(&x, None);
        for value in &mut sample.values {
            // One at a time, since their product alone could overflow.
            *value = factors.iter().fold(*value, |a, &b| rule.emit(a * b));
        }
        Ok(sample)
    }
}

/// The number of the first bin of a grid's axis.
fn first_bin(rule: &mut RuleBuilder, grid: Value, axis: usize) -> Value {
    rule.emit(grid * (rule.rank * BINS) + axis * BINS)
}

/// The chosen grid's density at a point over the mean of all of the mixture's, which is Veach's
/// balance heuristic. By it, whatever any grid samples well is sampled well.
fn balance(
    rule: &mut RuleBuilder,
    grids: Table,
    mixture: Mixture,
    places: &[Vec<Value>],
) -> Result<Value> {
    let Mixture { first, count, chosen } = mixture;
    let (one, others) = (rule.builder.float(rule.float, 1.0), rule.emit(count - 1));
    let total = rule.repeat(others, &[one], |rule, number, total| {
        let grid = rule.emit(first + number);
        let (grid, mut density) = (rule.emit(chosen.at_most(grid).pick(grid + 1, grid)), one);
        for (axis, place) in places.iter().enumerate() {
            let along = call!(rule, density_by::<T>(place, first_bin(rule, grid, axis), grids))?[0];
            density = rule.emit(density * along);
        }
        Ok(vec![rule.emit(total[0] + density)])
    })?;
    Ok(rule.emit(count.to(rule.float) / total[0]))
}
