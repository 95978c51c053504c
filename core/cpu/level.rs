//! Which vector instructions to use, decided at run time.

use fearless_simd::Simd;

cfg_select! {
    any(target_arch = "x86", target_arch = "x86_64") => {
        /// Processors with AVX-512 use this too, since every level is one more copy to build.
        pub(super) type Native = fearless_simd::Avx2;
        const DETECT: fn(fearless_simd::Level) -> Option<Native> = fearless_simd::Level::as_avx2;
    }
    target_arch = "aarch64" => {
        pub(super) type Native = fearless_simd::Neon;
        const DETECT: fn(fearless_simd::Level) -> Option<Native> = fearless_simd::Level::as_neon;
    }
    _ => {
        pub(super) type Native = fearless_simd::Fallback;
        const DETECT: fn(fearless_simd::Level) -> Option<Native> = |_| None;
    }
}

/// A set of instructions that this processor has.
#[derive(Clone, Copy, Debug)]
pub(super) enum Level {
    /// Whatever the compiler assumes of every processor of the target.
    Portable,
    /// Vectors with a fused multiply-add.
    Native(Native),
}

impl Level {
    pub(super) fn best() -> Self {
        DETECT(fearless_simd::Level::new()).map_or(Self::Portable, Self::Native)
    }

    /// Runs `work`, compiled for this level as far as it is inlined.
    #[inline(always)]
    pub(super) fn vectorize<R>(self, work: impl FnOnce() -> R) -> R {
        match self {
            Self::Portable => work(),
            Self::Native(simd) => simd.vectorize(work),
        }
    }

    /// The same, for work that is only chosen at the native level, and is built for no other.
    #[inline(always)]
    pub(super) fn natively<R>(self, work: impl FnOnce() -> R) -> R {
        match self {
            Self::Portable => unreachable!("a native kernel was chosen for the portable level"),
            Self::Native(simd) => simd.vectorize(work),
        }
    }
}
