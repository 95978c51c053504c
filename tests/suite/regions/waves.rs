//! Integrands that oscillate.

use std::f64::consts::PI;

use tilefuse::prelude::*;
use tilefuse::special::{bessel_j, gamma};
use tilefuse::{ErrorKind, Result};

use super::{INFINITY, hold, sweep};
use crate::support::{assert_fails, compile_or_skip, real_devices, sweep_len, with_one_emulator};

#[integrand]
fn transform(x: f64, [k, a]: [f64; 2], kind: u32) -> f64 {
    match kind {
        0 => (k * x).sin() * x.powf(-0.1 - 1.7 * a),
        1 => (k * x).cos() / (x * x + a * a),
        2 => x * (k * x).sin() / (x * x + a * a),
        3 => (-a * a * a * x).exp() * (k * x + 1.0).cos(),
        4 => x * bessel_j(0, k * x) / (a * a + x * x).powf(1.5),
        5 => bessel_j(1, k * x) * (-a * a * a * x).exp(),
        _ => (k * x).sin() * (0.6 * a * k * x).cos() / x,
    }
}

fn transform_integral([k, a]: [f64; 2], kind: u32) -> f64 {
    let (power, rate) = (0.9 - 1.7 * a, a * a * a);
    match kind {
        0 => gamma(power) * (PI * power / 2.0).sin() / k.powf(power),
        1 => PI / (2.0 * a) * (-k * a).exp(),
        2 => PI / 2.0 * (-k * a).exp(),
        3 => (Complex::cis(1.0) / Complex::new(rate, -k)).re,
        4 => (-k * a).exp() / a,
        5 => k / (rate.hypot(k) * (rate.hypot(k) + rate)),
        _ => PI / 2.0,
    }
}

fn waves_and_widths(device: &Device) -> Vec<[f64; 2]> {
    sweep(device, [(-4.0, 2.3), (0.02, 1.0)]).into_iter().map(|[k, a]| [k.exp(), a]).collect()
}

#[test]
fn fourier_and_hankel_transforms_converge() -> Result<()> {
    for device in with_one_emulator() {
        let sets = waves_and_widths(&device);
        for kind in 0..7 {
            let slowest = |[k, a]: [f64; 2]| if kind == 6 { k * (1.0 - 0.6 * a) } else { k };
            let halves = device.from_fn([sets.len()], |[i]| PI / slowest(sets[i]))?;
            let uploaded = device.upload(&sets)?;
            let found = transform::over(0.0, INFINITY, &uploaded, kind)
                .oscillating(&halves)
                .integrate(&device)?;
            let exact = sets.iter().map(|&set| transform_integral(set, kind));
            hold(&format!("transform {kind}"), &found.to_vec()?, exact, 1e-8, 0.98);
        }
    }
    Ok(())
}

#[test]
fn a_wrong_half_period_or_none_gives_no_wrong_number() -> Result<()> {
    for device in real_devices() {
        let sets = waves_and_widths(&device);
        let uploaded = device.upload(&sets)?;
        let factors = sweep(&device, [(-4.0, 2.0); 3]);
        let halves = device.from_fn([sets.len()], |[i]| PI / sets[i][0] * factors[i][2].exp())?;
        for kind in [0, 1, 2, 4] {
            let exact = || sets.iter().map(|&set| transform_integral(set, kind));
            let found = transform::over(0.0, INFINITY, &uploaded, kind)
                .oscillating(&halves)
                .integrate(&device)?;
            hold(&format!("wrong half period {kind}"), &found.to_vec()?, exact(), 1e-8, 0.3);
            let found = transform::over(0.0, INFINITY, &uploaded, kind)
                .max_evaluations(5000)
                .integrate(&device)?;
            hold(&format!("no half period {kind}"), &found.to_vec()?, exact(), 1e-8, 0.0);
        }
        for kind in [0, 1, 2, 4] {
            let found = transform::over(0.0, INFINITY, [1.0, 0.5], kind)
                .max_evaluations(sweep_len(50_000, 2_000_000))
                .integrate(&device)?
                .to_vec()?;
            hold("no half period", &found, [transform_integral([1.0, 0.5], kind)], 1e-8, 0.0);
        }
    }
    Ok(())
}

#[integrand]
fn awkward(x: f64, [k, a]: [f64; 2], kind: u32) -> f64 {
    match kind {
        0 => (k * x).cos() / (1.0 + (x - a) * (x - a)),
        1 => {
            if x.abs() < a {
                (k * x).cos()
            } else {
                0.0
            }
        }
        2 => ((k * x).sin() / x).powi(2),
        3 => (k * x).sin() / x + 1e-5 * a * (1.0 + x.abs()).powf(-1.2),
        4 => (k * x).sin() * (1.0 + a / (1.0 + x * x)),
        _ => x * (k * x).sin(),
    }
}

#[test]
fn far_features_and_tails_that_do_not_cancel_are_noticed() -> Result<()> {
    for device in real_devices() {
        let sets = sweep(&device, [(0.2, 4.0), (1.0, 300.0)]);
        let (uploaded, halves) =
            (device.upload(&sets)?, device.from_fn([sets.len()], |[i]| PI / sets[i][0])?);
        let found = |lower, kind| {
            awkward::over(lower, INFINITY, &uploaded, kind)
                .oscillating(&halves)
                .integrate(&device)?
                .to_vec()
        };
        let exact = |formula: fn(f64, f64) -> f64| sets.iter().map(move |&[k, a]| formula(k, a));
        hold(
            "a far peak",
            &found(-INFINITY, 0)?,
            exact(|k, a| PI * (-k).exp() * (k * a).cos()),
            1e-8,
            0.95,
        );
        hold("a far end", &found(0.0, 1)?, exact(|k, a| (k * a).sin() / k), 1e-8, 0.95);
        hold("a mean", &found(0.0, 2)?, exact(|k, _| PI * k / 2.0), 1e-8, 0.0);
        hold("a faint mean", &found(0.0, 3)?, exact(|_, a| PI / 2.0 + 5e-5 * a), 1e-8, 0.0);
        for kind in [4, 5] {
            let all = found(0.0, kind)?;
            assert!(
                all.iter().all(|one| one.status == Status::Exhausted && one.error == INFINITY),
                "{:?}",
                all[0]
            );
        }
    }
    Ok(())
}

/// Something far lower than the waves about it, at `a`.
#[integrand]
fn marked(x: f64, [k, a]: [f64; 2], kind: u32) -> f64 {
    let bell = (-k * k * (x - a) * (x - a)).exp();
    let feature = match kind {
        0 => bell,
        1 => bell * (k * x).cos(),
        2 => (-k * (x - a).abs()).exp() * (k * x).cos(),
        _ => f64::from(u8::from(x > a)) * (k * x).cos() * (-x / a).exp(),
    };
    (k * x).sin() / x + 1e-5 * feature
}

/// The same with a broad peak, which no comparison or sum marks.
#[integrand]
fn swollen(x: f64, [k, a]: [f64; 2]) -> f64 {
    (k * x).sin() / x + 1e-5 * (x / a).powi(12) * (-12.0 * x / a).exp()
}

fn marked_integral([k, a]: [f64; 2], kind: u32) -> f64 {
    let (bell, rate) = (PI.sqrt() / k, Complex::new(-1.0 / a, k));
    let feature = match kind {
        0 => bell,
        1 => bell * (-0.25_f64).exp() * (k * a).cos(),
        2 => (k * a).cos() / k,
        3 => -((rate * a).exp() / rate).re,
        _ => a * gamma(13.0) / 12_f64.powi(13),
    };
    PI / 2.0 + 1e-5 * feature
}

#[test]
fn a_small_peak_a_kink_or_a_step_far_out_counts() -> Result<()> {
    for device in real_devices() {
        let sets = sweep(&device, [(0.5, 2.0), (200.0, 2000.0)]);
        let sets = &sets[..sets.len().min(sweep_len(8, 1000))];
        let halves = device.from_fn([sets.len()], |[i]| PI / sets[i][0])?;
        let uploaded = device.upload(sets)?;
        let found =
            swollen::over(0.0, INFINITY, &uploaded).oscillating(&halves).integrate(&device)?;
        hold(
            "a broad peak",
            &found.to_vec()?,
            sets.iter().map(|&set| marked_integral(set, 4)),
            1e-8,
            1.0,
        );
        for kind in 0..4 {
            let call = marked::over(0.0, INFINITY, &uploaded, kind).oscillating(&halves);
            let exact = sets.iter().map(|&set| marked_integral(set, kind));
            hold(&format!("feature {kind}"), &call.integrate(&device)?.to_vec()?, exact, 1e-8, 1.0);
        }
    }
    Ok(())
}

/// Its kink is too low to count, and lies beyond its peak.
#[integrand]
fn clamped(x: f64, height: f64) -> f64 {
    let square = 1.0 + x * x;
    x * x.sin() / (square * square.min(1e12)) + height * (-(x - 400.0).powi(2)).exp()
}

#[integrand]
fn sawtooth(x: f64) -> f64 {
    (x - x.floor() - 0.5) / x
}

#[test]
fn what_does_not_count_far_out_costs_no_samples() -> Result<()> {
    for device in real_devices() {
        let heights = device.upload(&[0.0, 1e-7])?;
        let call = clamped::over(0.0, INFINITY, &heights).oscillating(PI).rel_tol(1e-9);
        let found = call.integrate(&device)?.to_vec()?;
        let exact = [0.0, 1e-7].map(|height| PI / 4.0 / 1_f64.exp() + height * PI.sqrt());
        hold("a faint kink", &found, exact, 1e-9, 1.0);
        assert!(found.iter().all(|found| found.evaluations < 20_000), "{found:?}");
        // A peak of no height counts in the gradient.
        let call = clamped::over(0.0, INFINITY, 0.0).oscillating(PI);
        hold(
            "its slope",
            &call.grad_argument::<f64>(2, 1.0, &device)?.to_vec()?,
            [PI.sqrt()],
            1e-8,
            1.0,
        );

        let found = sawtooth::over(1.0, INFINITY).oscillating(0.5).integrate(&device)?.to_vec()?;
        hold("a sawtooth", &found, [0.5 * (2.0 * PI).ln() - 1.0], 1e-8, 1.0);
    }
    Ok(())
}

#[integrand]
fn ripple<T: Real>(x: T, k: T) -> Complex<T> {
    Complex::cis(k * x) * (-x).exp()
}

#[integrand]
fn sinc<T: Real>(x: T, k: T) -> T {
    (k * x).sin() / x
}

#[integrand]
fn damped(x: f64, k: f64) -> f64 {
    (k * x).sin() * (-x).exp()
}

#[test]
fn a_finite_range_holds_thousands_of_waves() -> Result<()> {
    for device in with_one_emulator() {
        let ks: Vec<_> =
            sweep(&device, [(1.0, 7.0)]).iter().map(|[k]| k.exp()).chain([3e4]).collect();
        let uploaded = device.upload(&ks)?;
        let found = damped::over(0.0, 1.0, &uploaded)
            .oscillating(PI / &uploaded)
            .rel_tol(1e-6)
            .integrate(&device)?;
        let exact =
            ks.iter().map(|&k| ((Complex::new(-1.0, k).exp() - 1.0) / Complex::new(-1.0, k)).im);
        hold("a finite range", &found.to_vec()?, exact, 1e-6, 1.0);
    }
    Ok(())
}

/// The examples of QUADPACK's QAWO and QAWF.
#[integrand]
fn quadpack(x: f64, is_finite: bool) -> f64 {
    if is_finite { x.ln() * (10.0 * PI * x).sin() } else { (PI * x / 2.0).cos() / x.sqrt() }
}

#[test]
fn limits_types_and_settings() -> Result<()> {
    for device in with_one_emulator() {
        let found = quadpack::over(0.0, 1.0, true).oscillating(0.1).integrate(&device)?.to_vec()?;
        hold("QAWO", &found, [-0.128_136_848_399_167_3], 1e-8, 1.0);
        let found =
            quadpack::over(0.0, INFINITY, false).oscillating(2.0).integrate(&device)?.to_vec()?;
        hold("QAWF", &found, [1.0], 1e-8, 1.0);

        let far = f32::INFINITY;
        let (from, to) = (
            device.upload(&[-far, far, -far, far, 0.0, 0.0])?,
            device.upload(&[far, 0.0, 0.0, far, far, far])?,
        );
        let halves = device.upload(&[3.1, -3.1, 3.1, 3.1, 0.0, f32::NAN])?;
        let found =
            sinc::over::<f32>(&from, &to, 1.0).oscillating(&halves).integrate(&device)?.to_vec()?;
        hold("limits", &found[..4], [PI, -PI / 2.0, PI / 2.0, 0.0], 1e-4, 1.0);
        assert!(found[4..].iter().all(|found| found.status == Status::NonFinite));

        for k in [0.0, 3.0] {
            let found = ripple::over::<f64>(0.0, INFINITY, k)
                .oscillating(PI / k)
                .integrate(&device)?
                .item()?;
            assert!(
                found.status == Status::Converged
                    && (found.value - Complex::new(1.0, -k).inv()).norm() < 1e-9
            );
        }
    }
    let (cpu, call) = (Device::cpu(), || damped::over(0.0, 1.0, 1.0).oscillating(PI));
    assert_fails(
        call().rule(Rule::Romberg).integrate(&cpu),
        ErrorKind::InvalidArgument,
        "takes no `oscillating`",
    );
    let (two, three) = (cpu.upload(&[1.0; 2])?, cpu.upload(&[1.0; 3])?);
    let odd = damped::over(0.0, 1.0, &two).oscillating(&three);
    assert_fails(odd.integrate(&cpu), ErrorKind::Shape, "`oscillating` of `damped`");
    compile_or_skip("damped", &call().principal_value(0.5).cuda_source()?, 90);
    Ok(())
}

#[test]
fn single_precision_converges() -> Result<()> {
    for device in real_devices() {
        let ks = device.upload(
            &waves_and_widths(&device).iter().map(|set| set[0] as f32).collect::<Vec<_>>(),
        )?;
        let call =
            sinc::over::<f32>(0.0, f32::INFINITY, &ks).oscillating(std::f32::consts::PI / &ks);
        hold("f32", &call.integrate(&device)?.to_vec()?, std::iter::repeat(PI / 2.0), 1e-4, 0.98);
    }
    Ok(())
}
