//! Samples that overflow, and where a sample was not finite.

use std::f64::consts::{FRAC_2_SQRT_PI, LN_2, PI};

use tilefuse::__testing::with_group_size;
use tilefuse::prelude::*;
use tilefuse::{ErrorKind, Result};

use super::genz::assert_right;
use super::normal::between;
use super::{TIERS, back_ends};
use crate::support::{gpus, real_devices};

const INF: f64 = f64::INFINITY;

const RULES: [(Rule, f64); 4] = [
    (Rule::GaussKronrod, 1e-8),
    (Rule::Romberg, 1e-8),
    (Rule::TanhSinh, 1e-8),
    (Rule::QuasiMonteCarlo, 1e-3),
];

#[integrand]
fn tailed<T: Real>(x: T, kind: usize) -> T {
    match kind {
        0 => x.powi(69) * (T::of(-0.5) * x * x).exp() / T::of(1e20) / T::of(1e20),
        1 => x.powi(4) * x.exp() / x.exp_m1().powi(2),
        2 => x.exp() / (T::ONE + x.exp()).powi(2),
        3 => x.cosh() * (-x * x).exp(),
        4 => x.exp() * (-x.exp()).exp(),
        // This has not vanished where its factors leave the range.
        _ => (T::of(1.95) * x).exp() / (T::ONE + x.exp()).powi(2),
    }
}

/// The limits and the integral of each kind.
fn cases() -> [[f64; 3]; 6] {
    let factorial: f64 = (1..=34).map(f64::from).product();
    [
        [0.0, INF, 2f64.powi(34) * factorial / 1e40],
        [INF, 1e-9, -4.0 * PI.powi(4) / 15.0],
        [-1e4, 1e4, 1.0],
        [-INF, INF, PI.sqrt() * 0.25f64.exp()],
        [-INF, INF, 1.0],
        [-INF, INF, 0.95 * PI / (0.05 * PI).sin()],
    ]
}

fn check<T: Real>(device: &Device, rule: Rule, rel_tol: f64, group_size: u32) -> Result<()> {
    let [lower, upper] = [0, 1].map(|side| device.upload(&cases().map(|case| T::of(case[side]))));
    let (lower, upper, kinds) = (lower?, upper?, device.from_fn([6], |[kind]| kind)?);
    let call = tailed::over::<T>(&lower, &upper, &kinds).rule(rule).rel_tol(rel_tol);
    for (found, case) in
        with_group_size(call, group_size).integrate(device)?.to_vec()?.into_iter().zip(cases())
    {
        assert_right(found, case[2], rel_tol);
    }
    Ok(())
}

#[test]
fn an_overflow_in_a_tail_spoils_no_rule() -> Result<()> {
    for device in real_devices() {
        for (rule, rel_tol) in RULES {
            check::<f64>(&device, rule, rel_tol, 32)?;
            check::<f32>(&device, rule, 1e-3, 32)?;
        }
    }
    Ok(())
}

/// Each has a mass of 1, and drops to zero where a step leaves the range, with some still to come.
#[integrand]
fn cut_off<T: Real>(x: T, kind: usize, scale: T) -> T {
    let (half, square) = (T::of(0.5), scale * scale);
    let plummer = |r: T| T::of(3.0) * square * r * r / (r * r + square).powf(T::of(2.5));
    match kind {
        0 => plummer(x),
        1 => T::of(3.0) * square * (x * x + square).powf(T::of(-2.5)) * x * x,
        2 => half * plummer(x) + half * scale / (x + scale).powi(2),
        3 => T::of(0.01) / x.exp().powf(T::of(0.01)),
        4 => T::of(0.01) * (-x).exp().powf(T::of(0.01)),
        _ => (0..kind).map(|_| plummer(x) / T::of(kind as f64)).sum(),
    }
}

#[test]
fn a_step_that_leaves_the_range_and_gives_zero_cuts_off_no_tail() -> Result<()> {
    #[integrand]
    fn sheet([x, y]: [f32; 2], kind: usize, scale: f32) -> f32 {
        cut_off(x, kind, scale) * (y + y)
    }
    let mut random = fastrand::Rng::with_seed(1);
    for device in real_devices() {
        let kinds = device.from_fn([24], |[k]| k % 6)?;
        let mut scales = |least, most| (0..24).map(|_| between(&mut random, least, most)).collect();
        let (small, large): (Vec<_>, Vec<_>) = (scales(1e6, 3e7), scales(1e58, 1e61));
        let (small, large) = (device.from_fn([24], |[k]| small[k] as f32)?, device.upload(&large)?);
        let doubles = cut_off::over::<f64>(0.0, INF, &kinds, &large).integrate(&device)?;
        doubles.to_vec()?.into_iter().for_each(|found| assert_right(found, 1.0, 1e-8));
        let line = || cut_off::over::<f32>(0.0, f32::INFINITY, &kinds, &small);
        let plane = sheet::over([0.0; 2], [f32::INFINITY, 1.0], &kinds, &small);
        for found in [
            line().integrate(&device)?,
            line().rule(Rule::TanhSinh).integrate(&device)?,
            plane.integrate(&device)?,
        ] {
            found.to_vec()?.into_iter().for_each(|found| assert_right(found, 1.0, 1e-4));
        }
    }
    for device in back_ends() {
        for rule in [Rule::GaussKronrod, Rule::Romberg] {
            let call = cut_off::over::<f64>(0.0, 3000.0, 3, 1.0).rule(rule);
            assert_right(call.integrate(&device)?.item()?, 1.0, 1e-8);
        }
    }
    Ok(())
}

#[test]
fn a_term_that_is_out_of_range_throughout_still_counts_beside_another() -> Result<()> {
    #[integrand]
    fn sunk<T: Real>(x: T, kind: usize) -> T {
        let (height, power) = (T::of(1e3), T::of(0.01));
        T::ONE
            + match kind {
                0 => height / x.cosh().powf(power),
                1 => height * x.cosh().recip().powf(power),
                2 => height * (-x).exp().powf(power),
                _ => height / x.exp().ln_1p(),
            }
    }
    let decay = 1e5 * ((-8f64).exp() - (-9f64).exp());
    let doubled = 2f64.powf(0.01) * decay;
    for device in real_devices() {
        for (kind, term) in [doubled, doubled, decay, 1e3 * 1.125f64.ln()].into_iter().enumerate() {
            let double = sunk::over::<f64>(800.0, 900.0, kind).integrate(&device)?;
            assert_right(double.item()?, 100.0 + term, 1e-8);
            let single = sunk::over::<f32>(800.0, 900.0, kind).integrate(&device)?;
            assert_right(single.item()?, 100.0 + term, 1e-4);
        }
    }
    Ok(())
}

#[test]
fn every_tier_takes_an_overflow_up_again() -> Result<()> {
    for (device, group_size) in
        gpus().iter().take(1).flat_map(|device| TIERS.map(|group_size| (device, group_size)))
    {
        check::<f64>(device, Rule::GaussKronrod, 1e-8, group_size)?;
    }
    Ok(())
}

#[test]
fn an_overflow_spoils_no_box_and_no_gradient() -> Result<()> {
    #[integrand]
    fn moment<const D: usize>(x: [f32; D], rate: f32) -> f32 {
        x.iter().map(|x| x.powi(8)).product::<f32>() * (-rate * x.iter().sum::<f32>()).exp()
    }
    for device in real_devices() {
        let plane = || moment::over([0.0; 2], [f32::INFINITY; 2], 1.0);
        assert_right(plane().integrate(&device)?.item()?, 40_320f64.powi(2), 1e-4);
        let slope = plane().grad_argument::<f32>(2, 1.0, &device)?.item()?;
        assert_right(slope, -18.0 * 40_320f64.powi(2), 1e-4);
        let five = moment::over([0.0; 5], [f32::INFINITY; 5], 1.0).rel_tol(1e-2);
        assert_right(five.integrate(&device)?.item()?, 40_320f64.powi(5), 1e-2);
    }
    Ok(())
}

/// Each component is made of numbers far out of range, and is constant.
#[test]
fn every_function_keeps_its_meaning_out_of_range() -> Result<()> {
    #[integrand]
    fn far(x: f64, table: &[f64]) -> [f64; 24] {
        let (u, mut powers, mut series) = (2000.0 + x, [1.0; 20], 0.0);
        let (huge, tiny) = (u.exp(), (-u).exp());
        for (k, &weight) in table.iter().enumerate() {
            powers[k + 1] = powers[k] * huge;
            series += weight * powers[k + 1] * tiny.powi(k as i32 + 1);
        }
        [
            series / 6.0,
            (huge + huge - 0.5 * huge).mul_add(tiny, -0.5),
            huge.min(2.0 * huge).max(-huge) * tiny.copysign(-huge).abs(),
            if tiny > 0.0 && tiny * tiny < tiny && huge < 1.5 * huge { 1.0 } else { 0.0 },
            huge.sqrt() * (-0.5 * u).exp() * (-huge).cbrt() * -(-u / 3.0).exp(),
            (3.0 * huge).hypot(4.0 * huge) / (5.0 * huge),
            huge.powf(0.7) * u.powf(500.0) * (-0.7 * u - 500.0 * u.ln()).exp(),
            -(-u).powf(501.0) / u.powi(501),
            (u / LN_2).exp2() / u.exp_m1(),
            huge.ln() / u + huge.ln_1p() / u - huge.log2() * LN_2 / u,
            tiny.log10() * 10f64.ln() / -u,
            (u.cosh() - (-u).sinh()) * tiny,
            (-huge).asinh() / -huge.acosh() * huge.acosh() / (u + LN_2),
            huge.atan2(huge) * 4.0 / PI * tiny.atan2(1.0) * huge,
            (tiny.sin() + tiny.tan() + tiny.asin() + tiny.atan()) * huge / 4.0,
            (tiny.sinh() + tiny.tanh() + tiny.asinh() + tiny.atanh()) * huge / 4.0,
            (tiny.exp_m1() + tiny.ln_1p()) * huge / 2.0,
            erf(tiny) * huge / FRAC_2_SQRT_PI,
            erfc(u) * (u * u).exp() * u * PI.sqrt() / (1.0 - 0.5 / (u * u)),
            huge.tanh() * huge.atan() * 2.0 / PI * tiny.cos(),
            1.0 + huge * (-huge).exp(),
            f64::from(u as f32) / f64::from(u as f32) * (tiny + 1.5).floor(),
            (0.0 * huge + 1.0) * (huge / 0.0).signum(),
            0.0_f64.powf(u) * huge + 1.0,
        ]
    }
    for device in back_ends() {
        let table = device.upload(&[1.0, 2.0, 3.0])?;
        let found = far::over(0.0, 1.0, &table).rel_tol(1e-6).integrate(&device)?.item()?;
        let is_right = found.value.iter().all(|value| (value - 1.0).abs() < 1e-6);
        assert!(found.status == Status::Converged && is_right, "{found:?}");
    }
    Ok(())
}

#[integrand]
fn broken(x: f64, kind: usize) -> f64 {
    match kind {
        0 => (-x).exp(),
        1 => (40.0 - x).sqrt() * (-x).exp(),
        2 => (-x).exp() + (x - 1000.0).exp(),
        _ => {
            // With no bound on exponents it would never end.
            let mut term = x.exp();
            while term > 0.0 && term < INF {
                term *= 0.5;
            }
            term
        }
    }
}

#[test]
fn a_sample_that_is_truly_not_finite_is_found() -> Result<()> {
    for device in real_devices() {
        let kinds = device.upload(&[0, 1, 2])?;
        for rule in RULES.map(|rule| rule.0).into_iter().chain([Rule::Simpson(100)]) {
            let call = || broken::over(0.0, 5000.0, &kinds).rule(rule).rel_tol(1e-2);
            let found = call().integrate(&device)?.to_vec()?;
            assert_eq!(call().non_finite_point(0, &device)?, None);
            for (kind, found) in found.iter().enumerate().skip(1) {
                assert!(found.status == Status::NonFinite && found.value.is_nan());
                let x = call().non_finite_point(kind, &device)?.unwrap();
                assert!(x <= 5000.0 && !broken(x, kind).is_finite(), "{rule:?}: {x}");
            }
        }
        let endless =
            broken::over(800.0, 801.0, 3).rule(Rule::Romberg).integrate(&device)?.item()?;
        assert_eq!(endless.status, Status::NonFinite);
        assert_eq!(broken::over(0.0, f64::NAN, 1).non_finite_point(0, &device)?, None);
        let beyond = broken::over(0.0, 1.0, &kinds).non_finite_point(3, &device);
        assert_eq!(beyond.unwrap_err().kind(), ErrorKind::InvalidArgument);
    }
    Ok(())
}

#[test]
fn the_point_is_exact_on_every_axis() -> Result<()> {
    #[integrand]
    fn pole(at: Vec3, centre: Vec3) -> (f32, f32) {
        (1.0, at.distance(centre).recip())
    }
    for device in back_ends() {
        let centre = Vec3::new(-0.5, 0.75, 1.5);
        let call = pole::over(Vec3::new(-1.0, 0.0, 0.0), Vec3::new(1.0, 1.0, 2.0), centre);
        assert_eq!(call.non_finite_point(0, &device)?, Some(centre));
    }
    Ok(())
}
