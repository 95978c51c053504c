//! Takes the body of a loop that is still open out of its function.

use std::collections::BTreeSet;

use super::rewrite::Rewriter;
use super::{Builder, Function, Type, Value, passes};

/// One trip of a loop, as a function of one of the loop's variables and then of its `inputs`.
pub(crate) struct Excerpt {
    pub(crate) function: Function,
    /// The scalars from outside the loop that it reads.
    pub(crate) inputs: Vec<Value>,
}

impl Builder {
    /// What the innermost loop has computed `results` from so far. Its other variables must not change.
    pub(crate) fn excerpt(&mut self, variable: Value, results: &[Value]) -> Excerpt {
        let (statements, variables) = self.open_block();
        let mut read: BTreeSet<_> = variables.iter().map(|&(initial, _)| initial).collect();
        read.extend(results);
        for statement in &statements {
            statement.walk(&mut |inner| read.extend(inner.operands(self.function())));
        }
        read.retain(|&value| {
            self.depth_of(value) < self.depth() && self.function().constant(value).is_none()
        });
        // A parameter cannot be an array, so one is taken apart.
        let mut scalars_of = |value: Value| match self.function().ty(value) {
            Type::Scalar(_) => vec![value],
            Type::Array(_, len) => (0..len as usize)
                .map(|k| {
                    let index = self.index(k);
                    self.get(value, index)
                })
                .collect(),
        };
        let read: Vec<_> = read.into_iter().map(|value| (value, scalars_of(value))).collect();

        let (old, mut new, mut inputs) = (self.function(), Builder::default(), Vec::new());
        let mut rewriter = Rewriter::new(old, &mut new);
        rewriter.parameter(variable);
        for (value, scalars) in read {
            let mut copies = Vec::new();
            for scalar in scalars {
                if old.constant(scalar).is_none() && !inputs.contains(&scalar) {
                    inputs.push(scalar);
                    rewriter.parameter(scalar);
                }
                copies.push(rewriter.value(scalar));
            }
            if old.ty(value).is_array() {
                let array = rewriter.new.array(copies);
                rewriter.bind(value, array);
            }
        }
        for &(initial, current) in variables.iter().filter(|pair| pair.1 != variable) {
            let unchanged = rewriter.value(initial);
            rewriter.bind(current, unchanged);
        }
        rewriter.block(&statements, &mut |_, _| None);
        let results = rewriter.values(results);

        let whole = passes::clean(&new.finish(results));
        let uses = whole.use_counts();
        let each = whole.parameters[1..].iter().zip(inputs);
        let (mut kept, inputs): (Vec<Value>, _) =
            each.filter(|(own, _)| uses[own.index()] > 0).unzip();
        kept.insert(0, whole.parameters[0]);
        Excerpt { function: passes::slice(&whole, &kept, &whole.results), inputs }
    }
}
