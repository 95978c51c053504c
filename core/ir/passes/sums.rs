//! Regroups chains of float additions, so that terms hoist and every product can fuse.
//!
//! A subtraction, or a value with two uses, is a term and is never opened. Terms of one sign can go in
//! any order. Others can only if all are products, whose roundings are then as large as those
//! of any partial sum.

use super::Scope;
use super::demand::Demands;
use super::dependence::hoistable_groups;
use crate::ir::rewrite::rewrite;
use crate::ir::{Binary, Function, Op, Value};

pub(super) fn regroup_sums(function: &Function, scope: &Scope) -> Function {
    let (uses, demands) = (function.use_counts(), Demands::new(function, scope));
    let dependence = &demands.dependence;
    let is = |op, value: Value| {
        function.scalar(value).is_float()
            && matches!(function.op(value), Op::Binary(found, ..) if *found == op)
    };
    let mut is_link = vec![false; function.value_count()];
    for sum in function.computed().filter(|&sum| is(Binary::Add, sum)) {
        for term in function.op(sum).operands() {
            // What is hoisted as it stands keeps its grouping.
            let is_inner = scope.is_inner(dependence[term.index()]);
            is_link[term.index()] = is(Binary::Add, term) && uses[term.index()] == 1 && is_inner;
        }
    }
    let can_fuse = |term: &Value| is(Binary::Mul, *term) && uses[term.index()] == 1;

    rewrite(function, &mut |rewriter, end| {
        if !is(Binary::Add, end) || is_link[end.index()] || !demands.may_approximate(end) {
            return None;
        }
        let (mut terms, mut pending) = (Vec::new(), vec![end]);
        while let Some(value) = pending.pop() {
            if value == end || is_link[value.index()] {
                pending.extend(function.op(value).operands().into_iter().rev());
            } else {
                terms.push(value);
            }
        }
        let cancels = demands.signs.of(end).is_either();
        let are_rounded = terms.iter().all(|&term| is(Binary::Mul, term));
        if cancels && !(scope.is_guarded && demands.allows_cancelling(end) && are_rounded) {
            return None;
        }
        let (mut hoisted, mut rest) =
            hoistable_groups(terms, dependence[end.index()], |term| dependence[term.index()]);
        if hoisted.iter().all(|group| group.len() == 1) && !rest.iter().any(can_fuse) {
            return None;
        }
        // Products go last, so that each has a partial sum to fuse with.
        rest.sort_by_key(can_fuse);
        for group in &mut hoisted {
            group.sort_by_key(|term| (dependence[term.index()], can_fuse(term)));
        }
        let mut total = None;
        for group in hoisted.into_iter().chain(rest.into_iter().map(|term| vec![term])) {
            let terms = rewriter.values(&group).into_iter();
            let mut add = |a, b| {
                let sum = rewriter.new.binary(Binary::Add, a, b);
                // A partial sum of mixed signs may overflow where the whole does not.
                if cancels { rewriter.new.risky(sum) } else { sum }
            };
            total = total.into_iter().chain(terms.reduce(&mut add)).reduce(add);
        }
        total
    })
}
