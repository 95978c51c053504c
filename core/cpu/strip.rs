//! Strips: runs of steps on lanes of one width, which pass a value along in vector registers.
//!
//! The value at hand is eight vectors. Where a row is longer than that, the whole strip runs on
//! each part of it in turn.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{Fallback, f32x4, f64x2};

use super::LANES;
use super::level::{Level, Native};
use super::rows::Lane;
use super::step::{LOADS, STORES, Step};
use super::streamed::Streams;
use super::vectors::Vector;

/// Enough independent vectors to hide an operation's latency, and half of AVX2's registers.
const VECTORS: usize = 8;

/// Spells an opcode in a pattern.
struct Opcode<const CODE: u16, const EXTRAS: u16>;

impl<const CODE: u16, const EXTRAS: u16> Opcode<CODE, EXTRAS> {
    const IS: u16 = 4 * CODE + EXTRAS;
}

/// A closure that is inlined, and so built for the level of its caller. Without optimisation it is
/// not, or all the steps would share one enormous stack frame.
macro_rules! inlined {
    (|$($parameter:ident: $ty:ty),*| $body:expr) => {
        std::convert::identity(
            #[cfg_attr(not(unoptimised), inline(always))]
            move |$($parameter: $ty),*| $body,
        )
    };
}

/// Defines [`Operation`] and its interpreter. Each line has the value at hand, then the operands, each
/// a `row`, a `word`, a `stream`, or a word that is the `count` of a shift.
macro_rules! codes {
    (
        common { $($common:ident $common_operands:tt => $common_value:expr;)* }
        streaming { $($streaming:ident $streaming_operands:tt => $streaming_value:expr;)* }
        others { $($other:ident $other_operands:tt => $other_value:expr;)* }
        tests $tests:tt
    ) => {
        codes! {
            [$($common)*] [$($streaming)*] [$($other)*]
            all {
                $($common $common_operands => $common_value;)*
                $($streaming $streaming_operands => $streaming_value;)*
                $($other $other_operands => $other_value;)*
            }
            tests $tests
        }
    };
    (
        [$($common:ident)*] [$($streaming:ident)*] [$($other:ident)*]
        all { $($name:ident($x:ident $(, $operand:ident: $kind:ident)*) => $value:expr;)* }
        tests { $($test:ident($left:ident, $right:ident: $right_kind:ident) => $holds:expr;)* }
    ) => {
        /// The operation of a step. Its name ends with the kind of each operand.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(super) enum Operation {
            $($name,)*
            $($test,)*
            /// Stores the value at hand to the operand.
            Store,
            StoreStream,
            /// From a stream to a row, leaving the value at hand.
            CopyStream,
            /// Adds the product of the value at hand and the first operand to the second, in place.
            AccumulateRowRow,
            /// The value at hand where the second operand's mask is set, and else the first operand.
            SelectRow,
            SelectWord,
            /// From two masks to the third operand, leaving the value at hand.
            MaskAnd,
            MaskOr,
            MaskXor,
        }

        impl Operation {
            /// Whether a step with this code can load and store too. That takes four copies of its
            /// machine code, so it is kept for where it pays.
            pub(super) fn takes_extras(self, level: Level) -> bool {
                matches!(level, Level::Native(_)) && matches!(self, $(Self::$common)|*)
            }
        }

        /// Runs `steps` on the part of each row that starts at lane `first`, as `rows` does. That lane
        /// has this `item` of the `streams`.
        #[inline(always)]
        fn run_part<S: Simd, V: Vector<S>, const EXTRAS: bool>(
            simd: S,
            steps: &[Step],
            rows: &mut [V::Element],
            words: &mut [u64],
            first: usize,
            (streams, item): (&mut Streams, usize),
        ) {
            let mut held = [V::splat(simd, Lane::from_word(0)); VECTORS];
            for step in steps {
                macro_rules! is {
                    ($code:ident, $extras:expr) => {
                        Opcode::<{ Operation::$code as u16 }, { $extras }>::IS
                    };
                }
                macro_rules! operand {
                    (row, $at:expr) => {{
                        let lanes = &rows[$at as usize..$at as usize + VECTORS * V::LEN];
                        inlined!(|k: usize| V::from_slice(simd, &lanes[k * V::LEN..][..V::LEN]))
                    }};
                    (stream, $at:expr) => {{
                        let lanes = streams.read($at, item, VECTORS * V::LEN);
                        inlined!(|k: usize| V::from_slice(simd, &lanes[k * V::LEN..][..V::LEN]))
                    }};
                    (count, $at:expr) => {{
                        let count = words[$at as usize] as u32 % (8 * size_of::<V::Element>() as u32);
                        inlined!(|_k: usize| count)
                    }};
                    (word, $at:expr) => {{
                        let vector = V::splat(simd, Lane::from_word(words[$at as usize]));
                        inlined!(|_k: usize| vector)
                    }};
                }
                macro_rules! load {
                    ($from:ident) => {{
                        let row = operand!($from, step.load);
                        update(&mut held, inlined!(|k: usize, _x: V| row(k)));
                    }};
                }
                macro_rules! compute {
                    $(($name) => {{
                        let [$($operand,)* ..] = step.operands;
                        $(let $operand = operand!($kind, $operand);)*
                        update(&mut held, inlined!(|_k: usize, $x: V| {
                            $(let $operand = $operand(_k);)*
                            $value
                        }));
                    }};)*
                }
                macro_rules! store_stream {
                    ($number:expr) => {
                        store(&held, streams.written($number, item, VECTORS * V::LEN), 0)
                    };
                }
                macro_rules! select {
                    ($alternative:ident) => {{
                        let other = operand!($alternative, step.operands[0]);
                        let mask = (words[step.operands[1] as usize] ^ inversion(step)) >> first;
                        update(&mut held, inlined!(|k: usize, x: V| {
                            V::mask_of(simd, mask, k).select(x, other(k))
                        }));
                    }};
                }
                macro_rules! masks {
                    ($operator:tt) => {{
                        let [a, b, output] = step.operands;
                        words[output as usize] = words[a as usize] $operator words[b as usize];
                    }};
                }

                match step.opcode {
                    $(
                        is!($common, 0) => compute!($common),
                        is!($common, LOADS) if EXTRAS => {
                            load!(row);
                            compute!($common);
                        }
                        is!($common, STORES) if EXTRAS => {
                            compute!($common);
                            store(&held, rows, step.store);
                        }
                        is!($common, LOADS + STORES) if EXTRAS => {
                            load!(row);
                            compute!($common);
                            store(&held, rows, step.store);
                        }
                    )*
                    $(
                        is!($streaming, 0) => compute!($streaming),
                        is!($streaming, LOADS) => {
                            load!(stream);
                            compute!($streaming);
                        }
                        is!($streaming, STORES) => {
                            compute!($streaming);
                            store_stream!(step.store);
                        }
                        is!($streaming, LOADS + STORES) => {
                            load!(stream);
                            compute!($streaming);
                            store_stream!(step.store);
                        }
                    )*
                    $(is!($other, 0) => compute!($other),)*
                    $(is!($test, 0) => {
                        let $right = operand!($right_kind, step.operands[0]);
                        let bits = test(&held, inlined!(|k: usize, $left: V| {
                            let $right = $right(k);
                            $holds
                        }));
                        let mask = &mut words[step.operands[1] as usize];
                        *mask = *mask & !(u64::MAX << first) | (bits ^ inversion(step)) << first;
                    })*
                    is!(Store, 0) => store(&held, rows, step.operands[0]),
                    is!(StoreStream, 0) => store_stream!(step.operands[0]),
                    is!(CopyStream, 0) => {
                        let lanes = streams.read(step.operands[0], item, VECTORS * V::LEN);
                        rows[step.operands[1] as usize..][..VECTORS * V::LEN].copy_from_slice(lanes);
                    }
                    is!(AccumulateRowRow, 0) => accumulate(&held, rows, step.operands),
                    is!(SelectRow, 0) => select!(row),
                    is!(SelectWord, 0) => select!(word),
                    is!(MaskAnd, 0) => masks!(&),
                    is!(MaskOr, 0) => masks!(|),
                    is!(MaskXor, 0) => masks!(^),
                    _ => unreachable!("a step has extras that its code does not take"),
                }
            }
        }
    };
}

codes! {
    common {
        TakeWord(_x, a: word) => a;
        Square(x) => x * x;
        AddRow(x, a: row) => x + a;
        AddWord(x, a: word) => x + a;
        SubRow(x, a: row) => x - a;
        SubWord(x, a: word) => x - a;
        SubFromRow(x, a: row) => a - x;
        SubFromWord(x, a: word) => a - x;
        MulRow(x, a: row) => x * a;
        MulWord(x, a: word) => x * a;
        MulAddRowRow(x, a: row, b: row) => x * a + b;
        MulAddRowWord(x, a: row, b: word) => x * a + b;
        MulAddWordRow(x, a: word, b: row) => x * a + b;
        MulAddWordWord(x, a: word, b: word) => x * a + b;
        MulSubRowRow(x, a: row, b: row) => x * a - b;
        MulSubFromRowRow(x, a: row, b: row) => b - x * a;
        AddProductRowRow(x, a: row, b: row) => a * b + x;
        AddProductRowWord(x, a: row, b: word) => a * b + x;
        SubProductRowRow(x, a: row, b: row) => x - a * b;
        SubProductRowWord(x, a: row, b: word) => x - a * b;
        SubFromProductRowRow(x, a: row, b: row) => a * b - x;
        SubFromProductRowWord(x, a: row, b: word) => a * b - x;
        AddSquareRow(x, a: row) => a * a + x;
        SquareAddRow(x, a: row) => x * x + a;
        SquareAddWord(x, a: word) => x * x + a;
        TakeRow(_x, a: row) => a;
        MulSquareRow(x, a: row) => x * (a * a);
        AddSquaredGapRowRow(x, a: row, b: row) => (a - b) * (a - b) + x;
        AddSquaredGapRowWord(x, a: row, b: word) => (a - b) * (a - b) + x;
        Sqrt(x) => x.sqrt();
        DivRow(x, a: row) => x / a;
        DivWord(x, a: word) => x / a;
        DivIntoRow(x, a: row) => a / x;
        DivIntoWord(x, a: word) => a / x;
    }
    streaming {
        AddStream(x, a: stream) => x + a;
        AddTwoStreams(x, a: stream, b: stream) => x + a + b;
        SubStream(x, a: stream) => x - a;
        MulStream(x, a: stream) => x * a;
        AddProductStreamWord(x, a: stream, b: word) => a * b + x;
        SubProductStreamWord(x, a: stream, b: word) => x - a * b;
        MulAddWordStream(x, a: word, b: stream) => x * a + b;
        MulAddStreamWord(x, a: stream, b: word) => x * a + b;
    }
    others {
        TakeStream(_x, a: stream) => a;
        IntegerAddRow(x, a: row) => (unsigned(x) + unsigned(a)).bitcast();
        IntegerSubRow(x, a: row) => (unsigned(x) - unsigned(a)).bitcast();
        IntegerMulRow(x, a: row) => (unsigned(x) * unsigned(a)).bitcast();
        AndRow(x, a: row) => (unsigned(x) & unsigned(a)).bitcast();
        OrRow(x, a: row) => (unsigned(x) | unsigned(a)).bitcast();
        XorRow(x, a: row) => (unsigned(x) ^ unsigned(a)).bitcast();
        ShiftLeftCount(x, a: count) => (unsigned(x) << a).bitcast();
        ShiftRightCount(x, a: count) => (unsigned(x) >> a).bitcast();
        Floor(x) => x.floor();
        Ceil(x) => x.ceil();
        Trunc(x) => x.trunc();
        RoundTiesEven(x) => x.round_ties_even();
        CopySignRow(x, a: row) => x.copysign(a);
        CopySignWord(x, a: word) => x.copysign(a);
        SignOntoRow(x, a: row) => a.copysign(x);
        SignOntoWord(x, a: word) => a.copysign(x);
        Neg(x) => -x;
        Abs(x) => x.abs();
        Rsqrt(x) => x.fast_rsqrt();
        Exp2(x) => x.fast_exp2();
        MinRow(x, a: row) => x.min_precise(a);
        MinWord(x, a: word) => x.min_precise(a);
        MaxRow(x, a: row) => x.max_precise(a);
        MaxWord(x, a: word) => x.max_precise(a);
        FmaRowRow(x, a: row, b: row) => x.mul_add_precise(a, b);
        FmaRowWord(x, a: row, b: word) => x.mul_add_precise(a, b);
        FmaWordRow(x, a: word, b: row) => x.mul_add_precise(a, b);
        FmaWordWord(x, a: word, b: word) => x.mul_add_precise(a, b);
        MulSubRowWord(x, a: row, b: word) => x * a - b;
        MulSubWordRow(x, a: word, b: row) => x * a - b;
        MulSubWordWord(x, a: word, b: word) => x * a - b;
        MulSubFromRowWord(x, a: row, b: word) => b - x * a;
        MulSubFromWordRow(x, a: word, b: row) => b - x * a;
        MulSubFromWordWord(x, a: word, b: word) => b - x * a;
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

/// A strip, and what it works on.
pub(super) struct Strip<'a, 's> {
    pub(super) steps: &'a [Step],
    pub(super) rows: &'a mut [u64],
    pub(super) words: &'a mut [u64],
    /// The strip runs once for each of these lanes, which is first copied from the `picks`.
    pub(super) lanes: Range<usize>,
    /// Rows of the strip's width, each with a word.
    pub(super) picks: &'a [(usize, usize)],
    /// How many lanes further on all rows lie, for each of those lanes.
    pub(super) stride: usize,
    /// They move on by [`LANES`] items for each of those lanes.
    pub(super) streams: &'a mut Streams<'a, 's>,
}

impl Strip<'_, '_> {
    /// It is passed by reference, since a wide copy of fields that were just written stalls.
    #[inline]
    pub(super) fn run(&mut self, level: Level, wide: bool) {
        match (level, wide) {
            (Level::Native(simd), false) => self.run_on::<_, <Native as Simd>::f32s, true>(simd),
            (Level::Native(simd), true) => self.run_on::<_, <Native as Simd>::f64s, true>(simd),
            (Level::Portable, false) => self.run_on::<_, f32x4<_>, false>(Fallback::new()),
            (Level::Portable, true) => self.run_on::<_, f64x2<_>, false>(Fallback::new()),
        }
    }

    #[inline(never)]
    fn run_on<S: Simd, V: Vector<S>, const EXTRAS: bool>(&mut self, simd: S) {
        simd.vectorize(
            #[inline(always)]
            move || {
                let Self {
                    steps,
                    ref mut rows,
                    ref mut words,
                    ref lanes,
                    picks,
                    stride,
                    ref mut streams,
                } = *self;
                let words: &mut [u64] = words;
                let rows: &mut [V::Element] = bytemuck::cast_slice_mut(rows);
                for lane in lanes.clone() {
                    for &(row, word) in picks {
                        words[word] = rows[row * (8 / size_of::<V::Element>()) + lane].to_word();
                    }
                    let rows = &mut rows[lane * stride..];
                    for part in 0..LANES / (VECTORS * V::LEN) {
                        let first = part * VECTORS * V::LEN;
                        run_part::<S, V, EXTRAS>(
                            simd,
                            steps,
                            &mut rows[first..],
                            words,
                            first,
                            (streams, lane * LANES + first),
                        );
                    }
                }
            },
        );
    }
}

#[cfg_attr(not(unoptimised), inline(always))]
fn store<S: Simd, V: Vector<S>>(held: &[V; VECTORS], rows: &mut [V::Element], at: u32) {
    let lanes = &mut rows[at as usize..at as usize + VECTORS * V::LEN];
    for (k, vector) in held.iter().enumerate() {
        vector.store_slice(&mut lanes[k * V::LEN..][..V::LEN]);
    }
}

#[cfg_attr(not(unoptimised), inline(always))]
fn accumulate<S: Simd, V: Vector<S>>(held: &[V; VECTORS], rows: &mut [V::Element], at: [u32; 3]) {
    let (a, sum, len) = (at[0] as usize, at[1] as usize, VECTORS * V::LEN);
    let Ok([a, sum]) = rows.get_disjoint_mut([a..a + len, sum..sum + len]) else {
        unreachable!("a factor is never the row that it is added to")
    };
    for (k, x) in held.iter().enumerate() {
        let (a, sum) = (&a[k * V::LEN..][..V::LEN], &mut sum[k * V::LEN..][..V::LEN]);
        (*x * V::from_slice(x.token(), a) + V::from_slice(x.token(), sum)).store_slice(sum);
    }
}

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
