//! What the kernels of every pattern share: their parameters, and the `Kernel` that traces them.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::{FnArg, Generics, Ident, ItemFn, Pat, Type};

use crate::errors::Errors;
use crate::names::{private, silence, text, ungrouped, window};
use crate::signature::{StagedSignature, Surroundings, turbofish};
use crate::{function, table, valid};

/// The signature of a kernel.
pub(crate) struct Kernel {
    pub(crate) generics: Generics,
    pub(crate) parameters: Vec<Parameter>,
    pub(crate) output: Type,
}

pub(crate) struct Parameter {
    /// The user's name, or a made-up one for a pattern.
    pub(crate) name: Ident,
    /// The type of the value, or of a slice's items.
    pub(crate) element: Type,
    pub(crate) form: Form,
}

/// How the type of a parameter is written.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Form {
    Value,
    /// `&[T]`.
    Slice,
    /// `Table<T, D>`.
    Table,
}

impl Parameter {
    /// The trait of what `over` takes for it.
    pub(crate) fn bound(&self) -> TokenStream {
        let name = match self.form {
            Form::Value => quote!(Argument),
            Form::Slice => quote!(SliceArgument),
            Form::Table => quote!(TableArgument),
        };
        let element = &self.element;
        quote!(::tilefuse::#name<'data, #element>)
    }

    /// What `over` was given for it, as the library takes that.
    pub(crate) fn argument(&self) -> TokenStream {
        let (Self { name, element, form }, private) = (self, private());
        let convert = match form {
            Form::Value => quote!(argument),
            Form::Slice => quote!(slices),
            Form::Table => quote!(shaped_table),
        };
        quote!(#private::#convert::<#element>(#name))
    }

    /// The same, keeping any right to write.
    pub(crate) fn operand(&self) -> TokenStream {
        let (Self { name, element, form }, private) = (self, private());
        match form {
            Form::Value => quote!(#private::first::<#element>(#name)),
            Form::Slice => quote!(::core::convert::Into::into(#private::slices::<#element>(#name))),
            Form::Table => quote!(#private::first_table::<#element>(#name)),
        }
    }
}

/// Writes a pattern's own launcher, which calls `__kernel`.
pub(crate) type Over = fn(&ItemFn, &Kernel, &mut Errors) -> TokenStream;

/// The companion of a kernel.
pub(crate) fn expand(function: &ItemFn, over: Over, errors: &mut Errors) -> TokenStream {
    let ItemFn { vis, sig, .. } = function;
    let name = &sig.ident;
    let docs = format!("Runs the kernel [`{name}()`] over arrays: see [`{name}::over`].");
    let companion = function::expand(function, quote!(#[doc = #docs]), errors);
    if companion.is_empty() {
        return companion;
    }
    let is_sound = Errors::default().unless_any(|errors| valid::signature(sig, errors)).is_some();
    let launcher = errors.unless_any(|errors| valid::kernel(sig, errors)).filter(|()| is_sound);
    let launcher = launcher.and_then(|()| {
        let kernel = Kernel::new(function);
        let over = errors.unless_any(|errors| over(function, &kernel, errors))?;
        let describe = kernel.describe(function);
        Some(quote!(#over #describe))
    });
    // rustc says nothing more of a value whose type is an error.
    let launcher = launcher.unwrap_or_else(|| {
        let (parameters, error) =
            (sig.inputs.iter().map(|_| quote!(_: impl Sized)), errors.take_last());
        quote!(#[allow(warnings)] #vis fn over(#(#parameters),*) -> [(); #error] { loop {} })
    });
    quote! {
        #companion

        #[allow(non_snake_case, unreachable_pub)]
        #[allow(clippy::all, clippy::pedantic, clippy::nursery, clippy::restriction)]
        impl #name { #launcher }
    }
}

impl Kernel {
    fn new(function: &ItemFn) -> Self {
        let StagedSignature { generics, inputs, output } =
            StagedSignature::new(&function.sig, &Surroundings::default());
        let parameter = |(position, (input, ty)): (usize, (&FnArg, Type))| {
            let FnArg::Typed(input) = input else { return None };
            let name =
                simple_name(&input.pat).unwrap_or_else(|| format_ident!("argument_{position}"));
            let (element, form) = match slice_items(&ty) {
                Some(item) => (item, Form::Slice),
                None if table::is_table(referent(&input.ty)) => (referent(&ty), Form::Table),
                None => (referent(&ty), Form::Value),
            };
            Some(Parameter { name, element: element.clone(), form })
        };
        let parameters =
            function.sig.inputs.iter().zip(inputs).enumerate().filter_map(parameter).collect();
        Self { generics, parameters, output }
    }

    /// The kernel's generic parameters as the arguments of a path.
    pub(crate) fn turbofish(&self) -> TokenStream {
        turbofish(&self.generics)
    }

    /// The function `__kernel`.
    fn describe(&self, function: &ItemFn) -> TokenStream {
        let (private, silence) = (private(), silence());
        let (vis, name, output) = (&function.vis, text(&function.sig.ident), &self.output);
        let ((generics, _, bounds), turbofish) = (self.generics.split_for_impl(), self.turbofish());
        let parameters = self.parameters.iter().map(|Parameter { name, element, form }| {
            let name = text(name);
            match (form, window(element)) {
                (Form::Slice, _) => quote!(#private::Parameter::table::<#element>(#name)),
                (Form::Table, _) => {
                    quote!(<#element as #private::TableParameter>::__parameter(#name))
                }
                (_, Some((item, rank))) => {
                    quote!(#private::Parameter::window::<#item, #rank>(#name))
                }
                _ => describe_value(&name, element),
            }
        });
        let function = &function.sig.ident;
        let holes = self.parameters.iter().map(|_| quote!(#private::hole()));
        quote! {
            #[doc(hidden)]
            #silence
            #vis fn __kernel #generics() -> #private::Kernel #bounds {
                // Using the kernel is using the function.
                let _ = #function #turbofish;
                #private::Kernel::new::<#output, _>(
                    #name,
                    || (),
                    || ::std::vec![#(#parameters),*],
                    |__tilefuse_arguments| {
                        Self::__staged #turbofish((#private::hole(), (#(#holes,)*)), __tilefuse_arguments)
                    },
                )
            }
        }
    }
}

/// The run-time description of a parameter that is an element, or a tuple that holds slices.
fn describe_value(name: &str, ty: &Type) -> TokenStream {
    let private = private();
    match (ungrouped(ty), slice_items(ty)) {
        (_, Some(item)) => quote!(#private::Parameter::table::<#item>(#name)),
        (Type::Tuple(tuple), _) if holds_slice(ty) => {
            let members = tuple.elems.iter().enumerate();
            let members = members.map(|(k, member)| describe_value(&k.to_string(), member));
            quote!(#private::Parameter::tuple(#name, ::std::vec![#(#members),*]))
        }
        _ => quote!(#private::Parameter::value::<#ty>(#name)),
    }
}

/// The `T` of a `T` or a `&T`.
fn referent(ty: &Type) -> &Type {
    match ungrouped(ty) {
        Type::Reference(reference) => ungrouped(&reference.elem),
        other => other,
    }
}

/// The `T` of a `&[T]`.
fn slice_items(ty: &Type) -> Option<&Type> {
    let Type::Reference(reference) = ungrouped(ty) else { return None };
    let Type::Slice(slice) = ungrouped(&reference.elem) else { return None };
    reference.mutability.is_none().then_some(&slice.elem)
}

fn holds_slice(ty: &Type) -> bool {
    match ungrouped(ty) {
        Type::Tuple(tuple) => tuple.elems.iter().any(holds_slice),
        _ => slice_items(ty).is_some(),
    }
}

fn simple_name(pattern: &Pat) -> Option<Ident> {
    match pattern {
        Pat::Ident(binding) => Some(binding.ident.clone()),
        Pat::Reference(reference) => simple_name(&reference.pat),
        _ => None,
    }
}
