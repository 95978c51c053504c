//! Branches, loops and jumps.

use tilefuse::prelude::*;

use super::check::{agree, pairs};

#[device]
fn root(x: f32) -> Option<f32> {
    if x < 0.0 {
        return None;
    }
    Some(x.sqrt())
}

#[device]
fn two_roots(x: f32) -> Option<f32> {
    let Some(first) = root(x + 2.0) else { return Some(-1.0) };
    Some(first + root(x + 1.0)?)
}

#[pairwise]
fn branches(x: f32, _: u8) -> [f32; 8] {
    let late;
    if x > 5.0 {
        late = 1.0;
    } else if x > 1.0 {
        late = 2.0;
    } else {
        late = x;
    }
    let (mut a, mut b) = (x, 0.5);
    if x < 3.0 && {
        b += 1.0;
        x > 0.0
    } || x == 7.0
    {
        (a, b) = (b, a);
    }
    let chained = if let Some(r) = root(x)
        && r > 1.0
        && let Some(s) = root(r - 2.0)
    {
        s
    } else {
        -b
    };
    let labelled = 'found: {
        if x < -1.0 {
            break 'found a;
        }
        a += 1.0;
        if x < 2.0 {
            break 'found a * 2.0;
        }
        a += 1.0;
        b
    };
    #[cfg(test)]
    let configured = 1.0;
    #[cfg(not(test))]
    let configured = missing();
    #[cfg(not(test))]
    {
        return [0.0; 8];
    }
    let matched = f32::from(matches!(root(x), Some(r) if r > 2.0));
    [late, a, b, chained, labelled, two_roots(x).unwrap_or(9.0), configured, matched]
}

#[test]
fn branches_merge_their_variables() {
    agree!(branches, [-3.0, -1.5, -0.5, 0.0, 0.5, 1.5, 2.5, 4.0, 6.0, 7.0, 30.0, f32::NAN]);
}

#[device]
fn search(n: u32, wanted: u32) -> (u32, u32) {
    for i in 0..n {
        let mut j = 0;
        while j < i {
            j += 1;
            if i * j == wanted {
                return (i, j);
            }
        }
    }
    (0, 0)
}

#[pairwise]
fn loops((n, m): (u32, u32), _: u8) -> [u32; 9] {
    let (mut k, mut odd) = (0, 0);
    while k < n {
        k += 1;
        if k % 2 == 0 {
            continue;
        }
        if k > 9 {
            break;
        }
        odd += k;
    }
    let mut nested = 0;
    'outer: for i in 0..m {
        for j in 0..=n {
            if j > i {
                continue 'outer;
            }
            for l in 0..3 {
                if i + j + l == 9 {
                    break 'outer;
                }
                nested += i * j + l;
            }
        }
        nested += 1000;
    }
    let mut collatz = n + 1;
    let mut steps = 0;
    let peak = loop {
        collatz = if collatz % 2 == 0 { collatz / 2 } else { 3 * collatz + 1 };
        steps += 1;
        match collatz {
            1 => break 0,
            big if big > 50 => break big,
            _ => {}
        }
    };
    let (mut rest, mut halvings) = (Some(m), 0);
    while let Some(value) = rest {
        halvings += 1;
        rest = (value > 0).then_some(value / 2);
    }
    let found;
    let mut probe = n;
    loop {
        if probe % 7 == 3 {
            found = probe;
            break;
        }
        probe += 1;
    }
    let (i, j) = search(n, m);
    [k, odd, nested, steps, peak, halvings, found, i, j]
}

#[test]
fn loops_leave_by_every_kind_of_jump() {
    agree!(loops, pairs(&[0, 1, 2, 4, 6, 11, 30], &[0, 1, 3, 6, 12, 100]));
}

#[pairwise]
fn ranges((a, b): (i8, i8), _: u8) -> [i64; 8] {
    let digits = |total: i64, k: i8| total.wrapping_mul(31).wrapping_add(k.into());
    let mut top = 0;
    for k in (0..=u64::MAX).rev() {
        top = k;
        if k % 5 == u64::from(a.unsigned_abs() % 5) {
            break;
        }
    }
    let mut long = 0;
    for k in -50..50 {
        long += k * i64::from(a);
    }
    [
        (a..b).fold(0, digits),
        (a..=b).fold(0, digits),
        (a..=b).rev().step_by(3).fold(0, digits),
        (a..b).step_by(7).rev().skip(1).fold(0, digits),
        (a / 2..).take(5).fold(0, digits),
        i64::from((a..b).contains(&3))
            + 2 * i64::from((a..=b).is_empty())
            + 4 * (a..b).len() as i64,
        top as i64,
        long,
    ]
}

#[test]
fn ranges_reach_the_ends_of_their_types() {
    let ends = [i8::MIN, -5, 0, 3, 4, i8::MAX];
    agree!(ranges, pairs(&ends, &ends));
}

#[pairwise]
fn guarded_loop(n: i32, _: u8) -> i32 {
    let mut k = n;
    if n >= 0 {
        // This would not end for a negative number.
        while k != 0 {
            k = k.saturating_sub(1);
        }
    }
    assert!(n != -7);
    let mut stuck = n;
    while stuck == -7 {
        stuck = stuck.min(0);
    }
    for trip in 0..u64::MAX {
        assert!(n != -9 || trip < 3);
        if n != -9 {
            break;
        }
    }
    k + stuck
}

#[test]
fn no_loop_runs_that_rust_would_not_have() {
    agree!(guarded_loop, [5, 0, -3, -7, -9]);
}
