//! Runs an [`Audit`](crate::integrand::method::Audit): regions plead with their neighbours, which
//! they find by the tree of splits.

use super::{Run, Stage};
use crate::cpu::{Machine, Slot, first_lanes, lanes_of};
use crate::integrand::cpu::fields::Fields;

pub(super) struct Programs {
    pub(super) probe: Stage,
    pub(super) plea: Stage,
    pub(super) fork: Stage,
    pub(super) reopen: Stage,
    /// What `plea` reads of the neighbour's record.
    pub(super) neighbour: Fields,
    /// A probe's point and its face. The first of the former and the latter hold a fork too.
    pub(super) point: Vec<Slot>,
    pub(super) face: Slot,
}

/// A region's part in the tree. The split that appended it has its number.
#[derive(Clone, Copy, Default)]
pub(super) struct Node {
    place: f64,
    axis: u32,
    /// The next split of the lower child and of the upper one, or 0. A first region has just the upper.
    links: [u32; 2],
    /// The link that leads to the region: twice a node's number, and the side.
    hook: u32,
    pub(super) plea: u32,
    has_passed: bool,
}

/// The nodes of an integral, which has none without an audit.
#[derive(Default)]
pub(super) struct Tree(pub(super) Vec<Node>);

impl Tree {
    pub(super) fn new(roots: u32) -> Self {
        Self((0..roots).map(|root| Node { hook: 2 * root + 1, ..Node::default() }).collect())
    }

    /// Splits a region at a fork, and numbers its upper child after all others.
    pub(super) fn split(&mut self, region: u32, place: f64, axis: u32) {
        let (upper, node) = (self.0.len() as u32, &mut self.0[region as usize]);
        let hook = std::mem::replace(&mut node.hook, 2 * upper) as usize;
        (node.plea, node.has_passed) = (0, false);
        self.0[hook / 2].links[hook % 2] = upper;
        self.0.push(Node { place, axis, hook: 2 * upper + 1, ..Node::default() });
    }

    /// The region within a first one that holds a point.
    fn holder(&self, root: u32, point: &[f64]) -> u32 {
        let (mut holder, mut split) = (root, self.0[root as usize].links[1]);
        while split != 0 {
            let node = &self.0[split as usize];
            let is_upper = point[node.axis as usize] > node.place;
            holder = if is_upper { split } else { holder };
            split = node.links[usize::from(is_upper)];
        }
        holder
    }
}

impl Run<'_> {
    /// Audits the members that would end, and reopens those in which a region pleads.
    pub(super) fn audit(&mut self, machine: &mut Machine, audit: &Programs, ending: &[usize]) {
        let mut unheard = Vec::new();
        for &member in ending {
            let nodes = self.members[member].tree.0.iter().zip(0..);
            unheard.extend(nodes.filter(|(node, _)| !node.has_passed).map(|(_, at)| (member, at)));
        }
        let mut reopened = Vec::new();
        for block in unheard.chunks(self.programs.lanes) {
            let pleading = self.plead(machine, audit, block);
            for (lane, &(member, region)) in block.iter().enumerate() {
                self.members[member].tree.0[region as usize].has_passed = pleading >> lane & 1 == 0;
            }
            reopened.extend(lanes_of(pleading).map(|lane| block[lane].0));
        }
        reopened.dedup();
        for block in reopened.chunks(self.programs.lanes) {
            self.rule_on(machine, &audit.reopen, block);
        }
    }

    /// Has each of these regions plead across all its faces, and gives the lanes of those that did.
    fn plead(&mut self, machine: &mut Machine, audit: &Programs, block: &[(usize, u32)]) -> u64 {
        let (programs, lanes, mut pleading) = (self.programs, first_lanes(block.len()), 0);
        self.gather(machine, &audit.probe, block);
        self.gather(machine, &audit.plea, block);
        let (mut holders, mut point) = (block.to_vec(), vec![0.0; audit.point.len()]);
        for face in 0..3 * point.len() as u32 {
            machine.row(audit.face).fill(face);
            machine.run(&audit.probe.program, lanes);
            let sent = machine.mask(programs.flag) & lanes;
            if sent == 0 {
                continue;
            }
            for lane in lanes_of(sent) {
                point
                    .iter_mut()
                    .zip(&audit.point)
                    .for_each(|(x, &slot)| *x = machine.row(slot)[lane]);
                let (member, root) = (block[lane].0, machine.row(programs.number)[lane]);
                holders[lane].1 = self.members[member].tree.holder(root, &point);
            }
            let records = holders.iter().map(|&(member, region)| self.region(member, region));
            audit.neighbour.gather(machine, records);
            machine.run(&audit.plea.program, lanes);
            for lane in lanes_of(sent) {
                let ((member, holder), plea) =
                    (holders[lane], machine.row::<u32>(programs.number)[lane]);
                let node = &mut self.members[member].tree.0[holder as usize];
                node.plea = node.plea.max(plea);
                pleading |= u64::from(plea != 0) << lane;
            }
        }
        pleading
    }
}
