//! Arrays, tables and references.

use tilefuse::prelude::*;

use super::check::{agree, pairs};

const WEIGHTS: [f32; 3] = [0.25, 0.5, 0.125];
const PRIMES: &[u32] = &[2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31, 37, 41, 43, 47, 53, 59, 61];
static SQUARES: [u32; 300] = {
    let (mut squares, mut k) = ([0; 300], 0);
    while k < 300 {
        squares[k] = (k * k) as u32;
        k += 1;
    }
    squares
};

#[pairwise]
fn short((mut a, i): ([f32; 4], usize), _: u8) -> ([f32; 4], [f32; 4], u32) {
    a[i] += a[0];
    let mut grid = [[Vec2::new(0.0, 1.0); 2]; 3];
    grid[i % 3][i % 2].x = a[3];
    grid[2][0][i % 2] += 4.0;
    a.swap(i, 1);
    a[1..].reverse();
    let mut copy = [7.0; 4];
    copy[..i].copy_from_slice(&a[4 - i..]);
    for (item, weight) in copy.iter_mut().zip(WEIGHTS) {
        *item *= weight + grid[2][0].x + grid[2][0].y;
    }
    (a, copy, PRIMES[5 * i] + SQUARES[90 * i + 1])
}

#[test]
fn short_arrays_take_any_index() {
    agree!(short, pairs(&[[1.0, 2.0, 4.0, 8.0]], &[0, 1, 2, 3, 4]));
}

#[device]
fn hash(state: &mut u32) -> usize {
    *state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
    (*state >> 16) as usize
}

#[pairwise]
fn long(mut seed: u32, _: u8) -> ([u32; 20], [u32; 5]) {
    let mut bins = [0_u32; 20];
    let mut cells = [(0_u32, [1_u8; 2]); 100];
    let mut square = [[0_u32; 18]; 18];
    let mut rows = [[0_u32; 70]; 2];
    let mut saved = cells;
    for trip in 0..seed % 50 {
        let k = hash(&mut seed);
        if k % 3 == 0 {
            bins[k % 20] += 1;
            cells[k % 100].0 += trip;
            if k % 7 == 0 {
                continue;
            }
        } else if k % 11 == 1 {
            cells[5].0 += 1;
            std::mem::swap(&mut cells, &mut saved);
        } else {
            cells[k % 100].1[k % 2] += 1;
            bins[3] += cells[k % 99].0;
        }
        square[k % 18][k / 18 % 18] += trip;
        if k % 13 == 0 {
            square[k % 17] = square[3];
        }
        rows[k % 2][k % 70] += 1;
        if k % 41 == 0 {
            break;
        }
    }
    let mut sorted: [u32; 66] = std::array::from_fn(|_| hash(&mut seed) as u32);
    for i in 1..sorted.len() {
        let mut j = i;
        while j > 0 && sorted[j - 1] > sorted[j] {
            sorted.swap(j - 1, j);
            j -= 1;
        }
    }
    let digest = |total: u32, item: u32| total.wrapping_mul(31).wrapping_add(item);
    let of_cell = |(count, [a, b]): (u32, [u8; 2])| count + u32::from(a) * 3 + u32::from(b);
    (
        bins,
        [
            cells.map(of_cell).into_iter().fold(0, digest),
            saved.into_iter().map(of_cell).fold(0, digest),
            square.into_iter().flatten().fold(0, digest),
            rows.iter().flat_map(|row| row.iter().copied()).fold(0, digest),
            sorted.into_iter().fold(0, digest),
        ],
    )
}

#[test]
fn long_arrays_are_written_on_their_own_paths() {
    agree!(long, [0, 1, 49, 148, 299, 1047, 5549, 777_748]);
}

#[pairwise]
fn replaced(n: usize, _: u8) -> [usize; 4] {
    let mut a = [1; 80];
    let old = a;
    a[n] = 2;
    'end: {
        if n % 2 == 0 {
            a[n + 1] = 3;
            if n % 4 == 0 {
                break 'end;
            }
            a = old;
        } else {
            a[0] = 4;
        }
        a[n + 2] += 5;
    }
    [a[0], a[n], a[n + 1], a[n + 2]]
}

#[test]
fn a_long_array_can_be_replaced_on_one_path() {
    agree!(replaced, 0..8);
}

#[derive(Clone, Copy, Debug, Element)]
struct Knot {
    at: f32,
    flag: bool,
    coefficients: [f64; 20],
}

#[device]
fn total(knots: &[Knot]) -> f32 {
    knots.iter().map(|knot| knot.at).sum()
}

#[pairwise]
fn tables(i: usize, _: u8, knots: &[Knot]) -> ([f32; 9], f64) {
    let mut rest = knots;
    let mut alternating = 0.0;
    while let [first, tail @ ..] = rest {
        alternating = first.at - alternating;
        rest = tail;
    }
    let mut best: Option<&Knot> = None;
    for knot in knots.iter().skip(i) {
        if knot.flag && best.is_none_or(|best| knot.at > best.at) {
            best = Some(knot);
        }
    }
    let at = |knot: Option<&Knot>| knot.map_or(-1.0, |knot| knot.at);
    let floats = [
        alternating,
        at(best),
        at(knots.get(i)) + at(knots.first()) * at(knots.last()),
        knots.get(1..=i).map_or(-1.0, total),
        if i < knots.len() && !knots.is_empty() { total(knots.split_at(i).1) } else { 0.0 },
        knots.windows(2).map(|pair| (pair[1].at - pair[0].at).abs()).sum(),
        knots.chunks(i + 1).map(total).fold(0.0, |all, part| all * 2.0 + part),
        knots.chunks_exact(2).map(|pair| pair[0].at * pair[1].at).sum(),
        knots.split_last().map_or(0.0, |(last, others)| last.at - total(others)),
    ];
    (floats, knots.get(i).map_or(0.0, |knot| knot.coefficients[3 * i]))
}

#[test]
fn tables_are_slices() {
    let knot = |k: usize| Knot {
        at: (k * k % 7) as f32,
        flag: k != 2,
        coefficients: std::array::from_fn(|j| (k * 100 + j) as f64),
    };
    for len in [0, 1, 5] {
        let knots: Vec<_> = (0..len).map(knot).collect();
        agree!(tables, 0..7, table = &knots);
    }
}

#[device]
fn larger<'a>(a: &'a mut f32, b: &'a mut f32) -> &'a mut f32 {
    if *a > *b { a } else { b }
}

#[pairwise]
fn chosen(x: f32, _: u8, table: &[f32]) -> [f32; 9] {
    let local = [x, 2.0];
    let items: &[f32] = match x {
        ..0.0 => &local,
        0.0..2.0 => table,
        _ => &WEIGHTS,
    };
    let (mut a, mut b) = (x, 1.0);
    *larger(&mut a, &mut b) += 10.0;
    let (mut two, mut three) = ([1.0, 2.0], [3.0, 4.0, 5.0]);
    let target: &mut [f32] = if x > 1.0 { &mut two } else { &mut three };
    for item in target.iter_mut() {
        *item += x;
    }
    let (front, back) = target.split_at_mut(1);
    front[0] = back[back.len() - 1];
    let mut numbers = [3.0, x, 0.5];
    if let Some(least) = numbers.iter_mut().find(|number| **number < 2.0) {
        *least = std::mem::replace(&mut a, 0.25);
    }
    let sum: f32 = items.iter().sum();
    [sum, items[1], a, b, two[0], three[0], numbers[1], numbers[2], std::mem::take(&mut three[2])]
}

#[test]
fn a_branch_can_choose_a_reference() {
    agree!(chosen, [-1.0, 0.5, 1.5, 3.0], table = &[10.0_f32, 20.0, 30.0, 40.0]);
}
