//! The *switches* of an integrand: the operations that can make it jump at a place that depends on
//! both its variable and the argument that is differentiated.

use std::collections::HashMap;

use crate::integrand::lift::{Lift, Parts, lift, with_operands};
use crate::integrand::piece::call;
use crate::ir::passes::{self, Axes, Dependence};
use crate::ir::{Binary, Builder, Formula, Function, Math, Op, Operand, Scalar, Unary, Value};
use crate::{Result, elementwise};

/// What a value may depend on.
pub(super) const VARIABLE: Axes = 1;
pub(super) const ARGUMENT: Axes = 2;

/// What a function's switches do at one point.
pub(super) struct Watched {
    pub(super) results: Vec<Value>,
    /// A hash of what they all decide.
    pub(super) decisions: Value,
    /// That of the signs of the function's sums and differences. A window or a peak too narrow to
    /// meet by chance is usually centred where one of those changes.
    pub(super) signs: Value,
    /// The sum of the logarithms of their *levels*, which are zero where they change. Next to such
    /// a place, that switch's term outweighs all others in the gradient, whatever their units are.
    pub(super) nearness: Value,
}

/// Calls `function`, whose parameters depend on these `axes`, unless it cannot step.
pub(super) fn watch(
    builder: &mut Builder,
    function: &Function,
    axes: &[Axes],
    arguments: &[Value],
) -> Result<Option<Watched>> {
    // The branches inside a function that states its derivative meet smoothly.
    let each =
        Dependence::of_values(function, axes).into_iter().zip(passes::outside_slopes(function));
    let axes: Vec<_> = each.map(|(on, counts)| if counts { on.axes() } else { 0 }).collect();
    if !may_step(function, &axes) {
        return Ok(None);
    }
    let mut rules = Watch {
        old: function,
        axes,
        tests_for_nan: function
            .computed()
            .any(|value| matches!(function.op(value), Op::Compare(_, a, b) if a == b)),
        bits_of: HashMap::new(),
        state: [Scalar::U32, Scalar::U32, Scalar::F64].map(|scalar| builder.zero(scalar)),
    };
    let arguments = arguments.iter().map(|&argument| vec![argument]).collect();
    let (results, _) = lift(builder, function, arguments, &mut rules)?;
    let [decisions, signs, nearness] = rules.state;
    Ok(Some(Watched { results: results.concat(), decisions, signs, nearness }))
}

struct Watch<'a> {
    old: &'a Function,
    /// By old value.
    axes: Vec<Axes>,
    /// Whether the edge of a root's or a logarithm's domain may decide something.
    tests_for_nan: bool,
    /// For an old integer, the new float from whose bits it is made.
    bits_of: HashMap<Value, Value>,
    /// The members of [`Watched`] so far.
    state: [Value; 3],
}

impl Lift for Watch<'_> {
    fn define(&mut self, builder: &mut Builder, old: Value, operands: &[Parts]) -> Result<Parts> {
        let (op, operands) = (self.old.op(old), operands.concat());
        let new = builder.push(with_operands(op, operands.iter().copied()), self.old.ty(old));
        let scalar = self.old.scalar(old);
        if scalar.is_integer() {
            let inherited = op.operands().iter().find_map(|old| self.bits_of.get(old).copied());
            let own = matches!(op, Op::Bitcast(_)).then(|| operands[0]);
            self.bits_of.extend(own.or(inherited).map(|float| (old, float)));
        }
        if let Some((decision, level)) = self.switch(builder, old, new, &operands) {
            let [decision, level] =
                [decision, level].map(|value| builder.emit(value.to(Scalar::F64)));
            let noted = call!(builder, note(self.state[0], self.state[2], decision, level))?;
            (self.state[0], self.state[2]) = (noted[0], noted[1]);
        }
        let is_sum = matches!(op, Op::Binary(Binary::Add | Binary::Sub, ..)) && scalar.is_float();
        if is_sum && self.axes[old.index()] & VARIABLE != 0 && builder.depth() == 0 {
            self.state[1] =
                call!(builder, note_sign(self.state[1], builder.cast(new, Scalar::F64)))?[0];
        }
        Ok(vec![new])
    }

    fn state(&mut self) -> &mut [Value] {
        &mut self.state
    }
}

impl Watch<'_> {
    /// What an operation decides and its level, if it is a switch.
    fn switch(
        &self,
        builder: &mut Builder,
        old: Value,
        new: Value,
        operands: &[Value],
    ) -> Option<(Formula, Formula)> {
        use {Binary::*, Math::*};
        let (op, olds) = (self.old.op(old), self.old.op(old).operands());
        let moves = |old: Value| self.axes[old.index()] == VARIABLE | ARGUMENT;
        if !moves(old) {
            return None;
        }
        let takes_float = olds.first().is_some_and(|&first| self.old.scalar(first).is_float());
        let sign = |level: Value| (level.below(0), level.formula());
        let round = |number: Formula| number.then(|builder, x| builder.math(Round, &[x]));
        let off_whole = |x: Value| x - round(x.formula());
        let decides = |level: Formula| (new.formula(), level);
        Some(match *op {
            Op::Compare(..) if takes_float => decides(operands[0] - operands[1]),
            // As in `is_sign_negative` and `total_cmp`.
            Op::Compare(_, a, b) => match [a, b].map(|side| self.bits_of.get(&side).copied()) {
                [Some(a), Some(b)] if a != b => decides(a.to(Scalar::F64) - b.to(Scalar::F64)),
                [a, b] => decides(a.or(b)?.formula()),
            },
            Op::Cast(_) if takes_float && self.old.scalar(old).is_integer() => {
                decides(off_whole(operands[0]))
            }
            Op::Math(Floor | Ceil | Trunc, _) => decides(off_whole(operands[0])),
            Op::Math(Round | RoundTiesEven, _) => {
                decides(off_whole(builder.emit(operands[0] + 0.5)))
            }
            Op::Binary(Rem, ..) if takes_float => {
                let ratio = builder.emit(operands[0] / operands[1]);
                (round((operands[0] - new) / operands[1]), off_whole(ratio))
            }
            Op::Math(CopySign, _) if moves(olds[1]) => sign(operands[1]),
            Op::Math(Atan2, _) if moves(olds[0]) => sign(operands[0]),
            Op::Math(Sqrt | Ln | Pow, _) if self.tests_for_nan => sign(operands[0]),
            // A pole, a quotient of zeros or a step too steep to sample lies where one of these is zero.
            Op::Binary(Add | Sub, ..) | Op::Fma(..) if takes_float => sign(new),
            Op::Math(Sin | Cos | Tan | Ln | Log2 | Log10, _) | Op::Sloped { .. } => sign(new),
            _ => return None,
        })
    }
}

#[elementwise]
fn note(hash: u32, nearness: f64, decision: f64, level: f64) -> (u32, f64) {
    // Adding zero makes the two zeros one.
    let bits = (decision + 0.0).to_bits();
    let hash = (hash.rotate_left(5) ^ bits as u32).wrapping_mul(0x9e37_79b9) ^ (bits >> 32) as u32;
    (
        hash.wrapping_mul(0x85eb_ca6b).wrapping_add(1),
        if level.is_normal() { nearness + level.abs().ln() } else { nearness },
    )
}

#[elementwise]
fn note_sign(hash: u32, sum: f64) -> u32 {
    hash.wrapping_mul(0x9e37_79b9).wrapping_add(u32::from(sum < 0.0))
}

/// Whether a function may have a step, sheer or steep, that moves with the argument. Sums and products of
/// quotients, powers, exponentials, logarithms, waves and special functions of polynomials have none.
fn may_step(function: &Function, axes: &[Axes]) -> bool {
    use Math::*;
    // How many such functions lie between the parameters and each value. A loop is taken for one.
    let depth = |value| u32::from(!function.parameters.contains(&value));
    let mut depths: Vec<_> = function.values().map(depth).collect();
    let moves = |value: Value| axes[value.index()] == VARIABLE | ARGUMENT;
    function.computed().filter(|&value| moves(value)).any(|value| {
        let op = function.op(value);
        let own = match *op {
            Op::Binary(Binary::Div, _, divisor) => u32::from(moves(divisor)),
            Op::Math(Pow | Exp | Exp2 | ExpM1 | Sinh | Cosh | Ln | Ln1p | Sin | Cos, _) => 1,
            Op::Sloped { .. } => 1,
            Op::Binary(Binary::Add | Binary::Sub | Binary::Mul, ..) | Op::Unary(Unary::Neg, _) => 0,
            Op::Math(..) | Op::Binary(..) | Op::Unary(..) | Op::Compare(..) => 2,
            _ => 2 * u32::from(!function.scalar(value).is_float()),
        };
        let mut inner = op.operands();
        // A quotient is a product with a reciprocal, which is no function of the dividend.
        let dividend = matches!(op, Op::Binary(Binary::Div, ..)).then(|| inner.remove(0));
        let deepest = |values: &[Value]| {
            let moving = values.iter().filter(|&&value| moves(value));
            moving.map(|value| depths[value.index()]).max().unwrap_or(0)
        };
        depths[value.index()] = (own + deepest(&inner)).max(deepest(dividend.as_slice()));
        depths[value.index()] > 1
    })
}
