//! Collects every mistake in an item, so that all are reported at once.

use std::fmt::Display;

use proc_macro2::{Span, TokenStream};
use quote::ToTokens;

#[derive(Default)]
pub(crate) struct Errors(Vec<syn::Error>);

impl Errors {
    /// Reports a mistake at the user's own tokens.
    pub(crate) fn at(&mut self, tokens: impl ToTokens, message: impl Display) {
        self.0.push(syn::Error::new_spanned(tokens, message));
    }

    /// Reports that the attribute is in the wrong place, and expands to nothing.
    pub(crate) fn refuse_attribute(&mut self, message: &str) -> TokenStream {
        self.0.push(syn::Error::new(Span::call_site(), message));
        TokenStream::new()
    }

    /// What `step` makes, unless it reports a mistake.
    pub(crate) fn unless_any<T>(&mut self, step: impl FnOnce(&mut Self) -> T) -> Option<T> {
        let before = self.0.len();
        let made = step(self);
        (self.0.len() == before).then_some(made)
    }

    /// Takes on the mistakes of `other`, and tells whether there are any.
    pub(crate) fn adopt(&mut self, other: Self) -> bool {
        let has_any = !other.0.is_empty();
        self.0.extend(other.0);
        has_any
    }

    /// The last mistake as a macro call, for the caller to report in a place of its choice.
    pub(crate) fn take_last(&mut self) -> TokenStream {
        self.0.pop().map(syn::Error::into_compile_error).unwrap_or_default()
    }

    pub(crate) fn into_tokens(self) -> TokenStream {
        self.0.into_iter().map(syn::Error::into_compile_error).collect()
    }
}
