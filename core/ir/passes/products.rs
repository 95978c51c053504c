//! Regroups chains of float products, for three reasons only: to hoist factors, to share them
//! between chains, and to let an inverse power meet its coefficient before it can underflow.
//!
//! A new grouping can leave the range of `f32` where the user's did not, so it is done sparingly:
//! only in the innermost loop, never into parentheses on the right, and two unknowns at a time.

use std::collections::HashMap;

use super::dependence::hoistable_groups;
use super::powers::{Powers, raise};
use super::{Axes, Dependence};
use crate::ir::rewrite::{Rewriter, rewrite};
use crate::ir::{Binary, Builder, Constant, Function, Op, Unary, Value, eval};

/// Longer chains are not searched for factors to share, which takes quadratic time.
const LONGEST_SHARED: usize = 12;

/// A chain that divides by one value more often than this is taken to be ordered with care.
const MOST_DIVISIONS: usize = 3;

pub(super) fn regroup_products(function: &Function, axes: &[Axes]) -> Function {
    let chains = Chains::new(function, axes);
    rewrite(function, &mut |rewriter, value| chains.regroup(rewriter, value))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Factor {
    Constant(Constant),
    Plain(Value),
    /// A reciprocal or an `rsqrt`, this many times over.
    Inverse(Value, u32),
}

/// Factors that are multiplied together further out, or else a single one.
type Part = Vec<Factor>;

/// Each chain of a function as a list of parts, which are numbered so that chains can be compared.
#[derive(Default)]
struct Chains {
    parts: Vec<Part>,
    /// The parts of the chain that ends in each value, and whether forming them gained anything.
    chains: HashMap<Value, (Vec<usize>, bool)>,
    /// The chains in which each two parts occur together.
    together: HashMap<(usize, usize), Vec<Value>>,
}

impl Chains {
    fn new(function: &Function, axes: &[Axes]) -> Self {
        let (uses, powers) = (function.use_counts(), Powers::new(function));
        let dependence = Dependence::of_values(function, axes);
        let products = function.computed().filter(|&value| {
            function.scalar(value).is_float()
                && matches!(function.op(value), Op::Binary(Binary::Mul, ..))
        });
        let mut chains = Self::default();
        let (mut numbers, mut inside) = (HashMap::new(), vec![false; function.value_count()]);
        // From the last back, so that a chain's end is met before its links.
        for end in products.rev() {
            if inside[end.index()] {
                continue;
            }
            let whole = dependence[end.index()];
            let is_innermost = whole.is_innermost(axes);
            // What is hoisted as it stands keeps its grouping.
            let is_private = |link: Value| {
                is_innermost && uses[link.index()] == 1 && dependence[link.index()] == whole
            };
            let Some((factors, folded)) = flatten(function, &powers, end, is_private, &mut inside)
            else {
                continue;
            };
            let (hoisted, rest) = hoistable_groups(factors, whole, |factor| match *factor {
                _ if !is_innermost => whole,
                Factor::Constant(_) => Dependence::default(),
                Factor::Plain(value) | Factor::Inverse(value, _) => dependence[value.index()],
            });
            let singles = rest.into_iter().map(|factor| vec![factor]);
            let parts: Vec<Part> = hoisted.into_iter().flat_map(in_twos).chain(singles).collect();
            let gains = folded
                || parts
                    .iter()
                    .any(|part| matches!(part[..], [_, _, ..] | [Factor::Inverse(_, 2..)]));
            let number = |part: Part| {
                *numbers.entry(part).or_insert_with_key(|part| {
                    chains.parts.push(part.clone());
                    chains.parts.len() - 1
                })
            };
            let parts: Vec<_> = parts.into_iter().map(number).collect();
            for pair in pairs(&parts).into_iter().filter(|_| is_innermost) {
                chains.together.entry(pair).or_default().push(end);
            }
            chains.chains.insert(end, (parts, gains));
        }
        chains
    }

    fn regroup(&self, rewriter: &mut Rewriter, end: Value) -> Option<Value> {
        let (parts, gains) = self.chains.get(&end)?;
        let shared = self.shared(parts);
        if shared.is_empty() && !gains {
            return None;
        }
        let mut own = parts.clone();
        for part in &shared {
            own.remove(own.iter().position(|own| own == part)?);
        }
        let mut factors: Vec<_> = own.iter().map(|&part| self.part(rewriter, part)).collect();
        if !shared.is_empty() {
            let shared: Vec<_> = shared.iter().map(|&part| self.part(rewriter, part)).collect();
            factors.push(Factor::Plain(multiply(rewriter.new, &shared)));
        }
        Some(multiply(rewriter.new, &factors))
    }

    /// The parts that a chain has in common with as many others as possible, in an order that all
    /// of those agree on.
    fn shared(&self, parts: &[usize]) -> Vec<usize> {
        let most = pairs(parts)
            .into_iter()
            .filter_map(|pair| self.together.get(&pair))
            .max_by_key(|ends| ends.len());
        let Some(ends) = most.filter(|ends| ends.len() > 1) else { return Vec::new() };
        let mut shared = parts.to_vec();
        shared.sort();
        shared.dedup();
        shared.retain(|part| ends.iter().all(|end| self.chains[end].0.contains(part)));
        shared
    }

    /// A part as one factor of the new function.
    fn part(&self, rewriter: &mut Rewriter, part: usize) -> Factor {
        let copy = |factor: &Factor| match *factor {
            Factor::Constant(_) => *factor,
            Factor::Plain(value) => Factor::Plain(rewriter.value(value)),
            Factor::Inverse(value, count) => Factor::Inverse(rewriter.value(value), count),
        };
        match self.parts[part].iter().map(copy).collect::<Vec<_>>()[..] {
            [only] => only,
            ref factors => Factor::Plain(multiply(rewriter.new, factors)),
        }
    }
}

/// Cuts a group into parts of at most two factors that are not constant.
fn in_twos(mut group: Vec<Factor>) -> Vec<Part> {
    let constants = usize::from(matches!(group[0], Factor::Constant(_)));
    let rest = group.split_off(group.len().min(constants + 2));
    std::iter::once(group).chain(rest.chunks(2).map(<[_]>::to_vec)).collect()
}

/// Each two different parts of a chain, once.
fn pairs(parts: &[usize]) -> Vec<(usize, usize)> {
    if parts.len() > LONGEST_SHARED {
        return Vec::new();
    }
    let each = parts.iter().flat_map(|&a| parts.iter().map(move |&b| (a, b)));
    let mut pairs: Vec<_> = each.filter(|(a, b)| a < b).collect();
    pairs.sort();
    pairs.dedup();
    pairs
}

/// The factors of the chain that ends in `end`, with its constants multiplied out, and whether
/// there were several of those. `None` if it must stay as it is. Marks the links `inside`.
fn flatten(
    function: &Function,
    powers: &Powers,
    end: Value,
    is_private: impl Fn(Value) -> bool,
    inside: &mut [bool],
) -> Option<(Vec<Factor>, bool)> {
    let (mut factors, mut constants, mut pending) = (Vec::new(), Vec::new(), vec![(end, true)]);
    let mut divisions = 0;
    while let Some((value, is_on_the_left)) = pending.pop() {
        let is_link = value == end || (is_private(value) && is_on_the_left);
        let power = powers.of(value);
        match (function.op(value), function.op(power.base)) {
            // An inverse power is taken apart however often it is used.
            (_, Op::Unary(Unary::FastRecip | Unary::FastRsqrt, _))
                if !power.rooted && power.halves > 0 =>
            {
                let count = power.halves.unsigned_abs() / 2;
                match factors
                    .iter_mut()
                    .find(|f| matches!(f, Factor::Inverse(base, _) if *base == power.base))
                {
                    Some(Factor::Inverse(_, total)) => {
                        (*total, divisions) = (*total + count, divisions + 1)
                    }
                    _ => factors.push(Factor::Inverse(power.base, count)),
                }
            }
            (&Op::Constant(constant), _) => constants.push(constant),
            // Any other power stays whole, since multiplying it out would take more steps.
            (&Op::Binary(Binary::Mul, a, b), _) if is_link && power.base == value => {
                inside[value.index()] = true;
                pending.extend([(b, false), (a, true)]);
            }
            (&Op::Unary(Unary::Neg, a), _) if is_link => {
                constants.push(Constant::float(function.scalar(end), -1.0));
                pending.push((a, true));
            }
            _ if value == end => return None,
            _ => factors.push(Factor::Plain(value)),
        }
    }
    if divisions >= MOST_DIVISIONS {
        return None;
    }
    let folded = constants.len() > 1;
    let mut constants = constants.into_iter();
    if let Some(first) = constants.next() {
        let times =
            |a, b| Some(eval::binary(Binary::Mul, a, b)).filter(|product| product.is_normal());
        factors.insert(0, Factor::Constant(constants.try_fold(first, times)?));
    }
    Some((factors, folded))
}

/// The product of at least one factor, all of them values of the new function.
///
/// The highest inverse power is dealt out to the coefficients, as in `(m * i) * (i * i)`: alone,
/// the cube of an inverse distance in metres leaves the range of `f32` at the edge of the solar system.
fn multiply(builder: &mut Builder, factors: &[Factor]) -> Value {
    let count = |factor: &&Factor| if let Factor::Inverse(_, count) = factor { *count } else { 0 };
    let highest = factors.iter().max_by_key(count).filter(|factor| count(factor) > 1).copied();
    let (mut dealt, mut others) = (Vec::new(), Vec::new());
    for &factor in factors.iter().filter(|&&factor| Some(factor) != highest) {
        let (value, is_modest) = match factor {
            Factor::Constant(constant) => {
                (builder.constant(constant), (1e-3..1e3).contains(&constant.as_float().abs()))
            }
            Factor::Plain(value) => (value, false),
            Factor::Inverse(value, count) => (raise(builder, value, count), false),
        };
        match highest {
            Some(Factor::Inverse(inverse, count))
                if !is_modest && dealt.len() + 1 < count as usize =>
            {
                dealt.push(builder.binary(Binary::Mul, value, inverse));
            }
            _ => others.push(value),
        }
    }
    if let Some(Factor::Inverse(inverse, count)) = highest {
        let rest = raise(builder, inverse, count - dealt.len() as u32);
        others.insert(
            0,
            dealt.into_iter().rfold(rest, |rest, met| builder.binary(Binary::Mul, met, rest)),
        );
    }
    others[1..]
        .iter()
        .fold(others[0], |product, &factor| builder.binary(Binary::Mul, product, factor))
}
