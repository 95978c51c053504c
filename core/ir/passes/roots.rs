//! Makes `1 / x` the square of `rsqrt(x)` where the two are multiplied anyway, as in `m / r2 / r`.

use std::collections::HashMap;

use super::powers::raise;
use crate::ir::rewrite::rewrite;
use crate::ir::{Binary, Function, Op, Unary, Value};

/// How many multiplications apart the two may be.
const REACH: u32 = 6;

pub(super) fn merge_roots(function: &Function) -> Function {
    let mut graph = Products { function, uses: function.use_counts(), products: HashMap::new() };
    let mut roots = HashMap::new();
    for value in function.computed() {
        if let Op::Unary(Unary::FastRsqrt, base) = *function.op(value) {
            roots.insert(base, value);
        }
        for factor in factors(function, value) {
            graph.products.entry(factor).or_default().push(value);
        }
    }
    rewrite(function, &mut |rewriter, value| {
        let Op::Unary(Unary::FastRecip, base) = *function.op(value) else { return None };
        // The square is NaN for a negative base, so every use must be one that is NaN there already.
        graph.always_meets(value, *roots.get(&base)?, REACH).then(|| {
            let base = rewriter.value(base);
            let root = rewriter.new.unary(Unary::FastRsqrt, base);
            raise(rewriter.new, root, 2, true)
        })
    })
}

struct Products<'a> {
    function: &'a Function,
    uses: Vec<u32>,
    /// The products that each value is an operand of.
    products: HashMap<Value, Vec<Value>>,
}

impl Products<'_> {
    /// Whether `value` is used only in products that have `root` as a factor.
    fn always_meets(&self, value: Value, root: Value, reach: u32) -> bool {
        let products = self.products.get(&value).map_or(&[][..], Vec::as_slice);
        reach > 0
            && products.len() == self.uses[value.index()] as usize
            && products.iter().all(|&product| {
                self.has_factor(product, root, REACH) || self.always_meets(product, root, reach - 1)
            })
    }

    fn has_factor(&self, value: Value, root: Value, reach: u32) -> bool {
        let deeper = |factor| self.has_factor(factor, root, reach - 1);
        value == root || (reach > 0 && factors(self.function, value).into_iter().any(deeper))
    }
}

fn factors(function: &Function, value: Value) -> Vec<Value> {
    match function.op(value) {
        op @ (Op::Binary(Binary::Mul, ..) | Op::Unary(Unary::Neg, _)) => op.operands(),
        _ => Vec::new(),
    }
}
