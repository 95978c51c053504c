//! Builds the numbers of either side that go into a product, and writes lists of them as functions of an index.

use std::collections::HashMap;

use super::factors::{Factor, Sides};
use crate::ir::passes::roll::{Indexer, shapes};
use crate::ir::passes::{clean, roll};
use crate::ir::rewrite::Rewriter;
use crate::ir::{Binary, Buffer, Builder, Compare, Function, Scalar, Unary, Value};

/// The most kinds of expression in a list.
const MOST_RUNS: usize = 8;

/// An `f64` factor must be zero or within this ratio of 1, so that no product of a few leaves the range.
const WIDEST_FACTOR: f64 = 1e37;

/// A copy of a term that more values are added to. Its methods take the term's values, and give the copy's.
pub(super) struct Parts<'a> {
    pub(super) sides: &'a Sides<'a>,
    rewriter: Rewriter<'a>,
    buffer: Buffer,
    /// The place of each number of the source that gaps are taken from.
    places: HashMap<Value, usize>,
    centres: Vec<Value>,
}

impl<'a> Parts<'a> {
    pub(super) fn new(sides: &'a Sides<'a>, builder: &'a mut Builder, buffer: Buffer) -> Self {
        let mut rewriter = Rewriter::with_parameters(sides.term, builder);
        rewriter.run(&mut |_, _| None);
        Self { sides, rewriter, buffer, places: HashMap::new(), centres: Vec::new() }
    }

    pub(super) fn builder(&mut self) -> &mut Builder {
        self.rewriter.new
    }

    pub(super) fn copy(&mut self, value: Value) -> Value {
        self.rewriter.value(value)
    }

    pub(super) fn centres(self) -> Vec<Value> {
        self.centres
    }

    /// The two ends of a gap as `f64`, each less a typical value of the source's.
    pub(super) fn centred(&mut self, target: Value, source: Value) -> [Value; 2] {
        let ends = [target, source].map(|end| self.copy(end));
        let builder = &mut *self.rewriter.new;
        let ends = ends.map(|end| builder.cast(end, Scalar::F64));
        let place = *self.places.entry(source).or_insert_with(|| {
            self.centres.push(ends[1]);
            self.centres.len() - 1
        });
        let [column, place] = [0, place].map(|number| builder.index(number));
        let centre = builder.load(Scalar::F64, self.buffer, column, place);
        ends.map(|end| builder.binary(Binary::Sub, end, centre))
    }

    /// The product of one side's `factors`, as an `f64`. It is NaN if that could leave the range.
    pub(super) fn wide_product(&mut self, is_negated: bool, factors: &[Factor]) -> Value {
        let start = self.builder().float(Scalar::F64, if is_negated { -1.0 } else { 1.0 });
        let can_leave =
            factors.iter().filter(|factor| !matches!(factor, Factor::If(..))).count() > 1;
        self.multiply(start, factors, |builder, factor| match builder.function().scalar(factor) {
            Scalar::F64 if can_leave => moderate_or_nan(builder, factor),
            _ => builder.cast(factor, Scalar::F64),
        })
    }

    /// The product of `factors`, in their own type.
    pub(super) fn product(&mut self, real: Scalar, is_negated: bool, factors: &[Factor]) -> Value {
        let start = self.builder().float(real, if is_negated { -1.0 } else { 1.0 });
        self.multiply(start, factors, |_, factor| factor)
    }

    fn multiply(
        &mut self,
        mut product: Value,
        factors: &[Factor],
        convert: impl Fn(&mut Builder, Value) -> Value,
    ) -> Value {
        let (mut conditions, known) = (Vec::new(), self.builder().function().value_count());
        for &factor in factors {
            let (op, factor) = match factor {
                Factor::Times(value) => (Binary::Mul, self.copy(value)),
                Factor::Over(value) => (Binary::Div, self.copy(value)),
                Factor::Gap(target, source) => {
                    let [target, source] = [target, source].map(|end| self.copy(end));
                    (Binary::Mul, self.builder().binary(Binary::Sub, target, source))
                }
                Factor::If(condition, holds) => {
                    conditions.push((self.copy(condition), holds));
                    continue;
                }
            };
            let builder = self.builder();
            // The plain function groups its factors otherwise, so it may not have this product.
            if product.index() >= known {
                builder.risky(product);
            }
            let factor = convert(builder, factor);
            product = builder.binary(op, product, factor);
        }
        let builder = self.builder();
        let zero = builder.zero(builder.function().scalar(product));
        conditions.into_iter().fold(product, |product, (condition, holds)| match holds {
            true => builder.select(condition, product, zero),
            false => builder.select(condition, zero, product),
        })
    }
}

fn moderate_or_nan(builder: &mut Builder, factor: Value) -> Value {
    let [least, most, nan] =
        [WIDEST_FACTOR.recip(), WIDEST_FACTOR, f64::NAN].map(|x| builder.float(Scalar::F64, x));
    let size = builder.unary(Unary::Abs, factor);
    let (is_small, is_not_zero) =
        (builder.compare(Compare::Lt, size, least), builder.is_not_zero(size));
    let is_tiny = builder.binary(Binary::And, is_small, is_not_zero);
    let is_huge = builder.compare(Compare::Lt, most, size);
    let is_extreme = builder.binary(Binary::Or, is_tiny, is_huge);
    builder.select(is_extreme, nan, factor)
}

/// `(what whole takes, k) ->` the `k`th value of each list, or zero for an empty one. `None` if the values
/// of a list are too unlike.
pub(super) fn indexed(whole: &Function, lists: &[&[Value]]) -> Option<Function> {
    let (shapes, mut builder) = (shapes(whole), Builder::default());
    let mut rewriter = Rewriter::with_parameters(whole, &mut builder);
    let k = rewriter.new.parameter(Scalar::U64);
    rewriter.run(&mut |_, _| None);
    let mut results = Vec::new();
    for list in lists {
        let runs: Vec<_> = list.chunk_by(|a, b| shapes[a.index()] == shapes[b.index()]).collect();
        if runs.len() > MOST_RUNS {
            return None;
        }
        let (mut picked, mut start) = (rewriter.new.zero(Scalar::F64), 0);
        for run in runs {
            let [first, last] = [start, run.len() - 1].map(|number| rewriter.new.index(number));
            let mut place = rewriter.new.binary(Binary::Sub, k, first);
            if run.len() < list.len() {
                // Every run is read, so each must stay within its own columns.
                place = rewriter.new.binary(Binary::Min, place, last);
            }
            let own = Indexer::new(place).pick(&mut rewriter, run);
            let is_reached = rewriter.new.compare(Compare::Le, first, k);
            picked = if start == 0 { own } else { rewriter.new.select(is_reached, own, picked) };
            start += run.len();
        }
        results.push(picked);
    }
    Some(roll(&clean(&builder.finish(results))))
}
