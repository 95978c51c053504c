//! Random functions, which reach the mixtures of loops, arrays and reused registers that no one
//! would think to write.

use fastrand::Rng;

use super::control::count_up;
use super::{check_with, function};
use crate::ir::Scalar::{self, *};
use crate::ir::passes::{branch, clean};
use crate::ir::{Binary, Builder, Compare, Constant, Math, Type, Unary, Value};

const SCALARS: [Scalar; 5] = [F32, F64, I16, U64, Bool];
const LEN: u32 = 3;

/// The values that can be named at one point of a function.
struct Scope<'a> {
    random: &'a mut Rng,
    values: Vec<Value>,
}

impl Scope<'_> {
    /// A value of a type, most often a recent one.
    fn pick(&mut self, b: &mut Builder, ty: impl Into<Type>) -> Value {
        let ty = ty.into();
        let fitting: Vec<_> =
            self.values.iter().rev().filter(|&&value| b.function().ty(value) == ty).collect();
        if fitting.is_empty() || self.random.u8(..12) == 0 {
            let Type::Array(scalar, len) = ty else {
                return b.constant(number(self.random, ty.scalar()));
            };
            let items: Vec<_> = (0..len).map(|_| self.pick(b, scalar)).collect();
            return if self.random.bool() { b.fill(items[0], len) } else { b.array(items) };
        }
        let reach = if self.random.bool() { fitting.len().min(2) } else { fitting.len() };
        *fitting[self.random.usize(..reach)]
    }

    fn any_type(&mut self) -> Type {
        let scalar = self.random.choice(SCALARS).unwrap();
        if self.random.u8(..4) == 0 { Type::Array(scalar, LEN) } else { scalar.into() }
    }

    /// An index from 0 to one past the end of an array.
    fn index(&mut self, b: &mut Builder) -> Value {
        let (index, mask) = (self.pick(b, U64), b.index(LEN as usize));
        b.binary(Binary::And, index, mask)
    }

    fn block(&mut self, b: &mut Builder, statements: usize) {
        for _ in 0..statements {
            if b.depth() < 3 && self.random.u8(..12) == 0 {
                self.repeat(b);
            } else {
                let value = self.operation(b);
                self.values.push(value);
            }
        }
    }

    fn repeat(&mut self, b: &mut Builder) {
        let types: Vec<_> = (0..self.random.u8(1..5)).map(|_| self.any_type()).collect();
        let initial: Vec<_> = types.iter().map(|&ty| self.pick(b, ty)).collect();
        let (count, outside) = (self.index(b), self.values.len());
        let last = count_up(b, count, &initial, |b, index, current| {
            self.values.push(index);
            self.values.extend(current);
            self.block(b, 10);
            types.iter().map(|&ty| self.pick(b, ty)).collect()
        });
        self.values.truncate(outside);
        self.values.extend(last);
    }

    fn operation(&mut self, b: &mut Builder) -> Value {
        let ty = self.any_type();
        let (scalar, condition) = (ty.scalar(), self.pick(b, Bool));
        let [x, y, z] = [(); 3].map(|()| self.pick(b, scalar));
        match (self.random.u8(..10), scalar) {
            (0 | 1, _) => {
                let [x, y] = [(); 2].map(|()| self.pick(b, ty));
                b.select(condition, x, y)
            }
            (choice, _) if ty.is_array() => {
                let (array, index) = (self.pick(b, ty), self.index(b));
                if choice < 6 { b.set(array, index, x, condition) } else { b.get(array, index) }
            }
            (2, _) => {
                let op = self.random.choice([Compare::Eq, Compare::Ne, Compare::Lt, Compare::Le]);
                b.compare(op.unwrap(), x, y)
            }
            (3, _) => b.cast(x, self.random.choice([F32, F64, I16, U64]).unwrap()),
            (_, Bool) => b.binary(self.random.choice([Binary::And, Binary::Xor]).unwrap(), x, y),
            (4, _) => b.unary(Unary::Neg, x),
            (5, F32 | F64) => b.fma(x, y, z),
            (6, F32 | F64) => {
                let costly = b.math(Math::LnGamma, &[x]);
                b.select(condition, costly, y)
            }
            _ => {
                let op = self.random.choice([Binary::Add, Binary::Sub, Binary::Mul, Binary::Div]);
                b.binary(op.unwrap(), x, y)
            }
        }
    }
}

fn number(random: &mut Rng, scalar: Scalar) -> Constant {
    match scalar {
        F32 | F64 => Constant::float(scalar, 4.0 * random.f64() - 2.0),
        _ => Constant::integer(scalar, random.i128(-3..10)),
    }
}

#[test]
fn random_functions_match_the_interpreter() {
    let parameters = [SCALARS, SCALARS].concat();
    for seed in 0..200 {
        let mut random = Rng::with_seed(seed);
        let function = function(&parameters, |b, p| {
            let mut scope = Scope { random: &mut random, values: p.to_vec() };
            scope.block(b, 40);
            let index = scope.index(b);
            let mut results: Vec<_> = parameters.iter().map(|&s| scope.pick(b, s)).collect();
            for scalar in SCALARS {
                let array = scope.pick(b, Type::Array(scalar, LEN));
                results.push(b.get(array, index));
            }
            results
        });
        let varying = random.u32(..1 << parameters.len());
        let shared: Vec<_> = parameters.iter().map(|&s| number(&mut random, s)).collect();
        let mut argument = |(k, shared): (usize, &Constant)| match varying >> k & 1 {
            0 => *shared,
            _ => number(&mut random, shared.scalar()),
        };
        let cases: Vec<_> =
            (0..70).map(|_| shared.iter().enumerate().map(&mut argument).collect()).collect();
        check_with(&branch(&clean(&function)), [varying], &cases, &[], &[]);
    }
}
