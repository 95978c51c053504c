//! Blocks that run together can wait for each other, and a block can have all its shared memory.

use tilefuse::__testing::{LaunchConfig, RawModule, device_columns, limits};
use tilefuse::{Device, Result};

use crate::support::{emulators, gpus};

const PRELUDE: &str = concat!(
    include_str!("../../../templates/prelude/types.cu"),
    include_str!("../../../templates/prelude/dynamic_shared.cu"),
    include_str!("../../../templates/prelude/grid_barrier.cu"),
);

const BLOCKS: LaunchConfig = LaunchConfig { blocks: 3, threads: 64, shared_bytes: 4 };

/// Runs `body` on eight zeros, of which the last is for the barrier. Gives the first three, or
/// `None` if the blocks cannot run together.
fn run(
    device: &Device,
    body: &str,
    launch: LaunchConfig,
    is_cooperative: bool,
) -> Result<Option<Vec<u32>>> {
    let source = format!(
        "{PRELUDE}struct Call {{ u32* data; }};\n\
         extern \"C\" __global__ void __launch_bounds__(64, 1) test(const Call call) {{\n\
         u32* data = call.data; const u32 t = threadIdx.x, b = blockIdx.x;\n{body}\n}}"
    );
    let array = device.upload(&[0u32; 8])?;
    let module = RawModule::load(device, "test", &source, &["test"])?;
    let arguments = [device_columns(&array).unwrap().0];
    // SAFETY: the struct is one pointer, and only the emulator is given kernels that stray.
    let has_run = unsafe {
        if is_cooperative {
            module.launch_cooperative(0, launch, &arguments)?
        } else {
            module.launch(0, launch, &arguments).map(|()| true)?
        }
    };
    Ok(has_run.then_some(array.to_vec()?[..3].to_vec()))
}

#[test]
fn blocks_keep_their_shared_memory_and_see_each_others_writes() {
    let body = "__shared__ u32 fixed; DYNAMIC_SHARED(u32, dynamic);
        if (t == 0) fixed = b + 1, dynamic[0] = 10 * (b + 1);
        for (int round = 0; round < 4; ++round) {
            if (t == 0) data[b] = fixed;
            grid_barrier(data + 7);
            if (t == 63) fixed = data[(b + 1) % 3];
            grid_barrier(data + 7);
        }
        if (t == 5) data[b] = fixed + dynamic[0];";
    for device in gpus() {
        assert_eq!(run(&device, body, BLOCKS, true).unwrap().unwrap(), [12, 23, 31], "{device:?}");
    }
}

#[test]
fn a_block_can_have_the_most_shared_memory_and_no_more_blocks_than_fit_are_launched() {
    for device in gpus() {
        let limits = limits(&device).unwrap();
        let shared_bytes = limits.most_shared_per_block;
        let last = shared_bytes / 4 - 1;
        let body = format!(
            "DYNAMIC_SHARED(u32, dynamic);
            if (t == 0) dynamic[{last}] = b + 1;
            __syncthreads();
            if (t == 63 && b < 3) data[b] = dynamic[{last}];"
        );
        let launch = LaunchConfig { shared_bytes, ..BLOCKS };
        assert_eq!(run(&device, &body, launch, false).unwrap().unwrap(), [1, 2, 3]);
        let many = LaunchConfig { blocks: 2 * limits.sm_count + 1, ..launch };
        assert_eq!(run(&device, &body, many, true).unwrap(), None);
        let large = LaunchConfig { shared_bytes: shared_bytes + 4, ..BLOCKS };
        assert_eq!(run(&device, &body, large, true).unwrap(), None);
    }
}

#[test]
fn grid_barriers_that_would_hang_are_found() {
    let body = "if (b != 1) grid_barrier(data + 7);";
    for (is_cooperative, finding) in
        [(true, "divergent grid barrier"), (false, "do not run together")]
    {
        for device in emulators() {
            let error = run(&device, body, BLOCKS, is_cooperative).unwrap_err().to_string();
            assert!(error.contains(finding), "{error}");
        }
    }
}
