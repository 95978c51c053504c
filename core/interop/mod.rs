//! Ways in and out for the user's data. See `docs/data.md`.

mod cuda;
#[cfg(feature = "mint")]
mod mint;
#[cfg(feature = "ndarray")]
mod ndarray;
#[cfg(feature = "npy")]
mod npy;
#[cfg(feature = "python")]
mod python;
#[cfg(any(feature = "python", feature = "testing"))]
pub(crate) mod tensor;
