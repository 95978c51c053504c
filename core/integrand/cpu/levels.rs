//! Sums over points, one level after another, for a *block* of integrals with a lane each.
//!
//! A long level has its points in the lanes, and is cut into *leaves*, which are the units. A short
//! one is summed point by point, with either points or integrals in the lanes.

use std::ops::Range;

use super::fields::{read_wide, write_wide};
use super::programs::{Common, Trap, compile, hoisted};
use super::schedule::{Group, Next, Part};
use super::sum::{Sum, fold, widened};
use super::term::{Counter, accumulating, negations};
use crate::Result;
use crate::cpu::{LANES, Machine, Program, Slot, first_lanes, lanes_of};
use crate::integrand::method::{Levels, Method};
use crate::ir::passes::{self, Axes, Dependence};
use crate::ir::{Builder, Constant, Function, Scalar, Value};

/// The most points in a short level.
const SHORT: u32 = 96;

/// The terms that a lane adds in their own type within a leaf, if the time they take is bounded.
const LEAF_RUNS: usize = 8;

/// The same in `f64`, which has the digits to spare.
const WIDE_LEAF_RUNS: usize = 32;

pub(super) struct Programs {
    pub(super) common: Common,
    /// `(context, state) -> points`.
    count: Program,
    /// `(context, state) -> level`, which is all that a term needs of them.
    enter: Program,
    /// `(short_level, k) -> (terms, trap)`.
    short: Program,
    /// `(long_level, k, terms) -> (terms + those at k, trap)`.
    long: Program,
    /// `(context, state, totals, is_live) -> state`, which stays in other lanes.
    judge: Program,
    points: Slot,
    level: Vec<Slot>,
    short_level: Vec<Slot>,
    long_level: Vec<Slot>,
    /// The counter's value at each point.
    k: Slot,
    counter: Counter,
    terms: Vec<Slot>,
    totals: Vec<Slot>,
    is_live: Slot,
    /// What a block keeps on its machine.
    kept: Vec<Slot>,
    can_trap: bool,
    lanes: usize,
    /// The points in a leaf.
    leaf: usize,
}

impl Programs {
    pub(super) fn new(method: &Method, scheme: &Levels) -> Result<Self> {
        let mut common = Common::new(method)?;
        let Common { frame, context, own, state, trap, .. } = &mut common;
        let (whole, can_trap) = (&scheme.term, !method.traps.is_empty());
        let (known, k_value) = whole.parameters.split_at(whole.parameters.len() - 1);
        let is_shared = |at: usize| context.get(at).is_some_and(|slot| !own.contains(slot));
        let (shared_values, shared): (Vec<Value>, Vec<Slot>) =
            (0..known.len()).filter(|&at| is_shared(at)).map(|at| (known[at], context[at])).unzip();
        let axes = (0..known.len()).map(|at| Axes::from(!is_shared(at)));
        let dependence = Dependence::of_values(whole, &axes.chain([3]).collect::<Vec<_>>());
        let mut values = hoisted(whole, &dependence, |axes| axes < 2, 1);
        values.extend(negations(whole, &values));
        let counter = Counter::of(whole, k_value[0]);
        let summands = whole.results.len() - 1;
        let term = passes::slice(
            whole,
            &[&shared_values, &values[..], &[counter.value]].concat(),
            &whole.results[..summands + usize::from(can_trap)],
        );

        let [level, short_level] = [(); 2].map(|()| frame.varying_like(whole, &values));
        let long_level = frame.uniform_like(whole, &values);
        let terms = frame.varying_like(whole, &whole.results[..summands]);
        let totals: Vec<_> = terms.iter().map(|_| frame.varying(Scalar::F64)).collect();
        let [points, k, is_live] =
            [Scalar::U32, Scalar::U32, Scalar::Bool].map(|scalar| frame.varying(scalar));
        let trap = &[*trap][..usize::from(can_trap)];

        let count = compile(frame, &scheme.count, &[context, state], &[&[points]])?;
        let enter = passes::slice(whole, known, &values);
        let enter = compile(frame, &enter, &[context, state], &[&level])?;
        let short = compile(frame, &term, &[&shared, &short_level, &[k]], &[&terms, trap])?;
        let long = accumulating(&term, summands);
        let long = compile(frame, &long, &[&shared, &long_level, &[k], &terms], &[&terms, trap])?;
        let judge = masked(&scheme.judge, context.len());
        let judge = compile(frame, &judge, &[context, state, &totals, &[is_live]], &[state])?;
        let (kept, lanes) = ([&own[..], state].concat(), frame.lanes());
        let is_wide = terms.iter().all(|slot| slot.scalar() == Scalar::F64);
        let runs = if is_wide { WIDE_LEAF_RUNS } else { LEAF_RUNS };
        common.sample_cost = long.cost();
        Ok(Self {
            common,
            count,
            enter,
            short,
            long,
            judge,
            points,
            level,
            short_level,
            long_level,
            k,
            counter,
            terms,
            totals,
            is_live,
            kept,
            can_trap,
            lanes,
            leaf: lanes * if term.cost().is_guess { 1 } else { runs },
        })
    }

    fn count_from(&self, machine: &mut Machine, first: u32) {
        machine.set_counts(self.k, self.counter.at(first), self.counter.step);
    }

    /// Runs a program that samples, and gives its lowest trap.
    #[inline]
    fn sample(&self, machine: &mut Machine, program: &Program, lanes: u64) -> Option<(usize, u32)> {
        machine.run(program, lanes);
        if self.can_trap { machine.first_nonzero(self.common.trap, lanes) } else { None }
    }

    /// Writes the total of each summand over the points of a leaf, or gives the site of a trap.
    fn sum_leaf(&self, machine: &mut Machine, leaf: Range<usize>, sums: &mut [u32]) -> Option<u32> {
        let mut first = leaf.start;
        sums.fill(0);
        // The last run is summed apart, since its other lanes hold anything.
        for (runs, width) in [(leaf.len() / self.lanes, self.lanes), (1, leaf.len() % self.lanes)] {
            if runs * width == 0 {
                continue;
            }
            self.terms.iter().for_each(|&slot| machine.set(slot, Constant::zero(slot.scalar())));
            for _ in 0..runs {
                self.count_from(machine, first as u32);
                first += width;
                if let Some((_, site)) = self.sample(machine, &self.long, first_lanes(width)) {
                    return Some(site);
                }
            }
            for (&slot, sum) in self.terms.iter().zip(sums.chunks_exact_mut(2)) {
                let mut lanes = widened(machine, slot);
                lanes[width..].fill(0.0);
                write_wide(sum, 0, (f64::from_bits(read_wide(sum, 0)) + fold(lanes)).to_bits());
            }
        }
        None
    }
}

/// `judge`, which keeps the state that follows its `context` unless one more parameter holds.
fn masked(judge: &Function, context: usize) -> Function {
    let mut builder = Builder::default();
    let arguments = builder.parameters_like(judge, &judge.parameters);
    let is_live = builder.parameter(Scalar::Bool);
    let results = builder.call(judge, &arguments).into_iter().zip(&arguments[context..]);
    let results = results.map(|(new, &old)| builder.select(is_live, new, old)).collect();
    builder.finish(results)
}

/// A long level of one integral.
struct Long {
    lane: usize,
    first_unit: usize,
}

/// A group, which works through its integrals a block at a time.
pub(super) struct Run<'a> {
    programs: &'a Programs,
    part: Part<'a>,
    block: Range<usize>,
    /// The lanes that are in a level.
    live: u64,
    points: [u32; LANES],
    /// For each summand.
    sums: Vec<[Sum; LANES]>,
    longs: Vec<Long>,
    /// The programs's `level` for each of those.
    levels: Vec<Constant>,
    /// About how many samples the block has taken.
    samples: u64,
    saved: Vec<u64>,
    trap: Option<Trap>,
}

impl<'a> Run<'a> {
    pub(super) fn new(programs: &'a Programs, part: Part<'a>) -> Self {
        Self {
            programs,
            block: part.integrals.start..part.integrals.start,
            part,
            live: 0,
            points: [0; LANES],
            sums: Vec::new(),
            longs: Vec::new(),
            levels: Vec::new(),
            samples: 0,
            saved: Vec::new(),
            trap: None,
        }
    }

    /// Only lower integrals matter after a trap.
    fn fail(&mut self, lane: usize, site: u32) {
        self.trap = Some((self.block.start + lane, site));
        self.live &= first_lanes(lane);
    }

    /// The live lanes with more than `k` points.
    fn beyond(&self, k: u32) -> u64 {
        let bits = self.points.iter().rev().map(|&points| u64::from(points > k));
        self.live & bits.fold(0, |mask, bit| mask << 1 | bit)
    }

    fn judge(&mut self, machine: &mut Machine) {
        for (&slot, sums) in self.programs.totals.iter().zip(&self.sums) {
            machine.row(slot).iter_mut().zip(sums).for_each(|(lane, sum)| *lane = sum.total());
        }
        machine.set_mask(self.programs.is_live, self.live);
        machine.run(&self.programs.judge, self.live);
    }

    /// Sums the short levels, and gives the number of leaves in the long ones.
    fn enter(&mut self, machine: &mut Machine) -> usize {
        let programs = self.programs;
        machine.run(&programs.enter, self.live);
        self.sums.clear();
        self.sums.resize(programs.terms.len(), [Sum::default(); LANES]);
        let short = self.live & !self.beyond(SHORT);
        let counts = lanes_of(short).map(|lane| self.points[lane]);
        let (least, most) = counts.fold((SHORT, 0), |(a, b), count| (a.min(count), b.max(count)));
        // Both ways run one program and add in one order, so they give the same bits.
        if most < 2 * short.count_ones() {
            self.sum_across(machine, short, least..most);
        } else {
            lanes_of(short).for_each(|lane| self.sum_along(machine, lane));
        }

        self.longs.clear();
        self.levels.clear();
        let mut units = 0;
        for lane in lanes_of(self.live & !short) {
            self.longs.push(Long { lane, first_unit: units });
            self.levels.extend(programs.level.iter().map(|&slot| machine.get(slot, lane)));
            units += (self.points[lane] as usize).div_ceil(programs.leaf);
        }
        units
    }

    /// With an integral in each of the lanes `short`, whose counts span `counts`.
    fn sum_across(&mut self, machine: &mut Machine, short: u64, counts: Range<u32>) {
        let programs = self.programs;
        machine.copy(&programs.level, &programs.short_level);
        for k in 0..counts.end {
            let lanes = short & if k < counts.start { self.live } else { self.beyond(k) };
            if lanes == 0 {
                break;
            }
            machine.row(programs.k).fill(programs.counter.at(k));
            if let Some((lane, site)) = programs.sample(machine, &programs.short, lanes) {
                self.fail(lane, site);
            }
            for (&slot, sums) in programs.terms.iter().zip(&mut self.sums) {
                let mut terms = widened(machine, slot);
                lanes_of(!lanes).for_each(|lane| terms[lane] = 0.0);
                sums.iter_mut().zip(terms).for_each(|(sum, term)| sum.add(term));
            }
        }
    }

    /// With the points of one integral in the lanes.
    fn sum_along(&mut self, machine: &mut Machine, lane: usize) {
        let (programs, points) = (self.programs, self.points[lane] as usize);
        if self.live >> lane & 1 == 0 {
            return;
        }
        for (&from, &to) in programs.level.iter().zip(&programs.short_level) {
            machine.set(to, machine.get(from, lane));
        }
        for first in (0..points).step_by(programs.lanes) {
            let width = programs.lanes.min(points - first);
            programs.count_from(machine, first as u32);
            if let Some((_, site)) = programs.sample(machine, &programs.short, first_lanes(width)) {
                return self.fail(lane, site);
            }
            for (&slot, sums) in programs.terms.iter().zip(&mut self.sums) {
                widened(machine, slot)[..width].iter().for_each(|&term| sums[lane].add(term));
            }
        }
    }

    /// The place in `longs` of the level that a unit belongs to.
    fn long_of(&self, unit: usize) -> usize {
        self.longs.partition_point(|long| long.first_unit <= unit) - 1
    }
}

impl Group for Run<'_> {
    const MOST: usize = 16 * LANES;

    fn run_serial(&mut self, machine: &mut Machine, _: bool) -> Next {
        let programs = self.programs;
        if self.live != 0 {
            self.judge(machine);
        } else if self.trap.is_some() || self.block.end == self.part.integrals.end {
            return Next::Done(self.trap);
        } else {
            self.block =
                self.block.end..self.part.integrals.end.min(self.block.end + programs.lanes);
            (self.live, self.samples) = (first_lanes(self.block.len()), 0);
            if let Some((integral, site)) = programs.common.begin(machine, self.block.clone()) {
                self.fail(integral - self.block.start, site);
            }
        }
        if self.live != 0 {
            machine.run(&programs.count, self.live);
            self.points = *machine.row(programs.points);
            self.live = self.beyond(0);
        }
        if self.live != 0 {
            return Next::Units(self.enter(machine));
        }
        if self.trap.is_none() {
            programs.common.end(machine, self.block.len(), &mut self.part.output);
        }
        Next::Units(0)
    }

    /// A trap, and then a total for each summand.
    fn record_size(&self) -> usize {
        1 + 2 * self.programs.terms.len()
    }

    fn sample(&self, machine: &mut Machine, unit: usize, record: &mut [u32]) {
        let (programs, at) = (self.programs, self.long_of(unit));
        let Long { lane, first_unit } = self.longs[at];
        if self.live >> lane & 1 == 0 {
            return;
        }
        let level = programs.long_level.iter().zip(&self.levels[at * programs.level.len()..]);
        level.for_each(|(&slot, &value)| machine.set(slot, value));
        let first = (unit - first_unit) * programs.leaf;
        let leaf = first..(first + programs.leaf).min(self.points[lane] as usize);
        record[0] = programs.sum_leaf(machine, leaf, &mut record[1..]).unwrap_or(0);
    }

    fn absorb(&mut self, unit: usize, record: &[u32]) {
        let lane = self.longs[self.long_of(unit)].lane;
        if self.live >> lane & 1 == 0 {
            return;
        }
        if record[0] != 0 {
            return self.fail(lane, record[0]);
        }
        self.samples += self.programs.leaf as u64;
        for (sums, total) in self.sums.iter_mut().zip(record[1..].chunks_exact(2)) {
            sums[lane].add(f64::from_bits(read_wide(total, 0)));
        }
    }

    fn done(&self) -> f64 {
        let len = self.block.len() as f64;
        let ended = len - f64::from(self.live.count_ones());
        let sampled = self.samples as f64 / self.part.most_samples;
        (self.block.start - self.part.integrals.start) as f64 + sampled.clamp(ended, len)
    }

    fn suspend(&mut self, machine: &Machine) {
        self.saved.resize(self.programs.kept.iter().map(|slot| slot.size()).sum(), 0);
        machine.save(&self.programs.kept, &mut self.saved);
    }

    fn resume(&self, machine: &mut Machine) {
        if self.live != 0 {
            machine.restore(&self.programs.kept, &self.saved);
        }
    }
}
