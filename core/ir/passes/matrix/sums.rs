//! Finds the long sums that are dot products or weighted squared distances between the two sides.

use super::factors::{Factor, Monomial, Sides};
use super::parts::Parts;
use super::{PAIR, SOURCE, TARGET};
use crate::ir::passes::{clean, roll};
use crate::ir::{Binary, Builder, Function, Math, Op, Operand, Scalar, Unary, Value};

/// The fewest products in such a sum.
const NARROWEST: usize = 8;

/// `common * (the sum of the products) + rest`.
pub(super) struct Sum {
    pub(super) value: Value,
    pub(super) is_distance: bool,
    products: Vec<Monomial>,
    common: Monomial,
    /// The other terms, as they are written.
    pub(super) rest: Vec<Monomial>,
}

/// A term of a sum, as the factors of a product, and whether it is subtracted.
type Summand = (Vec<Value>, bool);

/// What a value is, as a term of a sum.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// It does not vary with both sides.
    Rest,
    Dot,
    Distance,
    Other,
}

impl Kind {
    fn of(sides: &Sides, factors: &[Value]) -> Self {
        if factors.iter().fold(0, |axes, &factor| axes | sides.of(factor)) != PAIR {
            return Self::Rest;
        }
        let mut product = sides.product(factors);
        product.take(|factor| sides.of_factor(factor) != PAIR);
        match product.factors[..] {
            [] => Self::Dot,
            [first @ Factor::Gap(..), second] if first == second => Self::Distance,
            _ => Self::Other,
        }
    }

    fn is_product(self) -> bool {
        matches!(self, Self::Dot | Self::Distance)
    }
}

/// The kind of a sum of two, each with its number of products. A sum that is already long leaves any other term to the
/// epilogue, since that may need it.
fn joined(a: (Kind, usize), b: (Kind, usize)) -> (Kind, usize) {
    let (more, fewer) = if a.1 >= b.1 { (a, b) } else { (b, a) };
    match (more.0, fewer.0) {
        (own, other) if !own.is_product() || own == other => (own, a.1 + b.1),
        (_, Kind::Rest) => more,
        (_, Kind::Other) if more.1 < NARROWEST => more,
        _ => (Kind::Other, 0),
    }
}

/// The terms that an operation adds, if it is a sum of floats of both sides.
fn summands(sides: &Sides, value: Value) -> Option<[Summand; 2]> {
    let term = sides.term;
    match *term.op(value) {
        _ if sides.of(value) != PAIR || !term.scalar(value).is_float() => None,
        Op::Binary(op @ (Binary::Add | Binary::Sub), a, b) => {
            Some([(vec![a], false), (vec![b], op == Binary::Sub)])
        }
        Op::Fma(a, b, c) => Some([(vec![c], false), (vec![a, b], false)]),
        _ => None,
    }
}

pub(super) fn find(sides: &Sides) -> Vec<Sum> {
    let (term, uses) = (sides.term, sides.term.use_counts());
    // The kind of each sum, and how many products it has.
    let mut sums: Vec<Option<(Kind, usize)>> = vec![None; term.value_count()];
    let inner = |sums: &[Option<_>], factors: &[Value]| match *factors {
        [only] if uses[only.index()] == 1 => {
            sums[only.index()].filter(|sum: &(Kind, _)| sum.0.is_product())
        }
        _ => None,
    };
    let values: Vec<_> = term.body.iter().flat_map(|statement| statement.outputs()).collect();
    for &value in &values {
        let Some(both) = summands(sides, value) else { continue };
        let [a, b] = both.map(|(factors, _)| {
            inner(&sums, &factors).unwrap_or_else(|| {
                let kind = Kind::of(sides, &factors);
                (kind, usize::from(kind.is_product()))
            })
        });
        sums[value.index()] = Some(joined(a, b));
    }

    let mut found = Vec::new();
    for &value in values.iter().rev() {
        let Some((kind @ (Kind::Dot | Kind::Distance), NARROWEST..)) = sums[value.index()] else {
            continue;
        };
        let (mut products, mut rest) = (Vec::new(), Vec::new());
        let mut pending = Vec::from_iter(summands(sides, value).into_iter().flatten().rev());
        while let Some((factors, is_subtracted)) = pending.pop() {
            if inner(&sums, &factors).is_some() {
                sums[factors[0].index()] = None;
                let both = summands(sides, factors[0]).into_iter().flatten().rev();
                pending.extend(both.map(|(factors, sign)| (factors, sign != is_subtracted)));
            } else if Kind::of(sides, &factors) == kind {
                let mut product = sides.product(&factors);
                product.is_negated ^= is_subtracted;
                products.push(product);
            } else {
                let factors = factors.into_iter().map(Factor::Times).collect();
                rest.push(Monomial { is_negated: is_subtracted, factors });
            }
        }
        let is_distance = kind == Kind::Distance;
        let common = take_common(sides, &mut products, is_distance);
        // A distance's weights go into both sides' numbers.
        let is_weight =
            |&factor: &Factor| matches!(factor, Factor::Gap(..)) || sides.of_factor(factor) == 0;
        if !is_distance || products.iter().all(|product| product.factors.iter().all(is_weight)) {
            found.push(Sum { value, is_distance, products, common, rest });
        }
    }
    found.reverse();
    found
}

/// Removes the sign of the first product, and the factors that are the same in all of them. Those of
/// one side stay in a dot product.
fn take_common(sides: &Sides, products: &mut [Monomial], is_distance: bool) -> Monomial {
    let mut common = Monomial { is_negated: products[0].is_negated, factors: Vec::new() };
    for factor in products[0].factors.clone() {
        let place = |product: &Monomial| product.factors.iter().position(|&own| own == factor);
        let places = products.iter().map(place).collect::<Option<Vec<_>>>();
        let axes = sides.of_factor(factor);
        if let Some(places) = places.filter(|_| axes == 0 || is_distance && axes != PAIR) {
            products.iter_mut().zip(places).for_each(|(own, place)| _ = own.factors.remove(place));
            common.factors.push(factor);
        }
    }
    products.iter_mut().for_each(|product| product.is_negated ^= common.is_negated);
    common
}

impl Sum {
    /// The target's numbers and the source's, whose dot product or squared distance is the sum of the products.
    pub(super) fn features(&self, parts: &mut Parts) -> [Vec<Value>; 2] {
        let sides = parts.sides;
        let both = self.products.iter().cloned().map(|mut product| {
            let gaps = product.take(|factor| matches!(factor, Factor::Gap(..)));
            let of_source = product.take(|factor| sides.of_factor(factor) == SOURCE);
            let others = parts.wide_product(product.is_negated, &product.factors);
            let Some(&Factor::Gap(target, source)) = gaps.first() else {
                return (others, parts.wide_product(false, &of_source));
            };
            // A negative weight gives NaN, which leaves every pair to the plain function.
            let scale = parts.builder().math(Math::Sqrt, &[others]);
            let ends = parts.centred(target, source);
            ends.map(|end| parts.builder().binary(Binary::Mul, end, scale)).into()
        });
        <(Vec<_>, Vec<_>)>::into(both.unzip())
    }

    /// The common factor, which is NaN if it leaves the range, the sum of the rest, and the sum of their magnitudes.
    pub(super) fn remainder(&self, parts: &mut Parts) -> [Value; 3] {
        let (sides, real) = (parts.sides, parts.sides.term.scalar(self.value));
        let wide = parts.wide_product(self.common.is_negated, &self.common.factors);
        let (common, (least, greatest)) = (parts.builder().cast(wide, real), real.exponents());
        let is_normal = 2_f64.powi(least + 1).at_most(common.size())
            & common.size().below(2_f64.powi(greatest - 1));
        let common = parts.builder().emit((is_normal | wide.equals(0.0)).pick(common, f64::NAN));
        let nothing = [parts.builder().float(real, -0.0); 2];
        let add = |builder: &mut Builder, sums: [Value; 2], more: [Value; 2]| {
            [0, 1].map(|k| builder.binary(Binary::Add, sums[k], more[k]))
        };
        // Those of each side are added apart, so that they can be hoisted.
        let mut totals = [nothing; 4];
        for Monomial { is_negated, factors } in &self.rest {
            let term = parts.product(real, *is_negated, factors);
            let size = parts.builder().unary(Unary::Abs, term);
            let side = factors.iter().fold(0, |axes, &factor| axes | sides.of_factor(factor));
            totals[side as usize] = add(parts.builder(), totals[side as usize], [term, size]);
        }
        let in_order = [0, TARGET, SOURCE, PAIR].map(|side| totals[side as usize]);
        let [rest, size] = in_order.into_iter().fold(nothing, |a, b| add(parts.builder(), a, b));
        [common, rest, size]
    }
}

/// [`Matrices::sums`](super::Matrices::sums), from a function that gives the [remainder](Sum::remainder) of each.
pub(super) fn from_products(remainders: &Function, sums: &[Sum]) -> Function {
    let mut builder = Builder::default();
    let parameters = builder.parameters_like(remainders, &remainders.parameters);
    let remainders = builder.call(&roll(remainders), &parameters);
    let real = remainders.first().map_or(Scalar::F32, |&any| builder.function().scalar(any));
    let [products, margins] =
        [(); 2].map(|()| Vec::from_iter(sums.iter().map(|_| builder.parameter(real))));
    let (mut results, mut are_unknown) = (Vec::new(), Vec::new());
    for (k, (sum, &[common, rest, size])) in sums.iter().zip(remainders.as_chunks().0).enumerate() {
        are_unknown.push(builder.emit(common.differs(common)));
        let scaled = builder.binary(Binary::Mul, products[k], common);
        let value = builder.binary(Binary::Add, scaled, rest);
        let roundings =
            (sum.products.len() + sum.rest.len()) as f64 * 0.5_f64.powi(real.digits() - 2);
        let roundings = builder.float(real, roundings);
        let (common, of_rest) =
            (builder.unary(Unary::Abs, common), builder.binary(Binary::Mul, size, roundings));
        let of_products = builder.binary(Binary::Mul, margins[k], common);
        let is_all =
            builder.function().constant(of_rest).is_some_and(|known| known.as_float() == 0.0);
        let margin =
            if is_all { of_products } else { builder.binary(Binary::Add, of_products, of_rest) };
        results.push(value);
        results.extend([Binary::Sub, Binary::Add].map(|op| builder.binary(op, value, margin)));
    }
    results.push(builder.any(are_unknown));
    clean(&builder.finish(results))
}
