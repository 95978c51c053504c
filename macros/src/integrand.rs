//! `#[integrand]`.

use proc_macro2::TokenStream;
use quote::{format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{GenericArgument, Ident, ItemFn, PathArguments, Type};

use crate::errors::Errors;
use crate::kernel::{Form, Kernel, Parameter};
use crate::names::{private, text, ungrouped, window};

pub(crate) fn over(function: &ItemFn, kernel: &Kernel, errors: &mut Errors) -> TokenStream {
    let [first, later @ ..] = &kernel.parameters[..] else {
        errors.at(&function.sig.ident, "an integrand takes its variable first, such as `x: f64`");
        return TokenStream::new();
    };
    if first.form == Form::Slice {
        let message = "an integrand's variable has a fixed number of axes; use an array, `[T; D]`";
        errors.at(&function.sig.inputs[0], message);
    }
    for (parameter, input) in kernel.parameters.iter().zip(&function.sig.inputs) {
        if window(&parameter.element).is_some() {
            errors.at(input, "only a `#[stencil]` takes a window; use a table, `&[T]`");
        }
    }

    let (private, vis) = (private(), &function.vis);
    let (generics, bounds) = (kernel.generics.params.iter(), &kernel.generics.where_clause);
    let (point, output, turbofish) = (&first.element, &kernel.output, kernel.turbofish());
    let [lower, upper] = ["lower", "upper"].map(|name| unused_name(name, later));
    let names = later.iter().map(|each| &each.name);
    let later_bounds = later.iter().map(Parameter::bound);
    let later = later.iter().map(Parameter::argument);
    let integral = quote_spanned!(point.span()=> ::tilefuse::__private::integral::<#point, _>);
    // The user's own type of that name would be taken for its parameter.
    let check = estimated(output).map(|value| {
        quote_spanned!(output.span()=> let _ = |estimate: #output| -> ::tilefuse::Estimate<#value> { estimate };)
    });
    let output = estimated(output).unwrap_or(output);
    quote! {
        /// Integrates the function over its first parameter, between two limits. The other
        /// arguments are the function's own, in order.
        #vis fn over<'data, #(#generics),*>(
            #lower: impl ::tilefuse::Argument<'data, #point>,
            #upper: impl ::tilefuse::Argument<'data, #point>,
            #(#names: impl #later_bounds),*
        ) -> ::tilefuse::Integral<'data, #point, #output> #bounds {
            #check
            #integral(
                Self::__kernel #turbofish(),
                ::std::vec![
                    #private::argument::<#point>(#lower),
                    #private::argument::<#point>(#upper),
                    #(#later),*
                ],
            )
        }
    }
}

/// The `V` of an `Estimate<V>`.
fn estimated(ty: &Type) -> Option<&Type> {
    let Type::Path(path) = ungrouped(ty) else { return None };
    let last = path.path.segments.last().filter(|last| last.ident == "Estimate")?;
    let PathArguments::AngleBracketed(arguments) = &last.arguments else { return None };
    match arguments.args.first()? {
        GenericArgument::Type(value) => Some(value),
        _ => None,
    }
}

/// `name`, changed until none of `parameters` has it.
fn unused_name(name: &str, parameters: &[Parameter]) -> Ident {
    match parameters.iter().any(|parameter| text(&parameter.name) == name) {
        true => unused_name(&format!("{name}_limit"), parameters),
        false => format_ident!("{name}"),
    }
}
