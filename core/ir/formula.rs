//! Operators on values, so that `builder.emit((a * b + 1).below(c))` adds a whole formula at once.
//!
//! A number takes the type of the value beside it.

use std::ops;

use super::{Binary, Builder, Compare, Scalar, Unary, Value};

/// Operations that are yet to be added to a function.
pub(crate) enum Formula {
    Number(f64),
    Steps(Box<dyn FnOnce(&mut Builder) -> Value>),
}

fn steps(add: impl FnOnce(&mut Builder) -> Value + 'static) -> Formula {
    Formula::Steps(Box::new(add))
}

/// What `join` makes of two operands of one type.
fn pair(
    operands: [Formula; 2],
    join: impl FnOnce(&mut Builder, Value, Value) -> Value + 'static,
) -> Formula {
    steps(|builder| {
        let [a, b] = operands.map(|operand| match operand {
            Formula::Number(number) => Err(number),
            Formula::Steps(add) => Ok(add(builder)),
        });
        let scalar = a.or(b).map_or(Scalar::F64, |value| builder.function().scalar(value));
        let [a, b] = [a, b].map(|known| known.unwrap_or_else(|x| builder.number(scalar, x)));
        join(builder, a, b)
    })
}

impl Builder {
    /// The value of a formula. A number by itself is an `f64`.
    pub(crate) fn emit(&mut self, formula: impl Operand) -> Value {
        match formula.formula() {
            Formula::Number(number) => self.float(Scalar::F64, number),
            Formula::Steps(add) => add(self),
        }
    }

    fn number(&mut self, scalar: Scalar, x: f64) -> Value {
        if scalar.is_float() { self.float(scalar, x) } else { self.integer(scalar, x as i128) }
    }
}

/// Methods that each stand for one operation on two operands.
macro_rules! methods {
    ($($name:ident: $add:ident($op:expr)),*) => {$(
        fn $name(self, other: impl Operand) -> Formula {
            pair([self.formula(), other.formula()], |builder, a, b| builder.$add($op, a, b))
        }
    )*};
}

/// A value, a number or a formula, with the operations that Rust has no operator to overload for.
pub(crate) trait Operand: Sized {
    fn formula(self) -> Formula;

    methods!(below: compare(Compare::Lt), at_most: compare(Compare::Le));
    methods!(equals: compare(Compare::Eq), differs: compare(Compare::Ne));
    methods!(minimum: binary(Binary::Min), maximum: binary(Binary::Max));

    /// `if self { a } else { b }`.
    fn pick(self, a: impl Operand, b: impl Operand) -> Formula {
        let condition = self.formula();
        pair([a.formula(), b.formula()], |builder, a, b| {
            let condition = builder.emit(condition);
            builder.select(condition, a, b)
        })
    }

    /// `self * factor + term`, rounded once.
    fn times_plus(self, factor: impl Operand, term: impl Operand) -> Formula {
        let rest = [factor.formula(), term.formula()];
        self.then(|builder, a| {
            let [b, c] = rest.map(|operand| builder.emit(operand));
            builder.fma(a, b, c)
        })
    }

    fn size(self) -> Formula {
        self.then(|builder, a| builder.unary(Unary::Abs, a))
    }

    fn to(self, scalar: Scalar) -> Formula {
        self.then(move |builder, a| builder.cast(a, scalar))
    }

    fn bits_to(self, scalar: Scalar) -> Formula {
        self.then(move |builder, a| builder.bitcast(a, scalar))
    }

    fn then(self, add: impl FnOnce(&mut Builder, Value) -> Value + 'static) -> Formula {
        let operand = self.formula();
        steps(|builder| {
            let operand = builder.emit(operand);
            add(builder, operand)
        })
    }
}

macro_rules! operands {
    ($($type:ty: $formula:expr),*) => {$(
        impl Operand for $type {
            fn formula(self) -> Formula {
                $formula(self)
            }
        }
    )*};
}

operands!(Formula: std::convert::identity, Value: |value| steps(move |_| value));
operands!(f64: Formula::Number, usize: |count| Formula::Number(count as f64));

macro_rules! operators {
    ($type:ty: $($trait:ident::$name:ident = $op:ident),*) => {$(
        impl<T: Operand> ops::$trait<T> for $type {
            type Output = Formula;

            fn $name(self, other: T) -> Formula {
                pair([self.formula(), other.formula()], |to, a, b| to.binary(Binary::$op, a, b))
            }
        }
    )*};
    ($($type:ty),*) => {$(
        operators!($type: Add::add = Add, Sub::sub = Sub, Mul::mul = Mul, Div::div = Div);
        operators!($type: Rem::rem = Rem, Shl::shl = Shl, Shr::shr = Shr);
        operators!($type: BitAnd::bitand = And, BitOr::bitor = Or, BitXor::bitxor = Xor);
    )*};
}

operators!(Value, Formula);
