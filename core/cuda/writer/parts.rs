//! Cuts a very long block into parts that are compiled apart.
//!
//! NVRTC's time for one function grows with the square of its stores to local arrays at variable
//! places. No barrier or qualifier stops that, but a function for each part does.

use std::collections::HashMap;
use std::ops::Range;

use crate::ir::{Function, Op, Statement, Value};

/// A block with no more stores than this stays whole, since calls slow it down.
const MOST_STORES: usize = 400;
const PART_STORES: usize = 100;

pub(super) struct Part {
    pub(super) statements: Range<usize>,
    /// The scalars that it defines for what comes after it.
    pub(super) exports: Vec<Value>,
}

/// The parts of `block`, at whose end `results` are read, or none if it should stay whole.
pub(super) fn cut(function: &Function, block: &[Statement], results: &[Value]) -> Vec<Part> {
    let stores: Vec<_> = block.iter().map(|statement| stores_in(function, statement)).collect();
    // A statement with more is a loop or a branch, whose own block is cut.
    if stores.iter().filter(|&&count| count <= MOST_STORES).sum::<usize>() <= MOST_STORES {
        return Vec::new();
    }
    let mut last_read = HashMap::new();
    for (position, statement) in block.iter().enumerate() {
        statement.walk(&mut |inner| {
            last_read.extend(inner.operands(function).into_iter().map(|value| (value, position)));
        });
    }
    last_read.extend(results.iter().map(|&value| (value, block.len())));

    let (mut parts, mut start, mut held) = (Vec::new(), 0, 0);
    for end in 1..=block.len() {
        held += stores[end - 1];
        if held >= PART_STORES || end == block.len() {
            let defined = block[start..end].iter().flat_map(Statement::outputs);
            let scalars = defined.filter(|&value| !function.ty(value).is_array());
            let exports = scalars.filter(|value| last_read.get(value) >= Some(&end)).collect();
            parts.push(Part { statements: start..end, exports });
            (start, held) = (end, 0);
        }
    }
    parts
}

fn stores_in(function: &Function, statement: &Statement) -> usize {
    let mut count = 0;
    statement.walk(&mut |inner| {
        if let Statement::Let(value) = inner
            && let &Op::Set { index, .. } = function.op(*value)
        {
            count += usize::from(function.constant(index).is_none());
        }
    });
    count
}
