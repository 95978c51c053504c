//! A box around one side's items, along the normals of the periodic box, and which sources come near it.
//!
//! A slab that lies over a periodic face has items at both ends of that axis. So each axis is wrapped about
//! several *origins*, and the one that gives the thinnest box is taken.

use bytemuck::{Pod, Zeroable};
use tilefuse_macros::{device, elementwise};

use crate::Result;
use crate::element::{Flat, scalars};
use crate::exec::Executor;
use crate::loops::near::{Lattice, Near, Point, Space};
use crate::pairwise::measure::{exactly, greatest_of_each};
use crate::view::Node;

/// One of them serves any slab that leaves a quarter of its axis free.
const ORIGINS: usize = 4;

/// What [`extremes`] gives: for each axis and origin an offset and its negative, and then a radius.
const EXTREMES: usize = 3 * ORIGINS * 2 + 1;

/// No step of wrapping a position up to this size can overflow.
const FURTHEST: f64 = 1e150;

/// Along each normal, every item has an image within a `half` of the `centre`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Bounds {
    centre: Point,
    /// Minus infinity if there are no items.
    half: Point,
    /// The largest of the items' own.
    pub(super) radius: f64,
}

/// How positions are measured. Its methods take *items* that are a position and a radius, as `[f64; 4]`.
#[derive(Clone, Copy)]
pub(super) struct Axes {
    normals: [Point; 3],
    /// The height of the box along each, and its reciprocal. Both are 0 where it is open.
    periods: [[f64; 2]; 3],
    /// How far a coordinate may be off, as a share of the position's size. It covers the rounding here, and
    /// that of a position that a view works out anew in each kernel.
    error: f64,
    largest_radius: f64,
}

impl Bounds {
    /// For items of which nothing can be said.
    pub(super) const UNKNOWN: Self =
        Self { centre: [0.0; 3], half: [f64::INFINITY; 3], radius: f64::INFINITY };

    pub(super) fn is_known(&self) -> bool {
        self.radius < f64::INFINITY
    }
}

impl Axes {
    pub(super) fn new(lattice: &Lattice, space: Space) -> Self {
        let period =
            |height: f64| if height.is_finite() { [height, height.recip()] } else { [0.0; 2] };
        Self {
            normals: lattice.normals,
            periods: lattice.heights.map(period),
            error: 4.0 * space.epsilon() + 64.0 * f64::EPSILON,
            largest_radius: Near::bounds(space.scalar).1,
        }
    }

    /// They are not known if a position or a radius is a mistake. It waits for the device.
    pub(super) fn bounds(&self, items: Node, exec: Executor) -> Result<Bounds> {
        let arguments = vec![items, self.as_value(), value(self.largest_radius)];
        let found: [f64; EXTREMES] =
            greatest_of_each(exactly(extremes::__kernel(), arguments), exec)?;
        let mut bounds = Bounds { radius: found[EXTREMES - 1], ..Bounds::UNKNOWN };
        for (place, &[high, less_low]) in found.as_chunks().0.iter().enumerate() {
            let (axis, half) = (place / ORIGINS, (high + less_low) / 2.0);
            if half < bounds.half[axis] {
                let middle = if half.is_finite() { high - half } else { 0.0 };
                bounds.centre[axis] = origin(place % ORIGINS, self.periods[axis]) + middle;
                bounds.half[axis] = half;
            }
        }
        Ok(bounds)
    }

    /// Whether an item within one of them may be within `reach` of one within the other.
    pub(super) fn are_near(&self, [a, b]: [&Bounds; 2], reach: f64) -> bool {
        let gap = |k: usize| wrapped(a.centre[k] - b.centre[k], self.periods[k]).abs();
        (0..3).all(|k| gap(k) <= a.half[k] + b.half[k] + reach + self.rounding(k))
    }

    /// The view of whether each of `items` may reach an item within the `bounds`. It reaches as far as its
    /// radius, held to the range `radii`, and a `margin` more.
    pub(super) fn mask<'a>(
        &self,
        items: Node<'a>,
        bounds: &Bounds,
        (radii, margin): ([f64; 2], f64),
    ) -> Node<'a> {
        let half = [0, 1, 2].map(|k| bounds.half[k] + margin + self.rounding(k));
        let arguments = vec![items, self.as_value(), value([bounds.centre, half]), value(radii)];
        exactly(may_reach::__kernel(), arguments)
    }

    /// That of wrapping an offset along an axis.
    fn rounding(&self, axis: usize) -> f64 {
        16.0 * f64::EPSILON * self.periods[axis][0]
    }

    fn as_value<'a>(&self) -> Node<'a> {
        value((self.normals, self.periods, self.error))
    }
}

fn value<'a, T: Flat>(element: T) -> Node<'a> {
    Node::value(T::__layout(), scalars(&element))
}

#[device]
fn origin(number: usize, [height, _]: [f64; 2]) -> f64 {
    height * (number as f64 / ORIGINS as f64)
}

#[device]
fn wrapped(offset: f64, [height, reciprocal]: [f64; 2]) -> f64 {
    offset - height * (offset * reciprocal).round_ties_even()
}

/// The numbers whose greatest give the bounds. The radius is infinite if the item is a mistake.
#[elementwise]
fn extremes(
    [x, y, z, radius]: [f64; 4],
    (normals, periods, error): ([[f64; 3]; 3], [[f64; 2]; 3], f64),
    largest_radius: f64,
) -> [f64; EXTREMES] {
    let size = x.abs() + y.abs() + z.abs();
    let mut found = [f64::INFINITY; EXTREMES];
    for k in 0..3 {
        let along = normals[k][0] * x + normals[k][1] * y + normals[k][2] * z;
        for number in 0..ORIGINS {
            let offset = wrapped(along - origin(number, periods[k]), periods[k]);
            found[2 * (k * ORIGINS + number)] = error * size + offset;
            found[2 * (k * ORIGINS + number) + 1] = error * size - offset;
        }
    }
    if size <= FURTHEST && radius >= 0.0 && radius <= largest_radius {
        found[EXTREMES - 1] = radius;
    }
    found
}

#[elementwise]
fn may_reach(
    [x, y, z, radius]: [f64; 4],
    (normals, periods, error): ([[f64; 3]; 3], [[f64; 2]; 3], f64),
    [centre, half]: [[f64; 3]; 2],
    [least, most]: [f64; 2],
) -> bool {
    let reach = radius.max(least).min(most) + error * (x.abs() + y.abs() + z.abs());
    let mut is_near = true;
    for k in 0..3 {
        let along = normals[k][0] * x + normals[k][1] * y + normals[k][2] * z;
        is_near &= wrapped(along - centre[k], periods[k]).abs() <= half[k] + reach;
    }
    is_near
}
