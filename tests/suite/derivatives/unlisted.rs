//! A gradient in gathered sources works out only those that some list holds.

use tilefuse::prelude::*;
use tilefuse::{IntoView, Result};

use super::with_one_emulator;

#[elementwise]
fn checked_root(x: f64) -> f64 {
    assert!(x >= 0.0, "negative");
    x.sqrt()
}

#[elementwise]
fn scaled_root(x: f64, scale: f64) -> f64 {
    (x * scale).sqrt()
}

#[pairwise]
fn product(target: f64, source: f64) -> f64 {
    target * source * source
}

#[test]
fn a_source_that_no_list_holds_cannot_trap() -> Result<()> {
    for device in with_one_emulator() {
        let targets = device.upload(&[1.0, 2.0, 3.0, 4.0])?;
        let xs = device.upload(&[-1.0, 4.0, -1.0, 9.0])?;
        let some = device.upload_ragged(&[vec![1u32, 3], vec![3], vec![], vec![]])?;
        let own = device.upload_ragged(&[vec![0u32, 1, 3], vec![3], vec![2], vec![]])?;
        let none = device.upload_ragged(&[const { Vec::<u32>::new() }; 4])?;
        for (links, skips, share) in [(&some, false, 1.0), (&own, true, 1.0), (&none, false, 0.0)] {
            let call = |xs| {
                let call =
                    product::over(&targets, checked_root::over(xs).into_view().gather(links));
                if skips { call.skip_self() } else { call }
            };
            call(&xs).sum()?.to_vec()?;
            assert_eq!(
                call(&xs).grad_sources(1.0)?.to_vec()?,
                [0.0, 4.0 * share, 0.0, 18.0 * share]
            );
            let (_, slopes) = value_and_grad(&xs, |xs| {
                let call =
                    product::over(&targets, checked_root::over(xs).into_view().gather(links));
                if skips { call.skip_self() } else { call }.sum()?.sum()
            })?;
            assert_eq!(slopes.to_vec()?, [0.0, share, 0.0, 3.0 * share]);
        }
    }
    Ok(())
}

#[test]
fn a_source_that_no_list_holds_gives_no_nan() -> Result<()> {
    for device in with_one_emulator() {
        let (targets, scale) = (device.upload(&[1.0, 2.0])?, device.filled([], 1.0)?);
        let xs = device.upload(&[-1.0, 4.0, f64::NAN, 16.0])?;
        let links = device.upload_ragged(&[vec![1u32, 3], vec![3]])?;
        let (_, (by_xs, by_scale)) = value_and_grad((&xs, &scale), |(xs, scale)| {
            product::over(&targets, scaled_root::over(xs, scale).into_view().gather(&links))
                .sum()?
                .sum()
        })?;
        assert_eq!((by_xs.to_vec()?, by_scale.item()?), (vec![0.0, 1.0, 0.0, 3.0], 52.0));

        let (_, second) = value_and_grad(&xs, |xs| {
            let roots = scaled_root::over(xs, 1.0).into_view();
            product::over(&targets, roots.gather(&links)).grad_sources(1.0)?.sum()
        })?;
        assert_eq!(second.to_vec()?, [0.0, 0.5, 0.0, 0.75]);
    }
    Ok(())
}

#[test]
fn a_source_that_no_list_holds_needs_no_position() -> Result<()> {
    #[pairwise]
    fn spring(at: Vec2<f64>, end: Vec2<f64>) -> f64 {
        at.distance_squared(end)
    }
    for device in with_one_emulator() {
        let targets = device.upload(&[Vec2::ZERO])?;
        let ends = device.upload(&[Vec2::splat(f64::NAN), Vec2::X])?;
        let links = device.upload_ragged(&[vec![1u32]])?;
        let call = || spring::over(&targets, ends.gather(&links)).within(2.0);
        assert_eq!(call().sum()?.item()?, 1.0);
        assert_eq!(call().grad_sources(1.0)?.to_vec()?, [Vec2::ZERO, Vec2::X * 2.0]);
    }
    Ok(())
}
