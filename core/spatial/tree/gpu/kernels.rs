//! The module of `templates/tree/`, which serves every kernel with the same types.

use std::sync::{Arc, LazyLock};

use serde::Serialize;

use super::super::engine::{self, Space};
use crate::Result;
use crate::cuda::{Gpu, Launch, Module, template};
use crate::ir::Scalar;
use crate::memo::Memo;

const TEMPLATE: &str = concat!(
    include_str!("../../../../templates/tree/boxes.cu"),
    include_str!("../../../../templates/tree/grow.cu"),
    include_str!("../../../../templates/tree/walk.cu"),
    include_str!("../../../../templates/tree/proxies.cu"),
    include_str!("../../../../templates/tree/sample.cu"),
);

pub(super) const LIST: &str = include_str!("../../../../templates/tree/list.cu");

/// The threads of a block that is more than a warp.
pub(super) const THREADS: usize = 128;

macro_rules! entries {
    ($($entry:ident = $name:literal,)*) => {
        #[derive(Clone, Copy)]
        pub(super) enum Entry {
            $($entry),*
        }

        const ENTRIES: &[&str] = &[$($name),*];
    };
}

entries! {
    Plant = "tree_plant",
    BoundCentres = "tree_bound_centres",
    BoundItems = "tree_bound_items",
    Key = "tree_key",
    Split = "tree_split",
    Enclose = "tree_enclose",
    Permute = "tree_permute",
    Walk = "tree_walk",
    Join = "tree_join",
    PlaceProxies = "tree_place_proxies",
    Spread = "tree_spread",
    Descend = "tree_descend",
    Deliver = "tree_deliver",
    Total = "tree_total",
    Pick = "tree_pick",
}

/// The placeholders of `boxes.cu`, and that of `walk.cu`.
#[derive(Serialize)]
struct Holes {
    real: &'static str,
    position: &'static str,
    dimensions: usize,
    most_nodes: usize,
    opening: String,
    least_reach: String,
    bare_source_weight: String,
    thinnest: String,
    list: &'static str,
}

pub(super) fn source(space: Space) -> Result<String> {
    let name = |scalar| if scalar == Scalar::F32 { "float" } else { "double" };
    let literal = |value: f64| format!("{value:?}");
    let holes = Holes {
        real: name(space.real),
        position: name(space.position),
        dimensions: space.dimensions,
        most_nodes: engine::MOST_NODES,
        opening: literal(engine::OPENING),
        least_reach: literal(engine::LEAST_REACH),
        bare_source_weight: literal(engine::BARE_SOURCE_WEIGHT),
        thinnest: literal(engine::THINNEST),
        list: LIST,
    };
    template::render(TEMPLATE, &holes)
}

pub(super) struct Kernels {
    gpu: Arc<Gpu>,
    module: Arc<Module>,
}

impl Kernels {
    pub(super) fn load(gpu: &Arc<Gpu>, space: Space) -> Result<Self> {
        static MODULES: LazyLock<Memo<(u64, Space), Module>> = LazyLock::new(Memo::default);
        let load = |_: &_| gpu.load("tree", &source(space)?, ENTRIES);
        Ok(Self { module: MODULES.get((gpu.id(), space), load)?, gpu: Arc::clone(gpu) })
    }

    /// Queues an entry with a thread for each of `count` things.
    pub(super) fn threads(&self, entry: Entry, count: usize, words: &[u64]) -> Result<()> {
        self.blocks(entry, count.div_ceil(THREADS), THREADS, words)
    }

    /// Queues an entry with a block of `threads` for each of `count` things.
    pub(super) fn blocks(
        &self,
        entry: Entry,
        count: usize,
        threads: usize,
        words: &[u64],
    ) -> Result<()> {
        let launch = Launch { blocks: count as u32, threads: threads as u32, shared_bytes: 0 };
        self.gpu.launch(&self.module, entry as usize, launch, words)
    }
}
