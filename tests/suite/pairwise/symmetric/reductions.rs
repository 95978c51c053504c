//! The reductions other than the sum.

use tilefuse::prelude::*;

use super::super::laws::Body;
use super::{LEN, bodies, once, others, skipping};
use crate::support::{devices, with_one_emulator};

#[pairwise]
fn apart(a: Body, b: Body) -> f32 {
    a.position.distance(b.position)
}

/// Its mirror has another value.
#[pairwise]
fn reach(a: Body, b: Body, scale: f32) -> f32 {
    b.mass - scale * a.position.distance_squared(b.position)
}

#[test]
fn the_least_and_the_greatest_are_those_of_the_plain_function() {
    let items = bodies(LEN);
    for device in with_one_emulator() {
        let array = device.upload(&items).unwrap();
        let call = || once(reach::over(&array, &array, 3.0).skip_self());
        let [least, greatest] =
            [call().min(), call().max()].map(|all| all.unwrap().to_vec().unwrap());
        for (index, &own) in items.iter().enumerate() {
            let terms = || others(&items, index, true).map(|other| reach(own, other, 3.0));
            let expected = [terms().fold(f32::MAX, f32::min), terms().fold(f32::MIN, f32::max)];
            assert_eq!([least[index], greatest[index]], expected, "{index} on {device:?}");
        }
    }
}

#[test]
fn exponentials_are_summed_whether_or_not_their_shifts_move() {
    #[pairwise]
    fn attention(a: Body, b: Body, scale: f32) -> (f32, f32) {
        (reach(a, b, scale), b.position.x)
    }
    let items = bodies(LEN);
    for device in with_one_emulator() {
        let array = device.upload(&items).unwrap();
        for scale in [0.5, 300.0] {
            let logarithms = once(reach::over(&array, &array, scale).skip_self()).log_sum_exp();
            let means = once(attention::over(&array, &array, scale).skip_self()).softmax_mean();
            let [logarithms, means] = [logarithms, means].map(|all| all.unwrap().to_vec().unwrap());
            for (index, &own) in items.iter().enumerate() {
                let weighted = others(&items, index, true).map(|other| {
                    let (logit, value) = attention(own, other, scale);
                    Vec2::new(1.0, value.into()) * f64::from(logit).exp()
                });
                let sums: Vec2<f64> = weighted.sum();
                let gaps = [
                    f64::from(logarithms[index]) - sums.x.ln(),
                    f64::from(means[index]) - sums.y / sums.x,
                ];
                assert!(
                    gaps.iter().all(|gap| gap.abs() < 1e-5),
                    "{gaps:?} for {index} on {device:?}"
                );
            }
        }
    }
}

#[test]
fn a_histogram_counts_each_direction_once() {
    // Some bins are beyond those in shared memory. Their width is a power of two, so the edges are exact.
    const BINS: usize = 4096;
    let items = bodies(LEN);
    for device in devices() {
        let array = device.upload(&items).unwrap();
        for skip_self in [false, true] {
            let check = |found: tilefuse::Result<Array<u64>>, law: fn(Body, Body) -> f32| {
                let mut expected = vec![0; BINS];
                for (index, &own) in items.iter().enumerate() {
                    let terms = others(&items, index, skip_self).map(|other| law(own, other));
                    let inside = terms.filter(|term| (0.0..1.0).contains(term));
                    inside.for_each(|term| expected[(term * BINS as f32) as usize] += 1);
                }
                assert!(found.unwrap().to_vec().unwrap() == expected, "{skip_self} on {device:?}");
            };
            let call = skipping(apart::over(&array, &array), skip_self);
            check(once(call).histogram(0.0..1.0, BINS), apart);
            let call = skipping(reach::over(&array, &array, 0.5), skip_self);
            check(once(call).histogram(0.0..1.0, BINS), |a, b| reach(a, b, 0.5));
        }
    }
}

#[test]
fn a_reduction_of_ones_own_may_have_a_state_of_any_type() {
    #[pairwise]
    fn probe(a: u32, b: u32) -> (bool, u8) {
        (a == 3 * b + 1, (a ^ b.wrapping_mul(b)) as u8)
    }
    #[device]
    fn either(a: (bool, u8), b: (bool, u8)) -> (bool, u8) {
        (a.0 | b.0, a.1 ^ b.1)
    }
    for device in with_one_emulator() {
        let items = device.from_fn([LEN], |[k]| k as u32).unwrap();
        let found = once(probe::over(&items, &items)).reduce((false, 0), either::function());
        let of = |a| (0..LEN as u32).map(|b| probe(a, b)).fold((false, 0), either);
        let expected: Vec<_> = (0..LEN as u32).map(of).collect();
        assert_eq!(found.unwrap().to_vec().unwrap(), expected, "{device:?}");
    }
}
