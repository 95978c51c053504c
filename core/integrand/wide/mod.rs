//! An integrand whose floats have exponents without bounds.
//!
//! Far out in a tail a factor may overflow while another underflows, as in `x^69 * exp(-x^2)`. With
//! no bound on exponents the product is what it should be: nothing where the integrand has
//! vanished, and infinite only where it is. A NaN that is no overflow's stays NaN.

mod arithmetic;
mod watch;

use self::arithmetic::{self as wide, aligned, through_origin};
pub(super) use self::watch::{watched, with_spills};
use super::lift::{Lift, Parts, lift, with_operands};
use super::piece::call;
use crate::Result;
use crate::ir::{Binary, Builder, Function, Math, Op, Operand, Scalar, Type, Unary, Value, passes};

/// The same function. Only its parameters and its results have the range of their types.
pub(super) fn widened(old: &Function) -> Result<Function> {
    let mut builder = Builder::default();
    let parameters = builder.parameters_like(old, &old.parameters);
    let arguments = parameters.into_iter().map(|value| widen(&mut builder, value));
    let arguments = arguments.collect::<Result<_>>()?;
    let (found, is_cut_short) = lift(&mut builder, old, arguments, &mut Widen { old })?;
    let mut results = Vec::new();
    for (parts, &result) in found.iter().zip(&old.results) {
        let scalar = old.scalar(result);
        let mut value = narrow(&mut builder, parts, scalar)?;
        if scalar.is_float() {
            value = builder.emit(is_cut_short.pick(f64::NAN, value));
        }
        results.push(value);
    }
    Ok(passes::clean(&builder.finish(results)))
}

/// A float becomes the two members of a [`wide::Wide`], and an array of floats an array of each.
struct Widen<'a> {
    old: &'a Function,
}

impl Lift for Widen<'_> {
    fn define(&mut self, builder: &mut Builder, old: Value, operands: &[Parts]) -> Result<Parts> {
        use Math::*;
        let (op, ty) = (self.old.op(old), self.old.ty(old));
        let takes_floats = operands.iter().any(|parts| parts.len() == 2);
        let all = operands.concat();
        let piece = match *op {
            _ if !takes_floats => return self.narrowly(builder, old, operands),
            Op::Select(..) | Op::Array(_) | Op::Fill(_) | Op::Get { .. } | Op::Set { .. } => {
                let ty = match ty {
                    Type::Array(_, len) => Type::Array(Scalar::F64, len),
                    Type::Scalar(_) => Scalar::F64.into(),
                };
                let member = |k: usize| {
                    let members = operands.iter().map(|parts| parts[k.min(parts.len() - 1)]);
                    builder.push(with_operands(op, members), ty)
                };
                return Ok([0, 1].map(member).into());
            }
            Op::Compare(compare, ..) => {
                let sides = call!(builder, aligned(all))?;
                return Ok(vec![builder.compare(compare, sides[0], sides[1])]);
            }
            Op::Unary(unary @ (Unary::Neg | Unary::Abs), _) => {
                return Ok(vec![builder.unary(unary, all[0]), all[1]]);
            }
            Op::Math(CopySign, _) => {
                return Ok(vec![builder.math(CopySign, &[all[0], all[2]]), all[1]]);
            }
            Op::Cast(_) if ty.scalar().is_float() => return Ok(rounded(builder, all, ty.scalar())),
            Op::Binary(Binary::Add, ..) => wide::add::__kernel(),
            Op::Binary(Binary::Sub, ..) => wide::sub::__kernel(),
            Op::Binary(Binary::Mul, ..) => wide::mul::__kernel(),
            Op::Binary(Binary::Div, ..) => wide::div::__kernel(),
            Op::Binary(Binary::Min, ..) => wide::min::__kernel(),
            Op::Binary(Binary::Max, ..) => wide::max::__kernel(),
            Op::Fma(..) => wide::mul_add::__kernel(),
            Op::Math(function @ (Sin | Tan | Asin | Atan | Tanh | Atanh), _) => {
                let x = narrow(builder, &all, Scalar::F64)?;
                let result = call!(builder, through_origin(all, builder.math(function, &[x])))?;
                return Ok(rounded(builder, result, ty.scalar()));
            }
            Op::Math(function, _) => match wide::of(function) {
                Some(piece) => piece,
                None => return self.narrowly(builder, old, operands),
            },
            _ => return self.narrowly(builder, old, operands),
        };
        let result = call!(builder, { piece }(all))?;
        Ok(rounded(builder, result, ty.scalar()))
    }
}

impl Widen<'_> {
    /// The old operation on floats of its own types.
    fn narrowly(&self, builder: &mut Builder, old: Value, operands: &[Parts]) -> Result<Parts> {
        let op = self.old.op(old);
        let each = operands.iter().zip(op.operands());
        let narrowed = each.map(|(parts, old)| narrow(builder, parts, self.old.scalar(old)));
        let narrowed: Vec<_> = narrowed.collect::<Result<_>>()?;
        let value = builder.push(with_operands(op, narrowed), self.old.ty(old));
        widen(builder, value)
    }
}

fn widen(builder: &mut Builder, value: Value) -> Result<Vec<Value>> {
    if !builder.function().scalar(value).is_float() {
        return Ok(vec![value]);
    }
    call!(builder, { wide::widen::__kernel() }(builder.cast(value, Scalar::F64)))
}

fn narrow(builder: &mut Builder, parts: &[Value], to: Scalar) -> Result<Value> {
    if let [value] = *parts {
        return Ok(value);
    }
    let double = call!(builder, { wide::narrow::__kernel() }(parts))?[0];
    Ok(builder.cast(double, to))
}

/// Keeps the digits that `float` has, so that what was in range rounds as it did.
fn rounded(builder: &mut Builder, mut parts: Vec<Value>, float: Scalar) -> Vec<Value> {
    parts[0] = builder.emit(parts[0].to(float).to(Scalar::F64));
    parts
}
