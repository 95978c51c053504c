//! Maps positions to cells, and cells to the slots of a table whose size follows the number of
//! sources, however far apart they lie. `templates/cells/grid.cu` does the same on a GPU.
//!
//! In a slanted box, the axes are the normals of its faces. Cell numbers wrap along each axis. A *row* is the cells of one `y` and `z`, and has consecutive
//! slots. If the rows do not all fit, each starts at a hashed slot and they may overlap; so a source
//! keeps its row's number, and counts only when that row is visited. No pair can be met twice.

use std::ops::Range;

use crate::Result;
use crate::cuda::template;
use crate::exec::kernel_args;
use crate::loops::near::{Band, Geometry, Lattice, Space};

/// The cell numbers in `y` and in `z` wrap at this, so that a row's number fits 32 bits.
const MOST_ROWS: u32 = 1 << 16;

/// Cells are this much wider than the cutoff, so that the allowance for rounding seldom adds one.
const MARGIN: f64 = 1.001;

/// In a crowded box, cells are cut in `x` into up to this many, so that a row's run is shorter.
const MOST_SPLIT: u64 = 4;

/// How much of its size a coordinate's rounding may move it by.
const DRIFT: f64 = 8.0 * f64::EPSILON;

/// Cell numbers saturate here, where their differences still fit an `i64`.
const FARTHEST: f64 = (1_u64 << 61) as f64;

kernel_args! {
    #[derive(Clone, Copy, Debug)]
    pub(crate) struct Grid {
        axes: [Axis; 3] as "Axis[3]",
        /// No source that counts is further than this, as the axes measure it.
        radius: f64,
        /// What the sizes of all of a target's coordinates add to its reach along each axis.
        shear: f64,
        /// The radii of the targets, and of the sources, that it takes: over the first, up to the second.
        bands: [Band; 2] as "double[2][2]",
        /// The number of slots where a hashed row may start, or 0 if rows are laid end to end.
        hashed: u32 as "u64",
        slots: u32 as "u64",
        sources: u32 as "u64",
    }

    #[derive(Clone, Copy, Debug)]
    pub(crate) struct Axis {
        /// Infinite if the axis is open.
        length: f64,
        /// Cells for each unit of length.
        scale: f64,
        /// A source that counts for a target at `x` has an image within `reach + drift * |x|` of it.
        /// The drift is there because cells near the box's faces are rounded at its size.
        reach: f64,
        drift: f64,
        /// Where cell numbers wrap. It divides the number of cells in the box.
        period: u32 as "u64",
    }
}

/// The cells that a target must visit: along each axis, `count` of them from `first` on, wrapping.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Window {
    first: [u32; 3],
    count: [u32; 3],
}

impl Axis {
    /// It has `split` cells to a `reach`, and wraps after no more than `most`.
    fn new(reach: f64, length: f64, split: u32, most: u32) -> Self {
        let width = reach * MARGIN / f64::from(split);
        if length.is_infinite() {
            return Self { length, scale: width.recip(), reach, drift: 0.0, period: most };
        }
        let fitting = (length / width).floor().clamp(1.0, f64::MAX / 4.0);
        let period = fitting.min(most.into());
        let scale = (fitting / period).floor() * period / length;
        Self { length, scale, reach, drift: DRIFT, period: period as u32 }
    }

    /// `x` less whole boxes, with no rounding. It lies within half a box of zero.
    fn reduce(&self, x: f64) -> f64 {
        let rest = if x.abs() < self.length { x } else { x % self.length };
        if rest.abs() > self.length / 2.0 { rest - self.length.copysign(rest) } else { rest }
    }

    /// It never falls as `x` rises, so rounding cannot put a source outside a window.
    fn cell(&self, x: f64) -> i64 {
        (x * self.scale).floor().clamp(-FARTHEST, FARTHEST) as i64
    }

    fn wrap(&self, cell: i64) -> u32 {
        cell.rem_euclid(self.period.into()) as u32
    }
}

impl Grid {
    pub(crate) fn new(
        geometry: &Geometry,
        bands: Option<[Band; 2]>,
        space: Space,
        sources: usize,
    ) -> Self {
        let (lattice, reaches) = (&geometry.lattice, geometry.reaches(space));
        let room = (sources as u32).next_power_of_two().max(64);
        let most = [0, 1, 2].map(|k| match k {
            0 => room,
            _ if k < space.dimensions => MOST_ROWS,
            _ => 1,
        });
        let axis = |k: usize, split| Axis::new(reaches[k], lattice.heights[k], split, most[k]);
        let count = |axes: &[Axis]| axes.iter().map(|axis| u64::from(axis.period)).product::<u64>();
        let mut axes = [0, 1, 2].map(|k| axis(k, 1));
        axes[0] = axis(0, (sources as u64 / count(&axes) / 2).clamp(1, MOST_SPLIT) as u32);
        let cells = count(&axes);
        let (hashed, slots) = match cells <= 2 * u64::from(room) {
            true => (0, cells as u32),
            false => (room, room + axes[0].period),
        };
        Self {
            axes,
            radius: (geometry.radius + geometry.rounding(space)) * Lattice::norm(lattice.normals),
            shear: if lattice.is_upright() { 0.0 } else { DRIFT },
            bands: bands.unwrap_or([[f64::NEG_INFINITY, f64::INFINITY]; 2]),
            hashed,
            slots,
            sources: sources as u32,
        }
    }

    /// Whether it takes a target, for side 0, or a source that has this `radius`.
    pub(crate) fn takes(&self, side: usize, radius: f64) -> bool {
        self.bands[side][0] < radius && radius <= self.bands[side][1]
    }

    /// The items that it does not take have the slot after the last.
    pub(crate) fn highest_slot(&self) -> u32 {
        self.slots - u32::from(self.bands[0][1].is_infinite())
    }

    /// The position less whole boxes, with no rounding.
    pub(crate) fn reduce(&self, position: [f64; 3]) -> [f64; 3] {
        [0, 1, 2].map(|k| self.axes[k].reduce(position[k]))
    }

    /// What rounding adds to the reach of a target along each axis.
    fn drifts(&self, reduced: [f64; 3]) -> [f64; 3] {
        let shear: f64 = reduced.iter().map(|x| self.shear * x.abs()).sum();
        [0, 1, 2].map(|k| self.axes[k].drift * reduced[k].abs() + shear)
    }

    /// The slot and the row of a [reduced](Self::reduce) position.
    pub(crate) fn place(&self, reduced: [f64; 3]) -> (u32, u32) {
        let [x, y, z] = [0, 1, 2].map(|k| self.axes[k].wrap(self.axes[k].cell(reduced[k])));
        let row = self.row(y, z);
        (self.row_start(row) + x, row)
    }

    pub(crate) fn window(&self, position: [f64; 3]) -> Window {
        let (reduced, mut window) =
            (self.reduce(position), Window { first: [0; 3], count: [0; 3] });
        for (k, (axis, drift)) in self.axes.iter().zip(self.drifts(reduced)).enumerate() {
            let reach = axis.reach + drift;
            let (low, high) = (axis.cell(reduced[k] - reach), axis.cell(reduced[k] + reach));
            window.first[k] = axis.wrap(low);
            window.count[k] = (high - low + 1).min(axis.period.into()) as u32;
        }
        window
    }

    /// The runs of slots in a window, each with the row that its sources must have. A window of
    /// more rows than there are sources is one run of all slots, whose sources may have any.
    pub(crate) fn runs(&self, window: Window) -> impl Iterator<Item = (Range<u32>, Option<u32>)> {
        let (Window { first, count }, [x, y, z]) = (window, self.axes.map(|axis| axis.period));
        let rows = u64::from(count[1]) * u64::from(count[2]);
        let is_vast = rows > u64::from(self.sources.max(16));
        let layers = if is_vast { 0..0 } else { first[2]..first[2] + count[2] };
        let rows = layers.flat_map(move |layer| {
            (first[1]..first[1] + count[1]).map(move |line| self.row(line % y, layer % z))
        });
        let runs = rows.flat_map(move |row| {
            let (start, end) = (self.row_start(row), first[0] + count[0]);
            [first[0]..end.min(x), 0..end.saturating_sub(x)]
                .map(|cells| (start + cells.start..start + cells.end, Some(row)))
        });
        runs.chain(is_vast.then_some((0..self.slots, None)))
    }

    /// A test of a source's reduced position, which passes at least those that count for `target`.
    pub(crate) fn cutoff_predicate(&self, target: [f64; 3]) -> impl Fn([f64; 3]) -> bool + Copy {
        let (lengths, target) = (self.axes.map(|axis| axis.length), self.reduce(target));
        let radius = MARGIN * (self.radius + self.drifts(target).iter().sum::<f64>());
        move |source| {
            let mut square = 0.0;
            for k in 0..3 {
                let gap = (source[k] - target[k]).abs();
                let gap = if 2.0 * gap > lengths[k] { lengths[k] - gap } else { gap };
                square += gap * gap;
            }
            square <= radius * radius
        }
    }

    /// The same in CUDA.
    pub(crate) fn source() -> Result<String> {
        let members = tera::context! { axis => &Axis::members(), grid => &Self::members() };
        template::render(template::text!("cells/grid.cu"), &members)
    }

    fn row(&self, y: u32, z: u32) -> u32 {
        z * self.axes[1].period + y
    }

    fn row_start(&self, row: u32) -> u32 {
        match self.hashed {
            0 => row * self.axes[0].period,
            room => {
                let hash = u64::from(row).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 32;
                ((hash * u64::from(room)) >> 32) as u32
            }
        }
    }
}
