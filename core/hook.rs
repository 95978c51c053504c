//! What only this project's own tests set or read.

use std::marker::PhantomData;

/// A `T` that a test may give. Without the `testing` feature it takes no room and is always `None`, so
/// the code that it would choose is left out of the build.
#[derive(Clone, Copy, Default)]
pub(crate) struct Hook<T> {
    #[cfg(feature = "testing")]
    pub(crate) value: Option<T>,
    marker: PhantomData<T>,
}

impl<T> Hook<T> {
    pub(crate) const NONE: Self = Self {
        #[cfg(feature = "testing")]
        value: None,
        marker: PhantomData,
    };

    /// Notes something for a test to read.
    pub(crate) fn record(&mut self, note: impl FnOnce(&mut T))
    where
        T: Default,
    {
        cfg_select! {
            feature = "testing" => note(self.value.get_or_insert_default()),
            _ => drop(note),
        }
    }

    pub(crate) fn get(self) -> Option<T> {
        cfg_select! {
            feature = "testing" => self.value,
            _ => None,
        }
    }
}
