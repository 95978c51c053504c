//! The staged functions of an `impl` block: for each function, an impl of the trait through which calls find it.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{ImplItem, ImplItemFn, ItemImpl, ReceiverKind, Type, parse_quote};

use crate::bounds::{operator_method, right_operand};
use crate::errors::Errors;
use crate::names::{
    conditions, hash, is_primitive, last_name, private, silence, text, tracks_caller, ungrouped,
};
use crate::signature::{Rewriter, StagedSignature, Surroundings, handles};
use crate::{stage, table, valid};

pub(crate) fn expand(block: &ItemImpl, errors: &mut Errors) -> TokenStream {
    let mut surroundings = Surroundings {
        generics: block.generics.clone(),
        types: Vec::new(),
        is_impl: true,
        has_own_table: table::is_own_in(block),
    };
    let implemented = block.trait_.as_ref().map(|(path, _)| path);
    if let Some(path) = implemented.filter(|path| last_name(path) == "IndexMut") {
        let index = right_operand(path);
        let output = parse_quote!(<Self as ::core::ops::Index<#index>>::Output);
        surroundings.types.push((parse_quote!(Output), output));
    }
    for item in &block.items {
        match item {
            ImplItem::Type(item) => surroundings.types.push((item.ident.clone(), item.ty.clone())),
            ImplItem::Macro(item) => errors.at(
                &item.mac.path,
                "`#[device]` cannot see into this macro; have the macro write the whole `impl`",
            ),
            _ => {}
        }
    }
    if let Some(path) =
        implemented.filter(|path| matches!(&*last_name(path), "Drop" | "Deref" | "DerefMut"))
    {
        errors.at(path, "a kernel never calls this trait; write a method, and call it by name");
        return TokenStream::new();
    }
    let needs_tag = implemented.is_some() && looks_foreign(&block.self_ty);
    let tag = if needs_tag { quote!(__TilefuseTag) } else { quote!(()) };
    let mut staged_functions = TokenStream::new();
    for item in &block.items {
        if let ImplItem::Fn(function) = item {
            staged_functions.extend(staged(block, function, &surroundings, &tag, errors));
        }
    }
    let (silence, tag) = (silence(), needs_tag.then(|| quote!(pub struct #tag;)));
    quote! {
        #silence
        const _: () = { #tag #staged_functions };
    }
}

/// Whether a type is one of std's or of tilefuse's, going by its name.
fn looks_foreign(ty: &Type) -> bool {
    let Type::Path(path) = ungrouped(ty) else { return true };
    let name = last_name(&path.path);
    is_primitive(&name) || ["Vec2", "Vec3", "Vec4", "Complex", "Option"].contains(&name.as_str())
}

/// The staged function of one `function` of a `block`.
fn staged(
    block: &ItemImpl,
    function: &ImplItemFn,
    surroundings: &Surroundings,
    tag: &TokenStream,
    errors: &mut Errors,
) -> Option<TokenStream> {
    let ImplItemFn { attrs, sig, block: body, .. } = function;
    let implemented = block.trait_.as_ref().map(|(path, _)| path);
    let operator = implemented.and_then(|path| operator_method(&last_name(path)));
    errors.unless_any(|errors| {
        valid::signature(sig, errors);
        valid::method(sig, errors);
        if let Some(operator) = operator.as_ref().filter(|&name| sig.ident != name) {
            errors.at(&sig.ident, format!("a kernel derives this from `{operator}`; remove it"));
        }
    })?;

    let private = private();
    let mut signature = StagedSignature::new(sig, surroundings);
    signature.name_anonymous_types();
    let is_index = operator.as_ref().is_some_and(|operator| operator.starts_with("index"));
    // `Index` gives its impls `#[track_caller]`.
    let tracks_caller = is_index || tracks_caller(attrs);
    let body = stage::function(sig, body, &signature, surroundings, tracks_caller, errors);
    let StagedSignature { generics, inputs, output } = &signature;
    let (generics, _, bounds) = generics.split_for_impl();
    let mut rewriter = Rewriter::new(sig, surroundings);
    let (this, name) = (rewriter.ty(&block.self_ty), hash(&text(&sig.ident)));
    let conditions = conditions(attrs);
    let header = |implemented| {
        quote! {
            #conditions
            #[diagnostic::do_not_recommend]
            impl #generics #private::#implemented for #this #bounds
        }
    };
    let all = handles(inputs);
    let holes = inputs.iter().map(|_| quote!(#private::hole()));
    let body = quote!(let __tilefuse_types: #all = (#(#holes,)*); #body);
    let mutates =
        sig.receiver().map(|this| matches!(this.kind, ReceiverKind::Reference(_, _, Some(_))));

    if let Some(path) = implemented.filter(|_| operator.is_some()) {
        let right = right_operand(path).map_or(parse_quote!(Self), |ty| rewriter.ty(&ty));
        let header = header(quote!(Operator<#name, #right>));
        let operands = match mutates {
            Some(true) => quote!(&#private::with_first_borrowed(__tilefuse_arguments)),
            _ => quote!(__tilefuse_arguments),
        };
        let finish = is_index.then(|| quote!(#private::indexed));
        return Some(quote! {
            #header {
                fn __operator(__tilefuse_arguments: &[#private::Raw]) -> #private::Raw {
                    let __tilefuse_arguments = #operands;
                    #finish({ #body })
                }
            }
        });
    }

    let associated = quote!(Associated<#tag, #name, #all, #output>);
    let method = mutates.map(|mutates| {
        let rest = handles(&inputs[1..]);
        let header = header(quote!(Method<#tag, #name, #rest, #output>));
        let arguments = if mutates { quote!(by_mut) } else { quote!(by_value) };
        quote! {
            #header {
                fn __method(__tilefuse_call: #private::Call<'_>) -> #private::Raw {
                    <Self as #private::#associated>::__function(&__tilefuse_call.#arguments())
                }
            }
        }
    });
    let header = header(associated);
    Some(quote! {
        #header {
            fn __function(__tilefuse_arguments: &[#private::Raw]) -> #private::Raw { #body }
        }
        #method
    })
}
