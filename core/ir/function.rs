//! Functions, and the statements that order their values.

use super::{Constant, Op, Scalar, Type, Unary};

/// A handle to a value of one [`Function`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Value(u32);

impl Value {
    /// The value's place in a table of [`Function::value_count`] entries.
    pub(crate) fn index(self) -> usize {
        self.0 as usize
    }
}

/// A pure function from scalars to scalars.
#[derive(Clone, Debug, Default)]
pub(crate) struct Function {
    definitions: Vec<Definition>,
    pub(crate) parameters: Vec<Value>,
    pub(crate) body: Vec<Statement>,
    pub(crate) results: Vec<Value>,
}

#[derive(Clone, Debug)]
struct Definition {
    op: Op,
    ty: Type,
    name: Option<String>,
    is_risky: bool,
}

/// One step of a block. What it defines is known in the rest of that block.
#[derive(Clone, Debug)]
pub(crate) enum Statement {
    /// Computes a value by its [`Op`].
    Let(Value),
    Loop(Loop),
    When(When),
}

/// `if enter { do { body } while again }`, with variables carried from each trip to the next.
#[derive(Clone, Debug)]
pub(crate) struct Loop {
    pub(crate) enter: Value,
    pub(crate) carried: Vec<Carried>,
    pub(crate) body: Vec<Statement>,
    /// Read at the end of the body, before the variables move on.
    pub(crate) again: Value,
}

/// One variable of a [`Loop`].
#[derive(Clone, Copy, Debug)]
pub(crate) struct Carried {
    /// Its value before the loop.
    pub(crate) initial: Value,
    /// Its value as a trip starts. The loop defines this for its body.
    pub(crate) current: Value,
    /// Its value as a trip ends. All variables take theirs at once.
    pub(crate) next: Value,
    /// Its value after the last trip, or `initial` if there was none. The loop defines this.
    pub(crate) last: Value,
}

/// Work that may be skipped, because nothing needs it unless `condition` holds.
#[derive(Clone, Debug)]
pub(crate) struct When {
    pub(crate) condition: Value,
    pub(crate) body: Vec<Statement>,
    /// Each scalar that is needed later, and the value that stands for it after the block. Where
    /// the condition is false, that is unspecified.
    pub(crate) exports: Vec<(Value, Value)>,
}

impl Function {
    pub(crate) fn value_count(&self) -> usize {
        self.definitions.len()
    }

    /// All values, constants and parameters too. Each comes after the operands of its operation.
    pub(crate) fn values(&self) -> impl DoubleEndedIterator<Item = Value> + use<> {
        (0..self.definitions.len() as u32).map(Value)
    }

    pub(crate) fn op(&self, value: Value) -> &Op {
        &self.definitions[value.index()].op
    }

    pub(crate) fn ty(&self, value: Value) -> Type {
        self.definitions[value.index()].ty
    }

    /// The type of a scalar, or of an array's items.
    pub(crate) fn scalar(&self, value: Value) -> Scalar {
        self.ty(value).scalar()
    }

    /// Whether a value is one float, and no array of them.
    pub(super) fn is_float(&self, value: Value) -> bool {
        matches!(self.ty(value), Type::Scalar(scalar) if scalar.is_float())
    }

    /// What the user called the value. Any text, and not unique.
    pub(crate) fn name(&self, value: Value) -> Option<&str> {
        self.definitions[value.index()].name.as_deref()
    }

    /// Whether the value is a step of the library's own, which the plain function does not take. If it
    /// overflows or underflows, a result may be spoilt that the plain function gets right.
    pub(crate) fn is_risky(&self, value: Value) -> bool {
        self.definitions[value.index()].is_risky
    }

    pub(crate) fn constant(&self, value: Value) -> Option<Constant> {
        match self.op(value) {
            Op::Constant(constant) => Some(*constant),
            _ => None,
        }
    }

    /// The value of a constant float.
    pub(crate) fn number(&self, value: Value) -> Option<f64> {
        self.constant(value).map(Constant::as_float)
    }

    /// Whether `value` is a constant with no bit set.
    pub(crate) fn is_zero(&self, value: Value) -> bool {
        self.constant(value).is_some_and(|constant| constant.bits() == 0)
    }

    pub(crate) fn is_rare(&self, condition: Value) -> bool {
        matches!(self.op(condition), Op::Unary(Unary::Rare(_), _))
    }

    /// Calls `visit` on every statement, each before those that it contains.
    pub(crate) fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Statement)) {
        self.body.iter().for_each(|statement| statement.walk(visit));
    }

    /// Every value that an operation defines, in order, those inside loops and branches too.
    pub(crate) fn computed(&self) -> impl DoubleEndedIterator<Item = Value> {
        let mut values = Vec::new();
        self.walk(&mut |statement| {
            if let Statement::Let(value) = *statement {
                values.push(value);
            }
        });
        values.into_iter()
    }

    /// How many times each value is read, by index.
    pub(crate) fn use_counts(&self) -> Vec<u32> {
        let mut counts = vec![0; self.value_count()];
        let mut count = |value: &Value| counts[value.index()] += 1;
        self.walk(&mut |statement| statement.operands(self).iter().for_each(&mut count));
        self.results.iter().for_each(count);
        counts
    }

    /// Adds a value that no statement lists yet.
    pub(super) fn define(&mut self, op: Op, ty: Type) -> Value {
        self.definitions.push(Definition { op, ty, name: None, is_risky: false });
        Value(self.definitions.len() as u32 - 1)
    }

    pub(super) fn set_op(&mut self, value: Value, op: Op) {
        self.definitions[value.index()].op = op;
    }

    pub(super) fn mark_risky(&mut self, value: Value) {
        self.definitions[value.index()].is_risky = true;
    }

    pub(super) fn forget_risks(&mut self) {
        self.definitions.iter_mut().for_each(|definition| definition.is_risky = false);
    }

    /// Names a value, unless it is a constant or has a name.
    pub(super) fn suggest_name(&mut self, value: Value, name: &str) {
        let definition = &mut self.definitions[value.index()];
        if definition.name.is_none() && !matches!(definition.op, Op::Constant(_)) {
            definition.name = Some(name.to_owned());
        }
    }
}

impl Statement {
    /// The statements that this one contains.
    pub(crate) fn body(&self) -> &[Statement] {
        match self {
            Self::Let(_) => &[],
            Self::Loop(Loop { body, .. }) | Self::When(When { body, .. }) => body,
        }
    }

    /// The values that the statement itself reads, leaving out what its body reads.
    pub(crate) fn operands(&self, function: &Function) -> Vec<Value> {
        match self {
            Self::Let(value) => function.op(*value).operands(),
            Self::Loop(Loop { enter, carried, again, .. }) => {
                let variables =
                    carried.iter().flat_map(|variable| [variable.initial, variable.next]);
                [*enter, *again].into_iter().chain(variables).collect()
            }
            Self::When(When { condition, exports, .. }) => {
                std::iter::once(*condition).chain(exports.iter().map(|export| export.0)).collect()
            }
        }
    }

    /// The values that the statement defines for the rest of its block.
    pub(crate) fn outputs(&self) -> Vec<Value> {
        match self {
            Self::Let(value) => vec![*value],
            Self::Loop(Loop { carried, .. }) => {
                carried.iter().map(|variable| variable.last).collect()
            }
            Self::When(When { exports, .. }) => exports.iter().map(|export| export.1).collect(),
        }
    }

    /// Calls `visit` on this statement, then on all that it contains.
    pub(crate) fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Statement)) {
        visit(self);
        self.body().iter().for_each(|statement| statement.walk(visit));
    }
}
