//! What differs between `f32` and `f64`.

use tilefuse::prelude::*;

use super::functions::{COUNT, double, single};

pub(super) trait Width: Real {
    /// The bits of the significand, with the hidden one.
    const PRECISION: i32;
    /// The largest finite float is just under two to this power.
    const RANGE: i32;
    /// The least normal float.
    const LEAST: f64;
    const GREATEST: f64;

    fn on_host(item: [[Self; 2]; COUNT]) -> [Self; COUNT];

    fn on_device(device: &Device, items: &[[[Self; 2]; COUNT]], exact: bool) -> Vec<[Self; COUNT]>;

    fn is_single() -> bool {
        Self::PRECISION == 24
    }

    /// The gap between the floats around `value`.
    fn ulp(value: f64) -> f64 {
        let size = value.abs().clamp(Self::LEAST, Self::GREATEST);
        f64::from_bits(size.to_bits() >> 52 << 52) / (1_u64 << (Self::PRECISION - 1)) as f64
    }
}

macro_rules! width {
    ($float:ident, $kernel:ident) => {
        impl Width for $float {
            const PRECISION: i32 = $float::MANTISSA_DIGITS as i32;
            const RANGE: i32 = $float::MAX_EXP;
            const LEAST: f64 = $float::MIN_POSITIVE as f64;
            const GREATEST: f64 = $float::MAX as f64;

            fn on_host(item: [[Self; 2]; COUNT]) -> [Self; COUNT] {
                $kernel(Window::new(&[item], [1], [0], Boundary::Clamp).unwrap())
            }

            fn on_device(
                device: &Device,
                items: &[[[Self; 2]; COUNT]],
                exact: bool,
            ) -> Vec<[Self; COUNT]> {
                let items = device.upload(items).unwrap();
                let call = $kernel::over(&items).boundary(Boundary::Clamp);
                if exact { call.exact() } else { call }.apply().unwrap().to_vec().unwrap()
            }
        }
    };
}

width!(f32, single);
width!(f64, double);
