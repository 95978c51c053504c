//! The macros of std that a kernel can use. Any other is opaque, as it expands after this one does.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::parse::ParseStream;
use syn::spanned::Spanned;
use syn::{Expr, Ident, LitStr, Macro, Pat, Token, parse_quote_spanned};

use super::Stager;
use crate::names::last_name;

impl Stager {
    pub(super) fn macro_call(&mut self, call: &Macro) -> Ident {
        let (span, name) = (call.path.span(), last_name(&call.path));
        let staged = match name.as_str() {
            "assert" | "assert_eq" | "assert_ne" => self.assertion(call, &name),
            "debug_assert" | "debug_assert_eq" | "debug_assert_ne" => {
                let (plain, arguments) = (Ident::new(name.trim_start_matches("debug_"), span), &call.tokens);
                Ok(self.value(&parse_quote_spanned! {span=>
                    if ::core::cfg!(debug_assertions) { #plain!(#arguments); }
                }))
            }
            "panic" | "unreachable" | "todo" | "unimplemented" => {
                call.parse_body_with(message).map(|message| self.panic(span, &name, message))
            }
            "matches" => call.parse_body_with(matches).map(|choice| self.value(&choice)),
            "cfg" | "line" | "column" => Ok(self.constant(&Expr::Verbatim(call.to_token_stream()))),
            "print" | "println" | "eprint" | "eprintln" | "dbg" => Ok(self.refuse(
                &call.path,
                "a kernel cannot print; return the value, or print it where you call the plain function",
            )),
            "vec" => Ok(self.refuse(&call.path, "a kernel cannot allocate; use an array")),
            _ => Ok(self.refuse(&call.path, "a kernel cannot see into this macro; write a `#[device]` function")),
        };
        // rustc reports arguments that do not parse.
        staged.unwrap_or_else(|_| self.never(span))
    }

    fn assertion(&mut self, call: &Macro, name: &str) -> syn::Result<Ident> {
        let span = call.path.span();
        let (condition, text, message) = call.parse_body_with(|input: ParseStream| {
            let first: Expr = input.parse()?;
            let (condition, text) = if name == "assert" {
                (first.clone(), first.into_token_stream())
            } else {
                input.parse::<Token![,]>()?;
                let second: Expr = input.parse()?;
                let op = if name == "assert_eq" {
                    quote_spanned!(span=> ==)
                } else {
                    quote_spanned!(span=> !=)
                };
                (parse_quote_spanned!(span=> (#first) #op (#second)), quote!(#first #op #second))
            };
            input.parse::<Option<Token![,]>>()?;
            Ok((condition, text, message(input)?))
        })?;
        let holds = self.value(&condition);
        let message = match message {
            Some(message) => message.into_token_stream(),
            None => quote!(::core::concat!("assertion failed: ", ::core::stringify!(#text))),
        };
        self.emit(quote_spanned!(span=> __tilefuse::assert(#holds, #message);));
        Ok(self.unit(span))
    }

    fn panic(&mut self, span: Span, name: &str, message: Option<String>) -> Ident {
        let reason = match name {
            "unreachable" => "entered unreachable code",
            "todo" => "not yet implemented",
            "unimplemented" => "not implemented",
            _ => "explicit panic",
        };
        let message = match message {
            Some(message) if name == "panic" => message,
            Some(message) => format!("{reason}: {message}"),
            None => reason.to_owned(),
        };
        self.emit(
            quote_spanned!(span=> __tilefuse::assert(__tilefuse::constant(&false), #message);),
        );
        self.never(span)
    }
}

/// The format string of a panic, as written. A kernel cannot report its arguments.
fn message(input: ParseStream) -> syn::Result<Option<String>> {
    let format: Option<LitStr> = input.parse()?;
    input.parse::<TokenStream>()?;
    Ok(format.map(|format| format.value()))
}

/// `matches!` as a `match`.
fn matches(input: ParseStream) -> syn::Result<Expr> {
    let value: Expr = input.parse()?;
    input.parse::<Token![,]>()?;
    let pattern = Pat::parse_multi_with_leading_vert(input)?;
    let guard = match input.parse::<Option<Token![if]>>()? {
        Some(token) => input.parse::<Expr>().map(|guard| quote!(#token #guard))?,
        None => TokenStream::new(),
    };
    input.parse::<Option<Token![,]>>()?;
    Ok(parse_quote_spanned!(value.span()=> match (#value) { #pattern #guard => true, _ => false }))
}
