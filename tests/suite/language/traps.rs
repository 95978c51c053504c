//! Panics, and what only tracing can refuse.

use std::ops::Deref;

use tilefuse::__private::Kernel;
use tilefuse::__testing::{Inputs, Interpreter};
use tilefuse::ErrorKind;
use tilefuse::prelude::*;

use super::check::{agree, pairs};

#[device]
fn checked_half(n: i32) -> i32 {
    assert!(n % 2 == 0, "{n} is odd");
    n / 2
}

#[pairwise]
fn panics((which, n): (u8, i32), _: u8, table: &[i32]) -> i32 {
    let index = n as usize;
    match which {
        0 => 100 / n,
        1 => i32::MIN % n,
        2 => [1, 2, 3][index],
        3 => table[index],
        4 => table[1..index].len() as i32,
        5 => checked_half(n),
        6 => {
            assert_eq!(n, 2);
            n
        }
        7 => {
            assert_ne!(n, 2, "not two");
            debug_assert!(n != 3);
            n
        }
        8 => n.checked_sub(i32::MAX).unwrap(),
        9 => table.get(index).copied().expect("an item"),
        10 => 5.clamp(n, 2) + 1.0_f32.clamp(0.0, n as f32) as i32,
        11 => (0..4).step_by(index % 3).sum(),
        12 => n.ilog2() as i32 + n.isqrt(),
        13 => (Vec2::new(6, 8) / n).x,
        14 if n > 0 => unreachable!(),
        14 => (0..n + 5).map(|k| table[k as usize] + 10 / (k - 3)).sum(),
        _ => {
            // The first failure is the one reported.
            let first = 10 / n;
            let second = table[index.wrapping_sub(1)];
            first + second
        }
    }
}

#[test]
fn each_panic_traps_at_its_line() {
    let sites: Vec<_> = (0..16).collect();
    agree!(panics, pairs(&sites, &[-2, -1, 0, 1, 2, 3, 4]), table = &[5, 6, 7]);
}

#[test]
fn a_trap_says_what_failed() {
    let interpreter = Interpreter::new(panics::__kernel()).unwrap();
    for (case, ending) in [
        ((0_u8, 0), "attempt to divide by zero"),
        ((3, 9), "index out of bounds"),
        ((5, 1), "{n} is odd"),
        ((6, 1), "assertion failed: n == 2"),
        ((9, 9), "an item"),
    ] {
        let inputs = Inputs::default().value(case).value(0_u8).table(&[1]);
        let message = interpreter.run::<i32>(&inputs).unwrap_err().to_string();
        assert!(message.ends_with(ending), "{message}");
    }
}

#[pairwise]
fn always(_: u8, _: u8) -> (f32, Option<u8>) {
    todo!()
}

#[test]
fn a_kernel_can_do_nothing_but_panic() {
    let inputs = Inputs::default().value(0_u8).value(0_u8);
    let error = Interpreter::new(always::__kernel()).unwrap().run::<(f32, Option<u8>)>(&inputs);
    assert!(error.unwrap_err().to_string().ends_with("not yet implemented"));
}

#[track_caller]
fn refused(kernel: Kernel, line: u32, words: &str) {
    let error = Interpreter::new(kernel).err().expect("the kernel is refused");
    assert_eq!(error.kind(), ErrorKind::Unsupported, "{error}");
    let message = error.to_string();
    assert!(message.starts_with(&format!("{}:{line}: ", file!())), "not at {line}: {message}");
    assert!(message.contains(words), "{message}");
    assert!(Interpreter::new(panics::__kernel()).is_ok());
}

#[test]
fn recursion_is_refused() {
    const LINE: u32 = line!();
    #[pairwise]
    fn fibonacci(n: u32, _: u8) -> u32 {
        if n < 2 { n } else { fibonacci(n - 1, 0) + fibonacci(n - 2, 0) }
    }
    refused(fibonacci::__kernel(), LINE + 3, "recursion");
}

#[test]
fn a_closure_chosen_at_run_time_is_refused() {
    const LINE: u32 = line!();
    #[pairwise]
    fn choice(x: f32, _: u8) -> f32 {
        let scaler = |factor: f32| move |y: f32| y * factor;
        (if x > 0.0 { scaler(1.0) } else { scaler(x) })(x)
    }
    refused(choice::__kernel(), LINE + 4, "cannot choose between closures");
}

#[test]
fn a_reference_that_a_loop_moves_to_another_variable_is_refused() {
    const LINE: u32 = line!();
    #[pairwise]
    fn swapping(n: u32, _: u8) -> u32 {
        let (mut a, mut b) = (0, 0);
        let (mut front, mut back) = (&mut a, &mut b);
        for _ in 0..n {
            *front += 1;
            (front, back) = (back, front);
        }
        a
    }
    refused(swapping::__kernel(), LINE + 5, "`front`");
}

#[test]
fn a_partly_consumed_iterator_is_refused() {
    const LINE: u32 = line!();
    #[pairwise]
    fn reused(n: u32, _: u8) -> u32 {
        let mut items = 0..n;
        let found = items.any(|k| k == 3);
        items.sum::<u32>() + u32::from(found)
    }
    refused(reused::__kernel(), LINE + 5, "partly consumed");
}

#[derive(Clone, Copy, Element)]
struct Reversed([f32; 1], [f32; 1]);

impl Deref for Reversed {
    type Target = [f32; 1];

    fn deref(&self) -> &[f32; 1] {
        &self.1
    }
}

#[test]
fn a_coercion_through_deref_is_refused() {
    const LINE: u32 = line!();
    #[pairwise]
    fn coerced(x: Reversed, _: u8) -> f32 {
        let items: &[f32; 1] = &x;
        items[0] + x.0[0]
    }
    refused(coerced::__kernel(), LINE + 3, "cannot coerce");
}

#[test]
fn an_order_that_depends_on_generics_is_refused() {
    const LINE: u32 = line!();
    #[pairwise]
    fn tangled<T: Real>(x: T, mut k: usize) -> [T; 2] {
        let mut next = || std::mem::replace(&mut k, 1);
        let mut sums = [x; 2];
        sums[next()] += T::of(next() as f64);
        sums
    }
    refused(tangled::__kernel::<f32>(), LINE + 5, "bind one with `let`");
}
