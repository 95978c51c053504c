//! How closely each float must follow the plain function. Every pass that changes a rounding asks here.
//!
//! A demand starts at the results and flows back to the operands. An operation that decides something,
//! such as a comparison, demands the plain function's bits. So does a sum that can cancel, if its sign
//! matters, since an error in a term can be larger than the sum. Smooth operations pass their own
//! demand on, and a root or a divisor adds that the sign matters.

use super::dead_code::sources;
use super::signs::Signs;
use super::{Dependence, Scope};
use crate::ir::{Binary, Function, Math, Op, Unary, Value};

/// What a change of rounding must leave alone. Each includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Keep {
    /// Only the size of the error: a few roundings of the terms that the value is summed from.
    Magnitudes,
    /// Each difference from a number that is the same for all items, as in `1 - r / h`.
    Thresholds,
    /// Each sum that is written as a difference: see [`Terms::is_difference`].
    Differences,
    /// Each sum that can cancel, and so the value's sign and its zeros.
    Signs,
    /// All but a relative error of two roundings for each operation, however small the value is.
    Order,
    Bits,
}

/// What must survive the two kinds of change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Demand {
    /// Approximating and regrouping, which add errors.
    approximating: Keep,
    /// Fusing a product with a sum, which takes one away.
    fusing: Keep,
}

impl Demand {
    /// For the terms of a long sum, which is only promised to within its terms' magnitudes.
    pub(crate) const MAGNITUDES: Self = Self::both(Keep::Magnitudes);
    pub(crate) const DIFFERENCES: Self = Self::both(Keep::Differences);
    /// [`Self::SIGNS`], but a product may fuse with a sum that is no difference.
    pub(crate) const SIGNS_BUT_FUSED: Self =
        Self { approximating: Keep::Signs, fusing: Keep::Differences };
    pub(crate) const SIGNS: Self = Self::both(Keep::Signs);
    /// For a value that only screens candidates, with a margin.
    pub(crate) const ORDER: Self = Self::both(Keep::Order);
    pub(crate) const BITS: Self = Self::both(Keep::Bits);

    const fn both(keep: Keep) -> Self {
        Self { approximating: keep, fusing: keep }
    }

    fn and(self, other: Self) -> Self {
        Self {
            approximating: self.approximating.max(other.approximating),
            fusing: self.fusing.max(other.fusing),
        }
    }
}

/// The demand on each value of one function.
pub(super) struct Demands<'a> {
    function: &'a Function,
    scope: &'a Scope<'a>,
    /// On the value's own operation.
    own: Vec<Demand>,
    terms: Terms,
    pub(super) signs: Signs,
    pub(super) dependence: Vec<Dependence>,
}

impl<'a> Demands<'a> {
    pub(super) fn new(function: &'a Function, scope: &'a Scope) -> Self {
        let (sources, signs, terms) =
            (sources(function), Signs::new(function), Terms::new(function));
        let dependence = Dependence::of_values(function, scope.axes);
        let own = vec![Demand::BITS; function.value_count()];
        let mut demands = Self { function, scope, own, terms, signs, dependence };
        let mut asked = vec![None::<Demand>; function.value_count()];
        let results = function.results.iter().enumerate();
        let mut pending: Vec<_> = results.map(|(k, &result)| (result, scope.demand(k))).collect();
        while let Some((value, demand)) = pending.pop() {
            let demand = asked[value.index()].map_or(demand, |known| known.and(demand));
            if asked[value.index()].replace(demand) != Some(demand) {
                demands.own[value.index()] =
                    demands.pass_on(value, demand, &sources[value.index()], &mut pending);
            }
        }
        // What is hoisted costs nothing, so it stays as it is written.
        for (own, dependence) in demands.own.iter_mut().zip(&demands.dependence) {
            if !scope.is_inner(*dependence) {
                *own = Demand::BITS;
            }
        }
        demands
    }

    pub(super) fn may_approximate(&self, value: Value) -> bool {
        self.own[value.index()].approximating != Keep::Bits
    }

    /// Whether nothing is decided by the value's last bit.
    pub(super) fn may_change(&self, value: Value) -> bool {
        self.own[value.index()].fusing != Keep::Bits
    }

    /// Whether a `sum` may take the product of these `factors` without rounding it.
    pub(super) fn may_fuse(&self, sum: Value, factors: [Value; 2]) -> bool {
        let function = self.function;
        let is_kept = self.own[sum.index()].fusing == Keep::Differences
            && self.signs.of(sum).is_either()
            && self.terms.is_difference(function, sum);
        // Doubling rounds nothing.
        let mut constants = factors.into_iter().filter_map(|factor| function.constant(factor));
        self.may_change(sum)
            && (!is_kept || constants.any(|x| x.is_power_of_two() && x.as_float().abs() > 1.0))
    }

    /// Whether the value may be off by a rounding of its terms, even where they cancel.
    pub(super) fn allows_cancelling(&self, value: Value) -> bool {
        self.own[value.index()].approximating <= Keep::Thresholds
    }

    /// Adds to `pending` what a `demand` on `value` asks of its `sources`. Gives that on its own operation.
    fn pass_on(
        &self,
        value: Value,
        demand: Demand,
        sources: &[Value],
        pending: &mut Vec<(Value, Demand)>,
    ) -> Demand {
        use Binary::{Add, ApproxDiv, Div, Max, Min, Mul, Sub};
        use Unary::{ApproxRsqrt, ApproxSqrt, FastRecip, FastRsqrt, FastSqrt};
        let (function, op) = (self.function, self.function.op(value));
        let is_sum = matches!(op, Op::Binary(Add | Sub, ..) | Op::Fma(..) | Op::MulAdd(..));
        let cancels = is_sum && self.signs.of(value).is_either();
        let keeps_order = matches!(
            op,
            Op::Binary(Add, ..) | Op::Unary(Unary::Neg | ApproxSqrt, _) | Op::Math(Math::Sqrt, _)
        );
        let mut own = demand;
        let is_difference = cancels && self.terms.is_difference(function, value);
        let is_threshold =
            is_difference && sources.iter().any(|term| self.dependence[term.index()].axes() == 0);
        if demand.fusing == Keep::Order && !keeps_order
            || cancels && demand.fusing >= Keep::Signs
            || is_threshold && demand.fusing == Keep::Thresholds
        {
            own = Demand::BITS;
        }
        if cancels && demand.approximating >= Keep::Signs
            || is_difference && demand.approximating == Keep::Differences
        {
            own.approximating = Keep::Bits;
        }

        let signed = own.and(Demand::SIGNS);
        // A guard sees the infinity that a wrong zero would make. A true one is most often at a threshold.
        let divisor =
            if self.scope.is_guarded { own.and(Demand::both(Keep::Thresholds)) } else { signed };
        let [first, rest] = match *op {
            Op::Select(condition, _, fast_path) if function.is_rare(condition) => {
                pending.push((fast_path, own));
                return own;
            }
            _ if !function.scalar(value).is_float() => [Demand::BITS; 2],
            Op::Binary(Div | ApproxDiv, ..) => [own, divisor],
            Op::Unary(FastRecip, _) => [divisor; 2],
            Op::Unary(ApproxRsqrt | ApproxSqrt | FastRsqrt | FastSqrt, _)
            | Op::Binary(Min | Max, ..) => [signed; 2],
            Op::Math(math, ref arguments) => self.of_arguments(math, arguments[0], own),
            Op::Binary(Add | Sub | Mul, ..) => [own; 2],
            Op::Binary(..) | Op::Bitcast(_) => [Demand::BITS; 2],
            _ => [own; 2],
        };
        let demands = std::iter::once(first).chain(std::iter::repeat(rest));
        pending.extend(sources.iter().copied().zip(demands));
        own
    }

    /// The demands on the first argument of a maths function, and on any second.
    fn of_arguments(&self, function: Math, first: Value, own: Demand) -> [Demand; 2] {
        use Math::*;
        let signed = own.and(Demand::SIGNS);
        let first = match function {
            Exp | Exp2 | ExpM1 | Sinh | Cosh | Erfc | CopySign => own,
            Hypot => return [own; 2],
            // One rounding of a large angle is a large part of a turn.
            Sin | Cos if own.approximating <= Keep::Thresholds => own,
            Sin | Cos => Demand { approximating: Keep::Bits, ..own },
            Sqrt | Cbrt | Pow | Atan | Tanh | Asinh | Erf => signed,
            Ln1p if !self.signs.of(first).negative => signed,
            // These have a step, a pole, a zero or an end of their domain at some number other than zero.
            Floor | Ceil | Trunc | Round | RoundTiesEven | Ln | Log2 | Log10 | Ln1p | Tan
            | Asin | Acos | Atan2 | Acosh | Atanh | LnGamma => Demand::BITS,
        };
        [first, Demand::BITS]
    }
}

/// How each float is written, as a term of a sum.
struct Terms(Vec<Term>);

#[derive(Clone, Copy, Default)]
struct Term {
    /// Whether it has a minus sign, or a negative constant factor.
    is_negated: bool,
    kind: Kind,
}

/// A sum of two terms has the later of their kinds.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    /// A product with a constant.
    Scaled,
    /// Any other product.
    Product,
    #[default]
    Other,
}

impl Terms {
    fn new(function: &Function) -> Self {
        let mut terms = Self(vec![Term::default(); function.value_count()]);
        for value in function.values().filter(|&value| function.scalar(value).is_float()) {
            let of = |operand: Value| terms.0[operand.index()];
            terms.0[value.index()] = match *function.op(value) {
                Op::Constant(number) => {
                    Term { is_negated: number.as_float() < 0.0, kind: Kind::Other }
                }
                Op::Unary(Unary::Neg, a) => Term { is_negated: !of(a).is_negated, ..of(a) },
                Op::Binary(Binary::Mul | Binary::Div | Binary::ApproxDiv, a, b) => {
                    let is_scaled = [a, b].iter().any(|&x| function.constant(x).is_some());
                    let kind = if is_scaled { Kind::Scaled } else { Kind::Product };
                    Term { is_negated: of(a).is_negated != of(b).is_negated, kind }
                }
                Op::Binary(Binary::Add | Binary::Sub, a, b) => {
                    Term { is_negated: false, kind: of(a).kind.max(of(b).kind) }
                }
                _ => Term::default(),
            };
        }
        terms
    }

    /// Whether a sum's sides have opposite signs as they are written, or are products whose signs
    /// only the data decides, as in a dot product. Those are the sums that are meant to cancel.
    fn is_difference(&self, function: &Function, sum: Value) -> bool {
        let Op::Binary(op, a, b) = *function.op(sum) else { return true };
        let (a, b) = (self.0[a.index()], self.0[b.index()]);
        (a.is_negated != b.is_negated) != (op == Binary::Sub) || a.kind.max(b.kind) == Kind::Product
    }
}
