//! Stencils in slabs, which must give the bits of one device.

use std::ops::ControlFlow;

use tilefuse::prelude::*;
use tilefuse::{Cluster, ErrorKind, explain};

use crate::launch::on_ranks;
use crate::support::emulator::{self, Order};
use crate::{assert_alike, noise, rows, splits};

use Boundary::*;

/// It reaches further up than down, and knows where it is.
#[stencil]
fn drift(u: Window<f32, 2>, source: Window<f32, 2>, rate: f32) -> f32 {
    let place = (u.cell()[0] * 3 + u.shape()[0] + u.step()) as f32 * 1e-3;
    let edge = u.get([1, 0]).unwrap_or(0.5);
    0.3 * u[[-2, 0]] + 0.2 * u[[1, 1]] + rate * (u[[0, -1]] + edge) * source[[-1, 0]] + place
}

#[stencil]
fn relax(u: Window<f64, 3>, source: f64) -> f64 {
    let around = u[[-1, 0, 0]] + u[[1, 0, 0]] + u[[0, -1, 0]] + u[[0, 1, 0]];
    (around + u[[0, 0, -1]] + u[[0, 0, 1]] + source) / 6.0
}

#[elementwise]
fn affine(x: f32, by: f32) -> f32 {
    x * by + 0.1
}

fn grid(device: &Device, shape: [usize; 2], seed: u64) -> Array<f32> {
    let mut next = noise(seed);
    device.from_fn(shape, |_| next() as f32).unwrap()
}

fn compare_drift(
    cluster: &Cluster,
    device: &Device,
    len: usize,
    ends: (Boundary<f32>, Boundary<f32>),
) {
    let (start, source) = (grid(device, [len, 9], 1), grid(device, [len, 9], 2));
    let (sides, mut expected) = ([ends, (Value(2.0), Clamp)], start.try_clone().unwrap());
    let once = drift::over(&mut expected, affine::over(&source, 0.7), 0.2)
        .boundary(sides)
        .apply()
        .unwrap();
    drift::over(&mut expected, affine::over(&source, 0.7), 0.2)
        .boundary(sides)
        .starting_at(3)
        .steps(21)
        .unwrap();
    for mine in splits(cluster, len) {
        let (mut own, source) = (rows(&start, &mine), rows(&source, &mine));
        let call = drift::over(&mut own, affine::over(&source, 0.7), 0.2).boundary(sides);
        assert_alike(&call.across(cluster).apply().unwrap(), &rows(&once, &mine), 0.0);
        let call = drift::over(&mut own, affine::over(&source, 0.7), 0.2).boundary(sides);
        call.across(cluster).starting_at(3).steps(21).unwrap();
        assert_alike(&own, &rows(&expected, &mine), 0.0);
    }
}

#[test]
fn every_boundary_gives_the_same_bits_on_thick_and_thin_slabs() {
    on_ranks(|cluster| {
        let ends = [
            (Periodic, Periodic),
            (Clamp, MirrorAtFace),
            (MirrorAtCell, Value(-1.0)),
            (Fixed(2), Fixed(9)),
        ];
        for (ends, len) in ends.into_iter().flat_map(|ends| [0, 1, 4, 60].map(|len| (ends, len))) {
            compare_drift(cluster, cluster.device(), len, ends);
        }
    });
}

#[test]
fn ghost_cells_are_computed_only_at_the_whole_grids_walls() {
    on_ranks(|cluster| {
        for ends in [(GradientAtFace(0.5), OddAtCell), (OddAtFace, ValueAtFace(-1.0))] {
            [2, 4, 60]
                .into_iter()
                .for_each(|len| compare_drift(cluster, cluster.device(), len, ends));
        }
        let thin = rows(&grid(cluster.device(), [1, 9], 1), &cluster.share(1));
        let call = drift::over(&thin, &thin, 0.2).boundary(Clamp).boundary_of::<f32>(0, OddAtFace);
        assert_eq!(call.across(cluster).apply().unwrap_err().kind(), ErrorKind::Shape);
        if cluster.size() > 1 {
            let call = drift::over(&thin, &thin, 0.2).boundary(Clamp).staggered().across(cluster);
            assert!(call.apply().unwrap_err().to_string().contains("`staggered`"));
        }
    });
}

#[test]
fn each_window_meets_its_own_boundary_on_every_slab() {
    on_ranks(|cluster| {
        let (start, source) =
            (grid(cluster.device(), [20, 9], 1), grid(cluster.device(), [20, 9], 2));
        let sides = [(MirrorAtCell, Value(-1.0)), (Periodic, Periodic)];
        let own = [(Value(3.0), MirrorAtFace), (Value(4.0), Clamp)];
        let mut expected = start.try_clone().unwrap();
        drift::over(&mut expected, &source, 0.2)
            .boundary(sides)
            .boundary_of(1, own)
            .steps(9)
            .unwrap();
        for mine in splits(cluster, 20) {
            let (mut slab, source) = (rows(&start, &mine), rows(&source, &mine));
            let call = drift::over(&mut slab, &source, 0.2).boundary(sides).boundary_of(1, own);
            call.across(cluster).steps(9).unwrap();
            assert_alike(&slab, &rows(&expected, &mine), 0.0);
            let call = drift::over(&mut slab, &source, 0.2).boundary(Periodic).boundary_of(1, own);
            let refusal = call.across(cluster).steps(1).err().map(|error| error.kind());
            assert_eq!(refusal, (cluster.size() > 1).then_some(ErrorKind::Unsupported));
        }
    });
}

#[test]
fn halos_go_through_an_emulated_gpu() {
    on_ranks(|cluster| {
        if cluster.size() == 2
            && *cluster.device() == Device::cpu()
            && let Some(device) = emulator::start(Order::Forward, 0)
        {
            compare_drift(cluster, &device, 60, (Periodic, Periodic));
        }
    });
}

#[test]
fn fused_passes_on_a_large_grid_give_the_same_bits() {
    on_ranks(|cluster| {
        #[stencil]
        fn heat(u: Window<f32, 2>) -> f32 {
            0.2 * (u[[0, 0]] + u[[-1, 0]] + u[[1, 0]] + u[[0, -1]] + u[[0, 1]])
        }
        let len = if *cluster.device() == Device::cpu() { 150 } else { 5001 };
        for boundary in [Fixed(1), Periodic] {
            let (mut whole, mine) = (grid(cluster.device(), [len, len + 2], 3), cluster.share(len));
            let mut own = rows(&whole, &mine);
            heat::over(&mut whole).boundary(boundary).steps(29).unwrap();
            let (done, report) =
                explain(|| heat::over(&mut own).boundary(boundary).across(cluster).steps(29));
            done.unwrap();
            let is_fused = report.to_string().contains("halos of")
                && !report.to_string().contains("halos of 1 rows");
            assert_eq!(is_fused, cluster.size() > 1, "{report}");
            assert!(own.to_vec().unwrap() == rows(&whole, &mine).to_vec().unwrap());
        }
    });
}

#[test]
fn until_stops_at_the_same_step_on_all_ranks() {
    on_ranks(|cluster| {
        let device = cluster.device();
        let source = device
            .from_fn([17, 5, 6], |[z, y, x]| f64::from(u8::from([z, y, x] == [14, 2, 2])))
            .unwrap();
        for (tolerance, max, seed) in
            [(1e-6, 1000, 0.0), (0.0, 31, 0.0), (1.0, 0, 0.0), (1e-6, 1000, f64::NAN)]
        {
            let start = device
                .from_fn([17, 5, 6], |cell| if cell == [1, 2, 2] { seed } else { 0.0 })
                .unwrap();
            let mut whole = start.try_clone().unwrap();
            let expected =
                relax::over(&mut whole, &source).boundary(Fixed(1)).until(tolerance, max).unwrap();
            for mine in splits(cluster, 17) {
                let (mut own, source) = (rows(&start, &mine), rows(&source, &mine));
                let found = relax::over(&mut own, &source)
                    .boundary(Fixed(1))
                    .across(cluster)
                    .until(tolerance, max);
                assert_eq!(format!("{:?}", found.unwrap()), format!("{expected:?}"));
                assert_alike(&own, &rows(&whole, &mine), 0.0);
            }
        }
    });
}

#[test]
fn each_rank_records_its_own_cells() {
    on_ranks(|cluster| {
        #[stencil]
        fn shift(u: Window<i64, 1>) -> i64 {
            u[[-1]] * 3 + u.cell()[0] as i64
        }
        for mine in splits(cluster, 50) {
            let mut whole = cluster.device().from_fn([50], |[i]| i as i64).unwrap();
            let mut own = rows(&whole, &mine);
            let cells: Vec<_> = [49, 0, 20]
                .into_iter()
                .filter(|cell| mine.contains(cell))
                .map(|cell| [cell])
                .collect();
            let expected = shift::over(&mut whole).boundary(Periodic).record(19, &cells).unwrap();
            let found = shift::over(&mut own)
                .boundary(Periodic)
                .across(cluster)
                .record(19, &cells)
                .unwrap();
            assert_alike(&found, &expected, 0.0);
        }
    });
}

#[test]
fn a_halo_never_traps_and_a_trap_names_the_whole_grids_cell() {
    on_ranks(|cluster| {
        #[stencil]
        fn tick(u: Window<u32, 1>, limits: &[u32]) -> u32 {
            assert!(u[[-1]] == u[[1]] && u[[0]] < limits[u.cell()[0]]);
            u[[0]] + 1
        }
        #[stencil]
        fn is_next(u: Window<u32, 1>) -> bool {
            assert!(u[[1]] == u[[0]] + 1 || u.cell()[0] == 29);
            u[[-1]] < u[[0]]
        }
        let (device, mine) = (cluster.device(), cluster.share(30));
        let limits = device.from_fn([30], |[i]| if i == 22 || i == 25 { 12 } else { 99 }).unwrap();
        let mut own = device.filled([mine.len()], 0).unwrap();
        tick::over(&mut own, &limits).boundary(Clamp).across(cluster).steps(10).unwrap();
        let error =
            tick::over(&mut own, &limits).boundary(Clamp).across(cluster).steps(10).unwrap_err();
        assert!(
            error.kind() == ErrorKind::Trap && error.to_string().contains("cell [22] in step 2"),
            "{error}"
        );
        assert!(error.to_string().ends_with("before step 2"), "{error}");
        assert_eq!(own.to_vec().unwrap(), vec![12; mine.len()]);
        // The failing step is checked, the last, or neither, and some shares are empty.
        for (mine, max) in splits(cluster, 30).into_iter().zip([13, 30].into_iter().cycle()) {
            let mut own = device.filled([mine.len()], 0).unwrap();
            let call = tick::over(&mut own, &limits).boundary(Clamp).across(cluster);
            assert_eq!(call.until(0.5, max).unwrap_err().kind(), ErrorKind::Trap);
            assert_eq!(own.to_vec().unwrap(), vec![12; mine.len()]);
        }

        let own = device.from_fn([mine.len()], |[i]| (mine.start + i) as u32).unwrap();
        let rising = is_next::over(&own).boundary(Clamp).across(cluster).apply().unwrap();
        assert_eq!(rising.to_vec().unwrap(), mine.map(|i| i > 0).collect::<Vec<_>>());
    });
}

#[test]
fn one_rank_cancels_and_all_stop_on_the_same_step() {
    on_ranks(|cluster| {
        #[stencil]
        fn count(u: Window<u64, 1>) -> u64 {
            u[[-1]].max(u[[1]]) + 1
        }
        let mut own = cluster.device().filled([40], 0).unwrap();
        let is_last = cluster.rank() + 1 == cluster.size();
        let report = |_| if is_last { ControlFlow::Break(()) } else { ControlFlow::Continue(()) };
        let call = count::over(&mut own).boundary(Periodic).across(cluster).progress(report);
        let error = call.steps(1 << 40).unwrap_err();
        let taken = own.to_vec().unwrap()[0];
        assert_eq!((error.kind(), own.to_vec().unwrap()), (ErrorKind::Cancelled, vec![taken; 40]));
        assert!(error.to_string().contains(&format!("after {taken} steps")), "{error}");
    });
}
