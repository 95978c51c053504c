//! A call that is recorded borrows nothing, and runs on the arrays that later have its ids.

use tilefuse::__testing::{Arrays, Recorded};
use tilefuse::ErrorKind;
use tilefuse::prelude::*;

use super::each_kind_of_device;

#[elementwise]
fn scaled(x: f32, factors: &[f32]) -> f32 {
    x * factors[1]
}

#[pairwise]
fn gap(x: f32, y: f32) -> f32 {
    (x - y).abs()
}

#[stencil]
fn shift(u: Window<f32, 1>) -> f32 {
    u[[-1]]
}

#[integrand]
fn ramp(t: f32, slope: f32) -> f32 {
    2.0 * slope * t
}

#[test]
fn each_pattern_runs_again_on_other_arrays() {
    for device in each_kind_of_device() {
        let [mut xs, factors] = [4, 2].map(|len| device.filled([len], 0.0_f32).unwrap());
        let lists =
            Ragged::from_parts(device.filled([4], 0_u32).unwrap(), vec![0, 1, 2, 3, 4]).unwrap();
        let wrapped = Boundary::Periodic;
        let update = Recorded::update(scaled::over(xs.slice_mut(1..3), &factors));
        let steps = Recorded::stencil(shift::over(&mut xs).boundary(wrapped), Some(3));
        let integrals = Recorded::integrate(ramp::over(0.0, 1.0, &xs), &device);
        let reading = [
            (Recorded::apply(scaled::over(xs.slice(2..), &factors)), vec![80.0, 10.0]),
            (Recorded::total(scaled::over(&xs, &factors)), vec![690.0]),
            (Recorded::sum(gap::over(&xs, &xs)), vec![51.0, 91.0, 51.0, 65.0]),
            (Recorded::sum(gap::over(&xs, xs.gather(&lists))), vec![19.0, 32.0, 32.0, 19.0]),
            (
                Recorded::stencil(shift::over(&xs).boundary(wrapped), None),
                vec![1.0, 20.0, 40.0, 8.0],
            ),
        ];

        let mut arrays = Arrays::default();
        arrays.bind(&xs, device.upload(&[1.0, 2.0, 4.0, 8.0]).unwrap());
        arrays.bind(&factors, device.upload(&[0.0, 10.0]).unwrap());
        arrays.bind(lists.values(), device.upload(&[3, 2, 1, 0]).unwrap());
        for in_place in [update, steps] {
            assert!(in_place.run::<f32>(&mut arrays).unwrap().is_none());
        }
        for (call, expected) in &reading {
            assert_eq!(&call.run::<f32>(&mut arrays).unwrap().unwrap().to_vec().unwrap(), expected);
        }
        let areas = integrals.run::<Estimate<f32>>(&mut arrays).unwrap().unwrap().to_vec().unwrap();
        assert!((areas[1].value - 40.0).abs() < 1e-4);
        assert_eq!(arrays.take(&xs).unwrap().to_vec().unwrap(), [20.0, 40.0, 8.0, 1.0]);

        arrays.bind(&xs, device.upload(&[1.0]).unwrap());
        assert_eq!(reading[0].0.run::<f32>(&mut arrays).unwrap_err().kind(), ErrorKind::Shape);
    }
}

#[test]
fn an_array_keeps_its_id_through_steps() {
    for device in each_kind_of_device() {
        let mut xs = device.upload(&[1.0_f32, 2.0]).unwrap();
        let call = Recorded::stencil(shift::over(&xs).boundary(Boundary::Periodic), None);
        shift::over(&mut xs).boundary(Boundary::Periodic).steps(1).unwrap();
        let mut arrays = Arrays::default();
        arrays.bind(&xs, device.upload(&[3.0, 4.0]).unwrap());
        assert_eq!(call.run::<f32>(&mut arrays).unwrap().unwrap().to_vec().unwrap(), [4.0, 3.0]);
    }
}
