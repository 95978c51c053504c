//! Closures. A stand-in goes into the witness first, so that the body knows its parameters' types.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{ExprClosure, Ident, Pat, ReturnType, Type};

use super::{Local, Stager};
use crate::names::ungrouped;

/// The variables from outside that a closure uses.
pub(super) struct Captures {
    /// The number of locals in scope where the closure starts.
    outside: usize,
    variables: Vec<Ident>,
}

impl Captures {
    /// Notes a use of the local at `position`.
    pub(super) fn note(&mut self, position: usize, local: &Local) {
        if position < self.outside && local.is_variable && !self.variables.contains(&local.name) {
            self.variables.push(local.name.clone());
        }
    }
}

impl Stager {
    pub(super) fn closure_value(&mut self, closure: &ExprClosure) -> Ident {
        let (stand_in, raw) = self.closure(closure);
        self.typed(closure.inputs_begin.span, stand_in, raw)
    }

    /// The stand-in for a closure, and the code that makes its handle.
    pub(super) fn closure(&mut self, closure: &ExprClosure) -> (TokenStream, TokenStream) {
        if let Some(token) = closure.asyncness {
            self.errors.at(token, "a kernel cannot have `async` code; remove the keyword");
        }
        let span = closure.inputs_begin.span;
        let (patterns, types): (Vec<_>, Vec<_>) = (closure.inputs.iter())
            .map(|input| match input {
                Pat::Type(syn::PatType { pat, ty, .. }) => (&**pat, quote!(: #ty)),
                _ => (input, TokenStream::new()),
            })
            .unzip();
        let holes: Vec<_> = patterns.iter().map(|pattern| self.hole(pattern.span())).collect();
        let names: Vec<_> = patterns.iter().map(|pattern| self.temporary(pattern.span())).collect();
        let (output, declared) = (self.hole(span), &closure.output);
        let stand_in = quote_spanned! {span=>
            move |#(#names #types),*| #declared { loop {}; #(__tilefuse::pin(#holes, #names);)* #output.ty() }
        };
        let coerces = matches!(declared, ReturnType::Type(_, ty) if matches!(ungrouped(ty), Type::Reference(_)));

        let (state, arguments) = (self.temporary(span), self.temporary(span));
        self.captures.push(Captures { outside: self.locals.len(), variables: Vec::new() });
        let body = self.body(span, output.to_token_stream(), coerces, false, |this| {
            for (position, (pattern, hole)) in patterns.iter().zip(&holes).enumerate() {
                let value = this.define(hole.span(), quote!(#hole.holding(#arguments[#position])));
                this.bind(pattern, &value);
            }
            this.value(&closure.body)
        });
        // A `move` closure has its own copy of each variable, as it is now.
        let captures = self.captures.pop().filter(|_| closure.capture.is_some());
        let moved = captures.map(|captures| captures.variables).unwrap_or_default();
        let copies =
            moved.iter().map(|name| self.define(span, quote!(__tilefuse::read(#name.raw()))));
        let (copies, positions): (Vec<_>, _) = (copies.collect(), 0..moved.len());
        let raw = quote_spanned! {span=>
            __tilefuse::closure(&[#(#copies),*], move |#state, #arguments| {
                #(let #moved = #moved.holding(#state[#positions]);)*
                #body
            })
        };
        (stand_in, raw)
    }
}
