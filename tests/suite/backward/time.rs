//! Gradients through many steps, and within a loop.

use tilefuse::__testing::{reset_peak, statistics};
use tilefuse::value_and_grad_within;

use super::*;
use crate::support::emulators;

#[stencil]
fn driven(u: Window<f64, 1>, rate: f64, wavelet: &[f64]) -> f64 {
    let source = if u.cell() == [2] { wavelet[u.step() % wavelet.len()] } else { 0.0 };
    u[[0]] + 0.1 * rate * (u[[-1]] - 2.0 * u[[0]] + u[[1]].sin() + source)
}

fn heard(x: &Array<f64>) -> Result<Array<f64>> {
    let mut u = x.try_clone()?;
    let call = driven::over(&mut u, x, x).boundary(Boundary::Fixed(1)).starting_at(3);
    let rows = call.record(9, &[[4], [1], [4]])?;
    (&loss(&rows)? + &loss(&u)?).to_array()
}

fn looped(x: &Array<f64>) -> Result<Array<f64>> {
    let mut state = (x.try_clone()?, x.device().filled([6], 0.5)?, x.device().filled([], 0)?);
    let scale = x.sum()?;
    let history = repeat(&mut state, |(a, b, count), _| {
        let smooth = driven::over(&*a, 1.0, x).boundary(Boundary::Periodic);
        bent::over(&mut *b, smooth / &scale).update()?;
        repeat(b, |b, _| bent::over(b, 0.9).update()).steps(3)?;
        driven::over(&mut *a, &*b, x).boundary(Boundary::Clamp).steps(2)?;
        std::mem::swap(a, b);
        *count = (&*count + 1).to_array()?;
        (&*a * &*b).sum()
    })
    .record(6)?;
    assert_eq!(state.2.item()?, 6);
    (&loss(&history)? + &loss(&state.0)?).to_array()
}

#[test]
fn steps_have_gradients_in_their_grid_their_coefficients_and_their_source() {
    check_everywhere(&[6], &heard);
    check_twice(&[8], &|x| {
        let mut u = x.try_clone()?;
        driven::over(u.slice_mut(1..7), &x.min()?, x).boundary(Boundary::Value(0.2)).steps(5)?;
        driven::over(&mut u, x, x).boundary(Boundary::Clamp).steps(0)?;
        loss(&u)
    });
}

#[test]
fn repeat_has_gradients_in_its_state_and_in_what_it_captures() {
    check_everywhere(&[6], &looped);
}

#[test]
fn the_budget_changes_no_bit() {
    let x = array(&Device::cpu(), &[6], 1);
    for program in [heard, looped] {
        let within = |bytes| value_and_grad_within(bytes, &x, program).unwrap().1.to_vec().unwrap();
        let all = value_and_grad(&x, program).unwrap().1.to_vec().unwrap();
        assert_eq!([within(0), within(200)], [all.clone(), all]);
    }
}

#[test]
fn iterations_to_convergence_have_gradients() {
    #[stencil]
    fn relax(u: Window<f64, 1>, load: f64) -> f64 {
        0.25 * (u[[-1]] + u[[1]]) + load * load
    }
    #[elementwise]
    fn is_close(root: f64, square: f64) -> bool {
        (root * root - square).abs() < 1e-14
    }
    check_twice(&[5], &|x| {
        let mut u = x.device().filled([5], 0.0)?;
        assert!(relax::over(&mut u, x).boundary(Boundary::Clamp).until(1e-14, 1000)?.converged);
        loss(&u)
    });
    check_twice(&[], &|x| {
        let mut root = x.device().filled([], 1.0)?;
        let newton = repeat(&mut root, |root, _| {
            *root = ((&*root + x / &*root) * 0.5).to_array()?;
            is_close::over(&*root, x).apply()
        });
        newton.until(50).map(|_| root)
    });
}

#[test]
fn what_a_loop_captured_may_change_after_it() {
    check_everywhere(&[3], &|x| {
        let (mut u, mut rate) = (x.try_clone()?, (x * 0.5).to_array()?);
        repeat(&mut u, |u, _| bent::over(u, &rate).update()).steps(4)?;
        rate.assign(&u * &u)?;
        loss(&rate)
    });
}

#[test]
fn a_loop_may_descend_a_gradient() {
    let descend = |x: &mut Array<f64>, scale: &Array<f64>| {
        let shift = (scale * 0.1).to_array()?;
        let (value, slope) = value_and_grad(&*x, |x| heard(&(x * scale + &shift).to_array()?))?;
        *x = (&*x - &slope * 1e-3).to_array()?;
        Ok(value)
    };
    let (mut plain, scale) = (array(&Device::cpu(), &[6], 1), array(&Device::cpu(), &[6], 2));
    let mut recorded = plain.try_clone().unwrap();
    let values: Vec<_> =
        (0..5).map(|_| descend(&mut plain, &scale).unwrap().item().unwrap()).collect();
    let history = repeat(&mut recorded, |x, _| descend(x, &scale)).record(5).unwrap();
    assert_eq!(
        (history.to_vec().unwrap(), recorded.to_vec().unwrap()),
        (values, plain.to_vec().unwrap())
    );
    check_at(&scale, &|scale| {
        let mut x = scale.try_clone()?;
        repeat(&mut x, |x, _| descend(x, scale)).steps(3)?;
        loss(&x)
    });
}

#[test]
fn a_loop_that_holds_a_gradient_keeps_only_its_checkpoints() {
    let Some(device) = emulators().into_iter().next() else { return };
    let peak = |steps| {
        let scale = array(&device, &[1000], 1);
        reset_peak(&device);
        let found = value_and_grad_within(16_000, &scale, |scale| {
            let mut x = scale.try_clone()?;
            let descent = repeat(&mut x, |x, _| {
                let (_, slope) = value_and_grad(&*x, |x| (x * scale).sum())?;
                (&*x - &slope).to_array().map(|next| *x = next)
            });
            descent.steps(steps)?;
            x.sum()
        });
        assert_eq!(found.unwrap().1.to_vec().unwrap(), [1.0 - steps as f64; 1000]);
        statistics(&device).peak_bytes
    };
    let (few, many) = (peak(6), peak(24));
    assert!(many <= few + 16_000, "{many} bytes for {few}");
}
