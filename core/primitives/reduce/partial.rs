//! Merges the states that a reduction has left for several blocks of sources, and finishes them.

use crate::cluster::{Facts, Ranks};
use crate::element::{Flat, Layout};
use crate::exec::Executor;
use crate::ir::Function;
use crate::ir::passes::FloatMode;
use crate::loops::Pass;
use crate::loops::columns::WideColumns;
use crate::memo::memo;
use crate::primitives::map::stored;
use crate::reduce::Request;
use crate::storage::Storage;
use crate::trace::{Kernel, Parameter};
use crate::view::kernel_builder::KernelBuilder;
use crate::view::{Kind, Node};
use crate::{Device, Error, Result, elementwise};

/// How many bins of a histogram go in one message to all ranks.
const BINS_AT_ONCE: usize = 1 << 14;

/// The state of the blocks so far. That of a histogram is its counts.
pub(crate) struct Partial {
    kernels: &'static Kernels,
    state: Option<Storage>,
}

/// Elementwise kernels over states.
struct Kernels {
    layout: Layout,
    merge: Kernel,
    /// A histogram has none.
    finish: Option<Kernel>,
}

/// What all ranks must agree on, for any reduction.
pub(crate) fn facts(kernel: Kernel, request: &Request, mode: FloatMode) -> Facts {
    let settings: Vec<_> = request.settings.iter().map(|setting| setting.bits()).collect();
    Facts::of_call(kernel, request.reducer.name())
        .hash("the reduction's settings", (request.reducer.fingerprint(), settings, request.bins))
        .show("`exact`", mode == FloatMode::Exact)
}

#[elementwise]
fn add_counts(a: u64, b: u64) -> u64 {
    a + b
}

impl Partial {
    /// For the terms of `kernel` with so many `sources`.
    pub(crate) fn new(
        kernel: Kernel,
        (pass, sources): (Pass, usize),
        mode: FloatMode,
    ) -> Result<Self> {
        let reducer = pass.request.reducer.for_ids_under(Some(sources));
        let wide = WideColumns::of(kernel, &reducer).filter(|_| !pass.is_whole);
        let term = wide.map_or_else(|| kernel.output(), |wide| wide.narrowed);
        let kernels = memo((reducer, term, mode), |(reducer, term, mode)| {
            let reduction = reducer.build(kernel.name(), term, *mode)?;
            if reduction.is_histogram {
                let merge = add_counts::__kernel();
                return Ok(Kernels { layout: u64::__layout(), merge, finish: None });
            }
            let layout = reduction.state();
            let merge = over_states("merge", &layout, 2, &reduction.merge, layout.clone())?;
            let finish = over_states("finish", &layout, 1, &reduction.finish, reduction.output)?;
            Ok(Kernels { layout, merge, finish: Some(finish) })
        })?;
        Ok(Self { kernels, state: None })
    }

    pub(crate) fn is_histogram(&self) -> bool {
        self.kernels.finish.is_none()
    }

    pub(crate) fn add(&mut self, block: Storage) -> Result<()> {
        self.state = Some(match self.state.take() {
            Some(before) => apply(self.kernels.merge, &[&before, &block])?,
            None => block,
        });
        Ok(())
    }

    pub(crate) fn finish(mut self) -> Result<Storage> {
        let state = self.take()?;
        match self.kernels.finish {
            Some(finish) => apply(finish, &[&state]),
            None => Ok(state),
        }
    }

    /// Merges the states of all ranks in rank order, and finishes that. Each rank does so on its CPU,
    /// so all get the same bits.
    pub(crate) fn finish_with_all(mut self, ranks: &Ranks, device: &Device) -> Result<Storage> {
        let (own, kernels, cpu) = (self.take()?, self.kernels, Device::cpu());
        let output = kernels.finish.as_ref().map_or_else(u64::__layout, Kernel::output);
        let mut result = Storage::allocate(device, own.shape(), output.bytes())?;
        for start in (0..own.len()).step_by(BINS_AT_ONCE) {
            let items = start..own.len().min(start + BINS_AT_ONCE);
            let mut all = Self { kernels, state: None };
            for bytes in ranks.gather(&own.to_bytes(items.clone(), &kernels.layout)?)? {
                all.add(Storage::from_bytes(&cpu, &[items.len()], &kernels.layout, &bytes)?)?;
            }
            let bytes = all.finish()?.to_bytes(0..items.len(), &output)?;
            result.write_bytes(items, &output, &bytes)?;
        }
        Ok(result)
    }

    /// The state, not finished.
    pub(crate) fn take(&mut self) -> Result<Storage> {
        self.state.take().ok_or_else(|| Error::internal("a reduction had no block"))
    }
}

fn over_states(
    name: &'static str,
    state: &Layout,
    count: usize,
    function: &Function,
    output: Layout,
) -> Result<Kernel> {
    let (mut derived, parameter) =
        (KernelBuilder::default(), Parameter::of_layout("state", state.clone()));
    let scalars: Vec<_> = (0..count).flat_map(|_| derived.take(&parameter).scalars).collect();
    let results = derived.builder.call(function, &scalars);
    derived.finish(name, output, results, Vec::new())
}

/// It is exact, so that no pass undoes a compensated sum.
fn apply(kernel: Kernel, states: &[&Storage]) -> Result<Storage> {
    let arguments = states.iter().map(|state| Node::array(state)).collect();
    let map = Kind::Map { kernel, mode: FloatMode::Exact, arguments };
    stored(Node::new(states[0].shape(), map), Executor::QUIET)
}
