//! Calls through a bound. Beside each bound that it knows, a staged function asks for the staged functions of its methods.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{
    FnArg, GenericArgument, Generics, ItemTrait, Path, PathArguments, TraitItem, Type,
    TypeParamBound, WherePredicate, parse_quote,
};

use crate::errors::Errors;
use crate::names::{hash, last_name, mentions, private, text};
use crate::signature::{StagedSignature, Surroundings, handles};
use crate::valid;

/// The method of a trait that an operator stands for.
pub(crate) fn operator_method(name: &str) -> Option<String> {
    let arithmetic = ["Add", "Sub", "Mul", "Div", "Rem", "BitAnd", "BitOr", "BitXor", "Shl", "Shr"];
    Some(match name {
        "PartialEq" => "eq".to_owned(),
        "PartialOrd" => "partial_cmp".to_owned(),
        "IndexMut" => "index_mut".to_owned(),
        "Neg" | "Not" | "Index" => name.to_lowercase(),
        _ if arithmetic.contains(&name) => name.to_lowercase(),
        _ => {
            name.strip_suffix("Assign").filter(|op| arithmetic.contains(op))?.to_lowercase()
                + "_assign"
        }
    })
}

/// The type on the right of an operator trait, where it is not `Self`.
pub(crate) fn right_operand(path: &Path) -> Option<Type> {
    if matches!(last_name(path).as_str(), "Neg" | "Not") {
        return Some(parse_quote!(()));
    }
    let PathArguments::AngleBracketed(arguments) = &path.segments.last()?.arguments else {
        return None;
    };
    match arguments.args.first()? {
        GenericArgument::Type(ty) => Some(ty.clone()),
        _ => None,
    }
}

/// What a staged function needs of the type `bounded`, which has `bounds`. An `impl Trait` has no name.
pub(crate) fn staged_functions<'a>(
    bounds: impl Iterator<Item = &'a TypeParamBound>,
    bounded: Option<&Type>,
) -> Vec<TypeParamBound> {
    let private = private();
    let mut staged_functions = Vec::new();
    for bound in bounds {
        let TypeParamBound::Trait(bound) = bound else { continue };
        let name = last_name(&bound.path);
        if matches!(name.as_str(), "Iterator" | "DoubleEndedIterator" | "ExactSizeIterator") {
            staged_functions.push(parse_quote!(#private::KernelIterator));
        }
        if let (Some(method), Some(bounded), None) =
            (operator_method(&name), bounded, &bound.lifetimes)
        {
            let right = right_operand(&bound.path).unwrap_or_else(|| bounded.clone());
            if matches!(method.as_str(), "eq" | "partial_cmp" | "index" | "index_mut") {
                staged_functions.push(parse_quote!(#private::Peel<Peeled = #bounded>));
            }
            let implied = (method == "partial_cmp").then(|| "eq".to_owned());
            for name in [method].into_iter().chain(implied).map(|method| hash(&method)) {
                staged_functions.push(parse_quote!(#private::Operator<#name, #right>));
            }
        }
    }
    staged_functions
}

/// Adds to the generics of a function what its staged function needs.
pub(crate) fn add_staged_functions(generics: &mut Generics) {
    let mut added: Vec<WherePredicate> = Vec::new();
    for parameter in generics.type_params() {
        let name = &parameter.ident;
        let staged_functions =
            staged_functions(parameter.bounds.iter(), Some(&parse_quote!(#name)));
        added.push(parse_quote!(#name: 'static #(+ #staged_functions)*));
    }
    for predicate in &generics.make_where_clause().predicates {
        if let WherePredicate::Type(predicate) = predicate
            && predicate.lifetimes.is_none()
        {
            let ty = &predicate.bounded_ty;
            let staged_functions = staged_functions(predicate.bounds.iter(), Some(ty));
            added.push(parse_quote!(#ty: #(#staged_functions)+*));
        }
    }
    generics.make_where_clause().predicates.extend(added);
}

/// `#[device] trait`: the staged functions of its methods become supertraits.
pub(crate) fn expand_trait(mut definition: ItemTrait, mut errors: Errors) -> TokenStream {
    let private = private();
    let mut supertraits: Vec<TypeParamBound> =
        vec![parse_quote!(::core::marker::Sized), parse_quote!(#private::Peel<Peeled = Self>)];
    let (name, (_, arguments, _)) = (&definition.ident, definition.generics.split_for_impl());
    let mut surroundings = Surroundings::default();
    for item in &definition.items {
        if let TraitItem::Type(item) = item {
            let ty = &item.ident;
            surroundings.types.push((ty.clone(), parse_quote!(<Self as #name #arguments>::#ty)));
        }
    }
    for item in &definition.items {
        let TraitItem::Fn(function) = item else { continue };
        let signature = &function.sig;
        valid::signature(signature, &mut errors);
        if function.default.is_some() {
            let message =
                "a `#[device]` trait cannot provide a method; write a generic `#[device]` function";
            errors.at(&signature.ident, message);
        }
        let generics = &signature.generics;
        if generics.params.len() > generics.lifetimes().count() || mentions(signature, "impl") > 0 {
            let message =
                "a method of a `#[device]` trait cannot be generic; make the trait generic";
            errors.at(&signature.ident, message);
        }
        let StagedSignature { inputs, output, .. } = StagedSignature::new(signature, &surroundings);
        let (name, all) = (hash(&text(&signature.ident)), handles(&inputs));
        supertraits.push(parse_quote!(#private::Associated<(), #name, #all, #output>));
        if let Some(FnArg::Receiver(_)) = signature.inputs.first() {
            let rest = handles(&inputs[1..]);
            supertraits.push(parse_quote!(#private::Method<(), #name, #rest, #output>));
        }
    }
    let errors = errors.into_tokens();
    if errors.is_empty() {
        definition.colon_token.get_or_insert_default();
        definition.supertraits.extend(supertraits.into_iter().chain([parse_quote!('static)]));
    }
    quote!(#definition #errors)
}
