//! Operators on arrays and views, and `broadcast`.

use std::ops::Add;

use tilefuse::prelude::*;
use tilefuse::{ErrorKind, Result};

use super::{assert_fails, quotient};
use crate::support::{cpu_and_gpu, with_one_emulator};

#[test]
fn operators_make_views_of_one_kernel() -> Result<()> {
    for device in with_one_emulator() {
        let (xs, ys) = (device.upload(&[1.0_f32, 2.0, 4.0])?, device.upload(&[3.0, 5.0, 6.0])?);
        let (total, doubled) = (xs.sum()?, 2.0 * &xs);
        let all = -(&doubled + &ys) / 4.0 - (1.0 - &xs) * &total + &ys / doubled;
        let (found, report) = tilefuse::explain(|| all.to_vec());
        assert_eq!(found?, [0.25, 6.0, 18.25]);
        assert_eq!(report.kernels.len(), usize::from(device.is_gpu()), "{report}");
    }
    Ok(())
}

#[test]
fn items_of_different_types_combine_as_in_rust() -> Result<()> {
    #[derive(Clone, Copy, Debug, PartialEq, Element)]
    struct Tally(u32, f32);

    #[device]
    impl Add for Tally {
        type Output = Self;

        fn add(self, other: Self) -> Self {
            Self(self.0 + other.0, self.1.max(other.1))
        }
    }

    for device in cpu_and_gpu() {
        let (places, masses) =
            (device.upload(&[Vec2::X, Vec2::Y])?, device.upload(&[2.0_f32, 3.0])?);
        let moments = &places * &masses + Vec2::ONE * &masses - 0.5 * &places;
        assert_eq!(moments.to_vec()?, [Vec2::new(3.5, 2.0), Vec2::new(3.0, 5.5)]);
        let turned = Complex::new(0.0_f32, 1.0) * &masses;
        assert_eq!((&turned * &turned).sum()?.item()?, Complex::new(-13.0, 0.0));
        let tallies = device.upload(&[Tally(1, 0.5), Tally(2, 4.0)])?;
        assert_eq!((&tallies + Tally(1, 1.0)).to_vec()?, [Tally(2, 1.0), Tally(3, 4.0)]);
        let numbers = device.upload(&[12, 7])?;
        assert_eq!(
            (-quotient::over(&numbers, 2) + quotient::over(14, &numbers)).to_vec()?,
            [-5, -1]
        );
    }
    Ok(())
}

#[test]
fn a_mistake_in_arithmetic_is_the_error_of_the_call() -> Result<()> {
    let device = Device::best()?;
    let (two, three) = (device.upload(&[1, 0])?, device.upload(&[1, 2, 3])?);
    assert_fails(
        (&two + &three + 1).sum(),
        ErrorKind::Shape,
        "has the shape [3], but `left` has [2]",
    );
    let (quotients, line) = (6_i32 / &two, line!());
    assert_fails(
        quotients.to_vec(),
        ErrorKind::Trap,
        &format!("{}:{line}, first for item 1", file!()),
    );
    let long = |terms| (0..terms).fold(&two * 1, |sum, _| sum + 1);
    assert_eq!(long(250).to_vec()?, [251, 250]);
    assert_fails(long(10_000).to_vec(), ErrorKind::Unsupported, "`to_array`");
    assert_fails(
        (0..60).fold(&two * 1, |x, _| &x + &x).to_vec(),
        ErrorKind::Unsupported,
        "`to_array`",
    );
    Ok(())
}

#[test]
fn any_view_can_be_stored() -> Result<()> {
    for device in cpu_and_gpu() {
        let grid = device.from_fn([2, 3], |[i, j]| 10 * i + j)?;
        let part = zip((grid.slice((1.., 1..)), indices([1, 2]))).to_array()?;
        assert_eq!((part.shape(), part.to_vec()?), (&[1, 2][..], vec![(11, [0, 0]), (12, [0, 1])]));
        assert!(grid.slice((..0, ..)).to_vec()?.is_empty());
        assert_eq!(*indices([2]).on(&device).to_array()?.device(), device);
    }
    Ok(())
}

#[test]
fn broadcasting_follows_numpy() -> Result<()> {
    for device in with_one_emulator() {
        let block = device.from_fn([2, 1, 3], |[i, _, k]| 10 * i + k)?;
        let expected = device.from_fn([2, 2, 4, 3], |[_, i, _, k]| 10 * i + k)?;
        assert_eq!(block.broadcast([2, 2, 4, 3]).to_vec()?, expected.to_vec()?);
        let part = block.slice((1.., .., 1..)).broadcast([3, 2, 2]).slice((1.., ..1, ..));
        assert_eq!(part.to_vec()?, [11, 12, 11, 12]);
        assert_eq!(block.sum()?.broadcast([2]).to_vec()?, [36, 36]);
        assert!(block.broadcast([2, 0, 3]).to_vec()?.is_empty());
        for wrong in [&[2, 2, 2][..], &[1, 3], &[1, 1, 3]] {
            assert_fails(block.broadcast(wrong).to_vec(), ErrorKind::Shape, "cannot be broadcast");
        }
    }
    Ok(())
}

#[test]
fn every_pattern_reads_a_broadcast() -> Result<()> {
    #[stencil]
    fn rise(u: Window<f32, 2>, rate: f32) -> f32 {
        (u[[1, 1]] - u[[0, 0]]) * rate
    }

    #[pairwise]
    fn dot(a: &[f32], (b, weight): (&[f32], f32)) -> f32 {
        weight * a.iter().zip(b).map(|(a, b)| a * b).sum::<f32>()
    }

    for device in cpu_and_gpu() {
        let (row, column) =
            (device.upload(&[1.0, 4.0])?, device.upload(&[2.0, 3.0])?.reshape([2, 1])?);
        let rises = rise::over(row.broadcast([2, 2]), column.broadcast([2, 2]))
            .boundary(Boundary::Periodic);
        assert_eq!(rises.apply()?.to_vec()?, [6.0, -6.0, 9.0, -9.0]);
        let sources = zip((row.rows().broadcast([2, 2]), column.broadcast([2, 2])));
        assert_eq!(dot::over(row.rows().broadcast([3]), sources).sum()?.to_vec()?, [170.0; 3]);
    }
    Ok(())
}
