//! No name of the user's can break or alter the generated CUDA.

#![allow(non_snake_case)]

use tilefuse::__testing::{ScheduleOverride, with_schedule};
use tilefuse::prelude::*;

use super::kernels::CROWDED;
use super::patterns::{ALL, Ask, Pattern};
use super::{assert_close, each_kind_of_device};
use crate::support::{compile_or_skip, is_real};

macro_rules! crowd {
    ($($name:ident)*) => {
        /// Gives each name a value, and then uses what they might hide.
        #[device]
        pub fn crowd(seed: u32, table: &[u32]) -> f32 {
            let last = seed;
            $(let $name = last ^ last << 3; let last = $name.wrapping_add(seed);)*
            let number = (last >> 24).min(table[last as usize % 2] * 50) as f32 + 1.0;
            number.abs().max(2.0).sqrt().floor() + number.ln() + (1.0 / number).exp().sin()
        }

        const NAMES: &[&str] = &[$(stringify!($name)),*];
    };
}

crowd! {
    // The parameters of generated functions, and what the writer declares or calls.
    inputs uniform target source state site index tally held rest row column targets sources states
    a b first context totals cell region regions added side k step z y x before after more t1 t2
    load store image divide remainder_of shuffle_down fast_recip fast_sqrt fast_exp2 approx_div
    constants0 min max fabsf fmaxf fmaf floorf sinf sqrtf u32_ u64_
    // C++ and CUDA.
    float int r#type r#return r#true and this asm assert alloca va_arg linux threadIdx blockDim
    warpSize __syncthreads __shared__ __CUDACC__ NULL INFINITY
    // The templates' types and constants.
    Buffer Inputs State Real THREADS
    // Names that are alike once they are spelled in ASCII.
    Γ u393 u393_v2 x_ _x __x x_v2 float_ _1 v1 __ v
}

/// The names of the parameters of the functions in `source` that hold the crowd.
fn parameters_beside_the_crowd(source: &str) -> Vec<&str> {
    let functions = source.split("__device__ ").filter(|function| function.contains("u393_v2"));
    let lists = functions.filter_map(|function| function.split_once('(')?.1.split_once(')'));
    lists
        .flat_map(|(list, _)| list.split(','))
        .filter_map(|one| one.split_whitespace().last())
        .collect()
}

#[test]
fn variables_may_have_any_name_in_each_template() {
    let templates = [
        (Pattern::Pairs(Some(1)), "_pairs("),
        (Pattern::Nest, "load_row("),
        (Pattern::Lists, "_lists("),
        (Pattern::Cells(1.5), "_near("),
        (Pattern::Tree(true), "_ranges("),
        (Pattern::Update, "_items("),
        (Pattern::Steps(ScheduleOverride::Single), "step_pencil"),
        // The crowd is too much work to be streamed, which would call the same `update`.
        (Pattern::Steps(ScheduleOverride::Resident(2)), "grid_barrier"),
        (Pattern::Integral(Rule::GaussKronrod, Some(4)), "_teams("),
        (Pattern::Integral(Rule::Romberg, super::patterns::GPU), "_judge("),
    ];
    for (pattern, mark) in templates {
        let mut source = String::new();
        pattern.scene::<CROWDED>(&Device::cpu(), 0).run(pattern, Ask::Source(&mut source)).unwrap();
        assert!(source.contains(mark) && !source.contains("#error"), "{pattern:?}");
        let parameters = parameters_beside_the_crowd(&source);
        // The others are a stencil's taps, which have the window's name and the fields'.
        let is_tried = |name: &&str| {
            NAMES.contains(name) || name.starts_with("shape_") || name.starts_with("argument_")
        };
        assert!(
            !parameters.is_empty() && parameters.iter().all(is_tried),
            "{pattern:?}: {parameters:?}"
        );
        compile_or_skip("crowd", &source, 90);
    }
}

#[test]
fn variables_of_any_name_keep_their_values() {
    let emulated = [Pattern::Pairs(Some(1)), Pattern::Steps(ScheduleOverride::Single)];
    for device in each_kind_of_device().into_iter().filter(|device| *device != Device::cpu()) {
        for &pattern in if is_real(&device) { &ALL[..] } else { &emulated } {
            let [found, expected] = [&device, &Device::cpu()].map(|device| {
                pattern.scene::<CROWDED>(device, 0).run(pattern, Ask::Results).unwrap()
            });
            assert_close(&found, &expected, &format!("{pattern:?} on {device:?}"));
        }
    }
}

/// Windows give their names to the schedules' own variables and members, some of which are called.
#[test]
fn windows_may_have_any_name_in_each_schedule() {
    macro_rules! kernel {
        ($($name:ident)*) => {{
            #[stencil]
            #[allow(clippy::too_many_arguments)]
            fn sweep(level: Window<u32, 1>, $($name: Window<u32, 1>),*) -> u32 {
                let all = level[[-1]];
                $(let all = all.wrapping_mul(3) ^ $name[[1]];)*
                all
            }
            |grid: &mut Array<u32>, other: &Array<u32>, forced: ScheduleOverride| {
                let call = sweep::over(grid, $({ let $name = other; $name }),*);
                let call = with_schedule(call.boundary(Boundary::Clamp), forced);
                let source = call.cuda_source().unwrap();
                call.steps(3).unwrap();
                source
            }
        }};
    }
    let step = kernel!(assert alloca offsetof va_arg xs at update index row Item);
    let run = |device: &Device, forced| {
        let [mut grid, other] =
            [7, 11].map(|k| device.from_fn([300], |[i]| (i * i * k) as u32).unwrap());
        (step(&mut grid, &other, forced), grid.to_vec().unwrap())
    };
    let marks = ["step_pencil", "struct Level", "grid_barrier"];
    for (forced, mark) in
        [ScheduleOverride::Single, ScheduleOverride::Stream(2), ScheduleOverride::Resident(2)]
            .into_iter()
            .zip(marks)
    {
        let (source, expected) = run(&Device::cpu(), forced);
        assert!(source.contains(mark), "{forced:?}");
        compile_or_skip("sweep", &source, 90);
        for device in each_kind_of_device() {
            if is_real(&device) || forced == ScheduleOverride::Single {
                assert!(run(&device, forced).1 == expected, "{forced:?} on {device:?}");
            }
        }
    }
}

/// The index of a byte is also the column that is loaded.
#[test]
fn a_name_may_end_like_a_literal() {
    #[elementwise]
    fn pick(bytes: [u8; 32], f: usize) -> usize {
        let full = (f + 1).min(31);
        usize::from(bytes[full]) + full
    }
    for device in each_kind_of_device() {
        let bytes = device.filled([2], std::array::from_fn(|k| 3 * k as u8)).unwrap();
        let picked = pick::over(&bytes, &device.upload(&[4, 99]).unwrap()).apply().unwrap();
        assert_eq!(picked.to_vec().unwrap(), [20, 124], "{device:?}");
    }
}

#[test]
fn a_bound_of_ours_leaves_a_user_their_own_method_names() {
    trait Mine: Sized {
        const SCALAR: u8 = 1;
        fn layout() -> u8 {
            2
        }
        fn flatten(&self) -> u8 {
            3
        }
        fn assemble() -> u8 {
            4
        }
    }
    impl Mine for f32 {}
    fn all<T: Real + Mine>(x: T) -> [u8; 4] {
        [T::SCALAR, T::layout(), x.flatten(), T::assemble()]
    }
    assert_eq!(all(0.0_f32), [1, 2, 3, 4]);
}
