//! Runs the hand-written heat kernels of `baselines.cu` on grids like ours.

use cudarc::driver::sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
use cudarc::driver::{LaunchConfig, PushKernelArg};
use tilefuse::{__testing, Array, Device};

use super::models::Model;
use super::{Call, check};
use crate::Result;
use crate::baselines::Compiler;
use crate::measure::median_seconds;

/// An instance of a kernel, and how to launch it.
struct Kernel {
    name: String,
    depth: usize,
    launch: LaunchConfig,
    /// The rows or planes that a block of a tuned kernel walks.
    run: Option<u32>,
}

/// The plain kernel, and then the tuned ones to try, for a grid of `n` cells a side.
fn kernels(rank: usize, scalar: &str, n: u32) -> Vec<Kernel> {
    let plain = Kernel {
        name: format!("step{rank}<{scalar}>"),
        depth: 1,
        launch: LaunchConfig {
            grid_dim: (n.div_ceil(128), n.div_ceil(4), if rank == 3 { n } else { 1 }),
            block_dim: (128, 4, 1),
            shared_mem_bytes: 0,
        },
        run: None,
    };
    let useful =
        |lanes: u32, held: u32, depth: u32| lanes * held - 2 * depth.next_multiple_of(held);
    let strips = |(held, depth, rows): (u32, u32, u32)| Kernel {
        name: format!("stream2<{scalar}, {held}, {depth}>"),
        depth: depth as usize,
        launch: LaunchConfig {
            grid_dim: (n.div_ceil(2 * useful(32, held, depth)), n.div_ceil(rows), 1),
            block_dim: (64, 1, 1),
            shared_mem_bytes: 0,
        },
        run: Some(rows),
    };
    let columns = |(held, high, rows, depth, planes): (u32, u32, u32, u32, u32)| Kernel {
        name: format!("stream3<{scalar}, {held}, {high}, {rows}, {depth}>"),
        depth: depth as usize,
        launch: LaunchConfig {
            grid_dim: (
                n.div_ceil(useful(16, held, depth)),
                n.div_ceil(high * rows - 2 * depth),
                n.div_ceil(planes),
            ),
            block_dim: (16 * rows, 1, 1),
            shared_mem_bytes: 1024 * depth * rows,
        },
        run: Some(planes),
    };
    let tuned = match (rank, scalar) {
        (2, _) if n <= 1024 => [(4, 8, 16), (4, 12, 16)].map(strips),
        (2, "float") => [(4, 12, 256), (4, 12, 512)].map(strips),
        (2, _) => [(4, 8, 256), (2, 8, 256)].map(strips),
        (_, "float") => [(4, 4, 16, 4, 96), (4, 2, 32, 4, 96)].map(columns),
        _ => [(2, 4, 16, 4, 96), (2, 2, 32, 4, 96)].map(columns),
    };
    [plain].into_iter().chain(tuned).collect()
}

/// The seconds of the plain kernel, and of the best tuned one. Each is checked too.
pub fn plain_and_tuned<M: Model<D>, const D: usize>(
    device: &Device,
    call: Call<D>,
) -> Result<[f64; 2]> {
    let (compiler, n) = (Compiler::new(device)?, call.shape[0] as u32);
    let stream = compiler.context.default_stream();
    let scalar = if size_of::<M::Cell>() == 4 { "float" } else { "double" };
    let mut times = Vec::new();
    for Kernel { name, depth, launch, run } in kernels(D, scalar, n) {
        let last = if run.is_some() { ", int" } else { "" };
        let instance = format!("{name}(const {scalar}*, {scalar}*, int{last})");
        let (_, kernel) = compiler.instantiate(include_str!("baselines.cu"), &instance)?;
        let shared_bytes = launch.shared_mem_bytes as i32;
        kernel.set_attribute(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, shared_bytes)?;

        // The plain kernel does not write the outer layer, so both grids start with it.
        let mut grids = [M::grid(device, call.shape)?, M::grid(device, call.shape)?];
        device.synchronize()?;
        let march = |grids: &mut [Array<M::Cell>; 2], steps: usize| -> Result<()> {
            for _ in 0..steps / depth {
                let address =
                    |grid| __testing::device_columns(grid).ok_or("the baselines need a GPU");
                let (from, to) = (address(&grids[0])?.0, address(&grids[1])?.0);
                let mut arguments = stream.launch_builder(&kernel);
                arguments.arg(&from).arg(&to).arg(&n);
                if let Some(run) = &run {
                    arguments.arg(run);
                }
                // SAFETY: these are its parameters, and both grids have `n` cells a side.
                unsafe { arguments.launch(launch) }?;
                grids.swap(0, 1);
            }
            Ok(stream.synchronize()?)
        };
        march(&mut grids, M::CHECKED_STEPS)?;
        check::error::<M, D>(&grids[0], Call { steps: M::CHECKED_STEPS, ..call })?;
        times.push(median_seconds(|| march(&mut grids, call.steps))?);
    }
    Ok([times[0], times[1..].iter().copied().fold(f64::INFINITY, f64::min)])
}
