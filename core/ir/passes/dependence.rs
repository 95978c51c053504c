//! What each value varies with, which decides how far out of a loop nest it can go.

use super::dead_code::{needs_by, sources, users};
use crate::ir::{Function, Op, Statement, Unary, Value};

/// A set of the loops that a pattern puts around a function. Outer loops have the lower bits.
pub(crate) type Axes = u32;

/// What a value varies with. A value orders before any that depends on it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Dependence {
    /// How many of the function's own loops are around it.
    pub(crate) depth: u32,
    pub(crate) axes: Axes,
}

impl Dependence {
    /// The dependence of each value, by index, given the axes of each parameter.
    pub(crate) fn of_values(function: &Function, axes: &[Axes]) -> Vec<Self> {
        let seeds: Vec<_> = function.parameters.iter().copied().zip(axes.iter().copied()).collect();
        Self::from_seeds(function, &seeds)
    }

    /// The same, given the axes of any values.
    pub(super) fn from_seeds(function: &Function, seeds: &[(Value, Axes)]) -> Vec<Self> {
        let mut all = vec![Self::default(); function.value_count()];
        note_depths(&function.body, 0, &mut all);
        let (users, mut pending) = (users(function, &sources(function)), seeds.to_vec());
        while let Some((value, axes)) = pending.pop() {
            if axes & !all[value.index()].axes != 0 {
                all[value.index()].axes |= axes;
                pending.extend(users[value.index()].iter().map(|&user| (user, axes)));
            }
        }
        all
    }

    pub(crate) fn axes(self) -> Axes {
        self.axes
    }

    pub(super) fn is_outside_loops(self) -> bool {
        self.depth == 0
    }

    pub(super) fn without(self, axes: Axes) -> Self {
        Self { axes: self.axes & !axes, ..self }
    }

    /// Whether this varies with nothing that `other` does not.
    pub(super) fn is_within(self, other: Self) -> bool {
        self.depth <= other.depth && self.axes & !other.axes == 0
    }
}

fn note_depths(block: &[Statement], depth: u32, all: &mut [Dependence]) {
    for statement in block {
        statement.outputs().into_iter().for_each(|value| all[value.index()].depth = depth);
        let mut inner = depth;
        if let Statement::Loop(each) = statement {
            inner += 1;
            each.carried.iter().for_each(|variable| all[variable.current.index()].depth = inner);
        }
        note_depths(statement.body(), inner, all);
    }
}

/// Where to cut so that as little as possible is left to compute `outputs`: the last scalars on
/// the way to them for whose axes `is_outer` holds, and any other parameter that is reached.
///
/// Arrays are never cut, so one that is needed further in is built there. Nor is an item's arithmetic
/// that only a [rare](Unary::Rare) choice needs, which would make every item wider.
pub(crate) fn frontier(
    function: &Function,
    dependence: &[Dependence],
    outputs: &[Value],
    is_outer: impl Fn(Axes) -> bool,
) -> Vec<(Value, Axes)> {
    let is_cut = |value: Value| {
        let Dependence { depth, axes } = dependence[value.index()];
        // A negation is free wherever it is used, and cutting after it could pass a value twice.
        let is_free = matches!(function.op(value), Op::Unary(Unary::Neg, _));
        depth == 0 && is_outer(axes) && !function.ty(value).is_array() && !is_free
    };
    let (all, mut fast_path) = (sources(function), sources(function));
    for value in function.computed() {
        if let Op::Select(condition, _, otherwise) = *function.op(value)
            && function.is_rare(condition)
        {
            fast_path[value.index()] = vec![otherwise];
        }
    }
    let (_, fast_path) = needs_by(function, &fast_path, outputs, is_cut);
    let is_kept = |value: Value| {
        let is_arithmetic = !matches!(
            function.op(value),
            Op::Bound | Op::Load { .. } | Op::Get { .. } | Op::Math(..)
        );
        dependence[value.index()].axes == 0
            || !is_arithmetic
            || fast_path.binary_search(&value).is_ok()
    };
    let (needed, mut cut) =
        needs_by(function, &all, outputs, |value| is_cut(value) && is_kept(value));
    cut.extend(function.parameters.iter().filter(|parameter| needed[parameter.index()]));
    cut.into_iter().map(|value| (value, dependence[value.index()].axes)).collect()
}

/// Sorts the terms of a sum or the factors of a product that varies as `whole` does. Returns the
/// groups that can be combined further out, each from its least varying term up, and the rest in
/// their own order.
pub(super) fn hoistable_groups<T>(
    terms: Vec<T>,
    whole: Dependence,
    dependence: impl Fn(&T) -> Dependence,
) -> (Vec<Vec<T>>, Vec<T>) {
    let (mut outer, rest): (Vec<_>, _) =
        terms.into_iter().partition(|term| dependence(term) != whole);
    // From the most varying down, so that each term joins a group that has to vary as much anyway.
    outer.sort_by_key(|term| std::cmp::Reverse(dependence(term)));
    let mut groups: Vec<(Dependence, Vec<T>)> = Vec::new();
    for term in outer {
        let own = dependence(&term);
        match groups.iter_mut().find(|(widest, _)| own.is_within(*widest)) {
            Some((_, group)) => group.push(term),
            None => groups.push((own, vec![term])),
        }
    }
    let ascending = |(_, mut group): (_, Vec<T>)| {
        group.sort_by_key(&dependence);
        group
    };
    (groups.into_iter().rev().map(ascending).collect(), rest)
}
