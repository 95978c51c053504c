//! Takes a value of a pair apart into a sum of products.

use std::collections::HashSet;

use super::{PAIR, SOURCE, TARGET};
use crate::ir::passes::{Axes, Dependence};
use crate::ir::{Binary, Function, Math, Op, Unary, Value};

/// How many operations deep a value is taken apart, and the most products and factors that it may give.
const DEPTH: u32 = 12;
const MOST_MONOMIALS: usize = 4;
const MOST_FACTORS: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Factor {
    Times(Value),
    Over(Value),
    /// The product is zero unless the condition has this value.
    If(Value, bool),
    /// A number of the target, less one of the source.
    Gap(Value, Value),
}

#[derive(Clone, Default, PartialEq)]
pub(super) struct Monomial {
    pub(super) is_negated: bool,
    pub(super) factors: Vec<Factor>,
}

impl Monomial {
    /// Removes the factors that are `wanted`, and gives them in order.
    pub(super) fn take(&mut self, wanted: impl Fn(Factor) -> bool) -> Vec<Factor> {
        self.factors.extract_if(.., |factor| wanted(*factor)).collect()
    }
}

/// A term, and what each of its values varies with.
pub(super) struct Sides<'a> {
    pub(super) term: &'a Function,
    dependence: Vec<Dependence>,
    /// The values that are never taken apart.
    pub(super) atoms: HashSet<Value>,
}

/// Which sums are taken apart.
#[derive(Clone, Copy)]
pub(super) struct Opening<'a> {
    pub(super) gaps: &'a dyn Fn(Value) -> bool,
    pub(super) others: &'a dyn Fn(Value) -> bool,
}

impl<'a> Sides<'a> {
    pub(super) fn new(term: &'a Function) -> Self {
        let dependence = Dependence::of_values(term, &[TARGET, SOURCE]);
        Self { term, dependence, atoms: HashSet::new() }
    }

    pub(super) fn of(&self, value: Value) -> Axes {
        self.dependence[value.index()].axes()
    }

    pub(super) fn of_factor(&self, factor: Factor) -> Axes {
        match factor {
            Factor::Times(value) | Factor::Over(value) | Factor::If(value, _) => self.of(value),
            Factor::Gap(..) => PAIR,
        }
    }

    pub(super) fn expand(&self, value: Value, opening: Opening) -> Vec<Monomial> {
        self.expand_to(DEPTH, value, opening)
    }

    fn expand_to(&self, depth: u32, value: Value, opening: Opening) -> Vec<Monomial> {
        let is_open = depth > 0 && self.of(value) == PAIR && !self.atoms.contains(&value);
        let is_short = |all: &Vec<Monomial>| {
            all.len() <= MOST_MONOMIALS && all.iter().all(|one| one.factors.len() <= MOST_FACTORS)
        };
        let opened = is_open.then(|| self.opened(depth, value, opening)).flatten();
        opened.filter(is_short).unwrap_or_else(|| only(Factor::Times(value)))
    }

    fn opened(&self, depth: u32, value: Value, opening: Opening) -> Option<Vec<Monomial>> {
        let (term, of) = (self.term, |operand| self.expand_to(depth - 1, operand, opening));
        let is = |value, number| term.constant(value).is_some_and(|x| x.as_float() == number);
        let square = |base| match *term.op(base) {
            Op::Unary(Unary::Abs, inner) if self.of(base) == PAIR => times(of(inner), of(inner)),
            _ => times(of(base), of(base)),
        };
        let is_rounded = |operand| (opening.others)(operand) && self.is_arithmetic(operand);
        Some(match *term.op(value) {
            Op::Unary(Unary::Neg, a) => negated(of(a)),
            Op::Binary(Binary::Mul, a, b) if a == b => square(a),
            Op::Math(Math::Pow, ref arguments) if is(arguments[1], 2.0) => square(arguments[0]),
            Op::Binary(Binary::Mul, a, b) => times(of(a), of(b)),
            Op::Binary(Binary::Div, a, b) => times(of(a), only(Factor::Over(b))),
            Op::Select(condition, a, b) if is(b, 0.0) => {
                times(of(a), only(Factor::If(condition, true)))
            }
            Op::Select(condition, a, b) if is(a, 0.0) => {
                times(of(b), only(Factor::If(condition, false)))
            }
            Op::Binary(Binary::Sub, a, b) if self.of(a).max(self.of(b)) == SOURCE => {
                match ((opening.gaps)(value), self.of(a)) {
                    (false, _) => return None,
                    (true, TARGET) => only(Factor::Gap(a, b)),
                    (true, _) => negated(only(Factor::Gap(b, a))),
                }
            }
            _ if !(opening.others)(value) => return None,
            // The parts of a sum may cancel. That costs no digits of the plain function's only if it has rounded one of them.
            Op::Binary(Binary::Add | Binary::Sub, a, b) if !is_rounded(a) && !is_rounded(b) => {
                return None;
            }
            Op::Fma(.., c) if !is_rounded(c) => return None,
            Op::Binary(Binary::Add, a, b) => [of(a), of(b)].concat(),
            Op::Binary(Binary::Sub, a, b) => [of(a), negated(of(b))].concat(),
            Op::Fma(a, b, c) => [times(of(a), of(b)), of(c)].concat(),
            _ => return None,
        })
    }

    /// Whether a value is a rounded result of the pair's, or its negative, or zero.
    fn is_arithmetic(&self, value: Value) -> bool {
        match *self.term.op(value) {
            Op::Unary(Unary::Neg, a) => self.is_arithmetic(a),
            Op::Select(_, a, b) => {
                [a, b].iter().all(|&x| self.term.constant(x).is_some() || self.is_arithmetic(x))
            }
            Op::Binary(Binary::Add | Binary::Sub | Binary::Mul | Binary::Div, ..) | Op::Fma(..) => {
                self.of(value) == PAIR
            }
            _ => false,
        }
    }

    /// `a * b` as one product, if both are.
    pub(super) fn product(&self, factors: &[Value]) -> Monomial {
        let opening = Opening { gaps: &|_| true, others: &|_| false };
        let each = factors.iter().map(|&factor| self.expand(factor, opening));
        each.reduce(times).and_then(|mut all| all.pop()).unwrap_or_default()
    }
}

fn only(factor: Factor) -> Vec<Monomial> {
    vec![Monomial { is_negated: false, factors: vec![factor] }]
}

fn negated(mut all: Vec<Monomial>) -> Vec<Monomial> {
    all.iter_mut().for_each(|one| one.is_negated ^= true);
    all
}

fn times(left: Vec<Monomial>, right: Vec<Monomial>) -> Vec<Monomial> {
    let product = |a: &Monomial, b: &Monomial| Monomial {
        is_negated: a.is_negated != b.is_negated,
        factors: [&a.factors[..], &b.factors].concat(),
    };
    left.iter().flat_map(|a| right.iter().map(move |b| product(a, b))).collect()
}
