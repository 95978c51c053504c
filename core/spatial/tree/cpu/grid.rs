//! A box's grid of nodes, and the polynomials through them.
//!
//! *Values* are one number for each proxy of a grid, with `x` running fastest, for each of some
//! channels in turn.

use std::array::from_fn;
use std::f64::consts::PI;

use super::tree::Bounds;
use crate::ir::Scalar;
use crate::spatial::tree::{LEAST_REACH, MOST_NODES, OPENING, THINNEST};

/// A number for each node of an axis.
type Row = [f64; MOST_NODES];

/// The number of nodes along each axis of a box, and its reach.
pub(super) fn choose_nodes(bounds: &Bounds, decay: f64, position: Scalar) -> ([usize; 3], f64) {
    let halves = bounds.half_widths();
    let mut reach = LEAST_REACH * bounds.half_diagonal();
    let nodes = from_fn(|axis| {
        let half = halves[axis];
        let [low, high] = [bounds.low, bounds.high].map(|corner| rank(corner[axis], position));
        let values = high.abs_diff(low).saturating_add(1);
        let mut nodes = 1;
        if half >= THINNEST {
            // The half-diagonal itself may overflow.
            let ratio = halves.iter().fold(0.0_f64, |ratio, other| ratio.hypot(other / half));
            let wanted = (decay / (ratio / OPENING).acosh()).ceil() as u64;
            nodes = wanted.clamp(1, MOST_NODES as u64).min(values);
        }
        if values > nodes {
            reach = reach.max(half * (decay / nodes as f64).cosh());
        }
        nodes as usize
    });
    (nodes, reach)
}

/// Numbers the values of a float type in order, and gives the number of the nearest.
fn rank(value: f64, scalar: Scalar) -> i64 {
    let size = match scalar {
        Scalar::F32 => (value.abs() as f32).to_bits().into(),
        _ => value.abs().to_bits() as i64,
    };
    if value < 0.0 { -size } else { size }
}

fn value_of(rank: i64, scalar: Scalar) -> f64 {
    let size = match scalar {
        Scalar::F32 => f32::from_bits(rank.unsigned_abs() as u32).into(),
        _ => f64::from_bits(rank.unsigned_abs()),
    };
    if rank < 0 { -size } else { size }
}

struct Axis {
    count: usize,
    /// They rise.
    nodes: Row,
    /// The reciprocal of the half-width.
    scale: f64,
    /// For each node, the reciprocal of the product of its offsets from the others.
    weights: Row,
}

impl Axis {
    fn new(low: f64, high: f64, count: usize, position: Scalar) -> Self {
        let (centre, half) = (low.midpoint(high), high.midpoint(-low));
        let (mut least, last) = (rank(low, position), rank(high, position));
        let mut nodes = [0.0; MOST_NODES];
        for (k, node) in nodes[..count].iter_mut().enumerate() {
            let angle = PI * ((2 * k + 1) as f64 / (2 * count) as f64 - 0.5);
            let most = last - (count - 1 - k) as i64;
            let chosen = rank(centre + half * angle.sin(), position).max(least).min(most);
            (*node, least) = (value_of(chosen, position), chosen + 1);
        }
        let scale = if count > 1 { half.recip() } else { 0.0 };
        let mut axis = Self { count, nodes, scale, weights: [1.0; MOST_NODES] };
        axis.weights = from_fn(|k| if k < count { axis.basis(nodes[k])[k].recip() } else { 0.0 });
        axis
    }

    /// Each node's polynomial at `x`.
    #[inline]
    fn basis(&self, x: f64) -> Row {
        // An offset is in widths, and is halved first so that it cannot overflow.
        let offset = |k: usize| (0.5 * x - 0.5 * self.nodes[k]) * self.scale;
        let (mut basis, mut before, mut after) = (self.weights, 1.0, 1.0);
        for (up, down) in (0..self.count).zip((0..self.count).rev()) {
            basis[up] *= before;
            basis[down] *= after;
            before *= offset(up);
            after *= offset(down);
        }
        basis
    }
}

pub(super) struct Grid {
    axes: [Axis; 3],
}

/// The polynomials of a grid at one position.
pub(super) struct Basis {
    /// The products of those along `x` and `y`.
    layer: Vec<f64>,
    along_z: Vec<f64>,
}

impl Grid {
    pub(super) fn new(bounds: &Bounds, nodes: [usize; 3], position: Scalar) -> Self {
        Self { axes: from_fn(|k| Axis::new(bounds.low[k], bounds.high[k], nodes[k], position)) }
    }

    pub(super) fn len(&self) -> usize {
        self.axes.iter().map(|axis| axis.count).product()
    }

    /// The coordinate along an axis of each proxy.
    pub(super) fn coordinates(&self, axis: usize) -> impl Iterator<Item = f64> {
        let (Axis { count, nodes, .. }, stride) = (&self.axes[axis], self.stride(axis));
        (0..self.len()).map(move |proxy| nodes[proxy / stride % count])
    }

    fn stride(&self, axis: usize) -> usize {
        self.axes[..axis].iter().map(|axis| axis.count).product()
    }

    /// Room for [`Self::evaluate`].
    pub(super) fn basis(&self) -> Basis {
        Basis { layer: vec![0.0; self.stride(2)], along_z: vec![0.0; self.axes[2].count] }
    }

    pub(super) fn evaluate(&self, position: [f64; 3], basis: &mut Basis) {
        let [x, y, z] = from_fn(|axis| self.axes[axis].basis(position[axis]));
        for (row, y) in basis.layer.chunks_exact_mut(self.axes[0].count).zip(&y) {
            row.iter_mut().zip(&x).for_each(|(product, x)| *product = x * y);
        }
        basis.along_z.copy_from_slice(&z[..self.axes[2].count]);
    }

    /// Adds what `values` interpolate to the values of a grid inside this one.
    pub(super) fn interpolate_to(&self, values: &[f64], inner: &Self, sums: &mut [f64]) {
        let bases = self.at(inner);
        transfer(values, self, inner, sums, |axis, from, to| bases[axis][to][from]);
    }

    /// The transpose of [`Self::interpolate_to`].
    pub(super) fn spread_from(&self, sums: &mut [f64], inner: &Self, values: &[f64]) {
        let bases = self.at(inner);
        transfer(values, inner, self, sums, |axis, from, to| bases[axis][from][to]);
    }

    /// By axis, the polynomials at each node of another grid.
    fn at(&self, inner: &Self) -> [Vec<Row>; 3] {
        from_fn(|axis| {
            let Axis { count, nodes, .. } = &inner.axes[axis];
            nodes[..*count].iter().map(|&node| self.axes[axis].basis(node)).collect()
        })
    }

    /// What the values of one channel, times `factor`, add to the square of a tail.
    pub(super) fn tail(&self, values: &[f64], factor: f64) -> f64 {
        let most = self.axes.iter().fold(3, |most, axis| most.max(axis.count));
        let along = |axis: usize| {
            let (weights, stride) = (&self.axes[axis].weights, self.stride(axis));
            // The weights give the leading coefficient in widths, and this is the reciprocal of
            // that of the last Chebyshev polynomial.
            let scale = 0.5_f64.powi(2 * most as i32 - 3);
            let square = |line: &[f64]| {
                let terms = line.iter().step_by(stride).zip(weights);
                terms.map(|(value, weight)| scale * weight * (factor * value)).sum::<f64>().powi(2)
            };
            let slabs = values.chunks_exact(stride * most);
            let lines = slabs.flat_map(|slab| (0..stride).map(move |first| &slab[first..]));
            lines.map(square).sum::<f64>() / (self.len() / most) as f64
        };
        (0..3).filter(|&axis| self.axes[axis].count == most).map(along).fold(0.0, |a, b| a + b)
    }
}

/// Takes values from one grid to another an axis at a time, and adds them to `sums`. `factor` gives
/// the share of a node of the first in a node of the second, along an axis.
fn transfer(
    values: &[f64],
    from: &Grid,
    to: &Grid,
    sums: &mut [f64],
    factor: impl Fn(usize, usize, usize) -> f64,
) {
    let mut values = values.to_vec();
    for axis in 0..3 {
        let (old, new, stride) = (from.axes[axis].count, to.axes[axis].count, to.stride(axis));
        let mut next = vec![0.0; values.len() / old * new];
        let slabs = values.chunks_exact(old * stride).zip(next.chunks_exact_mut(new * stride));
        for (old_slab, new_slab) in slabs {
            for (j, new_row) in new_slab.chunks_exact_mut(stride).enumerate() {
                for (i, old_row) in old_slab.chunks_exact(stride).enumerate() {
                    add_scaled(new_row, factor(axis, i, j), old_row);
                }
            }
        }
        values = next;
    }
    add_scaled(sums, 1.0, &values);
}

impl Basis {
    /// Adds a weight here to the values of one channel.
    pub(super) fn spread(&self, weight: f64, values: &mut [f64]) {
        for (layer, z) in values.chunks_exact_mut(self.layer.len()).zip(&self.along_z) {
            add_scaled(layer, weight * z, &self.layer);
        }
    }

    /// What the values of one channel interpolate here.
    pub(super) fn interpolate(&self, values: &[f64]) -> f64 {
        let layers = values.chunks_exact(self.layer.len()).zip(&self.along_z);
        layers.map(|(layer, z)| z * dot(layer, &self.layer)).sum()
    }
}

#[inline]
fn add_scaled(sums: &mut [f64], factor: f64, values: &[f64]) {
    sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += factor * value);
}

/// It keeps four sums, so that each addition need not wait for the last.
#[inline]
fn dot(a: &[f64], b: &[f64]) -> f64 {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<4>(), b.as_chunks::<4>());
    let add = |sums: [f64; 4], (a, b): (&[f64; 4], &[f64; 4])| from_fn(|k| sums[k] + a[k] * b[k]);
    let sums = a.iter().zip(b).fold([0.0; 4], add);
    sums.into_iter().chain(a_rest.iter().zip(b_rest).map(|(a, b)| a * b)).sum()
}
