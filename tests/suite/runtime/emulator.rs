//! The emulator runs sound kernels as a GPU does, and catches the bugs planted in others.

use tilefuse::__testing::{LaunchConfig, RawModule, device_columns};
use tilefuse::{Device, Element, Result};

use crate::support::{emulators, gpus};

const PRELUDE: &str = r#"#ifdef __CUDACC__
#define DYNAMIC_SHARED(T, name) extern __shared__ T name[]
#endif
"#;

/// Runs `body` with `data` pointing to a copy of `items`, and returns what is there afterwards.
pub fn run<T: Element>(
    device: &Device,
    c_type: &str,
    body: &str,
    launch: LaunchConfig,
    items: &[T],
) -> Result<Vec<T>> {
    let source = format!(
        "{PRELUDE}struct Call {{ {c_type}* data; }};\n\
         extern \"C\" __global__ void __launch_bounds__(256) test(const Call call) {{\n\
         {c_type}* data = call.data; const unsigned t = threadIdx.x;\n{body}\n}}"
    );
    let array = device.upload(items)?;
    let module = RawModule::load(device, "test", &source, &["test"])?;
    // SAFETY: the struct is one pointer, and only the emulator is given kernels that stray.
    unsafe { module.launch(0, launch, &[device_columns(&array).unwrap().0]) }?;
    array.to_vec()
}

const BLOCK: LaunchConfig = LaunchConfig { blocks: 1, threads: 64, shared_bytes: 0 };

/// Runs `body` on the numbers from 0 to 63.
fn run_floats(device: &Device, body: &str, launch: LaunchConfig) -> Result<Vec<f32>> {
    run(device, "float", body, launch, &each_thread(|t| t as f32))
}

fn each_thread<T>(item: impl Fn(u32) -> T) -> Vec<T> {
    (0..64).map(item).collect()
}

#[track_caller]
fn assert_finds(body: &str, launch: LaunchConfig, finding: &str) {
    for device in emulators() {
        let error = run_floats(&device, body, launch).unwrap_err().to_string();
        assert!(error.contains(finding), "{device:?}: {error}");
    }
}

#[test]
fn barriers_order_static_and_dynamic_shared_memory() {
    let body = "__shared__ float first[64]; DYNAMIC_SHARED(float, second);
        first[t] = data[t];
        __syncthreads();
        second[t] = first[63 - t];
        __syncthreads();
        data[t] = second[(t + 1) % 64];";
    for device in gpus() {
        let result =
            run_floats(&device, body, LaunchConfig { shared_bytes: 256, ..BLOCK }).unwrap();
        assert_eq!(result, each_thread(|t| (63 - (t + 1) % 64) as f32), "{device:?}");
    }
}

#[test]
fn shuffles_and_votes_stay_within_their_groups() {
    let body = "data[t] = __shfl_sync(~0u, t, 11, 8);
        data[64 + t] = __shfl_up_sync(~0u, t, 3, 16);
        data[128 + t] = __shfl_down_sync(~0u, (double)t, 5);
        data[192 + t] = __shfl_xor_sync(~0u, t, 9, 8);
        data[256 + t] = __ballot_sync(~0u, t % 32 < 3) + 8 * __all_sync(~0u, t < 40) + 16 * __any_sync(~0u, t == 40);
        if (t % 2 == 0) data[320 + t] = __shfl_sync(0x55555555u, t, 2);";
    let expected = [
        each_thread(|t| t / 8 * 8 + 3),
        each_thread(|t| if t % 16 >= 3 { t - 3 } else { t }),
        each_thread(|t| if t % 32 < 27 { t + 5 } else { t }),
        each_thread(|t| if t & 8 != 0 { t ^ 9 } else { t }),
        each_thread(|t| if t < 32 { 7 + 8 } else { 7 + 16 }),
        each_thread(|t| if t % 2 == 0 { t / 32 * 32 + 2 } else { 0 }),
    ];
    for device in gpus() {
        assert_eq!(
            run(&device, "unsigned", body, BLOCK, &[0u32; 384]).unwrap(),
            expected.concat(),
            "{device:?}"
        );
    }
}

#[test]
fn atomics_see_every_thread_of_every_block() {
    let body = "const unsigned long long id = blockIdx.x * blockDim.x + t;
        atomicAdd(&data[0], id);
        atomicMin(&data[1], (1ull << 40) + (id ^ 77));
        atomicMax(&data[2], id + gridDim.x);
        if (atomicCAS(&data[3], 0ull, 1ull) == 0) atomicAdd(&data[4], 1ull);";
    let launch = LaunchConfig { blocks: 3, threads: 50, shared_bytes: 0 };
    for device in gpus() {
        let result = run(&device, "unsigned long long", body, launch, &[0, u64::MAX, 0, 0, 0]);
        assert_eq!(result.unwrap(), [149 * 150 / 2, 1 << 40, 152, 1, 1], "{device:?}");
    }
}

#[test]
fn a_missing_barrier_spoils_the_answer_in_one_order_or_the_other() {
    for (writer, expected) in [(0, [true, false]), (63, [false, true])] {
        let body = format!("__shared__ float one; if (t == {writer}) one = 1; data[t] = one;");
        for (device, is_right) in emulators().iter().zip(expected) {
            assert_eq!(run_floats(device, &body, BLOCK).unwrap() == [1.0; 64], is_right);
        }
    }
}

#[test]
fn shared_memory_is_nan_at_the_start_of_each_block() {
    let body = "__shared__ float fixed[4]; DYNAMIC_SHARED(float, dynamic);
        data[2 * blockIdx.x] = fixed[blockIdx.x % 4];
        data[2 * blockIdx.x + 1] = dynamic[0];
        fixed[0] = fixed[1] = fixed[2] = fixed[3] = dynamic[0] = 1;";
    for device in emulators() {
        let result =
            run_floats(&device, body, LaunchConfig { blocks: 32, threads: 1, shared_bytes: 4 });
        assert!(result.unwrap().iter().all(|value| value.is_nan()));
    }
}

#[test]
fn divergent_barriers_are_found_with_their_line() {
    let finding = "divergent barrier: not every thread of the block reaches it (line 8,";
    assert_finds("if (t == 5) return;\n__syncthreads();", BLOCK, finding);
    assert_finds("\nif (t < 32) __syncthreads();\nelse __syncthreads();", BLOCK, finding);
}

#[test]
fn divergent_shuffles_are_found() {
    assert_finds(
        "if (t % 2) data[t] = __shfl_sync(~0u, 1.0f, 1);\n__syncthreads();",
        BLOCK,
        "divergent shuffle",
    );
    assert_finds("data[t] = __shfl_sync(1u, 1.0f, 0);", BLOCK, "missing from the mask");
}

#[test]
fn overruns_of_global_memory_are_found() {
    assert_finds("data[t + 1] = 0;", BLOCK, "heap-buffer-overflow");
    assert_finds("data[t] = data[(int)t - 1];", BLOCK, "heap-buffer-overflow");
}

#[test]
fn overruns_of_shared_and_local_memory_are_found() {
    assert_finds(
        "__shared__ float tile[63]; tile[t] = 0; data[t] = tile[0];",
        BLOCK,
        "out of bounds",
    );
    assert_finds("float local[4] = {}; data[t] = local[t];", BLOCK, "out of bounds");
    let launch = LaunchConfig { shared_bytes: 252, ..BLOCK };
    assert_finds("DYNAMIC_SHARED(float, tile); tile[t] = 0;", launch, "heap-buffer-overflow");
}

#[test]
fn undefined_behaviour_and_impossible_launches_are_found() {
    assert_finds("data[0] = *(double*)(data + 1);", BLOCK, "misaligned");
    assert_finds("data[t] = 1u << t;", BLOCK, "shift exponent");
    assert_finds("", LaunchConfig { threads: 1025, ..BLOCK }, "would refuse this launch");
    assert_finds("not CUDA", BLOCK, "compiler refuses");
}
