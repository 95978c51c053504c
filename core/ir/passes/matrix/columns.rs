//! Splits many results into scalars of the pair, columns of the source, and factors of the target.
//!
//! A gradient's `s * (x[k] - y[k])` becomes `x[k]` times the sum of `s`, less the sum of `s * y[k]`.

use std::collections::HashMap;

use super::factors::{Factor, Monomial, Opening, Sides};
use super::parts::Parts;
use super::{PAIR, SOURCE, TARGET};
use crate::ir::passes::dead_code::sources;
use crate::ir::{Binary, Compare, Scalar, Unary, Value};

/// The fewest results that are worth it.
const FEWEST_RESULTS: usize = 8;

/// The most scalars, each of which takes a pass over the pairs.
const MOST_SCALARS: usize = 3;

/// The most parts that a result has of one scalar.
const MOST_PARTS: usize = 4;

/// All that one scalar of the pair multiplies.
pub(super) struct Split {
    pub(super) scalar: Value,
    /// Whether all of that is zero, since each term has a gap and those are.
    pub(super) vanishes: Value,
    pub(super) columns: Vec<Value>,
    /// For each part, the target's factor in each result. Then the same for the number of the column.
    pub(super) parts: Vec<Vec<Value>>,
}

/// The factors of a scalar, and for each result the rest of its products with that.
type Group = (Vec<Factor>, Vec<Vec<Monomial>>);

pub(super) fn find(parts: &mut Parts, results: &[Value]) -> Option<Vec<Split>> {
    if results.len() < FEWEST_RESULTS {
        return None;
    }
    let (sides, mut groups) = (parts.sides, Vec::<Group>::new());
    let users = users(sides, results);
    let is_own = &|value: Value| users[value.index()] == 1;
    for (k, &result) in results.iter().enumerate() {
        let is_zero = sides.term.constant(result).is_some_and(|known| known.as_float() == 0.0);
        let products = sides.expand(result, Opening { gaps: is_own, others: is_own });
        for mut product in with_gaps(sides, products).into_iter().filter(|_| !is_zero) {
            let mut scalar = product.take(|factor| {
                sides.of_factor(factor) == PAIR && !matches!(factor, Factor::Gap(..))
            });
            scalar.sort();
            let place = groups.iter().position(|group| group.0 == scalar).unwrap_or(groups.len());
            if place == MOST_SCALARS {
                return None;
            } else if place == groups.len() {
                groups.push((scalar, vec![Vec::new(); results.len()]));
            }
            groups[place].1[k].push(product);
        }
    }
    let real = sides.term.scalar(results[0]);
    groups.iter().map(|group| split(parts, real, group)).collect()
}

/// For each value, whether none of the `results` needs it, or one, or several. They need nothing behind an atom.
fn users(sides: &Sides, results: &[Value]) -> Vec<u8> {
    let (sources, count) = (sources(sides.term), sides.term.value_count());
    let (mut users, mut last) = (vec![0_u8; count], vec![usize::MAX; count]);
    for (k, &result) in results.iter().enumerate() {
        let mut pending = vec![result];
        while let Some(value) = pending.pop() {
            let index = value.index();
            if users[index] < 2 && std::mem::replace(&mut last[index], k) != k {
                users[index] += 1;
                pending.extend(sources[index].iter().filter(|_| !sides.atoms.contains(&value)));
            }
        }
    }
    users
}

/// Writes `a * x - a * y` as `a` times a gap, which can be centred.
fn with_gaps(sides: &Sides, products: Vec<Monomial>) -> Vec<Monomial> {
    let without = |product: &Monomial, side| {
        let mut rest = product.clone();
        let is_own = |factor: &Factor| matches!(*factor, Factor::Times(x) if sides.of(x) == side);
        let place = rest.factors.iter().rposition(is_own)?;
        let Factor::Times(end) = rest.factors.remove(place) else { return None };
        rest.factors.sort();
        Some((rest, end))
    };
    let joined = |a: &Monomial, b: &Monomial| {
        let ((mut rest, target), (other, source)) = (without(a, TARGET)?, without(b, SOURCE)?);
        (rest.factors == other.factors && rest.is_negated != other.is_negated).then(|| {
            rest.factors.push(Factor::Gap(target, source));
            vec![rest]
        })
    };
    match &products[..] {
        [a, b] => joined(a, b).or_else(|| joined(b, a)).unwrap_or(products),
        _ => products,
    }
}

fn split(parts: &mut Parts, real: Scalar, (scalar, results): &Group) -> Option<Split> {
    let of_results: Vec<Vec<_>> = results
        .iter()
        .map(|products| products.iter().flat_map(|product| by_sides(parts, product)).collect())
        .collect();
    let count = of_results.iter().map(Vec::len).max().filter(|&count| count <= MOST_PARTS)?;
    let (mut columns, mut places) = (Vec::new(), HashMap::new());
    let (mut factors, mut numbers) = (Vec::new(), Vec::new());
    let builder = parts.builder();
    for part in 0..count {
        let both = of_results.iter().map(|own| {
            let Some(&[factor, column]) = own.get(part) else {
                return (builder.zero(Scalar::F64), builder.index(0));
            };
            let place = *places.entry(column).or_insert_with(|| {
                columns.push(column);
                columns.len() - 1
            });
            (factor, builder.index(place))
        });
        let (own_factors, own_numbers) = both.unzip();
        factors.push(own_factors);
        numbers.push(own_numbers);
    }
    let vanishes = vanishes(parts, results);
    let scalar = parts.product(real, false, scalar);
    Some(Split { scalar, vanishes, columns, parts: [factors, numbers].concat() })
}

/// A product as a sum of a number of the target times one of the source.
fn by_sides(parts: &mut Parts, product: &Monomial) -> Vec<[Value; 2]> {
    let (sides, mut product) = (parts.sides, product.clone());
    let gaps = product.take(|factor| matches!(factor, Factor::Gap(..)));
    let of_source = product.take(|factor| sides.of_factor(factor) == SOURCE);
    let of_target = parts.wide_product(product.is_negated, &product.factors);
    let mut all = vec![[of_target, parts.wide_product(false, &of_source)]];
    for gap in gaps.into_iter().take(MOST_PARTS) {
        let Factor::Gap(target, source) = gap else { continue };
        let ([x, y], builder) = (parts.centred(target, source), parts.builder());
        let open = |[a, b]: [Value; 2]| {
            let (ax, by) = (builder.binary(Binary::Mul, a, x), builder.binary(Binary::Mul, b, y));
            [[ax, b], [builder.unary(Unary::Neg, a), by]]
        };
        all = all.into_iter().flat_map(open).collect();
    }
    all
}

fn vanishes(parts: &mut Parts, results: &[Vec<Monomial>]) -> Value {
    let mut all = parts.builder().bool(true);
    for product in results.iter().flatten() {
        let is_gap = |factor: &&Factor| matches!(factor, Factor::Gap(..));
        let Some(&Factor::Gap(target, source)) = product.factors.iter().find(is_gap) else {
            return parts.builder().bool(false);
        };
        let [target, source] = [target, source].map(|end| parts.copy(end));
        let is_closed = parts.builder().compare(Compare::Eq, target, source);
        all = parts.builder().binary(Binary::And, all, is_closed);
    }
    all
}
