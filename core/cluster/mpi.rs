//! A cluster on the user's MPI communicator.

use std::cell::RefCell;
use std::fmt;
use std::ops::Range;
use std::rc::Rc;

use mpi::datatype::PartitionMut;
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, CommunicatorCollectives, Destination, Source};
use mpi::{Count, Rank};

use super::link::{Link, Nudge, Parcel};
use super::{Ranks, together};
use crate::{Device, Result};

/// MPI counts in 32 bits, so a parcel goes in pieces. This size hides the cost of a message.
const PIECE_BYTES: usize = 1 << 22;

/// The processes of an MPI job, each with its device. `across` spreads a call over them.
///
/// It needs the feature `mpi`. Every rank must make the same spread calls in the same order. Drop it
/// before MPI's `Universe`. The library starts threads that never call MPI, so ask MPI for
/// `Threading::Funneled` or more.
///
/// ```no_run
/// use tilefuse::Cluster;
/// use tilefuse::prelude::*;
///
/// let (universe, _) =
///     mpi::initialize_with_threading(mpi::Threading::Funneled).expect("MPI starts once");
/// let cluster = Cluster::new(&universe.world())?;
/// let mine: Vec<usize> = cluster.share(100).collect();
/// let sum = cluster.device().upload(&mine)?.across(&cluster).sum()?;
/// assert_eq!(sum.item()?, 4950);
/// # Ok::<(), tilefuse::Error>(())
/// ```
pub struct Cluster {
    /// A recorded call borrows nothing, so it shares them for as long as its loop runs.
    pub(crate) ranks: Rc<Ranks>,
}

impl Cluster {
    /// All ranks of `communicator` must call this. It is duplicated, so the library's messages never meet yours.
    ///
    /// The ranks on a node take its GPUs in turn, or the CPU if it has none. `TILEFUSE_DEVICE` overrides
    /// that as it does [`Device::best`], but `cuda` with no number still deals the GPUs out.
    ///
    /// # Errors
    ///
    /// On every rank, if any cannot open its device.
    pub fn new(communicator: &impl Communicator) -> Result<Self> {
        let own = communicator.duplicate();
        let (rank, size) = (own.rank(), own.size());
        let place = own.split_shared(rank).rank() as usize;
        let mut ranks = Ranks::new(Box::new(own), rank as usize, size as usize);
        ranks.device = together(Some(&ranks), || Device::best_for(place))?;
        Ok(Self { ranks: Rc::new(ranks) })
    }

    /// The device of this rank.
    pub fn device(&self) -> &Device {
        &self.ranks.device
    }

    /// This process's number in the communicator.
    pub fn rank(&self) -> usize {
        self.ranks.rank
    }

    /// The number of ranks.
    pub fn size(&self) -> usize {
        self.ranks.size
    }

    /// This rank's part of `0..len`, if that is split evenly in rank order. Any other split works too.
    pub fn share(&self, len: usize) -> Range<usize> {
        let start = |rank: usize| rank * (len / self.size()) + rank.min(len % self.size());
        start(self.rank())..start(self.rank() + 1)
    }

    /// Makes an error on any rank one on all. Every rank must call it.
    ///
    /// A spread call does this by itself. Use it on what may fail between such calls, such as an
    /// upload, or the other ranks will wait for one that has left.
    pub fn agree<T>(&self, result: Result<T>) -> Result<T> {
        together(Some(&self.ranks), || result)
    }
}

impl fmt::Debug for Cluster {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Cluster")
            .field("rank", &self.rank())
            .field("size", &self.size())
            .field("device", self.device())
            .finish()
    }
}

impl Link for SimpleCommunicator {
    fn gather(&self, message: &[u8]) -> Vec<Vec<u8>> {
        let mut lens: Vec<Count> = vec![0; self.size() as usize];
        self.all_gather_into(&(message.len() as Count), &mut lens[..]);
        let starts = lens.iter().scan(0, |next, len| Some(std::mem::replace(next, *next + len)));
        let starts: Vec<Count> = starts.collect();
        let mut all = vec![0; lens.iter().sum::<Count>() as usize];
        self.all_gather_varcount_into(
            message,
            &mut PartitionMut::new(&mut all[..], &lens[..], &starts[..]),
        );
        let cut = |(&start, &len): (&Count, &Count)| all[start as usize..][..len as usize].to_vec();
        starts.iter().zip(&lens).map(cut).collect()
    }

    fn exchange(&self, sent: &[Parcel], received: &mut [Parcel], meanwhile: &mut dyn FnMut(Nudge)) {
        mpi::request::scope(|scope| {
            let mut requests = Vec::new();
            for Parcel { rank, bytes } in received {
                let (from, pieces) =
                    (self.process_at_rank(*rank as Rank), bytes.chunks_mut(PIECE_BYTES));
                requests.extend(pieces.map(|piece| from.immediate_receive_into(scope, piece)));
            }
            for Parcel { rank, bytes } in sent {
                let (to, pieces) = (self.process_at_rank(*rank as Rank), bytes.chunks(PIECE_BYTES));
                requests.extend(pieces.map(|piece| to.immediate_send(scope, piece)));
            }
            let requests = RefCell::new(requests);
            meanwhile(&|| {
                let unfinished =
                    requests.take().into_iter().filter_map(|request| request.test().err());
                requests.replace(unfinished.collect());
            });
            requests.take().into_iter().for_each(|request| request.wait_without_status());
        });
    }
}
