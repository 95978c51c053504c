//! `#[derive(Element)]`.

use proc_macro2::TokenStream;
use quote::{format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Data, DataEnum, DeriveInput, Fields, Ident, Meta, parse_quote};

use crate::errors::Errors;
use crate::names::{hash, member_text, private, silence};
use crate::structure;

/// The impls of an element. After a mistake they are still there, so that it gives one message.
pub(crate) fn expand(input: &DeriveInput, errors: &mut Errors) -> TokenStream {
    let (name, private, silence) = (&input.ident, private(), silence());
    if let Some(parameter) = input.generics.lifetimes().next() {
        errors.at(parameter, "an element cannot borrow; for a struct that does, use `#[device]`");
        return TokenStream::new();
    }
    let (shape, fields) = match &input.data {
        Data::Struct(data) => (of_struct(&data.fields, errors), &data.fields),
        Data::Enum(data) => (of_enum(name, data, errors), &Fields::Unit),
        Data::Union(data) => {
            errors.at(data.union_token, "a union cannot be an element; use a struct");
            (Shape::after_error(), &Fields::Unit)
        }
    };
    let Shape { layout, flatten, assemble, others } = shape;
    let usable = structure::usable(name, &input.generics, fields);
    let mut generics = input.generics.clone();
    generics.type_params_mut().for_each(|each| each.bounds.push(parse_quote!(::tilefuse::Element)));
    let (parameters, arguments, bounds) = generics.split_for_impl();
    quote! {
        #silence
        const _: () = {
            #usable
            #others

            impl #parameters ::tilefuse::Element for #name #arguments #bounds {}

            #[diagnostic::do_not_recommend]
            impl #parameters #private::Flat for #name #arguments #bounds {
                fn __layout() -> #private::Layout {
                    #layout
                }

                #[inline]
                fn __flatten(&self, __tilefuse_put: &mut impl ::core::ops::FnMut(::core::primitive::u64)) {
                    #flatten
                }

                #[inline]
                fn __assemble(__tilefuse_take: &mut impl ::core::ops::FnMut() -> ::core::primitive::u64) -> Self {
                    #assemble
                }
            }

            #[diagnostic::do_not_recommend]
            impl #parameters #private::Lift for #name #arguments #bounds {
                fn __lift(__tilefuse_this: &Self) -> #private::Raw {
                    #private::lift_element(__tilefuse_this)
                }

                fn __blank() -> #private::Raw {
                    #private::blank_element::<Self>()
                }
            }
        };
    }
}

/// The bodies of the functions of `Flat`, and any other items.
struct Shape {
    layout: TokenStream,
    flatten: TokenStream,
    assemble: TokenStream,
    others: TokenStream,
}

impl Shape {
    fn after_error() -> Self {
        let never = || quote!(::core::unreachable!());
        Self { layout: never(), flatten: never(), assemble: never(), others: TokenStream::new() }
    }
}

fn of_struct(fields: &Fields, errors: &mut Errors) -> Shape {
    for mark in ["position", "strength", "radius"] {
        let marks =
            fields.iter().flat_map(|field| &field.attrs).filter(|a| a.path().is_ident(mark));
        for attribute in marks.filter(|attribute| !matches!(attribute.meta, Meta::Path(_))) {
            errors.at(attribute, format!("`#[{mark}]` takes no arguments"));
        }
    }
    let private = private();
    // Each names the field's type at its own span, so rustc reports one that is no element once.
    let of_fields = |function: &str| -> Vec<_> {
        let each = fields.iter().map(|field| {
            let (ty, function) = (&field.ty, Ident::new(function, field.ty.span()));
            quote_spanned!(ty.span()=> <#ty as ::tilefuse::__private::Flat>::#function)
        });
        each.collect()
    };
    let (layouts, flattens, assembles) =
        (of_fields("__layout"), of_fields("__flatten"), of_fields("__assemble"));
    let members: Vec<_> = fields.members().collect();
    let names = members.iter().map(member_text);
    let roles = fields.iter().map(|field| {
        let has = |mark| field.attrs.iter().any(|attribute| attribute.path().is_ident(mark));
        match (has("position"), has("radius"), has("strength"), has("__component")) {
            (true, ..) => quote!(Position),
            (_, true, ..) => quote!(Radius),
            (.., true, _) => quote!(Strength),
            (.., true) => quote!(Component),
            _ => quote!(Plain),
        }
    });
    Shape {
        layout: quote! {
            #private::Layout::Struct(::std::vec![#(
                #private::Field { name: #names, layout: #layouts(), role: #private::Role::#roles }
            ),*])
        },
        // The braces copy, which a packed struct needs.
        flatten: quote!(#(#flattens(&{ self.#members }, __tilefuse_put);)*),
        assemble: quote!(Self { #(#members: #assembles(__tilefuse_take)),* }),
        others: TokenStream::new(),
    }
}

fn of_enum(name: &Ident, data: &DataEnum, errors: &mut Errors) -> Shape {
    let variants: Vec<_> = data.variants.iter().map(|variant| &variant.ident).collect();
    if let Some(variant) =
        data.variants.iter().find(|variant| !matches!(variant.fields, Fields::Unit))
    {
        let message = "an enum in a kernel cannot have fields; \
                       use a struct that holds a fieldless enum beside the data";
        errors.at(&variant.fields, message);
        return Shape::after_error();
    }
    let Some(first) = variants.first() else {
        errors.at(name, "an element needs a value; add a variant");
        return Shape::after_error();
    };
    let (private, wide) = (private(), quote!(::core::primitive::i128));
    let comparisons = [
        ("eq", quote!(::core::cmp::PartialEq), quote!(equal_variants)),
        ("partial_cmp", quote!(::core::cmp::PartialOrd), quote!(compare_variants)),
    ];
    let comparisons = comparisons.map(|(method, bound, staged)| {
        let (operator, method) = (hash(method), format_ident!("{method}"));
        quote! {
            #[diagnostic::do_not_recommend]
            impl #private::Operator<#operator, Self> for #name where for<'__any> Self: #bound {
                fn __operator(__tilefuse_operands: &[#private::Raw]) -> #private::Raw {
                    #private::#staged(__tilefuse_operands, &[#(Self::#variants),*], <Self as #bound>::#method)
                }
            }
        }
    });
    Shape {
        layout: quote!(__TILEFUSE_HELD.layout()),
        flatten: quote!(__tilefuse_put(__TILEFUSE_HELD.bits(*self as #wide))),
        assemble: quote! {
            match __tilefuse_take() {
                #(__tilefuse_bits if __tilefuse_bits == __TILEFUSE_HELD.bits(Self::#variants as #wide) => Self::#variants,)*
                _ => Self::#first,
            }
        },
        others: quote! {
            const __TILEFUSE_HELD: #private::Discriminants = #private::Discriminants::new(
                ::core::mem::size_of::<#name>(),
                &[#(#name::#variants as #wide),*],
            );
            #(#comparisons)*
        },
    }
}
