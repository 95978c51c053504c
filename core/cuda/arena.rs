//! Memory that the steps of one loop keep to themselves, so that its addresses come round again.

use super::pool::Block;

/// It hands out the first block that fits. One that a step began with *rests* for the remainder of that step,
/// so an array that each step replaces goes back and forth between two places.
#[derive(Default)]
pub(super) struct Arena {
    places: Vec<Place>,
    /// What it has taken from the pool.
    pub(super) bytes: usize,
}

struct Place {
    address: u64,
    bytes: usize,
    idle: Option<Block>,
    rests: bool,
}

impl Arena {
    pub(super) fn take(&mut self, bytes: usize) -> Option<Block> {
        let mut fitting =
            self.places.iter_mut().filter(|place| place.bytes == bytes && !place.rests);
        fitting.find_map(|place| place.idle.take())
    }

    /// Notes a block that has come from the pool for want of one here.
    pub(super) fn add(&mut self, address: u64, bytes: usize) {
        self.places.push(Place { address, bytes, idle: None, rests: false });
        self.bytes += bytes;
    }

    /// Takes a block that is no longer in use, wherever it came from.
    pub(super) fn give(&mut self, block: Block, bytes: usize) {
        let address = block.address;
        match self.places.iter_mut().find(|place| (place.address, place.bytes) == (address, bytes))
        {
            Some(place) => place.idle = Some(block),
            None => self.places.push(Place { address, bytes, idle: Some(block), rests: true }),
        }
    }

    pub(super) fn begin_step(&mut self) {
        self.places.iter_mut().for_each(|place| place.rests = place.idle.is_none());
    }

    /// The addresses of the blocks that are in use.
    pub(super) fn lent(&self) -> impl Iterator<Item = u64> {
        self.places.iter().filter(|place| place.idle.is_none()).map(|place| place.address)
    }

    pub(super) fn into_idle(self) -> impl Iterator<Item = Block> {
        self.places.into_iter().filter_map(|place| place.idle)
    }
}
