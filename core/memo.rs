//! A table of what has been compiled.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, PoisonError, RwLock};

use crate::Result;

/// A map that only grows. Nothing is made under its lock, so a slow compilation holds up no other call.
pub(crate) struct Memo<K, V>(RwLock<HashMap<K, Arc<V>>>);

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self(RwLock::default())
    }
}

impl<K: Eq + Hash, V> Memo<K, V> {
    /// The value for `key`, which `make` gives if there is none yet.
    pub(crate) fn get(&self, key: K, make: impl FnOnce(&K) -> Result<Arc<V>>) -> Result<Arc<V>> {
        if let Some(known) = self.0.read().unwrap_or_else(PoisonError::into_inner).get(&key) {
            return Ok(Arc::clone(known));
        }
        let made = make(&key)?;
        let mut all = self.0.write().unwrap_or_else(PoisonError::into_inner);
        Ok(Arc::clone(all.entry(key).or_insert(made)))
    }
}
