//! Sums keep their bound, and the rules for floats, whatever the data.

use tilefuse::__testing::{SymmetricOverride, with_symmetry};
use tilefuse::prelude::*;

use super::super::laws::{Body, gauss, gravity};
use super::{LEN, bodies, once, others, position, skipping};
use crate::support::{devices, with_one_emulator};

/// Holds a sum to the plain function's terms. It must be as infinite, or as undefined, as they are.
#[track_caller]
fn assert_sum(found: f64, terms: impl Iterator<Item = f64>, bound: f64, what: &dyn Fn() -> String) {
    let (sum, size) = terms.fold((0.0, 0.0), |(sum, size), term| (sum + term, size + term.abs()));
    let is_right = match sum.is_finite() {
        true => (found - sum).abs() <= bound * size + 1e-43,
        false => found == sum || found.is_nan() && sum.is_nan(),
    };
    assert!(is_right, "{found:e}, not {sum:e}, for {}", what());
}

fn check_vectors<T: Real, I: Copy>(
    (found, items, skip_self): (Array<Vec3<T>>, &[I], bool),
    law: impl Fn(I, I) -> Vec3<T>,
    bound: f64,
    what: &str,
) {
    let parts = |v: Vec3<T>| [v.x, v.y, v.z].map(T::as_f64);
    for (index, sum) in found.to_vec().unwrap().into_iter().enumerate() {
        let terms: Vec<_> =
            others(items, index, skip_self).map(|b| parts(law(items[index], b))).collect();
        let what = || format!("{what}, item {index}, on {:?}", found.device());
        for (axis, sum) in parts(sum).into_iter().enumerate() {
            assert_sum(sum, terms.iter().map(|term| term[axis]), bound, &what);
        }
    }
}

fn check_numbers<I: Copy>(
    (found, items, skip_self): (Array<f32>, &[I], bool),
    law: impl Fn(I, I) -> f32,
    bound: f64,
    what: &str,
) {
    for (index, sum) in found.to_vec().unwrap().into_iter().enumerate() {
        let terms = others(items, index, skip_self).map(|b| law(items[index], b).into());
        let what = || format!("{what}, item {index}, on {:?}", found.device());
        assert_sum(sum.into(), terms, bound, &what);
    }
}

#[pairwise]
fn coulomb(a: Body, b: Body) -> Vec3 {
    let d = a.position - b.position;
    d * (a.mass * b.mass / d.length().powi(3))
}

#[test]
fn the_laws_match_their_plain_functions() {
    #[pairwise]
    fn yukawa(a: Vec3, (b, charge): (Vec3, f32)) -> Vec3 {
        let r2 = a.distance_squared(b) + 1e-4;
        (a - b) * (charge * (-r2.sqrt()).exp() / r2)
    }
    let items = bodies(LEN);
    let wide = |Body { position: p, mass }: Body| Body {
        position: Vec3::<f64>::new(p.x.into(), p.y.into(), p.z.into()),
        mass: mass.into(),
    };
    let wide: Vec<_> = items.iter().copied().map(wide).collect();
    for device in devices() {
        let array = device.upload(&items).unwrap();
        for skip_self in [false, true] {
            let call = skipping(gravity::over(position::over(&array), &array), skip_self);
            let found = (once(call).sum().unwrap(), &items[..], skip_self);
            check_vectors(found, |a, b| gravity(a.position, b), 2e-6, "gravity");
        }
        let found = once(gauss::over(position::over(&array), &array)).sum().unwrap();
        check_numbers((found, &items, false), |a, b| gauss(a.position, b), 2e-6, "gauss");

        let points = position::over(&array).apply().unwrap();
        let charges = device.from_fn([LEN], |[k]| items[k].mass).unwrap();
        let found = once(yukawa::over(&points, zip((&points, &charges)))).sum().unwrap();
        let law = |a: Body, b: Body| yukawa(a.position, (b.position, b.mass));
        check_vectors((found, &items, false), law, 2e-6, "yukawa");

        let array = device.upload(&wide).unwrap();
        let found = once(gravity::over(position::over(&array), &array)).sum().unwrap();
        check_vectors((found, &wide, false), |a, b| gravity(a.position, b), 1e-13, "f64");
    }
}

#[test]
fn data_that_defeats_the_fast_path_is_summed_all_the_same() {
    type Change = fn(&mut [Body]);
    let cases: [(&str, Change); 7] = [
        ("a faint item", |items| items[300].mass = 1e-30),
        ("a far item", |items| items[17].position.x = 1e11),
        ("far from the origin", |items| items.iter_mut().for_each(|item| item.position.y += 1e4)),
        ("an infinite mass", |items| items[280].mass = f32::INFINITY),
        ("a NaN", |items| items[LEN - 1].position.z = f32::NAN),
        ("two at one place", |items| items[540].position = items[40].position),
        // The cube of their inverse distance overflows, though their force does not.
        ("two that nearly touch", |items| {
            items[9] = Body { position: Vec3::ZERO, mass: 1e-4 };
            items[530] = Body { position: Vec3::splat(4e-14), mass: 1e-4 };
        }),
    ];
    for device in with_one_emulator() {
        for (what, change) in cases {
            let mut items = bodies(LEN);
            change(&mut items);
            let array = device.upload(&items).unwrap();
            let found = once(coulomb::over(&array, &array).skip_self()).sum().unwrap();
            // The plain function's own cube is subnormal there.
            let bound = if what == "two that nearly touch" { 1e-4 } else { 2e-6 };
            check_vectors((found, &items, true), coulomb, bound, what);
        }
    }
}

#[test]
fn terms_that_underflow_count_in_a_sum_that_is_as_small() {
    #[pairwise]
    fn bell(a: f32, b: f32) -> f32 {
        (-(a - b) * (a - b)).exp()
    }
    // Each item's only neighbour is in another tile, and gives it a subnormal term.
    let items: Vec<_> = (0..1024).map(|k| (k % 512 * 64) as f32 + (k / 512) as f32 * 9.5).collect();
    for device in with_one_emulator() {
        let array = device.upload(&items).unwrap();
        let found = once(bell::over(&array, &array).skip_self()).sum().unwrap();
        check_numbers((found, &items, true), bell, 1e-4, "subnormal terms");
    }
}

#[test]
fn terms_that_are_each_rounded_away_stay_within_the_bound() {
    #[pairwise]
    fn second(_target: f32, source: f32) -> f32 {
        source
    }
    for device in with_one_emulator() {
        for period in [32, 1024] {
            let items: Vec<f32> =
                (0..2048).map(|k| if k % period == 0 { 1.0 } else { 5.9e-8 }).collect();
            let array = device.upload(&items).unwrap();
            let forced = SymmetricOverride::Always { targets: 8, slots: 1 };
            let found = with_symmetry(second::over(&array, &array), forced).sum().unwrap();
            check_numbers((found, &items, false), second, 2e-6, "small terms");
        }
    }
}

/// On a lattice `a - b` is often +0, and so is `b - a`.
#[test]
fn a_difference_of_zero_keeps_its_sign_where_that_shows() {
    #[pairwise]
    fn angles(a: Vec2, b: Vec2) -> Vec3 {
        let d = a - b;
        Vec3::new(d.y.atan2(d.x), (d.x * d.y).signum() + d.length(), (3.0 / d.x).atan())
    }
    let items: Vec<_> = (0..LEN).map(|k| Vec2::new((k % 7) as f32, (k % 5) as f32)).collect();
    for device in with_one_emulator() {
        let array = device.upload(&items).unwrap();
        let found = once(angles::over(&array, &array)).sum().unwrap();
        check_vectors((found, &items, false), angles, 2e-6, "a lattice");
    }
}

#[test]
fn gradients_match_their_formulas() {
    #[pairwise]
    fn bump(a: Vec3, b: Vec3, rate: f32) -> f32 {
        (-rate * a.distance_squared(b)).exp()
    }
    let items = bodies(LEN);
    for device in with_one_emulator() {
        let points = device.from_fn([LEN], |[k]| items[k].position).unwrap();
        let weights = device.from_fn([LEN], |[k]| items[k].mass).unwrap();
        let call = || once(bump::over(&points, &points, 2.0));
        let slope = |a: Body, b: Body| {
            (b.position - a.position) * (4.0 * bump(a.position, b.position, 2.0))
        };
        let found = (call().grad_targets(&weights).unwrap(), &items[..], false);
        check_vectors(found, |a, b| slope(a, b) * a.mass, 2e-6, "in the targets");
        let found = (call().grad_sources(&weights).unwrap(), &items[..], false);
        check_vectors(found, |a, b| slope(a, b) * b.mass, 2e-6, "in the sources");

        let found = call().grad_argument::<f32>(2, 1.0).unwrap().item().unwrap();
        let pairs = items.iter().flat_map(|a| items.iter().map(|b| (a.position, b.position)));
        let terms = pairs.map(|(a, b)| f64::from(-a.distance_squared(b) * bump(a, b, 2.0)));
        assert_sum(found.into(), terms, 2e-6, &|| format!("the rate on {device:?}"));
    }
}
