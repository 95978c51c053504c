//! The rules, each written once as IR for both back ends.
//!
//! A call binds its rule, which adds any tables and numbers of its own to the inputs and gives a
//! [`Recipe`]. On a first call, that is written into a draft.

mod kronrod;
mod refine;
mod tolerance;

use super::draft::Draft;
use super::method::Method;
use crate::Result;

/// All of a rule that compiled code depends on.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Recipe {
    Kronrod(kronrod::Kronrod),
}

impl Recipe {
    pub(super) fn write(&self, draft: Draft) -> Result<Method> {
        match self {
            Self::Kronrod(rule) => refine::refine(draft, rule),
        }
    }
}
