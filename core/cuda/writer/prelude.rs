//! The pieces of `templates/prelude/`, which a translation unit includes only if it uses them.

/// What every translation unit starts with.
pub(crate) const TYPES: &str = include_str!("../../../templates/prelude/types.cu");

macro_rules! helpers {
    ($($variant:ident: $name:literal,)*) => {
        /// A function or type of the prelude.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub(crate) enum Helper {
            $($variant),*
        }

        impl Helper {
            pub(super) const ALL: &[Self] = &[$(Self::$variant),*];

            /// The name of its file, and of the function that it defines.
            pub(super) fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name),*
                }
            }

            pub(super) fn source(self) -> &'static str {
                match self {
                    $(Self::$variant => include_str!(concat!("../../../templates/prelude/", $name, ".cu"))),*
                }
            }
        }
    };
}

helpers! {
    Array: "local_array",
    Load: "load",
    Store: "store",
    ShuffleDown: "shuffle_down",
    DynamicShared: "dynamic_shared",
    CopyAsync: "copy_async",
    GridBarrier: "grid_barrier",
    WarpgroupBarrier: "warpgroup_barrier",
    Pick: "pick",
    Nanoseconds: "nanoseconds",
    MmaHalves: "mma_halves",
    MmaDoubles: "mma_doubles",
    Opaque: "opaque",
    Divide: "divide",
    Remainder: "remainder_of",
    LowHalf: "low_half",
    ApproxDiv: "approx_div",
    ApproxRsqrt: "approx_rsqrt",
    ApproxSqrt: "approx_sqrt",
    FastRecip: "fast_recip",
    FastRsqrt: "fast_rsqrt",
    FastSqrt: "fast_sqrt",
    FastExp2: "fast_exp2",
    Sine: "sine",
    WideSine: "wide_sine",
    WideExp: "wide_exp",
    FastWideRsqrt: "fast_wide_rsqrt",
}
