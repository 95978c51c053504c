//! Every template on a real GPU, at sizes small enough for compute-sanitizer's racecheck.

use tilefuse::__testing::{tree_sum, with_group_size};
use tilefuse::prelude::*;

use super::assert_close;
use super::kernels::LIGHT;
use super::patterns::Pattern::{self, *};
use super::patterns::{ALL, Ask, GPU};
use crate::support::cpu_and_gpu;

/// A test for each name, so that a sanitizer can take them side by side. `stencil::hazards` has more.
macro_rules! groups {
    ($($name:ident: $patterns:pat,)*) => {$(
        #[test]
        fn $name() {
            agree_with_the_cpu(|pattern| matches!(pattern, $patterns));
        }
    )*};
}

groups! {
    all_pairs: Pairs(_) | Columns | WholeArray,
    each_pair_once: Symmetric,
    nest: Nest,
    lists_and_cells: Lists | Cells(_),
    tree: Tree(_),
    items_and_stencils: Apply | Update | StencilApply | Steps(_) | Until | Record,
    thread_groups_of_lanes: Integral(_, Some(..256)),
    thread_groups_of_blocks: Integral(_, Some(256)),
    whole_gpu: Integral(_, GPU),
}

fn agree_with_the_cpu(is_chosen: fn(&Pattern) -> bool) {
    for device in &cpu_and_gpu()[1..] {
        for pattern in ALL.into_iter().filter(is_chosen) {
            let [found, expected] = [device, &Device::cpu()].map(|device| {
                pattern.scene::<LIGHT>(device, 0).run(pattern, Ask::Results).unwrap()
            });
            assert_close(&found, &expected, &format!("{pattern:?}"));
        }
    }
}

/// Bins in shared memory, and lists that are cut into parts.
#[test]
fn histograms_and_long_lists_agree_with_the_cpu() {
    #[pairwise]
    fn apart(a: Vec2, b: Vec2) -> f32 {
        a.distance(b)
    }
    let run = |device: &Device| {
        let points = device.from_fn([300], |[i]| Vec2::new((i / 17) as f32, (i % 17) as f32));
        let points = points.unwrap();
        let pairs = || apart::over(&points, &points);
        let counts = [pairs(), pairs().within(2.5)]
            .map(|call| call.histogram(0.01..8.01, 16).unwrap().to_vec().unwrap());
        let lists = [9000, 0, 3, 70].map(|len| vec![Vec2::new(1.0, 2.0); len]);
        let (targets, lists) = (points.slice(..4), device.upload_ragged(&lists).unwrap());
        (counts, apart::over(targets, &lists).sum().unwrap().to_vec().unwrap())
    };
    for device in &cpu_and_gpu()[1..] {
        let (found, expected) = (run(device), run(&Device::cpu()));
        assert_eq!(found.0, expected.0);
        assert_close(&found.1, &expected.1, "lists");
    }
}

/// A tree whose channels are scaled, and an update that is checked before it is written.
#[test]
fn unlike_fields_and_checked_updates_agree_with_the_cpu() {
    #[pairwise]
    fn unlike(a: Vec2, b: Vec2) -> [f32; 2] {
        [a.distance(b), 1e-9 * a.distance_squared(b)]
    }
    #[elementwise]
    fn scaled(sums: [f32; 2], key: usize, scales: &[f32]) -> [f32; 2] {
        [sums[0], sums[1] * scales[key]]
    }
    let run = |device: &Device| {
        let points = device.from_fn([300], |[i]| Vec2::new((i / 17) as f32, (i % 17) as f32))?;
        let (mut sums, _) = tree_sum(unlike::over(&points, &points).tree(1e-5), true)?;
        scaled::over(sums.slice_mut(..), 0, &device.upload(&[1e8])?).update()?;
        sums.to_vec().map(|sums| sums.concat())
    };
    let expected = run(&Device::cpu()).unwrap();
    for device in &cpu_and_gpu()[1..] {
        assert_close(&run(device).unwrap(), &expected, "unlike fields");
    }
}

/// Boxes that plead with their neighbours, and an integral that is deferred since its tail overflows.
#[test]
fn audited_and_deferred_integrals_are_right() {
    #[integrand]
    fn bump([x, y]: [f32; 2], rate: f32) -> f32 {
        let square = (x - 1.3).powi(2) + (y - 0.1).powi(2);
        (rate * square).exp() * (-(rate + 8.0) * square).exp()
    }
    let run = |device: &Device, group_size| {
        let rates = device.upload(&[0.0, 1.0]).unwrap();
        let call = bump::over([-16.0; 2], [16.0; 2], &rates).rel_tol(1e-3);
        with_group_size(call, group_size).integrate(device).unwrap().to_vec().unwrap()
    };
    for device in cpu_and_gpu() {
        for found in [4, 256, u32::MAX].into_iter().flat_map(|group_size| run(&device, group_size))
        {
            let is_right = (8.0 * found.value / std::f32::consts::PI - 1.0).abs() < 1e-3;
            assert!(found.status == Status::Converged && is_right, "{found:?}");
        }
    }
}
