//! Pairwise sums on every back end, and the CUDA that is generated for them.

mod accuracy;
mod arguments;
mod fragile;
mod grid_loop;
mod laws;
mod long_calls;
mod sizes;
mod snapshots;
mod strength;
mod symmetric;
mod traps;

use tilefuse::{__testing, Pairwise};

/// The call that `make` gives, forced into each shape that its kernel has, and then as it is.
fn in_each_shape<'a, T, S, O>(
    make: impl Fn() -> Pairwise<'a, T, S, O>,
) -> Vec<Pairwise<'a, T, S, O>> {
    let shapes = __testing::shapes(&make()).unwrap();
    shapes.map(|shape| __testing::with_shape(make(), shape)).into_iter().chain([make()]).collect()
}
