//! Running out of memory, or past the range of a size, is an error that harms nothing.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use tilefuse::__testing::{Driver, LaunchConfig, Loaded, Rows, device_with_driver, statistics};
use tilefuse::prelude::*;
use tilefuse::{ErrorKind, Result};

use super::kernels::LIGHT;
use super::patterns::{ALL, Ask, Pattern};
use crate::runtime::gpus::on_paper;
use crate::support::emulator::{Emulator, LIMITS, Server, build_server};
use crate::support::{cpu_and_gpu, gpus, is_real};

/// Another driver, which refuses the allocation that takes `countdown` to 0.
struct Failing<D> {
    inner: D,
    countdown: Arc<AtomicUsize>,
}

macro_rules! forward {
    ($($name:ident($($argument:ident: $type:ty),*) -> $result:ty;)*) => {
        $(fn $name(&self, $($argument: $type),*) -> Result<$result> {
            self.inner.$name($($argument),*)
        })*
    };
}

impl<D: Driver> Driver for Failing<D> {
    fn allocate(&self, bytes: usize) -> Result<Option<u64>> {
        let before = self.countdown.load(Ordering::Relaxed);
        self.countdown.store(before.saturating_sub(1), Ordering::Relaxed);
        if before == 1 { Ok(None) } else { self.inner.allocate(bytes) }
    }

    forward! {
        free(address: u64) -> ();
        write(rows: Rows, bytes: &[u8]) -> ();
        read(rows: Rows, bytes: &mut [u8]) -> ();
        copy(to: u64, from: u64, bytes: usize) -> ();
        load(name: &str, source: &str, entries: &[&str]) -> Loaded;
        launch(function: u64, launch: LaunchConfig, arguments: &[u64]) -> ();
        blocks_per_sm(function: u64, launch: LaunchConfig) -> u32;
        launch_cooperative(function: u64, launch: LaunchConfig, arguments: &[u64]) -> bool;
        synchronize() -> ();
    }
}

#[test]
fn any_allocation_of_any_pattern_may_fail() {
    if gpus().iter().all(is_real) {
        return;
    }
    let server = Server::start(&build_server().unwrap(), "forward").unwrap();
    let inner = Emulator { server: server.into(), is_crowded: false };
    let countdown = Arc::new(AtomicUsize::new(0));
    let failing = Failing { inner, countdown: Arc::clone(&countdown) };
    let device = device_with_driver("emulator", LIMITS, 0, failing);
    let mut has_done_without = false;
    for pattern in ALL {
        let expected = pattern.scene::<LIGHT>(&device, 0).run(pattern, Ask::Results).unwrap();
        let mut scene = pattern.scene::<LIGHT>(&device, 0);
        let before = (scene.points.to_vec().unwrap(), scene.sources.to_vec().unwrap());
        let held = statistics(&device).held_bytes;
        for allocation in 1.. {
            countdown.store(allocation, Ordering::Relaxed);
            let outcome = scene.run(pattern, Ask::Results);
            if countdown.swap(0, Ordering::Relaxed) > 0 {
                assert!(allocation > 1 && outcome.unwrap() == expected, "{pattern:?}");
                break;
            }
            let what = format!("allocation {allocation} of {pattern:?}");
            // With no room to stage its results, an update checks its items first.
            if let (Pattern::Update, Ok(found)) = (pattern, &outcome) {
                assert_eq!(*found, expected, "{what}");
                scene.points.write(&before.0).unwrap();
                has_done_without = true;
                continue;
            }
            assert_eq!(outcome.expect_err(&what).kind(), ErrorKind::OutOfMemory, "{what}");
            let after = (scene.points.to_vec().unwrap(), scene.sources.to_vec().unwrap());
            // Lists keep their plan for the next call.
            let is_freed = pattern == Pattern::Lists || statistics(&device).held_bytes == held;
            assert!(after == before && is_freed, "{what}");
        }
        drop(scene);
        assert_eq!(statistics(&device).held_bytes, 0, "{pattern:?}");
    }
    assert!(has_done_without);
}

#[pairwise]
fn apart([target]: [usize; 1], [source]: [usize; 1]) -> f32 {
    target as f32 - source as f32
}

#[pairwise]
fn pull(target: Vec2, source: Vec2) -> f32 {
    1.0 / (1.0 + target.distance(source))
}

#[elementwise]
fn on_a_line([index]: [usize; 1]) -> Vec2 {
    Vec2::new(index as f32, 0.0)
}

#[stencil]
fn shifted(window: Window<Vec2, 1>) -> Vec2 {
    window[[1]] + Vec2::splat(1.0)
}

#[integrand]
fn scaled(x: f32, [index]: [usize; 1]) -> f32 {
    x * index as f32
}

/// Views take no memory, so they can be far longer than any array.
#[test]
fn a_vast_call_is_refused_or_starts_and_can_be_cancelled() {
    use ErrorKind::{Cancelled, InvalidArgument, OutOfMemory, Unsupported};
    let stop = |_| ControlFlow::Break(());
    for device in cpu_and_gpu().into_iter().chain(on_paper()) {
        let is_real_gpu = device != Device::cpu() && is_real(&device);
        let numbers = |len: usize| indices([len]).on(&device);
        let line = |len: usize| on_a_line::over(numbers(len));
        let mut grid = device.filled([40], Vec2::ZERO).unwrap();
        for vast in [1 << 46, (1 << 62) + 1, usize::MAX] {
            // A GPU cannot stop within a group of sources, and has room for only so many groups.
            let long = if is_real_gpu { 1 << 38 } else { vast };
            let check = |what: &str, outcome: Result<()>, kinds: &[ErrorKind]| {
                let what = format!("{what} of {vast} on {device:?}");
                let error = outcome.expect_err(&what);
                assert!(kinds.contains(&error.kind()), "{what}: {error:?}");
            };
            let refused = |what, outcome| check(what, outcome, &[OutOfMemory]);
            let either = |what, outcome| check(what, outcome, &[OutOfMemory, Cancelled]);
            let pairs =
                |targets, sources| apart::over(numbers(targets), numbers(sources)).progress(stop);
            refused("targets", pairs(vast, 2).sum().map(drop));
            refused("no sources", pairs(vast, 0).sum().map(drop));
            either("sources", pairs(2, long).sum().map(drop));
            either("counted targets", pairs(vast, 2).histogram(0.0..1.0, 2).map(drop));
            either("counted pairs", pairs(vast, long).histogram(0.0..1.0, 2).map(drop));
            check("bins", pairs(2, 2).histogram(0.0..1.0, vast).map(drop), &[InvalidArgument]);
            let in_batches = |targets, sources| {
                let batches = Batches::new([0, targets], [0, sources])?;
                let call = apart::over(numbers(targets), numbers(sources).in_batches(&batches));
                call.progress(stop).histogram(0.0..1.0, 2).map(drop)
            };
            refused("lists", in_batches(vast, 1));
            // A list is cut into at most a million tasks, which here would each take long.
            either("a list", in_batches(1, if vast == 1 << 46 { 1 << 36 } else { long }));
            let near = pull::over(line(2), line(vast)).within(1.0).sum().map(drop);
            check("cells", near, &[OutOfMemory, Unsupported, InvalidArgument]);
            check(
                "a tree",
                pull::over(line(2), line(vast)).tree(1e-2).sum().map(drop),
                &[Unsupported],
            );
            refused("items", line(vast).apply().map(drop));
            either("a whole view", line(long).progress(stop).sum().map(drop));
            refused("a product", product((line(vast), line(vast))).sum().map(drop));
            refused("cells", shifted::over(line(vast)).boundary(Boundary::Clamp).apply().map(drop));
            refused(
                "integrals",
                scaled::over(0.0, 1.0, numbers(vast)).integrate(&device).map(drop),
            );
            // The host learns from a kernel how many points come next.
            if is_real(&device) {
                let call = scaled::over(0.0, 1.0, [1]).rule(Rule::Midpoint(long)).progress(stop);
                check("points", call.integrate(&device).map(drop), &[InvalidArgument, Cancelled]);
            }

            let before = grid.to_vec().unwrap();
            let call = shifted::over(&mut grid).boundary(Boundary::Clamp);
            refused("a record", call.record(vast, &[[0], [1]]).map(drop));
            assert_eq!(grid.to_vec().unwrap(), before);
            let call = shifted::over(&mut grid).boundary(Boundary::Clamp).progress(stop);
            check("steps", call.starting_at(vast).steps(vast), &[Cancelled]);
            let call = shifted::over(&mut grid).boundary(Boundary::Clamp).progress(stop);
            check("checks", call.until(0.0, vast).map(drop), &[Cancelled]);

            // A GPU's schedules are worked out without one.
            for (targets, sources) in [(vast, 2), (2, vast), (vast, vast)] {
                let source = pairs(targets, sources).cuda_source().map(drop);
                assert!(source.err().is_none_or(|error| error.kind() == OutOfMemory));
            }
            let source = scaled::over(0.0, 1.0, numbers(vast)).cuda_source().map(drop);
            assert!(source.err().is_none_or(|error| error.kind() == OutOfMemory));
        }
    }
}
