//! The shape of what is recorded, on which the speed of a kernel depends.

use tilefuse::__private::Kernel;
use tilefuse::__testing::Interpreter;
use tilefuse::prelude::*;

fn traced(kernel: Kernel) -> Interpreter {
    Interpreter::new(kernel).unwrap()
}

#[test]
fn a_plain_if_is_one_select_for_each_changed_scalar() {
    #[pairwise]
    fn kernel(x: f32, y: f32) -> (Vec3, f32) {
        let (mut v, mut same) = (Vec3::splat(x), y);
        if x < y {
            v.x = x.sqrt();
            v.y = y;
            same *= 1.0;
        } else {
            v.x = y.exp();
        }
        (v, same)
    }
    let traced = traced(kernel::__kernel());
    assert_eq!((traced.census().selects, traced.census().statements), (2, 5), "{}", traced.text());
}

#[test]
fn loops_that_stay_in_bounds_have_no_checks() {
    #[pairwise]
    fn kernel(a: [f32; 100], n: usize, table: &[f32], other: &[f32]) -> f32 {
        let mut total = a[n % 100] + (n / 3) as f32;
        for k in 0..100 {
            total += a[k];
        }
        for k in (1..table.len()).rev() {
            total += table[k];
        }
        for (k, (x, y)) in table.iter().zip(other).enumerate() {
            total += x * y * table[k] * other[k];
        }
        if n < table.len() {
            total += table[n];
        }
        if a.len() > 200 {
            total += a[n];
        }
        total + total.clamp(0.0, 1.0)
    }
    let traced = traced(kernel::__kernel());
    assert!(!traced.can_trap(), "{}", traced.text());
    assert_eq!(traced.census().loops, 3);
}

#[test]
fn a_counted_loop_has_the_plain_form() {
    #[pairwise]
    fn counted(x: f32, n: u32) -> f32 {
        let mut value = x;
        for _ in 0..n {
            value *= x;
        }
        value
    }
    #[pairwise]
    fn by_hand(x: f32, n: u32) -> f32 {
        let (mut value, mut k) = (x, 0);
        while k < n {
            value *= x;
            k += 1;
        }
        value
    }
    // The loop, its first test, a product, a step and a test.
    for traced in [traced(counted::__kernel()), traced(by_hand::__kernel())] {
        assert_eq!(traced.census().statements, 5, "{}", traced.text());
    }
}

#[test]
fn short_loops_unroll_and_nests_stay_in_budget() {
    #[pairwise]
    fn nest<const N: usize, const M: usize>(x: f32, _: u8) -> f32 {
        let mut value = x;
        for _ in 0..N {
            for _ in 0..M {
                for _ in 0..M {
                    for _ in 0..M {
                        value = value * x + 1.0;
                    }
                }
            }
        }
        value
    }
    assert_eq!(traced(nest::__kernel::<64, 1>()).census().loops, 0);
    assert_eq!(traced(nest::__kernel::<3, 3>()).census().loops, 0);
    assert_eq!(traced(nest::__kernel::<65, 1>()).census().loops, 1);
    assert!(traced(nest::__kernel::<64, 64>()).census().statements < 10_000);
}

#[test]
fn a_long_array_stays_a_loop_and_is_never_copied() {
    #[pairwise]
    fn kernel(x: f32, n: usize) -> f32 {
        let mut cells = [0.0; 1024];
        if x > 0.0 {
            cells[n % 1024] = x;
        }
        for k in 1..1024 {
            if cells[k - 1] > 1.0 {
                cells[k] += 0.5 * cells[k - 1];
            } else if k > n {
                cells[k] = x;
                break;
            }
        }
        cells.iter().sum()
    }
    let traced = traced(kernel::__kernel());
    let census = traced.census();
    assert!(census.loops == 2 && census.array_selects == 0, "{}", traced.text());
    assert!(census.statements < 60, "{}", traced.text());
}

#[test]
fn values_have_the_kernels_own_names() {
    #[device]
    fn halved(input: f32) -> f32 {
        let inner = input * 0.5;
        let kept = inner.sqrt();
        kept * inner
    }
    #[pairwise]
    fn kernel(point: Vec3, source: Vec3) -> f32 {
        let d = point - source;
        let outer = halved(d.cross(point).length());
        outer * outer
    }
    let text = traced(kernel::__kernel()).text();
    for name in ["point_x", "d_z", "outer", "kept"] {
        assert!(text.contains(name), "no {name} in {text}");
    }
    assert!(!text.contains("self") && !text.contains("other"), "{text}");
}
