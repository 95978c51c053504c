//! Shows how the reductions other than the sum are compiled.

use super::Shape;
use crate::ir::Scalar;
use crate::reduce::{End, Reducer};
use crate::{Pairwise, Result};

/// A reduction that needs no arguments.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs, reason = "each variant is the method of its name")]
pub enum Method {
    Min,
    Argmin,
    Smallest(usize),
    LogSumExp,
    SoftmaxMean,
}

impl From<Method> for Reducer {
    fn from(method: Method) -> Self {
        match method {
            Method::Min => Self::Extreme(End::Least),
            Method::Argmin => Self::IndexOf(End::Least, Scalar::U64),
            Method::Smallest(count) => Self::Smallest(count, Scalar::U64),
            Method::LogSumExp => Self::LogSumExp,
            Method::SoftmaxMean => Self::SoftmaxMean,
        }
    }
}

/// The shapes that `call` can get when it is reduced by `method`.
pub fn shapes_for<T, S, O>(call: &Pairwise<T, S, O>, method: Method) -> Result<[Shape; 3]> {
    Ok(call.call.op.job(&Reducer::from(method).into())?.compiled.workload.shapes())
}

/// The CUDA that `call` runs when it is reduced by `method`.
pub fn cuda_source_for<T, S, O>(call: &Pairwise<T, S, O>, method: Method) -> Result<String> {
    call.call.cuda_source(&Reducer::from(method).into())
}
