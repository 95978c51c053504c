//! The boxes of one side.

use std::ops::Range;

use super::grid::Grid;
use crate::Result;
use crate::spatial::tree::{CROWD, Space};
use crate::storage::host;

pub(crate) struct Tree {
    pub(super) space: Space,
    pub(super) has_proxies: bool,
    /// The boxes, level by level from the root. Their proxies lie in the same order.
    pub(super) cells: Vec<Cell>,
    /// The boxes of each level.
    pub(super) levels: Vec<Range<usize>>,
    /// The leaves, in the order of their items.
    pub(super) leaves: Vec<usize>,
}

/// A box.
pub(super) struct Cell {
    pub(super) bounds: Bounds,
    pub(super) half_diagonal: f64,
    pub(super) items: Range<usize>,
    /// Where its proxies lie among the points or records.
    pub(super) proxies: Range<usize>,
    /// How many nodes it has along each axis, if it has proxies.
    pub(super) nodes: [usize; 3],
    pub(super) reach: f64,
    pub(super) parent: Option<usize>,
    /// Two boxes or none.
    pub(super) children: Range<usize>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Bounds {
    pub(super) low: [f64; 3],
    pub(super) high: [f64; 3],
}

impl Tree {
    pub(super) fn items(&self) -> usize {
        self.cells[0].items.len()
    }

    pub(super) fn proxies(&self) -> usize {
        self.cells[self.cells.len() - 1].proxies.end - self.items()
    }

    pub(super) fn grid(&self, cell: &Cell) -> Grid {
        Grid::new(&cell.bounds, cell.nodes, self.space.position)
    }
}

impl Cell {
    pub(super) fn is_leaf(&self) -> bool {
        self.children.is_empty()
    }

    pub(super) fn has_proxies(&self) -> bool {
        !self.proxies.is_empty()
    }

    /// Whether it has proxies that serve against another box.
    pub(super) fn serves(&self, other: &Self) -> bool {
        // In units of the reach, a square overflows or vanishes only where that changes nothing.
        let square = |axis: usize| {
            let centre = self.bounds.centre(axis);
            let gap = (other.bounds.low[axis] - centre).max(centre - other.bounds.high[axis]);
            if gap > 0.0 { (gap / self.reach).powi(2) } else { 0.0 }
        };
        let is_crowd = self.reach == 0.0 && self.items.len() > CROWD;
        self.has_proxies() && (is_crowd || square(0) + square(1) + square(2) > 1.0)
    }
}

impl Bounds {
    pub(super) fn centre(&self, axis: usize) -> f64 {
        self.low[axis].midpoint(self.high[axis])
    }

    pub(super) fn half_widths(&self) -> [f64; 3] {
        std::array::from_fn(|axis| self.high[axis].midpoint(-self.low[axis]))
    }

    pub(super) fn half_diagonal(&self) -> f64 {
        self.half_widths().into_iter().fold(0.0, f64::hypot)
    }

    pub(super) fn union(self, other: Self) -> Self {
        Self {
            low: std::array::from_fn(|axis| self.low[axis].min(other.low[axis])),
            high: std::array::from_fn(|axis| self.high[axis].max(other.high[axis])),
        }
    }
}

/// Makes room for `more` items, or fails if there is no memory.
pub(super) fn reserve<T>(items: &mut Vec<T>, more: usize) -> Result<()> {
    if items.capacity() - items.len() < more {
        let mut larger = host::with_capacity(items.len() + more.max(items.len()))?;
        larger.append(items);
        *items = larger;
    }
    Ok(())
}
