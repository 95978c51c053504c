//! Arrays as the arguments and results of pyo3's functions, by DLPack. See `docs/python.md`.

mod export;
mod form;
mod import;

use pyo3::exceptions::{
    PyArithmeticError, PyMemoryError, PyNotImplementedError, PyOSError, PyRuntimeError,
    PyValueError,
};
use pyo3::prelude::*;

use self::export::Tensor;
use self::form::Form;
use crate::{Array, Element, Error, ErrorKind, gil};

/// CUDA's handle for the legacy default stream, and DLPack's number for it.
const DEFAULT_STREAM: u64 = 1;

/// A smaller copy keeps the GIL. It is over sooner than a busy thread would give that back.
const WORTH_RELEASING: usize = 256 << 10;

/// Runs a copy of so many `bytes` on the host.
fn copying<R>(bytes: usize, copy: impl FnOnce() -> R) -> R {
    if bytes < WORTH_RELEASING { copy() } else { gil::released(copy) }
}

/// Takes any object that has `__dlpack__`, on its own device. It needs the feature `python`.
///
/// The tensor's last axes are those of one item, so `(n, 3)` of `float32` is `n` of `Vec3`. A contiguous
/// tensor on a GPU is read where it lies. The tensor is never written: a call that changes the array changes a copy.
impl<T: Element> FromPyObject<'_, '_> for Array<T> {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        let storage = import::array(object, Form::of::<T>()?)?;
        Ok(if storage.is_borrowed() {
            Self::from_storage(storage)
        } else {
            Self::uploaded(storage)?
        })
    }
}

/// Gives an object for any library's `from_dlpack`, which owns a row-major tensor. It needs the feature `python`.
impl<'py, T: Element> IntoPyObject<'py> for Array<T> {
    type Target = PyAny;
    type Output = Bound<'py, PyAny>;
    type Error = PyErr;

    fn into_pyobject(self, py: Python<'py>) -> PyResult<Self::Output> {
        self.check_read("into_pyobject")?;
        Bound::new(py, Tensor::new(self.into_storage(), Form::of::<T>()?)?).map(Bound::into_any)
    }
}

/// The built-in exception that is nearest to the error's kind. It needs the feature `python`.
impl From<Error> for PyErr {
    fn from(error: Error) -> Self {
        use ErrorKind::*;
        let message = error.to_string();
        match error.kind() {
            Shape | DeviceMismatch | InvalidArgument => PyValueError::new_err(message),
            OutOfMemory => PyMemoryError::new_err(message),
            Unsupported => PyNotImplementedError::new_err(message),
            Inaccurate => PyArithmeticError::new_err(message),
            Io => PyOSError::new_err(message),
            Cancelled => {
                gil::take_interruption(&message).unwrap_or_else(|| PyRuntimeError::new_err(message))
            }
            Unavailable | Trap | Driver | Internal => PyRuntimeError::new_err(message),
        }
    }
}
