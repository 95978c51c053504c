//! `quad`, and integrands that give estimates.

use std::f64::consts::PI;

use tilefuse::prelude::*;
use tilefuse::special::gamma;
use tilefuse::{ErrorKind, Result};

use super::{assert_close, hold, sweep};
use crate::support::{assert_fails, compile_or_skip, real_devices, with_one_emulator};

/// A family of integrands with a hard place: a power or a logarithm at an end, a tail, a peak, a kink, a step, waves.
#[elementwise]
fn family([a, b]: [f64; 2], kind: u32, tolerance: f64) -> Estimate<f64> {
    let upper = if kind == 2 || kind == 3 { f64::INFINITY } else { 1.0 };
    quad(0.0, upper, tolerance, |x: f64| match kind {
        0 => x.powf(3.0 * a - 0.95),
        1 => x.powf(3.0 * a - 0.9) * x.ln(),
        2 => x.powf(4.0 * a - 0.9) * (-x * (8.0 * b - 4.0).exp()).exp(),
        3 => (1.0 + x).powf(-1.1 - 3.0 * a),
        4 => 1.0 / ((x - a) * (x - a) + (-20.0 * b).exp()),
        5 => (x - a).abs(),
        6 => {
            if x < a {
                1.0
            } else {
                2.0 + b
            }
        }
        7 => 1.5 + (1000.0 * a * x + b).cos(),
        _ => (1.0 - x).powf(2.0 * a - 0.6),
    })
}

fn family_integral([a, b]: [f64; 2], kind: u32) -> f64 {
    let width = (-10.0 * b).exp();
    match kind {
        0 => 1.0 / (3.0 * a + 0.05),
        1 => -(3.0 * a + 0.1).powi(-2),
        2 => gamma(4.0 * a + 0.1) * ((4.0 - 8.0 * b) * (4.0 * a + 0.1)).exp(),
        3 => 1.0 / (0.1 + 3.0 * a),
        4 => (((1.0 - a) / width).atan() + (a / width).atan()) / width,
        5 => (a * a + (1.0 - a) * (1.0 - a)) / 2.0,
        6 => a + (1.0 - a) * (2.0 + b),
        7 => 1.5 + ((1000.0 * a + b).sin() - b.sin()) / (1000.0 * a),
        _ => 1.0 / (2.0 * a + 0.4),
    }
}

#[test]
fn quad_meets_its_tolerance_in_kernels_and_on_the_host() -> Result<()> {
    for device in with_one_emulator() {
        let sets = sweep(&device, [(0.0, 1.0); 2]);
        let uploaded = device.upload(&sets)?;
        for (kind, tolerance) in (0..9).flat_map(|kind| [(kind, 1e-4), (kind, 1e-9)]) {
            let exact = || sets.iter().map(|&set| family_integral(set, kind));
            let found = family::over(&uploaded, kind, tolerance).to_vec()?;
            hold(&format!("quad {kind} to {tolerance:e}"), &found, exact(), tolerance, 0.9);
            let plain: Vec<_> =
                sets.iter().take(50).map(|&set| family(set, kind, tolerance)).collect();
            hold("on the host", &plain, exact(), tolerance, 0.8);
        }
    }
    Ok(())
}

#[elementwise]
fn bell<T: Real>([lower, upper]: [T; 2]) -> Estimate<T> {
    quad(lower, upper, 1e-5, |x: T| (-x * x).exp())
}

#[elementwise]
fn awkward(kind: u32) -> Estimate<f64> {
    quad(0.0, if kind == 3 { f64::INFINITY } else { 1.0 }, 1e-9, |x: f64| match kind {
        0 => 0.0,
        1 => x.recip(),
        2 => (x - 0.5).sqrt(),
        3 => x.sin() / x,
        _ => x - 0.5,
    })
}

#[test]
fn quad_says_why_it_stopped() -> Result<()> {
    use Status::*;
    for device in with_one_emulator() {
        let far = f32::INFINITY;
        let limits = [[-far, far], [far, 0.0], [2.0, 2.0], [f32::NAN, 1.0]];
        let found = bell::over::<f32, _>(&device.upload(&limits)?).to_vec()?;
        hold("limits", &found[..3], [PI.sqrt(), -PI.sqrt() / 2.0, 0.0], 1e-5, 1.0);
        assert!(found[3].status == NonFinite && found[3].value.is_nan());

        let found = awkward::over(&device.upload(&[0, 1, 2, 3, 4])?).to_vec()?;
        let statuses: Vec<_> = found.iter().map(|found| found.status).collect();
        assert_eq!(statuses, [AllZero, Roundoff, NonFinite, Exhausted, Roundoff]);
        hold("no tolerance met", &found[3..], [PI / 2.0, 0.0], 1e-9, 0.0);
    }
    Ok(())
}

#[pairwise]
fn segment(at: Vec2<f64>, length: f64) -> Vec2<f64> {
    let field = quad(0.0, length, 1e-10, |s: f64| {
        let apart = at - Vec2::new(s, 0.0);
        apart / apart.length().powi(3)
    });
    if field.status == Status::Converged { field.value } else { Vec2::new(f64::NAN, f64::NAN) }
}

#[stencil]
fn between(u: Window<f64, 1>) -> Complex<f64> {
    quad(u[[0]], u[[1]], 1e-10, |x: f64| Complex::cis(x * u[[0]])).value
}

#[elementwise]
fn looked_up(upper: f64, table: &[f64]) -> f64 {
    quad(0.0, upper, 1e-6, |x: f64| table[x as usize]).value
}

#[test]
fn quad_serves_each_pattern_and_each_kind_of_value() -> Result<()> {
    for device in with_one_emulator() {
        // Above the middle of a segment, the field along it cancels.
        let (point, lengths) =
            (device.upload(&[Vec2::new(1.0, 1e-3)])?, device.upload(&[2.0, 2.0])?);
        let field = segment::over(&point, &lengths).sum()?.item()?;
        assert_close(field.y, 4e3 / 1e-3f64.hypot(1.0), 1e-9);
        assert!(field.x.abs() < 1e-8);

        let wave = between::over(&device.upload(&[1.0, 3.0])?)
            .boundary(Boundary::Clamp)
            .apply()?
            .to_vec()?[0];
        assert!((wave - (Complex::cis(3.0) - Complex::cis(1.0)) / Complex::i()).norm() < 1e-10);

        let table = device.upload(&[1.0, 2.0, 4.0])?;
        assert_close(looked_up::over(&device.upload(&[2.5])?, &table).apply()?.item()?, 5.0, 1e-6);
        assert_fails(
            looked_up::over(&device.upload(&[3.5])?, &table).apply(),
            ErrorKind::Trap,
            "out of bounds",
        );
    }
    Ok(())
}

/// A slice of a ball whose density is the squared distance from its centre.
#[integrand]
fn ball(x: f64, radius: f64) -> Estimate<f64> {
    let top = (radius * radius - x * x).max(0.0).sqrt();
    quad(0.0, top, 1e-10, |r: f64| 2.0 * PI * r * (x * x + r * r))
}

/// Singular at a corner of the triangle under the diagonal.
#[integrand]
fn corner(x: f64, power: f64, tolerance: f64) -> Estimate<f64> {
    quad(0.0, x, tolerance, |y: f64| (x + y).powf(power))
}

#[integrand]
fn over_a_peak(x: f64, width: f64, tolerance: f64) -> Estimate<f64> {
    quad(0.0, 1.0, tolerance, |y: f64| ((y - x).abs() + width).sqrt())
}

#[test]
fn curved_and_singular_regions_converge() -> Result<()> {
    for device in with_one_emulator() {
        let found = ball::over(-2.0, 2.0, 2.0).integrate(&device)?.to_vec()?;
        hold("ball", &found, [4.0 * PI * 32.0 / 5.0], 1e-8, 1.0);
        let powers = sweep(&device, [(-0.9, 2.0)]).concat();
        let found =
            corner::over(0.0, 1.0, &device.upload(&powers)?, 1e-10).integrate(&device)?.to_vec()?;
        let exact =
            powers.iter().map(|p| ((p + 1.0) * 2f64.ln()).exp_m1() / ((p + 1.0) * (p + 2.0)));
        hold("triangle", &found, exact, 1e-8, 1.0);
    }
    Ok(())
}

#[integrand]
fn passed_on(_: f64, inner: Estimate<f64>) -> Estimate<f64> {
    inner
}

#[integrand]
fn undefined(x: f64) -> Estimate<f64> {
    quad(0.0, 1.0, 1e-10, |y: f64| (y - x).sqrt())
}

#[integrand]
fn under_a_roof([x, y]: [f64; 2]) -> Estimate<f64> {
    quad(0.0, x + y, 1e-10, |z: f64| z)
}

#[test]
fn the_inner_error_and_status_are_passed_on() -> Result<()> {
    for device in real_devices() {
        let exact =
            8.0 / 15.0 * (1.01f64.powf(2.5) - 0.01f64.powf(2.5)) - 4.0 / 3.0 * 0.01f64.powf(1.5);
        for (inner, share) in [(1e-2, 0.0), (1e-11, 1.0)] {
            let found = over_a_peak::over(0.0, 1.0, 0.01, inner).integrate(&device)?.to_vec()?;
            hold("a loose inner rule", &found, [exact], 1e-8, share);
            assert_eq!(found[0].status == Status::Converged, share == 1.0);
        }
        let inner = quad(0.0, 1.0, 1e-10, |y: f64| 1.0 + (1e7 * y).sin());
        let found = [
            passed_on::over(0.0, 2.0, inner).integrate(&device)?.item()?,
            quad(0.0, 2.0, 1e-8, |_: f64| inner),
        ];
        hold("unresolved", &found, [2.0 + 2.0 * (1.0 - 1e7f64.cos()) / 1e7; 2], 1e-8, 0.0);
        assert!(
            found
                .iter()
                .all(|found| found.status == Status::Exhausted && found.error > 1.9 * inner.error)
        );
        assert_eq!(undefined::over(0.0, 1.0).integrate(&device)?.item()?.status, Status::NonFinite);

        for (rule, tolerance) in [(Rule::Cubature, 1e-8), (Rule::QuasiMonteCarlo, 1e-3)] {
            let call = under_a_roof::over([0.0; 2], [1.0; 2]).rule(rule).rel_tol(tolerance);
            hold("a roof", &call.integrate(&device)?.to_vec()?, [7.0 / 12.0], tolerance, 1.0);
        }
        for rule in [Rule::TanhSinh, Rule::Romberg] {
            let found =
                corner::over(0.0, 1.0, 1.0, 1e-10).rule(rule).integrate(&device)?.to_vec()?;
            hold("by levels", &found, [0.5], 1e-8, 1.0);
        }
    }
    Ok(())
}

#[test]
fn three_integrals_nest_on_the_host() {
    let volume =
        quad(0.0, 1.0, 1e-8, |x: f64| quad(0.0, x, 1e-9, |y: f64| quad(0.0, y, 1e-10, |z: f64| z)));
    hold("a simplex", &[volume], [1.0 / 24.0], 1e-8, 1.0);
}

#[test]
fn nested_integrals_compile_for_a_gpu() -> Result<()> {
    compile_or_skip("ball", &ball::over(-1.0, 1.0, 1.0).cuda_source()?, 90);
    compile_or_skip(
        "bell",
        &bell::over::<f32, _>(&Device::cpu().upload(&[[0.0; 2]])?).cuda_source()?,
        90,
    );
    Ok(())
}

/// Each has a mass of 1, and drops where a step leaves the range, with some still to come.
#[elementwise]
fn cut_off(kind: u32, upper: f64) -> Estimate<f64> {
    let plummer = |r: f64| 3e120 * r * r / (r * r + 1e120).powf(2.5);
    quad(0.0, upper, 1e-8, |x: f64| match kind {
        0 => 0.01 / x.exp().powf(0.01),
        1 => 0.01 * (-x).exp().powf(0.01),
        2 => plummer(x),
        3 => 0.005 / x.exp().powf(0.01) + 0.5 / (1.0 + x).powi(2),
        _ => (0..kind).map(|_| plummer(x) / f64::from(kind)).sum(),
    })
}

/// The divisor is that of the inner integrand, but overflows along the outer variable.
#[integrand]
fn cut_off_outside(r: f64) -> Estimate<f64> {
    quad(0.0, 1.0, 1e-10, |y: f64| 1e-64 + 6e120 * y * r * r / (r * r + 1e120).powf(2.5))
}

#[elementwise]
fn cut_off_twice(upper: f64) -> Estimate<f64> {
    quad(1e61, upper, 1e-4, |r: f64| cut_off_outside(r))
}

/// Steps leave the range here too, but nothing is lost.
#[elementwise]
fn harmless(kind: u32) -> Estimate<f64> {
    quad(0.0, f64::INFINITY, 1e-10, |x: f64| match kind {
        0 => 1.0 / (1.0 + ((x - 1.0) * 1e3).exp()),
        1 => 0.5 / x.cosh().powi(2) + 0.5 / (1.0 + x).powi(2),
        _ => 0.5 / x.cosh().powi(2) + if x < 1e3 { 5e-4 } else { 0.0 },
    })
}

#[test]
fn a_tail_that_leaves_the_range_is_in_the_error() -> Result<()> {
    let (kinds, uppers) = ([0, 0, 1, 2, 3, 4], [3000.0].into_iter().chain([f64::INFINITY; 5]));
    let uppers: Vec<_> = uppers.collect();
    let check = |cut: Vec<Estimate<f64>>, whole: Vec<Estimate<f64>>| {
        hold("cut off", &cut, [1.0; 6], 1e-8, 0.0);
        assert!(cut.iter().all(|found| found.status == Status::Roundoff), "{cut:?}");
        hold("harmless", &whole, [1.0; 3], 1e-10, 1.0);
    };
    let plain = kinds.iter().zip(&uppers).map(|(&kind, &upper)| cut_off(kind, upper));
    check(plain.collect(), [0, 1, 2].map(harmless).into());
    for device in with_one_emulator() {
        let cut = cut_off::over(&device.upload(&kinds)?, &device.upload(&uppers)?).to_vec()?;
        check(cut, harmless::over(&device.upload(&[0, 1, 2])?).to_vec()?);
    }
    Ok(())
}

#[test]
fn an_outer_tail_that_leaves_the_range_inside_is_not_lost() -> Result<()> {
    let exact = [9e-3 + 1.0001_f64.powf(-1.5) - 1.01_f64.powf(-1.5)];
    for device in real_devices() {
        let found = cut_off_outside::over(1e61, 1e62).rel_tol(1e-4).integrate(&device)?.to_vec()?;
        hold("by wider floats", &found, exact, 1e-4, 1.0);
        let found = cut_off_twice::over(&device.upload(&[1e62])?).to_vec()?;
        hold("by `quad`", &found, exact, 1e-4, 0.0);
    }
    Ok(())
}
