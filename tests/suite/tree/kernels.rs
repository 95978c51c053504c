//! The kinds of kernel that a tree takes, and which of them get proxies for their sources.

use tilefuse::prelude::*;

use super::clouds::{charges, cube, flat_charges, rounded, segments};
use super::laws::{Charge, biot_savart, energy, logarithm, potential};
use super::{Setting, settings};

fn points_and_charges<T: Real>(setting: &Setting) -> (Array<Vec3<T>>, Array<Charge<T>>) {
    let (points, sources) = (cube(setting.len, 1), cube(setting.len, 2));
    (setting.upload(&rounded(&points)), setting.upload(&charges(&sources)))
}

#[test]
fn point_charges_get_proxies_and_a_tighter_tolerance_costs_more() {
    for setting in settings() {
        let items = setting.upload(&charges::<f64>(&cube(setting.len, 1)));
        let [loose, tight] = [1e-2, setting.tolerance(1e-3, 1e-6)]
            .map(|tolerance| setting.check(tolerance, || energy::over(&items, &items).skip_self()));
        assert!(loose.has_source_proxies && tight.has_source_proxies);
        assert!(loose.evaluations < tight.evaluations);
        assert!(!tight.sampled.is_empty() && tight.estimate < loose.estimate);
    }
}

#[test]
fn in_the_plane_each_float_type_nears_its_own_precision() {
    for setting in settings() {
        let points = cube(setting.len, 1);
        let narrow = setting.upload(&flat_charges::<f32>(&points));
        setting.check(1e-5, || logarithm::over(&narrow, &narrow).skip_self());
        let wide = setting.upload(&flat_charges::<f64>(&points));
        let report = setting.check(1e-10, || logarithm::over(&wide, &wide).skip_self());
        assert!(report.has_source_proxies);
    }
}

#[test]
fn charges_of_both_signs_keep_the_tolerance_although_they_cancel() {
    for setting in settings() {
        let mut items = charges::<f64>(&cube(setting.len, 1));
        items.iter_mut().for_each(|item| item.charge -= 1.0);
        let items = setting.upload(&items);
        setting.check(1e-3, || energy::over(&items, &items).skip_self());
    }
}

#[test]
fn a_complex_strength_gives_a_complex_sum() {
    #[pairwise]
    fn cauchy(at: Vec2<f64>, (pole, residue): (Vec2<f64>, Complex<f64>)) -> Complex<f64> {
        residue / Complex::new(at.x - pole.x, at.y - pole.y)
    }
    for setting in settings() {
        let points = cube(setting.len, 1);
        let at: Vec<_> = points.iter().map(|point| point.truncate()).collect();
        let pole = |point: &Vec3<f64>| (point.truncate(), Complex::cis(point.z));
        let poles: Vec<_> = points.iter().map(pole).collect();
        let (at, poles) = (setting.upload(&at), setting.upload(&poles));
        assert!(setting.check(1e-7, || cauchy::over(&at, &poles).skip_self()).has_source_proxies);
    }
}

#[test]
fn an_output_may_be_a_tuple_with_a_vector() {
    #[pairwise]
    fn both(at: Vec3, other: Charge<f32>) -> (f32, Vec3) {
        let d = other.at - at;
        let inverse = (d.length_squared() + 1e-4).sqrt().recip();
        (other.charge * inverse, d * (other.charge * inverse.powi(3)))
    }
    for setting in settings() {
        let (points, sources) = points_and_charges::<f32>(&setting);
        assert!(setting.check(1e-3, || both::over(&points, &sources)).has_source_proxies);
    }
}

#[test]
fn vectors_of_the_target_and_of_the_source_factor_out() {
    #[derive(Clone, Copy, Element)]
    struct Mover {
        velocity: Vec3,
        #[position]
        at: Vec3,
    }
    #[pairwise]
    fn lorentz(me: Mover, other: Mover) -> Vec3 {
        let d = me.at - other.at;
        me.velocity.cross(other.velocity.cross(d)) / (d.length_squared() + 1e-2).powf(1.5)
    }
    #[pairwise]
    fn flux(me: Mover, other: Mover) -> f32 {
        let d = me.at - other.at;
        me.velocity.dot(d) / (d.length_squared() + 1e-2) + me.velocity.x * other.velocity.y
    }
    for setting in settings() {
        let [at, velocity] = [1, 2].map(|seed| rounded::<f32>(&cube(setting.len, seed)));
        let mover = |[i]: [usize; 1]| Mover { velocity: velocity[i], at: at[i] };
        let movers = setting.device.from_fn([setting.len], mover).unwrap();
        assert!(setting.check(1e-3, || lorentz::over(&movers, &movers)).has_source_proxies);
        setting.check(1e-3, || flux::over(&movers, &movers).skip_self());
    }
}

#[test]
fn a_core_radius_for_each_source_rules_out_its_proxies() {
    #[pairwise]
    fn blob(at: Vec3, (other, core): (Charge<f32>, f32)) -> f32 {
        potential(at, other, core)
    }
    for setting in settings() {
        let (points, sources) = points_and_charges::<f32>(&setting);
        let cores = setting.device.from_fn([setting.len], |[i]| 0.03 * (i % 7) as f32).unwrap();
        let report = setting.check(1e-3, || blob::over(&points, zip((&sources, &cores))));
        assert!(!report.has_source_proxies);
    }
}

#[test]
fn a_strength_that_is_marked_but_not_linear_is_still_summed_rightly() {
    #[pairwise]
    fn screened(at: Vec3, other: Charge<f32>) -> f32 {
        let distance = at.distance(other.at);
        (-other.charge * distance).exp() / distance
    }
    for setting in settings() {
        let (points, sources) = points_and_charges::<f32>(&setting);
        assert!(!setting.check(1e-3, || screened::over(&points, &sources)).has_source_proxies);
    }
}

#[test]
fn sources_may_be_bare_points() {
    #[pairwise]
    fn bump(at: Vec3, other: Vec3) -> f32 {
        (-4.0 * at.distance_squared(other)).exp()
    }
    for setting in settings() {
        let points = setting.upload(&rounded::<f32>(&cube(setting.len, 1)));
        assert!(setting.check(1e-3, || bump::over(&points, &points)).has_source_proxies);
    }
}

#[test]
fn segments_have_two_ends_and_a_core() {
    for setting in settings() {
        let points = setting.upload(&rounded::<f32>(&cube(setting.len, 1)));
        let setting = Setting { len: setting.len / 4, ..setting };
        let wake = setting.upload(&segments(setting.len, |_| 0.01));
        assert!(!setting.check(1e-3, || biot_savart::over(&points, &wake)).has_source_proxies);
    }
}

#[test]
fn a_mask_and_a_jump_that_only_the_targets_position_decides_are_exact() {
    #[pairwise]
    fn masked(at: Vec3, other: Charge<f32>, hole: Vec3) -> f32 {
        let permittivity = if at.z > 0.4 { 80.0 } else { 1.0 };
        if at.distance(hole) < 0.02 { 0.0 } else { potential(at, other, 0.0) / permittivity }
    }
    for setting in settings() {
        let (points, items) = points_and_charges::<f32>(&setting);
        let hole = points.to_vec().unwrap()[7];
        assert_eq!(setting.check(1e-3, || masked::over(&points, &items, hole)).attempts, 1);
    }
}

#[test]
fn a_condition_on_the_target_and_one_on_the_pair_are_taken_apart() {
    #[pairwise]
    fn guarded(me: Charge<f32>, other: Charge<f32>) -> f32 {
        let r = me.at.distance(other.at);
        let near = if me.charge > 1.0 && r > 0.0 { me.charge / r } else { 0.5 };
        other.charge * if me.charge < 0.7 || r == 0.0 { 2.0 * near } else { near }
    }
    for setting in settings() {
        let (_, items) = points_and_charges::<f32>(&setting);
        setting.check(1e-3, || guarded::over(&items, &items));
    }
}

#[test]
fn a_steep_kernel_is_followed_until_its_error_starts_to_fall() {
    #[pairwise]
    fn screened(at: Vec2<f64>, (other, charge): (Vec2<f64>, f64)) -> f64 {
        let r = at.distance(other);
        charge * (-20.0 * r).exp() / r
    }
    for mut setting in settings() {
        // Each of its attempts is checked, and its least results are summed directly, so it needs more to gain.
        setting.len *= if setting.device == Device::cpu() {
            3
        } else if setting.is_forced {
            1
        } else {
            2
        };
        let points = cube(setting.len, 1).into_iter().map(|at| at.truncate() + Vec2::X * 2.0);
        let points = setting.upload(&points.collect::<Vec<_>>());
        let items = setting.upload(&flat_charges::<f64>(&cube(setting.len, 2)));
        assert!(setting.check(1e-2, || screened::over(&points, &items)).attempts > 1);
    }
}
