//! Launches that are queued again and again with the same arguments, as a CUDA graph where the driver has those.

use std::sync::Arc;

use super::driver::{GraphLaunch, GraphNode, LaunchConfig};
use super::{Function, Gpu};
use crate::{Error, Result};

/// One launch.
#[derive(Clone)]
pub(crate) struct Node {
    pub(crate) function: &'static Function,
    pub(crate) config: LaunchConfig,
    pub(crate) arguments: Vec<u64>,
    pub(crate) is_cooperative: bool,
    /// See [`GraphNode::starts_early`].
    pub(crate) starts_early: bool,
}

impl Node {
    /// Queues it by itself.
    pub(crate) fn launch(&self, gpu: &Gpu) -> Result<()> {
        let Self { function, config, ref arguments, .. } = *self;
        if !self.is_cooperative {
            return gpu.launch(function, config, arguments);
        }
        let refused =
            || Error::internal("the GPU refuses a cooperative launch that it took before");
        gpu.launch_cooperative(function, config, arguments)?.then_some(()).ok_or_else(refused)
    }

    /// Tells `explain` that a graph has run it so many `times`.
    pub(crate) fn explain(&self, times: usize) {
        self.function.explain(self.config, times as u64);
    }
}

/// Whoever launches it must hold all the memory that its nodes name.
pub(crate) struct Graph {
    launch: GraphLaunch,
    /// The driver must outlive that.
    _gpu: Arc<Gpu>,
}

impl Graph {
    /// See [`Driver::build_graph`](super::driver::Driver::build_graph).
    pub(crate) fn new<'a>(
        gpu: &Arc<Gpu>,
        steps: impl Iterator<Item = &'a Vec<Node>>,
        is_loop: bool,
    ) -> Result<Option<Self>> {
        let for_driver = |node: &'a Node| GraphNode {
            function: node.function.handle,
            launch: node.config,
            arguments: &node.arguments,
            is_cooperative: node.is_cooperative && node.config.blocks > 1,
            starts_early: node.starts_early,
        };
        let steps: Vec<Vec<_>> = steps.map(|step| step.iter().map(for_driver).collect()).collect();
        let launch = gpu.driver.build_graph(&steps, is_loop)?;
        Ok(launch.map(|launch| Self { launch, _gpu: Arc::clone(gpu) }))
    }

    pub(crate) fn launch(&self) -> Result<()> {
        (self.launch)()
    }
}
