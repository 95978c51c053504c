//! The module of `templates/tree/`, which serves every kernel with the same types.

use std::collections::HashMap;

use tera::context;

use super::super::{self as engine, Space};
use crate::cuda::{Memory, template};
use crate::exec::{Code, Source, kernel_args};
use crate::ir::Scalar;
use crate::storage::Storage;
use crate::{Device, Result};

const TEMPLATE: &str = concat!(
    template::text!("tree/boxes.cu"),
    template::text!("tree/grow.cu"),
    template::text!("tree/walk.cu"),
    template::text!("tree/proxies.cu"),
    template::text!("tree/sample.cu"),
);

pub(crate) const LIST: &str = template::text!("tree/list.cu");

/// The threads of a block that is more than a warp.
pub(crate) const THREADS: usize = 128;

const ENTRIES: &[&str] = &[
    "plant",
    "bound_centres",
    "bound_items",
    "key",
    "split",
    "enclose",
    "permute",
    "walk",
    "join",
    "place_proxies",
    "spread",
    "descend",
    "deliver",
    "total",
    "pick",
];

kernel_args! {
    #[derive(Clone, Copy, Default)]
    pub(crate) struct Columns {
        base: u64 as "Real*",
        stride: usize,
    }

    #[derive(Default)]
    pub(super) struct Generation {
        boxes: u64 as "Box*",
        first: usize,
        count: usize,
    }

    pub(super) struct Growth<'a> {
        generation: Generation,
        /// By index.
        places: Columns,
        /// Null until the first sort.
        order: Option<&'a Memory> as "const u32*",
        keys: Option<&'a Memory> as "u32*",
        /// Null in the first round.
        leaf_starts: Option<&'a Memory> as "u32*",
        counters: &'a Memory as "u64*",
        len: usize,
        leaf: usize,
        has_extent: bool,
        /// 0 for no proxies.
        decay: f64,
        /// Whether these boxes' keys were made for them.
        is_first: bool,
    }

    pub(super) struct Permutation {
        order: u64 as "const u32*",
        /// Null to invert the order.
        from: u64 as "const u32*",
        to: u64 as "u32*",
        len: usize,
    }

    pub(super) struct Walk<'a> {
        targets: Generation,
        sources: &'a Memory as "const Box*",
        /// For each target box, that of its proxies and that of its items.
        lists: &'a Memory as "List*",
        /// For each target box.
        pending: &'a Memory as "Pending*",
        counters: &'a Memory as "u64*",
        /// Where this generation's lists go, or null to count.
        ranges: Option<&'a Memory> as "Range*",
        /// Where its pending boxes go.
        left: Option<&'a Memory> as "u32*",
    }

    pub(crate) struct Join {
        /// Those with several groups.
        tasks: u64 as "const Task*",
        channels: Columns,
        count: usize,
    }

    #[derive(Default)]
    pub(super) struct Transfer {
        generation: Generation,
        points: Columns,
        /// Weights or channels, and how many columns they have.
        values: Columns,
        columns: usize,
        /// Of the items.
        len: usize,
        order: u64 as "const u32*",
        /// By index.
        tails: u64 as "float*",
        /// Of each channel, in a tail.
        scales: u64 as "const double*",
    }

    #[derive(Default)]
    pub(super) struct Survey {
        energies: u64 as "const double*",
        tails: u64 as "const float*",
        len: usize,
        /// The targets of a warp, and its three totals.
        share: usize,
        totals: u64 as "double*",
        uniform: f64,
        energy: f64,
        not_finite: f64,
        tail: f64,
        picks: u64 as "Pick*",
        room: usize,
        count: u64 as "u64*",
    }
}

pub(crate) fn source(space: Space) -> Result<String> {
    let name = |scalar| if scalar == Scalar::F32 { "float" } else { "double" };
    let literal = |value: f64| format!("{value:?}");
    let params = context! {
        real => &name(space.real),
        position => &name(space.position),
        dimensions => &space.dimensions,
        most_nodes => &engine::MOST_NODES,
        opening => &literal(engine::OPENING),
        least_reach => &literal(engine::LEAST_REACH),
        crowd => &engine::CROWD,
        bare_source_weight => &literal(engine::BARE_SOURCE_WEIGHT),
        thinnest => &literal(engine::THINNEST),
        list => &LIST,
        members => &HashMap::from([
            ("columns", Columns::members()),
            ("generation", Generation::members()),
            ("growth", Growth::members()),
            ("permutation", Permutation::members()),
            ("walk", Walk::members()),
            ("join", Join::members()),
            ("transfer", Transfer::members()),
            ("survey", Survey::members()),
        ]),
    };
    template::render(TEMPLATE, &params)
}

#[derive(Clone, Copy)]
pub(crate) struct Kernels {
    pub(crate) code: &'static Code,
    pub(crate) space: Space,
}

impl Kernels {
    pub(super) fn load(device: &Device, space: Space) -> Result<Self> {
        let code = Code::load(device, space, || {
            Ok(Source { name: "tree", entries: ENTRIES, text: source(space)? })
        })?;
        Ok(Self { code, space })
    }

    /// Those of `array` from the `first` on.
    pub(crate) fn columns(&self, array: &Storage, first: usize) -> Columns {
        let offset = first * array.column_stride() * self.space.real.bytes();
        Columns { base: array.pointer() + offset as u64, stride: array.column_stride() }
    }
}
