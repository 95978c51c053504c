//! Regroups chains of float products in the inner loop, to hoist factors and to share them between
//! chains. Every new product but a chain's last is [risky](Function::is_risky), and so is that if a link was.

use std::collections::{HashMap, HashSet};

use super::demand::Demands;
use super::dependence::hoistable_groups;
use super::powers::{Powers, raise};
use super::{Dependence, Scope};
use crate::ir::rewrite::{Rewriter, rewrite};
use crate::ir::{Binary, Builder, Constant, Function, Op, Unary, Value, eval};

/// Longer chains are not searched for factors to share, which takes quadratic time.
const LONGEST_SHARED: usize = 12;

pub(super) fn regroup_products(function: &Function, scope: &Scope) -> Function {
    let chains = Chains::new(function, scope);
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
    /// The number of chains in which each two parts occur together, and the parts that all of those have.
    together: HashMap<(usize, usize), (usize, Vec<usize>)>,
    /// The ends of the chains that have a risky link.
    risky: HashSet<Value>,
    /// In a function that will be mirrored, the parts that vary with one side alone.
    one_sided: HashSet<usize>,
}

impl Chains {
    fn new(function: &Function, scope: &Scope) -> Self {
        let (uses, powers) = (function.use_counts(), Powers::new(function));
        let demands = Demands::new(function, scope);
        let dependence = &demands.dependence;
        let products = function.computed().filter(|&value| {
            function.scalar(value).is_float()
                && demands.may_approximate(value)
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
            // What is hoisted as it stands keeps its grouping.
            let is_private =
                |link: Value| uses[link.index()] == 1 && dependence[link.index()] == whole;
            let mut links = Vec::new();
            let flat = flatten(function, &powers, end, is_private, &mut links);
            links.iter().for_each(|link| inside[link.index()] = true);
            let Some((factors, folded)) = flat else { continue };
            if links.iter().any(|&link| function.is_risky(link)) {
                chains.risky.insert(end);
            }
            let (hoisted, rest) = hoistable_groups(factors, whole, |factor| match *factor {
                Factor::Constant(_) => Dependence::default(),
                Factor::Plain(value) | Factor::Inverse(value, _) => dependence[value.index()],
            });
            let is_one_sided = |factor: &Factor| match *factor {
                Factor::Plain(value) | Factor::Inverse(value, _) if scope.is_mirrored => {
                    dependence[value.index()].axes() != 0
                        && !scope.is_inner(dependence[value.index()])
                }
                _ => false,
            };
            let singles = rest.into_iter().map(|factor| vec![factor]);
            let parts: Vec<Part> = hoisted.into_iter().chain(singles).collect();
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
            let mut one_sided = parts.clone();
            one_sided.retain(|&part| chains.parts[part].iter().any(is_one_sided));
            let gains = gains || !one_sided.is_empty() && parts.len() > 2;
            chains.one_sided.extend(one_sided);
            for pair in pairs(&parts) {
                let (count, common) =
                    chains.together.entry(pair).or_insert_with(|| (0, parts.clone()));
                *count += 1;
                common.retain(|part| parts.contains(part));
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
        let mut factors = self.factors(rewriter, &own);
        if !shared.is_empty() {
            let shared = self.factors(rewriter, &shared);
            factors.push(Factor::Plain(multiply(rewriter.new, &shared, true)));
        }
        Some(multiply(rewriter.new, &factors, self.risky.contains(&end)))
    }

    /// The parts that a chain has in common with as many others as possible, in an order that all
    /// of those agree on.
    fn shared(&self, parts: &[usize]) -> Vec<usize> {
        let most = pairs(parts)
            .into_iter()
            .filter_map(|pair| self.together.get(&pair))
            .max_by_key(|(count, _)| count);
        let Some((2.., common)) = most else { return Vec::new() };
        let mut shared = common.clone();
        shared.sort();
        shared.dedup();
        shared
    }

    /// Some parts as factors of the new function. If some are one-sided, there are two: the product of
    /// those, and that of the others, which a pair may share with its mirror.
    fn factors(&self, rewriter: &mut Rewriter, parts: &[usize]) -> Vec<Factor> {
        let mut each = |parts: &[usize]| -> Vec<_> {
            parts.iter().map(|&part| self.part(rewriter, part)).collect()
        };
        let (one_sided, others): (Vec<_>, Vec<_>) =
            parts.iter().partition(|part| self.one_sided.contains(part));
        if one_sided.is_empty() || others.is_empty() {
            return each(parts);
        }
        let groups = [each(&one_sided), each(&others)];
        groups.map(|group| Factor::Plain(multiply(rewriter.new, &group, true))).into()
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
            ref factors => Factor::Plain(multiply(rewriter.new, factors, true)),
        }
    }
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
/// there were several of those. `None` if it must stay as it is. Adds its `links`.
fn flatten(
    function: &Function,
    powers: &Powers,
    end: Value,
    is_private: impl Fn(Value) -> bool,
    links: &mut Vec<Value>,
) -> Option<(Vec<Factor>, bool)> {
    let (mut factors, mut constants, mut pending) = (Vec::new(), Vec::new(), vec![end]);
    while let Some(value) = pending.pop() {
        let is_link = value == end || is_private(value);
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
                    Some(Factor::Inverse(_, total)) => *total += count,
                    _ => factors.push(Factor::Inverse(power.base, count)),
                }
            }
            (&Op::Constant(constant), _) => constants.push(constant),
            // Any other power stays whole, since multiplying it out would take more steps.
            (&Op::Binary(Binary::Mul, a, b), _) if is_link && power.base == value => {
                links.push(value);
                pending.extend([b, a]);
            }
            (&Op::Unary(Unary::Neg, a), _) if is_link => {
                constants.push(Constant::float(function.scalar(end), -1.0));
                pending.push(a);
            }
            _ if value == end => return None,
            _ => factors.push(Factor::Plain(value)),
        }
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

/// The product of at least one factor, all of them values of the new function. `is_risky` speaks of
/// that product itself.
///
/// The highest inverse power is dealt out to the other factors, as in `(m * i) * (i * i)`. That takes as
/// many steps as `m * (i * i * i)`, but fewer of them wait for each other.
fn multiply(builder: &mut Builder, factors: &[Factor], is_risky: bool) -> Value {
    let count = |factor: &&Factor| if let Factor::Inverse(_, count) = factor { *count } else { 0 };
    let highest = factors.iter().max_by_key(count).filter(|factor| count(factor) > 1).copied();
    let mut values = Vec::new();
    for &factor in factors.iter().filter(|&&factor| Some(factor) != highest) {
        values.push(match factor {
            Factor::Constant(constant) => builder.constant(constant),
            Factor::Plain(value) => value,
            Factor::Inverse(value, count) => raise(builder, value, count, true),
        });
    }
    if let Some(Factor::Inverse(inverse, count)) = highest {
        let dealt = usize::from(count % 2 == 1 && !values.is_empty());
        let rest = raise(builder, inverse, count - dealt as u32, true);
        values.splice(dealt..dealt, [inverse, rest][1 - dealt..].iter().copied());
    }
    let mut product = values[0];
    for (k, &factor) in values.iter().enumerate().skip(1) {
        product = builder.binary(Binary::Mul, product, factor);
        if is_risky || k + 1 < values.len() {
            builder.risky(product);
        }
    }
    product
}
