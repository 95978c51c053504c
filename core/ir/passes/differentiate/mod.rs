//! Reverse-mode differentiation.
//!
//! Both sides of a branch are computed, and the side that is not taken may hold a NaN. So each
//! adjoint has a guard, which holds where Rust would have used the value, and is masked by it
//! wherever it meets another.

mod activity;
mod arrays;
mod contributions;
mod loops;
mod rules;
mod wide;

use std::collections::BTreeMap;

pub(crate) use self::activity::lost_in_bits;
use self::contributions::{Arithmetic, Contribution, Factor};
use super::powers::Powers;
use super::signs::Signs;
use super::{clean, rescue};
use crate::ir::rewrite::Rewriter;
use crate::ir::{Builder, Function, Op, Statement, Value};

/// `(parameters, a weight for each result) -> (results, a gradient for each parameter)`.
///
/// The gradient is that of the weighted sum of the results that are floats. It is zero for a
/// parameter that is not a float, or is not `chosen`. If it `masks` them, a result whose weight is zero
/// adds nothing, not even a NaN.
pub(crate) fn differentiate(function: &Function, chosen: &[bool], masks: bool) -> Function {
    let (fast, has_divided) = pull_back(function, chosen, masks, false);
    if !has_divided && !rescue::takes_risks(&fast) {
        return fast;
    }
    let (slow, _) = pull_back(function, chosen, masks, true);
    rescue::rescue(&fast, &slow, &[], function.results.len()..fast.results.len())
}

/// The gradient in one kind of arithmetic, and whether it divides.
fn pull_back(function: &Function, chosen: &[bool], masks: bool, is_wide: bool) -> (Function, bool) {
    let mut builder = Builder::default();
    let mut rewriter = Rewriter::with_parameters(function, &mut builder);
    let weight = |&result: &Value| rewriter.new.parameter(function.scalar(result));
    let weights: Vec<_> = function.results.iter().map(weight).collect();
    rewriter.run(&mut |_, _| None);
    let mut results = rewriter.values(&function.results);

    let mut reverse = Reverse {
        rewriter,
        is_active: activity::active(function, chosen),
        powers: Powers::new(function),
        signs: Signs::new(function),
        arithmetic: Arithmetic::new(is_wide),
    };
    let mut adjoints = Adjoints::new();
    for (&result, amount) in function.results.iter().zip(weights) {
        let masks = masks && function.scalar(result).is_float();
        let contribution = if masks { Contribution::unless_zero } else { Contribution::whole }(
            reverse.rewriter.new,
            amount,
        );
        reverse.give(&mut adjoints, result, contribution);
    }
    reverse.block(&function.body, &mut adjoints);
    let has_divided = reverse.arithmetic.has_divided;
    for &parameter in &function.parameters {
        let contributions = adjoints.remove(&parameter).unwrap_or_default().contributions;
        let total = Contribution::total_or_nothing(
            &mut builder,
            &contributions,
            function.scalar(parameter),
        );
        results.push(total.parts(&mut builder)[0]);
    }
    (clean(&builder.finish(results)), has_divided)
}

/// What has reached a value so far.
#[derive(Default)]
struct Adjoint {
    /// For a scalar.
    contributions: Vec<Contribution>,
    /// For an array: whole arrays, and contributions of the items at some indices. A zero stands for no contribution.
    arrays: Vec<Value>,
    items: Vec<(Value, Contribution)>,
}

/// By old value.
type Adjoints = BTreeMap<Value, Adjoint>;

struct Reverse<'a> {
    /// It has the new value for each old one that is in scope.
    rewriter: Rewriter<'a>,
    /// Whether each old value is a float that varies smoothly with the chosen parameters.
    is_active: Vec<bool>,
    powers: Powers,
    signs: Signs,
    arithmetic: Arithmetic,
}

impl Reverse<'_> {
    /// Passes the adjoints of what `block` defines on to the values from outside it.
    fn block(&mut self, block: &[Statement], adjoints: &mut Adjoints) {
        for statement in block.iter().rev() {
            match statement {
                Statement::Let(value) => {
                    if let Some(adjoint) = adjoints.remove(value) {
                        self.pass_on(*value, adjoint, adjoints);
                    }
                }
                Statement::Loop(each) => self.through_loop(each, adjoints),
                Statement::When(_) => unreachable!("only the last pass makes branches"),
            }
        }
    }

    fn pass_on(&mut self, value: Value, adjoint: Adjoint, adjoints: &mut Adjoints) {
        let old = self.rewriter.old;
        if old.ty(value).is_array() {
            return self.through_array(value, adjoint, adjoints);
        }
        let contribution = Contribution::total(self.rewriter.new, &adjoint.contributions);
        if let Op::Get { array, index } = *old.op(value) {
            let index = self.rewriter.value(index);
            return adjoints.entry(array).or_default().items.push((index, contribution));
        }
        for (operand, partial) in self.partials(value) {
            if self.is_active[operand.index()] {
                let mut contribution = self.through(contribution, &partial.factors);
                if let Some(condition) = partial.condition {
                    contribution = contribution.only_if(self.rewriter.new, condition);
                }
                self.give(adjoints, operand, contribution);
            }
        }
    }

    fn through(&mut self, contribution: Contribution, factors: &[Factor]) -> Contribution {
        let apply = |amount, &factor| self.arithmetic.apply(self.rewriter.new, amount, factor);
        Contribution { amount: factors.iter().fold(contribution.amount, apply), ..contribution }
    }

    fn give(&self, adjoints: &mut Adjoints, old: Value, contribution: Contribution) {
        if self.is_active[old.index()] {
            adjoints.entry(old).or_default().contributions.push(contribution);
        }
    }
}
