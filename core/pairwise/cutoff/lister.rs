//! Lists the sources that are near each target: counts them, sums the counts, and fills the lists.

use std::panic::Location;

use rayon::prelude::*;

use super::radii;
use crate::element::{Flat, Layout};
use crate::exec::Executor;
use crate::ir::Scalar;
use crate::loops::Pass;
use crate::loops::near::{Near, Space, dot};
use crate::memo::memo;
use crate::pairwise::domain::Domain;
use crate::pairwise::op::Op;
use crate::pairwise::skeletons::cells::{Lister, Naming, lister};
use crate::primitives::argsort::argsort;
use crate::primitives::map::{mapped, to_array};
use crate::primitives::scan::cumulative_sum;
use crate::reduce::Reducer;
use crate::spatial::neighbours::NeighbourList;
use crate::storage::{Storage, host};
use crate::trace::{Kernel, Parameter};
use crate::view::kernel_builder::KernelBuilder;
use crate::view::{Kind, Node};
use crate::{Device, Error, ErrorKind, Result, pool};

/// The kernel that gives 1 for a target and a source of these kinds.
pub(in crate::pairwise) fn counting(name: &'static str, sides: &[Parameter]) -> Result<Kernel> {
    let mut derived = KernelBuilder::default();
    sides.iter().for_each(|side| drop(derived.take(side)));
    let one = derived.builder.integer(Scalar::U32, 1);
    derived.finish(name, Layout::Scalar(Scalar::U32), vec![one], Vec::new())
}

/// The call that lists the pairs of `op`, each once.
fn listing<'a>(op: &Op<'a>) -> Result<Op<'a>> {
    let kernel = *memo(op.kernel, |kernel| counting(kernel.name(), &kernel.parameters()[..2]))?;
    let device = Node::device_of(&op.arguments)?;
    let arguments = op.arguments[..2].iter().map(|side| side.clone().or_on(&device)).collect();
    Ok(Op { kernel, arguments, near: Near { is_listing: true, ..op.near.clone() }, ..op.clone() })
}

/// The list of the sources within `reach` of each target of `op`, unless it would have over `most` entries.
/// It holds an item's own index too, and takes no notice of radii.
pub(super) fn kept(
    op: &Op,
    reach: f64,
    most: u64,
    exec: Executor,
) -> Result<Option<NeighbourList>> {
    let mut op = listing(op)?;
    (op.near.cutoff, op.near.radii, op.skip_self) =
        (op.near.cutoff.map(|(_, at)| (reach, at)), None, false);
    let job = op.job_for(Pass::from(&Reducer::Sum.into()), false)?;
    let mut listers = [lister(&op.near, &job, Naming::Place, exec)?];
    let ends = count(&mut listers, job.device(), job.targets, exec)?;
    let last = ends.to_bytes(job.targets - 1..job.targets, &u64::__layout())?;
    let pairs = bytemuck::pod_read_unaligned::<u64>(&last);
    if pairs > most {
        return Ok(None);
    }
    let (starts, places) = fill(&mut listers, &ends, pairs as usize, exec)?;
    let [lister] = listers;
    Ok(Some(NeighbourList { starts, ends, places, orders: lister.into_orders()? }))
}

/// The `u32` indices of the sources of each target of `op`, rising and in a row, and the offsets of the lists.
pub(in crate::pairwise) fn lists(op: &Op, exec: Executor) -> Result<(Storage, Vec<usize>)> {
    if !op.near.has_cutoff() || !matches!(op.domain, Domain::All) {
        let message = "`lists` finds what is near among all the sources, so it needs `within` or \
                       `within_radii`, and sources that are not lists already";
        return Err(Error::new(ErrorKind::Unsupported, message));
    }
    let (ops, request) = (radii::loops(&listing(op)?, [0; 2], exec)?, Reducer::Sum.into());
    let jobs =
        ops.iter().map(|op| op.job_for(Pass::from(&request), false)).collect::<Result<Vec<_>>>()?;
    refuse_own_images(&ops[0])?;
    let (device, targets) = (jobs[0].device(), jobs[0].targets);
    let mut listers = Vec::new();
    for (op, job) in ops.iter().zip(&jobs).filter(|(_, job)| job.has_pairs()) {
        listers.push(lister(&op.near, job, Naming::Index, exec.within(0.0..0.1))?);
    }
    let ends = count(&mut listers, device, targets, exec.within(0.1..0.9))?;
    let mut offsets = host::zeroed::<usize>(targets + 1)?;
    ends.load(|target, end: usize| offsets[target + 1] = end)?;
    let (_, indices) = fill(&mut listers, &ends, offsets[targets], exec.within(0.1..0.9))?;
    drop(listers);
    let indices = sorted(indices, &ends, &offsets, exec.within(0.9..1.0))?;
    exec.finish().map(|()| (indices, offsets))
}

/// A list cannot say that an item meets its own images, but not itself.
fn refuse_own_images(op: &Op) -> Result<()> {
    let geometry = op.near.geometry(Space::of(op.kernel)?)?;
    let is_reached =
        |&edge| (f64::MIN_POSITIVE..geometry.radius.powi(2)).contains(&dot(edge, edge));
    if !op.skip_self || !geometry.lattice.edges.iter().any(is_reached) {
        return Ok(());
    }
    let message = "the cutoff is longer than an edge of the box, so `skip_self` would leave an item's own \
                   images out of its list; give `skip_self` only to the call that reads the lists";
    Err(Error::new(ErrorKind::InvalidArgument, message))
}

/// Where each list ends. It is the first half of the executor's work.
fn count(
    listers: &mut [Box<dyn Lister + '_>],
    device: &Device,
    targets: usize,
    exec: Executor,
) -> Result<Storage> {
    let (mut counts, parts) =
        (Storage::filled(device, &[targets], &u64::__layout(), &[0])?, 2 * listers.len());
    for (number, lister) in listers.iter_mut().enumerate() {
        lister.count(&mut counts, exec.part(number, parts))?;
    }
    cumulative_sum(Node::array(&counts), &u64::__layout(), Executor::QUIET)
}

/// Where each list starts, and the lists. It is the second half.
fn fill(
    listers: &mut [Box<dyn Lister + '_>],
    ends: &Storage,
    pairs: usize,
    exec: Executor,
) -> Result<(Storage, Storage)> {
    let (mut cursors, count) = (ends.try_clone(&u64::__layout())?, listers.len());
    let mut names = Storage::allocate(ends.device(), &[pairs], size_of::<u32>())?;
    for (number, lister) in listers.iter_mut().enumerate().filter(|_| pairs > 0) {
        lister.fill(&mut cursors, &mut names, exec.part(count + number, 2 * count))?;
    }
    Ok((cursors, names))
}

/// Each list in rising order, so that every device gives the same.
fn sorted(
    mut indices: Storage,
    ends: &Storage,
    offsets: &[usize],
    exec: Executor,
) -> Result<Storage> {
    if !indices.device().is_gpu() {
        let (mut rest, mut lists) =
            (indices.host_column_mut::<u32>(0), host::with_capacity(ends.len())?);
        lists.extend(offsets.windows(2).filter_map(|ends| rest.split_off_mut(..ends[1] - ends[0])));
        pool::install(|| lists.into_par_iter().for_each(<[u32]>::sort_unstable));
        return Ok(indices);
    }
    let entries = Node::zip(vec![Node::new(indices.shape(), Kind::Indices), Node::array(&indices)]);
    let keys = mapped(key::__kernel(), entries, vec![Node::new(&[], Kind::Table(ends))]);
    let order = argsort(keys, &u64::__layout(), exec.within(0.0..0.9))?;
    let entries =
        Node::array(&indices).gather(Node::array(&order), Scalar::U64, Location::caller());
    to_array(entries, &u32::__layout(), Executor::QUIET)
}

/// The target whose list has this place, and then the source.
#[tilefuse_macros::elementwise]
fn key(([place], source): ([usize; 1], u32), ends: &[usize]) -> u64 {
    (ends.partition_point(|&end| end <= place) as u64) << 32 | source as u64
}
