//! The calls that are refused, those that trap, and those that are cancelled.

use std::fmt::Debug;
use std::ops::ControlFlow;

use tilefuse::ErrorKind::{self, *};
use tilefuse::prelude::*;

use super::back_ends;
use crate::support::gpus;

#[track_caller]
fn assert_fails<T: Debug>(result: tilefuse::Result<T>, kind: ErrorKind, words: &[&str]) {
    let error = result.unwrap_err();
    assert_eq!(error.kind(), kind, "{error}");
    assert!(words.iter().all(|word| error.to_string().contains(word)), "{error}");
}

#[integrand]
fn line(x: f64, slope: f64) -> f64 {
    slope * x
}

#[integrand]
fn one<const D: usize>(_: [f64; D]) -> f64 {
    1.0
}

#[integrand]
fn constant<V: Element>(_: f64, value: V) -> V {
    value
}

#[test]
fn settings_that_mean_nothing_are_refused_even_for_no_integrals() {
    let cpu = Device::cpu();
    let none = cpu.filled([0], 1.0).unwrap();
    let call = || line::over(0.0, 1.0, &none);
    let refuses = |call: tilefuse::Integral<f64, f64>, words: &[&str]| {
        assert_fails(call.cuda_source(), InvalidArgument, words);
        assert_fails(call.integrate(&cpu), InvalidArgument, words);
    };
    for wrong in [-1e-9, f64::NAN, f64::NEG_INFINITY] {
        refuses(call().rel_tol(wrong), &["`rel_tol` of `line`"]);
        refuses(call().abs_tol(wrong).rule(Rule::Midpoint(1)), &["`abs_tol` of `line`"]);
    }
    for rule in [Rule::Midpoint, Rule::Trapezoid, Rule::Simpson, Rule::GaussLegendre] {
        refuses(call().rule(rule(0)), &["(0)", "no points"]);
    }
    refuses(call().max_evaluations(0), &["`max_evaluations`"]);
    refuses(call().breakpoints(&[0.5, f64::NAN]), &["`breakpoints`", "NaN"]);
    let crowd: Vec<_> = (0..1 << 20).map(f64::from).collect();
    refuses(call().breakpoints(&crowd).max_evaluations(1), &["room", "`breakpoints`"]);
    refuses(call().breakpoints(&[0.5]).rule(Rule::Romberg), &["Romberg", "`breakpoints`"]);
}

#[test]
fn what_is_for_one_axis_is_refused_on_several() {
    let (cpu, call) = (Device::cpu(), || one::over([0.0; 2], [1.0; 2]));
    for rule in [Rule::GaussKronrod, Rule::Romberg, Rule::TanhSinh] {
        let words = [&format!("{rule:?}"), "one axis", "Cubature"];
        assert_fails(call().rule(rule).integrate(&cpu), InvalidArgument, &words);
    }
    assert_fails(call().breakpoints(&[0.5]).integrate(&cpu), InvalidArgument, &["one axis"]);
    assert_fails(one::over([0.0; 0], [0.0; 0]).integrate(&cpu), Unsupported, &["no axes"]);
}

#[test]
fn values_must_be_floats() {
    fn refuses<V: Element + Debug>(value: V) {
        let found = constant::over::<V>(0.0, 1.0, value).integrate(&Device::cpu());
        assert_fails(found, Unsupported, &["`constant` must return floats"]);
    }
    refuses(1_u32);
    refuses((1.0, true));
    refuses(Some(1.0));
    refuses(Status::Converged);
    refuses([1.0; 0]);
}

#[test]
fn shapes_must_match() {
    let cpu = Device::cpu();
    let [one, two] = [1, 2].map(|len| cpu.filled([len], 1.0).unwrap());
    let words = ["the upper limit of `line`", "[2]", "the lower limit has [1]"];
    assert_fails(line::over(&one, &two, 1.0).integrate(&cpu), Shape, &words);
    let words = ["`slope` of `line`", "the upper limit has [2]"];
    assert_fails(line::over(0.0, &two, &one).integrate(&cpu), Shape, &words);
    let beyond = line::over(0.0, 1.0, two.slice(1..5));
    assert_fails(beyond.integrate(&cpu), Shape, &["`slope` of `line`"]);
}

#[test]
fn arrays_must_be_on_the_device_that_is_passed() {
    let cpu = Device::cpu();
    for gpu in gpus() {
        let [here, there] = [&cpu, &gpu].map(|device| device.upload(&[1.0]).unwrap());
        assert_fails(line::over(0.0, 1.0, &here).integrate(&gpu), DeviceMismatch, &["`slope`"]);
        assert_fails(line::over(&there, 1.0, &here).integrate(&cpu), DeviceMismatch, &["`x`"]);
    }
}

#[integrand]
fn staircase(x: f64, heights: &[f64]) -> f64 {
    heights[x as usize]
}

#[test]
fn a_trap_names_its_place_and_the_lowest_integral() {
    let check = |device: &Device, rule| {
        let heights = device.upload(&[1.0, 1.0]).unwrap();
        // An integral that takes no sample cannot trap, wherever its limits are.
        let lower = device.upload(&[0.0, 9.0, 9.0, 0.0, 0.0]).unwrap();
        let mut upper = device.upload(&[1.5, 9.0, f64::NAN, 4.0, 9.0]).unwrap();
        let run = |upper: &Array<f64>| {
            staircase::over(&lower, upper, &heights).rule(rule).integrate(device)
        };
        assert_fails(run(&upper), Trap, &["`staircase`", "errors.rs:", "integral 3"]);
        upper.write(&[1.5, 9.0, f64::NAN, 1.0, 1.0]).unwrap();
        assert!((run(&upper).unwrap().to_vec().unwrap()[0].value - 1.5).abs() < 1e-8);
    };
    for device in back_ends() {
        check(&device, Rule::GaussKronrod);
        check(&device, Rule::Midpoint(100));
    }
}

#[test]
fn a_trap_in_an_argument_is_reported() {
    for device in back_ends() {
        let (slopes, picks) = (device.upload(&[1.0]).unwrap(), device.upload(&[0_u32, 1]).unwrap());
        let call = line::over(0.0, 1.0, slopes.gather(&picks)).rule(Rule::Midpoint(2));
        assert_fails(call.integrate(&device), Trap, &["errors.rs:", "integral 1"]);
    }
}

#[test]
fn progress_rises_to_one_and_can_cancel() {
    for device in back_ends() {
        let slopes = device.filled([40], 2.0).unwrap();
        let call = |points| line::over(0.0, 1.0, &slopes).rule(Rule::Midpoint(points));
        let mut fractions = Vec::new();
        let watched = call(8).progress(|fraction| {
            fractions.push(fraction);
            ControlFlow::Continue(())
        });
        assert_eq!(watched.integrate(&device).unwrap().to_vec().unwrap()[39].value, 1.0);
        assert!(fractions.is_sorted() && fractions.last() == Some(&1.0), "{fractions:?}");
        assert_fails(
            call(8).progress(|_| ControlFlow::Break(())).integrate(&device),
            Cancelled,
            &[],
        );
    }
    // This would take hours, so it must stop inside the one integral.
    let endless = line::over(0.0, 1.0, 2.0).rule(Rule::Midpoint(1 << 50));
    let cancelled = endless.progress(|_| ControlFlow::Break(()));
    assert_fails(cancelled.integrate(&Device::best().unwrap()), Cancelled, &[]);
}
