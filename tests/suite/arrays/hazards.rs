//! The templates of these primitives on a real GPU, at sizes small enough for compute-sanitizer's racecheck.

use tilefuse::Result;
use tilefuse::prelude::*;

use super::scatter::cloud_in_cell;
use crate::support::cpu_and_gpu;

#[test]
fn scatters_scans_and_sorts_agree_with_the_cpu() -> Result<()> {
    #[elementwise]
    fn is_early(order: usize) -> bool {
        order < 1000
    }

    let run = |device: &Device| {
        let places =
            device.from_fn([5000], |[i]| Vec2::new((i % 47) as f32 + 0.5, (i * i % 50) as f32))?;
        let mut grids = Vec::new();
        for side in [3, 50, 300] {
            let mut grid = device.filled([side, side], (0.0, 0))?;
            cloud_in_cell::over(&places, side as i32).scatter_add(&mut grid)?;
            grids.push(grid.cumulative_sum()?.to_vec()?);
        }
        let keys = device.from_fn([5000], |[i]| (i * i % 1001) as f64)?;
        let kept = keys.cumulative_sum()?.filter(is_early::over(&keys.argsort()?))?;
        Result::Ok((grids, kept.to_vec()?))
    };
    let expected = run(&Device::cpu())?;
    cpu_and_gpu()[1..].iter().try_for_each(|gpu| run(gpu).map(|found| assert!(found == expected)))
}
