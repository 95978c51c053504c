//! Makes an array of any object that has `__dlpack__`.

use std::cell::Cell;
use std::ffi::c_void;
use std::ptr;
use std::sync::Arc;

use dlpark::ffi::{DLDevice, DLDeviceType};
use dlpark::python::consumer::stream;
use dlpark::python::{DlpackStream, ImportRequest, ImportedDlpack, StreamArg, from_dlpack};
use dlpark::{AllocationDeleter, TensorRef};
use pyo3::exceptions::{PyBufferError, PyTypeError, PyValueError};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{IntoPyDict, PyCapsule, PyDict};

use super::form::{Form, dtype_name, shape_name};
use super::{DEFAULT_STREAM, copying};
use crate::Device;
use crate::cuda::Gpu;
use crate::cuda::driver::Streams;
use crate::interop::tensor::{Axis, Strided, gpu, host};
use crate::storage::Storage;

/// The library's stream, which a producer makes wait for its own.
struct Consumer<'a> {
    gpu: &'a Gpu,
    /// The producer's stream, if it names that and leaves the waiting to this side.
    producer: Cell<Option<u64>>,
}

/// Keeps a tensor on a GPU until the array has no more use for it.
struct Loan {
    gpu: Arc<Gpu>,
    producers: Streams,
    _tensor: AllocationDeleter,
}

pub(super) fn array(object: Borrowed<PyAny>, form: &Form) -> PyResult<Storage> {
    if form.has_enum {
        let name = &form.name;
        return Err(PyTypeError::new_err(format!(
            "an array of `{name}` cannot come from a tensor, since it has an enum; take its integers"
        )));
    }
    check_producer(object, form)?;
    let (imported, producer) = take(object).map_err(|error| refusal(object, form, error))?;
    let tensor = imported.validate().map_err(|why| PyBufferError::new_err(why.to_string()))?;
    let (device, shape) = (open(tensor.device())?, items_in(&tensor, form)?);
    if shape.contains(&0) {
        return Ok(Storage::allocate(&device, &shape, form.layout.bytes())?);
    }
    let (numbers, layout) = (numbers_of(&tensor, form)?, &form.layout);
    check_storage(object, &tensor)?;
    let Some(gpu) = device.as_gpu().cloned() else {
        // SAFETY: the producer vouches for its tensor, which lives on, and has the form of such items.
        let copy = || unsafe { host::import(&numbers, &shape, layout) };
        return Ok(copying(tensor.num_bytes(), copy)?);
    };
    let loan = Loan { gpu, producers: lasting(producer), _tensor: imported.into_deleter() };
    // SAFETY: the same, and the loan keeps the tensor.
    Ok(unsafe { gpu::import(&device, &numbers, (&shape, layout), Box::new(loan)) }?)
}

/// What to order with when memory changes hands, some time after it was used on this `stream`, if that
/// is known. Any but the default one may have been destroyed by then.
fn lasting(stream: Option<u64>) -> Streams {
    stream.filter(|&stream| stream == DEFAULT_STREAM).map_or(Streams::All, Streams::One)
}

/// Adds what came and what was wanted, if the `error` is that the producer cannot describe its tensor.
fn refusal(object: Borrowed<PyAny>, form: &Form, error: PyErr) -> PyErr {
    let py = object.py();
    match object.getattr("dtype") {
        Ok(dtype) if error.is_instance_of::<PyBufferError>(py) => {
            let (wanted, why) = (form.wanted(), error.value(py));
            PyTypeError::new_err(format!(
                "expected {wanted}, but got {dtype} that its library cannot share: {why}"
            ))
        }
        _ => error,
    }
}

/// Refuses what is no tensor, and one that means more than its memory says. PyTorch's own
/// `__dlpack__` would refuse most of those, but the quicker way through its table of C functions does not.
fn check_producer(object: Borrowed<PyAny>, form: &Form) -> PyResult<()> {
    let py = object.py();
    if !object.hasattr(intern!(py, "__dlpack__"))? && !object.is_instance_of::<PyCapsule>() {
        let (wanted, came) = (form.wanted(), object.get_type().name()?);
        let message = format!("expected an object with `__dlpack__`, {wanted}, but got `{came}`");
        return Err(PyTypeError::new_err(message));
    }
    if object.hasattr(intern!(py, "recordmask"))?
        && object.getattr("mask")?.call_method0("any")?.is_truthy()?
    {
        let message =
            "the array has masked entries, which this call would read; pass its `filled(value)`";
        return Err(PyValueError::new_err(message));
    }
    let Some(needs_gradient) = object.getattr_opt(intern!(py, "requires_grad"))? else {
        return Ok(());
    };
    let says = |method| object.getattr_opt(method)?.map_or(Ok(false), |is| is.call0()?.is_truthy());
    let remedy = if needs_gradient.is_truthy()? {
        "requires a gradient, which this call would lose; pass its `detach()`"
    } else if has_tangent(object)? {
        "has a tangent, which this call would lose; pass its `detach()`"
    } else if form.parts() == 2 && says(intern!(py, "is_conj"))? {
        "is conjugated lazily; pass its `resolve_conj()`"
    } else if says(intern!(py, "is_neg"))? {
        "is negated lazily; pass its `resolve_neg()`"
    } else {
        return Ok(());
    };
    Err(PyValueError::new_err(format!("the tensor {remedy}")))
}

/// Whether it is a dual tensor of PyTorch's forward mode.
fn has_tangent(object: Borrowed<PyAny>) -> PyResult<bool> {
    static MODULES: PyOnceLock<Py<PyDict>> = PyOnceLock::new();
    let py = object.py();
    let modules = MODULES.import(py, "sys", "modules")?;
    let Some(forward) = modules.get_item(intern!(py, "torch.autograd.forward_ad"))? else {
        return Ok(false);
    };
    let parts = forward.call_method1(intern!(py, "unpack_dual"), (object,))?;
    Ok(!parts.getattr(intern!(py, "tangent"))?.is_none())
}

/// Refuses a view of a tensor of PyTorch's that has no memory. Its address is null plus its offset.
fn check_storage(object: Borrowed<PyAny>, tensor: &TensorRef) -> PyResult<()> {
    let Some(offset) = object.getattr_opt(intern!(object.py(), "storage_offset"))? else {
        return Ok(());
    };
    let offset = offset.call0().and_then(|numbers| numbers.extract::<usize>()).unwrap_or(0);
    if tensor.data_ptr().addr() == offset.wrapping_mul(tensor.dtype().element_size()) {
        return Err(PyBufferError::new_err("the tensor has no memory for its shape and strides"));
    }
    Ok(())
}

/// The tensor, which is ready for the library's stream, and the producer's stream if that is known.
fn take(object: Borrowed<PyAny>) -> PyResult<(ImportedDlpack, Option<u64>)> {
    let request = ImportRequest::new(object)?;
    let Ok(place) = request.device() else {
        // A bare capsule, or a producer that names no device, cannot be told of a stream.
        let imported = request.import(None, None)?;
        if let Ok(tensor) = imported.validate()
            && let Some(gpu) = open(tensor.device())?.as_gpu()
        {
            gpu.follow(Streams::All)?;
        }
        return Ok((imported, None));
    };
    let (py, device) = (object.py(), open(place)?);
    let consumer = device.as_gpu().map(|gpu| Consumer { gpu, producer: Cell::new(None) });
    let imported = match request.import(consumer.as_ref().map(|own| own as _), None) {
        // Producers from before DLPack 1.0 do not take `max_version`. And dlpark refuses a pinned
        // tensor of PyTorch's, whose capsule says that it is on the CPU.
        Err(error)
            if error.is_instance_of::<PyTypeError>(py)
                || place.device_type == DLDeviceType::CUDAHOST =>
        {
            let stream = consumer.as_ref().map(|own| ("stream", own.handle())).into_py_dict(py)?;
            let capsule = object.call_method("__dlpack__", (), Some(&stream)).map_err(|_| error)?;
            from_dlpack(capsule.as_borrowed(), None, None)
        }
        outcome => outcome,
    }?;
    Ok((imported, consumer.and_then(|own| own.producer.get())))
}

fn open(DLDevice { device_type, device_id }: DLDevice) -> PyResult<Device> {
    let came = match (device_type, usize::try_from(device_id)) {
        (DLDeviceType::CPU | DLDeviceType::CUDAHOST, _) => return Ok(Device::cpu()),
        (DLDeviceType::CUDA | DLDeviceType::CUDAMANAGED, Ok(index)) => {
            return Ok(Device::cuda(index)?);
        }
        (DLDeviceType::METAL, _) => "Metal".to_owned(),
        (DLDeviceType::ROCM, _) => "ROCm".to_owned(),
        (DLDeviceType::ONEAPI, _) => "oneAPI".to_owned(),
        (DLDeviceType(number), _) => format!("DLPack type {number}"),
    };
    Err(PyValueError::new_err(format!(
        "expected a tensor on the CPU or on a CUDA GPU, but got one on {came} device {device_id}"
    )))
}

/// The shape of the items, if the tensor holds items of this `form`.
fn items_in(tensor: &TensorRef, form: &Form) -> PyResult<Vec<usize>> {
    let message = || {
        let (dtype, shape) = (dtype_name(tensor.dtype()), shape_name(tensor.shape()));
        format!("expected {}, but got {dtype} of shape {shape}", form.wanted())
    };
    if !tensor.dtype().matches(form.dtype) {
        return Err(PyTypeError::new_err(message()));
    }
    let shape: Vec<_> = tensor.shape().iter().map(|&len| len as usize).collect();
    let items = shape.strip_suffix(&form.axes[..]);
    items.map(<[_]>::to_vec).ok_or_else(|| PyValueError::new_err(message()))
}

/// Where the scalars lie. The two parts of a complex number are one more axis.
fn numbers_of(tensor: &TensorRef, form: &Form) -> PyResult<Strided> {
    let strides =
        tensor.strides_or_compact().map_err(|why| PyBufferError::new_err(why.to_string()))?;
    let (parts, bytes) = (form.parts(), form.dtype.element_size());
    let axes = tensor.shape().iter().zip(&*strides);
    let reach = axes.clone().try_fold(bytes as i64, |reach, (len, stride)| {
        (len - 1).checked_mul(*stride)?.checked_mul(bytes as i64)?.checked_abs()?.checked_add(reach)
    });
    if reach.is_none() || tensor.data_ptr().is_null() {
        return Err(PyBufferError::new_err("the tensor has no memory for its shape and strides"));
    }
    let axis = |(&len, &stride): (&i64, &i64)| Axis {
        len: len as usize,
        stride: if len == 1 { 0 } else { stride * parts as i64 },
    };
    Ok(Strided {
        address: (tensor.data_ptr().expose_provenance() as u64).wrapping_add(tensor.byte_offset()),
        size: bytes / parts,
        axes: axes.map(axis).chain([Axis { len: parts, stride: 1 }]).collect(),
    })
}

impl Consumer<'_> {
    fn handle(&self) -> u64 {
        self.gpu.handles().map_or(DEFAULT_STREAM, |(_, stream)| stream)
    }
}

// SAFETY: the stream is on the tensor's GPU, which stays open for as long as the process runs.
unsafe impl DlpackStream for Consumer<'_> {
    fn as_python_arg(&self, _: Python, _: DLDevice) -> PyResult<StreamArg> {
        Ok(stream::cuda(ptr::with_exposed_provenance_mut(self.handle() as usize)))
    }

    unsafe fn wait_for_producer(&self, _: DLDevice, producer: *mut c_void) -> PyResult<bool> {
        let producer = (producer.expose_provenance() as u64).max(DEFAULT_STREAM);
        self.gpu.follow(Streams::One(producer))?;
        self.producer.set(Some(producer));
        Ok(true)
    }
}

impl Drop for Loan {
    /// The producer may write the tensor next, or give its memory to another, while reads of it are queued.
    fn drop(&mut self) {
        // A broken context is the next call's to report.
        let _ = self.gpu.precede(self.producers).or_else(|_| self.gpu.synchronize());
    }
}
