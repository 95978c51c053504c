//! A table in each pattern, and fused into another.

use tilefuse::prelude::*;

use crate::support::with_one_emulator;

/// `10 i + j`.
fn ramp(device: &Device) -> Array<f64> {
    device.from_fn([3, 4], |[i, j]| (10 * i + j) as f64).unwrap()
}

#[pairwise]
fn coupling(x: f64, y: f64, table: Table<f64, 2>, scale: f64) -> f64 {
    scale * table.linear([x, y])
}

#[elementwise]
fn first_row(y: f64, table: Table<f64, 2>) -> f64 {
    table.linear([0.0, y])
}

#[test]
fn a_pairwise_call_has_gradients_in_the_position_and_in_the_table() {
    for device in with_one_emulator() {
        let (xs, ys) = (device.upload(&[0.5, 2.0]).unwrap(), device.upload(&[0.25, 3.0]).unwrap());
        let table = ramp(&device);
        let call = || coupling::over(&xs, first_row::over(&ys, &table), &table, 2.0);
        assert_eq!(call().sum().unwrap().to_vec().unwrap(), [26.5, 86.5]);
        assert_eq!(call().grad_targets(1.0).unwrap().to_vec().unwrap(), [40.0, 40.0]);

        let by_item = call().grad_argument::<f64>(2, 1.0).unwrap();
        assert_eq!(by_item.shape(), [3, 4]);
        let expected = [[0.75, 0.25, 0.0, 1.0], [0.75, 0.25, 0.0, 1.0], [1.5, 0.5, 0.0, 2.0]];
        assert_eq!(by_item.to_vec().unwrap(), expected.as_flattened());
    }
}

#[pairwise]
fn form(x: &[f64], y: &[f64], metric: Table<f64, 2>) -> f64 {
    (0..x.len()).map(|k| x[k] * metric[[k / 4, k % 4]] * y[k]).sum()
}

#[pairwise]
fn tabulated_force(me: Vec2<f64>, other: Vec2<f64>, profile: Table<f64, 1>) -> Vec2<f64> {
    (other - me) * profile.linear([me.distance(other)])
}

#[test]
fn a_table_goes_with_rows_and_with_a_cutoff() {
    let device = Device::cpu();
    let rows = device.from_fn([2, 12], |[i, _]| 1.0 + i as f64).unwrap();
    let sums = form::over(rows.rows(), rows.rows(), &ramp(&device)).sum().unwrap();
    assert_eq!(sums.to_vec().unwrap(), [3.0 * 138.0, 6.0 * 138.0]);

    // So many points on one array are taken a pair at a time.
    let points = device.from_fn([3000], |[i]| Vec2::X * (1.5 * i as f64)).unwrap();
    let profile = device.upload(&[8.0, 4.0, 0.0]).unwrap();
    let call = || tabulated_force::over(&points, &points, &profile);
    for forces in [call().sum(), call().within(2.0).sum()] {
        let forces = forces.unwrap().to_vec().unwrap();
        assert_eq!([0, 1, 2999].map(|i| forces[i].x), [3.0, 0.0, -3.0]);
    }
}

#[stencil]
fn driven(signals: Table<f64, 2>, u: Window<f64, 1>) -> f64 {
    u[[-1]] + signals.linear([u.cell()[0] as f64, 0.5 * u.step() as f64])
}

#[test]
fn a_stencil_steps_beside_a_table() {
    for device in with_one_emulator() {
        let (table, mut u) = (ramp(&device), device.filled([3], 0.0).unwrap());
        driven::over(&table, &mut u).boundary(Boundary::Periodic).steps(2).unwrap();
        assert_eq!(u.to_vec().unwrap(), [20.5, 10.5, 30.5]);
    }
    let (table, u) = (ramp(&Device::cpu()), Device::cpu().filled([3], 0.0).unwrap());
    let adjoint = driven::over(&table, &u).boundary(Boundary::Clamp).grad_argument::<f64>(1, 1.0);
    assert_eq!(adjoint.unwrap().to_vec().unwrap(), [2.0, 1.0, 0.0]);
}

#[integrand]
fn along_row(y: f64, table: Table<f64, 2>, x: f64) -> f64 {
    table.linear([x, y])
}

#[test]
fn an_integrand_reads_a_table() {
    for device in with_one_emulator() {
        let (table, xs) = (ramp(&device), device.upload(&[0.0, 1.5]).unwrap());
        let areas = along_row::over(0.0, 3.0, &table, &xs).integrate(&device).unwrap();
        for (area, expected) in areas.to_vec().unwrap().iter().zip([4.5, 49.5]) {
            assert!((area.value - expected).abs() < 1e-9, "{area:?}");
        }
    }
    let (device, table) = (Device::cpu(), ramp(&Device::cpu()));
    let slope = along_row::over(0.0, 3.0, &table, 0.5).grad_argument::<f64>(3, 1.0, &device);
    assert!((slope.unwrap().item().unwrap().value - 30.0).abs() < 1e-9);
}

#[test]
fn each_pattern_reports_a_wrong_rank() {
    let (device, xs) = (Device::cpu(), Device::cpu().upload(&[0.0, 1.0]).unwrap());
    let (rows, pairs) = (ramp(&device), || coupling::over(&xs, &xs, &xs, 1.0));
    let errors = [
        pairs().sum().unwrap_err(),
        pairs().grad_argument::<f64>(2, 1.0).unwrap_err(),
        form::over(rows.rows(), rows.rows(), &xs).sum().unwrap_err(),
        driven::over(&xs, &xs).boundary(Boundary::Clamp).apply().unwrap_err(),
        along_row::over(0.0, 1.0, &xs, 0.0).integrate(&device).unwrap_err(),
    ];
    for error in errors {
        assert!(
            error.to_string().contains("the rank 2, but the array has the shape [2]"),
            "{error}"
        );
    }
}
