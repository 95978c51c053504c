//! The real [`Driver`]: one stream on a GPU's primary context, through cudarc.
//!
//! It uses cudarc's thin `result` and `sys` layers. The safe layer would hand an error from one
//! thread's `Drop` to another thread's call, and it needs symbols that older drivers lack.

use std::collections::HashSet;
use std::ffi::{CStr, CString};
use std::ptr;
use std::sync::Mutex;

use cudarc::driver::result::{self, DriverError, stream::StreamKind};
use cudarc::driver::sys::{self, CUdevice_attribute, CUfunction_attribute, CUmemorytype, CUresult};

use super::cache::Cache;
use super::driver::{Driver, Launch, Loaded, Rows};
use super::nvrtc::{Compiler, Needs, TRIAL_ENTRY};
use super::{Gpu, Limits};
use crate::sync::lock;
use crate::{Error, ErrorKind, Result};

/// Every function of the driver's that this crate calls.
pub(super) const SYMBOLS: &[&str] = &[
    "cuInit",
    "cuCtxSetCurrent",
    "cuDeviceGet",
    "cuDeviceGetAttribute",
    "cuDeviceGetCount",
    "cuDeviceGetName",
    "cuDevicePrimaryCtxRelease_v2",
    "cuDevicePrimaryCtxRetain",
    "cuDeviceTotalMem_v2",
    "cuDriverGetVersion",
    "cuFuncGetAttribute",
    "cuFuncSetAttribute",
    "cuGetErrorName",
    "cuGetErrorString",
    "cuLaunchCooperativeKernel",
    "cuLaunchKernel",
    "cuMemAlloc_v2",
    "cuMemFree_v2",
    "cuMemcpy2DAsync_v2",
    "cuMemcpyDtoDAsync_v2",
    "cuMemcpyDtoHAsync_v2",
    "cuMemcpyHtoDAsync_v2",
    "cuModuleGetFunction",
    "cuModuleLoadData",
    "cuOccupancyMaxActiveBlocksPerMultiprocessor",
    "cuPointerGetAttribute",
    "cuStreamCreate",
    "cuStreamDestroy_v2",
    "cuStreamSynchronize",
];

/// Rows further apart than this are copied one by one. The driver limits the pitch of a
/// two-dimensional copy, and only short rows gain by one.
const WIDEST_PITCH: usize = 256 << 10;

struct Nvidia {
    device: sys::CUdevice,
    context: sys::CUcontext,
    stream: sys::CUstream,
    total_bytes: usize,
    most_shared_bytes: u32,
    /// The functions that may use all the shared memory that a block can have.
    opted_in: Mutex<HashSet<u64>>,
    compiler: Compiler,
    cache: Option<Cache>,
}

// SAFETY: the driver's handles may be used from any thread on which their context is current, and
// every use below makes it so first.
unsafe impl Send for Nvidia {}
// SAFETY: the driver does its own locking.
unsafe impl Sync for Nvidia {}

/// Opens a GPU that a started driver has listed.
pub(super) fn open(index: usize, cuda_major: u32) -> Result<Gpu> {
    let asking = failed("describe the GPU");
    let device = result::device::get(index as i32).map_err(&asking)?;
    let name = result::device::get_name(device).map_err(&asking)?;
    let limits = limits(device).map_err(&asking)?;
    // SAFETY: `device` came from the driver.
    let total_bytes = unsafe { result::device::total_mem(device) }.map_err(&asking)?;

    let needs = Needs { architecture: limits.architecture, driver_major: Some(cuda_major) };
    let compiler = Compiler::find(needs)?;

    // SAFETY: `device` came from the driver.
    let context =
        unsafe { result::primary_ctx::retain(device) }.map_err(failed("create a context"))?;
    let cache = Cache::from_environment();
    let mut nvidia = Nvidia {
        device,
        context,
        stream: ptr::null_mut(),
        total_bytes,
        most_shared_bytes: limits.most_shared_per_block,
        opted_in: Mutex::default(),
        compiler,
        cache,
    };
    nvidia.enter()?;
    nvidia.stream =
        result::stream::create(StreamKind::NonBlocking).map_err(failed("create a stream"))?;
    // If the driver will not take this NVRTC's output, now is the time to say so. It may put off
    // loading a kernel until its entry is asked for.
    nvidia.load_cubin(nvidia.compiler.trial(), &[TRIAL_ENTRY]).map_err(|error| {
        if error.kind() == ErrorKind::OutOfMemory {
            return error;
        }
        let message = format!(
            "{error}. It was compiled by {}. Update the driver, or set TILEFUSE_NVRTC to an NVRTC no \
             newer than the CUDA version that `nvidia-smi` shows.",
            nvidia.compiler
        );
        Error::new(error.kind(), message)
    })?;
    Ok(Gpu::new(name, limits, total_bytes / 4, Box::new(nvidia)))
}

fn limits(device: sys::CUdevice) -> Result<Limits, DriverError> {
    use CUdevice_attribute::*;
    // SAFETY: `device` came from the driver.
    let get =
        |attribute| unsafe { result::device::get_attribute(device, attribute) }.map(|n| n as u32);
    let told = |attribute| get(attribute).map_or(0, u64::from);
    let shared_per_block = get(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK)?;
    Ok(Limits {
        architecture: 10 * get(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?
            + get(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?,
        processors: get(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
        threads_per_processor: get(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR)?,
        shared_per_block,
        most_shared_per_block: get(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?
            .max(shared_per_block),
        shared_per_processor: get(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR)?,
        can_launch_together: get(CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH)? != 0,
        // The clock only sizes a first launch, so a driver that does not tell it is no obstacle.
        clock_hz: match get(CU_DEVICE_ATTRIBUTE_CLOCK_RATE) {
            Ok(kilohertz @ 1..) => 1000 * u64::from(kilohertz),
            _ => 1_000_000_000,
        },
        f64_slowdown: get(CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO)?.max(1),
        // Memory moves a word twice in each of its cycles.
        bandwidth: 2
            * 1000
            * told(CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE)
            * told(CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH)
            / 8,
        l2_bytes: get(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE)?,
    })
}

impl Nvidia {
    /// Makes the context current on this thread. Other code may have changed it since last time.
    fn enter(&self) -> Result<()> {
        // SAFETY: the context is retained until `self` is dropped.
        unsafe { result::ctx::set_current(self.context) }.map_err(failed("enter the context"))
    }

    /// Enters the context, and lets the function have the shared memory that `launch` asks for.
    fn prepare(&self, function: u64, launch: Launch) -> Result<sys::CUfunction> {
        use CUfunction_attribute::*;
        self.enter()?;
        let handle = ptr::with_exposed_provenance_mut(function as usize);
        if launch.shared_bytes > 0 && !lock(&self.opted_in).contains(&function) {
            let asking = failed("give a kernel its shared memory");
            let mut fixed = 0;
            // SAFETY: `function` came from `load`, and `fixed` outlives the call.
            unsafe {
                sys::cuFuncGetAttribute(&mut fixed, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, handle)
            }
            .result()
            .map_err(&asking)?;
            // Always the most, so that no thread lowers what another is about to launch with.
            let most = self.most_shared_bytes as i32 - fixed;
            // SAFETY: `function` came from `load`.
            unsafe {
                sys::cuFuncSetAttribute(
                    handle,
                    CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                    most,
                )
            }
            .result()
            .map_err(&asking)?;
            lock(&self.opted_in).insert(function);
        }
        Ok(handle)
    }

    /// The module stays loaded for as long as the context lives.
    fn load_cubin(&self, cubin: &[u8], entries: &[&str]) -> Result<Vec<u64>> {
        self.enter()?;
        // SAFETY: `cubin` is NVRTC's whole output, fresh or checked against its checksum.
        let module = unsafe { result::module::load_data(cubin.as_ptr().cast()) }
            .map_err(failed("load a kernel"))?;
        let find = |&entry: &&str| {
            let name = CString::new(entry).map_err(Error::internal)?;
            // SAFETY: `module` was just loaded.
            let function = unsafe { result::module::get_function(module, name) };
            Ok(function.map_err(failed("find a kernel's entry"))?.expose_provenance() as u64)
        };
        entries.iter().map(find).collect()
    }
}

impl Driver for Nvidia {
    fn allocate(&self, bytes: usize) -> Result<Option<u64>> {
        // The driver would call some of these sizes invalid, not too large.
        if bytes > self.total_bytes {
            return Ok(None);
        }
        self.enter()?;
        // SAFETY: the context is current, and the memory is not read here.
        match unsafe { result::malloc_sync(bytes) } {
            Ok(address) => Ok(Some(address)),
            Err(DriverError(CUresult::CUDA_ERROR_OUT_OF_MEMORY)) => Ok(None),
            Err(error) => Err(failed("allocate memory")(error)),
        }
    }

    fn can_reach(&self, address: u64) -> Result<bool> {
        self.enter()?;
        let attribute = sys::CUpointer_attribute::CU_POINTER_ATTRIBUTE_DEVICE_POINTER;
        let mut usable = 0_u64;
        // SAFETY: the attribute is an address, and `usable` outlives the call. The driver takes any
        // number for a pointer here.
        let status =
            unsafe { sys::cuPointerGetAttribute((&raw mut usable).cast(), attribute, address) };
        Ok(status.result().is_ok() && usable == address)
    }

    fn free(&self, address: u64) -> Result<()> {
        self.synchronize()?;
        // SAFETY: the address is a live allocation, and the only stream that used it is idle.
        unsafe { result::free_sync(address) }.map_err(failed("free memory"))
    }

    fn write(&self, rows: Rows, bytes: &[u8]) -> Result<()> {
        self.enter()?;
        let queued = if let Some(shape) = two_dimensional(rows, bytes.len()) {
            let copy = sys::CUDA_MEMCPY2D {
                srcMemoryType: CUmemorytype::CU_MEMORYTYPE_HOST,
                srcHost: bytes.as_ptr().cast(),
                srcPitch: rows.width,
                dstDevice: rows.start,
                dstPitch: rows.pitch,
                ..shape
            };
            // SAFETY: both sides hold `Height` rows, and `bytes` is borrowed past the wait below.
            unsafe { sys::cuMemcpy2DAsync_v2(&copy, self.stream) }.result()
        } else {
            rows.starts().zip(bytes.chunks(rows.width)).try_for_each(|(start, row)| {
                // SAFETY: the row is in bounds, and is borrowed past the wait below.
                unsafe { result::memcpy_htod_async(start, row, self.stream) }
            })
        };
        // The driver usually stages pageable memory before it returns, but does not promise to.
        let waited = self.synchronize();
        queued.map_err(failed("copy to the GPU")).and(waited)
    }

    fn read(&self, rows: Rows, bytes: &mut [u8]) -> Result<()> {
        self.enter()?;
        let queued = if let Some(shape) = two_dimensional(rows, bytes.len()) {
            let copy = sys::CUDA_MEMCPY2D {
                srcDevice: rows.start,
                srcPitch: rows.pitch,
                dstMemoryType: CUmemorytype::CU_MEMORYTYPE_HOST,
                dstHost: bytes.as_mut_ptr().cast(),
                dstPitch: rows.width,
                ..shape
            };
            // SAFETY: both sides hold `Height` rows, and `bytes` is borrowed past the wait below.
            unsafe { sys::cuMemcpy2DAsync_v2(&copy, self.stream) }.result()
        } else {
            rows.starts().zip(bytes.chunks_mut(rows.width)).try_for_each(|(start, row)| {
                // SAFETY: the row is in bounds, and is borrowed past the wait below.
                unsafe { result::memcpy_dtoh_async(row, start, self.stream) }
            })
        };
        let waited = self.synchronize();
        queued.map_err(failed("copy from the GPU")).and(waited)
    }

    fn copy(&self, to: u64, from: u64, bytes: usize) -> Result<()> {
        self.enter()?;
        // SAFETY: both ranges are live, and `free` waits for the stream.
        unsafe { result::memcpy_dtod_async(to, from, bytes, self.stream) }
            .map_err(failed("copy within the GPU"))
    }

    fn load(&self, name: &str, source: &str, entries: &[&str]) -> Result<Loaded> {
        let key = self.compiler.key(source);
        // An entry is the log, a zero and the cubin.
        if let Some(entry) = self.cache.as_ref().and_then(|cache| cache.get(&key))
            && let Ok(log) = CStr::from_bytes_until_nul(&entry)
        {
            // The copy is aligned.
            let cubin = entry[log.count_bytes() + 1..].to_vec();
            let log = log.to_string_lossy().into_owned();
            match self.load_cubin(&cubin, entries) {
                Ok(functions) => return Ok(Loaded { functions, compiled: false, log }),
                Err(error) if error.kind() == ErrorKind::OutOfMemory => return Err(error),
                Err(error) => log::warn!("the cached kernel {key} will be compiled again: {error}"),
            }
        }
        let output = self.compiler.compile(name, source)?;
        let (cubin, log) = (output.cubin, output.log);
        if let Some(cache) = &self.cache {
            cache.put(&key, &[log.as_bytes(), &[0], &cubin].concat());
        }
        Ok(Loaded { functions: self.load_cubin(&cubin, entries)?, compiled: true, log })
    }

    fn launch(&self, function: u64, launch: Launch, words: &[u64]) -> Result<()> {
        let function = self.prepare(function, launch)?;
        let (grid, block) = ((launch.blocks, 1, 1), (launch.threads, 1, 1));
        let parameters = &mut [words.as_ptr().cast_mut().cast()];
        // SAFETY: `function` came from `load`. Its one parameter is a struct of `words`, which the
        // driver only reads, before it returns. Generated kernels stay within the memory they are given.
        unsafe {
            result::launch_kernel(
                function,
                grid,
                block,
                launch.shared_bytes,
                self.stream,
                parameters,
            )
        }
        .map_err(failed("launch a kernel"))
    }

    fn blocks_per_processor(&self, function: u64, launch: Launch) -> Result<u32> {
        let function = self.prepare(function, launch)?;
        let (mut blocks, threads, bytes) = (0, launch.threads as i32, launch.shared_bytes as usize);
        // SAFETY: `function` came from `load`, and `blocks` outlives the call.
        unsafe {
            sys::cuOccupancyMaxActiveBlocksPerMultiprocessor(&mut blocks, function, threads, bytes)
        }
        .result()
        .map_err(failed("say how many blocks fit"))?;
        Ok(blocks as u32)
    }

    fn launch_together(&self, function: u64, launch: Launch, words: &[u64]) -> Result<bool> {
        let function = self.prepare(function, launch)?;
        let (grid, block) = ((launch.blocks, 1, 1), (launch.threads, 1, 1));
        let parameters = &mut [words.as_ptr().cast_mut().cast()];
        // SAFETY: as for `launch`.
        let queued = unsafe {
            result::launch_cooperative_kernel(
                function,
                grid,
                block,
                launch.shared_bytes,
                self.stream,
                parameters,
            )
        };
        match queued {
            Ok(()) => Ok(true),
            Err(DriverError(
                CUresult::CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE
                | CUresult::CUDA_ERROR_NOT_SUPPORTED
                | CUresult::CUDA_ERROR_NOT_PERMITTED,
            )) => Ok(false),
            Err(error) => Err(failed("launch a kernel")(error)),
        }
    }

    fn synchronize(&self) -> Result<()> {
        self.enter()?;
        // SAFETY: the stream lives as long as `self`.
        unsafe { result::stream::synchronize(self.stream) }.map_err(failed("finish its work"))
    }
}

impl Drop for Nvidia {
    fn drop(&mut self) {
        // SAFETY: the stream and the hold on the context are this value's own, and are not used again.
        unsafe {
            if !self.stream.is_null() {
                let _ = result::stream::destroy(self.stream);
            }
            let _ = result::primary_ctx::release(self.device);
        }
    }
}

/// A copy of `bytes` in such rows, with its two ends left to fill in, if one call should do it.
fn two_dimensional(rows: Rows, bytes: usize) -> Option<sys::CUDA_MEMCPY2D> {
    (bytes > rows.width && rows.pitch <= WIDEST_PITCH).then(|| sys::CUDA_MEMCPY2D {
        srcXInBytes: 0,
        srcY: 0,
        srcMemoryType: CUmemorytype::CU_MEMORYTYPE_DEVICE,
        srcHost: ptr::null(),
        srcDevice: 0,
        srcArray: ptr::null_mut(),
        srcPitch: 0,
        dstXInBytes: 0,
        dstY: 0,
        dstMemoryType: CUmemorytype::CU_MEMORYTYPE_DEVICE,
        dstHost: ptr::null_mut(),
        dstDevice: 0,
        dstArray: ptr::null_mut(),
        dstPitch: 0,
        WidthInBytes: rows.width,
        Height: bytes / rows.width,
    })
}

/// Turns the driver's code into an error that says what was being done.
fn failed(action: &'static str) -> impl Fn(DriverError) -> Error {
    move |error| {
        let kind = match error.0 {
            CUresult::CUDA_ERROR_OUT_OF_MEMORY => ErrorKind::OutOfMemory,
            _ => ErrorKind::Driver,
        };
        let remedy = remedy(error.0).map(|remedy| format!(". {remedy}")).unwrap_or_default();
        Error::new(kind, format!("the CUDA driver could not {action}: {}{remedy}", describe(error)))
    }
}

fn remedy(code: CUresult) -> Option<&'static str> {
    use CUresult::*;
    // Not a `match`, which may assume that the code is one that cudarc knows.
    let remedies: [(&[CUresult], _); 5] = [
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
    remedies.into_iter().find(|(codes, _)| codes.contains(&code)).map(|(_, remedy)| remedy)
}

/// The driver names the code, since a newer one has codes that cudarc's `Debug` would crash on.
pub(super) fn describe(error: DriverError) -> String {
    match [error.error_string(), error.error_name()].map(|text| text.map(CStr::to_string_lossy)) {
        [Ok(text), Ok(name)] => format!("{text} ({name})"),
        _ => format!("error {}", error.0 as u32),
    }
}
