//! Calls of functions, methods and closures.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::{
    Expr, ExprCall, ExprMethodCall, ExprPath, Ident, Lit, PathArguments, Token, Type,
    parse_quote_spanned,
};

use super::Stager;
use super::expression::{Use, name, without_groups};
use crate::names::{is_capitalised, is_primitive, last_name, text};

/// The arguments of a call, which have been evaluated but for the bodies of closures.
#[derive(Default)]
pub(super) struct Arguments {
    /// For each, a hole that gets the type of the parameter.
    holes: Vec<Ident>,
    /// What stands for each in the witness.
    pub(super) witnesses: Vec<TokenStream>,
    /// The untyped handle of each. These come after the witness, which types the closures.
    pub(super) raws: Vec<TokenStream>,
}

/// The functions of std that have staged functions, by the last two names of their paths.
const STD_FUNCTIONS: [(&str, &str); 7] = [
    ("array", "from_fn"),
    ("cmp", "max"),
    ("cmp", "min"),
    ("iter", "zip"),
    ("mem", "replace"),
    ("mem", "swap"),
    ("mem", "take"),
];

/// How many arguments a method of this name passes to the function that is its last argument.
fn callback_arity(method: &str) -> Option<usize> {
    match method {
        "unwrap_or_else" | "or_else" | "then_with" => Some(0),
        "map" | "map_or" | "map_or_else" | "map_while" | "and_then" | "flat_map" | "filter"
        | "filter_map" | "find" | "find_map" | "position" | "any" | "all" | "for_each"
        | "take_while" | "skip_while" | "min_by_key" | "max_by_key" | "is_some_and"
        | "is_none_or" | "from_fn" | "partition_point" | "binary_search_by" => Some(1),
        "fold" | "rfold" | "reduce" | "scan" | "min_by" | "max_by" => Some(2),
        _ => None,
    }
}

impl Stager {
    pub(super) fn arguments<'e>(
        &mut self,
        expressions: impl IntoIterator<Item = &'e Expr>,
    ) -> Arguments {
        let mut arguments = Arguments::default();
        for expression in expressions {
            let span = expression.span();
            let (witness, raw, hole) = if let Some(closure) = as_closure(expression) {
                let ((stand_in, raw), hole) = (self.closure(closure), self.hole(span));
                // rustc deduces a closure's signature through a block, but not through `pin`.
                let witness = quote_spanned!(span=> '__tilefuse: {
                    if false { break '__tilefuse #hole.ty(); }
                    #stand_in
                });
                (witness, raw, hole)
            } else {
                let (value, hole) = (self.value(expression), self.hole(span));
                // With `ty(value)`, the type of the parameter would leak into that of the value.
                let witness = quote_spanned!(span=> __tilefuse::pin(#hole, #value.ty()));
                (witness, quote_spanned!(span=> __tilefuse::coerce(#hole, #value).raw()), hole)
            };
            arguments.witnesses.push(witness);
            arguments.raws.push(raw);
            arguments.holes.push(hole);
        }
        arguments
    }

    /// The value of an expression, as if passed to a parameter of type `ty`.
    pub(super) fn argument_of_type(&mut self, expression: &Expr, ty: &Type) -> Ident {
        let Arguments { witnesses, raws, .. } = self.arguments([expression]);
        let span = expression.span();
        let witness = quote_spanned!(span=> __tilefuse::typed::<#ty>(#(#witnesses)*));
        self.witnessed(span, witness, quote!(#(#raws)*))
    }

    /// The arguments of `callee`. A path that stands for a function becomes a closure that calls it.
    fn call_arguments<'e>(
        &mut self,
        callee: &str,
        expressions: impl IntoIterator<Item = &'e Expr>,
    ) -> Arguments {
        let mut expressions: Vec<_> = expressions.into_iter().collect();
        self.refuse_conditions(&expressions);
        let closure;
        if let (Some(arity), Some(last)) = (callback_arity(callee), expressions.last_mut())
            && let Expr::Path(path) = without_groups(last)
            && self.local(&path.path).is_none()
            && last_name(&path.path).contains(char::is_lowercase)
        {
            let parameters: Vec<_> = (0..arity).map(|_| self.temporary(path.span())).collect();
            closure =
                parse_quote_spanned!(path.span()=> |#(#parameters),*| #path(#(#parameters),*));
            *last = &closure;
        }
        self.arguments(expressions)
    }

    /// Types a call of `callee`. Gives the hole of its result, and that paired with its arguments'.
    fn type_call(
        &mut self,
        span: Span,
        callee: TokenStream,
        arguments: &Arguments,
    ) -> (Ident, TokenStream) {
        let Arguments { holes, witnesses, .. } = arguments;
        let witness = quote_spanned!(span=> #callee(#(#witnesses),*));
        let output = self.typed(span, witness, quote!(__tilefuse::Raw::NOTHING));
        let types = quote_spanned!(span=> (#output, (#(#holes,)*)));
        (output, types)
    }

    /// Gives the result of a call its type, before the bodies of its closures are typed.
    fn expect(
        &mut self,
        output: &Ident,
        expected: Option<&Type>,
        arguments: &Punctuated<Expr, Token![,]>,
    ) {
        if let Some(ty) = expected
            && arguments.iter().any(|each| as_closure(each).is_some())
        {
            self.emit(quote_spanned!(output.span()=> let _: __tilefuse::Sym<#ty> = #output;));
        }
    }

    fn finish_call(&mut self, output: &Ident, raw: TokenStream) -> Ident {
        self.define(output.span(), quote_spanned!(output.span()=> #output.holding(#raw)))
    }

    /// `expected` is the type of the result, if it is known. A closure may need it, as in `fold`.
    pub(super) fn method_call(&mut self, call: &ExprMethodCall, expected: Option<&Type>) -> Ident {
        let (span, method, turbofish) = (call.method.span(), &call.method, &call.turbofish);
        let place = self.place(&call.receiver, Use::Read);
        let place = self.shown_at(span, place);
        // An argument may assign to the receiver.
        let value = self.define(span, quote_spanned!(span=> __tilefuse::receiver(#place.raw())));
        let arguments = match call.args.first() {
            Some(message @ Expr::Lit(syn::ExprLit { lit: Lit::Str(_), .. }))
                if method == "expect" =>
            {
                let text = self.constant(message);
                Arguments {
                    raws: vec![quote!(#text.raw())],
                    witnesses: vec![quote!(#message)],
                    holes: vec![text],
                }
            }
            _ => self.call_arguments(&text(method), &call.args),
        };
        let callee = quote_spanned!(span=> (*#place.at()).#method #turbofish);
        let (output, types) = self.type_call(span, callee, &arguments);
        self.expect(&output, expected, &call.args);
        let (name, raws) = (name(&text(method), span), &arguments.raws);
        let raw =
            quote_spanned!(span=> __tilefuse::method(#name, #types, #place, #value, &[#(#raws),*]));
        self.finish_call(&output, raw)
    }

    pub(super) fn call(&mut self, call: &ExprCall, expected: Option<&Type>) -> Ident {
        let path = match without_groups(&call.func) {
            Expr::Path(path) if self.local(&path.path).is_none() => path,
            _ => return self.closure_call(call),
        };
        let last = last_name(&path.path);
        let span = path.path.segments.last().map_or(path.span(), |last| last.ident.span());
        let owner = path.path.segments.iter().rev().nth(1).map(|owner| &owner.ident);
        let is_constant = match last.as_str() {
            "default" | "size_of" | "align_of" => true,
            "function" => owner.is_some_and(|owner| !is_capitalised(owner)),
            _ => false,
        };
        if call.args.is_empty() && is_constant {
            return self.constant(&Expr::Call(call.clone()));
        }
        if matches!(last.as_str(), "Ok" | "Err") {
            return self.refuse(path, "a kernel cannot make a `Result`; use an `Option`");
        }
        let arguments = self.call_arguments(&last, &call.args);
        let module = owner.map(text).unwrap_or_default();
        let of_std = STD_FUNCTIONS.contains(&(&module, &last)).then(|| self.hole(span));
        let callee = match &of_std {
            Some(hole) => quote_spanned!(span=> __tilefuse::pin(#hole, #path)),
            None => path.to_token_stream(),
        };
        let (output, types) = self.type_call(span, callee, &arguments);
        self.expect(&output, expected, &call.args);
        let raws = &arguments.raws;
        let raw = if last == "Some" {
            quote_spanned!(span=> __tilefuse::some(#(#raws),*))
        } else if let Some(hole) = of_std {
            let function = Ident::new(&last, span);
            self.emit(quote_spanned!(span=> __tilefuse::functions::require_std(#hole);));
            quote_spanned!(span=> __tilefuse::functions::#function(#output, &[#(#raws),*]))
        } else if path.qself.is_some() || owner.is_some_and(is_capitalised) || is_primitive(&module)
        {
            let (name, ty) = (name(&last, span), owner_type(path, span));
            quote_spanned!(span=> __tilefuse::associated(#name, #types, #ty, &[#(#raws),*]))
        } else if path.path.segments[0].ident == "std" && owner.is_some() {
            let message = "a kernel cannot call this function of std; write it out, in a \
                           `#[device]` function if need be";
            return self.refuse(path, message);
        } else {
            let staged = staged_path(path, span);
            self.emit(quote_spanned!(span=> __tilefuse::locate();));
            quote_spanned!(span=> #staged(#types, &[#(#raws),*]))
        };
        self.finish_call(&output, raw)
    }

    fn closure_call(&mut self, call: &ExprCall) -> Ident {
        let span = call.func.span();
        let callee = self.place(&call.func, Use::Read);
        let arguments = self.call_arguments("", &call.args);
        let (output, _) = self.type_call(span, quote_spanned!(span=> (*#callee.at())), &arguments);
        let raws = &arguments.raws;
        let raw = quote_spanned!(span=> __tilefuse::apply(#callee.raw(), &[#(#raws),*]));
        self.finish_call(&output, raw)
    }
}

fn as_closure(expression: &Expr) -> Option<&syn::ExprClosure> {
    match without_groups(expression) {
        Expr::Closure(closure) => Some(closure),
        _ => None,
    }
}

/// A hole of the type that a path such as `Vec3::new` starts with.
fn owner_type(path: &ExprPath, span: Span) -> TokenStream {
    if let Some(syn::QSelf { ty, .. }) = &path.qself {
        return quote_spanned!(span=> __tilefuse::hole::<#ty>());
    }
    let mut path = path.path.clone();
    if let Some(last) = path.segments.last_mut() {
        *last = Ident::new("__TYPE", span).into();
    }
    path.into_token_stream()
}

/// The staged function of a free function, or of the constructor of a tuple struct.
fn staged_path(path: &ExprPath, span: Span) -> TokenStream {
    let mut path = path.path.clone();
    let Some(last) = path.segments.last_mut() else { return TokenStream::new() };
    let turbofish = std::mem::replace(&mut last.arguments, PathArguments::None);
    // Only this form infers a struct's generics.
    if is_capitalised(&last.ident) {
        return quote_spanned!(span=> #path::__staged #turbofish);
    }
    // A plain function has no type of its name, and that error cannot be reworded. But rustc names the
    // macro that it comes from. An import could fall back on a type that has a message, but is
    // ambiguous wherever a `#[device]` function shadows another name.
    let name = text(&last.ident);
    let advice = match STD_FUNCTIONS.iter().find(|known| known.1 == name) {
        Some((module, _)) => {
            format!("write_{module}_{name}_with_its_module_or_add_the_device_attribute")
        }
        None => "add_the_device_attribute_to_this_function".to_owned(),
    };
    let advice = Ident::new(&advice, span);
    quote_spanned!(span=> ({ macro_rules! #advice { () => { #path } } <#advice!()>::__staged #turbofish }))
}
