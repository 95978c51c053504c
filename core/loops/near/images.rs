//! Moves a source to one of its periodic images, as IR.

use std::ops::Range;

use super::{Geometry, Space};
use crate::ir::{Binary, Builder, Compare, Constant, Math, Scalar, Unary, Value};
use crate::view::{Inputs, Reader};

/// Where a box lies among the inputs' scalars.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Images {
    /// Each axis's length and its reciprocal. Both are 0 for an open axis.
    Simple(Range<usize>),
    General {
        /// The edges, their duals and their normals, in `f64`.
        vectors: Range<usize>,
        choice: Choice,
        /// The type that images are found in.
        working: Scalar,
    },
}

/// Which image the kernel sees.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Choice {
    /// The one whose gap is within half an edge along each. No other is within the cutoff.
    Rounded,
    Nearest,
    /// All in turn: the loop counts each source several times. The scalars are how many times, and then
    /// the images along each edge.
    Each(Range<usize>),
}

/// What a box makes of a pair. Each vector has a number for each axis.
pub(super) struct Image {
    pub(super) position: Vec<Value>,
    /// The target's distance past it, which is the same seen from either side.
    pub(super) gap: Vec<Value>,
    /// Its magnitudes, to within a rounding of `size`.
    pub(super) rough_gap: Vec<Value>,
    pub(super) size: Value,
}

impl Image {
    /// The source itself.
    pub(super) fn unmoved(builder: &mut Builder, target: &[Value], source: &[Value]) -> Self {
        let gap = differences(builder, target, source);
        let size = builder.float(builder.function().scalar(gap[0]), -0.0);
        Self { position: source.to_vec(), rough_gap: gap.clone(), gap, size }
    }
}

impl Images {
    pub(super) fn bind(
        geometry: &Geometry,
        space: Space,
        is_listing: bool,
        inputs: &mut Inputs,
    ) -> Self {
        let (lattice, axes) = (&geometry.lattice, space.dimensions);
        if geometry.is_simple() || is_listing && lattice.is_upright() {
            let period = |&length: &f64| {
                if length.is_finite() { [length, length.recip()] } else { [0.0; 2] }
            };
            let periods = lattice.heights[..axes].iter().flat_map(period);
            return Self::Simple(inputs.push(periods.map(|x| Constant::float(space.scalar, x))));
        }
        let vectors = [lattice.edges, lattice.duals(), lattice.normals];
        let numbers = vectors.iter().flat_map(|all| &all[..axes]).flat_map(|one| &one[..axes]);
        let vectors = inputs.push(numbers.map(|&x| Constant::float(Scalar::F64, x)));
        let choice = match geometry.images {
            [1, 1, 1] if geometry.radius.is_finite() => Choice::Rounded,
            _ if is_listing || geometry.radius.is_infinite() => Choice::Nearest,
            [a, b, c] => Choice::Each(inputs.push_sizes(&[a * b * c, a, b, c].map(|n| n as usize))),
        };
        let working = if geometry.is_vast(space) { Scalar::F64 } else { space.scalar };
        Self::General { vectors, choice, working }
    }

    /// The scalars of [`Choice::Each`].
    pub(super) fn counts(&self) -> Option<Range<usize>> {
        match self {
            Self::General { choice: Choice::Each(counts), .. } => Some(counts.clone()),
            _ => None,
        }
    }

    /// The source's image that has this `number`.
    pub(super) fn of(
        &self,
        reader: &mut Reader,
        [target, source]: [&[Value]; 2],
        number: Value,
    ) -> Image {
        let (builder, scalars) = (&mut reader.builder, &reader.scalars);
        match self {
            Self::Simple(periods) => {
                let mut image = Image::unmoved(builder, target, source);
                for (axis, period) in scalars[periods.clone()].as_chunks().0.iter().enumerate() {
                    [image.gap[axis], image.rough_gap[axis]] =
                        to_nearest_image(builder, target[axis], &mut image.position[axis], *period);
                    image.size = builder.binary(Binary::Add, image.size, period[0]);
                }
                image
            }
            &Self::General { ref vectors, ref choice, working } => {
                let wide = Basis::new(&scalars[vectors.clone()], target.len());
                let [here, there] = [target, source].map(|at| wide.reduced(builder, at, working));
                let basis = wide.cast(builder, working);
                let gap = differences(builder, &here, &there);
                let counts = self.counts().map(|counts| (&scalars[counts][1..], number));
                let mut gap = basis.wrapped(builder, &gap, counts);
                if *choice == Choice::Nearest {
                    gap = basis.shortest(builder, &gap);
                }
                let gap = cast_all(builder, &gap, builder.function().scalar(target[0]));
                let image = Image::unmoved(builder, target, &gap);
                Image { position: image.gap, rough_gap: gap.clone(), gap, size: image.size }
            }
        }
    }

    /// What cell lists sort by, in `f64`: a position's coordinates along the normals, less some whole boxes.
    pub(super) fn coordinates(&self, reader: &mut Reader, position: &[Value]) -> Vec<Value> {
        let Self::General { vectors, working, .. } = self else { return position.to_vec() };
        let (builder, basis) =
            (&mut reader.builder, Basis::new(&reader.scalars[vectors.clone()], position.len()));
        let reduced = basis.reduced(builder, position, *working);
        let reduced = cast_all(builder, &reduced, Scalar::F64);
        basis.normals.iter().map(|normal| dot(builder, normal, &reduced)).collect()
    }
}

/// A [`Lattice`](super::Lattice) as values.
struct Basis {
    edges: Vec<Vec<Value>>,
    duals: Vec<Vec<Value>>,
    normals: Vec<Vec<Value>>,
}

impl Basis {
    fn new(numbers: &[Value], axes: usize) -> Self {
        let mut vectors = numbers.chunks(axes).map(<[_]>::to_vec);
        let [edges, duals, normals] = [(); 3].map(|()| vectors.by_ref().take(axes).collect());
        Self { edges, duals, normals }
    }

    fn cast(&self, builder: &mut Builder, to: Scalar) -> Self {
        let [edges, duals, normals] = [&self.edges, &self.duals, &self.normals]
            .map(|all| all.iter().map(|one| cast_all(builder, one, to)).collect());
        Self { edges, duals, normals }
    }

    /// `position` less whole boxes, in the `working` type. The basis is in `f64`, so that only the result is rounded.
    fn reduced(&self, builder: &mut Builder, position: &[Value], working: Scalar) -> Vec<Value> {
        let wide = cast_all(builder, position, Scalar::F64);
        let reduced = self.wrapped(builder, &wide, None);
        cast_all(builder, &reduced, working)
    }

    /// `vector`, brought to within half of each edge. With the images along each edge, and the number
    /// of one, it goes on to that: one box to the nearer side, one to the other, two, and so on.
    fn wrapped(
        &self,
        builder: &mut Builder,
        vector: &[Value],
        mut image: Option<(&[Value], Value)>,
    ) -> Vec<Value> {
        let (scalar, mut wrapped) = (builder.function().scalar(vector[0]), vector.to_vec());
        for (k, (edge, dual)) in self.edges.iter().zip(&self.duals).enumerate() {
            let fraction = dot(builder, dual, vector);
            let mut boxes = builder.math(Math::RoundTiesEven, &[fraction]);
            if let Some((counts, rest)) = &mut image {
                let [number, count] = [*rest, counts[k]].map(|n| builder.cast(n, Scalar::U32));
                *rest = builder.binary(Binary::Div, number, count);
                let rank = builder.binary(Binary::Rem, number, count);
                let (rank, half) = (builder.cast(rank, scalar), builder.float(scalar, 0.5));
                let least = builder.binary(Binary::Mul, rank, half);
                let steps = builder.math(Math::Ceil, &[least]);
                let side = builder.binary(Binary::Sub, fraction, boxes);
                let is_even = builder.compare(Compare::Eq, steps, least);
                let toward = builder.math(Math::CopySign, &[steps, side]);
                let away = builder.unary(Unary::Neg, toward);
                let more = builder.select(is_even, away, toward);
                boxes = builder.binary(Binary::Add, boxes, more);
            }
            wrapped = less_multiple(builder, &wrapped, edge, boxes);
        }
        wrapped
    }

    /// The shortest of a wrapped `gap` and the gaps to the images around it.
    fn shortest(&self, builder: &mut Builder, gap: &[Value]) -> Vec<Value> {
        let scalar = builder.function().scalar(gap[0]);
        let [zero, one, half] = [0.0, 1.0, 0.5].map(|x| builder.float(scalar, x));
        let (none, around) = (vec![zero; gap.len()], 3_usize.pow(gap.len() as u32));
        let (mut most, mut best) = (zero, gap.to_vec());
        // Of two opposite steps, only the one that goes the gap's way can shorten it.
        for number in 0..around / 2 {
            let step = self.edges.iter().enumerate().fold(none.clone(), |step, (k, edge)| {
                let times =
                    builder.float(scalar, (number / 3_usize.pow(k as u32) % 3) as f64 - 1.0);
                less_multiple(builder, &step, edge, times)
            });
            let (along, square) = (dot(builder, gap, &step), dot(builder, &step, &step));
            let (size, cost) =
                (builder.unary(Unary::Abs, along), builder.binary(Binary::Mul, square, half));
            let gain = builder.binary(Binary::Sub, size, cost);
            let is_better = builder.compare(Compare::Lt, most, gain);
            let sign = builder.math(Math::CopySign, &[one, along]);
            let stepped = less_multiple(builder, gap, &step, sign);
            most = builder.select(is_better, gain, most);
            best.iter_mut()
                .zip(stepped)
                .for_each(|(x, new)| *x = builder.select(is_better, new, *x));
        }
        best
    }
}

fn cast_all(builder: &mut Builder, values: &[Value], to: Scalar) -> Vec<Value> {
    values.iter().map(|&value| builder.cast(value, to)).collect()
}

fn differences(builder: &mut Builder, a: &[Value], b: &[Value]) -> Vec<Value> {
    a.iter().zip(b).map(|(&a, &b)| builder.binary(Binary::Sub, a, b)).collect()
}

pub(super) fn dot(builder: &mut Builder, a: &[Value], b: &[Value]) -> Value {
    let zero = builder.float(builder.function().scalar(a[0]), -0.0);
    a.iter().zip(b).fold(zero, |sum, (&a, &b)| builder.fma(a, b, sum))
}

fn less_multiple(
    builder: &mut Builder,
    vector: &[Value],
    step: &[Value],
    times: Value,
) -> Vec<Value> {
    let back = builder.unary(Unary::Neg, times);
    vector.iter().zip(step).map(|(&x, &step)| builder.fma(back, step, x)).collect()
}

/// Moves one coordinate of the source to its nearest image, and gives the target's distance past that.
/// Also gives its magnitude to within a rounding of the box, which is less work.
///
/// The image is rounded at the size of the coordinates. The distance does not come from it, so that
/// it is as accurate as a difference can be, and is the same seen from either side.
fn to_nearest_image(
    builder: &mut Builder,
    target: Value,
    source: &mut Value,
    [length, reciprocal]: [Value; 2],
) -> [Value; 2] {
    let scalar = builder.function().scalar(target);
    let [zero, half, one, infinity] =
        [0.0, 0.5, 1.0, f64::INFINITY].map(|number| builder.float(scalar, number));
    let (is_open, half) =
        (builder.compare(Compare::Eq, length, zero), builder.binary(Binary::Mul, length, half));
    let half = builder.select(is_open, infinity, half);
    // Each side by itself is brought to within half a box of zero, which rounds nothing.
    let boxes_in = |builder: &mut Builder, x| {
        let boxes = builder.binary(Binary::Mul, x, reciprocal);
        builder.math(Math::RoundTiesEven, &[boxes])
    };
    let [here, there] = [target, *source].map(|x| {
        // So far out that the count of boxes would be inexact, it takes the slower remainder first.
        let (size, most) =
            (builder.unary(Unary::Abs, x), builder.float(scalar, f64::from(1 << 16)));
        let reach = builder.binary(Binary::Mul, half, most);
        let (is_far, remainder) =
            (builder.compare(Compare::Lt, reach, size), builder.binary(Binary::Rem, x, length));
        let x = builder.select(is_far, remainder, x);
        let boxes = boxes_in(builder, x);
        let back = builder.unary(Unary::Neg, boxes);
        builder.fma(back, length, x)
    });
    let gap = builder.binary(Binary::Sub, here, there);
    let size = builder.unary(Unary::Abs, gap);
    let wraps = builder.compare(Compare::Lt, half, size);
    let [edge, sign] = [half, one].map(|size| builder.math(Math::CopySign, &[size, gap]));
    let (before, beyond) =
        (builder.binary(Binary::Sub, here, edge), builder.binary(Binary::Add, there, edge));
    let across = builder.binary(Binary::Sub, before, beyond);

    let whole_boxes = builder.binary(Binary::Sub, target, here);
    let (boxes, more) = (boxes_in(builder, whole_boxes), builder.select(wraps, sign, zero));
    let boxes = builder.binary(Binary::Add, boxes, more);
    *source = builder.fma(boxes, length, there);
    builder.name(*source, "image");
    let whole = builder.binary(Binary::Add, half, half);
    let other_way = builder.binary(Binary::Sub, whole, size);
    [builder.select(wraps, across, gap), builder.binary(Binary::Min, size, other_way)]
}
