//! What Python gets for an array: a row-major tensor, which any number of consumers can share.

use std::ptr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use dlpark::ffi::{DLDevice, DLManagedTensor, DLManagedTensorVersioned};
use dlpark::metadata::Dynamic;
use dlpark::python::{CudaStreamRequest, ExportAbi, ExportRequest};
use dlpark::{DlpackFlags, Managed, ManagedTensorBase};
use pyo3::exceptions::{PyBufferError, PyTypeError};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

use super::form::{Form, dtype_name, shape_name};
use super::{DEFAULT_STREAM, copying};
use crate::cuda::driver::Streams;
use crate::interop::tensor::{gpu, host};
use crate::storage::Storage;
use crate::{Device, Error, Result, gil};

/// CUDA's handle for the default stream of the calling thread.
const THREAD_STREAM: u64 = 2;

/// The result of a kernel. Give it to `from_dlpack` of PyTorch, JAX, CuPy or NumPy.
#[pyclass(frozen, module = "tilefuse")]
pub(super) struct Tensor {
    numbers: Arc<Numbers>,
    shape: Vec<i64>,
    form: &'static Form,
}

/// A tensor's memory. Each consumer has a share in it, so it does not matter who is dropped first.
struct Numbers {
    device: Device,
    address: u64,
    bytes: usize,
    /// Whether another library has taken it. That may use it on any stream, whichever it took it on:
    /// PyTorch's `record_stream` does nothing for memory that is not PyTorch's.
    shared: AtomicBool,
    _owner: Box<dyn Send + Sync>,
}

impl Tensor {
    pub(super) fn new(array: Storage, form: &'static Form) -> Result<Self> {
        let shape = array.shape().iter().chain(&form.axes).map(|&len| len as i64).collect();
        let (device, bytes) = (array.device().clone(), array.len() * form.layout.bytes());
        let memory = match device.is_gpu() {
            true => gpu::export(array, &form.layout),
            false => copying(bytes, || host::export(&array, &form.layout)),
        }?;
        Ok(Self { numbers: Numbers::new(device, bytes, memory), shape, form })
    }

    fn managed<M: ManagedTensorBase>(
        &self,
        numbers: Arc<Numbers>,
        flags: DlpackFlags,
    ) -> PyResult<Managed<M>> {
        let (address, place) = (numbers.address, numbers.place()?);
        let mut tensor = Dynamic::compact(&self.shape[..])
            .initialize_as::<M>(numbers)
            .map_err(|why| PyBufferError::new_err(why.to_string()))?;
        tensor.set_data(ptr::with_exposed_provenance_mut(address as usize));
        tensor.set_device(place).set_dtype(self.form.dtype);
        // SAFETY: the tensor keeps its numbers, which have this shape and may be written. They are
        // flagged as a copy only if they were made for it.
        unsafe {
            tensor.set_flags_unchecked(flags);
            Ok(tensor.finish())
        }
    }
}

#[pymethods]
impl Tensor {
    /// The length of each axis.
    #[getter]
    fn shape<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, &self.shape)
    }

    /// The type of the numbers, as NumPy calls it.
    #[getter]
    fn dtype(&self) -> String {
        dtype_name(self.form.dtype)
    }

    fn __repr__(&self) -> String {
        let (shape, device) = (shape_name(&self.shape), self.numbers.device.name());
        format!("<tilefuse.Tensor: {} of shape {shape} on {device}, for from_dlpack>", self.dtype())
    }

    /// Python would take every result as true.
    fn __bool__(&self) -> PyResult<bool> {
        Err(PyTypeError::new_err("a result has no truth value; give it to `from_dlpack` first"))
    }

    /// NumPy would make an array of one object.
    #[pyo3(signature = (*_args, **_kwargs))]
    fn __array__(&self, _args: &Bound<PyTuple>, _kwargs: Option<&Bound<PyDict>>) -> PyResult<()> {
        Err(PyTypeError::new_err("a result is no NumPy array; give it to `numpy.from_dlpack`"))
    }

    fn __dlpack_device__(&self) -> PyResult<(u32, i32)> {
        Ok(self.numbers.place()?.into())
    }

    #[pyo3(signature = (*, stream=None, max_version=None, dl_device=None, copy=None))]
    fn __dlpack__<'py>(
        &self,
        py: Python<'py>,
        stream: Option<&Bound<'py, PyAny>>,
        max_version: Option<(u32, u32)>,
        dl_device: Option<(u32, i32)>,
        copy: Option<bool>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let request = ExportRequest::parse(stream, max_version, dl_device, copy)?;
        let place = self.numbers.place()?;
        let wanted = request.device().unwrap_or(place);
        let (numbers, flags) = if wanted == place && copy != Some(true) {
            (Arc::clone(&self.numbers), DlpackFlags::empty())
        } else if wanted == place || wanted == DLDevice::CPU && copy != Some(false) {
            let copied = gil::released(|| self.numbers.copied(wanted == DLDevice::CPU))?;
            (copied, DlpackFlags::IS_COPIED)
        } else {
            return Err(PyBufferError::new_err(format!(
                "the tensor is on the DLPack device {:?}, and {:?} was asked for; it can leave its \
                 device only as a copy to the CPU",
                <(u32, i32)>::from(place),
                <(u32, i32)>::from(wanted),
            )));
        };
        numbers.hand_over(&request)?;
        match request.abi() {
            ExportAbi::Legacy => self.managed::<DLManagedTensor>(numbers, flags)?.into_pyobject(py),
            ExportAbi::Versioned => {
                self.managed::<DLManagedTensorVersioned>(numbers, flags)?.into_pyobject(py)
            }
        }
    }
}

impl Numbers {
    fn new(device: Device, bytes: usize, memory: (u64, Box<dyn Send + Sync>)) -> Arc<Self> {
        let (address, _owner) = memory;
        Arc::new(Self { device, address, bytes, shared: AtomicBool::new(false), _owner })
    }

    fn place(&self) -> Result<DLDevice> {
        let Some(gpu) = self.device.as_gpu() else { return Ok(DLDevice::CPU) };
        let (index, _) = gpu.handles().ok_or_else(|| Error::internal("a GPU has no number"))?;
        Ok(DLDevice::cuda(index as i32))
    }

    /// Makes the consumer's stream wait until the numbers are there.
    fn hand_over(&self, request: &ExportRequest) -> PyResult<()> {
        let Some(gpu) = self.device.as_gpu() else { return Ok(()) };
        let stream = match request.cuda_stream()? {
            CudaStreamRequest::NoSync => None,
            CudaStreamRequest::Omitted | CudaStreamRequest::LegacyDefault => Some(DEFAULT_STREAM),
            CudaStreamRequest::PerThreadDefault => Some(THREAD_STREAM),
            CudaStreamRequest::Pointer(handle) => Some(handle as u64),
        };
        if stream.is_some() && stream == gpu.handles().map(|(_, own)| own) {
            // Another kernel takes them, after whatever earlier consumers have written.
            return Ok(self.follow_consumers()?);
        }
        stream.map_or(Ok(()), |stream| gpu.precede(Streams::One(stream)))?;
        self.shared.store(true, Ordering::Release);
        Ok(())
    }

    /// Makes the library's stream wait for what the consumers have queued.
    fn follow_consumers(&self) -> Result<()> {
        self.consumers().map_or(Ok(()), |streams| self.device.gpu()?.follow(streams))
    }

    fn consumers(&self) -> Option<Streams> {
        self.shared.load(Ordering::Acquire).then_some(Streams::All)
    }

    /// A copy on the same device, or else `on_host`.
    fn copied(&self, on_host: bool) -> Result<Arc<Self>> {
        let &Self { ref device, address, bytes, .. } = self;
        let Some(gpu) = device.as_gpu() else {
            let copy = host::filled(bytes, |to| {
                let from = ptr::with_exposed_provenance(address as usize);
                // SAFETY: both have so many bytes, and `to` is new.
                unsafe { to.as_mut_ptr().copy_from_nonoverlapping(from, bytes) };
                Ok(())
            })?;
            return Ok(Self::new(Device::cpu(), bytes, copy));
        };
        self.follow_consumers()?;
        let from = gpu.read_only(address, bytes, Box::new(()))?;
        if on_host {
            return Ok(Self::new(
                Device::cpu(),
                bytes,
                host::filled(bytes, |to| from.read(0, to))?,
            ));
        }
        let to = gpu.allocate(bytes)?;
        to.copy_from(0, &from, 0..bytes)?;
        // Those that share the original may write it next.
        self.consumers().map_or(Ok(()), |streams| gpu.precede(streams))?;
        Ok(Self::new(device.clone(), bytes, (to.address(), Box::new(to))))
    }
}

impl Drop for Numbers {
    /// The pool hands the memory out again at once, while a consumer's work on it may still be queued.
    fn drop(&mut self) {
        if let Err(error) = self.follow_consumers() {
            log::warn!("a tensor's memory is lost, since it may still be in use: {error}");
            std::mem::forget(std::mem::replace(&mut self._owner, Box::new(())));
        }
    }
}
