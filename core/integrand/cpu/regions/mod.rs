//! Adaptive subdivision. A round puts the new regions of all a group's integrals side by side in
//! the lanes, and each run of them is a unit.

mod audit;

use std::ops::Range;

use self::audit::Tree;
use super::fields::Fields;
use super::programs::{Common, compile};
use super::schedule::{Group, Next, Part};
use super::sum::Sum;
use crate::Result;
use crate::cpu::{LANES, Machine, Program, Slot, first_lanes, lanes_of};
use crate::integrand::method::{Audit, Method, Regions};
use crate::ir::{Function, Scalar};

/// A program, and what it reads of an integral's record and of a region's.
struct Stage {
    program: Program,
    integral: Fields,
    region: Fields,
}

pub(super) struct Programs {
    pub(super) common: Common,
    count: Stage,
    first: Stage,
    evaluate: Stage,
    judge: Stage,
    splits: Stage,
    child: Stage,
    audit: Option<audit::Programs>,
    /// An integral's record is its own context, and then its state.
    integral: Fields,
    state: Fields,
    region: Fields,
    summands: Fields,
    totals: Vec<Slot>,
    /// The `u32` that a stage takes or gives: a count of regions, the number of one, or a plea.
    number: Slot,
    added: Slot,
    allowed: Slot,
    /// The `bool` that a stage takes or gives.
    flag: Slot,
    room: usize,
    points: u64,
    lanes: usize,
}

impl Programs {
    pub(super) fn new(method: &Method, scheme: &Regions) -> Result<Self> {
        let mut common = Common::new(method)?;
        let Common { frame, context, own, state, trap, .. } = &mut common;
        let Regions { count, first, evaluate, judge, splits, child, .. } = scheme;
        let cell = frame.varying_like(first, &first.results);
        let kept = frame.varying_like(evaluate, &evaluate.results[..evaluate.results.len() - 1]);
        let totals: Vec<_> = (0..scheme.summands).map(|_| frame.varying(Scalar::F64)).collect();
        let [number, added, allowed] = [(); 3].map(|()| frame.varying(Scalar::U32));
        let (flag, face) = (frame.varying(Scalar::Bool), frame.varying(Scalar::U32));
        let axes = scheme.audit.as_ref().map_or(0, Audit::axes);
        let point: Vec<_> = (0..axes).map(|_| frame.varying(Scalar::F64)).collect();
        let neighbour = if axes > 0 { &kept[..] } else { &[] };
        let neighbour: Vec<_> = neighbour.iter().map(|slot| frame.varying(slot.scalar())).collect();
        let (integral, region) = (Fields::new(&[&own[..], state].concat()), Fields::new(&kept));

        let mut stage = |function: &Function, takes: &[&[Slot]], gives: &[&[Slot]]| -> Result<_> {
            let takes = [&context[..], &takes.concat()].concat();
            let read = read_by(function, &takes);
            let program = compile(frame, function, &[&takes], gives)?;
            Ok(Stage { program, integral: integral.among(&read), region: region.among(&read) })
        };
        let count = stage(count, &[], &[&[number]])?;
        let first = stage(first, &[&[number]], &[&cell])?;
        let evaluate = stage(evaluate, &[&cell], &[&kept, &[*trap]])?;
        let judge = stage(judge, &[state, &totals, &[number, added]], &[state, &[allowed]])?;
        let splits = stage(splits, &[state, &kept], &[&[flag]])?;
        let child = stage(child, &[&kept, &[flag], &[number][..axes.min(1)]], &[&cell])?;
        let mut audit = None;
        if let Some(Audit { probe, plea, fork, reopen }) = &scheme.audit {
            let read = read_by(plea, &[&context[..], state, &kept, &neighbour].concat());
            audit = Some(audit::Programs {
                probe: stage(probe, &[state, &kept, &[face]], &[&point, &[number, flag]])?,
                plea: stage(plea, &[state, &kept, &neighbour, &[face]], &[&[number]])?,
                fork: stage(fork, &[&kept, &[number]], &[&[point[0], face]])?,
                reopen: stage(reopen, &[state], &[state, &[allowed]])?,
                neighbour: Fields::new(&neighbour).among(&read),
                point,
                face,
            });
        }
        let (state, lanes) = (integral.among(state), frame.lanes());
        common.sample_cost = evaluate.program.cost() / scheme.points.max(1);
        Ok(Self {
            common,
            count,
            first,
            evaluate,
            judge,
            splits,
            child,
            audit,
            integral,
            state,
            summands: region.among(&kept[..scheme.summands]),
            region,
            totals,
            number,
            added,
            allowed,
            flag,
            room: scheme.room(),
            points: scheme.points,
            lanes,
        })
    }

    /// The cells in a unit. Both halves of a region are in one, since the first replaces it.
    fn unit_len(&self) -> usize {
        self.lanes.max(2)
    }
}

/// Those of the slots for a function's parameters that it reads.
fn read_by(function: &Function, slots: &[Slot]) -> Vec<Slot> {
    let uses = function.use_counts();
    let read = function.parameters.iter().zip(slots).filter(|(value, _)| uses[value.index()] > 0);
    read.map(|(_, &slot)| slot).collect()
}

#[derive(Default)]
struct Member {
    regions: Vec<u32>,
    tree: Tree,
    /// The number of those, or of the first ones while there are none.
    len: usize,
    /// The regions that are to be split, each with its plea, and how many the rule allows.
    chosen: Vec<(u32, u32)>,
    allowed: usize,
    added: usize,
    samples: u64,
}

/// A region of a member to evaluate: the first cell numbered `from`, or a half of that region.
#[derive(Clone, Copy)]
struct Cell {
    member: u32,
    from: u32,
    to: u32,
    plea: u32,
}

/// A group. Its members are counted from its first integral.
pub(super) struct Run<'a> {
    programs: &'a Programs,
    part: Part<'a>,
    /// Each member's record.
    records: Vec<u32>,
    members: Vec<Member>,
    /// The members to be judged, and those that wait to have regions evaluated.
    due: Vec<usize>,
    waiting: Vec<usize>,
    cells: Vec<Cell>,
    are_first: bool,
    /// The memory of all regions.
    bytes: usize,
    /// The member, the region and the site.
    trap: Option<(usize, u32, u32)>,
}

impl<'a> Run<'a> {
    pub(super) fn new(programs: &'a Programs, part: Part<'a>) -> Self {
        Self {
            programs,
            part,
            records: Vec::new(),
            members: Vec::new(),
            due: Vec::new(),
            waiting: Vec::new(),
            cells: Vec::new(),
            are_first: true,
            bytes: 0,
            trap: None,
        }
    }

    fn record(&self, member: usize) -> &[u32] {
        &self.records[member * self.programs.integral.end..]
    }

    fn region(&self, member: usize, region: u32) -> &[u32] {
        &self.members[member].regions[region as usize * self.programs.region.end..]
    }

    /// All members, as many at a time as there are lanes.
    fn blocks(&self) -> impl Iterator<Item = Range<usize>> + use<> {
        let (len, lanes) = (self.part.integrals.len(), self.programs.lanes);
        (0..len).step_by(lanes).map(move |first| first..len.min(first + lanes))
    }

    fn begin(&mut self, machine: &mut Machine) {
        let (programs, first) = (self.programs, self.part.integrals.start);
        self.records.resize(self.part.integrals.len() * programs.integral.end, 0);
        self.members.resize_with(self.part.integrals.len(), Member::default);
        for mut block in self.blocks() {
            let trap = programs.common.begin(machine, first + block.start..first + block.end);
            if let Some((integral, site)) = trap {
                block.end = integral - first;
                self.trap = Some((block.end, 0, site));
            }
            let starts = block.clone().map(|member| member * programs.integral.end);
            programs.integral.scatter(machine, &mut self.records, starts);
            machine.run(&programs.count.program, first_lanes(block.len()) | 1);
            for (member, &count) in block.zip(machine.row::<u32>(programs.number).iter()) {
                self.members[member].len = count as usize;
                self.members[member].tree =
                    Tree::new(if programs.audit.is_some() { count } else { 0 });
                self.waiting.extend((count > 0).then_some(member));
            }
            if trap.is_some() {
                break;
            }
        }
    }

    /// Judges the members that are due, and keeps those that may go on.
    fn judge(&mut self, machine: &mut Machine) {
        let programs = self.programs;
        let mut sums = vec![Sum::default(); programs.totals.len()];
        let mut due = std::mem::take(&mut self.due);
        for block in due.chunks(programs.lanes) {
            for (lane, &member) in block.iter().enumerate() {
                let member = &self.members[member];
                for region in member.regions.chunks_exact(programs.region.end) {
                    let terms = sums.iter_mut().zip(programs.summands.floats(region));
                    terms.for_each(|(sum, term)| sum.add(term));
                }
                for (&slot, sum) in programs.totals.iter().zip(&mut sums) {
                    machine.row(slot)[lane] = std::mem::take(sum).total();
                }
                machine.row(programs.number)[lane] = member.len as u32;
                machine.row(programs.added)[lane] = member.added as u32;
            }
            self.rule_on(machine, &programs.judge, block);
        }
        if let Some(audit) = &programs.audit {
            let ending = due.iter().copied().filter(|&member| self.members[member].allowed == 0);
            self.audit(machine, audit, &ending.collect::<Vec<_>>());
        }
        due.retain(|&member| {
            let member = &mut self.members[member];
            if member.allowed == 0 {
                self.bytes -= 4 * std::mem::take(member).regions.capacity();
            }
            member.allowed > 0
        });
        self.due = due;
    }

    /// Runs a stage that gives these members a new state, and says how many splits each is allowed.
    fn rule_on(&mut self, machine: &mut Machine, stage: &Stage, block: &[usize]) {
        let programs = self.programs;
        stage.integral.gather(machine, block.iter().map(|&member| self.record(member)));
        machine.run(&stage.program, first_lanes(block.len()));
        let starts = block.iter().map(|&member| member * programs.integral.end);
        programs.state.scatter(machine, &mut self.records, starts);
        for (&member, &allowed) in block.iter().zip(machine.row::<u32>(programs.allowed).iter()) {
            (self.members[member].allowed, self.members[member].added) = (allowed as usize, 0);
        }
    }

    /// Chooses the regions to split. A member with none stays due, to be told so.
    fn choose(&mut self, machine: &mut Machine) {
        let mut due = std::mem::take(&mut self.due);
        let (mut block, mut len) = ([(0, 0); LANES], 0);
        for &member in &due {
            for region in 0..self.members[member].len as u32 {
                block[len] = (member, region);
                len += 1;
                if len == self.programs.lanes {
                    self.choose_among(machine, &block[..std::mem::take(&mut len)]);
                }
            }
        }
        if len > 0 {
            self.choose_among(machine, &block[..len]);
        }
        let has_chosen = |member: &mut usize| !self.members[*member].chosen.is_empty();
        self.waiting.extend(due.extract_if(.., has_chosen));
        self.waiting.sort_unstable();
        self.due = due;
    }

    /// Fills the lanes with what a stage reads of these regions and of their integrals.
    fn gather(&self, machine: &mut Machine, stage: &Stage, block: &[(usize, u32)]) {
        stage.integral.gather(machine, block.iter().map(|&(member, _)| self.record(member)));
        stage.region.gather(machine, block.iter().map(|&(member, at)| self.region(member, at)));
    }

    fn choose_among(&mut self, machine: &mut Machine, block: &[(usize, u32)]) {
        let (programs, lanes) = (self.programs, first_lanes(block.len()));
        self.gather(machine, &programs.splits, block);
        machine.run(&programs.splits.program, lanes);
        let (mut needing, mut pleas) = (machine.mask(programs.flag) & lanes, [0; LANES]);
        if let Some(audit) = &programs.audit {
            for (lane, &(member, region)) in block.iter().enumerate() {
                pleas[lane] = self.members[member].tree.0[region as usize].plea;
                needing |= u64::from(pleas[lane] != 0) << lane;
            }
            if needing != 0 {
                *machine.row(programs.number) = pleas;
                self.gather(machine, &audit.fork, block);
                machine.run(&audit.fork.program, lanes);
            }
        }
        for lane in lanes_of(needing) {
            let (member, region) = (&mut self.members[block[lane].0], block[lane].1);
            if member.chosen.len() < member.allowed.min(programs.room.saturating_sub(member.len)) {
                member.chosen.push((region, pleas[lane]));
                if let Some(audit) = &programs.audit {
                    let place = machine.row(audit.point[0])[lane];
                    member.tree.split(region, place, machine.row(audit.face)[lane]);
                }
            }
        }
    }

    /// Lists the cells of the waiting members that there is memory for. With the worker pool the lowest
    /// always has it, and so ends and frees its own before another can outgrow the share.
    fn admit(&mut self, has_pool: bool) {
        let size = self.programs.region.end;
        let mut is_lowest = self.due.iter().all(|due| Some(due) > self.waiting.first());
        self.waiting.retain(|&number| {
            let (member, is_free) = (&mut self.members[number], has_pool && is_lowest);
            is_lowest = false;
            let (is_first, had) = (member.regions.is_empty(), member.regions.capacity());
            let needed = (member.len + member.chosen.len()) * size;
            let ample = (2 * needed).max(8 * size).min(self.programs.room * size).max(needed);
            let more = if needed > had { ample - had } else { 0 };
            let fits = more == 0 || is_free || self.bytes + 4 * more <= self.part.bytes;
            if !fits || (!self.cells.is_empty() && is_first != self.are_first) {
                return true;
            }
            member.regions.reserve_exact(had + more - member.regions.len());
            member.regions.resize(needed, 0);
            self.bytes += 4 * (member.regions.capacity() - had);

            let (before, len) = (self.cells.len(), member.len as u32);
            let cell = |from, to, plea| Cell { member: number as u32, from, to, plea };
            if is_first {
                self.cells.extend((0..len).map(|k| cell(k, k, 0)));
            }
            for (&(from, plea), to) in member.chosen.iter().zip(len..) {
                self.cells.extend([cell(from, from, plea), cell(from, to, plea)]);
            }
            member.chosen.clear();
            (member.len, member.added) = (needed / size, self.cells.len() - before);
            self.are_first = is_first;
            self.due.push(number);
            false
        });
    }

    fn end(&mut self, machine: &mut Machine) {
        for block in self.blocks() {
            self.programs.integral.gather(machine, block.clone().map(|member| self.record(member)));
            self.programs.common.end(machine, block.len(), &mut self.part.output);
        }
    }

    fn cells_of(&self, unit: usize) -> Range<usize> {
        let len = self.programs.unit_len();
        unit * len..self.cells.len().min((unit + 1) * len)
    }
}

impl Group for Run<'_> {
    const MOST: usize = 4 * LANES;

    fn run_serial(&mut self, machine: &mut Machine, has_pool: bool) -> Next {
        if self.members.is_empty() {
            self.begin(machine);
        }
        if let Some((lowest, ..)) = self.trap {
            self.due.retain(|&member| member < lowest);
            self.waiting.retain(|&member| member < lowest);
            let dropped = self.members[lowest..].iter_mut().map(std::mem::take);
            self.bytes -= dropped.map(|member| 4 * member.regions.capacity()).sum::<usize>();
        }
        self.cells.clear();
        self.judge(machine);
        self.choose(machine);
        self.admit(has_pool);
        if !self.due.is_empty() {
            return Next::Units(self.cells.len().div_ceil(self.programs.unit_len()));
        }
        if !self.waiting.is_empty() {
            return Next::Crowded;
        }
        if self.trap.is_none() {
            self.end(machine);
        }
        Next::Done(self.trap.map(|(member, _, site)| (self.part.integrals.start + member, site)))
    }

    /// For each cell, a region and a trap.
    fn record_size(&self) -> usize {
        self.programs.unit_len() * (self.programs.region.end + 1)
    }

    fn sample(&self, machine: &mut Machine, unit: usize, record: &mut [u32]) {
        let (programs, size) = (self.programs, self.programs.region.end + 1);
        let blocks = self.cells[self.cells_of(unit)].chunks(programs.lanes);
        for (cells, record) in blocks.zip(record.chunks_mut(programs.lanes * size)) {
            let stage = if self.are_first { &programs.first } else { &programs.child };
            let records = cells.iter().map(|cell| self.record(cell.member as usize));
            stage.integral.gather(machine, records.clone());
            let lanes = machine.row(programs.number).iter_mut().zip(cells);
            lanes.for_each(|(lane, cell)| {
                *lane = if self.are_first { cell.from } else { cell.plea }
            });
            if !self.are_first {
                let parents = cells.iter().map(|cell| self.region(cell.member as usize, cell.from));
                stage.region.gather(machine, parents);
                let sides = cells.iter().rev().map(|cell| u64::from(cell.to != cell.from));
                machine.set_mask(programs.flag, sides.fold(0, |mask, side| mask << 1 | side));
            }
            machine.run(&stage.program, first_lanes(cells.len()));
            programs.evaluate.integral.gather(machine, records);
            machine.run(&programs.evaluate.program, first_lanes(cells.len()));
            programs.region.scatter(machine, record, (0..cells.len()).map(|lane| lane * size));
            let traps = record.chunks_exact_mut(size).zip(machine.row(programs.common.trap));
            traps.for_each(|(record, trap)| record[size - 1] = *trap);
        }
    }

    fn absorb(&mut self, unit: usize, record: &[u32]) {
        let size = self.programs.region.end;
        for (cell, record) in self.cells[self.cells_of(unit)].iter().zip(record.chunks(size + 1)) {
            let member = &mut self.members[cell.member as usize];
            member.regions[cell.to as usize * size..][..size].copy_from_slice(&record[..size]);
            member.samples += self.programs.points;
            // A member that has trapped takes part in no later round.
            if record[size] != 0 {
                let trap = (cell.member as usize, cell.to, record[size]);
                self.trap = self.trap.into_iter().chain([trap]).min();
            }
        }
    }

    fn done(&self) -> f64 {
        let part = |member: &Member| match member.len {
            0 => 1.0,
            _ => (member.samples as f64 / self.part.most_samples).min(1.0),
        };
        self.members.iter().map(part).sum()
    }
}
