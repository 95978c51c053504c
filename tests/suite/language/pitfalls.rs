//! Where a staged function could easily mean something else than its function.

use tilefuse::prelude::*;

use super::check::agree;

macro_rules! scaled_by {
    ($name:ident, $y:ident, $factor:expr) => {
        #[device]
        fn $name($y: f32) -> f32 {
            // This is not the caller's variable, whatever that is called.
            let y = $y + 100.0;
            $y * $factor + y
        }
    };
}

scaled_by!(grouped, y, y + 1.0);

#[pairwise]
fn from_a_macro(x: f32, _: u8) -> f32 {
    grouped(x)
}

#[test]
fn a_macro_keeps_its_grouping_and_hygiene() {
    assert_eq!(grouped(3.0), 115.0);
    agree!(from_a_macro, [3.0]);
}

#[device]
fn tick(count: &mut usize) -> usize {
    *count += 1;
    *count
}

#[pairwise]
#[allow(unused_assignments)]
fn order(x: f32, _: u8) -> ([f32; 5], [usize; 4], [Vec2<usize>; 4], [usize; 4]) {
    let mut k = x;
    let moved = move || k;
    k += 1.0;
    let receiver = k.max({
        k = 100.0;
        0.0
    });
    let operand = k + {
        k = 5.0;
        k
    };
    k += {
        k = 7.0;
        1.0
    };
    let (mut primitive, mut count) = ([0; 4], 0);
    primitive[tick(&mut count)] += tick(&mut count);
    let (mut overloaded, mut count) = ([Vec2::splat(0); 4], 0);
    overloaded[tick(&mut count)] += tick(&mut count);
    let (mut assigned, mut count) = ([0; 4], 0);
    assigned[tick(&mut count)] = tick(&mut count);
    let snapshot = k;
    k *= 2.0;
    ([moved(), receiver, operand, snapshot, k], primitive, overloaded, assigned)
}

#[test]
fn values_are_read_when_rust_reads_them() {
    agree!(order, [2.0]);
}

#[pairwise]
fn empty_sum(n: usize, _: u8) -> u32 {
    [-0.0_f32; 2][..n].iter().sum::<f32>().to_bits()
}

#[test]
fn a_sum_of_floats_starts_from_negative_zero() {
    agree!(empty_sum, [0, 1, 2]);
}

#[device]
fn polynomial(x: f32, coefficients: &[f32]) -> f32 {
    coefficients.iter().fold(0.0, |value, c| value * x + c)
}

#[device]
fn all_of(items: &[f32; 2]) -> &[f32] {
    items
}

#[device]
#[allow(non_snake_case)]
fn B(T: f32, Re: f32) -> f32 {
    let N = T * Re;
    N + 1.0
}

#[device]
fn stops(x: f32) -> (f32, u8) {
    let y = if x > 0.0 {
        x
    } else {
        return (0.0, 0);
    };
    let z: u8 = match y {
        1.0 => {
            return (1.0, 1);
        }
        9.0 => panic!("nine"),
        _ => 2,
    };
    loop {
        if y > 0.0 {
            return (y, z);
        }
    }
}

#[pairwise]
fn typing(x: f32, _: u8) -> ([f32; 6], [f64; 2], (f32, u8), (u64, i64)) {
    let k = 0.1;
    let unpinned = 0.1;
    let mut wide = 0.0;
    wide += f64::from(x);
    let pair = [x, 2.0];
    let slice: &[f32] = &pair;
    let (__tilefuse, this, hole, raw) = (1.0, 2.0, 3.0, 4.0);
    let floats = [
        (-(k * 3.0 + 1.0) * x).abs() + 0.1 * 3.0 * x,
        polynomial(x, &[1.0, x]) + polynomial(x, slice) + polynomial(x, all_of(&pair)),
        B(x, 2.0),
        unpinned as f32,
        16_777_217.000_000_1 as f32,
        __tilefuse + this * hole + raw,
    ];
    (floats, [wide * 0.1, unpinned * 3.0], stops(x), (3_000_000_000 as u64 + 1, -3 * x as i64))
}

#[test]
fn literals_coercions_and_jumps_are_typed_as_in_rust() {
    agree!(typing, [-1.0, 1.0, 2.5, 9.0]);
}
