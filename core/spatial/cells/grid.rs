//! Maps positions to cells, and cells to the slots of a table whose size follows the number of
//! sources, however far apart they lie. `templates/grid.cu` does the same on a GPU.
//!
//! Cell numbers wrap along each axis. A *row* is the cells of one `y` and `z`, and has consecutive
//! slots. If the rows do not all fit, each starts at a hashed slot and they may overlap; so a source
//! keeps its row's number, and counts only when that row is visited. No pair can be met twice.

use std::ops::Range;

use crate::Result;
use crate::cuda::template;
use crate::exec::kernel_args;
use crate::ir::Scalar;
use crate::loops::near::{Geometry, Space};

/// The cell numbers in `y` and in `z` wrap at this, so that a row's number fits 32 bits.
const MOST_ROWS: u32 = 1 << 16;

/// Cells are this much wider than the cutoff, so that the allowance for rounding seldom adds one.
const MARGIN: f64 = 1.001;

/// In a crowded box, cells are cut in `x` into up to this many, so that a row's run is shorter.
const MOST_SPLIT: u64 = 4;

/// Cell numbers saturate here, where their differences still fit an `i64`.
const FARTHEST: f64 = (1_u64 << 61) as f64;

kernel_args! {
    #[derive(Clone, Copy, Debug)]
    pub(crate) struct Grid {
        axes: [Axis; 3] as "Axis[3]",
        radius: f64,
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
        /// The drift is there because the kernel's image is rounded at the size of `x`.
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
    /// It has `split` cells to a cutoff, and wraps after no more than `most`.
    fn new(radius: f64, length: f64, epsilon: f64, split: u32, most: u32) -> Self {
        let (reach, width) = (radius * (1.0 + 8.0 * epsilon), radius * MARGIN / f64::from(split));
        if length.is_infinite() {
            return Self { length, scale: width.recip(), reach, drift: 0.0, period: most };
        }
        let fitting = (length / width.max(8.0 * epsilon * length)).floor().max(1.0);
        let period = fitting.min(most.into());
        let scale = (fitting / period).floor() * period / length;
        let reach = reach + 8.0 * f64::EPSILON * length;
        Self { length, scale, reach, drift: epsilon, period: period as u32 }
    }

    /// It never falls as `x` rises, so rounding cannot put a source outside a window.
    fn cell(&self, x: f64) -> i64 {
        (x * self.scale).floor().clamp(-FARTHEST, FARTHEST) as i64
    }

    fn wrap(&self, cell: i64) -> u32 {
        cell.rem_euclid(self.period.into()) as u32
    }

    fn reach_at(&self, x: f64) -> f64 {
        self.reach + self.drift * x.abs()
    }
}

impl Grid {
    pub(crate) fn new(geometry: &Geometry, space: Space, sources: usize) -> Self {
        let epsilon = if space.scalar == Scalar::F32 { f32::EPSILON.into() } else { f64::EPSILON };
        let room = (sources as u32).next_power_of_two().max(64);
        let most = [room, MOST_ROWS, if space.dimensions == 3 { MOST_ROWS } else { 1 }];
        let axis = |k: usize, split| {
            Axis::new(geometry.radius, geometry.lengths[k], epsilon, split, most[k])
        };
        let count = |axes: &[Axis]| axes.iter().map(|axis| u64::from(axis.period)).product::<u64>();
        let mut axes = [0, 1, 2].map(|k| axis(k, 1));
        axes[0] = axis(0, (sources as u64 / count(&axes) / 2).clamp(1, MOST_SPLIT) as u32);
        let cells = count(&axes);
        let (hashed, slots) = match cells <= 2 * u64::from(room) {
            true => (0, cells as u32),
            false => (room, room + axes[0].period),
        };
        Self { axes, radius: geometry.radius, hashed, slots, sources: sources as u32 }
    }

    /// The position less whole boxes, with no rounding. It keeps its sign.
    pub(crate) fn reduce(&self, position: [f64; 3]) -> [f64; 3] {
        [0, 1, 2].map(|k| position[k] % self.axes[k].length)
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
        for (k, axis) in self.axes.iter().enumerate() {
            let reach = axis.reach_at(position[k]);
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
        let allowances = [0, 1, 2].map(|k| self.axes[k].reach_at(target[k]) - self.radius);
        let radius = MARGIN * (self.radius + allowances.iter().sum::<f64>());
        let (lengths, target) = (self.axes.map(|axis| axis.length), self.reduce(target));
        move |source| {
            let mut square = 0.0;
            for k in 0..3 {
                // Reduced positions are less than two boxes apart.
                let gap = (source[k] - target[k]).abs();
                let gap = gap.min((gap - lengths[k]).abs()).min(2.0 * lengths[k] - gap);
                square += gap * gap;
            }
            square <= radius * radius
        }
    }

    /// The same in CUDA.
    pub(crate) fn source() -> Result<String> {
        let members = tera::context! { axis => &Axis::members(), grid => &Self::members() };
        template::render(template::text!("grid.cu"), &members)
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
