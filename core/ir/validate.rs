//! Checks that a function is well formed: each value defined once, before its uses, and well typed.

use super::{Binary, Function, Loop, Op, Scalar, Statement, Type, Unary, Value, When};
use crate::{Error, Result};

impl Function {
    /// Fails with an internal error that shows the function, if it breaks a rule of the IR.
    pub(crate) fn validate(&self) -> Result<()> {
        let mut validator =
            Validator { function: self, scopes: vec![Scope::Ahead; self.value_count()] };
        validator.function().map_err(|fault| Error::internal(format!("{fault} in\n{self}")))
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Scope {
    Ahead,
    Open,
    Closed,
}

struct Validator<'a> {
    function: &'a Function,
    scopes: Vec<Scope>,
}

type Check = Result<(), String>;

impl Validator<'_> {
    fn function(&mut self) -> Check {
        let Function { parameters, body, results, .. } = self.function;
        parameters.iter().try_for_each(|&parameter| self.bind(parameter))?;
        self.block(body)?;
        results.iter().try_for_each(|&result| self.read(result))?;
        (parameters.iter().chain(results)).try_for_each(|&value| {
            self.require(!self.function.ty(value).is_array(), value, "is not a scalar")
        })
    }

    fn block(&mut self, block: &[Statement]) -> Check {
        block.iter().try_for_each(|statement| match statement {
            Statement::Let(value) => {
                self.function.op(*value).operands().into_iter().try_for_each(|a| self.read(a))?;
                self.require(is_well_typed(self.function, *value), *value, "is ill typed")?;
                self.define(*value)
            }
            Statement::Loop(each) => self.check_loop(each),
            Statement::When(when) => self.check_when(when),
        })
    }

    fn check_loop(&mut self, each: &Loop) -> Check {
        self.read_as(each.enter, Scalar::Bool.into())?;
        for variable in &each.carried {
            self.read_as(variable.initial, self.function.ty(variable.last))?;
        }
        each.carried.iter().try_for_each(|variable| self.bind(variable.current))?;
        self.block(&each.body)?;
        self.read_as(each.again, Scalar::Bool.into())?;
        for variable in &each.carried {
            self.read_as(variable.current, self.function.ty(variable.last))?;
            self.read_as(variable.next, self.function.ty(variable.last))?;
        }
        self.close(&each.body);
        each.carried.iter().try_for_each(|variable| {
            self.scopes[variable.current.index()] = Scope::Closed;
            self.bind(variable.last)
        })
    }

    fn check_when(&mut self, when: &When) -> Check {
        self.read_as(when.condition, Scalar::Bool.into())?;
        self.block(&when.body)?;
        for &(inside, outside) in &when.exports {
            self.read_as(inside, self.function.scalar(outside).into())?;
        }
        self.close(&when.body);
        when.exports.iter().try_for_each(|&(_, outside)| self.bind(outside))
    }

    fn close(&mut self, block: &[Statement]) {
        for value in block.iter().flat_map(Statement::outputs) {
            self.scopes[value.index()] = Scope::Closed;
        }
    }

    fn bind(&mut self, value: Value) -> Check {
        self.require(
            *self.function.op(value) == Op::Bound,
            value,
            "is bound but has an operation",
        )?;
        self.define(value)
    }

    fn define(&mut self, value: Value) -> Check {
        let before = std::mem::replace(&mut self.scopes[value.index()], Scope::Open);
        self.require(before == Scope::Ahead, value, "is defined twice")
    }

    fn read(&self, value: Value) -> Check {
        let known =
            self.scopes[value.index()] == Scope::Open || self.function.constant(value).is_some();
        self.require(known, value, "is used where it is not defined")
    }

    fn read_as(&self, value: Value, ty: Type) -> Check {
        self.read(value)?;
        self.require(self.function.ty(value) == ty, value, "has the wrong type for its place")
    }

    fn require(&self, holds: bool, value: Value, fault: &str) -> Check {
        if holds { Ok(()) } else { Err(format!("{} {fault}", self.function.label(value))) }
    }
}

fn is_well_typed(function: &Function, value: Value) -> bool {
    let ty = function.ty(value);
    let scalar = ty.scalar();
    let is = |operand: Value, scalar: Scalar| function.ty(operand) == scalar.into();
    let is_scalar = |operand: Value| !function.ty(operand).is_array();
    let op = function.op(value);
    let alike = || is_scalar(value) && op.operands().into_iter().all(|a| is(a, scalar));
    match *op {
        Op::Constant(_) | Op::Bound => false,
        Op::Unary(op, _) => alike() && unary_takes(op, scalar),
        Op::Binary(op, ..) => alike() && binary_takes(op, scalar),
        Op::Compare(_, a, b) => {
            is(value, Scalar::Bool) && is_scalar(a) && is(b, function.scalar(a))
        }
        Op::Math(math, ref arguments) => {
            alike() && scalar.is_float() && arguments.len() == math.arity()
        }
        Op::Fma(..) | Op::MulAdd(..) | Op::Sloped { .. } => alike() && scalar.is_float(),
        Op::Varies { argument, .. } => is(value, Scalar::Bool) && function.is_float(argument),
        Op::Select(condition, a, b) => {
            is(condition, Scalar::Bool) && function.ty(a) == ty && function.ty(b) == ty
        }
        Op::Cast(a) => is_scalar(value) && is_scalar(a) && scalar != Scalar::Bool,
        Op::Bitcast(a) => {
            let (float, bits) = if scalar.is_float() { (value, a) } else { (a, value) };
            let float_type = function.scalar(float);
            is_scalar(float) && float_type.is_float() && is(bits, float_type.unsigned())
        }
        Op::Load { column, item, .. } => {
            is_scalar(value) && is(column, Scalar::U64) && is(item, Scalar::U64)
        }
        Op::Len(_) => is(value, Scalar::U64),
        Op::Array(ref items) => {
            ty == Type::Array(scalar, items.len() as u32)
                && items.iter().all(|&item| is(item, scalar))
        }
        Op::Fill(item) => matches!(ty, Type::Array(_, 1..)) && is(item, scalar),
        Op::Get { array, index } => {
            !is_scalar(array) && is(value, function.scalar(array)) && is(index, Scalar::U64)
        }
        Op::Set { array, index, item, when } => {
            let fits = is(index, Scalar::U64) && is(item, scalar) && is(when, Scalar::Bool);
            ty.is_array() && function.ty(array) == ty && fits
        }
    }
}

fn unary_takes(op: Unary, scalar: Scalar) -> bool {
    match op {
        Unary::Neg | Unary::Abs => scalar != Scalar::Bool,
        Unary::Not => !scalar.is_float(),
        Unary::CountOnes | Unary::LeadingZeros | Unary::ReverseBits => scalar.is_integer(),
        Unary::ApproxRsqrt | Unary::FastRecip | Unary::FastRsqrt => scalar.is_float(),
        Unary::ApproxSqrt | Unary::FastSqrt | Unary::FastExp2 => scalar == Scalar::F32,
        Unary::Rare(_) => scalar == Scalar::Bool,
    }
}

fn binary_takes(op: Binary, scalar: Scalar) -> bool {
    match op {
        Binary::And | Binary::Or | Binary::Xor => !scalar.is_float(),
        Binary::MulHigh | Binary::Shl | Binary::Shr => scalar.is_integer(),
        Binary::ApproxDiv => scalar == Scalar::F32,
        _ => scalar != Scalar::Bool,
    }
}
