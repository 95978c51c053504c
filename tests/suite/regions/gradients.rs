//! Gradients through each kind of integral are right, or are errors.

use std::f64::consts::PI;

use tilefuse::prelude::*;
use tilefuse::special::bessel_j;
use tilefuse::{ErrorKind, Result};

use super::{INFINITY, assert_close, hold, sweep};
use crate::support::{assert_fails, real_devices, with_one_emulator};

#[elementwise]
fn value(estimate: Estimate<f64>) -> f64 {
    estimate.value
}

#[elementwise]
fn moment(power: f64, upper: f64) -> f64 {
    quad(0.0, upper, 1e-6, |x: f64| x.powf(power)).value
}

#[elementwise]
fn fermi(level: f64) -> f64 {
    quad(0.0, 1.0, 1e-8, |x: f64| x * (1.0 - ((x - level) * 1e5).tanh()) / 2.0).value
}

#[elementwise]
fn triangle(side: f64, rate: f64) -> Estimate<f64> {
    quad(0.0, side, 1e-9, |x: f64| quad(0.0, x, 1e-10, |y: f64| (rate * y).exp()))
}

#[pairwise]
fn potential(at: Vec2<f64>, length: f64) -> f64 {
    quad(0.0, length, 1e-10, |s: f64| at.distance(Vec2::new(s, 0.0)).recip()).value
}

#[test]
fn quad_has_gradients_in_its_limits_and_in_what_it_captures() -> Result<()> {
    for device in with_one_emulator() {
        // At a power of zero the first samples resolve the integrand, but not its derivative.
        let powers = [vec![0.0], sweep(&device, [(-0.8, 3.0)]).concat()].concat();
        let (uploaded, uppers) = (device.upload(&powers)?, device.filled([powers.len()], 1.0)?);
        let [by_power, by_upper] =
            [0, 1].map(|k| moment::over(&uploaded, &uppers).grad_argument::<f64>(k, 1.0));
        for ((p, by_power), by_upper) in
            powers.iter().zip(by_power?.to_vec()?).zip(by_upper?.to_vec()?)
        {
            assert_close(by_power, -(p + 1.0).powi(-2), 1e-9);
            assert_close(by_upper, 1.0, 1e-14);
        }
        let levels = sweep(&device, [(0.1, 0.9)]).concat();
        let slopes =
            fermi::over(&device.upload(&levels)?).grad_argument::<f64>(0, 1.0)?.to_vec()?;
        slopes.iter().zip(levels).for_each(|(&slope, level)| assert_close(slope, level, 1e-8));

        let (side, rate) = (device.upload(&[2.0])?, device.filled([], 1.0)?);
        let (_, (by_side, by_rate)) = value_and_grad((&side, &rate), |(side, rate)| {
            value::over(triangle::over(side, rate)).sum()
        })?;
        assert_close(by_side.item()?, 2f64.exp_m1(), 1e-9);
        assert_close(by_rate.item()?, 4.0, 1e-9);

        let (point, length) = (device.upload(&[Vec2::new(0.0, 1e-3)])?, device.upload(&[1.0])?);
        let field = potential::over(&point, &length).grad_targets(1.0)?.item()?;
        assert_close(field.y, -1e3 / 1e-3f64.hypot(1.0), 1e-9);
        assert_close(field.x, 1e3 - 1.0 / 1e-3f64.hypot(1.0), 1e-9);
    }
    Ok(())
}

#[elementwise]
fn stepped(height: f64, place: f64) -> f64 {
    quad(0.0, 1.0, 1e-9, |x: f64| if x < place { height } else { 0.0 }).value
}

#[elementwise]
fn cusp(place: f64) -> f64 {
    quad(0.0, place, 1e-6, |x: f64| (place - x).powf(-0.5)).value
}

#[elementwise]
fn tabulated(scale: f64, table: Table<f64, 1>) -> f64 {
    quad(0.0, 1.0, 1e-9, |x: f64| scale * table.linear([x])).value
}

#[elementwise]
fn kinked(place: f64, weights: [f64; 20]) -> f64 {
    let mut total = 0.0;
    total += place;
    quad(0.0, 1.0, 1e-9, |x: f64| (x - total).abs() + weights[((20.0 * x) as usize).min(19)]).value
}

#[test]
fn quad_refuses_only_the_gradients_that_it_cannot_give() -> Result<()> {
    for device in real_devices() {
        let (half, table) = (device.upload(&[0.5])?, device.upload(&[1.0, 3.0])?);
        assert_close(stepped::over(&half, 0.3).grad_argument::<f64>(0, 1.0)?.item()?, 0.3, 1e-9);
        assert_fails(
            stepped::over(&half, 0.3).grad_argument::<f64>(1, 1.0),
            ErrorKind::Trap,
            "may jump",
        );
        assert_fails(
            cusp::over(&half).grad_argument::<f64>(0, 1.0),
            ErrorKind::Trap,
            "change the variable",
        );

        let by_scale = value_and_grad(&half, |half| tabulated::over(half, &table).sum())?.1;
        assert_close(by_scale.item()?, 2.0, 1e-9);
        let by_table = value_and_grad(&table, |table| tabulated::over(&half, table).sum());
        assert_fails(by_table, ErrorKind::Trap, "no gradient in a table");
        let second = value_and_grad(&half, |half| {
            moment::over(half, 1.0).grad_argument::<f64>(0, 1.0)?.sum()
        });
        assert_fails(second, ErrorKind::Trap, "no second derivative");

        let place = device.upload(&[0.3])?;
        assert_close(
            kinked::over(&place, [1.0; 20]).grad_argument::<f64>(0, 1.0)?.item()?,
            -0.4,
            1e-9,
        );
    }
    Ok(())
}

#[device]
fn area(power: f64) -> f64 {
    quad(0.0, 1.0, 1e-9, |x: f64| x.powf(power)).value
}

#[elementwise]
fn area_slope(power: f64) -> f64 {
    area::function().gradient(power)
}

#[elementwise]
fn area_bend(power: f64) -> f64 {
    area::function().laplacian(power)
}

#[test]
fn a_kernel_takes_the_first_derivative_of_quad_but_not_the_second() -> Result<()> {
    let power = Device::cpu().upload(&[1.0])?;
    assert_close(area_slope::over(&power).apply()?.item()?, -0.25, 1e-9);
    assert_close(area_slope(1.0), -0.25, 1e-9);
    assert_fails(area_bend::over(&power).apply(), ErrorKind::Trap, "no second derivative");
    assert_fails(
        area_slope::over(&power).grad_argument::<f64>(0, 1.0),
        ErrorKind::Trap,
        "no second derivative",
    );
    Ok(())
}

#[integrand]
fn disc(angle: f64, rate: f64) -> Estimate<f64> {
    let (x, top) = angle.sin_cos();
    quad(-top, top, 1e-10, |y: f64| top * (rate * (x * x + y * y)).exp())
}

#[integrand]
fn gated(x: f64, place: f64) -> Estimate<f64> {
    quad(0.0, 1.0, 1e-10, |y: f64| if x < place { y } else { y * y })
}

#[test]
fn an_integrand_of_estimates_has_gradients() -> Result<()> {
    for device in real_devices() {
        let slope =
            disc::over(-PI / 2.0, PI / 2.0, 1.0).grad_argument::<f64>(2, 1.0, &device)?.to_vec()?;
        hold("a disc", &slope, [PI], 1e-8, 1.0);
        let rate = device.filled([], 1.0)?;
        let total = |rate: &Array<f64>| {
            value::over(&disc::over(-PI / 2.0, PI / 2.0, rate).integrate(&device)?).sum()
        };
        assert_close(value_and_grad(&rate, total)?.1.item()?, PI, 1e-8);
        assert_close(
            disc::over(0.0, 1.0, 0.0).grad_argument::<f64>(0, 1.0, &device)?.item()?.value,
            -2.0,
            1e-9,
        );
        let moving = gated::over(0.0, 1.0, 0.4).grad_argument::<f64>(2, 1.0, &device);
        assert_fails(moving, ErrorKind::Unsupported, "jumps at a place");
    }
    Ok(())
}

/// The inner integral is rough, and a factor outside it varies.
#[integrand]
fn weighed(_: f64, factor: f64, tolerance: f64) -> Estimate<f64> {
    let mut found = quad(0.0, 1.0, tolerance, |y: f64| (y - 0.3).abs().sqrt());
    (found.value, found.error) = (factor * found.value, factor.abs() * found.error);
    found
}

/// The inner integral of the derivative nearly cancels, so it has few digits.
#[integrand]
fn cancelling(_: f64, height: f64) -> Estimate<f64> {
    quad(-1.0, 1.0, 1e-10, |y: f64| 1.0 + height * (1e-12 + (3.0 * y).sin()))
}

#[test]
fn the_inner_errors_are_in_that_of_a_gradient() -> Result<()> {
    let inner = (0.3_f64.powf(1.5) + 0.7_f64.powf(1.5)) / 1.5;
    for device in real_devices() {
        for (tolerance, share) in [(1e-2, 0.0), (1e-10, 1.0)] {
            for (position, exact) in [(1, -3.0 * inner), (2, -2.0 * inner)] {
                let call = weighed::over(2.0, 0.0, -3.0, tolerance);
                let found = call.grad_argument::<f64>(position, 1.0, &device)?.to_vec()?;
                hold("a loose inner rule", &found, [exact], 1e-8, share);
            }
        }
        let found = cancelling::over(0.0, 1.0, 1.0).grad_argument::<f64>(2, 1.0, &device)?;
        hold("a derivative that cancels", &found.to_vec()?, [2e-12], 1e-8, 0.0);

        let factor = device.filled([], 3.0)?;
        let rough = value_and_grad(&factor, |factor| {
            value::over(&weighed::over(0.0, 2.0, factor, 1e-2).integrate(&device)?).sum()
        });
        assert_fails(rough, ErrorKind::Inaccurate, "does not converge");
    }
    Ok(())
}

#[integrand]
fn hankel(x: f64, k: f64) -> f64 {
    x * bessel_j(0, k * x) / (1.0 + x * x).powf(1.5)
}

#[integrand]
fn rooted(x: f64, k: f64) -> f64 {
    (k * x).sin() / x.sqrt()
}

#[test]
fn waves_have_gradients_even_if_those_do_not_die_away() -> Result<()> {
    for device in with_one_emulator() {
        let ks = sweep(&device, [(0.2, 5.0)]).concat();
        let uploaded = device.upload(&ks)?;
        let call = rooted::over(0.0, INFINITY, &uploaded).oscillating(PI / &uploaded);
        let exact = ks.iter().map(|k| -(PI / 8.0).sqrt() * k.powf(-1.5));
        hold(
            "a growing gradient",
            &call.grad_argument::<f64>(2, 1.0, &device)?.to_vec()?,
            exact,
            1e-8,
            1.0,
        );
        let (_, slopes) = value_and_grad(&uploaded, |ks| {
            value::over(&hankel::over(0.0, INFINITY, ks).oscillating(PI / ks).integrate(&device)?)
                .sum()
        })?;
        slopes
            .to_vec()?
            .iter()
            .zip(&ks)
            .for_each(|(&slope, k)| assert_close(slope, -(-k).exp(), 1e-8));

        let halves = device.upload(&[3.0, 3.2])?;
        let by_lower = rooted::over(1.0, INFINITY, 1.0)
            .oscillating(&halves)
            .grad_argument::<f64>(0, 1.0, &device)?;
        hold("a limit", &by_lower.to_vec()?, [-1f64.sin(); 2], 1e-8, 1.0);
        assert_eq!(by_lower.len(), 2);
    }
    Ok(())
}

#[integrand]
fn quotient(x: f64, c: f64, scale: f64) -> f64 {
    scale * scale * x / (x - c)
}

#[integrand]
fn shifted(t: f64, c: f64) -> f64 {
    (t + c) / t
}

#[integrand]
fn kink(x: f64, at: f64) -> f64 {
    (x - at).abs()
}

#[test]
fn a_pole_must_stay_put_and_a_kink_may_move() -> Result<()> {
    for device in real_devices() {
        let call = || quotient::over(0.0, 3.0, 1.0, 2.0).principal_value(1.0);
        let by_scale = call().grad_argument::<f64>(3, 1.0, &device)?.to_vec()?;
        hold("a fixed pole", &by_scale, [4.0 * (3.0 + 2f64.ln())], 1e-8, 1.0);
        assert_close(call().grad_argument::<f64>(1, 1.0, &device)?.item()?.value, 6.0, 1e-12);
        assert_fails(
            call().grad_argument::<f64>(2, 1.0, &device),
            ErrorKind::Unsupported,
            "shift the variable",
        );

        let place = device.upload(&[1.0])?;
        let moving = value_and_grad(&place, |c| {
            value::over(&quotient::over(0.0, 3.0, c, 1.0).principal_value(c).integrate(&device)?)
                .sum()
        });
        assert_fails(moving, ErrorKind::Unsupported, "shift the variable");
        let (_, slope) = value_and_grad(&place, |c| {
            value::over(&shifted::over(-c, 3.0 - c, c).principal_value(0.0).integrate(&device)?)
                .sum()
        })?;
        assert_close(slope.item()?, 2f64.ln() - 1.5, 1e-8);

        let (_, slope) = value_and_grad(&place, |at| {
            value::over(&kink::over(0.0, 3.0, at).breakpoints_each(at).integrate(&device)?).sum()
        })?;
        assert_close(slope.item()?, -1.0, 1e-8);
    }
    Ok(())
}

#[integrand]
fn growth(x: f64, rate: f64) -> f64 {
    rate * (rate * x).exp()
}

#[test]
fn cumulative_integrals_have_gradients() -> Result<()> {
    for device in with_one_emulator() {
        let (bs, rs) = ([0.5, 1.0, 1.5, 2.0, 3.0], [0.5, -1.0]);
        let (uppers, rates, lower) =
            (device.upload(&bs)?, device.upload(&rs)?, device.filled([], 0.0)?);
        let call = || growth::over(0.0, &uppers, &rates).cumulative();
        let each = |formula: fn(f64, f64) -> f64| rs.map(|r| bs.map(|b| formula(r, b))).concat();
        let (by_rate, by_upper) = (each(|r, b| b * (r * b).exp()), each(|r, b| r * (r * b).exp()));
        hold(
            "rates",
            &call().grad_argument::<f64>(2, 1.0, &device)?.to_vec()?,
            by_rate.clone(),
            1e-8,
            1.0,
        );
        hold(
            "limits",
            &call().grad_argument::<f64>(1, 1.0, &device)?.to_vec()?,
            by_upper.clone(),
            1e-8,
            1.0,
        );
        let weights = device.from_fn([2, 5], |[i, j]| (1 + i + j) as f64)?;
        assert_fails(
            call().grad_argument::<f64>(2, &weights, &device),
            ErrorKind::Shape,
            "use `value_and_grad`",
        );

        let (_, slopes) = value_and_grad((&lower, &uppers, &rates), |(lower, uppers, rates)| {
            let totals = growth::over(lower, uppers, rates).cumulative().integrate(&device)?;
            (&value::over(&totals).apply()? * &weights).sum()
        })?;
        let weighed = |all: &[f64], i: usize, j: usize| (1 + i + j) as f64 * all[5 * i + j];
        assert_close(slopes.0.item()?, 20.0 - 7.5, 1e-9);
        for (j, slope) in slopes.1.to_vec()?.into_iter().enumerate() {
            assert_close(slope, weighed(&by_upper, 0, j) + weighed(&by_upper, 1, j), 1e-9);
        }
        for (i, slope) in slopes.2.to_vec()?.into_iter().enumerate() {
            assert_close(slope, (0..5).map(|j| weighed(&by_rate, i, j)).sum(), 1e-8);
        }
    }
    Ok(())
}

#[elementwise]
fn single(power: f32) -> f32 {
    quad(0.0, 1.0, 1e-4, |x: f32| x.powf(power)).value
}

#[stencil]
fn ramp(u: Window<f64, 1>) -> f64 {
    quad(0.0, u[[0]], 1e-9, |x: f64| x * u[[1]]).value
}

#[test]
fn quad_has_gradients_in_single_precision_and_in_a_stencil() -> Result<()> {
    for device in with_one_emulator() {
        let slope = single::over(&device.upload(&[-0.5])?).grad_argument::<f32>(0, 1.0)?.item()?;
        assert_close(slope.into(), -4.0, 1e-5);
        let cells = device.upload(&[1.0, 2.0])?;
        let slopes =
            ramp::over(&cells).boundary(Boundary::Periodic).grad_argument::<f64>(0, 1.0)?;
        slopes
            .to_vec()?
            .into_iter()
            .zip([4.0, 2.5])
            .for_each(|(slope, exact)| assert_close(slope, exact, 1e-9));
    }
    Ok(())
}
