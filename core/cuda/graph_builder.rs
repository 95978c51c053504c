//! Builds a graph in NVIDIA's driver, node by node. A stream's capture would take in other threads' work too.
//!
//! The structs are those of `cuda.h`. cudarc has them only for some of the versions that a user may choose.

use std::ffi::c_void;
use std::ptr;

use cudarc::driver::sys::{CUcontext, CUfunction, CUgraph, CUgraphExec, CUgraphNode, CUstream};

use super::driver::{GraphLaunch, GraphNode, LaunchConfig};
use super::libcuda::{Conditionals, Graphs, Libcuda, Status};
use crate::{Error, Result};

const CONDITIONAL_NODE: u32 = 13;
const IF: u32 = 0;
const WHILE: u32 = 1;
const ASSIGN_DEFAULT: u32 = 1;
const COOPERATIVE: u32 = 2;

/// A `CUgraphEdgeData` from the programmatic port, of the programmatic type.
const PROGRAMMATIC_EDGE: [u8; 8] = [1, 0, 1, 0, 0, 0, 0, 0];

/// `CUDA_KERNEL_NODE_PARAMS_v1`.
#[repr(C)]
pub(super) struct KernelParams {
    function: CUfunction,
    grid: [u32; 3],
    block: [u32; 3],
    shared_bytes: u32,
    parameters: *mut *mut c_void,
    extra: *mut *mut c_void,
}

/// `CUgraphNodeParams`, with `CUDA_CONDITIONAL_NODE_PARAMS` in its union.
#[repr(C)]
pub(super) struct ConditionalParams {
    node_type: [u32; 4],
    handle: u64,
    kind: u32,
    size: u32,
    bodies: *mut CUgraph,
    context: CUcontext,
    reserved: [u64; 26],
}

const _: () = assert!(size_of::<ConditionalParams>() == 256);

/// The context must be current wherever this is used, and must outlive what it builds, as must the stream.
#[derive(Clone, Copy)]
pub(super) struct Builder {
    pub(super) cuda: &'static Libcuda,
    pub(super) graphs: Graphs,
    pub(super) conditionals: Option<Conditionals>,
    pub(super) context: CUcontext,
    pub(super) stream: CUstream,
}

/// A graph in which each node follows the one before.
struct Chain {
    graph: CUgraph,
    last: Option<CUgraphNode>,
}

/// A graph that is ready to launch.
struct Executable(Builder, CUgraphExec);

impl Builder {
    /// See [`Driver::build_graph`](super::driver::Driver::build_graph).
    pub(super) fn build(self, steps: &[Vec<GraphNode>], is_loop: bool) -> Result<GraphLaunch> {
        let (mut graph, mut handle) = (ptr::null_mut(), ptr::null_mut());
        // SAFETY: `graph` outlives the call.
        self.check(unsafe { (self.graphs.cuGraphCreate)(&mut graph, 0) })?;
        let mut chain = Chain { graph, last: None };
        let filled = match is_loop {
            true => self.add_loop(chain, steps),
            false => steps.iter().flatten().try_for_each(|node| self.add_kernel(&mut chain, node)),
        };
        let outcome = filled.and_then(|()| {
            // SAFETY: the graph is live, and `handle` outlives the call.
            self.check(unsafe { (self.graphs.cuGraphInstantiateWithFlags)(&mut handle, graph, 0) })
        });
        // SAFETY: the graph is not used again, and what is instantiated does not need it.
        unsafe { (self.graphs.cuGraphDestroy)(graph) };
        let executable = outcome.map(|()| Executable(self, handle))?;
        Ok(Box::new(move || executable.launch()))
    }

    /// A `while` holds the first step, and each step holds the next in an `if`.
    fn add_loop(self, mut chain: Chain, steps: &[Vec<GraphNode>]) -> Result<()> {
        let whole = self.condition(chain.graph)?;
        chain = self.add_conditional(&chain, whole, WHILE)?;
        for (number, step) in steps.iter().enumerate() {
            let empty = || Error::internal("a step of a loop has no kernel to end it");
            let (last, others) = step.split_last().ok_or_else(empty)?;
            others.iter().try_for_each(|node| self.add_kernel(&mut chain, node))?;
            let next =
                (number + 1 < steps.len()).then(|| self.condition(chain.graph)).transpose()?;
            let conditions = [1 + u64::from(next.is_some()), whole, next.unwrap_or(0)];
            let own = &last.arguments[..last.arguments.len() - conditions.len()];
            self.add_kernel(
                &mut chain,
                &GraphNode { arguments: &[own, &conditions].concat(), ..*last },
            )?;
            if let Some(next) = next {
                chain = self.add_conditional(&chain, next, IF)?;
            }
        }
        Ok(())
    }

    fn add_kernel(self, chain: &mut Chain, node: &GraphNode) -> Result<()> {
        let LaunchConfig { blocks, threads, shared_bytes } = node.launch;
        let mut arguments = node.arguments.as_ptr().cast_mut().cast();
        let params = KernelParams {
            function: ptr::with_exposed_provenance_mut(node.function as usize),
            grid: [blocks, 1, 1],
            block: [threads, 1, 1],
            shared_bytes,
            parameters: &mut arguments,
            extra: ptr::null_mut(),
        };
        let early = self.conditionals.zip(chain.last).filter(|_| node.starts_early);
        let (mut new, after) = (ptr::null_mut(), chain.last.filter(|_| early.is_none()));
        let (add, after) = (self.graphs.cuGraphAddKernelNode, after.as_slice());
        // SAFETY: the graph and its last node are live, and the function came from `load`. Its one parameter is a
        // struct of the arguments, which the driver copies before it returns.
        self.check(unsafe { add(&mut new, chain.graph, first(after), after.len(), &params) })?;
        if let Some((Conditionals { cuGraphAddDependencies_v2: link, .. }, last)) = early {
            // SAFETY: both nodes are kernels of this graph, and the three pointers outlive the call.
            self.check(unsafe { link(chain.graph, &last, &new, &PROGRAMMATIC_EDGE, 1) })?;
        }
        if node.is_cooperative {
            let (set, yes) = (self.graphs.cuGraphKernelNodeSetAttribute, [1, 0, 0, 0, 0, 0, 0, 0]);
            // SAFETY: the node is live, and the value has the 64 bytes of its union, which starts with an `int`.
            self.check(unsafe { set(new, COOPERATIVE, &yes) })?;
        }
        chain.last = Some(new);
        Ok(())
    }

    /// One for a node of this `graph`. It holds at the start of each launch.
    fn condition(self, graph: CUgraph) -> Result<u64> {
        let (create, mut handle) = (self.conditionals()?.cuGraphConditionalHandleCreate, 0);
        // SAFETY: the graph and the context are live, and `handle` outlives the call.
        self.check(unsafe { create(&mut handle, graph, self.context, 1, ASSIGN_DEFAULT) })?;
        Ok(handle)
    }

    /// Ends the `chain` with a conditional node, and gives that one's body.
    fn add_conditional(self, chain: &Chain, handle: u64, kind: u32) -> Result<Chain> {
        let mut params = ConditionalParams {
            node_type: [CONDITIONAL_NODE, 0, 0, 0],
            handle,
            kind,
            size: 1,
            bodies: ptr::null_mut(),
            context: self.context,
            reserved: [0; 26],
        };
        let (add, after) = (self.conditionals()?.cuGraphAddNode, chain.last.as_slice());
        let mut new = ptr::null_mut();
        // SAFETY: the graph and its last node are live, and the other pointers outlive the call.
        self.check(unsafe { add(&mut new, chain.graph, first(after), after.len(), &mut params) })?;
        // SAFETY: on success the driver has pointed `bodies` at `size` graphs, which the node owns.
        Ok(Chain { graph: unsafe { *params.bodies }, last: None })
    }

    fn conditionals(self) -> Result<Conditionals> {
        self.conditionals.ok_or_else(|| Error::internal("the driver has no conditional nodes"))
    }

    fn check(self, status: Status) -> Result<()> {
        self.cuda.check("build a graph", status)
    }
}

/// The driver takes null for no nodes.
fn first(nodes: &[CUgraphNode]) -> *const CUgraphNode {
    nodes.first().map_or(ptr::null(), ptr::from_ref)
}

impl Executable {
    fn launch(&self) -> Result<()> {
        let Self(Builder { cuda, graphs, context, stream, .. }, handle) = *self;
        // SAFETY: the context outlives this value.
        cuda.check("enter the context", unsafe { (cuda.cuCtxSetCurrent)(context) })?;
        // SAFETY: the graph and the stream are live, and the caller holds the memory that its kernels use.
        cuda.check("launch a graph", unsafe { (graphs.cuGraphLaunch)(handle, stream) })
    }
}

impl Drop for Executable {
    fn drop(&mut self) {
        // SAFETY: it is not used again. The driver lets launches that are queued finish.
        unsafe { (self.0.graphs.cuGraphExecDestroy)(self.1) };
    }
}
