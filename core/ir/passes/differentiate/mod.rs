//! Reverse-mode differentiation. Forward mode, on the same rules, is in `forward/`.
//!
//! Both sides of a branch are computed, and the side that is not taken may hold a NaN. So each
//! adjoint has a guard, which holds where Rust would have used the value, and is masked by it
//! wherever it meets another.

mod activity;
mod arrays;
mod checkpoints;
mod contributions;
mod forward;
mod lengths;
mod loops;
mod operators;
mod rules;
mod wide;

use std::collections::BTreeMap;
use std::ops::Range;

pub(crate) use self::activity::lost_in_bits;
use self::contributions::{Arithmetic, Contribution, Factor};
pub(crate) use self::forward::tangent;
pub(crate) use self::operators::{final_gradient, gradient, laplacian};
use self::rules::{Form, Rules};
use super::{clean, rescue, without_slopes};
use crate::ir::rewrite::Rewriter;
use crate::ir::{Binary, Builder, Function, Op, Statement, Value};

/// The fewest additions of a long sum.
const LONG_SUM: u32 = 7;

/// Which adjoints are masked, beside those that meet another.
#[derive(Clone, Copy)]
pub(crate) struct Masking {
    /// A result whose weight is zero adds nothing, not even a NaN.
    pub(crate) zero_weights: bool,
    /// That of a long sum is masked once, so that what its terms pass on are plain products with it.
    /// Where zero times such a factor is NaN, the gradient is rescued.
    pub(crate) long_sums: bool,
}

/// `(parameters, a weight for each result) -> (results, a gradient for each parameter)`.
///
/// The gradient is that of the weighted sum of the results that are floats. It is zero for a
/// parameter that is not a float, or is not `chosen`.
pub(crate) fn differentiate(function: &Function, chosen: &[bool], masking: Masking) -> Function {
    differentiate_each(
        function,
        chosen,
        masking,
        std::slice::from_ref(&(0..function.results.len())),
    )
}

/// The same with a gradient for each of some `groups` of the results in turn, from one pass forward.
pub(crate) fn differentiate_each(
    function: &Function,
    chosen: &[bool],
    masking: Masking,
    groups: &[Range<usize>],
) -> Function {
    let function = &*activity::once_varied(function, chosen);
    let (fast, may_fail) = pull_back(function, chosen, masking, groups, false);
    if !may_fail && !rescue::takes_risks(&fast) {
        return fast;
    }
    let (slow, _) =
        pull_back(function, chosen, Masking { long_sums: false, ..masking }, groups, true);
    rescue::rescue(&fast, &slow, &[], function.results.len()..fast.results.len())
}

/// The gradient in one kind of arithmetic, and whether it may fail to be finite where it should be.
fn pull_back(
    function: &Function,
    chosen: &[bool],
    masking: Masking,
    groups: &[Range<usize>],
    is_wide: bool,
) -> (Function, bool) {
    let mut builder = Builder::default();
    let mut rewriter = Rewriter::with_parameters(function, &mut builder);
    let weight = |&result: &Value| rewriter.new.parameter(function.scalar(result));
    let weights: Vec<_> = function.results.iter().map(weight).collect();
    rewriter.run(&mut |_, _| None);
    let mut results = rewriter.values(&function.results);

    let mut reverse = Reverse {
        rewriter,
        is_active: activity::active(function, chosen),
        rules: Rules::new(function, if is_wide { Form::Wide } else { Form::Plain }),
        arithmetic: Arithmetic::new(is_wide),
        additions: if masking.long_sums { additions(function) } else { Vec::new() },
        has_dropped_guard: false,
    };
    for group in groups {
        let mut adjoints = Adjoints::new();
        for (&result, &amount) in
            function.results[group.clone()].iter().zip(&weights[group.clone()])
        {
            let masks = masking.zero_weights && function.scalar(result).is_float();
            let contribution = if masks { Contribution::unless_zero } else { Contribution::whole }(
                reverse.rewriter.new,
                amount,
            );
            reverse.give(&mut adjoints, result, contribution);
        }
        reverse.block(&function.body, &mut adjoints);
        let builder = &mut *reverse.rewriter.new;
        for &parameter in &function.parameters {
            let contributions = adjoints.remove(&parameter).unwrap_or_default().contributions;
            let total =
                Contribution::total_or_nothing(builder, &contributions, function.scalar(parameter));
            results.push(total.parts(builder)[0]);
        }
    }
    let may_fail = reverse.arithmetic.has_divided || reverse.has_dropped_guard;
    (without_slopes(&clean(&builder.finish(results))), may_fail)
}

/// The length of the chain of additions that ends in each value.
fn additions(function: &Function) -> Vec<u32> {
    let mut lengths = vec![0; function.value_count()];
    for value in function.computed() {
        lengths[value.index()] = match *function.op(value) {
            Op::Binary(Binary::Add | Binary::Sub, a, b) => {
                1 + lengths[a.index()].max(lengths[b.index()])
            }
            Op::Fma(.., sum) => 1 + lengths[sum.index()],
            _ => 0,
        };
    }
    lengths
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
    rules: Rules,
    arithmetic: Arithmetic,
    /// What [`additions`] gives, if long sums are masked.
    additions: Vec<u32>,
    has_dropped_guard: bool,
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
        let mut contribution = Contribution::total(self.rewriter.new, &adjoint.contributions);
        if self.additions.get(value.index()).is_some_and(|&length| length >= LONG_SUM) {
            let guard = self.rewriter.new.bool(true);
            self.has_dropped_guard |= contribution.guard != guard;
            contribution = Contribution { guard, ..contribution.masked(self.rewriter.new) };
        }
        if let Op::Get { array, index } = *old.op(value) {
            let index = self.rewriter.value(index);
            return adjoints.entry(array).or_default().items.push((index, contribution));
        }
        // A slope may be infinite, as a quotient may.
        self.arithmetic.has_divided |= matches!(old.op(value), Op::Sloped { .. });
        for (operand, partial) in self.rules.partials(&mut self.rewriter, value) {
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
