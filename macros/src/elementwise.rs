//! `#[elementwise]`.

use proc_macro2::TokenStream;
use quote::quote;
use syn::ItemFn;

use crate::errors::Errors;
use crate::kernel::{Kernel, Parameter};
use crate::names::private;

pub(crate) fn over(function: &ItemFn, kernel: &Kernel, errors: &mut Errors) -> TokenStream {
    let [first, later @ ..] = &kernel.parameters[..] else {
        errors.at(&function.sig.ident, "an elementwise kernel takes at least one argument");
        return TokenStream::new();
    };
    let (private, vis) = (private(), &function.vis);
    let (generics, bounds) = (kernel.generics.params.iter(), &kernel.generics.where_clause);
    let (output, turbofish) = (&kernel.output, kernel.turbofish());
    let (name, first_bound, operand) = (&first.name, first.bound(), first.operand());
    let names = later.iter().map(|each| &each.name);
    let later_bounds = later.iter().map(Parameter::bound);
    let later = later.iter().map(Parameter::argument);
    quote! {
        /// Takes the function over every item. The arguments are the function's own, in order.
        #vis fn over<'data, #(#generics,)* __First: #first_bound>(
            #name: __First,
            #(#names: impl #later_bounds,)*
        ) -> ::tilefuse::Elementwise<'data, __First, #output> #bounds {
            #private::elementwise(Self::__kernel #turbofish(), #operand, ::std::vec![#(#later),*])
        }
    }
}
