//! Runs the hand-written kernels of `pairwise.cu` through cudarc, with NVRTC's default options.

use std::sync::Arc;

use cudarc::driver::{
    CudaContext, CudaFunction, CudaModule, CudaSlice, LaunchConfig, PushKernelArg,
};
use cudarc::nvrtc::{self, CompileOptions};
use tilefuse::{__testing, Device, Vec3};

use crate::Result;
use crate::laws::HandWritten;
use crate::measure::{Problem, median_seconds};

/// The tuned kernel's block, the number of ways it splits the sources, and the targets a thread to try.
const BLOCK: u32 = 128;
const SPLIT: u32 = 32;
const TARGETS: [u32; 3] = [2, 4, 8];

/// Looser than ours: the plain kernel's one running sum is off by over 1e-4.
pub const TOLERANCE: f64 = 1e-3;

/// The seconds of the plain kernel, and of the best tuned one. Each is checked too.
pub fn plain_and_tuned<L: HandWritten>(device: &Device, problem: &Problem<L>) -> Result<[f64; 2]> {
    let (n, m) = (problem.targets.len() as u32, problem.sources.len() as u32);
    assert!(m.is_multiple_of(BLOCK * SPLIT), "the tuned kernel takes whole tiles only");
    let compiler = Compiler::new(device)?;
    let stream = compiler.context.default_stream();
    let targets: Vec<f32> =
        problem.targets.iter().flat_map(|point| [point.x, point.y, point.z, 0.0]).collect();
    let sources: Vec<f32> = problem.sources.iter().flat_map(|&source| L::pack(source)).collect();
    let (targets, sources) = (stream.clone_htod(&targets)?, stream.clone_htod(&sources)?);
    let len = 3 * n;
    let parts = stream.alloc_zeros::<f32>((SPLIT * len) as usize)?;

    let launch = |kernel: &CudaFunction, grid: (u32, u32), threads, out: &CudaSlice<f32>| {
        let grid = LaunchConfig {
            grid_dim: (grid.0, grid.1, 1),
            block_dim: (threads, 1, 1),
            shared_mem_bytes: 0,
        };
        let (mut call, constant) = (stream.launch_builder(kernel), L::CONSTANT);
        call.arg(&targets).arg(&sources).arg(out).arg(&n).arg(&m).arg(&constant);
        // SAFETY: these are the parameters of both kernels, and `out` has a sum for each row of the grid.
        unsafe { call.launch(grid) }
    };
    let time = |work: &dyn Fn(&CudaSlice<f32>) -> Result<()>| -> Result<f64> {
        let out = stream.alloc_zeros::<f32>(len as usize)?;
        let seconds = median_seconds(|| work(&out).and_then(|()| Ok(stream.synchronize()?)))?;
        let out = stream.clone_dtoh(&out)?;
        problem.error(TOLERANCE, |i| {
            Vec3::new(out[3 * i].into(), out[3 * i + 1].into(), out[3 * i + 2].into())
        })?;
        Ok(seconds)
    };

    let load = |template: &str, is_fast: bool, sizes: &str| {
        let law = format!("{}<{is_fast}>", L::NAME);
        let parameters = format!("const float4*, const {law}::Source*, float3*, int, int, float");
        compiler.load(&format!("{template}<{law}{sizes}>({parameters})"), "add_parts")
    };

    let [kernel, _] = load("plain", false, "")?;
    let plain = time(&|out| Ok(launch(&kernel, (n.div_ceil(256), 1), 256, out).map(drop)?))?;
    let mut tuned = f64::INFINITY;
    for held in TARGETS {
        let [kernel, add_parts] = load("tiled", true, &format!(", {held}, {BLOCK}"))?;
        tuned = tuned.min(time(&|out| {
            launch(&kernel, (n.div_ceil(BLOCK * held), SPLIT), BLOCK, &parts)?;
            let mut call = stream.launch_builder(&add_parts);
            call.arg(&parts).arg(out).arg(&len).arg(&SPLIT);
            // SAFETY: these are its parameters, and `parts` holds `SPLIT` times `len` floats.
            unsafe { call.launch(LaunchConfig::for_num_elems(len)) }?;
            Ok(())
        })?);
    }
    Ok([plain, tuned])
}

pub struct Compiler {
    pub context: Arc<CudaContext>,
    architecture: u32,
}

impl Compiler {
    pub fn new(device: &Device) -> Result<Self> {
        // SAFETY: this only tries to open NVRTC, which tilefuse has loaded already.
        if !unsafe { nvrtc::sys::is_culib_present() } {
            return Err("the baselines need NVRTC on the loader's path".into());
        }
        let index = (0..CudaContext::device_count()? as usize)
            .find(|&index| Device::cuda(index).is_ok_and(|gpu| gpu == *device));
        let (index, limits) =
            index.zip(__testing::limits(device)).ok_or("the baselines need a GPU")?;
        Ok(Self { context: CudaContext::new(index)?, architecture: limits.architecture })
    }

    /// One instance of a kernel template, given with its parameters, and one other kernel.
    pub fn load(&self, instance: &str, other: &str) -> Result<[CudaFunction; 2]> {
        let (module, kernel) = self.instantiate(include_str!("pairwise.cu"), instance)?;
        Ok([kernel, module.load_function(other)?])
    }

    /// The module of `source` with that instance, and the instance.
    pub fn instantiate(
        &self,
        source: &str,
        instance: &str,
    ) -> Result<(Arc<CudaModule>, CudaFunction)> {
        let source = format!("{source}template __global__ void {instance};\n");
        let options = vec!["-std=c++17".to_owned(), format!("-arch=compute_{}", self.architecture)];
        let ptx =
            nvrtc::compile_ptx_with_opts(source, CompileOptions { options, ..Default::default() })?;
        let text = ptx.to_src();
        let mut entries = text.split(".entry ").skip(1).filter_map(|rest| rest.split('(').next());
        let mangled =
            entries.find(|name| name.starts_with("_Z")).ok_or("a baseline has no entry")?;
        let module = self.context.load_module(ptx)?;
        let kernel = module.load_function(mangled)?;
        Ok((module, kernel))
    }
}
