//! The staged functions that take an element of any type by its scalars.

use crate::element::Layout;
use crate::trace::data::Data;
use crate::trace::staged::Raw;
use crate::trace::state::Flow;
use crate::trace::term::Term;

pub(super) fn scalars(element: &Data, layout: &Layout) -> Flow<Vec<Term>> {
    let mut terms = Vec::new();
    element.flatten(layout, &mut terms).map(|()| terms)
}

/// The element that starts with these scalars. Any others are zero.
pub(super) fn assembled(layout: &Layout, terms: Vec<Term>) -> Data {
    let mut terms = terms.into_iter();
    Data::assemble(layout, &mut |scalar| terms.next().unwrap_or_else(|| Term::integer(scalar, 0)))
}

/// The same, from the scalars of another element.
pub(crate) fn padded(arguments: &[Raw], from: &Layout, to: &Layout) -> Raw {
    Raw::record(|| Ok(assembled(to, scalars(&arguments[0].read()?, from)?)))
}

/// One of the scalars of an element, which all have one type.
pub(crate) fn scalar_at(arguments: &[Raw], layout: &Layout) -> Raw {
    Raw::record(|| {
        let (terms, place) =
            (scalars(&arguments[0].read()?, layout)?, arguments[1].read()?.term()?);
        let pick = |other, k: usize| place.equals(Term::index(k)).select(terms[k], other);
        Ok(Data::from((1..terms.len()).fold(terms[0], pick)))
    })
}

/// Such an element, with one of them replaced.
pub(crate) fn with_scalar_at(arguments: &[Raw], layout: &Layout) -> Raw {
    Raw::record(|| {
        let (place, new) = (arguments[1].read()?.term()?, arguments[2].read()?.term()?);
        let terms = scalars(&arguments[0].read()?, layout)?.into_iter().enumerate();
        let terms = terms.map(|(k, old)| place.equals(Term::index(k)).select(new, old));
        Ok(assembled(layout, terms.collect()))
    })
}
