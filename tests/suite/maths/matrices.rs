//! `Mat2` and `Mat3`, in kernels and on the host.

use fastrand::Rng;
use tilefuse::prelude::*;

use crate::support::with_one_emulator;

#[elementwise]
fn inverses<T: Real>(a: Mat2<T>, b: Mat3<T>) -> (Mat2<T>, Mat3<T>) {
    (a.inverse() * a, b.inverse() * b)
}

#[elementwise]
fn mixed(a: Mat3<f64>, v: Vec3<f64>) -> (Mat3<f64>, Vec3<f64>, [f64; 2]) {
    let mut b = Mat3::outer(v, Vec3::X) - a.transpose();
    b *= a;
    b += -Mat3::from_diagonal(v) / 2.0;
    (b, a * v, [a.determinant(), a.trace()])
}

const A: Mat3<f64> =
    Mat3::from_cols(Vec3::new(2.0, 1.0, 0.0), Vec3::new(-1.0, 3.0, 4.0), Vec3::new(5.0, 0.0, 1.0));

#[test]
fn products_are_those_worked_out_on_paper() {
    let v = Vec3::new(2.0, 4.0, 6.0);
    let columns = [[-2.0, 7.0, 2.0], [-3.0, -32.0, -5.0], [0.0, 21.0, 1.0]].map(Vec3::from);
    let product = Mat3::from_cols(columns[0], columns[1], columns[2]);
    let expected = (product, Vec3::new(30.0, 14.0, 22.0), [27.0, 6.0]);
    assert_eq!(mixed(A, v), expected);
    for device in with_one_emulator() {
        let found = mixed::over(&device.upload(&[A]).unwrap(), v).apply().unwrap();
        assert_eq!(found.item().unwrap(), expected);
    }
}

#[test]
fn an_inverse_is_right_whatever_the_units() {
    let mut random = Rng::with_seed(1);
    let mut column = |unit: Vec3| unit * 3.0 + Vec3::ONE.map(|_: f32| random.f32() - 0.5);
    let sizes = [1.0, 1e-30, 1e30];
    let spaces =
        sizes.map(|size| Mat3::from_cols(column(Vec3::X), column(Vec3::Y), column(Vec3::Z)) * size);
    let planes = spaces.map(|a| Mat2::from_cols(a.x_axis.truncate(), a.y_axis.truncate()));
    for device in with_one_emulator() {
        let (planes, spaces) = (device.upload(&planes).unwrap(), device.upload(&spaces).unwrap());
        for (a, b) in inverses::over(&planes, &spaces).apply().unwrap().to_vec().unwrap() {
            let (a, b) = (a - Mat2::IDENTITY, b - Mat3::IDENTITY);
            assert!(
                (a.transpose() * a).trace() + (b.transpose() * b).trace() < 1e-12,
                "{a:?} {b:?}"
            );
        }
    }
    assert!(!Mat2::outer(Vec2::<f32>::ONE, Vec2::ONE).inverse().x_axis.is_finite());
}

#[test]
fn each_row_may_have_its_own_units_and_a_singular_matrix_has_no_finite_inverse() {
    #[elementwise]
    fn inverted(a: Mat3) -> Mat3 {
        [a.inverse(), Mat3::ZERO].into_iter().sum()
    }
    let of = |columns: [[f32; 3]; 3]| {
        Mat3::from_cols(columns[0].into(), columns[1].into(), columns[2].into())
    };
    let uneven = of([[1e-25, 2e-25, 1.0], [3e-25, 1e-25, 2.0], [1e-25, 1e-25, 5.0]]);
    let matrices = [uneven, of([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0], [7.0, 8.0, 9.0]])];
    for device in with_one_emulator() {
        let found = inverted::over(&device.upload(&matrices).unwrap()).to_vec().unwrap();
        let gap = found[0] * uneven - Mat3::IDENTITY;
        assert!(
            (gap.transpose() * gap).trace() < 1e-12 && !found[1].x_axis.is_finite(),
            "{found:?}"
        );
    }
}

#[test]
fn the_gradient_of_an_inverse_is_that_of_its_formula() {
    #[elementwise]
    fn spread(a: Mat3<f64>) -> f64 {
        a.inverse().trace()
    }
    let matrices = Device::cpu().upload(&[A]).unwrap();
    let found = spread::over(&matrices).grad_argument::<Mat3<f64>>(0, 1.0).unwrap().item().unwrap();
    let gap = found + (A.inverse() * A.inverse()).transpose();
    assert!((gap.transpose() * gap).trace() < 1e-28, "{found:?}");
}

#[test]
fn the_gradient_of_a_determinant_is_its_cofactors() {
    #[elementwise]
    fn volume(a: Mat3<f64>) -> f64 {
        a.determinant()
    }
    let matrices = Device::cpu().upload(&[A]).unwrap();
    let found = volume::over(&matrices).grad_argument::<Mat3<f64>>(0, 1.0).unwrap().item().unwrap();
    assert_eq!(found.transpose() * A, Mat3::IDENTITY * 27.0);
}

#[test]
fn mint_has_the_same_columns() {
    let theirs = mint::ColumnMatrix3::from(A);
    assert_eq!((theirs.y.z, Mat3::from(theirs)), (4.0, A));
}
