//! The emulator's intrinsics give what a GPU's do. Each table runs on both.

use tilefuse::__testing::LaunchConfig;
use tilefuse::Device;

use super::emulator::run;
use crate::support::{emulators, gpus};

/// Checks the bits of each expression. `zero` is 0, but no compiler knows that.
fn check(devices: Vec<Device>, cases: &[(&str, u64)]) {
    let mut body =
        "const int zero = (int)data[0]; const float nan = __uint_as_float(0x7fc00000 + zero);\n"
            .to_owned();
    for (index, (expression, _)) in cases.iter().enumerate() {
        body += &format!("data[{index}] = (unsigned long long)({expression});\n");
    }
    let launch = LaunchConfig { blocks: 1, threads: 1, shared_bytes: 0 };
    for device in devices {
        let results =
            run(&device, "unsigned long long", &body, launch, &vec![0u64; cases.len()]).unwrap();
        for (&(expression, expected), result) in cases.iter().zip(results) {
            assert_eq!(result, expected, "{expression} on {device:?}");
        }
    }
}

#[test]
fn integer_intrinsics() {
    check(
        gpus(),
        &[
            ("__popc(0xf0f0u + zero) + __popcll(~0ull + zero)", 72),
            ("__clz(zero) + __clzll(zero)", 96),
            ("__clz(1 + zero) + __clzll(-1 + zero)", 31),
            ("__brev(6 + zero)", 6u32.reverse_bits().into()),
            ("__brevll(6 + zero)", 6u64.reverse_bits()),
            ("__umulhi(~0u, ~0u + zero)", 0xffff_fffe),
            ("__mulhi(-2 + zero, 3)", u64::MAX),
            ("__umul64hi(~0ull, 4 + zero)", 3),
            ("__mul64hi(-1ll + zero, 4)", u64::MAX),
            ("min(-1 + zero, 1u)", 1),
            ("max(-1ll + zero, 1ll)", 1),
        ],
    );
}

#[test]
fn conversions_saturate() {
    check(
        gpus(),
        &[
            ("__float2int_rz(nan)", 0),
            ("__float2int_rz(-2.9f + zero)", -2i64 as u64),
            ("__float2int_rz(3e9f + zero)", i32::MAX as u64),
            ("__float2uint_rz(-1.0f + zero)", 0),
            ("__float2ll_rz(-1e30f + zero)", i64::MIN as u64),
            ("__float2ull_rz(1e30f + zero)", u64::MAX),
            ("__double2int_rz(-1e30 + zero)", i32::MIN as u64),
            ("__double2uint_rz(4294967294.9 + zero)", 0xffff_fffe),
            ("__double2ll_rz(9223372036854775808.0 + zero)", i64::MAX as u64),
            ("__double2ull_rz(9223372036854775808.0 + zero)", 1 << 63),
        ],
    );
}

#[test]
fn float_functions_keep_their_width_and_fuse_only_when_told() {
    check(
        gpus(),
        &[
            ("sizeof(sqrt(2.0f)) + sizeof(fma(1.0f, 1.0f, 1.0f))", 8),
            ("__float_as_uint(fminf(nan, 2.0f))", 2f32.to_bits().into()),
            ("__double_as_longlong(fmax(2.0, (double)nan))", 2f64.to_bits()),
            ("__double_as_longlong(rsqrt(0.25 + zero))", 2f64.to_bits()),
            ("fmaf(4097.0f + zero, 4097.0f, -16785408.0f)", 1),
            ("(4097.0f + zero) * 4097.0f - 16785408.0f", 0),
        ],
    );
}

#[test]
fn the_special_function_unit_flushes_subnormals() {
    let infinity = f32::INFINITY.to_bits().into();
    check(
        emulators(),
        &[
            ("__float_as_uint(fast_recip(1e-38f))", infinity),
            ("__float_as_uint(fast_recip(-2e38f))", 1 << 31),
            ("__float_as_uint(fast_rsqrt(1e-38f))", infinity),
            ("__float_as_uint(fast_sqrt(1e-38f))", 0),
            ("__float_as_uint(fast_exp2(-127.0f))", 0),
            (
                "approx_rsqrt(0x1p-140f) * approx_sqrt(0x1p-140f) * approx_div(0x1p127f, 0x1p127f)",
                1,
            ),
            (
                "fast_recip(0.25f) + fast_rsqrt(0.25f) + fast_sqrt(9.0f) + fast_exp2(3.0f) + approx_sqrt(4.0f) * approx_rsqrt(4.0f) * approx_div(4.0f, 2.0f)",
                19,
            ),
        ],
    );
}
