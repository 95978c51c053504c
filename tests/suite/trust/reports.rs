//! `explain` names the schedule and the kernels of every pattern.

use tilefuse::prelude::*;
use tilefuse::{KernelReport, explain};

use super::each_kind_of_device;
use super::kernels::LIGHT;
use super::patterns::{ALL, Ask, Pattern};
use crate::support::{emulators, is_real};

#[test]
fn each_pattern_tells_its_schedule_and_its_kernels_by_the_rust_name() {
    for device in each_kind_of_device() {
        for pattern in ALL {
            let mut scene = pattern.scene::<LIGHT>(&device, 0);
            let (outcome, report) = explain(|| scene.run(pattern, Ask::Results));
            let (name, spelled) = match pattern {
                Pattern::Integral(..) => ("Σ", "u3a3"),
                Pattern::Columns => ("struct", "struct"),
                Pattern::WholeArray | Pattern::Apply | Pattern::Update => ("float", "float"),
                Pattern::StencilApply => ("__global__", "global"),
                _ if pattern.is_in_place() => ("__global__", "global"),
                _ => ("threadIdx", "threadIdx"),
            };
            let what = format!("{pattern:?} on {device:?}:\n{report}");
            let has_schedule =
                report.schedules.iter().any(|line| line.starts_with(&format!("`{name}`")));
            assert!(outcome.is_ok() && has_schedule, "{what}");
            let own = report.kernels.iter().find(|kernel| kernel.name.contains(spelled));
            assert_eq!(own.is_some(), device != Device::cpu(), "{what}");
            assert!(own.is_none_or(|own| own.registers > 0 || !is_real(&device)), "{what}");
        }
    }
}

#[test]
fn reports_nest_and_keep_to_their_thread() {
    let run =
        |pattern: Pattern| pattern.scene::<LIGHT>(&Device::cpu(), 0).run(pattern, Ask::Results);
    let ((_, inner), outer) = explain(|| {
        run(Pattern::Apply).unwrap();
        std::thread::scope(|scope| drop(scope.spawn(|| run(Pattern::Lists))));
        explain(|| [(); 2].map(|()| run(Pattern::Until)))
    });
    assert_eq!((outer.schedules.len(), &outer.schedules[1..]), (2, &inner.schedules[..]));
}

#[test]
fn each_pattern_makes_the_launches_of_its_snapshot() {
    let Some(device) = emulators().into_iter().next() else { return };
    let mut text = String::new();
    for pattern in ALL {
        let mut scene = pattern.scene::<LIGHT>(&device, 0);
        let (outcome, report) = explain(|| scene.run(pattern, Ask::Results));
        outcome.unwrap();
        text += &format!("{pattern:?}\n");
        for KernelReport { name, launches, blocks, threads, .. } in report.kernels {
            text += &format!("  {name}: {launches} of up to {blocks} blocks of {threads}\n");
        }
    }
    insta::assert_snapshot!("launches", text);
}
