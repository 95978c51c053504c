//! The fields of a result, and their norms. Each field is held to the tolerance by itself, since
//! they may differ in units. A vector or a complex number is one field.

use std::ops::Range;

use crate::Result;
use crate::element::Layout;
use crate::exec::Executor;
use crate::ir::passes::FloatMode;
use crate::ir::{Binary, Math, Scalar};
use crate::memo::memo;
use crate::primitives::map;
use crate::primitives::reduce::sum_of;
use crate::storage::Storage;
use crate::trace::{Kernel, Parameter};
use crate::view::kernel_builder::{KernelBuilder, floats};
use crate::view::{Kind, Node};

/// Numbers whose squares add up to more than this are divided by it, and likewise for small ones.
const LARGE: f64 = 1e180;

pub(super) struct Field {
    /// What leads to it from the whole, such as `.force` or `[2]`.
    pub(super) path: String,
    pub(super) scalars: Range<usize>,
}

/// Those of items that are made of floats.
pub(super) struct Fields {
    pub(super) all: Vec<Field>,
    /// `(item, scales) -> [f64]`: the square of each field times its scale, without any number
    /// that is not finite.
    squares: Kernel,
    /// `(item, scales) -> f64`: the sum of the squares of all, which is finite only if the item is.
    energy: Kernel,
    /// `(item, scales) -> f32`: the least length of a field times its scale, among those whose scale is not 0.
    least: Kernel,
}

impl Fields {
    pub(super) fn of(layout: &Layout) -> Result<&'static Self> {
        memo(layout.clone(), |layout| {
            let mut all = Vec::new();
            list(layout, String::new(), &mut all);
            let [squares, energy, least] = [Measure::Squares, Measure::Energy, Measure::Least]
                .map(|measure| measuring(layout, &all, measure));
            Ok(Self { squares: squares?, energy: energy?, least: least?, all })
        })
    }

    /// The L2 norm of each field, over the finite numbers of all `items`.
    pub(super) fn norms(&self, items: &Node) -> Result<Vec<f64>> {
        let layout = self.squares.output();
        let sums = |scales: &[f64]| {
            let squares = scaled(self.squares, items, scales);
            let sums = sum_of(squares, &layout, FloatMode::Fast, Executor::QUIET)?;
            Ok(numbers(&sums, &layout)?.concat())
        };
        let plain: Vec<f64> = sums(&vec![1.0; self.all.len()])?;
        // The squares of very large or very small numbers are out of range.
        let scale = |&sum: &f64| match sum {
            _ if sum < LARGE.recip() => LARGE,
            _ if sum <= LARGE => 1.0,
            _ => LARGE.recip(),
        };
        let scales: Vec<_> = plain.iter().map(scale).collect();
        let sums = if scales.iter().all(|&scale| scale == 1.0) { plain } else { sums(&scales)? };
        Ok(sums.iter().zip(scales).map(|(sum, scale)| (sum.sqrt() / scale).min(f64::MAX)).collect())
    }

    /// An `f64` for each item: the sum of its shares in the squares of the `norms`.
    pub(super) fn energies(&self, items: &Node, norms: &[f64]) -> Result<Storage> {
        map::stored(scaled(self.energy, items, &reciprocals(norms)), Executor::QUIET)
    }

    /// An `f32` for each item: the least share that a field has in its norm.
    pub(super) fn least(&self, items: &Node, norms: &[f64]) -> Result<Storage> {
        map::stored(scaled(self.least, items, &reciprocals(norms)), Executor::QUIET)
    }
}

/// What makes each norm 1. It is 0 for a norm that is, or whose reciprocal overflows.
pub(super) fn reciprocals(norms: &[f64]) -> Vec<f64> {
    norms.iter().map(|norm| if norm.is_normal() { norm.recip() } else { 0.0 }).collect()
}

/// For each float of the `layout`, that of every item.
pub(super) fn numbers(items: &Storage, layout: &Layout) -> Result<Vec<Vec<f64>>> {
    let (bytes, len) = (items.to_bytes(0..items.len(), layout)?, items.len());
    let columns = layout.columns().into_iter().map(|column| {
        let own = &bytes[column.offset * len..][..column.scalar.bytes() * len];
        match column.scalar {
            Scalar::F32 => {
                own.as_chunks().0.iter().map(|&x| f32::from_ne_bytes(x).into()).collect()
            }
            _ => own.as_chunks().0.iter().map(|&x| f64::from_ne_bytes(x)).collect(),
        }
    });
    Ok(columns.collect())
}

fn list(layout: &Layout, path: String, all: &mut Vec<Field>) {
    match layout {
        Layout::Struct(fields) if !layout.is_vector() && layout.complex_part().is_none() => {
            for field in fields {
                list(&field.layout, format!("{path}.{}", field.name), all);
            }
        }
        Layout::Array(item, len) => (0..*len).for_each(|k| list(item, format!("{path}[{k}]"), all)),
        _ => {
            let start = all.last().map_or(0, |last| last.scalars.end);
            all.push(Field { path, scalars: start..start + layout.width() });
        }
    }
}

/// Which kernel of [`Fields`].
#[derive(Clone, Copy, PartialEq)]
enum Measure {
    Squares,
    Energy,
    Least,
}

fn measuring(layout: &Layout, fields: &[Field], measure: Measure) -> Result<Kernel> {
    let by_field = measure != Measure::Energy;
    let mut derived = KernelBuilder::default();
    let item = derived.take(&Parameter::of_layout("item", layout.clone())).scalars;
    let item = derived.cast_all(&item, Scalar::F64);
    let scales = derived.take_floats("scales", Scalar::F64, fields.len());
    let builder = &mut derived.builder;
    let zero = builder.float(Scalar::F64, 0.0);
    let mut sums = vec![zero; if by_field { fields.len() } else { 1 }];
    for (k, (field, &scale)) in fields.iter().zip(&scales).enumerate() {
        let sum = &mut sums[if by_field { k } else { 0 }];
        for &number in &item[field.scalars.clone()] {
            let mut scaled = builder.binary(Binary::Mul, number, scale);
            if measure == Measure::Squares {
                let is_finite = builder.is_finite(&[number]);
                scaled = builder.select(is_finite, scaled, zero);
            }
            *sum = builder.fma(scaled, scaled, *sum);
        }
    }
    if measure == Measure::Least {
        let none = builder.float(Scalar::F64, f64::INFINITY);
        let least = sums.into_iter().zip(scales).fold(none, |least, (square, scale)| {
            let (counts, less) =
                (builder.is_not_zero(scale), builder.binary(Binary::Min, least, square));
            builder.select(counts, less, least)
        });
        let least = builder.math(Math::Sqrt, &[least]);
        let least = builder.cast(least, Scalar::F32);
        return derived.finish("tree_sizes", Layout::Scalar(Scalar::F32), vec![least], Vec::new());
    }
    let name = if by_field { "tree_squares" } else { "tree_energy" };
    derived.finish(name, floats(Scalar::F64, sums.len()), sums, Vec::new())
}

/// It is exact, since regrouping would square a number before it is scaled.
fn scaled<'a>(kernel: Kernel, items: &Node<'a>, scales: &[f64]) -> Node<'a> {
    let bits = scales.iter().map(|scale| scale.to_bits()).collect();
    let scales = Node::new(&[], Kind::Value(floats(Scalar::F64, scales.len()), bits));
    let arguments = vec![items.clone(), scales];
    Node::new(&items.shape, Kind::Map { kernel, mode: FloatMode::Exact, arguments })
}
