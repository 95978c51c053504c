//! Which of a range's equal bins a term falls in.
//!
//! The work is done in `f64`, with no division: a product finds the nearest edge, and two more say
//! which side of it the term is on. Those two are equal for a term that is on the edge, so it falls
//! in the upper bin even if a bin's width is no float.

use std::ops::Range;

use super::Request;
use super::numbers::{require_one_number, unchanged};
use super::{Reducer, Reduction, WarmUp};
use crate::element::{Layout, scalars};
use crate::ir::{Binary, Builder, Compare, Constant, Scalar};
use crate::{Element, Error, ErrorKind, Result};

/// 2^52. Adding it rounds an `f64` to a whole number, which is then in the low bits of the sum.
const ROUNDER: f64 = (1_u64 << 52) as f64;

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
    Ok(Request { reducer: Reducer::Histogram, settings, bins })
}

/// The counts of what `kernel` returns.
pub(super) fn histogram(kernel: &str, term: &Layout) -> Result<Reduction> {
    let scalar = require_one_number("histogram", kernel, term)?;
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
    let rounder = builder.float(Scalar::F64, ROUNDER);
    let rounded = builder.fma(offset, density, rounder);
    let edge = builder.binary(Binary::Sub, rounded, rounder);
    let [here, there] =
        [(offset, count), (edge, span)].map(|(a, b)| builder.binary(Binary::Mul, a, b));
    let is_below = builder.compare(Compare::Lt, here, there);
    let bits = builder.bitcast(rounded, Scalar::U64);
    let [above, step_down] = [bits, is_below].map(|x| builder.cast(x, Scalar::U32));
    let bin = builder.binary(Binary::Sub, above, step_down);
    // The offset of a term just short of the end may round up to the span.
    let bin = builder.binary(Binary::Min, bin, last);

    let (is_from_start, is_before_end) =
        (builder.compare(Compare::Le, start, term), builder.compare(Compare::Lt, term, end));
    let is_inside = builder.binary(Binary::And, is_from_start, is_before_end);
    let none = builder.integer(Scalar::U32, u32::MAX.into());
    let bin = builder.select(is_inside, bin, none);
    Ok(Reduction {
        identity: Vec::new(),
        step: builder.finish(vec![bin]),
        settle: unchanged("", &[]),
        merge: unchanged("", &[]),
        finish: unchanged("", &[]),
        output: Layout::NOTHING,
        settle_finite: None,
        is_histogram: true,
        usual_step: None,
        warm_up: WarmUp::default(),
    })
}
