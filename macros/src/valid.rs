//! The rules for signatures. The rules for bodies are with the code that stages them.

use syn::visit::{self, Visit};
use syn::{FnArg, ReceiverKind, ReturnType, Safety, Signature, Type};

use crate::errors::Errors;
use crate::names::{conditions, generic_names, mentions, text, ungrouped};

/// The rules for every function that has a staged function.
pub(crate) fn signature(signature: &Signature, errors: &mut Errors) {
    is_plain(signature, errors);
    has_fixed_parameters(signature, errors);
    takes_self_plainly(signature, errors);
    Types(errors).visit_signature(signature);
}

/// A staged function is neither `async` nor `unsafe`.
fn is_plain(signature: &Signature, errors: &mut Errors) {
    if let Some(token) = &signature.asyncness {
        errors.at(token, "a kernel cannot be `async`; remove the keyword");
    }
    if let Safety::Unsafe(token) = &signature.safety {
        errors.at(token, "a kernel cannot be `unsafe`; remove the keyword");
    }
}

/// The parameters are the same in every build.
fn has_fixed_parameters(signature: &Signature, errors: &mut Errors) {
    for input in &signature.inputs {
        if let FnArg::Typed(input) = input
            && !conditions(&input.attrs).is_empty()
        {
            let message = "a kernel cannot have `#[cfg]` on a parameter; put it on the function";
            errors.at(conditions(&input.attrs), message);
        }
    }
}

/// There are no boxes or pins to take `self` by.
fn takes_self_plainly(signature: &Signature, errors: &mut Errors) {
    if let Some(FnArg::Receiver(receiver)) = signature.inputs.first()
        && !matches!(receiver.kind, ReceiverKind::Value | ReceiverKind::Reference(..))
    {
        errors.at(receiver, "in a kernel, write `self`, `&self` or `&mut self`");
    }
}

/// Finds the types that a kernel has no values of.
struct Types<'a>(&'a mut Errors);

impl Visit<'_> for Types<'_> {
    fn visit_type(&mut self, ty: &Type) {
        match ty {
            Type::Ptr(_) => {
                self.0.at(ty, "a kernel has no raw pointers; use a reference or a slice")
            }
            Type::Never(_) => {
                self.0.at(ty, "a kernel cannot return `!`; use `panic!` in the caller")
            }
            _ => visit::visit_type(self, ty),
        }
    }
}

/// The staged function of a method is found by the types of a call, so they must settle its generics.
pub(crate) fn method(signature: &Signature, errors: &mut Errors) {
    let Signature { generics, inputs, output, .. } = signature;
    for name in generic_names(generics) {
        let text = text(name);
        let uses = mentions(inputs, &text) + mentions(output, &text);
        if uses == 0 && mentions(generics, &text) + mentions(&generics.where_clause, &text) == 1 {
            let message = "in a `#[device]` method, a generic parameter must appear in the type of \
                           an argument or of the result; make this a free function";
            errors.at(name, message);
        }
    }
    if mentions(output, "impl") > 0 {
        errors.at(
            output,
            "a `#[device]` method cannot return `impl Trait`; make this a free function",
        );
    }
}

/// A kernel is launched with elements and tables, and gives an element.
pub(crate) fn kernel(signature: &Signature, errors: &mut Errors) {
    for input in &signature.inputs {
        let FnArg::Typed(input) = input else { continue };
        match ungrouped(&input.ty) {
            Type::Reference(reference) if reference.mutability.is_some() => errors.at(
                &input.ty,
                "a kernel cannot write to an argument; take it by value, and return the result",
            ),
            ty if mentions(ty, "impl") > 0 => errors.at(
                ty,
                "a kernel's argument must be an element; name a type parameter, such as `T: Real`",
            ),
            _ => {}
        }
    }
    match &signature.output {
        ReturnType::Default => errors.at(&signature.ident, "a kernel must return a value"),
        ReturnType::Type(_, ty)
            if matches!(ungrouped(ty), Type::Reference(_)) || mentions(ty, "impl") > 0 =>
        {
            errors.at(ty, "a kernel must return an element, by value");
        }
        ReturnType::Type(..) => {}
    }
}
