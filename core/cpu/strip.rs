//! Strips: runs of steps on lanes of one width, which pass a value along in vector registers.
//!
//! The value at hand is eight vectors. Where a row is longer than that, the whole strip runs on
//! each part of it in turn.

use fearless_simd::Fallback;
use fearless_simd::prelude::*;

use super::LANES;
use super::level::Level;
use super::rows::Lane;

/// Enough independent vectors to hide an operation's latency, and half of AVX2's registers.
const VECTORS: usize = 8;

/// Takes up a row if told to, does one operation, and stores the value at hand if told to.
///
/// A row is named here by its offset in lanes of the strip's own width.
#[derive(Clone, Copy, Debug)]
pub(super) struct Step {
    pub(super) code: Code,
    /// Whether a mask that is read or made stands for its opposite.
    pub(super) invert: bool,
    pub(super) load: u32,
    pub(super) store: u32,
    pub(super) operands: [u32; 3],
}

impl Step {
    /// In place of a row to load or store.
    pub(super) const NONE: u32 = u32::MAX;
}

/// Defines [`Code`] and its interpreter. Each line has the value at hand, then the operands, each
/// a `row` or a `word`.
macro_rules! codes {
    (
        numbers { $($number:ident($x:ident $(, $operand:ident: $kind:ident)*) => $value:expr;)* }
        tests { $($test:ident($left:ident, $right:ident: $right_kind:ident) => $holds:expr;)* }
    ) => {
        /// The operation of a step. Its name ends with the kind of each operand.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(super) enum Code {
            $($number,)*
            $($test,)*
            Keep,
            /// The value at hand where the second operand's mask is set, and else the first operand.
            SelectRow,
            SelectWord,
            /// From two masks to the third operand, leaving the value at hand.
            MaskAnd,
            MaskOr,
            MaskXor,
        }

        /// Runs `steps` on the part of each row that starts at lane `first`, as `rows` does.
        #[inline(always)]
        fn run_part<S: Simd, V: SimdFloat<S, Element: Lane>>(
            simd: S,
            steps: &[Step],
            rows: &mut [V::Element],
            words: &mut [u64],
            first: usize,
        ) {
            let mut held = [V::splat(simd, Lane::from_word(0)); VECTORS];
            for step in steps {
                macro_rules! operand {
                    (row, $at:expr) => {{
                        let lanes = &rows[$at as usize..$at as usize + VECTORS * V::LEN];
                        #[cfg_attr(not(unoptimised), inline(always))]
                        move |k: usize| V::from_slice(simd, &lanes[k * V::LEN..][..V::LEN])
                    }};
                    (word, $at:expr) => {{
                        let vector = V::splat(simd, Lane::from_word(words[$at as usize]));
                        #[cfg_attr(not(unoptimised), inline(always))]
                        move |_: usize| vector
                    }};
                }
                macro_rules! select {
                    ($other:ident) => {{
                        let other = operand!($other, step.operands[0]);
                        let mask = (words[step.operands[1] as usize] ^ inversion(step)) >> first;
                        update(&mut held, #[cfg_attr(not(unoptimised), inline(always))] |k, x| {
                            V::Mask::from_bitmask(simd, mask >> (k * V::LEN)).select(x, other(k))
                        });
                    }};
                }
                macro_rules! masks {
                    ($operator:tt) => {{
                        let [a, b, output] = step.operands;
                        words[output as usize] = words[a as usize] $operator words[b as usize];
                    }};
                }

                if step.load != Step::NONE {
                    let row = operand!(row, step.load);
                    update(&mut held, #[cfg_attr(not(unoptimised), inline(always))] |k, _| row(k));
                }
                match step.code {
                    $(Code::$number => {
                        let [$($operand,)* ..] = step.operands;
                        $(let $operand = operand!($kind, $operand);)*
                        update(&mut held, #[cfg_attr(not(unoptimised), inline(always))] |_k, $x| {
                            $(let $operand = $operand(_k);)*
                            $value
                        });
                    })*
                    $(Code::$test => {
                        let $right = operand!($right_kind, step.operands[0]);
                        let bits = test(&held, #[cfg_attr(not(unoptimised), inline(always))] |k, $left| {
                            let $right = $right(k);
                            $holds
                        });
                        let mask = &mut words[step.operands[1] as usize];
                        *mask = *mask & !(u64::MAX << first) | (bits ^ inversion(step)) << first;
                    })*
                    Code::Keep => {}
                    Code::SelectRow => select!(row),
                    Code::SelectWord => select!(word),
                    Code::MaskAnd => masks!(&),
                    Code::MaskOr => masks!(|),
                    Code::MaskXor => masks!(^),
                }
                if step.store != Step::NONE {
                    let at = step.store as usize;
                    let lanes = &mut rows[at..at + VECTORS * V::LEN];
                    update(&mut held, #[cfg_attr(not(unoptimised), inline(always))] |k, x| {
                        x.store_slice(&mut lanes[k * V::LEN..][..V::LEN]);
                        x
                    });
                }
            }
        }
    };
}

codes! {
    numbers {
        TakeWord(_x, a: word) => a;
        Neg(x) => -x;
        Abs(x) => x.abs();
        Square(x) => x * x;
        Sqrt(x) => x.sqrt();
        Rsqrt(x) => x.sqrt().recip();
        AddRow(x, a: row) => x + a;
        AddWord(x, a: word) => x + a;
        SubRow(x, a: row) => x - a;
        SubWord(x, a: word) => x - a;
        SubFromRow(x, a: row) => a - x;
        SubFromWord(x, a: word) => a - x;
        MulRow(x, a: row) => x * a;
        MulWord(x, a: word) => x * a;
        DivRow(x, a: row) => x / a;
        DivWord(x, a: word) => x / a;
        DivIntoRow(x, a: row) => a / x;
        DivIntoWord(x, a: word) => a / x;
        MinRow(x, a: row) => x.min_precise(a);
        MinWord(x, a: word) => x.min_precise(a);
        MaxRow(x, a: row) => x.max_precise(a);
        MaxWord(x, a: word) => x.max_precise(a);
        MulAddRowRow(x, a: row, b: row) => x.mul_add_precise(a, b);
        MulAddRowWord(x, a: row, b: word) => x.mul_add_precise(a, b);
        MulAddWordRow(x, a: word, b: row) => x.mul_add_precise(a, b);
        MulAddWordWord(x, a: word, b: word) => x.mul_add_precise(a, b);
        MulSubRowRow(x, a: row, b: row) => x.mul_add_precise(a, -b);
        MulSubRowWord(x, a: row, b: word) => x.mul_add_precise(a, -b);
        MulSubWordRow(x, a: word, b: row) => x.mul_add_precise(a, -b);
        MulSubWordWord(x, a: word, b: word) => x.mul_add_precise(a, -b);
        MulSubFromRowRow(x, a: row, b: row) => (-x).mul_add_precise(a, b);
        MulSubFromRowWord(x, a: row, b: word) => (-x).mul_add_precise(a, b);
        MulSubFromWordRow(x, a: word, b: row) => (-x).mul_add_precise(a, b);
        MulSubFromWordWord(x, a: word, b: word) => (-x).mul_add_precise(a, b);
        AddProductRowRow(x, a: row, b: row) => a.mul_add_precise(b, x);
        AddProductRowWord(x, a: row, b: word) => a.mul_add_precise(b, x);
        SubProductRowRow(x, a: row, b: row) => (-a).mul_add_precise(b, x);
        SubProductRowWord(x, a: row, b: word) => (-a).mul_add_precise(b, x);
        SubFromProductRowRow(x, a: row, b: row) => a.mul_add_precise(b, -x);
        SubFromProductRowWord(x, a: row, b: word) => a.mul_add_precise(b, -x);
        AddSquareRow(x, a: row) => a.mul_add_precise(a, x);
        SquareAddRow(x, a: row) => x.mul_add_precise(x, a);
        SquareAddWord(x, a: word) => x.mul_add_precise(x, a);
    }
    tests {
        EqualRow(x, a: row) => x.simd_eq(a);
        EqualWord(x, a: word) => x.simd_eq(a);
        LessRow(x, a: row) => x.simd_lt(a);
        LessWord(x, a: word) => x.simd_lt(a);
        AtMostRow(x, a: row) => x.simd_le(a);
        AtMostWord(x, a: word) => x.simd_le(a);
        GreaterRow(x, a: row) => x.simd_gt(a);
        GreaterWord(x, a: word) => x.simd_gt(a);
        AtLeastRow(x, a: row) => x.simd_ge(a);
        AtLeastWord(x, a: word) => x.simd_ge(a);
        SameBitsRow(x, a: row) => unsigned(x).simd_eq(unsigned(a));
        UnsignedLessRow(x, a: row) => unsigned(x).simd_lt(unsigned(a));
        UnsignedGreaterRow(x, a: row) => unsigned(x).simd_gt(unsigned(a));
        SignedLessRow(x, a: row) => unsigned(x).cast_signed().simd_lt(unsigned(a).cast_signed());
        SignedGreaterRow(x, a: row) => unsigned(x).cast_signed().simd_gt(unsigned(a).cast_signed());
    }
}

/// Runs a strip on all lanes.
#[inline]
pub(super) fn run(level: Level, wide: bool, steps: &[Step], rows: &mut [u64], words: &mut [u64]) {
    match level {
        Level::Native(simd) => run_with(simd, wide, steps, rows, words),
        Level::Portable => run_with(Fallback::new(), wide, steps, rows, words),
    }
}

#[inline]
fn run_with<S: Simd>(simd: S, wide: bool, steps: &[Step], rows: &mut [u64], words: &mut [u64]) {
    if wide {
        run_parts::<S, S::f64s>(simd, steps, rows, words);
    } else {
        run_parts::<S, S::f32s>(simd, steps, rows, words);
    }
}

#[inline(never)]
fn run_parts<S: Simd, V: SimdFloat<S, Element: Lane>>(
    simd: S,
    steps: &[Step],
    rows: &mut [u64],
    words: &mut [u64],
) {
    simd.vectorize(
        #[inline(always)]
        move || {
            let rows = bytemuck::cast_slice_mut(rows);
            for part in 0..LANES / (VECTORS * V::LEN) {
                let first = part * VECTORS * V::LEN;
                run_part::<S, V>(simd, steps, &mut rows[first..], words, first);
            }
        },
    );
}

// Inlined without optimisation, the steps would share one enormous stack frame.
#[cfg_attr(not(unoptimised), inline(always))]
fn update<V: Copy>(held: &mut [V; VECTORS], mut next: impl FnMut(usize, V) -> V) {
    for (k, vector) in held.iter_mut().enumerate() {
        *vector = next(k, *vector);
    }
}

#[cfg_attr(not(unoptimised), inline(always))]
fn test<S: Simd, V: SimdFloat<S>>(held: &[V; VECTORS], holds: impl Fn(usize, V) -> V::Mask) -> u64 {
    let mut bits = 0;
    for (k, &vector) in held.iter().enumerate() {
        bits |= holds(k, vector).to_bitmask() << (k * V::LEN);
    }
    bits
}

#[inline(always)]
fn unsigned<S: Simd, V: SimdFloat<S>>(vector: V) -> V::Bits {
    vector.bitcast()
}

#[inline(always)]
fn inversion(step: &Step) -> u64 {
    u64::from(step.invert).wrapping_neg()
}
