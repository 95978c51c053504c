//! Puts costly work that only one side of a choice needs under a [`When`].

use std::collections::{HashMap, HashSet};

use crate::ir::{Binary, Function, Op, Scalar, Statement, Unary, Value, When, cost};

/// Fewer instructions than this run faster in line, beside those of other items, than behind a branch.
const WORTH_A_BRANCH: f64 = 24.0;

/// Branches nest no deeper than this, however long a chain of `else if` is.
const DEEPEST: usize = 16;

/// The outcomes, outermost first, that must all hold for a value to be needed.
type Guard = Vec<(Value, bool)>;

pub(crate) fn branch(function: &Function) -> Function {
    let mut arranger = Arranger {
        old: function,
        new: function.clone(),
        guards: guards(function),
        uses: function.use_counts(),
        known: function.parameters.iter().map(|&parameter| (parameter, parameter)).collect(),
    };
    arranger.new.body = arranger.arrange(&function.body, 0);
    arranger.new
}

/// The guard of each value, by index: what all its uses have in common.
fn guards(function: &Function) -> Vec<Guard> {
    let mut guards = vec![None; function.value_count()];
    function.results.iter().for_each(|&result| need(&mut guards, result, &[]));
    guard_block(function, &function.body, &mut guards, &mut HashSet::new());
    guards.into_iter().map(Option::unwrap_or_default).collect()
}

fn need(guards: &mut [Option<Guard>], value: Value, guard: &[(Value, bool)]) {
    let known =
        guards[value.index()].get_or_insert_with(|| guard[..guard.len().min(DEEPEST)].to_vec());
    known.truncate(known.iter().zip(guard).take_while(|(a, b)| a == b).count());
}

/// The conditions that are `seldom` true gain those of the block.
fn guard_block(
    function: &Function,
    block: &[Statement],
    guards: &mut [Option<Guard>],
    seldom: &mut HashSet<Value>,
) {
    for statement in block.iter().rev() {
        let value = match *statement {
            // Work on arrays keeps its order, which is what lets it be done in place.
            Statement::Let(value) if !touches_arrays(function, value) => value,
            _ => {
                // A loop has its own condition. What it reads from outside is always computed.
                let mut inside: Vec<_> =
                    statement.body().iter().flat_map(Statement::outputs).collect();
                inside.sort();
                let fixed = statement.outputs().into_iter().chain(statement.operands(function));
                fixed.for_each(|value| need(guards, value, &[]));
                guard_block(function, statement.body(), guards, seldom);
                for operand in statement.body().iter().flat_map(|inner| inner.operands(function)) {
                    if inside.binary_search(&operand).is_err() {
                        need(guards, operand, &[]);
                    }
                }
                continue;
            }
        };
        let guard = guards[value.index()].clone().unwrap_or_default();
        let op = function.op(value);
        // Nearly always, all the tests behind a rare choice are needed.
        let is_seldom = function.is_rare(value)
            || seldom.contains(&value) && matches!(op, Op::Binary(Binary::Or, ..));
        seldom.extend(op.operands().into_iter().filter(|_| is_seldom));
        let mut only_if = |operand, condition, holds: bool| {
            let outcome = match *function.op(condition) {
                Op::Unary(Unary::Not, opposite) => (opposite, !holds),
                _ => (condition, holds),
            };
            need(guards, condition, &guard);
            need(guards, operand, &[&guard[..], &[outcome]].concat());
        };
        match *op {
            Op::Select(condition, a, b) => {
                only_if(a, condition, true);
                only_if(b, condition, false);
            }
            Op::Binary(op @ (Binary::And | Binary::Or), a, b)
                if function.scalar(value) == Scalar::Bool && !is_seldom =>
            {
                only_if(a.max(b), a.min(b), op == Binary::And);
            }
            ref op => op.operands().into_iter().for_each(|operand| need(guards, operand, &guard)),
        }
    }
}

fn touches_arrays(function: &Function, value: Value) -> bool {
    function.ty(value).is_array() || matches!(function.op(value), Op::Get { .. })
}

struct Arranger<'a> {
    old: &'a Function,
    new: Function,
    guards: Vec<Guard>,
    uses: Vec<u32>,
    /// What stands for each value that is placed by now: itself, or its export from a branch.
    known: HashMap<Value, Value>,
}

impl Arranger<'_> {
    /// Orders statements whose guards agree up to `depth`. Guarded ones wait until they are needed,
    /// and then go in with all that wait on the same outcome.
    fn arrange(&mut self, block: &[Statement], depth: usize) -> Vec<Statement> {
        let mut placed = Vec::new();
        let mut waiting: Vec<((Value, bool), Vec<Statement>)> = Vec::new();
        for statement in block {
            if let Statement::Let(value) = statement
                && let Some(&outcome) = self.guards[value.index()].get(depth)
            {
                match waiting.iter_mut().find(|(waits_on, _)| *waits_on == outcome) {
                    Some((_, group)) => group.push(statement.clone()),
                    None => waiting.push((outcome, vec![statement.clone()])),
                }
                continue;
            }
            for operand in statement.operands(self.old) {
                let outcome = self.guards[operand.index()].get(depth);
                if let Some(index) =
                    waiting.iter().position(|(waits_on, _)| Some(waits_on) == outcome)
                {
                    let (outcome, group) = waiting.remove(index);
                    self.place_group(outcome, &group, depth, &mut placed);
                }
            }
            placed.push(self.place(statement));
        }
        for (outcome, group) in waiting {
            self.place_group(outcome, &group, depth, &mut placed);
        }
        placed
    }

    fn place(&mut self, statement: &Statement) -> Statement {
        let mut statement = statement.clone();
        match &mut statement {
            Statement::Let(value) => {
                let renamed = |operand| *self.known.get(&operand).unwrap_or(&operand);
                self.new.set_op(*value, self.old.op(*value).map_operands(renamed));
            }
            Statement::Loop(each) => {
                self.known.extend(
                    each.carried.iter().map(|variable| (variable.current, variable.current)),
                );
                each.body = self.arrange(&each.body, 0);
            }
            Statement::When(_) => {}
        }
        self.known.extend(statement.outputs().into_iter().map(|value| (value, value)));
        statement
    }

    fn place_group(
        &mut self,
        (condition, holds): (Value, bool),
        group: &[Statement],
        depth: usize,
        placed: &mut Vec<Statement>,
    ) {
        let is_costly = holds && self.old.is_rare(condition)
            || cost::of_block(self.old, group).weighted(2) >= WORTH_A_BRANCH;
        let condition = self.known.get(&condition).copied().filter(|_| is_costly);
        let body = self.arrange(group, depth + 1);
        let Some(mut condition) = condition else { return placed.extend(body) };
        if !holds {
            condition = self.new.define(Op::Unary(Unary::Not, condition), Scalar::Bool.into());
            placed.push(Statement::Let(condition));
        }
        let mut inner_uses = HashMap::<Value, u32>::new();
        for operand in group.iter().flat_map(|statement| statement.operands(self.old)) {
            *inner_uses.entry(operand).or_default() += 1;
        }
        let mut exports = Vec::new();
        for value in group.iter().flat_map(Statement::outputs) {
            let inside = self.known.remove(&value).unwrap_or(value);
            if self.uses[value.index()] > inner_uses.get(&value).copied().unwrap_or(0) {
                let outside = self.new.define(Op::Bound, self.old.ty(value));
                if let Some(name) = self.old.name(value) {
                    self.new.suggest_name(outside, name);
                }
                self.known.insert(value, outside);
                exports.push((inside, outside));
            }
        }
        placed.push(Statement::When(When { condition, body, exports }));
    }
}
