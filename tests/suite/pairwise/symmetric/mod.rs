//! Calls that take each pair once give what the plain function does.

mod choice;
mod floats;
mod reductions;

use std::ops::ControlFlow;

use fastrand::Rng;
use tilefuse::__testing::{SymmetricOverride, with_symmetry};
use tilefuse::prelude::*;
use tilefuse::{ErrorKind, Pairwise};

use super::laws::{Body, checksum, point};
use crate::support::{devices, is_real};

/// With tiles of 256 items on a GPU and 512 on the CPU, and two rounds at once.
fn once<T, S, O>(call: Pairwise<T, S, O>) -> Pairwise<T, S, O> {
    with_symmetry(call, SymmetricOverride::Always { targets: 2, slots: 2 })
}

fn skipping<T, S, O: Element>(call: Pairwise<T, S, O>, skip_self: bool) -> Pairwise<T, S, O> {
    if skip_self { call.skip_self() } else { call }
}

/// Whole tiles, and then some whole groups of sources and a part of one.
const LEN: usize = 650;

fn bodies(len: usize) -> Vec<Body> {
    let random = &mut Rng::with_seed(5);
    (0..len).map(|_| Body { position: point(random), mass: random.f32() }).collect()
}

/// The sources of the target at `index`.
fn others<T: Copy>(items: &[T], index: usize, skip_self: bool) -> impl Iterator<Item = T> {
    let each = items.iter().enumerate();
    each.filter(move |&(other, _)| !skip_self || other != index).map(|(_, &item)| item)
}

#[elementwise]
fn position<T: Real>(body: Body<T>) -> Vec3<T> {
    body.position
}

#[test]
fn each_pair_counts_once_in_each_direction_around_every_edge() {
    let small = [1, 2, 31, 32, 33, 63, 64, 65, 127, 128, 129, 255, 256, 257, 384, 385];
    let cases = small.map(|len| (len, 1, 2)).into_iter().chain([
        (511, 2, 1),
        (512, 1, 1),
        (513, 4, 3),
        (641, 1, 9),
        (1023, 8, 1),
        (1024, 8, 1),
        (1057, 8, 2),
    ]);
    for device in devices() {
        let large =
            [(2048, 8, 2), (3073, 8, 3), (5000, 4, 4)].into_iter().filter(|_| is_real(&device));
        for (len, targets, slots) in cases.clone().chain(large) {
            let items: Vec<_> = (0..len).map(|k: u32| k.wrapping_mul(2_654_435_761)).collect();
            let array = device.upload(&items).unwrap();
            for skip_self in [false, true] {
                let call = skipping(checksum::over(&array, &array), skip_self);
                let found = with_symmetry(call, SymmetricOverride::Always { targets, slots }).sum();
                for (index, found) in found.unwrap().to_vec().unwrap().into_iter().enumerate() {
                    let terms = others(&items, index, skip_self).map(|b| checksum(items[index], b));
                    let expected = terms.fold((0, 0), |sum, term| (sum.0 + term.0, sum.1 + term.1));
                    assert_eq!(found, expected, "{index} of {len}, {skip_self}, on {device:?}");
                }
            }
        }
    }
}

#[test]
fn a_trap_names_the_lowest_pair_in_either_direction() {
    #[pairwise]
    fn picky(a: u32, b: u32, bad: [(u32, u32); 2]) -> f32 {
        assert!(a != bad[0].0 || b != bad[0].1, "the first");
        assert!(a != bad[1].0 || b != bad[1].1, "the second");
        (a as f32 - b as f32).abs().sqrt()
    }
    let cases = [
        [(3, 520), (520, 3)],
        [(520, 3), (521, 2)],
        [(300, 649), (600, 10)],
        [(649, 648), (649, 649)],
        [(20, 20), (20, 300)],
        [(260, 5), (260, 261)],
    ];
    for device in devices() {
        let items = device.from_fn([LEN], |[k]| k as u32).unwrap();
        for [lowest, other] in cases {
            for (bad, site) in [([lowest, other], "first"), ([other, lowest], "second")] {
                let error = once(picky::over(&items, &items, bad)).sum().unwrap_err();
                let place = format!("target {} and source {}: the {site}", lowest.0, lowest.1);
                let is_right =
                    error.kind() == ErrorKind::Trap && error.to_string().contains(&place);
                assert!(is_right, "{error}, not {place}, on {device:?}");
            }
        }
        let skipped = picky::over(&items, &items, [(7, 7), (649, 649)]).skip_self();
        once(skipped).sum().unwrap();
    }
}

#[test]
fn the_same_call_gives_the_same_bits() {
    let mut emulated = Vec::new();
    for device in devices() {
        let bodies = device.upload(&bodies(if is_real(&device) { 3000 } else { LEN })).unwrap();
        let call = || once(super::laws::gravity::over(position::over(&bodies), &bodies));
        let first = call().sum().unwrap().to_vec().unwrap();
        let watched = call().progress(|_| ControlFlow::Continue(())).sum();
        assert_eq!(watched.unwrap().to_vec().unwrap(), first);
        for threads in [1, 3].into_iter().filter(|_| device == Device::cpu()) {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            assert_eq!(pool.install(|| call().sum().unwrap().to_vec().unwrap()), first);
        }
        emulated.extend((!is_real(&device)).then_some(first));
    }
    assert!(emulated.windows(2).all(|orders| orders[0] == orders[1]));
}
