//! Keeps what has been traced, lowered or compiled, for as long as the process lives.

use std::any::{Any, TypeId};
use std::hash::Hash;
use std::panic::Location;
use std::sync::{LazyLock, PoisonError, RwLock};

use rustc_hash::FxHashMap;

use crate::Result;

/// Each place that calls [`memo`] has a table of its own.
type Tables = FxHashMap<(&'static Location<'static>, TypeId), Box<dyn Any + Send + Sync>>;

static TABLES: LazyLock<RwLock<Tables>> = LazyLock::new(RwLock::default);

/// The value that this place in the code has for `key`, which `make` gives if there is none yet.
/// Nothing is made under the lock, so a slow compilation holds up no other call.
#[track_caller]
pub(crate) fn memo<K, V>(key: K, make: impl FnOnce(&K) -> Result<V>) -> Result<&'static V>
where
    K: Eq + Hash + Send + Sync + 'static,
    V: Sync + 'static,
{
    let place = (Location::caller(), TypeId::of::<(K, V)>());
    let tables = TABLES.read().unwrap_or_else(PoisonError::into_inner);
    let table = tables.get(&place).and_then(|table| table.downcast_ref::<FxHashMap<K, &V>>());
    if let Some(&known) = table.and_then(|table| table.get(&key)) {
        return Ok(known);
    }
    drop(tables);
    let made = make(&key)?;
    let mut tables = TABLES.write().unwrap_or_else(PoisonError::into_inner);
    let table = tables.entry(place).or_insert_with(|| Box::new(FxHashMap::<K, &V>::default()));
    let table: &mut FxHashMap<K, &V> = table.downcast_mut().expect("a table is found by its type");
    Ok(table.entry(key).or_insert_with(|| Box::leak(Box::new(made))))
}

/// A key for what is made from a value that [`memo`] gave.
pub(crate) fn id<T>(kept: &'static T) -> usize {
    std::ptr::from_ref(kept).addr()
}
