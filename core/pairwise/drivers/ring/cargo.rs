//! Some or all of a rank's sources as parcels: one for each part of their view, and then one for their indices.

use std::panic::Location;

use tilefuse_macros::elementwise;

use crate::cluster::Parcel;
use crate::element::Layout;
use crate::exec::Executor;
use crate::ir::Scalar;
use crate::primitives::map::{Part, mapped, to_array};
use crate::storage::{Storage, host};
use crate::view::{Held, Kind, Node};
use crate::{Device, Result};

const INDEX: Layout = Layout::Scalar(Scalar::U32);

/// Sources on their way between two ranks.
pub(super) struct Cargo {
    /// That of their view.
    shape: Vec<usize>,
    /// Whether they are a whole share, which needs no indices.
    is_whole: bool,
    pub(super) parcels: Vec<Parcel>,
}

/// The same on a device.
pub(super) struct Sources<'a> {
    pub(super) shape: Vec<usize>,
    /// One for each part.
    pub(super) arrays: Vec<Held<'a>>,
    /// Those that they have in their share, unless they are all of it.
    pub(super) indices: Option<Storage>,
}

impl Cargo {
    /// For the rank `to`: the sources of a `share` of this shape that are `needed`, or all if those take no more bytes.
    pub(super) fn pack(
        (parts, share): (&[Part], &[usize]),
        needed: Option<Storage>,
        to: usize,
    ) -> Result<Self> {
        let item: usize = parts.iter().map(|part| row_len(part) * part.layout.bytes()).sum();
        let all = item * share.iter().product::<usize>();
        let needed = needed.filter(|needed| needed.len() * (item + INDEX.bytes()) < all);
        let parcel = |array: &Storage, layout| {
            array.to_bytes(0..array.len(), layout).map(|bytes| Parcel { rank: to, bytes })
        };
        let Some(needed) = needed else {
            let parcels = parts.iter().map(|part| parcel(&part.items, &part.layout));
            let parcels = parcels.collect::<Result<_>>()?;
            return Ok(Self { shape: share.to_vec(), is_whole: true, parcels });
        };
        let mut parcels = Vec::new();
        for part in parts {
            parcels.push(parcel(&rows_of(part, &needed)?, &part.layout)?);
        }
        parcels.push(parcel(&needed, &INDEX)?);
        Ok(Self { shape: vec![needed.len()], is_whole: false, parcels })
    }

    /// Room for `len` sources of a `share` of this shape, which the rank `from` has packed.
    pub(super) fn room(
        (parts, share): (&[Part], &[usize]),
        len: usize,
        from: usize,
    ) -> Result<Self> {
        let is_whole = len == share.iter().product::<usize>();
        let shape = if is_whole { share.to_vec() } else { vec![len] };
        let mut cargo = Self { shape, is_whole, parcels: Vec::new() };
        for (shape, layout) in cargo.contents(parts) {
            let bytes = host::zeroed(shape.iter().product::<usize>() * layout.bytes())?;
            cargo.parcels.push(Parcel { rank: from, bytes });
        }
        Ok(cargo)
    }

    /// The same parcels, for the rank `to`.
    pub(super) fn sent_on(mut self, to: usize) -> Self {
        self.parcels.iter_mut().for_each(|parcel| parcel.rank = to);
        self
    }

    pub(super) fn unpack(self, parts: &[Part], device: &Device) -> Result<Sources<'static>> {
        let mut arrays = Vec::new();
        for ((shape, layout), parcel) in self.contents(parts).iter().zip(&self.parcels) {
            arrays.push(Storage::from_bytes(device, shape, layout, &parcel.bytes)?);
        }
        let indices = arrays.pop_if(|_| !self.is_whole);
        Ok(Sources {
            shape: self.shape,
            arrays: arrays.into_iter().map(Held::Owned).collect(),
            indices,
        })
    }

    /// How many sources it holds.
    pub(super) fn len(&self) -> usize {
        self.shape.iter().product()
    }

    pub(super) fn bytes(&self) -> usize {
        self.parcels.iter().map(|parcel| parcel.bytes.len()).sum()
    }

    /// The shape and the layout of what is in each parcel.
    fn contents(&self, parts: &[Part]) -> Vec<(Vec<usize>, Layout)> {
        let arrays = parts.iter().map(|part| (part.shape(&self.shape), part.layout.clone()));
        arrays.chain((!self.is_whole).then(|| (self.shape.clone(), INDEX))).collect()
    }
}

/// How many of a part's items belong to one source.
pub(super) fn row_len(part: &Part) -> usize {
    part.shape(&[]).iter().product()
}

/// The items of a `part` that belong to the sources of these `indices`.
fn rows_of(part: &Part, indices: &Storage) -> Result<Storage> {
    let len = row_len(part);
    let factors = vec![Node::array(indices), Node::new(&[len], Kind::Indices)];
    let entries = Node::new(&[indices.len(), len], Kind::Product(factors));
    let places = mapped(place::__kernel(), entries, vec![Node::sizes(&[len])]);
    let rows = Node::array(&part.items).gather(places, Scalar::U64, Location::caller());
    to_array(rows, &part.layout, Executor::QUIET)
}

#[elementwise]
fn place((row, [column]): (u32, [usize; 1]), [len]: [usize; 1]) -> usize {
    row as usize * len + column
}
