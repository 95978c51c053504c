//! The functions of NVIDIA's driver that this crate calls, and what their failures mean.
//!
//! Only the types are cudarc's. Its own binding prefers `libcuda.so`, which is often the toolkit's
//! stub, and panics on a missing library or symbol.

use std::ffi::{CStr, c_char, c_void};
use std::ptr;

use cudarc::driver::sys::{CUresult::*, *};
use libloading::Library;

use super::graph_builder::{ConditionalParams, KernelParams};
use crate::{Error, ErrorKind, Result};

/// A `CUresult`. It is not cudarc's enum, since a newer driver may return values outside that.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(super) struct Status(u32);

impl PartialEq<CUresult> for Status {
    fn eq(&self, code: &CUresult) -> bool {
        self.0 == *code as u32
    }
}

/// Declares a struct that holds a library, and a pointer to each of these functions in it.
macro_rules! functions {
    (
        $(#[$attribute:meta])* struct $table:ident in $library:ty;
        $($name:ident($($parameter:ty),*) -> $result:ty;)*
    ) => {
        $(#[$attribute])*
        #[allow(non_snake_case, reason = "they are the names in NVIDIA's headers")]
        pub(super) struct $table {
            $(pub(super) $name: unsafe extern "C" fn($($parameter),*) -> $result,)*
            _library: $library,
        }

        impl $table {
            /// Fails with the name of a function that `library` lacks.
            pub(super) fn new(library: $library) -> Result<Self, &'static str> {
                Ok(Self {
                    // SAFETY: the type is the function's in its header, and `library` is kept with it.
                    $($name: *unsafe { library.get(stringify!($name)) }
                        .map_err(|_| stringify!($name))?,)*
                    _library: library,
                })
            }
        }
    };
}

pub(super) use functions;

type Pointers = *mut *mut c_void;

functions! {
    /// A loaded driver.
    struct Libcuda in Library;
    cuInit(u32) -> Status;
    cuCtxSetCurrent(CUcontext) -> Status;
    cuCtxSynchronize() -> Status;
    cuDeviceGet(*mut CUdevice, i32) -> Status;
    cuDeviceGetAttribute(*mut i32, CUdevice_attribute, CUdevice) -> Status;
    cuDeviceGetCount(*mut i32) -> Status;
    cuDeviceGetName(*mut c_char, i32, CUdevice) -> Status;
    cuDevicePrimaryCtxRelease_v2(CUdevice) -> Status;
    cuDevicePrimaryCtxRetain(*mut CUcontext, CUdevice) -> Status;
    cuDeviceTotalMem_v2(*mut usize, CUdevice) -> Status;
    cuDriverGetVersion(*mut i32) -> Status;
    cuEventCreate(*mut CUevent, u32) -> Status;
    cuEventDestroy_v2(CUevent) -> Status;
    cuEventRecord(CUevent, CUstream) -> Status;
    cuFuncGetAttribute(*mut i32, CUfunction_attribute, CUfunction) -> Status;
    cuFuncSetAttribute(CUfunction, CUfunction_attribute, i32) -> Status;
    cuGetErrorName(Status, *mut *const c_char) -> Status;
    cuGetErrorString(Status, *mut *const c_char) -> Status;
    cuLaunchCooperativeKernel(CUfunction, u32, u32, u32, u32, u32, u32, u32, CUstream, Pointers) -> Status;
    cuLaunchKernel(CUfunction, u32, u32, u32, u32, u32, u32, u32, CUstream, Pointers, Pointers) -> Status;
    cuMemAlloc_v2(*mut CUdeviceptr, usize) -> Status;
    cuMemFree_v2(CUdeviceptr) -> Status;
    cuMemHostAlloc(Pointers, usize, u32) -> Status;
    cuMemcpy2DAsync_v2(*const CUDA_MEMCPY2D, CUstream) -> Status;
    cuMemcpyDtoDAsync_v2(CUdeviceptr, CUdeviceptr, usize, CUstream) -> Status;
    cuMemcpyDtoHAsync_v2(*mut c_void, CUdeviceptr, usize, CUstream) -> Status;
    cuMemcpyHtoDAsync_v2(CUdeviceptr, *const c_void, usize, CUstream) -> Status;
    cuModuleGetFunction(*mut CUfunction, CUmodule, *const c_char) -> Status;
    cuModuleLoadData(*mut CUmodule, *const c_void) -> Status;
    cuOccupancyMaxActiveBlocksPerMultiprocessor(*mut i32, CUfunction, i32, usize) -> Status;
    cuPointerGetAttribute(*mut c_void, CUpointer_attribute, CUdeviceptr) -> Status;
    cuStreamCreate(*mut CUstream, u32) -> Status;
    cuStreamDestroy_v2(CUstream) -> Status;
    cuStreamSynchronize(CUstream) -> Status;
    cuStreamWaitEvent(CUstream, CUevent, u32) -> Status;
}

functions! {
    /// What a driver needs to have graphs.
    #[derive(Clone, Copy)]
    struct Graphs in &'static Library;
    cuGraphAddKernelNode(*mut CUgraphNode, CUgraph, *const CUgraphNode, usize, *const KernelParams) -> Status;
    cuGraphCreate(*mut CUgraph, u32) -> Status;
    cuGraphDestroy(CUgraph) -> Status;
    cuGraphExecDestroy(CUgraphExec) -> Status;
    cuGraphInstantiateWithFlags(*mut CUgraphExec, CUgraph, u64) -> Status;
    cuGraphKernelNodeSetAttribute(CUgraphNode, u32, *const [u64; 8]) -> Status;
    cuGraphLaunch(CUgraphExec, CUstream) -> Status;
}

functions! {
    /// What it needs to have conditional nodes and programmatic edges in them.
    #[derive(Clone, Copy)]
    struct Conditionals in &'static Library;
    cuGraphAddDependencies_v2(CUgraph, *const CUgraphNode, *const CUgraphNode, *const [u8; 8], usize) -> Status;
    cuGraphAddNode(*mut CUgraphNode, CUgraph, *const CUgraphNode, usize, *mut ConditionalParams) -> Status;
    cuGraphConditionalHandleCreate(*mut u64, CUgraph, CUcontext, u32, u32) -> Status;
}

/// Records an event for all streams of a context, or makes them all wait for one.
pub(super) type ContextEvent = unsafe extern "C" fn(CUcontext, CUevent) -> Status;

impl Libcuda {
    /// `cuCtxRecordEvent` and `cuCtxWaitEvent`, which drivers have from CUDA 12.5 on.
    pub(super) fn context_events(&self) -> Option<[ContextEvent; 2]> {
        // SAFETY: the type is that of both in their header, and a loaded driver is never dropped.
        let find = |name: &str| unsafe { self._library.get(name) }.ok().map(|found| *found);
        Some([find("cuCtxRecordEvent")?, find("cuCtxWaitEvent")?])
    }

    pub(super) fn graphs(&'static self) -> Option<Graphs> {
        Graphs::new(&self._library).ok()
    }

    /// Drivers have them from CUDA 12.4 on, though the functions came earlier.
    pub(super) fn conditionals(&'static self) -> Option<Conditionals> {
        let mut version = 0;
        // SAFETY: `version` outlives the call.
        unsafe { (self.cuDriverGetVersion)(&mut version) };
        Conditionals::new(&self._library).ok().filter(|_| version >= 12_040)
    }

    /// Turns a failure into an error that says what was being done.
    pub(super) fn check(&self, action: &str, status: Status) -> Result<()> {
        if status == CUDA_SUCCESS {
            return Ok(());
        }
        let is_full = status == CUDA_ERROR_OUT_OF_MEMORY;
        let kind = if is_full { ErrorKind::OutOfMemory } else { ErrorKind::Driver };
        let remedy = REMEDIES.iter().find(|(codes, _)| codes.iter().any(|&code| status == code));
        let remedy = remedy.map(|(_, remedy)| format!(". {remedy}")).unwrap_or_default();
        let cause = self.describe(status);
        Err(Error::new(kind, format!("the CUDA driver could not {action}: {cause}{remedy}")))
    }

    /// In the driver's own words.
    pub(super) fn describe(&self, status: Status) -> String {
        let texts = [self.cuGetErrorString, self.cuGetErrorName].map(|get| {
            let mut text = ptr::null();
            // SAFETY: `text` outlives the call, and on success points to a static C string.
            unsafe { (get(status, &mut text) == CUDA_SUCCESS).then(|| CStr::from_ptr(text)) }
        });
        match texts.map(|text| text.map(CStr::to_string_lossy)) {
            [Some(text), Some(name)] => format!("{text} ({name})"),
            _ => format!("error {}", status.0),
        }
    }
}

const REMEDIES: [(&[CUresult], &str); 5] = [
    (
        &[CUDA_ERROR_OUT_OF_MEMORY],
        "Drop arrays that are no longer needed, and see in `nvidia-smi` what else uses the GPU",
    ),
    (
        &[CUDA_ERROR_DEVICE_UNAVAILABLE],
        "Another process may have the GPU to itself: see the compute mode in `nvidia-smi`",
    ),
    (
        &[CUDA_ERROR_NOT_INITIALIZED],
        "A process that was forked after the driver started cannot use a GPU: fork first",
    ),
    (
        &[CUDA_ERROR_LAUNCH_TIMEOUT],
        "The display's watchdog ended a kernel, and this process cannot use the GPU again. \
         Look for a loop that does not end, or use a GPU that has no display",
    ),
    (
        &[
            CUDA_ERROR_ECC_UNCORRECTABLE,
            CUDA_ERROR_HARDWARE_STACK_ERROR,
            CUDA_ERROR_ILLEGAL_ADDRESS,
            CUDA_ERROR_ILLEGAL_INSTRUCTION,
            CUDA_ERROR_INVALID_ADDRESS_SPACE,
            CUDA_ERROR_INVALID_PC,
            CUDA_ERROR_LAUNCH_FAILED,
            CUDA_ERROR_MISALIGNED_ADDRESS,
        ],
        "The fault may lie in earlier work, and this process cannot use the GPU again: restart it",
    ),
];
