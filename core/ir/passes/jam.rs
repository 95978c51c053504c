//! Unroll and jam: several calls of one function, with their loops run as one so that they share loads.

use std::collections::HashMap;

use super::{Axes, Dependence};
use crate::ir::rewrite::Rewriter;
use crate::ir::{Builder, Function, Loop, Statement, Value};

/// One of the calls.
pub(crate) struct Jammed {
    pub(crate) arguments: Vec<Value>,
    /// Its place along each axis, from the lowest bit up. Calls at one place along some axes have the
    /// same arguments for the parameters that vary with those alone.
    pub(crate) place: [u32; 2],
}

/// Whether `function` has a loop that would be run as one, because its trips vary with no axis.
pub(crate) fn gains_by_jamming(function: &Function, axes: &[Axes]) -> bool {
    let dependence = Dependence::of_values(function, axes);
    let is_shared = |statement: &Statement| matches!(statement, Statement::Loop(each) if has_fixed_trips(each, &dependence));
    function.body.iter().any(is_shared)
}

/// The results of each of `calls`. `axes` says what each parameter varies with.
pub(crate) fn jam(
    builder: &mut Builder,
    function: &Function,
    axes: &[Axes],
    calls: &[Jammed],
) -> Vec<Vec<Value>> {
    let mut jammer = Jammer {
        dependence: Dependence::of_values(function, axes),
        copies: vec![vec![None; function.value_count()]; calls.len()],
        rewriter: Rewriter::new(function, builder),
        calls,
    };
    jammer.for_each(|rewriter, call| {
        (function.parameters.iter().zip(&calls[call].arguments))
            .for_each(|(&old, &new)| rewriter.bind(old, new));
    });
    jammer.block(&function.body);
    jammer.for_each(|rewriter, _| rewriter.values(&function.results))
}

fn has_fixed_trips(each: &Loop, dependence: &[Dependence]) -> bool {
    [each.enter, each.again].iter().all(|value| dependence[value.index()].axes() == 0)
}

struct Jammer<'a> {
    rewriter: Rewriter<'a>,
    calls: &'a [Jammed],
    dependence: Vec<Dependence>,
    /// The rewriter's table of copies, for each call.
    copies: Vec<Vec<Option<Value>>>,
}

impl Jammer<'_> {
    fn for_each<T>(&mut self, mut work: impl FnMut(&mut Rewriter, usize) -> T) -> Vec<T> {
        let one = |(call, copies): (usize, &mut Vec<_>)| {
            std::mem::swap(&mut self.rewriter.copies, copies);
            let result = work(&mut self.rewriter, call);
            std::mem::swap(&mut self.rewriter.copies, copies);
            result
        };
        self.copies.iter_mut().enumerate().map(one).collect()
    }

    fn block(&mut self, block: &[Statement]) {
        for statement in block {
            match statement {
                Statement::Loop(each) if has_fixed_trips(each, &self.dependence) => {
                    self.shared_loop(each)
                }
                _ => {
                    _ = self.for_each(|rewriter, _| {
                        rewriter.block(std::slice::from_ref(statement), &mut |_, _| None)
                    })
                }
            }
        }
    }

    fn shared_loop(&mut self, each: &Loop) {
        let enter = self.for_each(|rewriter, _| rewriter.value(each.enter))[0];
        self.rewriter.new.open_loop();
        // Calls share a variable if they are at one place along the axes that it varies with.
        let (calls, mut shared, mut numbers) = (self.calls, HashMap::new(), Vec::new());
        for variable in &each.carried {
            let axes = self.dependence[variable.current.index()].axes();
            numbers.push(self.for_each(|rewriter, call| {
                let place = [0, 1].map(|axis| calls[call].place[axis] * (axes >> axis & 1));
                let (count, initial) = (shared.len(), rewriter.value(variable.initial));
                let carry = || (count, rewriter.new.carry(rewriter.new.depth(), initial));
                let (number, current) =
                    *shared.entry((variable.current, place)).or_insert_with(carry);
                rewriter.bind(variable.current, current);
                number
            }));
        }
        self.block(&each.body);
        let again = self.for_each(|rewriter, _| rewriter.value(each.again))[0];
        let mut next = vec![again; shared.len()];
        for (variable, numbers) in each.carried.iter().zip(&numbers) {
            self.for_each(|rewriter, call| next[numbers[call]] = rewriter.value(variable.next));
        }
        let last = self.rewriter.new.close_loop(enter, again, &next);
        for (variable, numbers) in each.carried.iter().zip(&numbers) {
            self.for_each(|rewriter, call| rewriter.bind(variable.last, last[numbers[call]]));
        }
    }
}
