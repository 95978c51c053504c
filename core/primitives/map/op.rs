//! One elementwise call without its types: checks it, and has a back end plan it.

use std::cell::Cell;
use std::hash::{DefaultHasher, Hash};
use std::iter;

use super::compiled::{Compiled, Output, Signature};
use super::{cpu, gpu};
use crate::cluster::Facts;
use crate::device::note_cpu_call;
use crate::exec::{Executor, Plan};
use crate::graph::{Call, Fusible, Reading, Rebind, Stage};
use crate::ir::passes::FloatMode;
use crate::memo::{id, memo};
use crate::storage::Storage;
use crate::trace::Kernel;
use crate::view::{Access, Inputs, Kind, Node, Offer, Operand, Region};
use crate::{Error, ErrorKind, Result};

pub(crate) struct Op<'a> {
    pub(crate) kernel: Kernel,
    pub(crate) first: Operand<'a>,
    pub(crate) later: Vec<Node<'a>>,
    pub(crate) mode: FloatMode,
}

impl Call for Op<'static> {
    type With<'a> = Op<'a>;

    fn hash_settings(op: &Op, hasher: &mut DefaultHasher) {
        (op.kernel, op.mode).hash(hasher);
    }

    fn rebound<'b>(
        &Op { kernel, ref first, ref later, mode }: &Op,
        rebind: Rebind<'_, 'b>,
    ) -> Op<'b> {
        Op { kernel, first: rebind(first), later: Vec::<Node>::rebound(later, rebind), mode }
    }

    fn written<'s>(op: &'s mut Op<'_>) -> Vec<&'s mut Storage> {
        Operand::written(&mut op.first)
    }
}

/// A call that is checked and lowered, as a back end gets it.
pub(crate) struct Job<'a> {
    pub(super) compiled: &'static Compiled,
    pub(crate) inputs: Inputs<'a>,
    pub(super) shape: Vec<usize>,
    /// If a run was cancelled, it did this many of the first items, and no others.
    pub(crate) finished: Cell<u64>,
}

impl<'a> Op<'a> {
    pub(crate) fn cuda_source(&self) -> Result<String> {
        gpu::source(Job::applying(self.kernel, self.mode, self.first.node(), &self.later)?.compiled)
    }

    /// If the call is spread, checks that each rank asks for this `method` of its share.
    pub(crate) fn agree(&mut self, method: &str, exec: Executor) -> Result<()> {
        let Some(ranks) = exec.ranks else { return Ok(()) };
        if let Access::Read(first) = &mut self.first.0 {
            ranks.place(first, &self.later);
        }
        let shape = common_shape(self.kernel, &self.first.node(), &self.later)?;
        ranks.compare(&Facts::of_call(self.kernel, method).shape("the items", &shape))
    }

    pub(crate) fn apply(self, exec: Executor) -> Result<Storage> {
        let job = Job::applying(self.kernel, self.mode, self.first.into_node(), &self.later)?;
        let mut output =
            Storage::allocate(job.inputs.device(), &job.shape, job.compiled.output_bytes)?;
        exec.run(job.plan(&mut [&mut output], None)?)?;
        Ok(output)
    }

    /// What a loop needs to know to fuse [`apply`](Self::apply).
    pub(crate) fn fusible(&self) -> Result<Fusible> {
        let job = Job::applying(self.kernel, self.mode, self.first.node(), &self.later)?;
        let producer = memo(id(job.compiled), |_| Ok(job.compiled.producer()))?;
        let (name, producer) = (self.kernel.name(), producer.as_ref().map_err(|&reason| reason));
        let offer = producer.and_then(|producer| Offer::new(producer, &job.inputs, &job.shape));
        let layouts = vec![self.kernel.output()];
        let stage = producer
            .and_then(|producer| Stage::new(producer, (&job.inputs, &[]), &job.shape, layouts));
        Ok(Fusible {
            result: Some((name, offer)),
            reader: Reading::Items,
            stage: stage.ok().map(|stage| (name, Ok(stage))),
        })
    }

    /// The call that makes a view, which must be one of a kernel.
    pub(crate) fn of_view(view: Node<'a>) -> Result<Self> {
        match view.kind {
            Kind::Map { kernel, mode, mut arguments } => {
                Ok(Self { kernel, first: arguments.remove(0).into(), later: arguments, mode })
            }
            Kind::Invalid(error) => Err(error),
            _ => Err(Error::internal("a view with no kernel cannot be stored")),
        }
    }

    /// The call as a view, for another kernel to fuse.
    pub(crate) fn into_node(self) -> Node<'a> {
        let Self { kernel, first, later, mode } = self;
        Node::from_parts(iter::once(first.into_node()).chain(later).collect(), |arguments| {
            match common_shape(kernel, &arguments[0], &arguments[1..]) {
                Ok(shape) => Node { shape, kind: Kind::Map { kernel, mode, arguments } },
                Err(error) => Node { shape: Vec::new(), kind: Kind::Invalid(error) },
            }
        })
    }
}

/// The items of a view that an elementwise kernel makes, as an array.
pub(crate) fn stored(view: Node, exec: Executor) -> Result<Storage> {
    Op::of_view(view)?.apply(exec)
}

/// The view of what a `kernel` of the library's own makes of these `arguments`.
pub(crate) fn mapped<'a>(kernel: Kernel, first: Node<'a>, later: Vec<Node<'a>>) -> Node<'a> {
    Op { kernel, first: first.into(), later, mode: FloatMode::Fast }.into_node()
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
    let job = Job::applying(kernel, mode, first, &arguments[1..])?;
    Executor::QUIET.run(job.plan(&mut [output], None)?)
}

impl<'a> Job<'a> {
    /// Lowers the kernel if its `signature` is new.
    pub(super) fn new(signature: Signature, inputs: Inputs<'a>, shape: Vec<usize>) -> Result<Self> {
        let compiled = Compiled::get(signature, &inputs)?;
        Ok(Self { compiled, inputs, shape, finished: Cell::new(0) })
    }

    pub(super) fn applying(
        kernel: Kernel,
        mode: FloatMode,
        first: Node<'a>,
        later: &[Node<'a>],
    ) -> Result<Self> {
        let arguments = || iter::once(&first).chain(later);
        let mut inputs = Inputs::new(Node::device_of(arguments())?);
        let views = Node::bind_arguments(kernel, arguments(), &mut inputs)?;
        let shape = common_shape(kernel, &first, later)?;
        Self::new(Signature { kernel, mode, views, output: Output::New }, inputs, shape)
    }

    /// For a primitive that takes the results as they are computed. `view` must be made by a kernel.
    pub(crate) fn of_view(view: Node<'a>) -> Result<Self> {
        let Op { kernel, first, later, mode } = Op::of_view(view)?;
        Self::applying(kernel, mode, first.into_node(), &later)
    }

    /// What is equal for jobs that run the same function.
    pub(crate) fn key(&self) -> usize {
        id(self.compiled)
    }

    pub(crate) fn name(&self) -> &'static str {
        self.compiled.kernel.name()
    }

    pub(crate) fn can_trap(&self) -> bool {
        self.compiled.trap.is_some()
    }

    pub(crate) fn trap_error(&self, item: u64, site: u32) -> Error {
        self.compiled.trap_error(item, site)
    }

    pub(crate) fn len(&self) -> usize {
        self.shape.iter().product()
    }

    /// The plan that fills `part` of the `outputs`, or all of them. There is one, unless a tuple is updated.
    pub(super) fn plan<'p>(
        &'p self,
        outputs: &'p mut [&mut Storage],
        part: Option<&Region>,
    ) -> Result<Plan<'p>> {
        let device = self.inputs.device();
        // With no items, what is hoisted would be work that Rust would not have done.
        if self.len() == 0 {
            Ok(Plan::nothing(device))
        } else if device.is_gpu() {
            gpu::plan(self, outputs)
        } else {
            note_cpu_call(self.compiled.kernel.name(), || gpu::source(self.compiled))?;
            cpu::plan(self, outputs, part)
        }
    }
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
    let is_odd = |node: &Node| !node.shape.is_empty() && node.shape != shape;
    let Some(odd) = later.iter().position(is_odd) else { return Ok(()) };
    let parameters = kernel.parameters();
    let message = format!(
        "`{}` of `{}` has the shape {:?}, but `{}` has {shape:?}; give each argument the same \
         shape, `broadcast` it, or make it a value or an array of rank 0",
        parameters[odd + 1].name,
        kernel.name(),
        later[odd].shape,
        parameters[leader].name,
    );
    Err(Error::new(ErrorKind::Shape, message))
}
