//! Lowers the operations that give a scalar, each to the fastest form that computes it.

use super::code::{Place, Signs, StripOp, Work};
use super::lower::Lowering;
use crate::cpu::kernels::{self, Kernel};
use crate::cpu::maths;
use crate::cpu::program::{Action, Rare};
use crate::cpu::rows::is_wide;
use crate::ir::{Binary, Buffer, Compare, Constant, Math, Op, Scalar, Unary, Value, eval};

impl Lowering<'_> {
    pub(super) fn scalar(&mut self, value: Value) -> Place {
        let (scalar, varies) = (self.function.scalar(value), self.varies(value));
        let place = match *self.function.op(value) {
            Op::Unary(op, a) => self.unary(op, a),
            Op::Binary(Binary::Mul, a, b) if scalar.is_float() => self
                .fused_product(a, b)
                .or_else(|| self.fused_product(b, a))
                .or_else(|| self.binary(Binary::Mul, a, b)),
            Op::Binary(op @ (Binary::Add | Binary::Sub), a, b) if scalar.is_float() => {
                self.sum_of_product(op, a, b).or_else(|| self.binary(op, a, b))
            }
            Op::Binary(Binary::ApproxDiv, a, b) => self.binary(Binary::Div, a, b),
            Op::Binary(op, a, b) => self.binary(op, a, b),
            Op::Compare(op, a, b) => Some(self.compare(op, a, b)),
            Op::Math(function, ref arguments) => self.math(function, arguments, varies),
            Op::Fma(a, b, c) => varies.then(|| {
                let inputs = [a, b, c].map(|input| self.place(input));
                self.vector(StripOp::Fma, scalar, &inputs)
            }),
            Op::MulAdd(a, b, c) => {
                let row = self.mul_add([a, b, c], Signs::Plain);
                Some(if varies { row } else { self.first_lane(row, scalar) })
            }
            Op::Select(condition, a, b) => {
                let inputs = [condition, a, b].map(|input| self.place(input));
                Some(self.select(inputs, scalar, varies))
            }
            Op::Cast(a) => Some(self.cast(a, scalar)),
            Op::Bitcast(a) => Some(self.place(a)),
            Op::Load { buffer, column, item } => Some(self.load(buffer, column, item, scalar)),
            Op::Len(buffer) => Some(self.uniform(Action::Len { buffer: buffer.0 as usize }, &[])),
            Op::Get { array, index } => Some(self.get(array, index)),
            ref op => unreachable!("{op:?} is not computed, or is not a scalar"),
        };
        match place.unwrap_or_else(|| self.rare(value)) {
            row @ Place::Register(_) if scalar == Scalar::Bool => {
                let zero = self.constant(Constant::zero(Scalar::U32));
                let inputs = [row, self.in_row(zero, Scalar::U32)];
                let test = StripOp::CompareIntegers { op: Compare::Ne, signed: false };
                self.vector(test, Scalar::U32, &inputs)
            }
            place => place,
        }
    }

    /// A new row. For a `bool` it holds a `u32` that is zero or not.
    pub(super) fn fresh_row(&mut self, scalar: Scalar) -> Place {
        self.fresh(if scalar == Scalar::Bool { Scalar::U32 } else { scalar }, true)
    }

    pub(super) fn uniform(&mut self, action: Action, inputs: &[Place]) -> Place {
        let word = Place::Word(self.frame.word());
        self.code.push(Work::Uniform(action), word, inputs)
    }

    pub(super) fn masks(&mut self, op: Binary, inputs: [Place; 2], varies: bool) -> Place {
        if !varies {
            return self.uniform(Action::Words(kernels::masks(op)), &inputs);
        }
        let mask = Place::Word(self.frame.word());
        self.code.push(Work::Masks(op), mask, &inputs)
    }

    pub(super) fn not(&mut self, mask: Place, varies: bool) -> Place {
        let all = self.constant(Constant::bool(true));
        self.masks(Binary::Xor, [mask, all], varies)
    }

    /// Applies a kernel to numbers of type `from`, giving one of type `to`.
    fn kernel(&mut self, kernel: Kernel, inputs: &[Place], from: Scalar, to: Scalar) -> Place {
        if inputs.iter().all(|input| input.register().is_none()) {
            return self.uniform(Action::Words(kernel.words), inputs);
        }
        let rows: Vec<_> = inputs.iter().map(|&input| self.in_row(input, from)).collect();
        let output = self.fresh_row(to);
        self.code.push(Work::Other(Action::Rows(kernel.rows)), output, &rows)
    }

    /// Applies a kernel that keeps the type, but may overflow 8 or 16 bits.
    fn wrapping(&mut self, kernel: Kernel, inputs: &[Place], scalar: Scalar) -> Place {
        let result = self.kernel(kernel, inputs, scalar, scalar);
        self.wrap(result, scalar)
    }

    fn wrap(&mut self, place: Place, scalar: Scalar) -> Place {
        kernels::wrap(scalar).map_or(place, |wrap| self.kernel(wrap, &[place], scalar, scalar))
    }

    fn rare(&mut self, value: Value) -> Place {
        let (function, mask) = (self.function, self.mask);
        let (op, result) = (function.op(value).clone(), function.scalar(value));
        let values = op.operands();
        let operands = values.iter().map(|&operand| (operand, function.scalar(operand))).collect();
        let rare = Box::new(Rare { op, result, operands });
        if !self.varies(value) {
            let words: Vec<_> = values.iter().map(|&operand| self.place(operand)).collect();
            return self.uniform(Action::EvaluateWord(rare), &words);
        }
        let rows: Vec<_> = values.iter().map(|&operand| self.row(operand)).collect();
        let output = self.fresh_row(result);
        let action = match rare.op {
            Op::Math(function, _) => Action::HostMath { function, wide: is_wide(result), mask },
            _ => Action::EvaluateLanes { rare, mask },
        };
        self.code.push(Work::Other(action), output, &rows)
    }

    fn unary(&mut self, op: Unary, a: Value) -> Option<Place> {
        let (scalar, varies, place) = (self.function.scalar(a), self.varies(a), self.place(a));
        if scalar == Scalar::Bool {
            return Some(if matches!(op, Unary::Rare(_)) {
                place
            } else {
                self.not(place, varies)
            });
        }
        if !(varies && scalar.is_float())
            && let Some(kernel) = kernels::unary(op, scalar)
        {
            return Some(self.wrapping(kernel, &[place], scalar));
        }
        let vector = match op {
            Unary::FastRsqrt => StripOp::Rsqrt,
            Unary::FastExp2 => StripOp::Exp2,
            _ if !varies || !scalar.is_float() => return None,
            Unary::Neg => StripOp::Neg,
            Unary::Abs => StripOp::Abs,
            Unary::ApproxSqrt | Unary::FastSqrt => StripOp::Math(Math::Sqrt),
            Unary::ApproxRsqrt | Unary::FastRecip => {
                let one = self.constant(Constant::float(scalar, 1.0));
                let is_root = op == Unary::ApproxRsqrt;
                let place = if is_root {
                    self.vector(StripOp::Math(Math::Sqrt), scalar, &[place])
                } else {
                    place
                };
                return Some(self.vector(StripOp::Arithmetic(Binary::Div), scalar, &[one, place]));
            }
            _ => return None,
        };
        let row = self.vector(vector, scalar, &[place]);
        // An approximation takes this way round even for a uniform value, to give it the same bits.
        Some(if varies { row } else { self.first_lane(row, scalar) })
    }

    fn binary(&mut self, op: Binary, a: Value, b: Value) -> Option<Place> {
        let (scalar, varies) = (self.function.scalar(a), self.varies(a) || self.varies(b));
        let mut inputs = [self.place(a), self.place(b)];
        if scalar == Scalar::Bool {
            return Some(self.masks(op, inputs, varies));
        }
        if scalar.is_float() && varies && op != Binary::Rem {
            return Some(self.vector(StripOp::Arithmetic(op), scalar, &inputs));
        }
        if varies && scalar.is_integer() && scalar.bytes() >= 4 {
            let rows = match op {
                Binary::Add
                | Binary::Sub
                | Binary::Mul
                | Binary::And
                | Binary::Or
                | Binary::Xor => 2,
                Binary::Shl | Binary::Shr
                    if !self.varies(b) && (op == Binary::Shl || !scalar.is_signed()) =>
                {
                    1
                }
                _ => 0,
            };
            inputs[..rows].iter_mut().for_each(|input| *input = self.in_row(*input, scalar));
            if rows > 0 {
                return Some(self.vector(StripOp::Integers(op), scalar, &inputs));
            }
        }
        if matches!(op, Binary::Shl | Binary::Shr) && scalar.bytes() < 4 {
            let most = self.constant(Constant::integer(scalar, (scalar.bits() - 1).into()));
            let and = kernels::binary(Binary::And, scalar)?;
            inputs[1] = self.kernel(and, &[inputs[1], most], scalar, scalar);
        }
        Some(self.wrapping(kernels::binary(op, scalar)?, &inputs, scalar))
    }

    /// The operation of a value that is read just `uses` times, and only in the loop that makes it.
    /// Its reader may then take that operation on, and the value is dropped later.
    fn foldable(&self, value: Value, uses: u32) -> Option<Op> {
        (self.uses[value.index()] == uses && self.is_local(value))
            .then(|| self.function.op(value).clone())
    }

    /// `a * b` in one step, if `b` is a reciprocal or a square.
    fn fused_product(&mut self, a: Value, b: Value) -> Option<Place> {
        match self.foldable(b, 1)? {
            Op::Unary(Unary::FastRecip, divisor) if self.varies(divisor) || !self.varies(a) => {
                self.binary(Binary::Div, a, divisor)
            }
            Op::Binary(Binary::Mul, x, y) if x == y && self.varies(x) => {
                let inputs = [self.place(a), self.place(x)];
                Some(self.vector(StripOp::MulSquare, self.function.scalar(a), &inputs))
            }
            _ => None,
        }
    }

    /// What `value` is the negation of, if that varies.
    fn negated(&self, value: Value) -> Option<Value> {
        match *self.function.op(value) {
            Op::Unary(Unary::Neg, operand) if self.varies(operand) => Some(operand),
            _ => None,
        }
    }

    /// `a + b` or `a - b` in one step, if either is a product that varies.
    fn sum_of_product(&mut self, op: Binary, a: Value, b: Value) -> Option<Place> {
        let factors = |term: Value| match self.foldable(term, 1)? {
            Op::Binary(Binary::Mul, x, y) if self.varies(term) => Some((x, y)),
            _ => None,
        };
        let (signs, (x, y), other) = match factors(b) {
            Some(factors) => (Signs::NegatedProduct, factors, a),
            None => (Signs::NegatedAddend, factors(a)?, b),
        };
        Some(self.mul_add([x, y, other], if op == Binary::Sub { signs } else { Signs::Plain }))
    }

    /// One negation comes free, and so does a difference that is only squared.
    fn mul_add(&mut self, [a, b, c]: [Value; 3], signs: Signs) -> Place {
        if (a, signs) == (b, Signs::Plain)
            && self.varies(a)
            && let Some(Op::Binary(Binary::Sub, x, y)) = self.foldable(a, 2)
        {
            let inputs = [x, y, c].map(|value| self.place(value));
            return self.vector(StripOp::AddSquaredGap, self.function.scalar(a), &inputs);
        }
        let (signs, values) = match [a, b, c].map(|value| self.negated(value)) {
            _ if signs != Signs::Plain => (signs, [a, b, c]),
            [Some(a), Some(b), _] => (Signs::Plain, [a, b, c]),
            [Some(a), ..] => (Signs::NegatedProduct, [a, b, c]),
            [_, Some(b), _] => (Signs::NegatedProduct, [a, b, c]),
            [.., Some(c)] => (Signs::NegatedAddend, [a, b, c]),
            _ => (Signs::Plain, [a, b, c]),
        };
        let inputs = values.map(|value| self.place(value));
        self.vector(StripOp::MulAdd(signs), self.function.scalar(a), &inputs)
    }

    fn compare(&mut self, op: Compare, a: Value, b: Value) -> Place {
        let (scalar, varies) = (self.function.scalar(a), self.varies(a) || self.varies(b));
        let inputs = [self.place(a), self.place(b)];
        if scalar == Scalar::Bool {
            let (op, negate_first) = match op {
                Compare::Eq => (Binary::Xor, true),
                Compare::Ne => (Binary::Xor, false),
                Compare::Lt => (Binary::And, true),
                Compare::Le => (Binary::Or, true),
            };
            let first = if negate_first { self.not(inputs[0], varies) } else { inputs[0] };
            self.masks(op, [first, inputs[1]], varies)
        } else if !varies {
            self.uniform(Action::Words(kernels::compare(op, scalar)), &inputs)
        } else if scalar.is_float() {
            self.vector(StripOp::CompareFloats(op), scalar, &inputs)
        } else {
            let rows = inputs.map(|input| self.in_row(input, scalar));
            self.vector(StripOp::CompareIntegers { op, signed: scalar.is_signed() }, scalar, &rows)
        }
    }

    fn select(&mut self, inputs: [Place; 3], scalar: Scalar, varies: bool) -> Place {
        let [condition, a, b] = inputs;
        if !varies {
            self.uniform(Action::Choose, &inputs)
        } else if scalar == Scalar::Bool {
            let differ = self.masks(Binary::Xor, [a, b], true);
            let flip = self.masks(Binary::And, [condition, differ], true);
            self.masks(Binary::Xor, [b, flip], true)
        } else {
            self.vector(StripOp::Select, scalar, &inputs)
        }
    }

    fn math(&mut self, function: Math, arguments: &[Value], varies: bool) -> Option<Place> {
        let scalar = self.function.scalar(arguments[0]);
        let inputs: Vec<_> = arguments.iter().map(|&argument| self.place(argument)).collect();
        use Math::{Ceil, CopySign, Floor, RoundTiesEven, Sqrt, Trunc};
        if varies && matches!(function, Sqrt | CopySign | Floor | Ceil | Trunc | RoundTiesEven) {
            return Some(self.vector(StripOp::Math(function), scalar, &inputs));
        }
        let exact = kernels::exact_math(function, scalar);
        let kernel = exact.or(maths::math(function, scalar, self.frame.level))?;
        Some(self.kernel(kernel, &inputs, scalar, scalar))
    }

    fn cast(&mut self, a: Value, to: Scalar) -> Place {
        let (from, place) = (self.function.scalar(a), self.place(a));
        if from == Scalar::Bool {
            let [one, zero] =
                [true, false].map(|b| self.constant(eval::cast(Constant::bool(b), to)));
            return self.select([place, one, zero], to, self.varies(a));
        }
        let cast =
            kernels::cast(from, to).map_or(place, |cast| self.kernel(cast, &[place], from, to));
        if from.is_float() { cast } else { self.wrap(cast, to) }
    }

    /// A varying `bool` comes as a row.
    fn load(&mut self, buffer: Buffer, column: Value, item: Value, scalar: Scalar) -> Place {
        let (buffer, mask) = (buffer.0 as usize, self.mask);
        let (action, inputs) = if self.varies(column) {
            (Action::LoadScattered { buffer, scalar, mask }, vec![self.row(column), self.row(item)])
        } else if let Some((word, terms)) =
            self.counts.get(&item).cloned().filter(|_| scalar.bytes() >= 4)
        {
            let first = terms.into_iter().fold(Place::Word(word), |sum, term| {
                let term = self.place(term);
                self.uniform(Action::Words(u64::wrapping_add), &[sum, term])
            });
            (Action::LoadRun { buffer, scalar }, vec![self.place(column), first])
        } else if self.varies(item) {
            let inputs = vec![self.place(column), self.place(item), self.runs[&item]];
            (Action::LoadLanes { buffer, scalar, mask }, inputs)
        } else {
            let inputs = [self.place(column), self.place(item)];
            return self.uniform(Action::LoadWord { buffer, scalar }, &inputs);
        };
        let output = self.fresh_row(scalar);
        self.code.push(Work::Other(action), output, &inputs)
    }
}
