//! One elementwise call without its types: checks it, and sends it to a back end.

use std::cell::Cell;
use std::iter;
use std::sync::Arc;

use super::compiled::{Compiled, Output, Signature};
use super::{cpu, gpu};
use crate::cluster::{self, Facts, Ranks};
use crate::device::{Backend, note_cpu_call};
use crate::ir::passes::FloatMode;
use crate::pace::{self, Progress};
use crate::storage::Storage;
use crate::trace::Kernel;
use crate::view::{Access, Operand, Region};
use crate::view::{Form, Inputs, Kind, Node};
use crate::{Error, ErrorKind, Result};

pub(crate) struct Call<'a> {
    pub(crate) kernel: Kernel,
    pub(crate) first: Operand<'a>,
    pub(crate) later: Vec<Node<'a>>,
    pub(crate) mode: FloatMode,
    pub(crate) progress: Option<Progress<'a>>,
    pub(crate) ranks: Option<&'a Ranks>,
}

/// A call that is checked and compiled, as a back end gets it.
pub(super) struct Job<'a> {
    pub(super) compiled: Arc<Compiled>,
    pub(super) inputs: Inputs<'a>,
    pub(super) shape: Vec<usize>,
    /// If a run was cancelled, it did this many of the first items, and no others.
    pub(super) finished: Cell<usize>,
}

impl<'a> Call<'a> {
    pub(crate) fn cuda_source(&self) -> Result<String> {
        gpu::source(
            &Job::applying(self.kernel, self.mode, self.first.node(), &self.later)?.compiled,
        )
    }

    /// Runs a `method` that works out each item by itself, on this rank's share if the call is spread.
    pub(crate) fn by_item<R>(
        mut self,
        method: &str,
        run: impl FnOnce(Self) -> Result<R>,
    ) -> Result<R> {
        let Some(ranks) = self.ranks else { return run(self) };
        if let Access::Read(first) = &mut self.first.0 {
            ranks.place(first, &self.later);
        }
        let shape = common_shape(self.kernel, &self.first.node(), &self.later);
        let facts =
            shape.map(|shape| Facts::of_call(self.kernel, method).shape("the items", &shape));
        cluster::by_item(ranks, facts, || run(self))
    }

    pub(crate) fn apply(self) -> Result<Storage> {
        let job = Job::applying(self.kernel, self.mode, self.first.into_node(), &self.later)?;
        let mut output =
            Storage::allocate(job.inputs.device(), &job.shape, job.compiled.output_bytes)?;
        job.run(&mut output, None, self.progress).map(|()| output)
    }

    /// The call as a view, for another kernel to fuse.
    pub(crate) fn into_node(self) -> Node<'a> {
        let Self { kernel, first, later, mode, ranks, .. } = self;
        if ranks.is_some() {
            let refusal = cluster::refusal(
                "a kernel that is fused into another",
                "move it to the outer call",
            );
            return Node { shape: Vec::new(), kind: Kind::Invalid(refusal) };
        }
        Node::from_parts(iter::once(first.into_node()).chain(later).collect(), |arguments| {
            match common_shape(kernel, &arguments[0], &arguments[1..]) {
                Ok(shape) => Node { shape, kind: Kind::Map { kernel, mode, arguments } },
                Err(error) => Node { shape: Vec::new(), kind: Kind::Invalid(error) },
            }
        })
    }
}

/// The items of a view that an elementwise kernel makes, as an array.
pub(crate) fn stored(view: Node, progress: Option<Progress>) -> Result<Storage> {
    match view.kind {
        Kind::Map { kernel, mode, mut arguments } => {
            let first = arguments.remove(0).into();
            Call { kernel, first, later: arguments, mode, progress, ranks: None }.apply()
        }
        Kind::Invalid(error) => Err(error),
        _ => Err(Error::internal("a view with no kernel cannot be stored")),
    }
}

/// Fills the first items of `output`, on that array's device.
pub(crate) fn apply_into(
    kernel: Kernel,
    mode: FloatMode,
    arguments: &[Node],
    output: &mut Storage,
) -> Result<()> {
    let first = Kind::On(output.device().clone(), Box::new(arguments[0].clone()));
    let first = Node::new(&arguments[0].shape, first);
    Job::applying(kernel, mode, first, &arguments[1..])?.run(output, None, None)
}

impl<'a> Job<'a> {
    pub(super) fn new(compiled: Arc<Compiled>, inputs: Inputs<'a>, shape: Vec<usize>) -> Self {
        Self { compiled, inputs, shape, finished: Cell::new(0) }
    }

    pub(super) fn applying(
        kernel: Kernel,
        mode: FloatMode,
        first: Node<'a>,
        later: &[Node<'a>],
    ) -> Result<Self> {
        let arguments = || iter::once(&first).chain(later);
        let mut inputs = Inputs::new(Node::device_of(arguments())?);
        let forms = Node::bind_arguments(kernel, arguments(), &mut inputs)?;
        let shape = common_shape(kernel, &first, later)?;
        let compiled = Compiled::get(signature(kernel, mode, forms, Output::New), &inputs)?;
        Ok(Self::new(compiled, inputs, shape))
    }

    pub(super) fn len(&self) -> usize {
        self.shape.iter().product()
    }

    pub(super) fn run(
        &self,
        output: &mut Storage,
        part: Option<&Region>,
        progress: Option<Progress>,
    ) -> Result<()> {
        // With no items, what is hoisted would be work that Rust would not have done.
        if self.len() == 0 {
            return pace::finish(progress);
        }
        match self.inputs.device().backend() {
            Backend::Cuda(device) => gpu::run(device, self, output, progress),
            Backend::Cpu => {
                note_cpu_call(self.compiled.kernel.name(), || gpu::source(&self.compiled))?;
                cpu::run(self, output, part, progress)
            }
        }
    }
}

pub(super) fn signature(
    kernel: Kernel,
    mode: FloatMode,
    forms: Vec<Form>,
    output: Output,
) -> Signature {
    let mode = Form::mode_of_call(&forms, mode);
    Signature { kernel, mode, forms, output }
}

/// The shape of the arguments that have any axes.
fn common_shape(kernel: Kernel, first: &Node, later: &[Node]) -> Result<Vec<usize>> {
    let shapes = iter::once(&first.shape[..]).chain(later.iter().map(|node| &node.shape[..]));
    let leader = shapes.enumerate().find(|(_, shape)| !shape.is_empty()).unwrap_or((0, &[]));
    check_shapes(kernel, leader, later).map(|()| leader.1.to_vec())
}

/// Each later argument must have no axes, or the shape of the argument at the position `leader`.
pub(super) fn check_shapes(
    kernel: Kernel,
    (leader, shape): (usize, &[usize]),
    later: &[Node],
) -> Result<()> {
    let Some(odd) = later.iter().position(|node| !node.shape.is_empty() && node.shape != shape)
    else {
        return Ok(());
    };
    let parameters = kernel.parameters();
    let message = format!(
        "`{}` of `{}` has the shape {:?}, but `{}` has {shape:?}; give each argument the same \
         shape, or make it a value or an array of rank 0",
        parameters[odd + 1].name,
        kernel.name(),
        later[odd].shape,
        parameters[leader].name,
    );
    Err(Error::new(ErrorKind::Shape, message))
}
