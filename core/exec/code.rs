//! The one cache of compiled CUDA, by lowered kernel, template parameters and device.

use std::hash::Hash;
use std::sync::{Arc, Weak};

use crate::cuda::graph::Node;
use crate::cuda::writer::Names;
use crate::cuda::{self, Function, Gpu, Module};
use crate::memo::memo;
use crate::{Device, Error, Result};

/// A translation unit.
pub(crate) struct Source {
    /// For people to read. Each kernel is called `{name}_{entry}`.
    pub(crate) name: &'static str,
    pub(crate) entries: &'static [&'static str],
    pub(crate) text: String,
}

/// A [`Source`] that is loaded on a GPU.
pub(crate) struct Code {
    gpu: Weak<Gpu>,
    module: Arc<Module>,
    entries: &'static [&'static str],
}

/// One kernel of some [`Code`].
#[derive(Clone, Copy)]
pub(crate) struct Entry {
    code: &'static Code,
    name: &'static str,
    pub(super) is_bounded: bool,
    awaits_earlier: bool,
}

impl Code {
    /// `key` holds all that the source depends on. Each place that calls this has keys of its own.
    #[track_caller]
    pub(crate) fn load(
        device: &Device,
        key: impl Eq + Hash + Send + Sync + 'static,
        write: impl FnOnce() -> Result<Source>,
    ) -> Result<&'static Self> {
        let gpu = device.gpu()?;
        memo((gpu.id(), key), |_| {
            let Source { name, entries, text } = write()?;
            let names: Vec<_> =
                entries.iter().map(|entry| format!("{}_{entry}", Names::spell(name))).collect();
            let module =
                gpu.load(name, &text, &names.iter().map(String::as_str).collect::<Vec<_>>())?;
            Ok(Self { gpu: Arc::downgrade(gpu), module, entries })
        })
    }

    pub(crate) fn entry(&'static self, name: &'static str) -> Entry {
        Entry { code: self, name, is_bounded: false, awaits_earlier: false }
    }
}

impl Entry {
    /// Says whether the kernel ends, and stays within its memory, whatever its arrays hold. A loop reads
    /// its traps late only if that `holds` for all its kernels.
    pub(crate) fn bounded_if(self, holds: bool) -> Self {
        Self { is_bounded: holds, ..self }
    }

    /// For a kernel that begins with `await_earlier`.
    pub(super) fn awaiting(self) -> Self {
        Self { awaits_earlier: true, ..self }
    }

    /// Its launch with these `arguments`, for a graph.
    pub(super) fn node(self, config: cuda::LaunchConfig, arguments: Vec<u64>) -> Result<Node> {
        let (gpu, function) = self.open()?;
        let starts_early = self.awaits_earlier && gpu.limits().architecture >= 90;
        Ok(Node { function, config, arguments, is_cooperative: false, starts_early })
    }

    /// How many blocks of this size the GPU holds at once.
    pub(crate) fn resident_blocks(self, threads: u32, shared_bytes: u32) -> Result<u32> {
        let (gpu, function) = self.open()?;
        gpu.blocks_at_once(function, cuda::LaunchConfig { blocks: 1, threads, shared_bytes })
    }

    /// Those of the registers that the compiler found no room for.
    pub(crate) fn spill_bytes(self) -> Result<u32> {
        self.open().map(|(_, function)| function.spill_bytes())
    }

    pub(super) fn open(self) -> Result<(Arc<Gpu>, &'static Function)> {
        let number = self.code.entries.iter().position(|&name| name == self.name);
        let found = self.code.gpu.upgrade().zip(number);
        let (gpu, number) =
            found.ok_or_else(|| Error::internal("a launch names a kernel that is not loaded"))?;
        Ok((gpu, self.code.module.function(number)?))
    }
}
