//! Makes functions. It folds, shares and hoists out of loops as it goes.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::{
    Binary, Buffer, Carried, Compare, Constant, Function, Loop, Math, Op, Scalar, Statement, Table,
    Type, Unary, Value, fold,
};

/// A function under construction.
///
/// An operation goes into the outermost open block that knows its operands. That hoists it out of
/// loops, and lets an equal operation reuse it wherever those operands can be named.
#[derive(Clone, Debug)]
pub(crate) struct Builder {
    function: Function,
    /// The function's body, then the body of each open loop.
    blocks: Vec<Block>,
    /// For each value, the index in `blocks` of the block that defines it.
    depths: Vec<usize>,
    shared: FxHashMap<(Op, Type), Value>,
}

#[derive(Clone, Debug, Default)]
struct Block {
    statements: Vec<Statement>,
    /// The initial and current values of a loop's variables.
    variables: Vec<(Value, Value)>,
}

impl Default for Builder {
    fn default() -> Self {
        Self {
            function: Function::default(),
            blocks: vec![Block::default()],
            depths: Vec::new(),
            shared: FxHashMap::default(),
        }
    }
}

impl Builder {
    /// The values so far. The body is filled in by [`Self::finish`].
    pub(crate) fn function(&self) -> &Function {
        &self.function
    }

    /// The number of open loops.
    pub(crate) fn depth(&self) -> usize {
        self.blocks.len() - 1
    }

    /// The number of loops around the definition of `value`.
    pub(crate) fn depth_of(&self, value: Value) -> usize {
        self.depths[value.index()]
    }

    /// The statements of the innermost loop so far, and the initial and current value of each of its variables.
    pub(super) fn open_block(&self) -> (Vec<Statement>, Vec<(Value, Value)>) {
        let Block { statements, variables } = self.blocks[self.depth()].clone();
        (statements, variables)
    }

    /// Adds the next parameter.
    pub(crate) fn parameter(&mut self, scalar: Scalar) -> Value {
        let value = self.define(Op::Bound, scalar.into(), 0);
        self.function.parameters.push(value);
        value
    }

    /// Adds a parameter of the type of each of these `values` of another `function`.
    pub(crate) fn parameters_like(&mut self, function: &Function, values: &[Value]) -> Vec<Value> {
        values.iter().map(|&value| self.parameter(function.scalar(value))).collect()
    }

    /// Names a value for the generated code. The first name stays.
    pub(crate) fn name(&mut self, value: Value, name: &str) -> Value {
        self.function.suggest_name(value, name);
        value
    }

    /// Marks the result of arithmetic as [risky](Function::is_risky). A negation passes the mark on.
    pub(crate) fn risky(&mut self, value: Value) -> Value {
        match *self.function.op(value) {
            Op::Unary(Unary::Neg, operand) => drop(self.risky(operand)),
            Op::Binary(..) | Op::Cast(_) => self.function.mark_risky(value),
            _ => {}
        }
        value
    }

    /// `a * b`, marked as [risky](Self::risky).
    pub(super) fn risky_product(&mut self, a: Value, b: Value) -> Value {
        let product = self.binary(Binary::Mul, a, b);
        self.risky(product)
    }

    /// Compares `a` with a constant, which must be zero unless `a` is a float.
    pub(super) fn compare_with(&mut self, op: Compare, a: Value, number: f64) -> Value {
        let number = self.float(self.function.scalar(a), number);
        self.compare(op, a, number)
    }

    /// The value of `op`, which has type `ty`.
    pub(crate) fn push(&mut self, op: Op, ty: Type) -> Value {
        if let Some(simpler) = fold::simplify(self, &op, ty) {
            return simpler;
        }
        let key = (canonical(&op), ty);
        if let Some(&value) = self.shared.get(&key) {
            return value;
        }
        let mut depth = 0;
        op.map_operands(|operand| {
            depth = depth.max(self.depth_of(operand));
            operand
        });
        let listed = !matches!(op, Op::Constant(_));
        let value = self.define(op, ty, depth);
        if listed {
            self.blocks[depth].statements.push(Statement::Let(value));
        }
        self.shared.insert(key, value);
        value
    }

    /// Starts a loop. What depends on its variables goes into its body.
    pub(crate) fn open_loop(&mut self) {
        self.blocks.push(Block::default());
    }

    /// Starts a loop with variables that start as `initial`, and gives their values as a trip starts.
    pub(crate) fn open_loop_with(&mut self, initial: &[Value]) -> Vec<Value> {
        self.open_loop();
        initial.iter().map(|&value| self.carry(self.depth(), value)).collect()
    }

    /// Adds a variable to the open loop at `depth`, 1 being the outermost, and gives its value as a
    /// trip starts. `initial` must be defined outside that loop.
    pub(crate) fn carry(&mut self, depth: usize, initial: Value) -> Value {
        let current = self.define(Op::Bound, self.function.ty(initial), depth);
        self.blocks[depth].variables.push((initial, current));
        current
    }

    /// Ends the innermost loop, and gives the last value of each of its variables. `next` lists
    /// them in the order they were added. `enter` must be defined outside the loop.
    pub(crate) fn close_loop(&mut self, enter: Value, again: Value, next: &[Value]) -> Vec<Value> {
        let Block { statements, variables } = self.blocks.pop().unwrap_or_default();
        debug_assert_eq!(variables.len(), next.len());
        let depth = self.depth();
        let mut carried = Vec::new();
        let mut after = Vec::new();
        for (&(initial, current), &next) in variables.iter().zip(next) {
            let last = self.define(Op::Bound, self.function.ty(initial), depth);
            if let Some(name) = self.function.name(current).map(str::to_owned) {
                self.name(last, &name);
            }
            carried.push(Carried { initial, current, next, last });
            after.push(if next == current { initial } else { last });
        }
        let statement = Loop { enter, carried, body: statements, again };
        self.blocks[depth].statements.push(Statement::Loop(statement));
        after
    }

    /// A loop over a `range` of `u64`. `trip` gets the number and the variables, which start as
    /// `initial`, and gives their next values. The result is their last.
    pub(crate) fn count(
        &mut self,
        range: Range<Value>,
        initial: &[Value],
        trip: impl FnOnce(&mut Self, Value, &[Value]) -> Vec<Value>,
    ) -> Vec<Value> {
        let (enter, one) = (self.compare(Compare::Lt, range.start, range.end), self.index(1));
        let variables = self.open_loop_with(initial);
        let number = self.carry(self.depth(), range.start);
        let mut nexts = trip(self, number, &variables);
        let next = self.binary(Binary::Add, number, one);
        let again = self.compare(Compare::Lt, next, range.end);
        nexts.push(next);
        self.close_loop(enter, again, &nexts)[..initial.len()].to_vec()
    }

    /// Whether all of these floats are finite.
    pub(crate) fn is_finite(&mut self, floats: &[Value]) -> Value {
        floats.iter().fold(self.bool(true), |others, &value| {
            let infinity = self.float(self.function.scalar(value), f64::INFINITY);
            let size = self.unary(Unary::Abs, value);
            let this = self.compare(Compare::Lt, size, infinity);
            self.binary(Binary::And, others, this)
        })
    }

    pub(crate) fn is_not_zero(&mut self, value: Value) -> Value {
        let zero = self.zero(self.function().scalar(value));
        self.compare(Compare::Ne, value, zero)
    }

    /// Whether any of these `bool`s holds.
    pub(crate) fn any(&mut self, conditions: impl IntoIterator<Item = Value>) -> Value {
        let no = self.bool(false);
        conditions.into_iter().fold(no, |others, one| self.binary(Binary::Or, others, one))
    }

    /// The finished function. It may hold dead code: see [`passes::clean`](super::passes::clean).
    pub(crate) fn finish(mut self, results: Vec<Value>) -> Function {
        self.function.body = self.blocks.swap_remove(0).statements;
        self.function.results = results;
        self.function
    }

    fn define(&mut self, op: Op, ty: Type, depth: usize) -> Value {
        self.depths.push(depth);
        self.function.define(op, ty)
    }
}

/// Shorthand for [`Builder::push`], one method for each [`Op`].
impl Builder {
    pub(crate) fn constant(&mut self, constant: Constant) -> Value {
        self.push(Op::Constant(constant), constant.scalar().into())
    }

    pub(crate) fn zero(&mut self, scalar: Scalar) -> Value {
        self.constant(Constant::zero(scalar))
    }

    pub(crate) fn bool(&mut self, value: bool) -> Value {
        self.constant(Constant::bool(value))
    }

    pub(crate) fn integer(&mut self, scalar: Scalar, value: i128) -> Value {
        self.constant(Constant::integer(scalar, value))
    }

    /// A constant index, column or length.
    pub(crate) fn index(&mut self, value: usize) -> Value {
        self.integer(Scalar::U64, value as i128)
    }

    pub(crate) fn float(&mut self, scalar: Scalar, value: f64) -> Value {
        self.constant(Constant::float(scalar, value))
    }

    pub(crate) fn unary(&mut self, op: Unary, a: Value) -> Value {
        self.push(Op::Unary(op, a), self.function.ty(a))
    }

    pub(crate) fn binary(&mut self, op: Binary, a: Value, b: Value) -> Value {
        self.push(Op::Binary(op, a, b), self.function.ty(a))
    }

    pub(crate) fn compare(&mut self, op: Compare, a: Value, b: Value) -> Value {
        self.push(Op::Compare(op, a, b), Scalar::Bool.into())
    }

    pub(crate) fn math(&mut self, function: Math, arguments: &[Value]) -> Value {
        self.push(Op::Math(function, arguments.to_vec()), self.function.ty(arguments[0]))
    }

    pub(crate) fn fma(&mut self, a: Value, b: Value, c: Value) -> Value {
        self.push(Op::Fma(a, b, c), self.function.ty(a))
    }

    pub(crate) fn select(&mut self, condition: Value, a: Value, b: Value) -> Value {
        self.push(Op::Select(condition, a, b), self.function.ty(a))
    }

    pub(crate) fn cast(&mut self, a: Value, to: Scalar) -> Value {
        self.push(Op::Cast(a), to.into())
    }

    pub(crate) fn bitcast(&mut self, a: Value, to: Scalar) -> Value {
        self.push(Op::Bitcast(a), to.into())
    }

    pub(crate) fn load(
        &mut self,
        scalar: Scalar,
        buffer: Buffer,
        column: Value,
        item: Value,
    ) -> Value {
        self.push(Op::Load { buffer, column, item }, scalar.into())
    }

    pub(crate) fn len(&mut self, buffer: Buffer) -> Value {
        self.push(Op::Len(buffer), Scalar::U64.into())
    }

    /// All of a buffer.
    pub(crate) fn table(&mut self, buffer: Buffer) -> Table {
        Table { buffer, start: self.index(0), len: self.len(buffer) }
    }

    /// An array of at least one item.
    pub(crate) fn array(&mut self, items: Vec<Value>) -> Value {
        let ty = Type::Array(self.function.scalar(items[0]), items.len() as u32);
        self.push(Op::Array(items), ty)
    }

    pub(crate) fn fill(&mut self, item: Value, len: u32) -> Value {
        self.push(Op::Fill(item), Type::Array(self.function.scalar(item), len))
    }

    pub(crate) fn get(&mut self, array: Value, index: Value) -> Value {
        self.push(Op::Get { array, index }, self.function.scalar(array).into())
    }

    pub(crate) fn set(&mut self, array: Value, index: Value, item: Value, when: Value) -> Value {
        self.push(Op::Set { array, index, item, when }, self.function.ty(array))
    }
}

/// The one spelling under which equal operations are looked up.
fn canonical(op: &Op) -> Op {
    match *op {
        Op::Binary(op, a, b) if op.is_commutative() => Op::Binary(op, a.min(b), a.max(b)),
        Op::Compare(op @ (Compare::Eq | Compare::Ne), a, b) => Op::Compare(op, a.min(b), a.max(b)),
        Op::Fma(a, b, c) => Op::Fma(a.min(b), a.max(b), c),
        Op::MulAdd(a, b, c) => Op::MulAdd(a.min(b), a.max(b), c),
        _ => op.clone(),
    }
}
