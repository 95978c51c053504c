//! Reductions whose state is a term: an identity, and a function that combines two terms.

use super::numbers::{columns, declare, unchanged};
use super::{Reduction, WarmUp};
use crate::element::Layout;
use crate::ir::{Builder, Constant, Function, Scalar};
use crate::trace::Kernel;
use crate::{Error, ErrorKind, Result};

/// The user's own reduction. `combine` takes two terms and gives one.
pub(super) fn custom(combine: Kernel, term: &Layout, identity: &[u64]) -> Result<Reduction> {
    let traced = combine.trace()?;
    if let Some(site) = traced.traps.first() {
        let message = format!(
            "`reduce` needs a function that cannot panic, but `{}` can, at {}:{}: {}; check the \
             terms in the kernel, and use operations that always give a value here",
            combine.name(),
            site.file,
            site.line,
            site.message
        );
        return Err(Error::new(ErrorKind::Unsupported, message));
    }
    let scalars = term.columns().into_iter().zip(identity);
    let identity =
        scalars.map(|(column, &bits)| Constant::from_bits(column.scalar, bits)).collect();
    Ok(folding("combined", term, identity, traced.function))
}

/// The reduction that both steps and merges by `combine`. Its state is named `root`.
pub(super) fn folding(
    root: &str,
    term: &Layout,
    identity: Vec<Constant>,
    combine: Function,
) -> Reduction {
    let (columns, mut builder) = (columns(term), Builder::default());
    let both = [root, "term"].map(|root| declare(&mut builder, root, &columns)).concat();
    builder.parameter(Scalar::U64);
    let stepped = builder.call(&combine, &both);
    Reduction {
        identity,
        step: builder.finish(stepped),
        flush: unchanged(root, &columns),
        merge: combine,
        finish: unchanged(root, &columns),
        output: term.clone(),
        flush_finite: None,
        is_histogram: false,
        speculative_step: None,
        warm_up: WarmUp::default(),
    }
}
