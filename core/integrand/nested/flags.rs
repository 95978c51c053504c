//! How the host tells that an integrand has left the floats' range: by the processor's exception flags.
//!
//! Rust does not promise that an operation raises its flag. One that is missed, or is raised by a branch that is
//! not taken, changes only which panels' errors are widened.

use std::hint::black_box;

use crate::Real;

/// What `integrand` gives at `x`, and a number that changes wherever a step of it leaves the range.
pub(super) fn sampled<T: Real, V>(x: T, integrand: impl FnOnce(T) -> V) -> (V, u32) {
    // The rule's own arithmetic raises them too.
    clear();
    let found = black_box(integrand(black_box(x)));
    (found, register::read() & register::OUT_OF_RANGE)
}

/// What `work` gives. The flags that it raises do not show, so an inner integral's are not taken for the outer one's.
pub(super) fn apart<V>(work: impl FnOnce() -> V) -> V {
    let before = register::read() & register::OUT_OF_RANGE;
    let found = black_box(work());
    register::write(register::read() & !register::OUT_OF_RANGE | before);
    found
}

fn clear() {
    let all = register::read();
    if all & register::OUT_OF_RANGE != 0 {
        register::write(all & !register::OUT_OF_RANGE);
    }
}

#[cfg(target_arch = "x86_64")]
mod register {
    /// An overflow, and an operand that is subnormal.
    pub(super) const OUT_OF_RANGE: u32 = 0b1010;

    pub(super) fn read() -> u32 {
        let mut bits = 0_u32;
        // SAFETY: It writes the four bytes of `bits` alone.
        unsafe { std::arch::asm!("stmxcsr [{}]", in(reg) &raw mut bits, options(nostack)) };
        bits
    }

    pub(super) fn write(bits: u32) {
        // SAFETY: Callers change only exception flags, which assembly may do.
        unsafe { std::arch::asm!("ldmxcsr [{}]", in(reg) &raw const bits, options(nostack)) };
    }
}

#[cfg(target_arch = "aarch64")]
mod register {
    /// An overflow, and an underflow.
    pub(super) const OUT_OF_RANGE: u32 = 0b1100;

    pub(super) fn read() -> u32 {
        let bits: u64;
        // SAFETY: It only reads the register.
        unsafe { std::arch::asm!("mrs {}, fpsr", out(reg) bits, options(nostack)) };
        bits as u32
    }

    pub(super) fn write(bits: u32) {
        // SAFETY: The register holds only flags, which assembly may change.
        unsafe { std::arch::asm!("msr fpsr, {}", in(reg) u64::from(bits), options(nostack)) };
    }
}

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
mod register {
    pub(super) const OUT_OF_RANGE: u32 = 0;

    pub(super) fn read() -> u32 {
        0
    }

    pub(super) fn write(_: u32) {}
}
