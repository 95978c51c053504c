//! Merges the states that a reduction has left for several blocks of sources, and finishes them.

use std::sync::{Arc, LazyLock};

use crate::cluster::Ranks;
use crate::element::{Flat, Layout};
use crate::ir::Function;
use crate::ir::passes::FloatMode;
use crate::map::stored;
use crate::memo::Memo;
use crate::reduce::Reducer;
use crate::storage::Storage;
use crate::trace::{Kernel, Parameter};
use crate::view::draft::Draft;
use crate::view::{Kind, Node};
use crate::{Device, Error, Result, elementwise};

/// How many bins of a histogram go in one message to all ranks.
const BINS_AT_ONCE: usize = 1 << 14;

/// The state of the blocks so far. That of a histogram is its counts.
pub(super) struct Partial {
    kernels: Arc<Kernels>,
    state: Option<Storage>,
}

/// Elementwise kernels over states.
struct Kernels {
    layout: Layout,
    merge: Kernel,
    /// A histogram has none.
    finish: Option<Kernel>,
}

#[elementwise]
fn add_counts(a: u64, b: u64) -> u64 {
    a + b
}

impl Partial {
    /// For the terms of `kernel`, which have the layout `term`.
    pub(super) fn new(
        kernel: Kernel,
        reducer: Reducer,
        term: Layout,
        mode: FloatMode,
    ) -> Result<Self> {
        static ALL: LazyLock<Memo<(Reducer, Layout, FloatMode), Kernels>> =
            LazyLock::new(Memo::default);
        let kernels = ALL.get((reducer, term, mode), |(reducer, term, mode)| {
            let reduction = reducer.build(kernel.name(), term, *mode)?;
            if reduction.is_histogram {
                return Ok(Arc::new(Kernels {
                    layout: u64::__layout(),
                    merge: add_counts::__kernel(),
                    finish: None,
                }));
            }
            let layout = reduction.state();
            let merge = over_states("merge", &layout, 2, &reduction.merge, layout.clone())?;
            let finish = over_states("finish", &layout, 1, &reduction.finish, reduction.output)?;
            Ok(Arc::new(Kernels { layout, merge, finish: Some(finish) }))
        })?;
        Ok(Self { kernels, state: None })
    }

    pub(super) fn is_histogram(&self) -> bool {
        self.kernels.finish.is_none()
    }

    pub(super) fn add(&mut self, block: Storage) -> Result<()> {
        self.state = Some(match self.state.take() {
            Some(before) => apply(self.kernels.merge, &[&before, &block])?,
            None => block,
        });
        Ok(())
    }

    pub(super) fn finish(mut self) -> Result<Storage> {
        let state = self.take()?;
        match self.kernels.finish {
            Some(finish) => apply(finish, &[&state]),
            None => Ok(state),
        }
    }

    /// Merges the states of all ranks in rank order, and finishes that. Each rank does so on its CPU,
    /// so all get the same bits.
    pub(super) fn finish_with_all(mut self, ranks: &Ranks, device: &Device) -> Result<Storage> {
        let (own, kernels, cpu) = (self.take()?, Arc::clone(&self.kernels), Device::cpu());
        let output = kernels.finish.as_ref().map_or_else(u64::__layout, Kernel::output);
        let mut result = Storage::allocate(device, own.shape(), output.bytes())?;
        for start in (0..own.len()).step_by(BINS_AT_ONCE) {
            let items = start..own.len().min(start + BINS_AT_ONCE);
            let mut all = Self { kernels: Arc::clone(&kernels), state: None };
            for bytes in ranks.gather(&own.to_bytes(items.clone(), &kernels.layout)?)? {
                all.add(Storage::from_bytes(&cpu, &[items.len()], &kernels.layout, &bytes)?)?;
            }
            let bytes = all.finish()?.to_bytes(0..items.len(), &output)?;
            result.write_bytes(items, &output, &bytes)?;
        }
        Ok(result)
    }

    fn take(&mut self) -> Result<Storage> {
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
    let (mut draft, parameter) = (Draft::default(), Parameter::of_layout("state", state.clone()));
    let scalars: Vec<_> = (0..count).flat_map(|_| draft.take(&parameter).scalars).collect();
    let results = draft.builder.call(function, &scalars);
    draft.finish(name, output, results, Vec::new())
}

/// It is exact, so that no pass undoes a compensated sum.
fn apply(kernel: Kernel, states: &[&Storage]) -> Result<Storage> {
    let arguments = states.iter().map(|state| Node::array(state)).collect();
    stored(
        Node::new(states[0].shape(), Kind::Map { kernel, mode: FloatMode::Exact, arguments }),
        None,
    )
}
