//! Structs, which carry values from one generated function to another.

use super::{Names, type_name};
use crate::ir::{Function, Scalar, Type, Value};

/// The members of a C++ struct, in order.
#[derive(Debug, Default)]
pub(crate) struct Struct {
    members: Vec<(Type, String)>,
}

impl Struct {
    /// A member for each of `values`, named after it.
    pub(crate) fn of(function: &Function, values: &[Value]) -> Self {
        Self::after(Names::default(), function, values)
    }

    /// The same, to follow members that have taken `names`.
    pub(crate) fn after(mut names: Names, function: &Function, values: &[Value]) -> Self {
        let member = |&value| (function.ty(value), names.claim_for(function, value));
        Self { members: values.iter().map(member).collect() }
    }

    /// The declarations between the braces, each after `prefix`.
    pub(crate) fn declarations(&self, prefix: &str) -> Vec<String> {
        let declare = |(ty, name): &(Type, _)| format!("{prefix}{} {name};", type_name(*ty));
        self.members.iter().map(declare).collect()
    }

    /// An expression for each member of `variable`.
    pub(crate) fn members_of(&self, variable: &str) -> Vec<String> {
        self.members.iter().map(|(_, name)| format!("{variable}.{name}")).collect()
    }

    /// The offsets of the bytes that no member has, in a struct of these members and this size.
    pub(crate) fn padding(members: impl IntoIterator<Item = Scalar>, size: usize) -> Vec<usize> {
        let (mut end, mut padding) = (0_usize, Vec::new());
        for bytes in members.into_iter().map(Scalar::bytes) {
            padding.extend(end..end.next_multiple_of(bytes));
            end = end.next_multiple_of(bytes) + bytes;
        }
        padding.extend(end..size);
        padding
    }

    /// What `sizeof` gives for a struct of these members that is aligned to at least `alignment`.
    pub(crate) fn size(members: impl IntoIterator<Item = Scalar>, mut alignment: usize) -> usize {
        let mut size = 0_usize;
        for bytes in members.into_iter().map(Scalar::bytes) {
            size = size.next_multiple_of(bytes) + bytes;
            alignment = alignment.max(bytes);
        }
        size.max(1).next_multiple_of(alignment)
    }
}
