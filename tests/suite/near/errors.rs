//! What `within` and `periodic` refuse, and the pair that a trap names.

use tilefuse::ErrorKind;
use tilefuse::prelude::*;

use super::{OPEN, census, cloud, neighbours};
use crate::support::assert_fails;
use crate::support::devices;

#[test]
fn a_bad_radius_or_box_is_refused() {
    let points = Device::cpu().filled([2], Vec3::ZERO).unwrap();
    let all = || census::over(&points, points.indexed());
    for bad in [0.0, -1.0, f32::NAN, 1e-30] {
        assert_fails(all().within(bad).sum(), ErrorKind::InvalidArgument, "radius of `within`");
        let size = Vec3::new(1.0, bad, 1.0);
        assert_fails(all().periodic(size).sum(), ErrorKind::InvalidArgument, "long in y");
    }
    assert_fails(all().within(OPEN).sum(), ErrorKind::InvalidArgument, "finite");
    let (kind, slanted) = (ErrorKind::InvalidArgument, Vec3::new(1.0, 1.0, 0.0));
    assert_fails(all().within(1e3).periodic(Vec3::splat(1.0)).sum(), kind, "copies of the box");
    assert_fails(all().periodic([Vec3::<f32>::X, Vec3::Y, slanted]).sum(), kind, "one plane");
    assert_fails(all().periodic([slanted, slanted * 2.0]).sum(), kind, "parallel");
    assert_fails(all().periodic([slanted, Vec3::ZERO]).sum(), kind, "edge 1");
    assert_fails(all().periodic([slanted * f32::NAN]).sum(), kind, "edge 0");
    assert_fails(all().periodic(Vec2::splat(1.0)).sum(), ErrorKind::Shape, "has 2 axes");
}

#[test]
fn each_side_needs_one_position_of_the_same_type() {
    #[pairwise]
    fn none(_at: Vec3, _other: f32) -> u32 {
        1
    }
    #[pairwise]
    fn two(_at: (Vec3, Vec3), _other: Vec3) -> u32 {
        1
    }
    #[pairwise]
    fn unlike(_at: Vec3, _other: Vec3<f64>) -> u32 {
        1
    }
    let (device, kind) = (Device::cpu(), ErrorKind::Unsupported);
    let (at, numbers) = (device.filled([2], Vec3::ZERO).unwrap(), device.filled([2], 0.0).unwrap());
    let wide = device.filled([2], Vec3::ZERO).unwrap();
    assert_fails(none::over(&at, &numbers).within(1.0).sum(), kind, "has none");
    assert_fails(two::over(zip((&at, &at)), &at).within(1.0).sum(), kind, "has 2");
    assert_fails(unlike::over(&at, &wide).within(1.0).sum(), kind, "`Vec3<f64>`");
}

#[test]
fn the_first_position_that_is_not_finite_or_cannot_be_read_is_named() {
    let good = cloud(300, 0.0, 9.0, 1);
    let mut bad = good.clone();
    (bad[170].z, bad[290].x) = (f32::NAN, OPEN);
    for device in devices() {
        let (good, bad) = (device.upload(&good).unwrap(), device.upload(&bad).unwrap());
        for (targets, sources, words) in [(&bad, &good, "target 170"), (&good, &bad, "source 170")]
        {
            let call = census::over(targets, sources.indexed()).within(1.0);
            assert_fails(call.sum(), ErrorKind::InvalidArgument, words);
        }
        let picks = device.upload(&[5_u32, 300, 7]).unwrap();
        let call = census::over(good.gather(&picks), good.indexed()).within(1e-3);
        assert_fails(call.sum(), ErrorKind::Trap, "target 1: an index of `gather`");
    }
}

#[test]
fn only_near_pairs_trap_and_the_lowest_is_named() {
    #[pairwise]
    fn fussy(([i], at): ([usize; 1], Vec3), ([j], other): ([usize; 1], Vec3), from: usize) -> u32 {
        assert!(at.distance(other) < 3.1);
        assert!(i < from || j % 2 == 0);
        1
    }
    let points = cloud(200, 0.0, 9.0, 1);
    let near = neighbours(points[77], &points, 3.0, Vec3::splat(OPEN));
    let lowest = near.iter().map(|&(j, _)| j).find(|&j| j % 2 == 1 && j != 77).unwrap();
    for device in devices() {
        let at = device.upload(&points).unwrap();
        let call =
            |from: usize| fussy::over(at.indexed(), at.indexed(), from).skip_self().within(3.0);
        assert_fails(call(77).sum(), ErrorKind::Trap, &format!("target 77 and source {lowest}:"));
        assert_eq!(call(200).sum().unwrap().to_vec().unwrap()[77] as usize, near.len() - 1);
    }
}
