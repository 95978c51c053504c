//! How integrals are spread over a GPU: each size of thread group, and the way from one to the next.

use std::ops::ControlFlow;

use tilefuse::__testing::with_group_size;
use tilefuse::prelude::*;
use tilefuse::{ErrorKind, Estimate, Status};

use crate::support::{compile_or_skip, gpus, is_real};

const BLOCK: u32 = 256;
const GPU: u32 = u32::MAX;

/// A rule of each scheme.
const RULES: [Rule; 2] = [Rule::GaussKronrod, Rule::Romberg];

#[integrand]
fn ripple(x: f64, rate: f64) -> f64 {
    2.0 + (rate * x).cos()
}

#[integrand]
fn line(x: f32, slope: f32) -> f32 {
    0.1 + slope * x
}

#[integrand]
fn plane([x, y]: [f32; 2], slope: f32) -> f32 {
    y + slope * x
}

/// Fails within `width` of 0.3, which only a fine enough rule finds.
#[integrand]
fn holed(x: f64, rate: f64, width: f64) -> f64 {
    assert!((x - 0.3).abs() >= width, "in the hole");
    2.0 + (rate * x).cos()
}

#[integrand]
fn powers(x: f64) -> [f64; 64] {
    let (mut all, mut power) = ([0.0; 64], 1.0);
    for item in &mut all {
        *item = power;
        power *= x;
    }
    all
}

/// The integrals of `ripple` over `0..1`, checked.
fn ripples(
    device: &Device,
    rule: Rule,
    group_size: Option<u32>,
    rates: &[f64],
) -> Vec<Estimate<f64>> {
    let array = device.upload(rates).unwrap();
    let mut call =
        ripple::over(0.0, 1.0, &array).rule(rule).rel_tol(1e-10).max_evaluations(1 << 26);
    if let Some(group_size) = group_size {
        call = with_group_size(call, group_size);
    }
    let found = call.integrate(device).unwrap().to_vec().unwrap();
    assert_eq!(found.len(), rates.len());
    for (found, rate) in found.iter().zip(rates) {
        let is_right = (found.value - 2.0 - rate.sin() / rate).abs() < 3e-10;
        assert!(is_right, "{rule:?} by {group_size:?} at {rate} on {device:?}: {found:?}");
        assert_eq!(found.status, Status::Converged);
    }
    found
}

fn easy_rates(len: usize) -> Vec<f64> {
    (0..len).map(|k| 1.0 + (k * 37 % 61) as f64).collect()
}

#[test]
fn small_batches_come_out_alike_in_every_group_size() {
    for device in gpus() {
        for rule in RULES {
            let rates = easy_rates(129);
            let alone = ripples(&device, rule, Some(1), &rates);
            for group_size in [1, 2, 4, 8, 16, 32, BLOCK, GPU] {
                let in_block = (128 / group_size as usize).max(2);
                for len in [1, in_block - 1, in_block, in_block + 1] {
                    let found = ripples(&device, rule, Some(group_size), &rates[..len]);
                    for (found, alone) in found.iter().zip(&alone) {
                        assert_eq!(found.evaluations, alone.evaluations);
                        assert!((found.value - alone.value).abs() < 1e-14);
                    }
                }
            }
        }
    }
}

#[test]
fn hard_members_climb_the_tiers_and_leave_the_others_as_they_were() {
    for device in gpus() {
        for (rule, hardest) in RULES.into_iter().zip([1.5e5, 3e4]) {
            let mut rates = easy_rates(70);
            let easy = ripples(&device, rule, Some(4), &rates);
            for (place, rate) in [(3, 1e3), (4, hardest), (33, 6e3), (69, 1.1e3)] {
                rates[place] = rate;
            }
            let mixed = ripples(&device, rule, Some(4), &rates);
            for k in (0..rates.len()).filter(|&k| rates[k] < 1e3) {
                assert_eq!(mixed[k], easy[k]);
            }
            // Only the same order of sums gives the same bits, so these ended in those tiers.
            assert_eq!(mixed[4], ripples(&device, rule, Some(GPU), &[hardest])[0]);
            assert_eq!(mixed[33], ripples(&device, rule, Some(BLOCK), &[6e3])[0]);
            if is_real(&device) {
                assert_eq!(mixed, ripples(&device, rule, Some(4), &rates));
            }
        }
    }
}

#[test]
fn any_size_of_batch_is_right_and_repeats() {
    for device in gpus() {
        let lens: &[usize] = match is_real(&device) {
            true => &[1, 131, 132, 4223, 4224, 40_000, (1 << 20) + 1],
            false => &[3, 4, 127, 128, 1100],
        };
        for (rule, &len) in RULES.into_iter().flat_map(|rule| lens.iter().map(move |n| (rule, n))) {
            let rates = easy_rates(len);
            let found = ripples(&device, rule, None, &rates);
            assert!(found.iter().zip(found.iter().skip(61)).all(|(a, b)| a == b));
        }
    }
}

#[test]
fn long_sums_keep_their_digits() {
    for device in gpus() {
        let longest = if is_real(&device) { (1 << 32) + 12_345 } else { 3_000_001 };
        for (group_size, points) in [(1, 300_001), (GPU, 1), (GPU, 100_003), (GPU, longest)] {
            let slopes = device.upload(&[0.0, 2.0]).unwrap();
            let call = line::over(0.0, 1.0, &slopes).rule(Rule::Midpoint(points));
            let found =
                with_group_size(call, group_size).integrate(&device).unwrap().to_vec().unwrap();
            for (found, exact) in found.iter().zip([0.1, 1.1]) {
                assert!((found.value / exact - 1.0).abs() < 1e-6, "{points}: {found:?}");
                assert_eq!(found.evaluations, points);
            }
        }
    }
}

#[test]
fn small_traps_name_the_lowest_integral_whichever_tier_finds_it() {
    for device in gpus() {
        let rates = device.upload(&[1.0, 2.0, 6e3, 3.0, 4.0]).unwrap();
        let widths = device.upload(&[0.0, 0.0, 5e-5, 0.0, 0.5]).unwrap();
        for (rule, group_size) in RULES.into_iter().flat_map(|rule| [(rule, 32), (rule, GPU)]) {
            let call = holed::over(0.0, 1.0, &rates, &widths).rule(rule).max_evaluations(1 << 22);
            let error = with_group_size(call, group_size).integrate(&device).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Trap, "{error}");
            assert!(error.to_string().contains("integral 2: in the hole"), "{error}");
        }
    }
}

/// The narrower a hole, the later the tier that finds it.
#[test]
fn a_trap_in_the_first_tier_hides_none_in_a_later_one() {
    for device in gpus() {
        let rates = device.upload(&[6e3, 4.0]).unwrap();
        let outcome = |widths: [f64; 2]| {
            let widths = device.upload(&widths).unwrap();
            let call = holed::over(0.0, 1.0, &rates, &widths).max_evaluations(1 << 22);
            with_group_size(call, 4).integrate(&device).map(drop).map_err(|error| error.to_string())
        };
        let mut found = 0;
        for width in [1e-3, 2e-4, 5e-5, 1e-5] {
            if let Err(alone) = outcome([width, 0.0]) {
                assert_eq!(outcome([width, 0.5]), Err(alone));
                found += 1;
            }
        }
        assert!(found >= 3, "{found}");
    }
}

#[test]
fn one_long_integral_reports_progress_and_can_be_cancelled() {
    for device in gpus() {
        let rates = device.upload(&[300.0]).unwrap();
        for rule in RULES {
            let mut fractions = Vec::new();
            let watched = ripple::over(0.0, 1.0, &rates).rule(rule).progress(|fraction| {
                fractions.push(fraction);
                ControlFlow::Continue(())
            });
            with_group_size(watched, GPU).integrate(&device).unwrap();
            let cancelled =
                ripple::over(0.0, 1.0, &rates).rule(rule).progress(|_| ControlFlow::Break(()));
            let error = with_group_size(cancelled, GPU).integrate(&device).unwrap_err();
            assert!(fractions.len() > 2 && fractions.is_sorted(), "{fractions:?}");
            assert_eq!(fractions.iter().position(|&done| done == 1.0), Some(fractions.len() - 1));
            assert_eq!(error.kind(), ErrorKind::Cancelled);
        }
    }
}

/// The emulator's clock runs so fast that each launch there ends before its slice does.
#[test]
fn a_launch_that_runs_late_leaves_the_rest_to_the_next() {
    for device in gpus() {
        let mut rates = easy_rates(1500);
        (rates[7], rates[1400]) = (1e3, 1.1e3);
        let array = device.upload(&rates).unwrap();
        for (rule, group_size) in RULES.into_iter().zip([4, 32]) {
            let mut fractions = Vec::new();
            let call = ripple::over(0.0, 1.0, &array).rule(rule).rel_tol(1e-10);
            let watched = call.max_evaluations(1 << 26).progress(|fraction| {
                fractions.push(fraction);
                ControlFlow::Continue(())
            });
            let found =
                with_group_size(watched, group_size).integrate(&device).unwrap().to_vec().unwrap();
            assert_eq!(found, ripples(&device, rule, Some(group_size), &rates));
            assert!(fractions.is_sorted() && fractions.last() == Some(&1.0), "{fractions:?}");
            assert!(is_real(&device) || fractions.len() > 2, "{fractions:?}");
        }
    }
}

#[test]
fn values_may_have_many_components() {
    for device in gpus().into_iter().filter(is_real) {
        for (rule, group_size) in [(Rule::GaussKronrod, 4), (Rule::Romberg, GPU)] {
            let call = with_group_size(powers::over(0.0, 1.0).rule(rule), group_size);
            let found = call.integrate(&device).unwrap().item().unwrap();
            for (k, value) in found.value.into_iter().enumerate() {
                assert!((value * (k + 1) as f64 - 1.0).abs() < 1e-7, "{rule:?}, {k}: {value}");
            }
        }
    }
}

#[test]
fn each_template_reads_as_before_and_does_not_spill() {
    let slopes = Device::cpu().filled([1000], 1.0).unwrap();
    let schemes = [
        ("regions", Rule::GaussKronrod),
        ("levels", Rule::Midpoint(1 << 16)),
        ("boxes", Rule::Cubature),
    ];
    for (scheme, rule) in schemes {
        for (shape, group_size) in [("lanes", 4), ("block", BLOCK), ("gpu", GPU)] {
            let name = format!("{scheme}_{shape}");
            let source = match rule {
                Rule::Cubature => {
                    with_group_size(plane::over([0.0; 2], [1.0; 2], &slopes), group_size)
                        .cuda_source()
                }
                _ => with_group_size(line::over(0.0, 1.0, &slopes).rule(rule), group_size)
                    .cuda_source(),
            };
            let source = source.unwrap();
            // What comes before is the rule's own arithmetic.
            let skeleton = source.find("// The thread's number in its thread group.").unwrap();
            insta::assert_snapshot!(name.as_str(), &source[skeleton..]);
            for entry in compile_or_skip(&name, &source, 90).into_iter().flat_map(|all| all.entries)
            {
                assert_eq!(entry.spill_bytes, 0, "{entry:?}");
            }
        }
    }
}

#[integrand]
fn spectrum(x: f64, lines: &[f64]) -> f64 {
    lines.iter().map(|line| 1.0 / (1e-4 + (x - line) * (x - line))).sum()
}

#[test]
fn a_costly_integral_leaves_its_block_before_a_launch_gets_long() {
    for device in gpus() {
        // Only what is chosen matters, so nothing runs.
        let entry = |len| {
            let lines = device.filled([len], 0.5).unwrap();
            let source = spectrum::over(0.0, 1.0, &lines).cuda_source().unwrap();
            source.contains("spectrum_teams")
        };
        assert!(entry(100) && !entry(2_000_000), "{device:?}");
    }
}

#[integrand]
fn relaxed(x: f64, step: f64, _label: u32) -> f64 {
    let (mut time, mut y) = (0.0, x);
    while time < 1.0 {
        (time, y) = (time + step, y - step * y.sin());
    }
    y
}

#[integrand]
fn iterated(x: f64, times: u32, _label: u32) -> f64 {
    (0..times).fold(x, |y, _| y.sin())
}

#[integrand]
fn nested(x: f64, times: u32) -> f64 {
    (0..times).fold(x, |y, _| iterated(y, times, 0))
}

#[test]
fn a_few_integrals_of_unknown_cost_start_on_the_whole_gpu() -> tilefuse::Result<()> {
    for device in gpus() {
        let has_groups = |source: String| source.contains("_teams(");
        let (times, many) = (device.filled([], 5_u32)?, device.filled([1000], 1.0)?);
        for rule in RULES {
            assert!(!has_groups(relaxed::over(0.0, 1.0, 0.1, 7).rule(rule).cuda_source()?));
            assert!(!has_groups(iterated::over(0.0, 1.0, &times, 7).rule(rule).cuda_source()?));
            assert!(!has_groups(nested::over(0.0, 1.0, 5).rule(rule).cuda_source()?));
            assert!(has_groups(iterated::over(0.0, 1.0, 5, 7).rule(rule).cuda_source()?));
            assert!(has_groups(relaxed::over(0.0, &many, 0.1, 7).rule(rule).cuda_source()?));
        }
    }
    Ok(())
}

#[integrand]
fn comb(x: f64, teeth: u32, terms: u32) -> f64 {
    let mut wave = (f64::from(teeth) * x).cos();
    // The loop's length is not known when the kernel is compiled, and it ends early.
    for term in 0..terms {
        if x < f64::from(term) {
            break;
        }
        wave += 2.0;
    }
    wave
}

#[test]
fn an_integral_that_outgrows_its_costly_tier_is_finished_by_the_whole_gpu() {
    for device in gpus() {
        let [cheap, costly] = [10, 100_000].map(|terms| {
            let (found, report) =
                tilefuse::explain(|| comb::over(0.0, 1.0, 500, terms).integrate(&device));
            let found = found.unwrap().item().unwrap();
            assert!((found.value - 2.0 - 500_f64.sin() / 500.0).abs() < 1e-8, "{found:?}");
            report.schedules.len()
        });
        assert_eq!((cheap, costly), (1, 2), "{device:?}");
    }
}
