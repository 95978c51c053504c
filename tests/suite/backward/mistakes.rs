//! What would cut the chain rule is an error, and leaves nothing behind.

use std::cell::RefCell;
use std::panic::{self, AssertUnwindSafe};

use tilefuse::ErrorKind;

use super::*;
use crate::support::assert_fails;

#[track_caller]
fn fails(kind: ErrorKind, words: &str, program: Program) {
    let x = array(&Device::cpu(), &[4], 1);
    let error = value_and_grad(&x, |x| program(x)).unwrap_err();
    assert!(error.kind() == kind && error.to_string().contains(words), "{error}");
    assert_eq!(x.to_vec().unwrap(), numbers(4, 1));
    check_at(&x, &loss);
}

#[elementwise]
fn checked(x: f64) -> f64 {
    assert!(x < 0.0, "too large");
    x
}

#[test]
fn a_value_that_varies_cannot_go_to_the_host_or_to_another_thread() {
    fails(ErrorKind::Unsupported, "`item`", &|x| (x * x.sum()?.item()?).sum());
    fails(ErrorKind::Unsupported, "`to_vec`", &|x| x.device().upload(&(x * 2.0).to_vec()?)?.sum());
    fails(ErrorKind::Unsupported, "another thread", &|x| {
        std::thread::scope(|scope| scope.spawn(|| x.sum()).join().unwrap())
    });
}

#[test]
fn constants_and_indices_can() {
    check_twice(&[4], &|x| {
        let (best, scale) =
            (x.argmax()?.item()?.unwrap_or(0), array(x.device(), &[3], 2).sum()?.item()?);
        loss(&(x.slice(best..=best) * scale).to_array()?)
    });
}

#[test]
fn what_has_no_gradient_says_so() {
    #[device]
    fn times(a: f64, b: f64) -> f64 {
        a * b
    }
    #[elementwise]
    fn next(x: f64) -> f64 {
        f64::from_bits(x.to_bits() + 1)
    }
    fails(ErrorKind::Unsupported, "`reduce`", &|x| x.reduce(1.0, times::function()));
    fails(ErrorKind::Unsupported, "bits", &|x| next::over(x).sum());
    fails(ErrorKind::Shape, "one float", &|x| x.try_clone());
}

#[test]
fn an_error_of_the_body_comes_back_as_itself() {
    fails(ErrorKind::Trap, "too large", &|x| checked::over(x).sum());
    fails(ErrorKind::Trap, "too large", &|x| {
        let mut copy = x.try_clone()?;
        checked::over(&mut copy).update().unwrap_err();
        copy.sum()
    });
}

#[test]
fn arrays_that_outlive_the_body_are_ordinary() {
    let (x, kept) = (array(&Device::cpu(), &[4], 1), RefCell::new(None));
    let body = |x: &Array<f64>| -> Result<Array<f64>> {
        kept.replace(Some((x * 2.0).to_array()?));
        panic!("the body gives up")
    };
    assert!(panic::catch_unwind(AssertUnwindSafe(|| value_and_grad(&x, body))).is_err());
    let twice = kept.into_inner().unwrap();
    let slopes = value_and_grad(&x, |x| (x * &twice).sum()).unwrap().1;
    assert_eq!(slopes.to_vec().unwrap(), twice.to_vec().unwrap());
}

#[test]
fn threads_take_gradients_of_one_array_at_once() {
    let x = array(&Device::cpu(), &[4], 1);
    std::thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| (0..20).for_each(|_| check_at(&x, &loss)));
        }
    });
}

/// A worker that waits in one gradient's call takes up another gradient.
#[test]
fn a_gradient_that_fails_spares_the_others_in_its_pool() {
    use rayon::prelude::*;

    let (x, ones) = (array(&Device::cpu(), &[4], 1), vec![1.0; 1 << 19]);
    let succeeds = |number: usize| {
        let found = value_and_grad(&x, |x| {
            let mut y = (x * x.device().upload(&ones)?.slice(..4)).to_array()?;
            if number % 2 == 1 {
                checked::over(&mut y).update()?;
            }
            y.sum()
        });
        found.is_ok()
    };
    let pool = rayon::ThreadPoolBuilder::new().num_threads(16).build().unwrap();
    let found: Vec<_> = pool.install(|| (0..96).into_par_iter().map(succeeds).collect());
    assert_eq!(found, [true, false].repeat(48));
}

#[test]
fn a_gradient_in_a_loop_cannot_change_the_state() {
    let x = array(&Device::cpu(), &[4], 1);
    let mut state = x.try_clone().unwrap();
    let steps = repeat(&mut state, |state, _| {
        value_and_grad(&x, |x| bent::over(&mut *state, x).update().and_then(|()| x.sum())).map(drop)
    });
    assert_fails(steps.steps(3), ErrorKind::Unsupported, "within `value_and_grad`");
}
