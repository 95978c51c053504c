//! The functions of NVIDIA's driver that this crate calls, and what their failures mean.
//!
//! Only the types are cudarc's. Its own binding prefers `libcuda.so`, which is often the toolkit's
//! stub, and panics on a missing library or symbol.

use std::ffi::{CStr, c_char, c_void};
use std::ptr;

use cudarc::driver::sys::{CUresult::*, *};
use libloading::Library;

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

macro_rules! functions {
    ($($name:ident($($parameter:ty),*);)*) => {
        /// A loaded driver.
        #[allow(non_snake_case, reason = "they are the names in cuda.h")]
        pub(super) struct Libcuda {
            $(pub(super) $name: unsafe extern "C" fn($($parameter),*) -> Status,)*
            _library: Library,
        }

        impl Libcuda {
            /// Fails with the name of a function that `library` lacks.
            pub(super) fn new(library: Library) -> Result<Self, &'static str> {
                Ok(Self {
                    // SAFETY: the type is the function's in cuda.h, and `library` is kept with it.
                    $($name: *unsafe { library.get(stringify!($name)) }
                        .map_err(|_| stringify!($name))?,)*
                    _library: library,
                })
            }
        }
    };
}

type Pointers = *mut *mut c_void;

functions! {
    cuInit(u32);
    cuCtxSetCurrent(CUcontext);
    cuDeviceGet(*mut CUdevice, i32);
    cuDeviceGetAttribute(*mut i32, CUdevice_attribute, CUdevice);
    cuDeviceGetCount(*mut i32);
    cuDeviceGetName(*mut c_char, i32, CUdevice);
    cuDevicePrimaryCtxRelease_v2(CUdevice);
    cuDevicePrimaryCtxRetain(*mut CUcontext, CUdevice);
    cuDeviceTotalMem_v2(*mut usize, CUdevice);
    cuDriverGetVersion(*mut i32);
    cuFuncGetAttribute(*mut i32, CUfunction_attribute, CUfunction);
    cuFuncSetAttribute(CUfunction, CUfunction_attribute, i32);
    cuGetErrorName(Status, *mut *const c_char);
    cuGetErrorString(Status, *mut *const c_char);
    cuLaunchCooperativeKernel(CUfunction, u32, u32, u32, u32, u32, u32, u32, CUstream, Pointers);
    cuLaunchKernel(CUfunction, u32, u32, u32, u32, u32, u32, u32, CUstream, Pointers, Pointers);
    cuMemAlloc_v2(*mut CUdeviceptr, usize);
    cuMemFree_v2(CUdeviceptr);
    cuMemHostAlloc(Pointers, usize, u32);
    cuMemcpy2DAsync_v2(*const CUDA_MEMCPY2D, CUstream);
    cuMemcpyDtoDAsync_v2(CUdeviceptr, CUdeviceptr, usize, CUstream);
    cuMemcpyDtoHAsync_v2(*mut c_void, CUdeviceptr, usize, CUstream);
    cuMemcpyHtoDAsync_v2(CUdeviceptr, *const c_void, usize, CUstream);
    cuModuleGetFunction(*mut CUfunction, CUmodule, *const c_char);
    cuModuleLoadData(*mut CUmodule, *const c_void);
    cuOccupancyMaxActiveBlocksPerMultiprocessor(*mut i32, CUfunction, i32, usize);
    cuPointerGetAttribute(*mut c_void, CUpointer_attribute, CUdeviceptr);
    cuStreamCreate(*mut CUstream, u32);
    cuStreamDestroy_v2(CUstream);
    cuStreamSynchronize(CUstream);
}

impl Libcuda {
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
