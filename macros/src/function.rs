//! The staged function of a free function. It is held by a struct of the same name, so one `use` imports both.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{ItemFn, Type};

use crate::errors::Errors;
use crate::names::{mentions, private, silence, text, tracks_caller};
use crate::signature::{StagedSignature, Surroundings, handles, turbofish};
use crate::{stage, valid};

/// The most parameters of a function that can be a value.
const MOST_PARAMETERS: usize = 6;

/// The companion of `function`, with `docs`. After a mistake it is still there for callers to find.
pub(crate) fn expand(function: &ItemFn, docs: TokenStream, errors: &mut Errors) -> TokenStream {
    let ItemFn { attrs, vis, sig, block, .. } = function;
    let (name, private, silence) = (&sig.ident, private(), silence());
    if let Some(receiver) = sig.receiver() {
        errors.at(
            receiver,
            "a method cannot have this attribute; put `#[device]` on its `impl` block",
        );
        return TokenStream::new();
    }
    let surroundings = Surroundings::default();
    let staged = match errors.unless_any(|errors| valid::signature(sig, errors)) {
        Some(()) => {
            let signature = StagedSignature::new(sig, &surroundings);
            let tracks_caller = tracks_caller(attrs);
            let body =
                stage::function(sig, block, &signature, &surroundings, tracks_caller, errors);
            let (generics, _, bounds) = signature.generics.split_for_impl();
            let inputs = handles(&signature.inputs);
            let output = &signature.output;
            let output =
                if signature.has_opaque_output() { quote!(impl Sized) } else { quote!(#output) };
            let value = as_value(function, &signature);
            quote! {
                #vis fn __staged #generics(
                    (_, __tilefuse_types): (#private::Sym<#output>, #inputs),
                    __tilefuse_arguments: &[#private::Raw],
                ) -> #private::Raw #bounds {
                    #body
                }

                #value
            }
        }
        None => quote! {
            #vis fn __staged(_: impl Sized, _: &[#private::Raw]) -> #private::Raw {
                #private::Raw::NOTHING
            }
        },
    };
    quote! {
        #docs
        #[allow(non_camel_case_types, dead_code, unreachable_pub)]
        #[allow(clippy::all, clippy::pedantic, clippy::nursery, clippy::restriction)]
        #[derive(::core::clone::Clone, ::core::marker::Copy, ::core::fmt::Debug)]
        #[non_exhaustive]
        #vis struct #name {}

        #silence
        impl #name {
            #[doc(hidden)]
            #staged
        }
    }
}

/// `name::function()`, for a function that could be differentiated, or combine two values in a reduction.
fn as_value(function: &ItemFn, signature: &StagedSignature) -> Option<TokenStream> {
    let StagedSignature { generics, inputs, output } = signature;
    if !(1..=MOST_PARAMETERS).contains(&inputs.len())
        || matches!(output, Type::Never(_))
        || mentions(&quote!(#(#inputs)* #output), "impl") > 0
    {
        return None;
    }
    let (vis, name, private) = (&function.vis, &function.sig.ident, private());
    let (text, turbofish, (generics, _, bounds)) =
        (text(name), turbofish(generics), generics.split_for_impl());
    let holes = inputs.iter().map(|_| quote!(#private::hole()));
    Some(quote! {
        /// The function as a value, to take its gradient or Laplacian, or for a reduction to combine with.
        #vis fn function #generics() -> ::tilefuse::Function<(#(#inputs,)*), #output> #bounds {
            let _ = #name #turbofish;
            #private::function(#text, || (), |__tilefuse_arguments| {
                Self::__staged #turbofish(
                    (#private::hole(), (#(#holes,)*)),
                    __tilefuse_arguments,
                )
            })
        }
    })
}
