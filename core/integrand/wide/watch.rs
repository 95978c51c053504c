//! Tells which samples come from the edge of the floats' range.
//!
//! An overflow need not leave an infinity: `1 / cosh(x)^0.01` just drops to zero at 710. Such a drop
//! is everywhere in tails that have vanished, and does harm only if the samples before it still
//! count. A rule samples near any drop that counts, so those samples are the ones to add up.

use std::collections::HashMap;
use std::ops::Range;

use crate::Result;
use crate::integrand::lift::{Lift, Parts, lift, with_operands};
use crate::ir::passes::{self, Axes, Dependence};
use crate::ir::{Binary, Builder, Function, Math, Op, Operand, Scalar, Unary, Value};

/// The same function of `rank` last coordinates, with a sample's *doubt* for one more result: the size
/// of those of its first `components` that are at the edge, times the coordinates, which is about
/// what a tail from there on holds. There is none if no step can hide an overflow or an underflow.
///
/// The loops of an inner integral meet zeros and infinities by design, so there it must not look `in_loops`.
pub(in crate::integrand) fn watched(
    old: &Function,
    rank: usize,
    components: usize,
    in_loops: bool,
) -> Result<Option<Function>> {
    let mut builder = Builder::default();
    let first = old.parameters.len() - rank;
    let (rules, found) = Watch::over(&mut builder, old, first..first + rank, in_loops)?;
    let parameters = builder.function().parameters.clone();

    let float = old.scalar(old.parameters[first]);
    let mut doubt = builder.zero(float);
    for parts in &found[..components] {
        let mass = parameters[first..].iter().fold(parts[0].to(float), |a, &x| a * x);
        let mass = builder.emit(mass.size());
        // Even a zero counts, against an integral that has nothing else.
        let more = mass + doubt + edges(float)[0];
        doubt = builder.emit(
            ((parts[1] | rules.state[HAS_SUNK]) & mass.below(f64::INFINITY)).pick(more, doubt),
        );
    }
    let results = found.iter().map(|parts| parts[0]).chain([doubt]).collect();
    Ok(rules.is_needed.then(|| passes::clean(&builder.finish(results))))
}

/// The same function of a first coordinate, with its *spills* before its last result, which is its trap. They
/// count the watched values that are infinite or subnormal, so they change wherever the samples might drop.
pub(in crate::integrand) fn with_spills(old: &Function, in_loops: bool) -> Result<Function> {
    let mut builder = Builder::default();
    let (rules, found) = Watch::over(&mut builder, old, 0..1, in_loops)?;
    let mut results: Vec<_> = found.iter().map(|parts| parts[0]).collect();
    results.insert(results.len() - 1, rules.state[SPILLS]);
    Ok(passes::clean(&builder.finish(results)))
}

/// A float is at the edge if it is under the first or over the second.
fn edges(float: Scalar) -> [f64; 2] {
    match float {
        Scalar::F32 => [f32::MIN_POSITIVE.into(), f64::from(f32::MAX / 65536.0)],
        _ => [f64::MIN_POSITIVE, f64::MAX / 65536.0],
    }
}

/// How a factor may fall along the variable.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Decay {
    Constant,
    None,
    /// By the time it underflows, only another that decays or grows so can have made up for it.
    Exponential,
    Power,
}

/// Each value is followed by whether it owes its size to one at the edge.
struct Watch<'a> {
    old: &'a Function,
    in_loops: bool,
    /// By old value.
    decays: Vec<Decay>,
    /// For an old product with constants, the new factor that varies, which may underflow first.
    unscaled: HashMap<Value, Value>,
    is_needed: bool,
    state: [Value; 2],
}

/// The place in that state of whether a high root or a logarithm was taken at the edge, or a hidden loop
/// read a value there. What that should have given may be large enough to count, however little is left of it.
const HAS_SUNK: usize = 0;

/// That of the [spills](with_spills).
const SPILLS: usize = 1;

impl<'a> Watch<'a> {
    /// Copies a function with these `coordinates` among its parameters, and gives the parts of its results.
    fn over(
        builder: &mut Builder,
        old: &'a Function,
        coordinates: Range<usize>,
        in_loops: bool,
    ) -> Result<(Self, Vec<Parts>)> {
        let (parameters, no) = (builder.parameters_like(old, &old.parameters), builder.bool(false));
        let axes: Vec<_> =
            (0..parameters.len()).map(|k| Axes::from(coordinates.contains(&k))).collect();
        let decay = |of: Dependence| if of.axes() == 0 { Decay::Constant } else { Decay::None };
        let decays = Dependence::of_values(old, &axes).into_iter().map(decay).collect();
        let state = [no, builder.zero(Scalar::U32)];
        let mut rules =
            Self { old, in_loops, decays, unscaled: HashMap::new(), is_needed: false, state };
        let arguments = parameters.iter().map(|&parameter| vec![parameter, no]).collect();
        lift(builder, old, arguments, &mut rules).map(|(found, _)| (rules, found))
    }
}

impl Lift for Watch<'_> {
    const BOUNDS_LOOPS: bool = false;

    fn state(&mut self) -> &mut [Value] {
        &mut self.state
    }

    fn define(&mut self, builder: &mut Builder, old: Value, operands: &[Parts]) -> Result<Parts> {
        use {Binary::*, Math::*, Unary::*};
        let (op, scalar, no) = (self.old.op(old), self.old.scalar(old), builder.bool(false));
        let copy = with_operands(op, operands.iter().map(|parts| parts[0]));
        let new = builder.push(copy, self.old.ty(old));
        let olds = op.operands();
        let decays: Vec<_> = olds.iter().map(|old| self.decays[old.index()]).collect();
        if !scalar.is_float() || self.decays[old.index()] == Decay::Constant {
            return Ok(vec![new, no]);
        }
        // Of a loop that is hidden, only what enters it is watched.
        let is_hidden = !self.in_loops && builder.depth() > 0;
        let mut parts: Vec<_> = operands.iter().map(|parts| (parts[0], parts[1])).collect();
        let mut test = |builder: &mut Builder, k: usize, is_huge: bool| {
            let is_seen = !is_hidden || builder.depth_of(parts[k].0) == 0;
            if is_seen && decays[k] != Decay::Constant && !self.old.parameters.contains(&olds[k]) {
                let edge = edges(scalar)[usize::from(is_huge)];
                let unscaled = self.unscaled.get(&olds[k]).filter(|_| !is_huge);
                for value in unscaled.copied().into_iter().chain([parts[k].0]) {
                    let is_past =
                        if is_huge { edge.below(value.size()) } else { value.size().below(edge) };
                    let is_past = builder.emit(is_past);
                    (parts[k].1, self.is_needed) = (builder.emit(parts[k].1 | is_past), true);
                    let spills = if is_huge {
                        value.size().equals(f64::INFINITY)
                    } else {
                        is_past & value.differs(0)
                    };
                    self.state[SPILLS] = builder.emit(self.state[SPILLS] + spills.to(Scalar::U32));
                }
            }
        };

        let is_quotient = matches!(op, Op::Binary(Div | ApproxDiv, ..));
        let is_fused = matches!(op, Op::Fma(..) | Op::MulAdd(..));
        let is_product = is_quotient || matches!(op, Op::Binary(Mul, ..));
        let is_root = matches!(
            op,
            Op::Math(Pow | Sqrt | Cbrt | Ln | Log2 | Log10 | Ln1p, _)
                | Op::Unary(ApproxSqrt | FastSqrt | ApproxRsqrt | FastRsqrt, _)
        );
        let is_reciprocal = matches!(op, Op::Unary(FastRecip, _));
        if is_product || is_fused {
            for (own, other) in [(0, 1), (1, 0)].into_iter().take(if is_quotient { 1 } else { 2 }) {
                match (decays[own], decays[other]) {
                    (_, Decay::Constant) | (Decay::Exponential, Decay::None) => {}
                    (Decay::Exponential | Decay::Power, _) => test(builder, own, false),
                    _ => {}
                }
            }
        }
        if is_root && !matches!(op, Op::Math(Ln1p, _)) {
            test(builder, 0, false);
        }
        if is_root || is_reciprocal || is_quotient {
            test(builder, usize::from(is_quotient), true);
        }
        if is_hidden {
            let flags = parts.iter().map(|part| part.1).chain([self.state[HAS_SUNK]]);
            self.state[HAS_SUNK] = builder.any(flags);
            return Ok(vec![new, no]);
        }
        if matches!(op, Op::Math(Pow | Ln | Log2 | Log10 | Ln1p, _))
            && decays[0] >= Decay::Exponential
        {
            let is_high = match op {
                Op::Math(Pow, _) => {
                    parts[1].0.size().below(if scalar == Scalar::F32 { 0.5 } else { 0.25 })
                }
                _ => new.size().equals(f64::INFINITY),
            };
            self.state[HAS_SUNK] = builder.emit(self.state[HAS_SUNK] | parts[0].1 & is_high);
        }
        if is_product && decays.contains(&Decay::Constant) {
            let k = usize::from(decays[0] == Decay::Constant);
            if k == 0 || !is_quotient {
                let factor = self.unscaled.get(&olds[k]).copied().unwrap_or(parts[k].0);
                self.unscaled.insert(old, factor);
            }
        }
        self.decays[old.index()] = match op {
            Op::Math(Exp | Exp2 | ExpM1 | Sinh | Cosh | Erfc, _) | Op::Unary(FastExp2, _) => {
                Decay::Exponential
            }
            Op::Math(Sin | Cos, _) => Decay::None,
            Op::Math(Pow, _) | Op::Unary(FastRecip | ApproxRsqrt | FastRsqrt, _) => Decay::Power,
            _ if is_quotient && decays[1] != Decay::Constant => Decay::Power,
            _ => decays.iter().copied().fold(Decay::None, Ord::max),
        };

        if let Op::Select(..) = op {
            return Ok(vec![new, builder.select(parts[0].0, parts[1].1, parts[2].1)]);
        } else if is_fused {
            let product = builder.binary(Mul, parts[0].0, parts[1].0);
            parts = vec![(product, builder.binary(Or, parts[0].1, parts[1].1)), parts[2]];
        }
        let may_drown = is_fused || !is_product && matches!(op, Op::Binary(..) | Op::Math(..));
        let mut is_at_edge = no;
        for (k, (operand, mut counts)) in parts.into_iter().enumerate() {
            if may_drown && !(is_root && k == 0) {
                // A term that is lost in the result's rounding has no say in it.
                let rounding = new.size() * 0.5f64.powi(scalar.digits());
                counts = builder.emit(counts & rounding.at_most(operand.size()));
            }
            is_at_edge = builder.binary(Or, is_at_edge, counts);
        }
        Ok(vec![new, is_at_edge])
    }
}
