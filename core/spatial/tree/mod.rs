//! Trees of boxes with their proxies: what a back end does with them, and the rules that both keep.
//!
//! # Boxes
//!
//! Each side has a binary tree. A box is a range of the side's items in sorted order, and its bounds
//! are the least that enclose all their positions. A box is split while it has more items than a
//! leaf may, unless all of them have one centre. Items that are long beside their box are split from
//! the short ones, so that a few long segments do not swell the boxes of the rest.
//!
//! # Proxies
//!
//! A box's proxies are a grid of Chebyshev nodes of the first kind, with `x` running fastest. Along
//! an axis of half-width `h`, in a box of half-diagonal `r`, there are `decay / acosh(r / (OPENING *
//! h))` nodes, rounded up, from 1 to [`MOST_NODES`], and no more than the positions' type has values
//! there. They are rounded to that type and pushed apart until distinct, and the polynomials go
//! through the rounded nodes, so a box far from the origin loses nothing. Every box that is split
//! has proxies, and a leaf does if they are fewer than its items.
//!
//! A box's *reach* is the largest `h * cosh(decay / nodes)` of the axes that have more values than
//! nodes, and at least [`LEAST_REACH`]` * r`. Its proxies *serve* against another box if its centre
//! is further than that from the other's bounds. A [`CROWD`] at one place loses nothing by its one proxy,
//! which so serves against every box.
//!
//! # The walk
//!
//! From the two roots, the first of these that applies classifies a target box and a source box:
//!
//! | Case | What is done |
//! |---|---|
//! | Both boxes' proxies serve | The target's proxies meet the source's |
//! | The target's serve, and the source is a leaf or has none | They meet the source's items |
//! | The target is a leaf, and the source's serve | Its items meet the source's proxies |
//! | The target is a leaf, and the source is too, or neither has proxies | Items meet items |
//! | The target is a leaf, or the source is not and has the longer diagonal | The source is split |
//! | Otherwise | The target is split |
//!
//! Where the sources have no proxies, their diagonal counts [`BARE_SOURCE_WEIGHT`] times.
//!
//! # Arrays
//!
//! A side's *points* or *records* are one array: its items in sorted order, and then its proxies.
//! The *channels* are the sums at the target's points. All their scalars are of the type `real`,
//! but for the records of sources that have no proxies, which a back end never reads.

pub(crate) mod cpu;
pub(crate) mod gpu;

use crate::Result;
use crate::ir::Scalar;
use crate::storage::Storage;

/// The most nodes along an axis.
pub(crate) const MOST_NODES: usize = 16;

/// The ratio of a box's half-diagonal to its reach that its nodes are chosen for.
pub(crate) const OPENING: f64 = 0.55;

/// The least reach, in half-diagonals.
pub(crate) const LEAST_REACH: f64 = 1.3;

/// Without proxies, splitting a source box adds no pairs, and lets more of it be far.
pub(crate) const BARE_SOURCE_WEIGHT: f64 = 3.0;

/// More items than this at one place would be slow to sum with each other.
pub(crate) const CROWD: usize = 256;

/// A half-width under this counts as none, since its reciprocal could overflow.
pub(crate) const THINNEST: f64 = 1e-290;

/// The types of a tree's arrays.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Space {
    /// 2 or 3.
    pub(crate) dimensions: usize,
    /// That of the user's positions.
    pub(crate) position: Scalar,
    /// That of every column. It is at least as wide.
    pub(crate) real: Scalar,
}

/// How one side's tree is grown.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Growth {
    /// The most items of a leaf.
    pub(crate) leaf: usize,
    /// The natural logarithm of how far interpolation should cut its error, or `None` for no proxies.
    pub(crate) decay: Option<f64>,
    /// Whether an item has a lowest and then a highest corner, and not just one position.
    pub(crate) has_extent: bool,
}

/// A side's tree.
pub(crate) struct Grown<T> {
    pub(crate) tree: T,
    /// The `u32` index of the item at each place in sorted order.
    pub(crate) order: Storage,
    pub(crate) proxies: usize,
}

/// For each target box, the ranges of records that its proxies meet, and that its items do.
pub(crate) enum InteractionLists {
    Host(Vec<cpu::Receiver>),
    Gpu(gpu::Lists),
}

/// Sums over the targets. They are added in an order that only the number of targets decides.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Totals {
    /// Of the energies that are finite.
    pub(crate) energy: f64,
    /// Of the squares of the tails that are finite.
    pub(crate) tail: f64,
    /// How many energies are not finite.
    pub(crate) not_finite: f64,
}

/// The chance that a target is sampled is `uniform`, plus `energy` times its energy or else
/// `not_finite`, plus `tail` times the square of its tail if that is finite.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Odds {
    pub(crate) uniform: f64,
    pub(crate) energy: f64,
    pub(crate) not_finite: f64,
    pub(crate) tail: f64,
    /// About so many targets are sampled, or fewer.
    pub(crate) expected: usize,
}

/// A number in `[0, 1)` for a target, by SplitMix64. It is sampled if that is under its chance.
pub(crate) fn draw(index: u32) -> f64 {
    let mut bits = (u64::from(index) + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    bits = (bits ^ bits >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    ((bits ^ bits >> 31) >> 11) as f64 / (1_u64 << 53) as f64
}

/// The steps of a tree code. No result may depend on timing or on the number of threads.
pub(crate) trait Engine {
    type Tree: Send + Sync + 'static;

    /// `places` has the finite coordinates of at least one item, and fewer than 2^30.
    fn grow(&self, places: &Storage, growth: Growth) -> Result<Grown<Self::Tree>>;

    /// The place of each index in an `order`.
    fn invert(&self, order: &Storage) -> Result<Storage>;

    /// The lists, and the number of pairs in them.
    fn walk(&self, targets: &Self::Tree, sources: &Self::Tree) -> Result<(InteractionLists, u64)>;

    /// Writes the proxies' coordinates into the first columns of points or records.
    fn place_proxies(&self, tree: &Self::Tree, points: &mut Storage) -> Result<()>;

    /// Gives each proxy the `weights` columns that follow the coordinates: the sum of those of a
    /// leaf's items, or of the children's proxies or else items, times the proxy's polynomial there.
    fn spread(&self, tree: &Self::Tree, records: &mut Storage, weights: usize) -> Result<()>;

    /// From the root down, adds what a box's proxies interpolate to the channels of its
    /// children's proxies or else items, or of a leaf's own items.
    ///
    /// It gives each target, by index, an `f32` *tail*: a sign of how badly it was interpolated.
    /// That is the root of a sum over the boxes around it, before anything is added to them, over
    /// their axes that have the most nodes, and over the channels, of the mean square of the last
    /// Chebyshev coefficient along that axis. Each channel is multiplied by one of the `scales` for
    /// this. Axes of fewer than three nodes add nothing.
    fn interpolate(
        &self,
        tree: &Grown<Self::Tree>,
        points: &Storage,
        channels: &mut Storage,
        scales: &[f64],
    ) -> Result<Storage>;

    /// `energies` has an `f64` for each target, by index: the square of its result, scaled.
    fn totals(&self, energies: &Storage, tails: &Storage) -> Result<Totals>;

    /// The targets that are sampled, in order, each with its chance, which may be over 1.
    fn pick(&self, energies: &Storage, tails: &Storage, odds: &Odds) -> Result<Vec<(u32, f64)>>;
}
