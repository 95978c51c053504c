//! What lets a kernel build and compare a struct, and `#[device] struct`.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Fields, Generics, Ident, ItemStruct, parse_quote};

use crate::names::{hash, member_text, mentions, private, silence};

pub(crate) fn expand(definition: &ItemStruct) -> TokenStream {
    let ItemStruct { attrs, ident: name, generics, fields, .. } = definition;
    let derives = |derived| {
        attrs.iter().any(|each| each.path().is_ident("derive") && mentions(each, derived) > 0)
    };
    let usable = (!derives("Element"))
        .then(|| [usable(name, generics, fields), lift(name, generics, fields)]);
    let usable = usable.into_iter().flatten();
    let equality = derives("PartialEq").then(|| equality(name, generics, fields));
    let silence = silence();
    quote! {
        #silence
        const _: () = { #(#usable)* #equality };
    }
}

/// Lets a kernel look up the methods of a type, and call it if it is a tuple struct.
pub(crate) fn usable(name: &Ident, generics: &Generics, fields: &Fields) -> TokenStream {
    let private = private();
    let (parameters, arguments, bounds) = generics.split_for_impl();
    let constructor = matches!(fields, Fields::Unnamed(_)).then(|| {
        let (names, numbers) =
            (fields.members().map(|member| member_text(&member)), 0..fields.len());
        quote! {
            impl #parameters #name #arguments #bounds {
                #[doc(hidden)]
                pub fn __staged<__Types>(
                    _: (#private::Sym<Self>, __Types),
                    __tilefuse_arguments: &[#private::Raw],
                ) -> #private::Raw {
                    #private::record(&[#((#names, __tilefuse_arguments[#numbers])),*])
                }
            }
        }
    });
    quote! {
        #[diagnostic::do_not_recommend]
        impl #parameters #private::Peel for #name #arguments #bounds {
            type Peeled = Self;
        }
        #constructor
    }
}

/// `generics`, with a bound on the type of each field. One that never holds is no error.
fn bounding_fields(generics: &Generics, fields: &Fields, bound: TokenStream) -> Generics {
    let mut generics = generics.clone();
    for ty in fields.iter().map(|field| &field.ty) {
        generics.make_where_clause().predicates.push(parse_quote!(for<'__any> #ty: #bound));
    }
    generics
}

fn lift(name: &Ident, generics: &Generics, fields: &Fields) -> TokenStream {
    let private = private();
    let generics = bounding_fields(generics, fields, quote!(#private::Lift));
    let (parameters, arguments, bounds) = generics.split_for_impl();
    let (members, types) = (fields.members(), fields.iter().map(|field| &field.ty));
    let names: Vec<_> = fields.members().map(|member| member_text(&member)).collect();
    quote! {
        #[diagnostic::do_not_recommend]
        impl #parameters #private::Lift for #name #arguments #bounds {
            fn __lift(__tilefuse_this: &Self) -> #private::Raw {
                #private::record(&[#((#names, #private::Lift::__lift(&__tilefuse_this.#members))),*])
            }

            fn __blank() -> #private::Raw {
                #private::record(&[#((#names, <#types as #private::Lift>::__blank())),*])
            }
        }
    }
}

/// The staged function of a derived `PartialEq`.
fn equality(name: &Ident, generics: &Generics, fields: &Fields) -> TokenStream {
    let (private, eq) = (private(), hash("eq"));
    let generics = bounding_fields(generics, fields, quote!(#private::Comparable));
    let (parameters, arguments, bounds) = generics.split_for_impl();
    let names = fields.members().map(|member| member_text(&member));
    let types = fields.iter().map(|field| &field.ty);
    quote! {
        #[diagnostic::do_not_recommend]
        impl #parameters #private::Operator<#eq, Self> for #name #arguments #bounds {
            fn __operator(__tilefuse_operands: &[#private::Raw]) -> #private::Raw {
                #private::equal_fields(
                    __tilefuse_operands,
                    &[#((#names, <#types as #private::Comparable>::__equal)),*],
                )
            }
        }
    }
}
