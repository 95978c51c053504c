//! The adjoints of arrays.

use super::{Adjoint, Adjoints, Contribution, Reverse};
use crate::ir::{Binary, Compare, Op, Type, Value};

impl Reverse<'_> {
    pub(super) fn through_array(
        &mut self,
        value: Value,
        adjoint: Adjoint,
        adjoints: &mut Adjoints,
    ) {
        let (old, new) = (self.rewriter.old, self.rewriter.new.function());
        let known =
            |&(index, contribution)| Some((new.constant(index)?.bits() as usize, contribution));
        let known: Option<Vec<_>> = adjoint.items.iter().map(known).collect();
        if let (Op::Array(items), Some(known), []) = (old.op(value), known, &adjoint.arrays[..]) {
            let last = items.len() - 1;
            return known.iter().for_each(|&(k, contribution)| {
                self.give(adjoints, items[k.min(last)], contribution)
            });
        }
        let (whole, zeros) = (self.as_array(value, adjoint), self.zeros(value));
        let (len, builder) = (self.len(value), &mut *self.rewriter.new);
        let (zero, end) = (builder.float(old.scalar(value), 0.0), builder.index(len));
        match *old.op(value) {
            Op::Array(ref items) => {
                for (k, &item) in items.iter().enumerate() {
                    let index = self.rewriter.new.index(k);
                    let amount = self.rewriter.new.get(whole, index);
                    let contribution = Contribution::unless_zero(self.rewriter.new, amount);
                    self.give(adjoints, item, contribution);
                }
            }
            Op::Fill(item) => {
                let start = self.rewriter.new.index(0);
                let sum = self.rewriter.new.count(start..end, &[zero], |builder, k, sum| {
                    let amount = builder.get(whole, k);
                    vec![builder.binary(Binary::Add, sum[0], amount)]
                });
                let contribution = Contribution::unless_zero(self.rewriter.new, sum[0]);
                self.give(adjoints, item, contribution);
            }
            Op::Set { array, index, item, when } => {
                let [index, when] = [index, when].map(|old| self.rewriter.value(old));
                let builder = &mut *self.rewriter.new;
                let is_inside = builder.compare(Compare::Lt, index, end);
                let (is_set, amount) =
                    (builder.binary(Binary::And, when, is_inside), builder.get(whole, index));
                let rest = builder.set(whole, index, zero, when);
                let contribution = Contribution::unless_zero(self.rewriter.new, amount);
                let contribution = contribution.only_if(self.rewriter.new, is_set);
                self.give(adjoints, item, contribution);
                self.give_array(adjoints, array, rest);
            }
            Op::Select(holds, a, b) => {
                let holds = self.rewriter.value(holds);
                for (array, yes, no) in [(a, whole, zeros), (b, zeros, whole)] {
                    let part = self.rewriter.new.select(holds, yes, no);
                    self.give_array(adjoints, array, part);
                }
            }
            ref op => unreachable!("{op:?} makes no array"),
        }
    }

    pub(super) fn give_array(&self, adjoints: &mut Adjoints, old: Value, array: Value) {
        if self.is_active[old.index()] {
            adjoints.entry(old).or_default().arrays.push(array);
        }
    }

    /// The adjoint of an old array, as one new array.
    pub(super) fn as_array(&mut self, old: Value, Adjoint { arrays, items, .. }: Adjoint) -> Value {
        let (zeros, len) = (self.zeros(old), self.len(old));
        let builder = &mut *self.rewriter.new;
        let (yes, [start, end]) = (builder.bool(true), [0, len].map(|k| builder.index(k)));
        let mut sum = arrays.first().copied().unwrap_or(zeros);
        for &other in arrays.iter().skip(1) {
            sum = builder.count(start..end, &[sum], |builder, k, sum| {
                let [a, b] = [sum[0], other].map(|array| builder.get(array, k));
                let both = builder.binary(Binary::Add, a, b);
                vec![builder.set(sum[0], k, both, yes)]
            })[0];
        }
        items.into_iter().fold(sum, |sum, (index, contribution)| {
            let before = builder.get(sum, index);
            let amount = contribution.amount.narrowed(builder);
            let after = builder.binary(Binary::Add, before, amount);
            builder.set(sum, index, after, contribution.guard)
        })
    }

    pub(super) fn zeros(&mut self, old: Value) -> Value {
        let zero = self.rewriter.new.zero(self.rewriter.old.scalar(old));
        let len = self.len(old);
        self.rewriter.new.fill(zero, len as u32)
    }

    fn len(&self, old: Value) -> usize {
        if let Type::Array(_, len) = self.rewriter.old.ty(old) { len as usize } else { 1 }
    }
}
