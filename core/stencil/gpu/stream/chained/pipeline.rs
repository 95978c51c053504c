//! When each version of a column arrives as a block walks, and how long it is held.
//!
//! Times count the planes by which something trails the *front* of the walk.

use std::collections::HashMap;

use crate::cuda::writer::Names;
use crate::ir::Scalar;
use crate::stencil::chain::{Chain, Traffic, Variable};
use crate::stencil::gpu::stream::footprint::Footprint;
use crate::stencil::lowered::reach;

/// On the low and the high side of each axis.
pub(super) type Margins = [[usize; 2]; 3];

/// A column as memory has it, or as one level leaves it.
pub(super) struct Version {
    pub(super) name: String,
    pub(super) scalar: Scalar,
    pub(super) load: Option<Load>,
    pub(super) arrives: i32,
    /// The last time at which it is read.
    pub(super) leaves: i32,
    /// How far it must be right beyond the cells that a block writes.
    pub(super) margins: Margins,
}

pub(super) struct Load {
    pub(super) variable: Variable,
    pub(super) condition: Option<usize>,
}

/// A stage in one step.
pub(super) struct Level {
    pub(super) stage: usize,
    pub(super) step: u32,
    pub(super) time: i32,
    /// The version of each field, and of each output.
    pub(super) inputs: Vec<usize>,
    pub(super) outputs: Vec<usize>,
}

pub(super) struct Store {
    /// Its number among the chain's.
    pub(super) column: usize,
    pub(super) version: usize,
    pub(super) condition: Option<usize>,
    /// If so, only the last pass stores it.
    pub(super) is_renamed: bool,
}

/// A pass of `depth` steps.
pub(super) struct Pipeline {
    pub(super) chain: &'static Chain,
    pub(super) depth: u32,
    /// One for each stage.
    pub(super) footprints: Vec<Footprint>,
    pub(super) versions: Vec<Version>,
    pub(super) levels: Vec<Level>,
    pub(super) stores: Vec<Store>,
    /// That of each of the chain's columns, in such a pass.
    pub(super) traffic: Vec<Traffic>,
}

impl Pipeline {
    /// A column is renamed only if many passes follow each other, which `is_carried` says.
    pub(super) fn new(chain: &'static Chain, depth: u32, is_carried: bool) -> Self {
        let footprints = chain.stages.iter().map(|stage| Footprint::of(&stage.lowered)).collect();
        let traffic = chain.columns.iter().map(|stored| match stored.traffic {
            Traffic::Renamed { .. } if depth > 1 || !is_carried => Traffic::Dense,
            own => own,
        });
        let (versions, levels, stores) = Default::default();
        let mut pipeline =
            Self { chain, depth, footprints, versions, levels, stores, traffic: traffic.collect() };
        pipeline.add_levels();
        pipeline.time();
        pipeline
    }

    fn add_levels(&mut self) {
        let (chain, mut names) = (self.chain, Names::default());
        let (mut current, mut loaded) = (HashMap::new(), HashMap::new());
        let mut add = |versions: &mut Vec<Version>, name: &str, scalar, load| {
            let (name, margins) = (names.claim(name), Margins::default());
            versions.push(Version { name, scalar, load, arrives: 0, leaves: 0, margins });
            versions.len() - 1
        };
        let load = |variable| {
            let condition = match chain
                .column_replacing(variable)
                .map(|column| chain.columns[column].traffic)
            {
                Some(Traffic::Sparse { read, .. }) => Some(read),
                _ => None,
            };
            Some(Load { variable, condition })
        };
        let mut last = Vec::new();
        for step in 0..self.depth {
            for (number, stage) in chain.stages.iter().enumerate() {
                let inputs = stage.lowered.fields.iter().map(|field| {
                    let variable = (field.buffer, field.column);
                    current.get(&variable).copied().unwrap_or_else(|| {
                        let new = || {
                            add(
                                &mut self.versions,
                                &field.name,
                                field.column.scalar,
                                load(variable),
                            )
                        };
                        *loaded.entry(variable).or_insert_with(new)
                    })
                });
                let inputs = inputs.collect();
                let made = stage.makes.iter().zip(&stage.lowered.names);
                let outputs: Vec<_> = made
                    .map(|(variable, name)| add(&mut self.versions, name, variable.1.scalar, None))
                    .collect();
                current.extend(stage.makes.iter().copied().zip(outputs.iter().copied()));
                self.levels.push(Level { stage: number, step, time: 0, inputs, outputs });
            }
            let moving = chain
                .columns
                .iter()
                .enumerate()
                .filter(|(_, stored)| stored.traffic != Traffic::Unchanged);
            last = Vec::from_iter(moving.map(|(column, stored)| {
                let new =
                    || add(&mut self.versions, "copied", stored.column.scalar, load(stored.from));
                (
                    column,
                    current
                        .get(&stored.from)
                        .copied()
                        .unwrap_or_else(|| *loaded.entry(stored.from).or_insert_with(new)),
                )
            }));
            current = last
                .iter()
                .filter_map(|&(column, version)| Some((chain.replaced_by(column)?, version)))
                .collect();
        }
        let store = |(column, version): (usize, usize)| {
            let (condition, is_renamed) = match self.traffic[column] {
                Traffic::Sparse { written, .. } => (Some(written), false),
                Traffic::Renamed { written, .. } => (written, true),
                _ => (None, false),
            };
            Store { column, version, condition, is_renamed }
        };
        self.stores = last.into_iter().map(store).collect();
    }

    /// A level runs as early as it can, and a version is loaded as late as it can be.
    fn time(&mut self) {
        let Self { versions, levels, footprints, .. } = self;
        let reach_of = |level: &Level, field: usize| {
            reach(footprints[level.stage].fields[field].iter().copied())
        };
        let mut is_read = vec![false; versions.len()];
        for level in levels.iter_mut() {
            let made = level
                .inputs
                .iter()
                .enumerate()
                .filter(|(_, input)| versions[**input].load.is_none());
            let earliest = made.map(|(field, &input)| {
                versions[input].arrives + reach_of(level, field)[0][1] as i32
            });
            level.time = earliest.max().unwrap_or(0);
            for (field, &input) in level.inputs.iter().enumerate() {
                let (version, [behind, ahead]) = (&mut versions[input], reach_of(level, field)[0]);
                let [newest, oldest] = [level.time - ahead as i32, level.time + behind as i32];
                if version.load.is_some() && !std::mem::replace(&mut is_read[input], true) {
                    (version.arrives, version.leaves) = (newest, oldest);
                }
                (version.arrives, version.leaves) =
                    (version.arrives.min(newest), version.leaves.max(oldest));
            }
            for &output in &level.outputs {
                (versions[output].arrives, versions[output].leaves) = (level.time, level.time);
            }
        }
        for level in levels.iter().rev() {
            let own = widest(level.outputs.iter().map(|&output| versions[output].margins));
            for (field, &input) in level.inputs.iter().enumerate() {
                let reach = reach_of(level, field);
                let needed =
                    [0, 1, 2].map(|axis| [0, 1].map(|side| own[axis][side] + reach[axis][side]));
                versions[input].margins = widest([versions[input].margins, needed]);
            }
        }
    }

    /// How far a level's results are needed.
    pub(super) fn margins_of(&self, level: &Level) -> Margins {
        widest(level.outputs.iter().map(|&output| self.versions[output].margins))
    }

    /// The farthest that any version is needed.
    pub(super) fn margins(&self) -> Margins {
        widest(self.versions.iter().map(|version| version.margins))
    }

    /// The farthest that any one stage reads.
    pub(super) fn reach(&self) -> Margins {
        widest(self.footprints.iter().map(|footprint| footprint.reach))
    }

    /// How far the front starts before the planes that a block writes, and ends after them.
    pub(super) fn ramps(&self) -> [usize; 2] {
        let first =
            self.versions.iter().map(|version| version.margins[0][0] as i32 - version.arrives);
        let last = self
            .versions
            .iter()
            .map(|version| version.arrives)
            .chain(self.levels.iter().map(|level| level.time));
        [first.max(), last.max()].map(|planes| planes.unwrap_or(0).max(0) as usize)
    }

    pub(super) fn loads(&self) -> impl Iterator<Item = (&Version, &Load)> {
        self.versions.iter().filter_map(|version| Some((version, version.load.as_ref()?)))
    }
}

fn widest(all: impl IntoIterator<Item = Margins>) -> Margins {
    let wider = |one: Margins, other: Margins| {
        [0, 1, 2].map(|axis| [0, 1].map(|side| one[axis][side].max(other[axis][side])))
    };
    all.into_iter().fold(Margins::default(), wider)
}
