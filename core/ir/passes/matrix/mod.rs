//! Finds the matrix products in the term of a pairwise call.
//!
//! A long sum of products or of squared gaps between the two sides is an entry of a *first product*
//! (`sums.rs`). What the term then does with those sums is its *epilogue*. If many results are one scalar of the
//! pair times numbers of either side, their sums over the sources are a *second product* (`columns.rs`).
//!
//! Every function here takes what the term does first: the two indices, and then the call's scalars.

mod columns;
mod enclose;
mod factors;
mod parts;
mod sums;

pub(crate) use self::enclose::enclose;
use self::factors::Sides;
use self::parts::Parts;
use self::sums::Sum;
use super::{Axes, can_be_negative, clean, rescue, roll, slice, unroll, without_rescues};
use crate::ir::{Buffer, Builder, Cause, Function, Operand, Scalar, Unary, Value};

pub(crate) const TARGET: Axes = 1;
pub(crate) const SOURCE: Axes = 2;
pub(crate) const PAIR: Axes = TARGET | SOURCE;

/// The most first products, each of which takes registers.
const MOST_PRODUCTS: usize = 3;

/// The most statements of a function that was rolled, and of an epilogue.
const LONGEST: usize = 1024;

/// A term as matrix products.
pub(crate) struct Matrices {
    pub(crate) real: Scalar,
    pub(crate) products: Vec<Product>,
    /// `(.., k) -> f64`: the source's `k`th number that gaps are taken from, and how many there are.
    /// The other functions read a typical value of each from a buffer, and subtract it from both sides.
    pub(crate) centres: (Function, usize),
    /// `(.., each product, how far each may be off) ->` for each sum: its value, and the least and the
    /// greatest that the plain function can make of it. Then whether any has left the range.
    pub(crate) sums: Function,
    /// `(.., each sum) ->` the term's results, if that is short.
    pub(crate) epilogue: Option<Function>,
    /// The second products whose total is the sum of the term, or none.
    pub(crate) columns: Vec<Columns>,
}

/// A dot product or a squared distance.
pub(crate) struct Product {
    pub(crate) is_distance: bool,
    /// Whether its sum has no other terms.
    pub(crate) is_bare: bool,
    pub(crate) width: usize,
    /// `(.., k) -> f64`, for a target and for a source.
    pub(crate) features: [Function; 2],
}

/// One scalar of each pair times many columns of the sources.
pub(crate) struct Columns {
    /// `(.., each sum) -> (the scalar, the trap's number)`.
    pub(crate) scalar: Function,
    /// The scalar as the plain function has it, or NaN if it traps or leaves the range.
    pub(crate) plain: Function,
    /// `(.., k) -> f64`: a source's `k`th column.
    pub(crate) column: Function,
    pub(crate) count: usize,
    /// `(.., k) ->` for each part of the `k`th result, the target's `f64` factor. Then the `u64` column of each.
    pub(crate) parts: Function,
}

/// The first results of `term`, as many as `summed`, are added up. Its last is the trap's number.
/// `centres` is a buffer of `f64` that it does not read.
pub(crate) fn matrices(term: &Function, summed: usize, centres: Buffer) -> Option<Matrices> {
    let term = unroll(&without_rescues(term, &[Cause::Range]))?;
    let mut sides = Sides::new(&term);
    let sums = sums::find(&sides);
    sides.atoms.extend(sums.iter().map(|sum| sum.value));
    let real = term.scalar(sums.first().map_or(term.results[0], |sum| sum.value));
    let is_real = |value: &Value| term.scalar(*value) == real;
    if sums.len() > MOST_PRODUCTS || !real.is_float() || !sides.atoms.iter().all(is_real) {
        return None;
    }
    let mut builder = Builder::default();
    let mut parts = Parts::new(&sides, &mut builder, centres);
    let features: Vec<_> = sums.iter().map(|sum| sum.features(&mut parts)).collect();
    let remainders: Vec<_> = sums.iter().flat_map(|sum| sum.remainder(&mut parts)).collect();
    let results = &term.results[..summed];
    let split = results.iter().all(is_real).then(|| columns::find(&mut parts, results)).flatten();
    let roots: Vec<_> = sums.iter().map(|sum| parts.copy(sum.value)).collect();
    let results: Vec<_> = term.results.iter().map(|&result| parts.copy(result)).collect();
    let (centres, whole) = (parts.centres(), builder.finish(Vec::new()));

    let indexed = |lists: &[&[Value]]| short(parts::indexed(&whole, lists)?);
    let product = |(sum, [targets, sources]): (&Sum, &[Vec<Value>; 2])| {
        let features = [indexed(&[targets])?, indexed(&[sources])?];
        Some(Product {
            is_distance: sum.is_distance,
            is_bare: sum.rest.is_empty(),
            width: targets.len(),
            features,
        })
    };
    let epilogue = |results: &[Value]| after_sums(&whole, &roots, results);
    let columns = split.into_iter().flatten().map(|split| {
        let scalar = [split.scalar, results[results.len() - 1]];
        let lists: Vec<_> = split.parts.iter().map(Vec::as_slice).collect();
        Some(Columns {
            scalar: epilogue(&scalar)?,
            plain: short(roll(&plain_scalar(&whole, scalar, split.vanishes)))?,
            column: indexed(&[&split.columns])?,
            count: split.columns.len(),
            parts: indexed(&lists)?,
        })
    });
    Some(Matrices {
        real,
        products: sums.iter().zip(&features).map(product).collect::<Option<_>>()?,
        centres: (indexed(&[&centres])?, centres.len()),
        sums: sums::from_products(&slice(&whole, &whole.parameters, &remainders), &sums),
        epilogue: epilogue(&results),
        columns: columns.collect::<Option<_>>().unwrap_or_default(),
    })
}

fn short(function: Function) -> Option<Function> {
    (function.computed().count() <= LONGEST).then_some(function)
}

/// The `results` of `whole`, as a function that is given the `sums`. It knows which are never negative.
fn after_sums(whole: &Function, sums: &[Value], results: &[Value]) -> Option<Function> {
    let rest = roll(&slice(whole, &[&whole.parameters, sums].concat(), results));
    let mut builder = Builder::default();
    let mut arguments = builder.parameters_like(&rest, &rest.parameters);
    for (given, &sum) in arguments[whole.parameters.len()..].iter_mut().zip(sums) {
        if !can_be_negative(whole, sum) {
            *given = builder.unary(Unary::Abs, *given);
        }
    }
    let results = builder.call(&rest, &arguments);
    short(clean(&builder.finish(results)))
}

/// Where the scalar `vanishes`, all that it multiplies is zero. So it counts for nothing, unless it is not finite.
fn plain_scalar(whole: &Function, [scalar, trap]: [Value; 2], vanishes: Value) -> Function {
    let tested = rescue::or_nan(&slice(whole, &whole.parameters, &[scalar]), 1);
    let mut builder = Builder::default();
    let parameters = builder.parameters_like(whole, &whole.parameters);
    let scalar = builder.call(&tested, &parameters)[0];
    let others = builder.call(&slice(whole, &whole.parameters, &[vanishes, trap]), &parameters);
    let real = builder.function().scalar(scalar);
    let [zero, nan] = [0.0, f64::NAN].map(|number| builder.float(real, number));
    let is_finite = builder.is_finite(&[scalar]);
    let scalar = builder.emit((others[0] & is_finite).pick(zero, scalar));
    let traps = builder.is_not_zero(others[1]);
    let scalar = builder.select(traps, nan, scalar);
    clean(&builder.finish(vec![scalar]))
}
