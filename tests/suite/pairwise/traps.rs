//! What would panic comes back as an error that says where, and nothing else does.

use tilefuse::ErrorKind;
use tilefuse::prelude::*;

use super::in_each_shape;
use crate::support::devices;

const LOOK_UP_LINE: u32 = line!() + 3;
#[pairwise]
fn look_up(target: u32, source: u32, table: &[u32]) -> u32 {
    table[(target & source) as usize]
}

#[test]
fn the_lowest_failing_pair_is_named_and_the_device_goes_on() {
    for device in devices() {
        let flags = |len, set: [usize; 3]| {
            device.from_fn([len], |[i]| u32::from(set.contains(&i))).unwrap()
        };
        let (targets, sources) = (flags(600, [599, 37, 38]), flags(2100, [2099, 1030, 1031]));
        let (short, long) = (device.upload(&[1]).unwrap(), device.upload(&[0, 1]).unwrap());
        for call in in_each_shape(|| look_up::over(&targets, &sources, &short)) {
            let error = call.sum().unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Trap);
            let place = format!("traps.rs:{LOOK_UP_LINE}, first for target 37 and source 1030");
            assert!(error.to_string().contains(&place), "{error} on {device:?}");
        }
        let sums = look_up::over(&targets, &sources, &long).sum().unwrap().to_vec().unwrap();
        assert_eq!((sums[36], sums[37]), (0, 3));
    }
}

/// The pair that fails would not have changed the state.
#[test]
fn a_trap_is_seen_among_terms_that_a_reduction_passes_over() {
    #[pairwise]
    fn bounded(limit: f32, term: f32) -> f32 {
        assert!(term < limit);
        term
    }
    for device in devices() {
        let limits = device.upload(&[9.0, 2.0]).unwrap();
        let terms = device.from_fn([2100], |[k]| if k == 1500 { 2.5 } else { k.min(1) as f32 });
        let terms = terms.unwrap();
        let call = || bounded::over(&limits, &terms);
        for error in [call().argmin().unwrap_err(), call().log_sum_exp().unwrap_err()] {
            assert!(error.to_string().contains("target 1 and source 1500"), "{error}");
        }
    }
}

#[test]
fn work_that_rust_would_not_do_never_traps() {
    #[pairwise]
    fn guarded(target: i32, source: i32, table: &[i32]) -> i32 {
        // Each of these could be hoisted to one side, past its guard.
        if target * source > 0 { 12 / source + 12 / target + table[source as usize] } else { 0 }
    }
    for device in devices() {
        let (targets, sources) =
            (device.upload(&[0, 2]).unwrap(), device.upload(&[0, -9, 1]).unwrap());
        let table = device.upload(&[5, 100]).unwrap();
        assert_eq!(
            guarded::over(&targets, &sources, &table).sum().unwrap().to_vec().unwrap(),
            [0, 118]
        );
        let empty = device.upload(&[]).unwrap();
        let zero = device.upload(&[0]).unwrap();
        assert_eq!(guarded::over(&zero, &sources, &empty).sum().unwrap().item().unwrap(), 0);
    }
}

#[test]
fn a_failure_of_one_side_needs_a_pair() {
    #[pairwise]
    fn positive(target: f32, source: f32) -> f32 {
        assert!(target > 0.0, "targets are positive");
        source
    }
    for device in devices() {
        let (bad, none) = (device.upload(&[-1.0]).unwrap(), device.upload(&[]).unwrap());
        assert_eq!(positive::over(&bad, &none).sum().unwrap().item().unwrap(), 0.0);
        assert_eq!(positive::over(&bad, &bad).skip_self().sum().unwrap().item().unwrap(), 0.0);
        let error = positive::over(&bad, &bad).sum().unwrap_err();
        assert!(error.to_string().contains("targets are positive"), "{error}");
    }
}
