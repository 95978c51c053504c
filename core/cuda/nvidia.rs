//! The real [`Driver`]: one stream on a GPU's primary context.

use std::collections::HashSet;
use std::ffi::{CStr, CString};
use std::sync::Mutex;
use std::{ptr, slice};

use cudarc::driver::sys::CUfunction_attribute::*;
use cudarc::driver::sys::CUresult::*;
use cudarc::driver::sys::{self, CUdevice_attribute, CUmemorytype};

use super::cache::Cache;
use super::driver::{Driver, GraphLaunch, GraphNode, LaunchConfig, Loaded, Rows, Streams};
use super::graph_builder::Builder;
use super::libcuda::{Conditionals, Graphs, Libcuda, Status};
use super::nvrtc::{Compiler, Needs, Output, TRIAL_ENTRY};
use super::ordering::Ordering;
use super::{Gpu, Limits};
use crate::sync::lock;
use crate::{Error, ErrorKind, Result};

/// The driver's limit for a two-dimensional copy. Rows further apart are copied one by one.
const WIDEST_PITCH: usize = i32::MAX as usize;

struct Nvidia {
    cuda: &'static Libcuda,
    index: usize,
    device: sys::CUdevice,
    context: sys::CUcontext,
    stream: sys::CUstream,
    /// It is made when other code first shares an array.
    ordering: Mutex<Option<Ordering>>,
    graphs: Option<Graphs>,
    conditionals: Option<Conditionals>,
    total_bytes: usize,
    limits: Limits,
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
pub(super) fn open(cuda: &'static Libcuda, index: usize, cuda_major: u32) -> Result<Gpu> {
    let (mut device, mut name, mut total_bytes) = (0, [0_u8; 256], 0);
    let ask = |status| cuda.check("describe the GPU", status);
    // SAFETY: each answer goes to a local that has room for it, and `device` comes from the driver.
    unsafe {
        ask((cuda.cuDeviceGet)(&mut device, index as i32))?;
        ask((cuda.cuDeviceGetName)(name.as_mut_ptr().cast(), name.len() as i32, device))?;
        ask((cuda.cuDeviceTotalMem_v2)(&mut total_bytes, device))?;
    }
    let name = CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into();
    let limits = limits(cuda, device)?;

    let needs = Needs { architecture: limits.architecture, driver_major: Some(cuda_major) };
    let compiler = Compiler::find(needs)?;

    let (mut context, stream) = (ptr::null_mut(), ptr::null_mut());
    // SAFETY: `device` came from the driver, and `context` outlives the call.
    let status = unsafe { (cuda.cuDevicePrimaryCtxRetain)(&mut context, device) };
    cuda.check("create a context", status)?;
    let (opted_in, cache) = (Mutex::default(), Cache::from_environment());
    let mut nvidia = Nvidia {
        cuda,
        index,
        device,
        context,
        stream,
        ordering: Mutex::default(),
        graphs: cuda.graphs(),
        conditionals: cuda.conditionals(),
        total_bytes,
        limits,
        opted_in,
        compiler,
        cache,
    };
    nvidia.enter()?;
    let flags = sys::CUstream_flags::CU_STREAM_NON_BLOCKING as u32;
    // SAFETY: the context is current, and the field outlives the call.
    cuda.check("create a stream", unsafe { (cuda.cuStreamCreate)(&mut nvidia.stream, flags) })?;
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

fn limits(cuda: &Libcuda, device: sys::CUdevice) -> Result<Limits> {
    use CUdevice_attribute::*;
    let get = |attribute| {
        let mut value = 0;
        // SAFETY: `device` came from the driver, and `value` outlives the call.
        let status = unsafe { (cuda.cuDeviceGetAttribute)(&mut value, attribute, device) };
        cuda.check("describe the GPU", status).map(|()| value as u32)
    };
    let told = |attribute| get(attribute).map_or(0, u64::from);
    let shared_per_block = get(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK)?;
    Ok(Limits {
        architecture: 10 * get(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?
            + get(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?,
        sm_count: get(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
        threads_per_sm: get(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR)?,
        most_blocks: Limits::H100.most_blocks,
        shared_per_block,
        most_shared_per_block: get(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?
            .max(shared_per_block),
        shared_per_sm: get(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR)?,
        has_cooperative_launch: get(CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH)? != 0,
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
    fn enter(&self) -> Result<&'static Libcuda> {
        // SAFETY: the context is retained until `self` is dropped.
        let status = unsafe { (self.cuda.cuCtxSetCurrent)(self.context) };
        self.cuda.check("enter the context", status).map(|()| self.cuda)
    }

    /// Orders this stream and others. One thread at a time does, since all use one event.
    fn order(&self, how: impl FnOnce(&Ordering) -> Result<()>) -> Result<()> {
        self.enter()?;
        match &mut *lock(&self.ordering) {
            Some(ordering) => how(ordering),
            none => how(none.insert(Ordering::new(self.cuda, self.context, self.stream)?)),
        }
    }

    /// Enters the context, and lets the function have the shared memory that `launch` asks for.
    fn prepare(&self, function: u64, launch: LaunchConfig) -> Result<sys::CUfunction> {
        let cuda = self.enter()?;
        let handle = ptr::with_exposed_provenance_mut(function as usize);
        if launch.shared_bytes > 0 && !lock(&self.opted_in).contains(&function) {
            let fixed = self.attribute(handle, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)?;
            // Always the most, so that no thread lowers what another is about to launch with.
            let most = self.limits.most_shared_per_block as i32 - fixed;
            let attribute = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
            // SAFETY: `function` came from `load`.
            let status = unsafe { (cuda.cuFuncSetAttribute)(handle, attribute, most) };
            cuda.check("give a kernel its shared memory", status)?;
            lock(&self.opted_in).insert(function);
        }
        Ok(handle)
    }

    fn attribute(&self, function: sys::CUfunction, name: sys::CUfunction_attribute) -> Result<i32> {
        let mut value = 0;
        // SAFETY: `function` came from `load`, and `value` outlives the call.
        let status = unsafe { (self.cuda.cuFuncGetAttribute)(&mut value, name, function) };
        self.cuda.check("describe a kernel", status).map(|()| value)
    }

    /// The memory that a launch can lack is that of its threads' local arrays, so the error says so.
    fn check_launch(&self, function: sys::CUfunction, status: Status) -> Result<()> {
        if status == CUDA_ERROR_OUT_OF_MEMORY
            && let Ok(each @ 1..) = self.attribute(function, CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES)
        {
            let threads = self.limits.sm_count * self.limits.threads_per_sm;
            let action = format!(
                "reserve {} bytes for a kernel's local arrays, which is {each} for each of the \
                 {threads} threads that this GPU can hold",
                each as u64 * u64::from(threads)
            );
            return self.cuda.check(&action, status);
        }
        self.cuda.check("launch a kernel", status)
    }

    /// The module stays loaded for as long as the context lives.
    fn load_cubin(&self, cubin: &[u8], entries: &[&str]) -> Result<Vec<u64>> {
        let (cuda, mut module) = (self.enter()?, ptr::null_mut());
        // SAFETY: `cubin` is NVRTC's whole output, fresh or checked against its checksum.
        let status = unsafe { (cuda.cuModuleLoadData)(&mut module, cubin.as_ptr().cast()) };
        cuda.check("load a kernel", status)?;
        let find = |&entry: &&str| {
            let (name, mut found) =
                (CString::new(entry).map_err(Error::internal)?, ptr::null_mut());
            // SAFETY: `module` was just loaded, and the other two outlive the call.
            let status = unsafe { (cuda.cuModuleGetFunction)(&mut found, module, name.as_ptr()) };
            cuda.check("find a kernel's entry", status).map(|()| found.expose_provenance() as u64)
        };
        entries.iter().map(find).collect()
    }
}

impl Driver for Nvidia {
    fn total_bytes(&self) -> usize {
        self.total_bytes
    }

    fn allocate(&self, bytes: usize) -> Result<Option<u64>> {
        // The driver would call some of these sizes invalid, not too large.
        if bytes > self.total_bytes {
            return Ok(None);
        }
        let (cuda, mut address) = (self.enter()?, 0);
        // SAFETY: the context is current, and `address` outlives the call.
        match unsafe { (cuda.cuMemAlloc_v2)(&mut address, bytes) } {
            status if status == CUDA_ERROR_OUT_OF_MEMORY => Ok(None),
            status => cuda.check("allocate memory", status).map(|()| Some(address)),
        }
    }

    fn allocate_pinned(&self, bytes: usize) -> Option<&'static mut [u8]> {
        let (cuda, mut start) = (self.enter().ok()?, ptr::null_mut());
        // SAFETY: the context is current, and `start` outlives the call.
        let status = unsafe { (cuda.cuMemHostAlloc)(&mut start, bytes, 0) };
        cuda.check("pin host memory", status).inspect_err(|why| log::warn!("{why}")).ok()?;
        // SAFETY: the bytes are new, and are initialised here. They last as long as the context,
        // which a GPU that has opened never gives up.
        unsafe {
            start.cast::<u8>().write_bytes(0, bytes);
            Some(slice::from_raw_parts_mut(start.cast(), bytes))
        }
    }

    fn can_reach(&self, address: u64) -> Result<bool> {
        let (cuda, mut usable) = (self.enter()?, 0_u64);
        let attribute = sys::CUpointer_attribute::CU_POINTER_ATTRIBUTE_DEVICE_POINTER;
        // SAFETY: the attribute is an address, and `usable` outlives the call. The driver takes any
        // number for a pointer here.
        let status =
            unsafe { (cuda.cuPointerGetAttribute)((&raw mut usable).cast(), attribute, address) };
        Ok(status == CUDA_SUCCESS && usable == address)
    }

    fn free(&self, address: u64) -> Result<()> {
        self.synchronize()?;
        // SAFETY: the address is a live allocation, and the only stream that used it is idle.
        self.cuda.check("free memory", unsafe { (self.cuda.cuMemFree_v2)(address) })
    }

    fn write(&self, rows: Rows, bytes: &[u8]) -> Result<()> {
        let cuda = self.enter()?;
        let check = |status| cuda.check("copy to the GPU", status);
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
            check(unsafe { (cuda.cuMemcpy2DAsync_v2)(&copy, self.stream) })
        } else {
            rows.starts().zip(bytes.chunks(rows.width)).try_for_each(|(start, row)| {
                let from = row.as_ptr().cast();
                // SAFETY: the row is in bounds, and is borrowed past the wait below.
                check(unsafe { (cuda.cuMemcpyHtoDAsync_v2)(start, from, row.len(), self.stream) })
            })
        };
        queued.and(self.synchronize())
    }

    fn read(&self, rows: Rows, bytes: &mut [u8]) -> Result<()> {
        let cuda = self.enter()?;
        let check = |status| cuda.check("copy from the GPU", status);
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
            check(unsafe { (cuda.cuMemcpy2DAsync_v2)(&copy, self.stream) })
        } else {
            rows.starts().zip(bytes.chunks_mut(rows.width)).try_for_each(|(start, row)| {
                let to = row.as_mut_ptr().cast();
                // SAFETY: the row is in bounds, and is borrowed past the wait below.
                check(unsafe { (cuda.cuMemcpyDtoHAsync_v2)(to, start, row.len(), self.stream) })
            })
        };
        queued.and(self.synchronize())
    }

    fn copy(&self, to: u64, from: u64, bytes: usize) -> Result<()> {
        // SAFETY: both ranges are live, and `free` waits for the stream.
        let status = unsafe { (self.enter()?.cuMemcpyDtoDAsync_v2)(to, from, bytes, self.stream) };
        self.cuda.check("copy within the GPU", status)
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
        let Output { cubin, log } = self.compiler.compile(name, source)?;
        if let Some(cache) = &self.cache {
            cache.put(&key, &[log.as_bytes(), &[0], &cubin].concat());
        }
        Ok(Loaded { functions: self.load_cubin(&cubin, entries)?, compiled: true, log })
    }

    fn launch(&self, function: u64, launch: LaunchConfig, arguments: &[u64]) -> Result<()> {
        let (function, queue) = (self.prepare(function, launch)?, self.cuda.cuLaunchKernel);
        let LaunchConfig { blocks, threads, shared_bytes: shared } = launch;
        let (parameters, extra) = (&mut arguments.as_ptr().cast_mut().cast(), ptr::null_mut());
        // SAFETY: `function` came from `load`. Its one parameter is a struct of `arguments`, which the
        // driver only reads, before it returns. Generated kernels stay within the memory they are given.
        let status = unsafe {
            queue(function, blocks, 1, 1, threads, 1, 1, shared, self.stream, parameters, extra)
        };
        self.check_launch(function, status)
    }

    fn blocks_per_sm(&self, function: u64, launch: LaunchConfig) -> Result<u32> {
        let function = self.prepare(function, launch)?;
        let (mut blocks, threads, bytes) = (0, launch.threads as i32, launch.shared_bytes as usize);
        let count = self.cuda.cuOccupancyMaxActiveBlocksPerMultiprocessor;
        // SAFETY: `function` came from `load`, and `blocks` outlives the call.
        let status = unsafe { count(&mut blocks, function, threads, bytes) };
        self.cuda.check("say how many blocks fit", status).map(|()| blocks as u32)
    }

    fn launch_cooperative(
        &self,
        function: u64,
        launch: LaunchConfig,
        arguments: &[u64],
    ) -> Result<bool> {
        let (function, queue) =
            (self.prepare(function, launch)?, self.cuda.cuLaunchCooperativeKernel);
        let LaunchConfig { blocks, threads, shared_bytes: shared } = launch;
        let parameters = &mut arguments.as_ptr().cast_mut().cast();
        // SAFETY: as for `launch`.
        let status = unsafe {
            queue(function, blocks, 1, 1, threads, 1, 1, shared, self.stream, parameters)
        };
        if status == CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE
            || status == CUDA_ERROR_NOT_SUPPORTED
            || status == CUDA_ERROR_NOT_PERMITTED
        {
            return Ok(false);
        }
        self.check_launch(function, status).map(|()| true)
    }

    fn has_conditionals(&self) -> bool {
        self.graphs.is_some() && self.conditionals.is_some()
    }

    fn build_graph(&self, steps: &[Vec<GraphNode>], is_loop: bool) -> Result<Option<GraphLaunch>> {
        let Self { graphs: Some(graphs), conditionals, context, stream, .. } = *self else {
            return Ok(None);
        };
        for node in steps.iter().flatten() {
            self.prepare(node.function, node.launch)?;
        }
        let builder = Builder { cuda: self.enter()?, graphs, conditionals, context, stream };
        builder.build(steps, is_loop).map(Some)
    }

    fn synchronize(&self) -> Result<()> {
        let cuda = self.enter()?;
        // SAFETY: the stream lives as long as `self`.
        cuda.check("finish its work", unsafe { (cuda.cuStreamSynchronize)(self.stream) })
    }

    fn handles(&self) -> Option<(usize, u64)> {
        Some((self.index, self.stream.expose_provenance() as u64))
    }

    fn follow(&self, others: Streams) -> Result<()> {
        self.order(|ordering| ordering.follow(others))
    }

    fn precede(&self, others: Streams) -> Result<()> {
        self.order(|ordering| ordering.precede(others))
    }
}

impl Drop for Nvidia {
    fn drop(&mut self) {
        drop(lock(&self.ordering).take());
        // SAFETY: the stream and the hold on the context are this value's own, and are not used again.
        unsafe {
            if !self.stream.is_null() {
                (self.cuda.cuStreamDestroy_v2)(self.stream);
            }
            (self.cuda.cuDevicePrimaryCtxRelease_v2)(self.device);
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
