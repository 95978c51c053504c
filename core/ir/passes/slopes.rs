//! Values whose derivative is [stated](Op::Sloped).

use super::clean;
use super::dead_code::{needs_by, sources};
use crate::ir::rewrite::rewrite;
use crate::ir::{Function, Op};

/// The same results, with no derivative stated. Only this can be optimised or run.
pub(crate) fn without_slopes(function: &Function) -> Function {
    if !function.computed().any(|value| matches!(function.op(value), Op::Sloped { .. })) {
        return function.clone();
    }
    clean(&rewrite(function, &mut |rewriter, old| match *function.op(old) {
        Op::Sloped { value, .. } => Some(rewriter.value(value)),
        _ => None,
    }))
}

/// Whether each value serves more than the inner workings of functions that state their derivatives.
pub(crate) fn outside_slopes(function: &Function) -> Vec<bool> {
    let mut sources = sources(function);
    for value in function.computed() {
        if let Op::Sloped { argument, .. } = *function.op(value) {
            sources[value.index()] = vec![argument];
        }
    }
    needs_by(function, &sources, &function.results, |_| false).0
}
