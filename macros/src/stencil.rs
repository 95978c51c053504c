//! `#[stencil]`.

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote};
use syn::{Expr, ExprLit, GenericArgument, ItemFn, Lit, Type};

use crate::errors::Errors;
use crate::kernel::{Form, Kernel, Parameter};
use crate::names::{private, window};

pub(crate) fn over(function: &ItemFn, kernel: &Kernel, errors: &mut Errors) -> TokenStream {
    let windows = kernel.parameters.iter().filter_map(|parameter| window(&parameter.element));
    let Some((item, _)) = windows.clone().next() else {
        errors.at(
            &function.sig.ident,
            "a stencil takes at least one `Window<T, D>`; with none, use `#[elementwise]`",
        );
        return TokenStream::new();
    };
    check_ranks(windows.map(|(_, rank)| rank), errors);

    let (private, vis) = (private(), &function.vis);
    let (generics, bounds) = (kernel.generics.params.iter(), &kernel.generics.where_clause);
    let (output, turbofish) = (&kernel.output, kernel.turbofish());
    let (mut declared, mut bound, mut named) = (Vec::new(), Vec::new(), Vec::new());
    let mut boundary = item.to_token_stream();
    for (position, parameter) in kernel.parameters.iter().enumerate() {
        let Parameter { name, element, form } = parameter;
        if *form != Form::Value {
            let (argument, slices, table) =
                (parameter.bound(), parameter.argument(), parameter.operand());
            declared.push(quote!(#name: impl #argument));
            bound.push(match form {
                Form::Slice => quote!(::core::convert::Into::into(#slices)),
                _ => quote!(#private::cells::<#element>(#table)),
            });
            continue;
        }
        let held = window(element).map(|(item, _)| item);
        let element = held.unwrap_or(element);
        let argument = quote!(::tilefuse::Argument<'data, #element>);
        bound.push(quote!(#private::cells::<#element>(#private::first::<#element>(#name))));
        // If such a window is stepped, the boundary takes its type. That needs a name for the
        // argument's type, which a generic kernel's turbofish would then have to list.
        let may_lead = held.is_some_and(|held| is_alike(held, output) && !is_alike(held, item));
        if !may_lead || !kernel.generics.params.is_empty() {
            declared.push(quote!(#name: impl #argument));
            continue;
        }
        let ty = format_ident!("__Argument{position}");
        declared.push(quote!(#name: #ty));
        named.push(quote!(#ty: #argument));
        boundary = quote!(#ty::IfStepped<#element, #boundary>);
    }
    quote! {
        /// Takes the function over every cell of a grid. The arguments are the function's own, in
        /// order, with an array or a view for each window.
        #vis fn over<'data, #(#generics,)* #(#named),*>(#(#declared),*)
            -> ::tilefuse::Stencil<'data, #boundary, #output> #bounds
        {
            #private::stencil(Self::__kernel #turbofish(), ::std::vec![#(#bound),*])
        }
    }
}

fn is_alike(a: &Type, b: &Type) -> bool {
    a.to_token_stream().to_string() == b.to_token_stream().to_string()
}

/// Checks the ranks that are written as numbers. A call checks the others.
fn check_ranks<'a>(ranks: impl Iterator<Item = &'a GenericArgument>, errors: &mut Errors) {
    let mut first = None;
    for written in ranks {
        let GenericArgument::Const(Expr::Lit(ExprLit { lit: Lit::Int(number), .. })) = written
        else {
            continue;
        };
        let Ok(rank @ 1..=3) = number.base10_parse::<usize>() else {
            errors.at(written, "a window has 1, 2 or 3 axes");
            continue;
        };
        let first = *first.get_or_insert(rank);
        if rank != first {
            let message = format!(
                "all windows of a stencil look at one grid, so this needs the rank {first} too"
            );
            errors.at(written, message);
        }
    }
}
