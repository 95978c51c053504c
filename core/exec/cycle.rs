//! Replays steps of a loop from what they queued.

use std::sync::Arc;

use super::counter::{self, Counter};
use super::{Code, Entry, Source};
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
    /// It holds the steps so many times over. Without it, they are launched one by one.
    graph: Result<(Graph, usize), String>,
    /// What the steps wrote from the host.
    _written: Vec<Memory>,
}

impl Cycle {
    /// A graph has no more than `most_steps`, if that leaves room for them all.
    /// With a `counter` they make a loop, which that ends.
    pub(crate) fn new(
        device: &Device,
        logged: &[Vec<Command>],
        most_steps: usize,
        counter: Option<&Counter>,
    ) -> Result<Self> {
        let (gpu, mut written) = (Arc::clone(device.gpu()?), Vec::new());
        let steps = logged.iter().map(|commands| nodes(device, commands, &mut written));
        let steps = steps.collect::<Result<Vec<_>>>()?;
        let launches = steps.iter().map(Vec::len).sum::<usize>().max(1);
        let wanted = ENOUGH_NODES.div_ceil(launches).min(most_steps / steps.len()).max(1);
        let wanted = std::env::var("ZZ_UNROLL").map_or(wanted, |x| x.parse().unwrap());
        let times = if counter.is_some() { 1 } else { wanted };
        let all = steps.iter().cycle().take(times * steps.len());
        let clock = std::time::Instant::now();
        let graph = match counter {
            Some(counter) if !counter.is_conditional => Ok(None),
            _ => Graph::new(&gpu, all, counter.is_some()),
        };
        if std::env::var("ZZ_SAY").is_ok() {
            eprintln!("built {} x {launches} in {:?}", times, clock.elapsed());
        }
        let graph = match graph {
            Ok(Some(graph)) => Ok((graph, times)),
            Ok(None) if counter.is_some() => Err("the driver has no conditional graphs".to_owned()),
            Ok(None) => Err("the driver has no graphs".to_owned()),
            Err(error) => Err(error.to_string()),
        };
        Ok(Self { gpu, steps, graph, _written: written })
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
    pub(crate) fn run(&self, wanted: usize, most: usize) -> Result<usize> {
        let at_once = self.graph.as_ref().map_or(1, |&(_, times)| times);
        let cycles = (wanted.div_ceil(at_once * self.steps()) * at_once).min(most / self.steps());
        let mut left = cycles;
        if let Ok((graph, _)) = &self.graph {
            (0..cycles / at_once).try_for_each(|_| graph.launch())?;
            left %= at_once;
            self.explain((cycles - left) * self.steps());
        }
        let mut nodes = (0..left).flat_map(|_| self.steps.iter().flatten());
        nodes.try_for_each(|node| node.launch(&self.gpu)).map(|()| cycles * self.steps())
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
        if let Ok((graph, _)) = &self.graph {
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

/// The kernels that do what the `commands` did. Whatever can be joined is.
fn nodes(device: &Device, commands: &[Command], written: &mut Vec<Memory>) -> Result<Vec<Node>> {
    let (mut nodes, mut rest) = (Vec::new(), commands);
    while let Some(command) = rest.first() {
        let mut joined = Joined::default();
        let joins = |command| match command {
            &Command::Launch(ref node, Some(ref part)) => joined.add(part, &node.arguments),
            _ => false,
        };
        let count = rest.iter().map(joins).take_while(|&is_added| is_added).count();
        let count = if std::env::var("ZZ_NOJOIN").is_ok() { 0 } else { count };
        let least = if std::env::var("ZZ_SINGLE").is_ok() { 1 } else { 2 };
        nodes.push(match *command {
            _ if count >= least => joined_node(device, joined)?,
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
    Ok(Node {
        function: Entry::open(code.entry("joined"))?.1,
        config: LaunchConfig { blocks, threads: THREADS, shared_bytes: 0 },
        arguments: joined.arguments,
        is_cooperative: false,
        starts_early: device.limits().architecture >= 90 && std::env::var("ZZ_NOPDL").is_err(),
    })
}
