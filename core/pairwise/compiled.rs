//! Keeps what is made for a kernel on its first call, so that later calls only look it up.

use std::any::TypeId;
use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, LazyLock, OnceLock, PoisonError, RwLock};

use super::cpu::Programs;
use super::lower::{self, Passing};
use super::schedule::{Shape, Workload};
use super::source;
use super::stages::Stages;
use crate::Result;
use crate::cuda::{Gpu, Module};
use crate::element::Layout;
use crate::ir::Builder;
use crate::ir::passes::FloatMode;
use crate::trace::Kernel;

/// A kernel in one float mode, with its later arguments passed in one way.
pub(crate) struct Compiled {
    pub(super) name: &'static str,
    pub(super) passing: Vec<Passing>,
    pub(super) buffer_names: Vec<String>,
    pub(super) output: Layout,
    pub(crate) stages: Stages,
    pub(crate) workload: Workload,
    programs: OnceLock<Result<Programs>>,
    /// By the GPU's id, the shape, and whether the diagonal is skipped.
    modules: Memo<(u64, Shape, bool), Module>,
}

impl Compiled {
    pub(super) fn get(kernel: Kernel, mode: FloatMode, passing: Vec<Passing>) -> Result<Arc<Self>> {
        type Key = (TypeId, FloatMode, Vec<Passing>);
        static ALL: LazyLock<Memo<Key, Compiled>> = LazyLock::new(Memo::new);
        ALL.get((kernel.id(), mode, passing), |(.., passing)| {
            let (stages, buffer_names) = lower::lower(kernel, mode, passing)?;
            Ok(Arc::new(Self {
                name: kernel.name(),
                passing: passing.clone(),
                buffer_names,
                output: kernel.output(),
                workload: Workload::of(&stages),
                stages,
                programs: OnceLock::new(),
                modules: Memo::new(),
            }))
        })
    }

    pub(super) fn programs(&self) -> Result<&Programs> {
        self.programs.get_or_init(|| Programs::new(&self.stages)).as_ref().map_err(Clone::clone)
    }

    pub(super) fn module(&self, gpu: &Gpu, shape: Shape, skip_self: bool) -> Result<Arc<Module>> {
        self.modules.get((gpu.id(), shape, skip_self), |_| {
            let entries = source::entries(self.name);
            let entries = entries.each_ref().map(String::as_str);
            gpu.load(self.name, &source::write(self, shape, skip_self)?, &entries)
        })
    }

    /// The scalars of the output for a target that meets no source.
    pub(super) fn empty_sum(&self) -> Vec<u64> {
        let (reduction, mut builder) = (&self.stages.reduction, Builder::default());
        let identity: Vec<_> =
            reduction.identity.iter().map(|&constant| builder.constant(constant)).collect();
        let output = builder.call(&reduction.finish, &identity);
        output
            .into_iter()
            .filter_map(|value| Some(builder.function().constant(value)?.bits()))
            .collect()
    }
}

/// A map that only grows. Nothing is made under its lock, so a slow compilation holds up no other call.
struct Memo<K, V>(RwLock<HashMap<K, Arc<V>>>);

impl<K: Eq + Hash, V> Memo<K, V> {
    fn new() -> Self {
        Self(RwLock::default())
    }

    fn get(&self, key: K, make: impl FnOnce(&K) -> Result<Arc<V>>) -> Result<Arc<V>> {
        if let Some(known) = self.0.read().unwrap_or_else(PoisonError::into_inner).get(&key) {
            return Ok(Arc::clone(known));
        }
        let made = make(&key)?;
        Ok(Arc::clone(
            self.0.write().unwrap_or_else(PoisonError::into_inner).entry(key).or_insert(made),
        ))
    }
}
