//! Patterns. Each becomes a description for the tracer, and a witness that types its names.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::{Expr, Ident, Lit, Pat, PatIdent, RangeLimits, Token};

use super::{Local, Stager};
use crate::names::{is_capitalised, last_name, member_text, mentions, text};

/// What a pattern that can fail needs to know.
#[derive(Clone, Copy)]
pub(super) struct Refutable<'a> {
    /// The label to which control goes if it does not match.
    pub(super) otherwise: &'a Ident,
    /// The code in which its names are in scope, if that is at hand.
    pub(super) scope: Option<&'a TokenStream>,
}

/// A variable that a pattern binds, and the temporary with its first value.
pub(super) type Bound = (Local, Ident);

/// The description of one pattern, in progress.
struct Description<'a> {
    refutable: Option<Refutable<'a>>,
    names: Vec<Local>,
}

impl Stager {
    /// Binds a pattern that always matches.
    pub(super) fn bind(&mut self, pattern: &Pat, place: &Ident) {
        let bindings = self.destructure(pattern, place, None);
        self.declare_all(bindings);
    }

    /// `let pattern;`.
    pub(super) fn bind_unset(&mut self, pattern: &Pat, unset: &Ident) {
        for (local, value) in self.destructure(pattern, unset, None) {
            self.declare(Local { is_variable: true, ..local }, &value);
        }
    }

    pub(super) fn declare_all(&mut self, bindings: Vec<Bound>) {
        bindings.into_iter().for_each(|(local, value)| self.declare(local, &value));
    }

    pub(super) fn declare(&mut self, local: Local, value: &Ident) {
        let (name, span) = (&local.name, local.name.span());
        let shown = if *name == super::this_name() { "self".to_owned() } else { text(name) };
        let shown = if shown.starts_with("__tilefuse") { "" } else { &shown };
        let bind = if local.is_variable { quote!(bind_mut) } else { quote!(bind) };
        self.emit(quote_spanned!(span=> let #name = __tilefuse::#bind(#value, #shown);));
        self.locals.push(local);
    }

    /// Matches `place`, and gives what the pattern binds. The caller brings that into scope.
    pub(super) fn destructure(
        &mut self,
        pattern: &Pat,
        place: &Ident,
        refutable: Option<Refutable>,
    ) -> Vec<Bound> {
        if let (Pat::Ident(name @ PatIdent { by_ref: None, subpat: None, .. }), None) =
            (pattern, refutable)
        {
            return vec![(local(name), place.clone())];
        }
        let span = pattern.span();
        let mut description = Description { refutable, names: Vec::new() };
        let described = self.describe(pattern, &mut description, true);
        let locals = description.names;
        let names = locals.iter().map(|local| &local.name);
        let holes: Vec<_> = names.clone().map(|name| self.hole(name.span())).collect();
        self.witness(
            span,
            quote_spanned! {span=>
                match *#place.at() { #pattern => { #(__tilefuse::pin(#holes, #names);)* } _ => {} }
            },
        );
        let otherwise = optional(refutable.map(|refutable| refutable.otherwise));
        let raws: Vec<_> = holes.iter().map(|_| self.temporary(span)).collect();
        self.emit(quote_spanned! {span=>
            let [#(#raws),*] = __tilefuse::destructure(#place.raw(), &#described, #otherwise);
            #(let #holes = #holes.holding(#raws);)*
        });
        locals.into_iter().zip(holes).collect()
    }

    fn describe(
        &mut self,
        pattern: &Pat,
        description: &mut Description,
        is_whole: bool,
    ) -> TokenStream {
        let variant = match pattern {
            Pat::Wild(_) | Pat::Rest(_) => quote!(Any),
            Pat::Paren(inner) => return self.describe(&inner.pat, description, is_whole),
            Pat::Ident(name) if name.ident == "None" => quote!(None),
            Pat::Path(path) if last_name(&path.path) == "None" && is_option(&path.path) => {
                quote!(None)
            }
            Pat::Ident(name) if self.is_constant(name, description, is_whole) => {
                equal(named(&name.ident))
            }
            Pat::Path(path) => equal(named(path)),
            Pat::Lit(literal) => equal(self.literal(&Expr::Lit(literal.clone()))),
            Pat::Ident(name) => {
                let names = &mut description.names;
                let number =
                    names.iter().position(|known| known.name == name.ident).unwrap_or_else(|| {
                        names.push(local(name));
                        names.len() - 1
                    });
                let binding = match (name.by_ref, name.mutability) {
                    (Some(_), Some(_)) => quote!(Mut),
                    (None, None) => quote!(Plain),
                    _ => quote!(Copy),
                };
                let inner = match &name.subpat {
                    Some((_, inner)) => self.describe(inner, description, is_whole),
                    None => quote!(__tilefuse::Pattern::Any),
                };
                quote!(Bind(#number, __tilefuse::Binding::#binding, &#inner))
            }
            Pat::Range(range) => {
                let low = optional(range.start.as_ref().map(|end| self.literal(end)));
                let high = optional(range.end.as_ref().map(|end| self.literal(end)));
                let is_closed = matches!(range.limits, RangeLimits::Closed(_));
                quote!(Range(#low, #high, #is_closed))
            }
            Pat::Or(or) => {
                let cases = or.cases.iter().map(|case| self.describe(case, description, is_whole));
                quote!(Or(&[#(#cases),*]))
            }
            Pat::Reference(reference) => {
                let inner = self.describe(&reference.pat, description, is_whole);
                quote!(Reference(&#inner))
            }
            Pat::Struct(structure) => {
                self.refuse_conditions(&structure.fields);
                let names = structure.fields.iter().map(|field| member_text(&field.member));
                let patterns = structure.fields.iter().map(|field| &field.pat);
                let fields = patterns.map(|pattern| self.describe(pattern, description, false));
                quote!(Fields(&[#((#names, #fields)),*]))
            }
            Pat::TupleStruct(some) if last_name(&some.path) == "Some" && some.elems.len() == 1 => {
                let content = self.describe(&some.elems[0], description, false);
                quote!(Some(&#content))
            }
            Pat::TupleStruct(result)
                if matches!(&*last_name(&result.path), "Ok" | "Err") && result.elems.len() == 1 =>
            {
                let is_ok = last_name(&result.path) == "Ok";
                let content = self.describe(&result.elems[0], description, false);
                quote!(Result(#is_ok, &#content))
            }
            Pat::TupleStruct(syn::PatTupleStruct { elems, .. })
            | Pat::Tuple(syn::PatTuple { elems, .. }) => {
                let (first, _, last) = self.describe_list(elems, description);
                quote!(Ends(&[#(#first),*], &[#(#last),*]))
            }
            Pat::Slice(slice) => {
                let (first, middle, last) = self.describe_list(&slice.elems, description);
                let middle = optional(middle.map(|middle| quote!(&#middle)));
                quote!(Items(&[#(#first),*], #middle, &[#(#last),*]))
            }
            _ => {
                self.errors
                    .at(pattern, "a kernel cannot have this pattern; spell it out, or use `if`");
                quote!(Any)
            }
        };
        quote!(__tilefuse::Pattern::#variant)
    }

    /// The patterns before `..`, that one, and those after it.
    fn describe_list(
        &mut self,
        patterns: &Punctuated<Pat, Token![,]>,
        description: &mut Description,
    ) -> (Vec<TokenStream>, Option<TokenStream>, Vec<TokenStream>) {
        let mut first: Vec<_> =
            patterns.iter().map(|each| self.describe(each, description, false)).collect();
        let Some(position) = patterns.iter().position(is_rest) else {
            return (first, None, Vec::new());
        };
        let last = first.split_off(position + 1);
        let middle = first.pop();
        (first, middle, last)
    }

    /// Whether a bare name is a constant or a variant. Only rustc can know, so this goes by its
    /// case, but for the `T` in `Some(T) => T * 2.0`. A wrong guess does not compile.
    fn is_constant(&self, name: &PatIdent, description: &Description, is_whole: bool) -> bool {
        let Some(Refutable { scope, .. }) = description.refutable else { return false };
        let PatIdent { ident, by_ref: None, mutability: None, subpat: None, .. } = name else {
            return false;
        };
        let is_symbol = !is_whole
            && text(ident).chars().count() <= 2
            && scope.is_none_or(|scope| mentions(scope, &text(ident)) > 0);
        is_capitalised(ident) && !is_symbol && self.locals.iter().all(|local| local.name != *ident)
    }

    fn literal(&mut self, value: &Expr) -> TokenStream {
        let wide = quote!(::core::primitive::i128);
        let variant = match value {
            Expr::Group(group) => return self.literal(&group.expr),
            Expr::Lit(syn::ExprLit { lit: Lit::Float(float), .. }) => {
                quote!(Float(#float as ::core::primitive::f32, #float as ::core::primitive::f64))
            }
            Expr::Lit(syn::ExprLit { lit: Lit::Int(int), .. }) if int.suffix().starts_with('f') => {
                quote!(Float(#int as ::core::primitive::f32, #int as ::core::primitive::f64))
            }
            Expr::Lit(syn::ExprLit { lit: Lit::Int(_) | Lit::Byte(_) | Lit::Bool(_), .. }) => {
                quote!(Integer(#value as #wide))
            }
            Expr::Lit(_) => {
                return self.refuse(value, super::expression::NO_TEXT).into_token_stream();
            }
            _ => return named(value),
        };
        quote!(__tilefuse::Literal::#variant)
    }
}

fn local(name: &PatIdent) -> Local {
    let is_variable = name.mutability.is_some() && name.by_ref.is_none();
    Local { name: name.ident.clone(), is_variable }
}

fn is_rest(pattern: &Pat) -> bool {
    match pattern {
        Pat::Ident(PatIdent { subpat: Some((_, inner)), .. }) => is_rest(inner),
        _ => matches!(pattern, Pat::Rest(_)),
    }
}

/// Whether a path to a variant goes through `Option`, and not an enum of the user's.
fn is_option(path: &syn::Path) -> bool {
    path.segments.iter().rev().nth(1).is_none_or(|owner| owner.ident == "Option")
}

fn named(path: &impl ToTokens) -> TokenStream {
    quote_spanned!(path.span()=> __tilefuse::Literal::Named(__tilefuse::constant(&#path).raw()))
}

fn equal(literal: TokenStream) -> TokenStream {
    quote!(Equal(#literal))
}

/// An `Option` in the output.
pub(super) fn optional(content: Option<impl ToTokens>) -> TokenStream {
    match content {
        Some(content) => quote!(::core::option::Option::Some(#content)),
        None => quote!(::core::option::Option::None),
    }
}
