//! Views, reductions, primitives and tables.

use super::*;

#[test]
fn views_pass_their_adjoints_on() {
    #[elementwise]
    fn of_pair((a, b): (f64, f64)) -> f64 {
        a * a * b
    }
    check_everywhere(&[3, 4], &|x| {
        loss(&bent::over(x.slice((1.., ..2)), x.slice((..2, 2..))).apply()?)
    });
    check_twice(&[3, 4], &|x| loss(&bent::over(x, x.slice((1..2, ..)).broadcast([3, 4])).apply()?));
    check_twice(&[3, 4], &|x| loss(&bent::over(x, x.slice((.., 2..3)).broadcast([3, 4])).apply()?));
    check_twice(&[5], &|x| loss(&bent::over(x, &x.sum()?).apply()?));
    check_twice(&[5], &|x| loss(&of_pair::over(product((x, x.slice(2..)))).apply()?));
    check_twice(&[5], &|x| of_pair::over(zip((x, bent::over(x, 2.0)))).sum());
    check_everywhere(&[5], &|x| {
        loss(&(x * x).gather(&x.device().upload(&[4, 0, 4, 2])?).to_array()?)
    });
    check_twice(&[6], &|x| loss(&(x * 2.0).to_array()?.reshape([2, 3])?));
}

#[test]
fn an_array_that_is_written_keeps_its_earlier_items_for_the_gradient() {
    #[elementwise]
    fn swirled((a, b): (f64, f64)) -> (f64, f64) {
        (a * b, a.sin() - b)
    }
    check_everywhere(&[5], &|x| {
        let (mut a, mut b) = (x.try_clone()?, array(x.device(), &[5], 2));
        let before = (&b * x).to_array()?;
        b.write(&[0.25; 5])?;
        bent::over(&mut a, &before).update()?;
        swirled::over((&mut a, &mut b)).update()?;
        bent::over(a.slice_mut(1..3), b.slice(3..)).update()?;
        a.slice_mut(4..).assign(7.0)?;
        loss(&a)
    });
}

#[test]
fn primitives_have_gradients() {
    #[elementwise]
    fn shares(x: f64) -> [Option<(usize, f64)>; 2] {
        [Some(((2.0 * x) as usize, x * x)), if x > 1.0 { Some((0, x.sin())) } else { None }]
    }
    #[elementwise]
    fn is_large(x: f64) -> bool {
        x > 1.0
    }
    #[elementwise]
    fn excess(x: f64) -> f64 {
        (x - 1.0).sqrt()
    }
    check_everywhere(&[9], &|x| {
        let mut cells = x.slice(..3).to_array()?;
        shares::over(x).scatter_add(&mut cells)?;
        loss(&cells)
    });
    check_twice(&[2, 3], &|x| loss(&(x * x).cumulative_sum()?));
    check_twice(&[4], &|x| loss(&concat((x.slice(1..), x * x, &x.sum()?))?));
    check_twice(&[9], &|x| loss(&excess::over(x).filter(is_large::over(x))?));
    check_twice(&[7], &|x| loss(&x.gather(&x.argsort()?).to_array()?));
}

#[test]
fn reductions_have_gradients() {
    check_everywhere(&[7], &|x| (&bent::over(x, 1.5).min()? * &x.max()?).to_array());
    check_twice(&[7], &|x| loss(&(x * x).log_sum_exp()?));
    check_twice(&[7], &|x| loss(&zip((x * 3.0, bent::over(x, x))).softmax_mean()?));
}

#[test]
fn ties_share_the_gradient_of_an_extreme() {
    let x = Device::cpu().upload(&[3.0f32, 1.0, 3.0, 1.0, 1.0, 1.0]).unwrap();
    let slopes = value_and_grad(&x, |x| (&x.max()? - &x.min()?).to_array()).unwrap().1;
    assert_eq!(slopes.to_vec().unwrap(), [0.5, -0.25, 0.5, -0.25, -0.25, -0.25]);
}

#[test]
fn tables_and_rows_have_gradients() {
    #[elementwise]
    fn between(x: f64, table: Table<f64, 2>) -> f64 {
        table.linear([x, 3.0 * x - 1.0]).powi(2)
    }
    #[elementwise]
    fn polynomial(x: f64, coefficients: &[f64]) -> f64 {
        coefficients.iter().fold(0.0, |sum, c| 0.6 * sum * x + c)
    }
    #[elementwise]
    fn found(x: f64, edges: &[f64]) -> f64 {
        x * edges[edges.partition_point(|&edge| edge < x).min(edges.len() - 1)]
    }
    #[elementwise]
    fn squares(row: &[f64]) -> f64 {
        row.iter().map(|x| x * x * row[0]).sum()
    }
    let places = |x: &Array<f64>| array(x.device(), &[6], 3);
    check_everywhere(&[3, 5], &|x| loss(&between::over(&places(x), x).apply()?));
    check_twice(&[70], &|x| loss(&polynomial::over(x.slice(..4), x).apply()?));
    check_twice(&[4, 3], &|x| loss(&squares::over(x.rows().slice(1..)).apply()?));
    // A search only decides, so the table may be of any length.
    let edges = Device::cpu().from_fn([100_000], |[k]| 2e-5 * k as f64).unwrap();
    let slopes = value_and_grad(&edges, |edges| found::over(0.50001, edges).sum()).unwrap().1;
    let slopes = slopes.to_vec().unwrap();
    assert_eq!((slopes[25_001], slopes.iter().sum::<f64>()), (0.50001, 0.50001));
}

#[test]
fn a_gradient_has_the_type_of_its_input() {
    #[derive(Clone, Copy, Debug, PartialEq, Element)]
    struct Body {
        id: u32,
        mass: f32,
        spin: Option<Vec2<f64>>,
        is_free: bool,
    }
    #[elementwise]
    fn heavier(body: Body) -> Body {
        Body { mass: body.mass * 2.0, ..body }
    }
    #[elementwise]
    fn energy(body: Body, scale: f64) -> f64 {
        body.mass as f64 * scale + body.spin.map_or(0.0, |spin| spin.length_squared())
    }
    for device in devices() {
        let body = |id, mass, spin, is_free| Body { id, mass, spin, is_free };
        let bodies = device
            .upload(&[body(7, 1.0, Some(Vec2::new(1.0, 2.0)), true), body(8, 2.0, None, true)]);
        let inputs =
            (bodies.unwrap(), device.filled([], 3.0).unwrap(), device.filled([2], 1.0f32).unwrap());
        let (_, (by_bodies, by_scale, unused)) = value_and_grad(&inputs, |(bodies, scale, _)| {
            let copy = heavier::over(bodies).apply()?;
            (&energy::over(&copy, scale).sum()? + &energy::over(&copy, 0.0).sum()?).to_array()
        })
        .unwrap();
        let expected = [body(0, 6.0, Some(Vec2::new(4.0, 8.0)), false), body(0, 6.0, None, false)];
        assert_eq!(by_bodies.to_vec().unwrap(), expected);
        assert_eq!((by_scale.item().unwrap(), unused.to_vec().unwrap()), (6.0, vec![0.0; 2]));
    }
}

#[test]
fn gradients_that_are_equal_are_separate_arrays() {
    for device in devices() {
        let (a, b) = (array(&device, &[3], 1), array(&device, &[3], 2));
        let (_, (mut by_a, by_b)) = value_and_grad((&a, &b), |(a, b)| {
            let mut sum = a.try_clone()?;
            zip((&sum.device().upload(&[0, 1, 2])?, b)).scatter_add(&mut sum)?;
            sum.sum()
        })
        .unwrap();
        by_a.assign(0.0).unwrap();
        assert_eq!(by_b.to_vec().unwrap(), [1.0; 3]);
    }
}

#[test]
fn a_second_derivative_is_right_where_the_first_is_zero() {
    let x = Device::cpu().upload(&[2.0, 3.0]).unwrap();
    let misfit = |x: &Array<f64>| {
        let gap = (x * x - &x.device().upload(&[4.0, 9.0])?).to_array()?;
        (&gap * &gap).sum()
    };
    let curvature = |x: &Array<f64>| value_and_grad(x, |x| value_and_grad(x, misfit)?.1.sum());
    assert_eq!(curvature(&x).unwrap().1.to_vec().unwrap(), [32.0, 72.0]);
    let third = value_and_grad(&x, |x| curvature(x)?.1.sum()).unwrap().1;
    assert_eq!(third.to_vec().unwrap(), [48.0, 72.0]);
}

#[test]
fn items_that_are_left_out_cannot_trap_in_the_gradient() {
    use tilefuse::IntoView;

    #[elementwise]
    fn looked_up(x: f64, place: usize, table: &[f64]) -> f64 {
        x * table[place].sin()
    }
    #[elementwise]
    fn of_pair((a, b): (f64, f64)) -> f64 {
        a * a * b
    }
    // The first and the last are out of bounds.
    let places = |x: &Array<f64>| x.device().upload(&[9_usize, 0, 3, 3, 7]);
    let mask = |x: &Array<f64>| x.device().upload(&[false, true, false, true, false]);
    check_everywhere(&[5], &|x| loss(&looked_up::over(x, &places(x)?, x).filter(&mask(x)?)?));
    check_twice(&[5], &|x| loss(&x.gather(&places(x)?).filter(&mask(x)?)?));
    check_twice(&[5], &|x| {
        let (places, scale) = (places(x)?, x.sum()?);
        let all = || (x.gather(&places) * &scale).into_view();
        let parts = [
            all().slice(1..).filter(mask(x)?.slice(1..))?,
            of_pair::over(zip((all(), x)).slice(1..4)).apply()?,
            of_pair::over(product((x, all())).slice((2..4, 1..3))).apply()?.reshape([4])?,
            all().broadcast([2, 5]).gather(&x.device().upload(&[8, 1, 8])?).to_array()?,
            all().gather(&x.device().filled([], 2)?).to_array()?,
        ];
        loss(&concat(parts.each_ref())?)
    });
}
