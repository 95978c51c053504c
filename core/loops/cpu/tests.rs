//! The driver on stages built by hand, at sizes on both sides of each of its cuts.

use std::cell::{Cell, RefCell};
use std::ops::ControlFlow;

use super::dense::Choices;
use super::programs::Lanes;
use super::units::Units;
use crate::cpu::tests::function;
use crate::element::Layout;
use crate::exec::Options;
use crate::ir::Scalar::{F32, U8, U32, U64};
use crate::ir::{Binary, Compare, Constant, Function, Math, TrapSite};
use crate::loops::stages::{Stages, Trap};
use crate::reduce::{RUN, Reduction};
use crate::storage::Storage;
use crate::view::Inputs;
use crate::{Device, Error, ErrorKind, Result};

/// Stages whose targets and sources are their own indices.
fn on_indices(pair: Function, reduction: Reduction) -> Stages {
    let index = function(&[U64], |_, p| p.to_vec());
    let site = TrapSite { message: "test".into(), file: "test.rs", line: 1 };
    let traps = vec![site; pair.results.len() - reduction.identity.len()];
    let uniform = function(&[], |_, _| Vec::new());
    Stages {
        uniform,
        target: index.clone(),
        source: index,
        pair,
        reduction,
        traps,
        buffer_names: Vec::new(),
        row: None,
        register_tile: None,
        speculative: None,
        fast: None,
        cutoff_predicate: None,
    }
}

/// Sums `(target + 1) * source`, and finds the longest run between flushes. It traps at `traps`.
fn products(traps: &[(usize, usize)]) -> Stages {
    let pair = function(&[U64, U64, U64, U8, U8], |b, p| {
        let (one, step) = (b.index(1), b.integer(U8, 1));
        let factor = b.binary(Binary::Add, p[0], one);
        let (term, run) = (b.binary(Binary::Mul, factor, p[1]), b.binary(Binary::Add, p[3], step));
        let mut results =
            vec![b.binary(Binary::Add, p[2], term), run, b.binary(Binary::Max, p[4], run)];
        let mut fails = b.bool(false);
        for &(target, source) in traps {
            let [target, source] = [target, source].map(|index| b.index(index));
            let here = [b.compare(Compare::Eq, p[0], target), b.compare(Compare::Eq, p[1], source)];
            let here = b.binary(Binary::And, here[0], here[1]);
            fails = b.binary(Binary::Or, fails, here);
        }
        results.extend((!traps.is_empty()).then(|| b.cast(fails, U32)));
        results
    });
    let state = [U64, U8, U8];
    let reduction = Reduction {
        speculative_step: None,
        warm_up: Default::default(),
        step: Function::default(),
        output: Layout::NOTHING,
        flush_finite: None,
        is_histogram: false,
        identity: state.map(Constant::zero).into(),
        flush: function(&state, |b, p| vec![p[0], b.integer(U8, 0), p[2]]),
        merge: function(&[state, state].concat(), |b, p| {
            vec![b.binary(Binary::Add, p[0], p[3]), p[1], b.binary(Binary::Max, p[2], p[5])]
        }),
        finish: function(&state, |_, p| vec![p[2], p[0]]),
    };
    on_indices(pair, reduction)
}

/// A plain `f32` sum, whose bits show any change of order.
fn sines() -> Stages {
    let pair = function(&[U64, U64, F32], |b, p| {
        let mixed = b.binary(Binary::Xor, p[0], p[1]);
        let angle = b.cast(mixed, F32);
        let sine = b.math(Math::Sin, &[angle]);
        vec![b.binary(Binary::Add, p[2], sine)]
    });
    let same = function(&[F32], |_, p| p.to_vec());
    let merge = function(&[F32; 2], |b, p| vec![b.binary(Binary::Add, p[0], p[1])]);
    let identity = vec![Constant::zero(F32)];
    let (step, output) = (Function::default(), Layout::NOTHING);
    on_indices(
        pair,
        Reduction {
            speculative_step: None,
            warm_up: Default::default(),
            identity,
            step,
            flush: same.clone(),
            merge,
            finish: same,
            output,
            flush_finite: None,
            is_histogram: false,
        },
    )
}

/// The output's bytes, and the lowest trap.
fn run(
    stages: &Stages,
    (targets, sources): (usize, usize),
    skip_self: bool,
    options: Options,
) -> Result<(Vec<u8>, Option<Trap>)> {
    let (inputs, lowest) = (Inputs::new(Device::cpu()), Cell::new(None));
    let mut output = Storage::allocate(inputs.device(), &[targets], 9)?;
    output.host_mut().unwrap().fill(0xee);
    let on_trap = |trap| {
        lowest.set(Some(trap));
        Error::new(ErrorKind::Trap, "test")
    };
    let choices = Choices::new(stages)?;
    let plan = choices.plan(&inputs, [targets, sources], skip_self, &mut output, &on_trap)?;
    match options.execute(|exec| exec.run(plan)) {
        Err(error) if lowest.get().is_none() => Err(error),
        _ => Ok((output.host().unwrap().to_vec(), lowest.get())),
    }
}

const SIZES: [(usize, usize); 10] = [
    (1, 1),
    (1, 64),
    (64, 1),
    (63, 65),
    (65, 63),
    (129, 129),
    (5000, 3),
    (2, 4097),
    (120, 7001),
    (3, 400_001),
];

#[test]
fn the_sizes_reach_both_kinds_of_lanes_with_one_chunk_and_with_several() {
    let Choices([target_lanes, source_lanes]) = Choices::new(&products(&[])).unwrap();
    let kinds = SIZES.map(|(targets, sources)| {
        let grids = [&target_lanes, &source_lanes]
            .map(|programs| (programs, Units::new(programs, targets, sources)));
        let (programs, units) = grids.into_iter().min_by_key(|(_, units)| units.cost()).unwrap();
        (programs.lanes, units.chunks > 1)
    });
    for lanes in [Lanes::Targets, Lanes::Sources] {
        assert!(kinds.contains(&(lanes, false)) && kinds.contains(&(lanes, true)), "{kinds:?}");
    }
}

#[test]
fn every_pair_counts_once_and_runs_are_short() {
    for (size @ (targets, sources), skip_self) in
        SIZES.iter().flat_map(|&s| [(s, false), (s, true)])
    {
        let (bytes, trap) = run(&products(&[]), size, skip_self, Options::default()).unwrap();
        let (runs, sums) = bytes.split_at(bytes.len() / 9);
        let sums: Vec<_> = sums.as_chunks().0.iter().map(|&sum| u64::from_ne_bytes(sum)).collect();
        for target in 0..targets {
            let skipped = if skip_self && target < sources { target } else { 0 };
            let expected =
                (target as u64 + 1) * (sources as u64 * (sources as u64 - 1) / 2 - skipped as u64);
            assert_eq!(
                sums[target], expected,
                "target {target} of {size:?}, skipping: {skip_self}"
            );
            assert!(usize::from(runs[target]) <= RUN);
        }
        assert!(runs[targets..].iter().all(|&run| run == 0xee) && trap.is_none());
        assert!(sums[targets..].iter().all(|&sum| sum == 0xeeee_eeee_eeee_eeee));
    }
}

#[test]
fn the_lowest_trap_is_reported_and_a_skipped_pair_never_traps() {
    for size @ (targets, sources) in [(70, 70), (120, 7001), (3, 400_001), (3, 1000)] {
        let (target, source) = (targets - 2, sources - 3);
        let traps = [(target + 1, 0), (target, source + 2), (target, source), (0, 0)];
        let lowest =
            |skip_self| run(&products(&traps), size, skip_self, Options::default()).unwrap().1;
        assert_eq!(
            lowest(true),
            Some(Trap { target: target as u64, source: source as u64, site: 1 })
        );
        assert_eq!(lowest(false), Some(Trap { target: 0, source: 0, site: 1 }));
    }
}

#[test]
fn the_number_of_threads_changes_no_bit() {
    for size in [(120, 9000), (2, 300_000), (3000, 100)] {
        let [one, several] = [1, 5].map(|threads| {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            pool.install(|| run(&sines(), size, false, Options::default()).unwrap().0)
        });
        assert_eq!(one, several);
    }
}

#[test]
fn progress_ends_at_one_and_can_cancel_a_call_of_any_size() {
    let fractions = RefCell::new(Vec::new());
    let record = |outcome| {
        let fractions = &fractions;
        let callback = move |fraction| {
            fractions.borrow_mut().push(fraction);
            outcome
        };
        Options { progress: Some(Box::new(callback)), ..Options::default() }
    };
    run(&sines(), (100, 100), false, record(ControlFlow::Continue(()))).unwrap();
    assert_eq!(fractions.take().last(), Some(&1.0));
    for size in [(1, 1 << 45), (1 << 16, 1 << 33)] {
        let error = run(&sines(), size, false, record(ControlFlow::Break(()))).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Cancelled);
        assert!(matches!(fractions.take()[..], [fraction] if fraction < 1e-3));
    }
}
