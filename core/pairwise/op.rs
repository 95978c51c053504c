//! One plain pairwise call without its types: checks it, and picks the loop that suits it.

use std::sync::Mutex;

use super::cutoff::{index, radii};
use super::domain::{Domain, Lists, read};
use super::skeletons::symmetric::Symmetric;
use crate::exec::Executor;
use crate::hook::Hook;
use crate::ir::passes::{FloatMode, WIDE};
use crate::ir::{Scalar, TrapSite};
use crate::loops::dense::Dense;
use crate::loops::grid::GridLoop;
use crate::loops::near::Near;
use crate::loops::stages::Trap;
use crate::loops::workload::Shape;
use crate::loops::{Job, Pass, Signature, Skeleton, columns};
use crate::reduce::Request;
use crate::storage::Storage;
use crate::trace::Kernel;
use crate::view::{Inputs, Node, ViewSignature};
use crate::{Error, ErrorKind, Result};

#[derive(Clone)]
pub(crate) struct Op<'a> {
    pub(crate) kernel: Kernel,
    /// The targets, the sources, and then the later arguments.
    pub(crate) arguments: Vec<Node<'a>>,
    pub(crate) domain: Domain<'a>,
    pub(crate) near: Near,
    pub(crate) index: Option<&'a Mutex<index::Index>>,
    pub(crate) skip_self: bool,
    /// Whether the targets are the user's sources, and the sources their targets.
    pub(crate) is_transposed: bool,
    /// Whether other ranks have more of each side.
    pub(crate) is_share: bool,
    /// If the sources are those of all ranks: the index that the first target and the first source have among all.
    /// The sources wrap round to index 0.
    pub(crate) firsts: Option<[usize; 2]>,
    pub(crate) mode: FloatMode,
    /// The shape that a test asks for in place of the best one.
    pub(crate) forced: Hook<Shape>,
    /// Makes it take the tensor cores whatever that costs, with so much scratch memory.
    pub(crate) matrix_bytes: Hook<usize>,
    pub(crate) symmetric: Symmetric,
}

impl<'a> Op<'a> {
    pub(crate) fn new(kernel: Kernel, arguments: Vec<Node<'a>>, domain: Domain<'a>) -> Self {
        let (near, mode, forced) = (Near::default(), FloatMode::Fast, Hook::NONE);
        Self {
            kernel,
            arguments,
            domain,
            near,
            index: None,
            skip_self: false,
            is_transposed: false,
            is_share: false,
            firsts: None,
            mode,
            forced,
            matrix_bytes: Hook::NONE,
            symmetric: Symmetric::default(),
        }
    }

    /// The same call with other arguments. It must have a domain that a builder gives.
    pub(crate) fn with<'b>(&self, mut node: impl FnMut(&Node<'a>) -> Node<'b>) -> Op<'b> {
        let domain = self.lists().map_or(Domain::All, |lists| {
            let source_ids = lists.source_ids.as_ref().map(|(ids, scalar)| (node(ids), *scalar));
            Domain::Lists(Lists { csr: lists.csr.clone(), source_ids, id_count: lists.id_count })
        });
        let plain = Op::new(self.kernel, self.arguments.iter().map(node).collect(), domain);
        Op { near: self.near.clone(), skip_self: self.skip_self, mode: self.mode, ..plain }
    }

    pub(super) fn lists(&self) -> Option<&Lists<'a>> {
        if let Domain::Lists(lists) = &self.domain { Some(lists) } else { None }
    }

    /// Finds the mistakes in the arguments, with nothing traced. Gives the mode that it runs in.
    pub(super) fn check(&self) -> Result<FloatMode> {
        self.bind().map(|(_, views)| ViewSignature::mode_of_call(&views, self.mode))
    }

    pub(crate) fn cuda_source(&self, request: &Request) -> Result<String> {
        let mut op = self.clone();
        // The CUDA is the same for any radius.
        op.near.cutoff =
            op.near.cutoff.or(op.near.radii.map(|at| (Near::bounds(Scalar::F32).0, at)));
        let job = op.job(request)?;
        op.skeleton(&job).source(&job)
    }

    /// The result, on this rank alone.
    pub(super) fn run(&self, request: &Request, exec: Executor) -> Result<Storage> {
        let is_on_cpu = !Node::device_of(&self.arguments)?.is_gpu();
        if is_on_cpu && self.kernel.output().width() <= columns::WIDEST_ON_CPU {
            return self.pass(Pass { is_whole: true, ..request.into() }, exec);
        }
        self.run_in_passes(request, exec)
    }

    pub(super) fn pass(&self, pass: Pass, exec: Executor) -> Result<Storage> {
        if self.near.radii.is_some() {
            radii::pass(self, pass, exec)
        } else {
            self.one_loop(pass, exec)
        }
    }

    /// The same, where items that have radii have a cutoff too.
    pub(super) fn one_loop(&self, pass: Pass, exec: Executor) -> Result<Storage> {
        let job = self.job_for(pass, false)?;
        job.note(|| self.cuda_source(pass.request))?;
        let (sites, copies) =
            (&job.compiled.stages.traps, job.compiled.signature.near.copies(&job.inputs));
        let on_trap = &|trap: Trap| match self
            .pair_of_user(Trap { source: trap.source / copies as u64, ..trap }, pass)
        {
            Ok([target, source]) => {
                let pair = format_args!("target {target} and source {source}");
                TrapSite::error_of(sites, trap.site, self.kernel, pair)
            }
            Err(error) => error,
        };
        let job = Job { on_trap, ..job };
        let run = |skeleton: &dyn Skeleton| {
            job.run(skeleton, (self.target_shape(), pass.request.bins), exec)
        };
        if copies > 1
            && let Some(lists) = self.lists()
        {
            run(&*lists.csr.repeated(copies)?)
        } else if copies == 1
            && let Some(list) = index::list_for(self, pass, exec)?
        {
            run(&*list)
        } else {
            run(self.skeleton(&job))
        }
    }

    /// The job that a GPU would get.
    pub(crate) fn job(&self, request: &Request) -> Result<Job<'a>> {
        self.job_for(request.into(), true)
    }

    fn skeleton(&self, job: &Job) -> &dyn Skeleton {
        match (self.lists(), &job.compiled.signature.grid_loop) {
            (Some(lists), _) => &*lists.csr,
            _ if self.near.cutoff.is_some() => &self.near,
            (_, Some(grid_loop)) => grid_loop,
            _ if self.symmetric.suits(job) => &self.symmetric,
            _ => &Dense,
        }
    }

    /// The target and the source that trapped, as the user numbers them.
    fn pair_of_user(&self, trap: Trap, pass: Pass) -> Result<[u64; 2]> {
        let Trap { mut target, mut source, .. } = trap;
        match &self.domain {
            Domain::Targets(indices, _) => target = indices[target as usize].into(),
            Domain::Lists(lists) if self.is_transposed => source = lists.source_id_at(source)?,
            Domain::Sources(indices) => {
                source = read(&Node::array(indices), Scalar::U32)?[source as usize]
            }
            _ => {}
        }
        let firsts = pass.block.map(|block| block.firsts).or(self.firsts).unwrap_or([0; 2]);
        let mut pair = [target + firsts[0] as u64, source + firsts[1] as u64];
        if self.firsts.is_some() {
            pair[1] %= self.arguments[1].len() as u64;
        }
        Ok(if self.is_transposed { [pair[1], pair[0]] } else { pair })
    }

    fn target_shape(&self) -> &[usize] {
        match self.domain {
            Domain::Targets(_, indices) => indices.shape(),
            _ => &self.arguments[0].shape,
        }
    }

    /// Checks the call, and lowers its kernel if that is new.
    pub(super) fn job_for(&self, pass: Pass, is_for_cuda: bool) -> Result<Job<'a>> {
        let (mut inputs, views) = self.bind()?;
        let is_for_cuda = is_for_cuda || inputs.device().is_gpu();
        let mut sources = self.arguments[1].len();
        let (mut grid_loop, mut source_ids, mut chosen) = (None, None, None);
        match &self.domain {
            Domain::All if is_for_cuda && self.near.cutoff.is_none() && !self.skip_self => {
                let shapes = [0, 1].map(|side| &self.arguments[side].shape[..]);
                grid_loop = GridLoop::bind(shapes, &views, &mut inputs);
            }
            Domain::Lists(Lists { source_ids: Some((node, scalar)), .. }) => {
                source_ids = Some((node.bind(&mut inputs)?, *scalar))
            }
            Domain::Sources(indices) => {
                source_ids = Some((Node::array(indices).bind(&mut inputs)?, Scalar::U32))
            }
            Domain::Targets(_, indices) => chosen = Some(inputs.borrow(indices)?),
            _ => {}
        }
        let is_shifted = pass.block.is_some_and(|block| !block.is_aligned);
        let near =
            self.near.bind(self.kernel, self.lists().is_some(), self.is_transposed, &mut inputs)?;
        let copies = near.copies(&inputs);
        let skips_by_id = self.skip_self
            && (source_ids.is_some() || chosen.is_some() || is_shifted || copies > 1);
        let id_count = (source_ids.is_none() || self.lists().is_none()).then_some(sources);
        let dense = Signature::dense(self.kernel, self.mode, views, (pass, id_count), &mut inputs);
        let signature =
            Signature { is_for_cuda, source_ids, chosen, skips_by_id, near, grid_loop, ..dense };
        if let Domain::FirstSources = self.domain {
            sources = sources.min(2);
        }
        let counts = [self.target_shape().iter().product(), sources.saturating_mul(copies)];
        let job = Job::new(signature, inputs, counts)?;
        Ok(Job { skip_self: self.skip_self && !skips_by_id, forced: self.forced, ..job })
    }

    fn bind(&self) -> Result<(Inputs<'a>, Vec<ViewSignature>)> {
        let mut inputs = Inputs::new(Node::device_of(&self.arguments)?);
        // A loop over a wide value would copy it to a local array for each pair.
        inputs.widest_value = WIDE;
        let views = Node::bind_arguments(self.kernel, &self.arguments, &mut inputs)?;
        self.check_shapes()?;
        if let Some(lists) = self.lists() {
            lists.check(self.kernel.name(), self.arguments[0].len(), self.skip_self)?;
        }
        Ok((inputs, views))
    }

    fn check_shapes(&self) -> Result<()> {
        let (name, targets, sources) =
            (self.kernel.name(), self.arguments[0].len(), self.arguments[1].len());
        let is_whole = self.lists().is_none() && !self.is_share;
        if self.skip_self && is_whole && targets != sources {
            return Err(unequal_sides(self.kernel, targets, sources));
        }
        let has_axes = |&position: &usize| !self.arguments[position].shape.is_empty();
        let Some(position) = (2..self.arguments.len()).find(has_axes) else { return Ok(()) };
        let message = format!(
            "`{}` of `{name}` is the same for all pairs, so it takes a value or an array of rank 0, \
             not one of shape {:?}; `zip` data for each item with the targets or the sources, or \
             declare a table as `&[T]`",
            self.kernel.parameters()[position].name,
            self.arguments[position].shape,
        );
        Err(Error::new(ErrorKind::Shape, message))
    }
}

pub(super) fn unequal_sides(kernel: Kernel, targets: usize, sources: usize) -> Error {
    let message = format!(
        "`skip_self` pairs each target of `{}` with the source of the same index, but there are \
         {targets} targets and {sources} sources",
        kernel.name(),
    );
    Error::new(ErrorKind::Shape, message)
}
