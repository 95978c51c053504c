//! A stencil's result, reduced or passed on as a view.

use tilefuse::prelude::*;
use tilefuse::{ErrorKind, IntoView, Result, explain};

use crate::support::{assert_fails, is_real, with_one_emulator};

#[stencil]
fn line(u: Window<f32, 1>) -> f32 {
    u[[-2]] * 0.3 + u[[1]] * u[[0]] + (u.cell()[0] + u.step()) as f32
}

#[stencil]
fn sheet(u: Window<Vec2, 2>, gain: f32) -> Vec2 {
    (u[[-1, 1]] - u[[1, -2]]) * gain + u[[0, 0]] / 3.0
}

#[stencil]
fn block(u: Window<f32, 3>) -> f32 {
    u[[-1, 1, 0]] - u[[1, 0, -1]] * u[[0, 0, 1]]
}

#[stencil]
fn looked_up(u: Window<u32, 1>, table: &[u32]) -> u32 {
    table[u[[1]] as usize]
}

#[pairwise]
fn gap(x: f32, y: f32) -> f32 {
    (x - y).abs()
}

/// Checks the view that `call` makes against its array, and counts it if it was fused.
fn check<'a, Item: Element, T: Element + PartialEq + std::fmt::Debug>(
    call: impl Fn() -> tilefuse::Stencil<'a, Item, T>,
) -> Result<usize> {
    let (found, report) = explain(|| call().into_view().to_vec());
    assert_eq!(found?, call().apply()?.to_vec()?, "{report}");
    Ok(report.to_string().matches("fused into").count())
}

#[test]
fn the_view_has_the_bits_of_apply() -> Result<()> {
    use Boundary::*;
    for device in with_one_emulator() {
        let wave = |k: usize| (1.7 * k as f32).sin();
        let row = device.from_fn([7], |[i]| wave(i))?;
        let grid = device.from_fn([4, 3], |[i, j]| Vec2::new(wave(3 * i + j), wave(i * j)))?;
        let cube = device.from_fn([2, 3, 2], |[i, j, k]| wave(9 * i + 3 * j + k))?;
        let stack = device.from_fn([2, 2, 1, 3], |[n, i, _, k]| wave(9 * n + 3 * i + k))?;
        let mut fused = 0;
        let all = [Periodic, Value(4.0), Clamp, MirrorAtFace, MirrorAtCell, Fixed(2), OddAtFace];
        for walls in &all[..if is_real(&device) { 7 } else { 2 }] {
            fused += check(|| line::over(&row).boundary(*walls).starting_at(5))?;
            fused += check(|| line::over(&cube).batched().boundary(*walls))?;
            fused += check(|| block::over(&cube).boundary(*walls))?;
            fused += check(|| block::over(&stack).batched().boundary(*walls))?;
        }
        let sides = [(Value(Vec2::X), Clamp), (MirrorAtFace, Value(Vec2::Y))];
        fused += check(|| sheet::over(&grid, 0.7).boundary(sides))?;
        fused += check(|| sheet::over(&grid, 0.7).boundary([Value(Vec2::X), Value(Vec2::Y)]))?;
        fused += check(|| line::over(line::over(&row).boundary(Clamp)).boundary(Periodic))?;
        assert!(fused >= 11, "{fused} on {device:?}");
    }
    Ok(())
}

#[test]
fn it_is_reduced_and_read_by_any_pattern() -> Result<()> {
    for device in with_one_emulator() {
        for len in [9, if is_real(&device) { 300_000 } else { 40 }] {
            let row = device.from_fn([len], |[i]| (1.7 * i as f32).sin())?;
            let call = || line::over(&row).boundary(Boundary::Periodic);
            let stored = call().apply()?;
            assert_eq!(call().argmax()?.item()?, stored.argmax()?.item()?);
            let (found, expected) = (call().sum()?.item()?, stored.sum()?.item()?);
            assert!((found - expected).abs() <= 2e-7 * expected.abs(), "{found} {expected}");
            assert_eq!((&row - call()).to_vec()?, (&row - &stored).to_vec()?);
            let nearest = gap::over(row.slice(..3), call().exact()).min()?;
            assert_eq!(
                nearest.to_vec()?,
                gap::over(row.slice(..3), call().exact().apply().as_ref().unwrap())
                    .min()?
                    .to_vec()?
            );
        }
    }
    Ok(())
}

#[test]
fn its_errors_are_those_of_apply() -> Result<()> {
    for device in with_one_emulator() {
        let (ids, table) = (device.upload(&[0, 0, 5])?, device.upload(&[1, 2])?);
        let call = || looked_up::over(&ids, &table);
        assert_fails(call().sum(), ErrorKind::InvalidArgument, "boundary");
        let first = call().boundary(Boundary::Clamp).into_view().slice(..1);
        assert_fails(first.to_vec(), ErrorKind::Trap, "cell [1]");
    }
    Ok(())
}
