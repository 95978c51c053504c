//! The passes, and the order they run in.
//!
//! Folding, sharing and hoisting out of loops are no passes: the builder does them on every copy.
//! A pattern runs the rest in this order:
//!
//! 1. [`optimize`] the user's function, with its loads but without its reduction, so that no term
//!    is ever regrouped into a running sum. The terms of a pairwise sum get more, by [`optimize_term`].
//! 2. [`fuse_accumulation`] once the reduction's step is added.
//! 3. Cut it by [`Dependence`], with [`frontier`] and [`slice`], into a function for each level of
//!    the loop nest.
//! 4. [`branch`] each of those. This comes last because any further copy would undo it.
//!
//! [`differentiate()`] comes before all of them, on the function as it was traced or on its [`tangent`]. So do
//! [`columns()`], which narrows a wide result, [`tabulate()`], which spares each part of it the loops, and a tree's [`separate()`] and [`weigh()`].
//! A kernel over wide items is differentiated between [`unroll_wide`] and [`roll_wide`].
//! [`jam()`] joins several copies of a pair's stage, once that is cut. [`mirror()`] joins a pair's two
//! directions, just before the cut. [`matrix`] finds the products that tensor cores can take, in a term that is
//! [unrolled](unroll()).
//!
//! # Floats
//!
//! With [`FloatMode::Exact`] a pattern only [`clean`]s. By default, two rules say what may change:
//!
//! - `demand.rs` finds the roundings that something depends on. Those stay as they are written.
//! - A rewrite that could leave the range marks its new values as [risky](Function::is_risky). Then
//!   either `rescue.rs` tests each as it is computed, or `range.rs` proves them safe for inputs within
//!   some bounds, and `guard.rs` tests the inputs.

mod approximate;
mod branch;
mod columns;
mod contract;
mod dead_code;
mod demand;
mod dependence;
mod differentiate;
mod guard;
mod jam;
pub(crate) mod matrix;
mod mirror;
mod powers;
mod products;
mod range;
mod rescue;
mod roll;
mod roots;
mod separate;
mod signs;
mod slopes;
mod sums;
mod tabulate;
#[cfg(test)]
mod tests;
mod unroll;
mod weigh;

pub(crate) use branch::branch;
pub(crate) use columns::columns;
pub(crate) use contract::fuse_accumulation;
pub(crate) use dead_code::{clean, slice};
pub(crate) use demand::Demand;
pub(crate) use dependence::{Axes, Dependence, frontier};
pub(crate) use differentiate::{
    Masking, differentiate, differentiate_each, final_gradient, gradient, laplacian, lost_in_bits,
    tangent,
};
pub(crate) use guard::Guarded;
pub(crate) use jam::{Jammed, gains_by_jamming, jam};
pub(crate) use mirror::{join_rare_choices, mirror};
pub(crate) use rescue::{or_nan, without_rescues};
pub(crate) use roll::{roll, roll_wide};
pub(crate) use separate::{Separated, separate};
pub(crate) use signs::can_be_negative;
pub(crate) use slopes::{may_jump, outside_slopes, without_slopes};
pub(crate) use tabulate::{Tabulated, tabulate};
pub(crate) use unroll::{unroll, unroll_wide};
pub(crate) use weigh::{DATA, OTHER, POSITION, Weighted, weigh};

use super::{Cause, Function};

/// An item of more scalars than this is *wide*: it does not fit a GPU's registers, and loops over it stay loops.
pub(crate) const WIDE: usize = 64;

/// What the passes may do to float arithmetic.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum FloatMode {
    /// Regroup, fuse and approximate, wherever that loses no range, accuracy or decision.
    Fast,
    /// Keep every rounding that the plain function makes.
    Exact,
}

/// Where a function runs, and what its results must keep.
#[derive(Clone, Copy)]
pub(crate) struct Scope<'a> {
    /// What each parameter varies with.
    axes: &'a [Axes],
    /// A value is in the inner loop if it varies with some axis of each of these sets.
    sides: &'a [Axes],
    /// For each result. The last serves all that follow.
    demands: &'a [Demand],
    /// Whether an item may hold more values than the function as it is written needs of it.
    may_hoist: bool,
    /// Whether values may be risky, since they will be tested.
    is_guarded: bool,
    /// Whether it will be [mirrored](mirror()), so that work on both sides alike is done once for two pairs.
    is_mirrored: bool,
}

impl<'a> Scope<'a> {
    pub(crate) fn new(axes: &'a [Axes], sides: &'a [Axes], demands: &'a [Demand]) -> Self {
        Self { axes, sides, demands, may_hoist: true, is_guarded: false, is_mirrored: false }
    }

    pub(crate) fn mirrored_if(self, is_mirrored: bool) -> Self {
        Self { is_mirrored, ..self }
    }

    fn demand(&self, result: usize) -> Demand {
        self.demands[result.min(self.demands.len() - 1)]
    }

    fn is_inner(&self, dependence: Dependence) -> bool {
        self.varies_inside(dependence.axes())
    }

    fn varies_inside(&self, axes: Axes) -> bool {
        self.sides.iter().all(|side| axes & side != 0)
    }
}

/// Makes `function` cheaper, in ways that hold for all inputs.
pub(crate) fn optimize(function: &Function, scope: &Scope, mode: FloatMode) -> Function {
    // Regrouping and fusing stop at a value with two uses, so dead uses go before each pass.
    let function = clean(function);
    if mode == FloatMode::Exact {
        return function;
    }
    let function = clean(&powers::expand_powers(&function, scope));
    let function = clean(&approximate::approximate(&function, scope));
    let function = clean(&sums::regroup_sums(&function, scope));
    clean(&contract::contract(&function, scope))
}

/// [`optimize`] for a function that runs once for each item, and moves so many `other_bytes` beside its
/// loads. One that waits for memory would gain nothing, so it keeps the plain function's bits.
pub(crate) fn optimize_item(
    function: &Function,
    axes: &[Axes],
    other_bytes: usize,
    mode: FloatMode,
) -> Function {
    let function = clean(function);
    let demand =
        if function.waits_for_memory(other_bytes) { Demand::BITS } else { Demand::SIGNS_BUT_FUSED };
    optimize(&function, &Scope::new(axes, &[Axes::MAX], &[demand]), mode)
}

/// The two forms of a function whose results are terms of sums.
pub(crate) struct Term {
    /// It serves all inputs.
    pub(crate) checked: Function,
    /// `None` if no inputs can be proved safe.
    pub(crate) guarded: Option<Guarded>,
}

/// [`optimize`] for a function whose first results, as many as `summed`, are terms of sums. It regroups
/// products too, which is quicker, and keeps an inverse power in range where its divisor is not.
/// The guarded form has demands of its own.
pub(crate) fn optimize_term(
    function: &Function,
    scope: &Scope,
    guarded: &[Demand],
    summed: usize,
) -> Term {
    let fast_path = without_rescues(function, &[Cause::Range, Cause::ZeroLength]);
    let with_risks = |demands, is_mirrored| {
        let scope = Scope { is_guarded: true, demands, is_mirrored, ..*scope };
        let function = clean(&powers::expand_powers(&fast_path, &scope));
        // Divisions and `exp` become products first, so that their factors can be shared and hoisted.
        let function = clean(&approximate::approximate(&function, &scope));
        let function = clean(&roots::merge_roots(&function));
        // Products before sums, which are ordered by which of their terms are products.
        let function = clean(&products::regroup_products(&function, &scope));
        let function = clean(&sums::regroup_sums(&function, &scope));
        (clean(&contract::contract(&function, &scope)), function)
    };
    // This form is seldom run, so it should not make the items any wider.
    let slow = optimize(function, &Scope { may_hoist: false, ..*scope }, FloatMode::Fast);
    // An inverse power has more range when it is dealt out, as it is where nothing is mirrored.
    let (fast, _) = with_risks(scope.demands, false);
    let checked = if rescue::takes_risks(&fast) {
        rescue::rescue(&fast, &slow, scope.axes, 0..summed)
    } else {
        slow
    };
    // A fused product has no range of its own, so the guard is found without those.
    let (fused, unfused) = with_risks(guarded, scope.is_mirrored);
    let guard = guard::Guard::find(&unfused, scope, summed);
    Term { checked, guarded: guard.map(|guard| guard.apply(&unfused, &fused, scope)) }
}
