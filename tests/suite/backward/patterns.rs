//! Pairwise calls, single steps of stencils, and integrals.

use super::*;

#[elementwise]
fn placed(x: f64, y: f64) -> Vec2<f64> {
    Vec2::new(x, y)
}

#[pairwise]
fn bump(at: Vec2<f64>, (other, height): (Vec2<f64>, f64), width: f64) -> f64 {
    height * (-at.distance_squared(other) / width).exp()
}

/// Six points.
fn points(x: &Array<f64>) -> Result<Array<Vec2<f64>>> {
    placed::over(x.slice(..6), x.slice(6..12)).apply()
}

#[test]
fn pairwise_reductions_have_gradients_in_every_argument() {
    type Reduce = fn(tilefuse::Pairwise<Vec2<f64>, (Vec2<f64>, f64), f64>) -> Result<Array<f64>>;
    let reductions: [Reduce; 6] = [
        |call| call.sum(),
        |call| call.skip_self().within(0.6).sum(),
        |call| call.skip_self().within(0.45).periodic(Vec2::splat(1.0)).sum(),
        |call| call.skip_self().max(),
        |call| call.min(),
        |call| call.log_sum_exp(),
    ];
    for (number, reduce) in reductions.into_iter().enumerate() {
        let check = if number == 0 { check_everywhere } else { check_twice };
        check(&[18], &|x| {
            let at = points(x)?;
            loss(&reduce(bump::over(&at, zip((&at, x.slice(12..))), &x.max()?))?)
        });
    }
}

#[test]
fn attention_over_rows_has_gradients() {
    #[pairwise]
    fn attend(query: &[f64], (key, value): (&[f64], f64), scales: &[f64]) -> (f64, f64) {
        ((0..query.len()).map(|k| query[k] * key[k] * scales[k % 2]).sum(), value)
    }
    check_twice(&[4, 3], &|x| {
        let (values, scales) =
            (x.slice((.., ..1)).to_array()?.reshape([4])?, x.slice((..2, 1..2)).to_array()?);
        loss(&attend::over(x.rows(), zip((x.rows(), &values)), &scales).softmax_mean()?)
    });
}

#[test]
fn lists_and_tables_have_gradients_in_a_pairwise_call() {
    #[pairwise]
    fn spring(a: f64, b: f64, table: Table<f64, 1>) -> f64 {
        (a - b).powi(2) * table.linear([2.0 * b])
    }
    check_twice(&[4], &|x| {
        let links =
            Ragged::from_parts(x.device().upload(&[1u32, 3, 0, 3, 3])?, vec![0, 2, 2, 4, 5])?;
        loss(&spring::over(x, x.gather(&links), x).sum()?)
    });
}

#[test]
fn a_loss_on_forces_has_a_gradient() {
    #[elementwise]
    fn size(force: Vec2<f64>) -> f64 {
        force.length_squared()
    }
    check_twice(&[18], &|x| {
        let (at, width) = (points(x)?, x.sum()?);
        let call = || bump::over(&at, zip((&at, x.slice(12..))), &width);
        let (energies, forces) = call().value_and_grad::<Vec2<f64>>(0, x.slice(..6))?;
        (&size::over(&forces).sum()? + &loss(&energies)? * &call().grad_argument::<f64>(2, 1.0)?)
            .to_array()
    });
}

#[stencil]
fn rough(u: Window<f64, 2>, rate: f64) -> f64 {
    u[[0, 0]] + rate * (u[[-1, 0]] * u[[0, 1]] - u[[1, -1]].sin())
}

#[test]
fn a_stencil_has_gradients_at_every_wall() {
    use Boundary::*;
    for wall in [Periodic, Clamp, MirrorAtCell, Value(0.7), Fixed(1), OddAtFace, ValueAtFace(0.3)] {
        let check = if matches!(wall, Fixed(_)) { check_everywhere } else { check_twice };
        check(&[4, 5], &|x| loss(&rough::over(x, x * 0.5).boundary(wall).apply()?));
    }
    check_twice(&[4, 5], &|x| loss(&(rough::over(x, &x.sum()?).boundary(Clamp) * x).to_array()?));
    check_twice(&[2, 3, 3], &|x| loss(&rough::over(x, x).batched().boundary(Periodic).apply()?));
}

#[test]
fn a_staggered_stencil_has_gradients() {
    #[stencil]
    fn flow(density: f64, flux: Window<f64, 1>) -> f64 {
        density * (flux[[1]] - flux[[0]] * flux[[-1]])
    }
    check_twice(&[5], &|x| {
        loss(&flow::over(x.slice(1..), x).staggered().boundary(Boundary::Clamp).apply()?)
    });
}

#[elementwise]
fn value_of(estimate: Estimate<f64>) -> f64 {
    estimate.value
}

#[test]
fn integrals_have_gradients_in_their_limits_parameters_and_tables() {
    #[integrand]
    fn damped(t: f64, rate: f64, terms: &[f64]) -> f64 {
        (-rate * t).exp() * (terms[0] + terms[1] * t * t)
    }
    let integral = |x: &Array<f64>, upper: &Array<f64>| {
        let found =
            damped::over(-&upper.min()?, upper, x, x).rel_tol(1e-12).integrate(x.device())?;
        loss(&value_of::over(&found).apply()?)
    };
    check_at(&array(&Device::cpu(), &[3], 1), &|x| integral(x, x));
    check_twice(&[3], &|x| integral(x, &array(x.device(), &[3], 4)));
}

#[test]
fn the_gradient_of_an_integral_that_diverges_is_an_error() {
    #[integrand]
    fn root(t: f64, shift: f64) -> f64 {
        (t * t + shift).sqrt()
    }
    let shift = Device::cpu().filled([], 0.0).unwrap();
    let found = value_and_grad(&shift, |shift| {
        value_of::over(&root::over(0.0, 1.0, shift).integrate(shift.device())?).sum()
    });
    assert!(found.map_or(true, |(_, slope)| !slope.item().unwrap().is_finite()));
}
