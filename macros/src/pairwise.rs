//! `#[pairwise]`.

use proc_macro2::TokenStream;
use quote::quote;
use syn::ItemFn;

use crate::errors::Errors;
use crate::kernel::{Form, Kernel, Parameter};
use crate::names::private;

pub(crate) fn over(function: &ItemFn, kernel: &Kernel, errors: &mut Errors) -> TokenStream {
    let [target, source, others @ ..] = &kernel.parameters[..] else {
        let message = "a pairwise kernel takes a target and a source, then any other arguments";
        errors.at(&function.sig.ident, message);
        return TokenStream::new();
    };
    let private = private();
    let vis = &function.vis;
    let (generics, bounds) = (&kernel.generics.params, &kernel.generics.where_clause);
    let (output, turbofish) = (&kernel.output, kernel.turbofish());
    let [(targets, target), (sources, source)] =
        [target, source].map(|Parameter { name, element, form }| match form {
            Form::Slice => (name, quote!(&'static [#element])),
            Form::Value | Form::Table => (name, quote!(#element)),
        });
    let (parameters, arguments): (Vec<_>, Vec<_>) = others
        .iter()
        .map(|parameter @ Parameter { name, element, form }| match form {
            Form::Slice => {
                (quote!(#name: &'data ::tilefuse::Array<#element>), quote!(#private::table(#name)))
            }
            Form::Value | Form::Table => {
                let bound = parameter.bound();
                (quote!(#name: impl #bound), parameter.argument())
            }
        })
        .unzip();
    quote! {
        /// Pairs every target with every source. The arguments are the function's own, in order.
        #vis fn over<'data, #generics>(
            #targets: impl ::tilefuse::Targets<'data, #target>,
            #sources: impl ::tilefuse::Sources<'data, #source>,
            #(#parameters,)*
        ) -> ::tilefuse::Pairwise<'data, #target, #source, #output> #bounds {
            #private::pairwise(Self::__kernel #turbofish(), #targets, #sources, ::std::vec![#(#arguments),*])
        }
    }
}
