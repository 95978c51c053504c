//! Copies one function into a [`Builder`], with changes. Most passes are made of this.

use super::{Binary, Buffer, Builder, Function, Loop, Op, Scalar, Statement, Value};

/// A run of a buffer's items, which a function that is called takes for a whole buffer.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Table {
    pub(crate) buffer: Buffer,
    pub(crate) start: Value,
    pub(crate) len: Value,
}

/// A copy of `old` in progress. A [`When`](super::When) is not kept: its body is copied in its place.
pub(super) struct Rewriter<'a> {
    pub(super) old: &'a Function,
    pub(super) new: &'a mut Builder,
    /// The new value for each old one that has been copied or bound.
    pub(super) copies: Vec<Option<Value>>,
    /// The old values to copy, if not all.
    pub(super) wanted: Option<&'a [bool]>,
    /// What stands for each buffer, if not itself.
    tables: Option<&'a [Table]>,
    /// Loops are entered only where this new value holds.
    guard: Option<Value>,
    /// A new value that a rule may replace, and that each loop then carries from trip to trip.
    pub(super) flag: Option<Value>,
}

/// Gives the new value for an old one, or `None` to copy its operation.
pub(super) type Rule<'r> = dyn FnMut(&mut Rewriter, Value) -> Option<Value> + 'r;

impl<'a> Rewriter<'a> {
    pub(super) fn new(old: &'a Function, new: &'a mut Builder) -> Self {
        let copies = vec![None; old.value_count()];
        Self { old, new, copies, wanted: None, tables: None, guard: None, flag: None }
    }

    /// A rewriter that has given `new` the parameters of `old`.
    pub(super) fn with_parameters(old: &'a Function, new: &'a mut Builder) -> Self {
        let mut rewriter = Self::new(old, new);
        old.parameters.iter().for_each(|&parameter| rewriter.parameter(parameter));
        rewriter
    }

    /// Makes `new` stand for `old` from here on.
    pub(super) fn bind(&mut self, old: Value, new: Value) {
        if let Some(name) = self.old.name(old) {
            self.new.name(new, name);
        }
        if self.old.is_risky(old) {
            self.new.risky(new);
        }
        self.copies[old.index()] = Some(new);
    }

    /// Makes an old value a parameter of the new function.
    pub(super) fn parameter(&mut self, old: Value) {
        let parameter = self.new.parameter(self.old.scalar(old));
        self.bind(old, parameter);
    }

    /// The new value for an old one that is defined by now.
    pub(super) fn value(&mut self, old: Value) -> Value {
        match self.old.constant(old) {
            Some(constant) => self.new.constant(constant),
            None => self.copies[old.index()].expect("a value is defined before it is used"),
        }
    }

    pub(super) fn values(&mut self, old: &[Value]) -> Vec<Value> {
        old.iter().map(|&value| self.value(value)).collect()
    }

    /// Copies the old function's body.
    pub(super) fn run(&mut self, rule: &mut Rule) {
        self.block(&self.old.body, rule);
    }

    /// Copies it with these parameters, and gives its results.
    fn call(&mut self, arguments: &[Value], rule: &mut Rule) -> Vec<Value> {
        debug_assert_eq!(self.old.parameters.len(), arguments.len());
        for (&parameter, &argument) in self.old.parameters.iter().zip(arguments) {
            self.bind(parameter, argument);
        }
        self.run(rule);
        self.values(&self.old.results)
    }

    fn is_wanted(&self, old: Value) -> bool {
        self.wanted.is_none_or(|wanted| wanted[old.index()])
    }

    pub(super) fn block(&mut self, statements: &[Statement], rule: &mut Rule) {
        for statement in statements {
            match statement {
                Statement::Let(value) if self.is_wanted(*value) => {
                    let new = rule(self, *value).unwrap_or_else(|| self.copy(*value));
                    self.bind(*value, new);
                }
                Statement::Let(_) => {}
                Statement::Loop(old) => self.copy_loop(old, rule),
                Statement::When(when) => {
                    self.block(&when.body, rule);
                    for &(inside, outside) in &when.exports {
                        if self.is_wanted(outside) {
                            let new = self.value(inside);
                            self.bind(outside, new);
                        }
                    }
                }
            }
        }
    }

    fn copy(&mut self, value: Value) -> Value {
        let old = self.old;
        match (old.op(value).map_operands(|operand| self.value(operand)), self.tables) {
            (Op::Len(buffer), Some(tables)) => tables[buffer.0 as usize].len,
            (Op::Load { buffer, column, item }, Some(tables)) => {
                let Table { buffer, start, .. } = tables[buffer.0 as usize];
                let item = self.new.binary(Binary::Add, start, item);
                self.new.load(old.scalar(value), buffer, column, item)
            }
            (op, _) => self.new.push(op, old.ty(value)),
        }
    }

    fn copy_loop(&mut self, old: &Loop, rule: &mut Rule) {
        let wanted: Vec<_> = old
            .carried
            .iter()
            .filter(|variable| self.is_wanted(variable.current) || self.is_wanted(variable.last))
            .collect();
        if wanted.is_empty() {
            return;
        }
        let mut enter = self.value(old.enter);
        if let Some(guard) = self.guard {
            enter = self.new.binary(Binary::And, guard, enter);
        }
        self.new.open_loop();
        let mut changing = Vec::new();
        for variable in wanted {
            let initial = self.value(variable.initial);
            if variable.next == variable.current || variable.next == variable.initial {
                self.bind(variable.current, initial);
                self.bind(variable.last, initial);
            } else {
                let current = self.new.carry(self.new.depth(), initial);
                self.bind(variable.current, current);
                changing.push(variable);
            }
        }
        self.flag = self.flag.map(|flag| self.new.carry(self.new.depth(), flag));
        self.block(&old.body, rule);
        let again = self.value(old.again);
        let mut next: Vec<_> = changing.iter().map(|variable| self.value(variable.next)).collect();
        next.extend(self.flag);
        let mut lasts = self.new.close_loop(enter, again, &next);
        self.flag = self.flag.and_then(|_| lasts.pop());
        for (variable, last) in changing.iter().zip(lasts) {
            if self.is_wanted(variable.last) {
                self.bind(variable.last, last);
            }
        }
    }
}

/// A copy of `function` with the same parameters, and `rule` applied to each value in order.
pub(super) fn rewrite(function: &Function, rule: &mut Rule) -> Function {
    let mut builder = Builder::default();
    let mut rewriter = Rewriter::with_parameters(function, &mut builder);
    rewriter.run(rule);
    let results = rewriter.values(&function.results);
    builder.finish(results)
}

impl Builder {
    /// The results of `callee` on `arguments`.
    pub(crate) fn call(&mut self, callee: &Function, arguments: &[Value]) -> Vec<Value> {
        self.call_with(callee, arguments, None, None)
    }

    /// The results of `callee`, whose buffers are `tables` if given. Where `guard`
    /// is false no loop runs, and the results mean nothing.
    pub(crate) fn call_with(
        &mut self,
        callee: &Function,
        arguments: &[Value],
        tables: Option<&[Table]>,
        guard: Option<Value>,
    ) -> Vec<Value> {
        let mut rewriter = Rewriter::new(callee, self);
        (rewriter.tables, rewriter.guard) = (tables, guard);
        rewriter.call(arguments, &mut |_, _| None)
    }

    /// The results of `callee`, where `read` may give the value of each [`Op::Load`] and [`Op::Len`].
    pub(crate) fn call_reading(
        &mut self,
        callee: &Function,
        arguments: &[Value],
        read: &mut dyn FnMut(&mut Self, Op, Scalar) -> Option<Value>,
    ) -> Vec<Value> {
        Rewriter::new(callee, self).call(arguments, &mut |rewriter, value| {
            let op @ (Op::Load { .. } | Op::Len(_)) = callee.op(value) else { return None };
            let op = op.map_operands(|operand| rewriter.value(operand));
            read(rewriter.new, op, callee.scalar(value))
        })
    }
}
