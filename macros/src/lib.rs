//! The macros of [tilefuse](https://docs.rs/tilefuse). Use them through that crate.
//!
//! Each attribute leaves the user's tokens as they are, and adds a *staged function* that records the function
//! when it is run. `valid` checks a signature, `signature` and `stage` write the staged function, and
//! `function`, `methods`, `bounds` and `structure` put it where a call will find it.

mod bounds;
mod element;
mod elementwise;
mod errors;
mod function;
mod integrand;
mod kernel;
mod methods;
mod names;
mod pairwise;
mod signature;
mod stage;
mod stencil;
mod structure;
mod table;
mod valid;

use proc_macro::TokenStream;
use quote::quote;
use syn::Item;

use crate::errors::Errors;
use crate::kernel::Over;

/// Makes a function of a target, a source and any further arguments an all-pairs kernel.
///
/// The function stays an ordinary function, and other kernels can call it. Beside it comes a type of
/// the same name, whose `over` takes the same arguments in order: an array of targets, an array of
/// sources, then a value for each further parameter, or an array for each `&[T]` or `Table`.
#[proc_macro_attribute]
pub fn pairwise(arguments: TokenStream, item: TokenStream) -> TokenStream {
    kernel_attribute("pairwise", arguments, item, pairwise::over)
}

/// Makes a function a kernel that gives one result for each item of its arguments.
///
/// The function stays an ordinary function, and other kernels can call it. Beside it comes a type of
/// the same name, whose `over` takes the same arguments in order: for each, a value, an array or a
/// view, for a `&[T]` a table or rows, and for a `Table` an array.
#[proc_macro_attribute]
pub fn elementwise(arguments: TokenStream, item: TokenStream) -> TokenStream {
    kernel_attribute("elementwise", arguments, item, elementwise::over)
}

/// Makes a function of one or more `Window`s a stencil: it gives a cell's new value from those around it.
///
/// The function stays an ordinary function, and other stencils can call it. Beside it comes a type of
/// the same name, whose `over` takes the same arguments in order: for a window an array or a view,
/// for a `&[T]` a table or rows, for a `Table` an array, and for any other a value, an array or a view.
#[proc_macro_attribute]
pub fn stencil(arguments: TokenStream, item: TokenStream) -> TokenStream {
    kernel_attribute("stencil", arguments, item, stencil::over)
}

/// Makes a function an integrand: it is integrated over its first parameter, a float or an array of them.
///
/// The function stays an ordinary function, and other kernels can call it. Beside it comes a type of
/// the same name, whose `over` takes the lower and the upper limit, then the later arguments in
/// order: for each, a value, an array or a view, for a `&[T]` a table or rows, and for a `Table` an array.
#[proc_macro_attribute]
pub fn integrand(arguments: TokenStream, item: TokenStream) -> TokenStream {
    kernel_attribute("integrand", arguments, item, integrand::over)
}

/// Lets kernels use a function, an `impl` block, a trait or a struct, from any crate.
///
/// On a trait, it lets kernels call the trait's methods through a bound. On a struct, above its
/// `#[derive]`, it lets them use a derived `==`, or a struct that is not an element.
#[proc_macro_attribute]
pub fn device(arguments: TokenStream, item: TokenStream) -> TokenStream {
    if let Ok(Item::Trait(definition)) = syn::parse(item.clone()) {
        return bounds::expand_trait(definition, without_arguments("device", arguments)).into();
    }
    attribute("device", arguments, item, |item, errors| match item {
        Item::Fn(function) => function::expand(function, quote!(#[doc(hidden)]), errors),
        Item::Impl(block) => methods::expand(block, errors),
        Item::Struct(definition) => structure::expand(definition),
        Item::Enum(_) => errors.refuse_attribute(
            "an enum needs no `#[device]`; if it has no fields, add `#[derive(Element)]`",
        ),
        _ => errors
            .refuse_attribute("`#[device]` goes on a function, an `impl`, a trait or a struct"),
    })
}

/// Makes a struct or a fieldless enum a value that arrays hold and kernels compute with.
///
/// The type must be `Copy`, and each of its fields an element.
///
/// `#[position]` marks each field that is a point of the item in space, for `within`, `periodic` and
/// `tree`. `#[strength]` marks a field that kernels are meant to be linear in: `tree` logs a warning
/// if that does not hold, since it is then slower. `#[radius]` marks how far the item reaches, for
/// `within_radii`.
#[proc_macro_derive(Element, attributes(position, radius, strength, __component))]
pub fn element(item: TokenStream) -> TokenStream {
    let input = syn::parse_macro_input!(item as syn::DeriveInput);
    let mut errors = Errors::default();
    let mut output = element::expand(&input, &mut errors);
    output.extend(errors.into_tokens());
    output.into()
}

/// Gives the staged functions of an `impl` block alone, for methods that another crate defines.
#[doc(hidden)]
#[proc_macro_attribute]
pub fn staged_only(_: TokenStream, item: TokenStream) -> TokenStream {
    let mut errors = Errors::default();
    let mut output = methods::expand(&syn::parse_macro_input!(item), &mut errors);
    output.extend(errors.into_tokens());
    output.into()
}

/// The attribute of a pattern, whose launcher `over` writes.
fn kernel_attribute(
    name: &str,
    arguments: TokenStream,
    item: TokenStream,
    over: Over,
) -> TokenStream {
    attribute(name, arguments, item, |item, errors| match item {
        Item::Fn(function) => kernel::expand(function, over, errors),
        _ => errors.refuse_attribute(&format!("`#[{name}]` goes on a function")),
    })
}

/// The item, then what `expand` adds, then the errors.
fn attribute(
    name: &str,
    arguments: TokenStream,
    item: TokenStream,
    expand: impl FnOnce(&Item, &mut Errors) -> proc_macro2::TokenStream,
) -> TokenStream {
    let mut errors = without_arguments(name, arguments);
    // Printing the parsed item would lose the grouping of `macro_rules!` fragments.
    let mut output = item.clone();
    // rustc reports an item that does not parse.
    if let Ok(parsed) = syn::parse(item) {
        output.extend(TokenStream::from(expand(&parsed, &mut errors)));
    }
    output.extend(TokenStream::from(errors.into_tokens()));
    output
}

/// The errors so far of an attribute, which must have no `arguments`.
fn without_arguments(name: &str, arguments: TokenStream) -> Errors {
    let mut errors = Errors::default();
    if !arguments.is_empty() {
        let arguments = proc_macro2::TokenStream::from(arguments);
        errors.at(arguments, format!("`#[{name}]` takes no arguments"));
    }
    errors
}
