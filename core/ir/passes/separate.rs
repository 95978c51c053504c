//! Writes a function's results as sums of products of an outer factor and an inner one.

use super::dead_code::{needs, slice};
use super::weigh::{DATA, OTHER, POSITION, is_affine};
use super::{Axes, Dependence};
use crate::ir::rewrite::Rewriter;
use crate::ir::{Binary, Builder, Compare, Function, Op, Scalar, Statement, Unary, Value};

/// The most terms of one value. Each product of sums multiplies them.
const MOST_TERMS: usize = 64;

/// A function, cut so that a sum over its inner parameters can be taken before the outer are known.
pub(crate) struct Separated {
    /// `(parameters) -> channels`. It reads no outer parameter.
    pub(crate) inner: Function,
    /// `(parameters, channels) -> results`. It reads no inner parameter, and is linear in the channels.
    pub(crate) outer: Function,
    /// Whether some result has several terms, which may cancel.
    pub(crate) has_sums: bool,
}

#[derive(Clone, Copy)]
struct Term {
    outer: Value,
    inner: Value,
    is_negative: bool,
    /// Whether an outer factor of zero may stand for a branch that is not taken.
    is_optional: bool,
}

/// Separates an item's [`DATA`], which is outer, from the [`OTHER`] item, which is inner. If that
/// cannot be done, it gives the parameters of data that are to blame.
///
/// The item's [`POSITION`] may go into both factors. What is computed from it alone and might not be
/// smooth, such as a mask, goes into the outer one wherever it can.
pub(crate) fn separate(function: &Function, axes: &[Axes]) -> Result<Separated, Vec<usize>> {
    let dependence = Dependence::of_values(function, axes);
    let axes_of = |value: Value| dependence[value.index()].axes();
    let is_rough = |&value: &Value| {
        axes_of(value) == POSITION && !is_affine(function, value, |value| axes_of(value) == 0)
    };
    let mut rough: Vec<_> =
        function.body.iter().flat_map(Statement::outputs).filter(is_rough).collect();
    loop {
        let data = function.parameters.iter().filter(|&&value| axes_of(value) == DATA);
        let outer = dependents(function, data.chain(&rough).copied());
        let sides = |value: Value| (outer[value.index()], axes_of(value) & OTHER != 0);
        let culprit = match separate_by(function, &sides) {
            Ok(separated) => return Ok(separated),
            Err(culprit) => culprit,
        };
        let ((read, _), before) = (needs(function, &[culprit], |_| false), rough.len());
        rough.retain(|value| !read[value.index()]);
        if rough.len() == before {
            let is_to_blame = |&k: &usize| axes[k] == DATA && read[function.parameters[k].index()];
            return Err((0..axes.len()).filter(is_to_blame).collect());
        }
    }
}

/// Whether each value is one of `seeds`, or is computed from one.
fn dependents(function: &Function, seeds: impl Iterator<Item = Value>) -> Vec<bool> {
    let seeds: Vec<_> = seeds.map(|seed| (seed, 1)).collect();
    Dependence::from_seeds(function, &seeds).into_iter().map(|found| found.axes() != 0).collect()
}

/// `sides` says whether a value is outer, and whether it is inner. It fails with the first value
/// that is both and has no terms.
fn separate_by(
    function: &Function,
    sides: &dyn Fn(Value) -> (bool, bool),
) -> Result<Separated, Value> {
    let mut builder = Builder::default();
    let mut rewriter = Rewriter::with_parameters(function, &mut builder);
    rewriter.run(&mut |_, _| None);
    let mut algebra = Algebra { rewriter, sides, sums: vec![None; function.value_count()] };
    let (needed, _) = needs(function, &function.results, |_| false);
    for value in function.body.iter().flat_map(Statement::outputs) {
        // A condition is judged where it is used.
        let is_condition = function.ty(value) == Scalar::Bool.into();
        if needed[value.index()] && sides(value) == (true, true) && !is_condition {
            let terms =
                algebra.expand(value).filter(|terms| (1..=MOST_TERMS).contains(&terms.len()));
            algebra.sums[value.index()] = Some(terms.ok_or(value)?);
        }
    }
    let sums: Vec<_> = function.results.iter().map(|&value| algebra.terms(value)).collect();

    let (mut channels, mut given) = (Vec::new(), Vec::new());
    for term in sums.iter().flatten() {
        if !channels.contains(&term.inner) {
            channels.push(term.inner);
            given.push(builder.parameter(builder.function().scalar(term.inner)));
        }
    }
    let mut total = |terms: &Vec<Term>| {
        let scalar = builder.function().scalar(terms[0].inner);
        let [zero, nothing] = [0.0, -0.0].map(|zero| builder.float(scalar, zero));
        terms.iter().fold(nothing, |total, term| {
            let channel = channels.iter().position(|&inner| inner == term.inner).unwrap_or(0);
            let mut product = builder.binary(Binary::Mul, term.outer, given[channel]);
            if term.is_optional {
                let is_unused = builder.compare(Compare::Eq, term.outer, zero);
                product = builder.select(is_unused, zero, product);
            }
            builder.binary(term.sign(), total, product)
        })
    };
    let results = sums.iter().map(&mut total).collect();
    let whole = builder.finish(results);
    Ok(Separated {
        inner: slice(&whole, &whole.parameters[..function.parameters.len()], &channels),
        outer: slice(&whole, &whole.parameters, &whole.results),
        has_sums: sums.iter().any(|terms| terms.len() > 1),
    })
}

impl Term {
    fn sign(&self) -> Binary {
        if self.is_negative { Binary::Sub } else { Binary::Add }
    }
}

/// Works out the terms of old values, as new ones.
struct Algebra<'a> {
    rewriter: Rewriter<'a>,
    sides: &'a dyn Fn(Value) -> (bool, bool),
    /// The terms of each value that varies with both sides. None is empty.
    sums: Vec<Option<Vec<Term>>>,
}

impl Algebra<'_> {
    fn terms(&mut self, value: Value) -> Vec<Term> {
        if let Some(terms) = &self.sums[value.index()] {
            return terms.clone();
        }
        let one = self.rewriter.new.float(self.rewriter.old.scalar(value), 1.0);
        let whole = self.rewriter.value(value);
        let (outer, inner) = if (self.sides)(value).0 { (whole, one) } else { (one, whole) };
        vec![Term { outer, inner, is_negative: false, is_optional: false }]
    }

    /// The terms of a value that varies with both sides, if its operation keeps them apart.
    fn expand(&mut self, value: Value) -> Option<Vec<Term>> {
        let old = self.rewriter.old;
        if !old.is_float(value) {
            return None;
        }
        let terms = match *old.op(value) {
            Op::Unary(Unary::Neg, a) => negated(self.terms(a)),
            Op::Binary(Binary::Add, a, b) => [self.terms(a), self.terms(b)].concat(),
            Op::Binary(Binary::Sub, a, b) => [self.terms(a), negated(self.terms(b))].concat(),
            Op::Binary(op @ (Binary::Mul | Binary::Div), a, b) => self.product(op, a, b)?,
            Op::Fma(a, b, c) => [self.product(Binary::Mul, a, b)?, self.terms(c)].concat(),
            Op::Cast(a) if old.is_float(a) => self.cast(a, old.scalar(value)),
            Op::Select(condition, a, b) => {
                [self.only(a, condition, true)?, self.only(b, condition, false)?].concat()
            }
            _ => return None,
        };
        Some(self.merged(terms))
    }

    fn product(&mut self, op: Binary, a: Value, b: Value) -> Option<Vec<Term>> {
        let (left, right) = (self.terms(a), self.terms(b));
        if op == Binary::Div && right.len() > 1 {
            return None;
        }
        let builder = &mut *self.rewriter.new;
        let pairs = left.iter().flat_map(|a| right.iter().map(move |b| (a, b)));
        let product = |(a, b): (&Term, &Term)| Term {
            outer: builder.binary(op, a.outer, b.outer),
            inner: builder.binary(op, a.inner, b.inner),
            is_negative: a.is_negative != b.is_negative,
            is_optional: a.is_optional || b.is_optional,
        };
        Some(pairs.map(product).collect())
    }

    fn cast(&mut self, value: Value, to: Scalar) -> Vec<Term> {
        let mut terms = self.terms(value);
        for factor in terms.iter_mut().flat_map(|term| [&mut term.outer, &mut term.inner]) {
            *factor = self.rewriter.new.cast(*factor, to);
        }
        terms
    }

    /// The terms of `value` where `condition` is `wanted`, and of zero elsewhere.
    fn only(&mut self, value: Value, condition: Value, wanted: bool) -> Option<Vec<Term>> {
        let is_zero = self.rewriter.old.number(value) == Some(0.0);
        let terms = if is_zero { Vec::new() } else { self.terms(value) };
        self.masked(terms, condition, wanted)
    }

    fn masked(
        &mut self,
        mut terms: Vec<Term>,
        condition: Value,
        wanted: bool,
    ) -> Option<Vec<Term>> {
        let (is_outer, is_inner) = (self.sides)(condition);
        if terms.len() > MOST_TERMS {
            return None;
        } else if is_outer && is_inner && !terms.is_empty() {
            return match *self.rewriter.old.op(condition) {
                Op::Unary(Unary::Not, opposite) => self.masked(terms, opposite, !wanted),
                Op::Binary(op @ (Binary::And | Binary::Or), first, second) => {
                    // Where the first operand is this, the second decides.
                    let is_open = op == Binary::And;
                    let open = self.masked(terms.clone(), first, is_open)?;
                    let closed = if wanted == is_open { Vec::new() } else { terms };
                    let open = self.masked(open, second, wanted)?;
                    Some([open, self.masked(closed, first, !is_open)?].concat())
                }
                _ => None,
            };
        }
        let condition = self.rewriter.value(condition);
        let builder = &mut *self.rewriter.new;
        for term in &mut terms {
            term.is_optional |= is_outer;
            let factor = if is_outer { &mut term.outer } else { &mut term.inner };
            let zero = builder.float(builder.function().scalar(*factor), 0.0);
            let (a, b) = if wanted { (*factor, zero) } else { (zero, *factor) };
            *factor = builder.select(condition, a, b);
        }
        Some(terms)
    }

    /// Joins the terms that share a factor.
    fn merged(&mut self, terms: Vec<Term>) -> Vec<Term> {
        let mut merged: Vec<Term> = Vec::new();
        for term in terms {
            let shares = |other: &&mut Term| other.outer == term.outer || other.inner == term.inner;
            let Some(other) = merged.iter_mut().find(shares) else {
                merged.push(term);
                continue;
            };
            let op = Term { is_negative: term.is_negative != other.is_negative, ..term }.sign();
            other.is_optional |= term.is_optional;
            if other.outer == term.outer {
                other.inner = self.rewriter.new.binary(op, other.inner, term.inner);
            } else {
                other.outer = self.rewriter.new.binary(op, other.outer, term.outer);
            }
        }
        merged
    }
}

fn negated(terms: Vec<Term>) -> Vec<Term> {
    terms.into_iter().map(|term| Term { is_negative: !term.is_negative, ..term }).collect()
}
