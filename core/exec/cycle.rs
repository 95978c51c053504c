//! Replays steps of a loop from what they queued.

use std::sync::Arc;

use super::counter::{self, Counter};
use super::{Code, Source};
use crate::cuda::graph::{Graph, Node};
use crate::cuda::log::Command;
use crate::cuda::parts::{Joined, THREADS};
use crate::cuda::{Gpu, LaunchConfig, Memory};
use crate::{Device, Result};

/// The launches that make up for the gap between two graphs.
const ENOUGH_NODES: usize = 32;

/// Steps that leave every array at the address where they found it, so that they can follow themselves.
/// Whoever runs them must hold all the memory that they name.
pub(crate) struct Cycle {
    gpu: Arc<Gpu>,
    steps: Vec<Vec<Node>>,
    /// Without it, the steps are launched one by one.
    graph: Result<Graph, String>,
    /// The same several times over, to have [`ENOUGH_NODES`].
    unrolled: Option<Graph>,
    /// What the steps wrote from the host.
    _written: Vec<Memory>,
}

impl Cycle {
    /// With a `counter` the steps make a loop, which that ends.
    pub(crate) fn new(
        device: &Device,
        logged: &[Vec<Command>],
        counter: Option<&Counter>,
    ) -> Result<Self> {
        let (gpu, mut written) = (Arc::clone(device.gpu()?), Vec::new());
        let steps = logged.iter().map(|commands| nodes(device, commands, &mut written));
        let steps = steps.collect::<Result<Vec<_>>>()?;
        let graph = match counter {
            Some(counter) if !counter.is_conditional => Ok(None),
            _ => Graph::new(&gpu, steps.iter(), counter.is_some()),
        };
        let graph = match graph {
            Ok(Some(graph)) => Ok(graph),
            Ok(None) if counter.is_some() => Err("the driver has no conditional graphs".to_owned()),
            Ok(None) => Err("the driver has no graphs".to_owned()),
            Err(error) => Err(error.to_string()),
        };
        Ok(Self { gpu, steps, graph, unrolled: None, _written: written })
    }

    pub(crate) fn steps(&self) -> usize {
        self.steps.len()
    }

    /// How it runs, as the end of a sentence that begins "the body is".
    pub(crate) fn manner(&self) -> String {
        let launches = self.steps.iter().map(Vec::len).max().unwrap_or(0);
        let each =
            format!("with {launches} launch{} a step", if launches == 1 { "" } else { "es" });
        match &self.graph {
            Ok(_) => format!("replayed as a CUDA graph, {each}"),
            Err(why) => format!("replayed from a log {each}, and not as a graph, since {why}"),
        }
    }

    /// Queues whole cycles: enough for the `wanted` steps, but no more than `most` steps. Gives the steps.
    pub(crate) fn run(&mut self, wanted: usize, most: usize) -> Result<usize> {
        let cycles = wanted.div_ceil(self.steps()).min(most / self.steps());
        let Ok(graph) = &self.graph else {
            let mut nodes = (0..cycles).flat_map(|_| self.steps.iter().flatten());
            return nodes
                .try_for_each(|node| node.launch(&self.gpu))
                .map(|()| cycles * self.steps());
        };
        let times = ENOUGH_NODES.div_ceil(self.steps.iter().map(Vec::len).sum::<usize>().max(1));
        let mut left = cycles;
        if self.unrolled.is_none() && times > 1 && cycles >= 4 * times {
            // These keep the GPU busy while the longer graph is built. Without that, the first serves on.
            (0..2 * times).try_for_each(|_| graph.launch())?;
            left -= 2 * times;
            let steps = self.steps.iter().cycle().take(times * self.steps());
            self.unrolled = Graph::new(&self.gpu, steps, false).unwrap_or(None);
        }
        if let Some(unrolled) = &self.unrolled {
            (0..left / times).try_for_each(|_| unrolled.launch())?;
            left %= times;
        }
        (0..left).try_for_each(|_| graph.launch())?;
        self.explain(cycles * self.steps());
        Ok(cycles * self.steps())
    }

    /// The same for a loop, and waits for it. Its `counter` may end it after any step. Also gives whether its flag did,
    /// or `None` if nothing did.
    pub(crate) fn run_until(
        &self,
        counter: &Counter,
        wanted: usize,
        most: usize,
    ) -> Result<(usize, Option<bool>)> {
        let allowed = wanted.div_ceil(self.steps()).min(most / self.steps()) * self.steps();
        counter.allow(allowed as u64)?;
        if let Ok(graph) = &self.graph {
            graph.launch()?;
        } else {
            for step in self.steps.iter().cycle() {
                step.iter().try_for_each(|node| node.launch(&self.gpu))?;
                if !counter.status()?.goes_on {
                    break;
                }
            }
        }
        let status = counter.status()?;
        let taken = allowed - status.left as usize;
        self.explain(if self.graph.is_ok() { taken } else { 0 });
        Ok((taken, (status.is_done || taken < allowed).then_some(status.is_done)))
    }

    /// Tells `explain` of so many `steps` in graphs.
    fn explain(&self, steps: usize) {
        for (number, nodes) in self.steps.iter().enumerate().take(steps) {
            nodes.iter().for_each(|node| node.explain((steps - number).div_ceil(self.steps())));
        }
    }
}

/// The kernels that do what the `commands` did. Even a part that is alone becomes a joined kernel, which starts early.
fn nodes(device: &Device, commands: &[Command], written: &mut Vec<Memory>) -> Result<Vec<Node>> {
    let (mut nodes, mut rest) = (Vec::new(), commands);
    while let Some(command) = rest.first() {
        let mut joined = Joined::default();
        let joins = |command| match command {
            &Command::Launch(ref node, Some(ref part)) => joined.add(part, &node.arguments),
            _ => false,
        };
        let count = rest.iter().map(joins).take_while(|&is_added| is_added).count();
        nodes.push(match *command {
            _ if count > 0 => joined_node(device, joined)?,
            Command::Launch(ref node, _) => node.clone(),
            Command::Copy { to, from, bytes } => counter::copy(device, to, from, bytes)?.node()?,
            Command::Write { to, ref bytes } => {
                let from = written.push_mut(device.scratch_of(bytes)?).address();
                counter::copy(device, to, from, bytes.len())?.node()?
            }
        });
        rest = &rest[count.max(1)..];
    }
    Ok(nodes)
}

fn joined_node(device: &Device, joined: Joined) -> Result<Node> {
    let first = joined.parts[0];
    let code = Code::load(device, joined.key(), || {
        Ok(Source { name: first.name, entries: &["joined"], text: joined.source()? })
    })?;
    let blocks = first.len.div_ceil(THREADS as usize) as u32;
    let config = LaunchConfig { blocks, threads: THREADS, shared_bytes: 0 };
    code.entry("joined").awaiting().node(config, joined.arguments)
}
