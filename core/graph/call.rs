//! What a call must offer to be recorded.

use std::hash::DefaultHasher;

use crate::storage::Storage;
use crate::view::{Access, Node, Operand};

/// Gives what stands in for each argument of a call, in order.
pub(crate) type Rebind<'r, 'b> = &'r mut dyn FnMut(&Operand) -> Operand<'b>;

/// The arguments and the settings of a call. It is implemented for the call that borrows nothing.
pub(crate) trait Call: 'static {
    /// The same type, with arguments that borrow for `'a`.
    type With<'a>;

    /// The same call with other arguments.
    fn rebound<'b>(call: &Self::With<'_>, rebind: Rebind<'_, 'b>) -> Self::With<'b>;

    /// Hashes all but its arguments.
    fn hash_settings(_call: &Self::With<'_>, _hasher: &mut DefaultHasher) {}

    /// The arrays that it changes, if its method is one that writes.
    fn written<'s>(_call: &'s mut Self::With<'_>) -> Vec<&'s mut Storage> {
        Vec::new()
    }
}

impl Call for () {
    type With<'a> = ();

    fn rebound<'b>((): &(), _: Rebind<'_, 'b>) {}
}

impl Call for Operand<'static> {
    type With<'a> = Operand<'a>;

    fn rebound<'b>(operand: &Operand, rebind: Rebind<'_, 'b>) -> Operand<'b> {
        rebind(operand)
    }

    fn written<'s>(operand: &'s mut Operand<'_>) -> Vec<&'s mut Storage> {
        match &mut operand.0 {
            Access::Read(_) => Vec::new(),
            Access::Write(array, _) => vec![array],
            Access::WriteEach(arrays) => arrays.iter_mut().map(|array| &mut **array).collect(),
        }
    }
}

impl Call for Node<'static> {
    type With<'a> = Node<'a>;

    fn rebound<'b>(node: &Node, rebind: Rebind<'_, 'b>) -> Node<'b> {
        rebind(&node.clone().into()).into_node()
    }
}

impl<A: Call, B: Call> Call for (A, B) {
    type With<'a> = (A::With<'a>, B::With<'a>);

    fn rebound<'b>((a, b): &Self::With<'_>, rebind: Rebind<'_, 'b>) -> Self::With<'b> {
        (A::rebound(a, rebind), B::rebound(b, rebind))
    }

    fn hash_settings((a, b): &Self::With<'_>, hasher: &mut DefaultHasher) {
        A::hash_settings(a, hasher);
        B::hash_settings(b, hasher);
    }

    fn written<'s>((a, b): &'s mut Self::With<'_>) -> Vec<&'s mut Storage> {
        A::written(a).into_iter().chain(B::written(b)).collect()
    }
}

impl<A: Call> Call for Vec<A> {
    type With<'a> = Vec<A::With<'a>>;

    fn rebound<'b>(all: &Self::With<'_>, rebind: Rebind<'_, 'b>) -> Self::With<'b> {
        all.iter().map(|one| A::rebound(one, rebind)).collect()
    }
}

/// The new arrays that a call gives.
pub(crate) trait Outputs: 'static {
    fn arrays(&self) -> &[Storage];

    fn arrays_mut(&mut self) -> &mut [Storage];

    fn into_arrays(self) -> Vec<Storage>;
}

impl Outputs for () {
    fn arrays(&self) -> &[Storage] {
        &[]
    }

    fn arrays_mut(&mut self) -> &mut [Storage] {
        &mut []
    }

    fn into_arrays(self) -> Vec<Storage> {
        Vec::new()
    }
}

impl Outputs for Storage {
    fn arrays(&self) -> &[Storage] {
        std::slice::from_ref(self)
    }

    fn arrays_mut(&mut self) -> &mut [Storage] {
        std::slice::from_mut(self)
    }

    fn into_arrays(self) -> Vec<Storage> {
        vec![self]
    }
}

impl Outputs for Vec<Storage> {
    fn arrays(&self) -> &[Storage] {
        self
    }

    fn arrays_mut(&mut self) -> &mut [Storage] {
        self
    }

    fn into_arrays(self) -> Self {
        self
    }
}
