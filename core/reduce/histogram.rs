//! Which of a range's equal bins a term falls in.
//!
//! The work is done in `f64`, with no division: a product finds the nearest edge, and two more say
//! which side of it the term is on. Those two are equal for a term that is on the edge, so it falls
//! in the upper bin even if a bin's width is no float.
//!
//! Most GPUs are slow at `f64`. So an `f32` term is first placed in `f32`, and that stands unless it
//! is within its rounding errors of an edge.

use std::ops::Range;

use super::numbers::{Terms, require_one_number, unchanged};
use super::{Reducer, Reduction, Request, WarmUp};
use crate::element::{Layout, scalars};
use crate::ir::{Binary, Builder, Cause, Compare, Constant, Scalar, Unary, Value};
use crate::{Element, Error, ErrorKind, Result};

/// Three roundings in `f32` move a number by less than this part of itself.
const F32_ERROR: f64 = 2.0 * f32::EPSILON as f64;

/// Checks a histogram's range and bins, and makes them the settings of its step.
pub(crate) fn request<T: Element>(range: Range<T>, bins: usize) -> Result<Request> {
    let scalar = match T::__layout() {
        Layout::Scalar(scalar) if scalar != Scalar::Bool => scalar,
        // Building the reduction refuses it, and can name the kernel.
        _ => return Ok(Reducer::Histogram.into()),
    };
    let [start, end] =
        [range.start, range.end].map(|x| Constant::from_bits(scalar, scalars(&x)[0]));
    let span = match scalar.is_float() {
        true => end.as_float() - start.as_float(),
        false => (end.as_integer() - start.as_integer()) as f64,
    };
    let refuse = |message| Err(Error::new(ErrorKind::InvalidArgument, message));
    if !(1..u32::MAX as usize).contains(&bins) {
        return refuse(format!("a histogram has from 1 to {} bins, not {bins}", u32::MAX - 1));
    }
    let count = bins as f64;
    if !(span > 0.0 && (span * count).is_finite() && (count / span).is_finite()) {
        return refuse(format!(
            "the range {start}..{end} cannot be cut into {bins} bins; give finite limits, the lower \
             one first"
        ));
    }
    let mut settings = vec![start, end];
    settings.extend([span, count, count / span].map(|x| Constant::float(Scalar::F64, x)));
    settings.push(Constant::from_bits(Scalar::U32, bins as u64 - 1));
    if scalar == Scalar::F32 {
        let density = (count / span) as f32;
        let is_power_of_two = density.to_bits() << 9 == 0 && f64::from(density) * span == count;
        let margin = match () {
            () if !density.is_normal() || count * F32_ERROR >= 0.5 => f64::INFINITY,
            // Nothing is rounded, so whole numbers in bins of width 1 need no `f64` either.
            () if is_power_of_two && start.as_float() == 0.0 => 0.0,
            () => count * F32_ERROR,
        };
        settings.extend([density.into(), margin].map(|x| Constant::float(scalar, x)));
    }
    Ok(Request { reducer: Reducer::Histogram, settings, bins })
}

/// The counts of the terms.
pub(super) fn histogram(terms: Terms) -> Result<Reduction> {
    let scalar = require_one_number(terms)?;
    let mut builder = Builder::default();
    let [term, _, start, end] =
        [scalar, Scalar::U64, scalar, scalar].map(|ty| builder.parameter(ty));
    let [span, count, density] = [Scalar::F64; 3].map(|ty| builder.parameter(ty));
    let last = builder.parameter(Scalar::U32);

    let offset = if scalar.is_float() {
        let [term, start] = [term, start].map(|x| builder.cast(x, Scalar::F64));
        builder.binary(Binary::Sub, term, start)
    } else {
        let wrapped = builder.binary(Binary::Sub, term, start);
        let offset = builder.cast(wrapped, scalar.unsigned());
        builder.cast(offset, Scalar::F64)
    };
    let rounder = rounder(&mut builder, Scalar::F64);
    let rounded = builder.fma(offset, density, rounder);
    let edge = builder.binary(Binary::Sub, rounded, rounder);
    let [here, there] =
        [(offset, count), (edge, span)].map(|(a, b)| builder.binary(Binary::Mul, a, b));
    let is_below = builder.compare(Compare::Lt, here, there);
    let bits = builder.bitcast(rounded, Scalar::U64);
    let [above, step_down] = [bits, is_below].map(|x| builder.cast(x, Scalar::U32));
    let bin = builder.binary(Binary::Sub, above, step_down);
    // The offset of a term just short of the end may round up to the span.
    let mut bin = builder.binary(Binary::Min, bin, last);

    let (is_from_start, is_before_end) =
        (builder.compare(Compare::Le, start, term), builder.compare(Compare::Lt, term, end));
    let is_inside = builder.binary(Binary::And, is_from_start, is_before_end);
    if scalar == Scalar::F32 {
        let (guess, is_unsure) = guess_in_f32(&mut builder, term, start);
        let is_at_edge = builder.binary(Binary::And, is_inside, is_unsure);
        let is_at_edge = builder.unary(Unary::Rare(Cause::Edge), is_at_edge);
        bin = builder.select(is_at_edge, bin, guess);
    }
    let none = builder.integer(Scalar::U32, u32::MAX.into());
    let bin = builder.select(is_inside, bin, none);
    Ok(Reduction {
        identity: Vec::new(),
        step: builder.finish(vec![bin]),
        flush: unchanged("", &[]),
        merge: unchanged("", &[]),
        finish: unchanged("", &[]),
        output: Layout::NOTHING,
        flush_finite: None,
        is_histogram: true,
        speculative_step: None,
        warm_up: WarmUp::default(),
    })
}

/// The bin of a term in the range, and whether that may be wrong. It takes the last two settings.
fn guess_in_f32(builder: &mut Builder, term: Value, start: Value) -> (Value, Value) {
    let [density, margin] = [Scalar::F32; 2].map(|ty| builder.parameter(ty));
    let offset = builder.binary(Binary::Sub, term, start);
    let place = builder.binary(Binary::Mul, offset, density);
    let rounder = rounder(builder, Scalar::F32);
    let rounded = builder.binary(Binary::Add, place, rounder);
    let edge = builder.binary(Binary::Sub, rounded, rounder);
    let is_below = builder.compare(Compare::Lt, place, edge);
    let [bits, zero] = [rounded, rounder].map(|x| builder.bitcast(x, Scalar::U32));
    let (above, step_down) =
        (builder.binary(Binary::Sub, bits, zero), builder.cast(is_below, Scalar::U32));
    // The gap is NaN if the offset overflows.
    let gap = builder.binary(Binary::Sub, place, edge);
    let gap = builder.unary(Unary::Abs, gap);
    let is_sure = builder.compare(Compare::Le, margin, gap);
    (builder.binary(Binary::Sub, above, step_down), builder.unary(Unary::Not, is_sure))
}

/// Adding this rounds a float to a whole number, which is then in the low bits of the sum.
fn rounder(builder: &mut Builder, scalar: Scalar) -> Value {
    let epsilon = if scalar == Scalar::F32 { f32::EPSILON.into() } else { f64::EPSILON };
    builder.float(scalar, epsilon.recip())
}
