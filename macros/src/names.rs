//! Names: how they are hashed and read, and the paths and attributes that all output shares.

use proc_macro2::{Literal, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::ext::IdentExt;
use syn::{
    Attribute, GenericArgument, GenericParam, Generics, Ident, Member, Path, PathArguments, Type,
};

/// The module that has all that macro output needs.
pub(crate) fn private() -> TokenStream {
    quote!(::tilefuse::__private)
}

/// A staged function repeats the user's code, and what is wrong with that is said of the original.
pub(crate) fn silence() -> TokenStream {
    quote! {
        #[allow(
            warnings, unused, nonstandard_style, deprecated, overflowing_literals,
            unreachable_pub, unused_qualifications, unused_results, trivial_casts,
            trivial_numeric_casts, irrefutable_let_patterns, let_underscore_drop,
            clippy::all, clippy::pedantic, clippy::nursery, clippy::restriction,
        )]
    }
}

/// FNV-1a, as `tilefuse::__private::hash`.
pub(crate) fn hash(name: &str) -> Literal {
    let step = |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    Literal::u64_unsuffixed(name.bytes().fold(0xcbf2_9ce4_8422_2325, step))
}

/// The name without `r#`.
pub(crate) fn text(name: &Ident) -> String {
    name.unraw().to_string()
}

pub(crate) fn member_text(member: &Member) -> String {
    match member {
        Member::Named(name) => text(name),
        Member::Unnamed(index) => index.index.to_string(),
    }
}

pub(crate) fn is_capitalised(name: &Ident) -> bool {
    text(name).trim_start_matches('_').starts_with(char::is_uppercase)
}

pub(crate) fn is_primitive(name: &str) -> bool {
    let width = name.strip_prefix(['f', 'i', 'u']);
    name == "bool" || matches!(width, Some("8" | "16" | "32" | "64" | "128" | "size"))
}

/// The last name of a path.
pub(crate) fn last_name(path: &Path) -> String {
    path.segments.last().map(|segment| text(&segment.ident)).unwrap_or_default()
}

/// The names of the type and const parameters.
pub(crate) fn generic_names(generics: &Generics) -> impl Iterator<Item = &Ident> {
    generics.params.iter().filter_map(|parameter| match parameter {
        GenericParam::Type(parameter) => Some(&parameter.ident),
        GenericParam::Const(parameter) => Some(&parameter.ident),
        GenericParam::Lifetime(_) => None,
    })
}

/// The type inside any parentheses, and the invisible ones of `macro_rules!`.
pub(crate) fn ungrouped(ty: &Type) -> &Type {
    match ty {
        Type::Group(group) => ungrouped(&group.elem),
        Type::Paren(paren) => ungrouped(&paren.elem),
        _ => ty,
    }
}

/// The `T` and the `D` of a `Window<T, D>`, with or without its lifetime.
pub(crate) fn window(ty: &Type) -> Option<(&Type, &GenericArgument)> {
    item_and_rank(ty, "Window")
}

/// The same for a type of any `name`.
pub(crate) fn item_and_rank<'a>(
    ty: &'a Type,
    name: &str,
) -> Option<(&'a Type, &'a GenericArgument)> {
    let Type::Path(path) = ungrouped(ty) else { return None };
    let last = path.path.segments.last().filter(|last| last.ident == name)?;
    let PathArguments::AngleBracketed(arguments) = &last.arguments else { return None };
    let is_kept = |argument: &&_| !matches!(argument, GenericArgument::Lifetime(_));
    match arguments.args.iter().filter(is_kept).collect::<Vec<_>>()[..] {
        [GenericArgument::Type(item), rank] => Some((item, rank)),
        _ => None,
    }
}

/// How many times `name` is among `tokens`.
pub(crate) fn mentions(tokens: &impl ToTokens, name: &str) -> usize {
    let count = |token| match token {
        TokenTree::Ident(ident) => usize::from(ident == name),
        TokenTree::Group(group) => mentions(&group.stream(), name),
        _ => 0,
    };
    tokens.to_token_stream().into_iter().map(count).sum()
}

/// The `#[cfg]`s among some attributes.
pub(crate) fn conditions(attributes: &[Attribute]) -> TokenStream {
    let conditions = attributes.iter().filter(|attribute| attribute.path().is_ident("cfg"));
    quote!(#(#conditions)*)
}

pub(crate) fn tracks_caller(attributes: &[Attribute]) -> bool {
    attributes.iter().any(|attribute| attribute.path().is_ident("track_caller"))
}
