//! The types and generics of a staged function.
//!
//! A staged function holds no borrows, only handles. So its lifetimes are all `'static`, which lets its closures
//! be stored and its types be named in the header of an `impl`.

use std::mem;

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::visit_mut::{self, VisitMut};
use syn::{
    Block, ExprPath, FnArg, GenericParam, Generics, Ident, Item, Label, Lifetime, PathArguments,
    ReceiverKind, ReturnType, Signature, Type, TypeParamBound, WherePredicate, parse_quote,
};

use crate::names::{generic_names, mentions, private, window};
use crate::{bounds, table};

/// What an `impl` block adds to the signatures in it.
#[derive(Default)]
pub(crate) struct Surroundings {
    pub(crate) generics: Generics,
    /// Each `type Name = ..`, which a staged function has to spell out.
    pub(crate) types: Vec<(Ident, Type)>,
    pub(crate) is_impl: bool,
    /// Whether `Table<T, D>` is known to be a type of the user's.
    pub(crate) has_own_table: bool,
}

pub(crate) struct StagedSignature {
    pub(crate) generics: Generics,
    /// The types of all parameters, `self` included.
    pub(crate) inputs: Vec<Type>,
    pub(crate) output: Type,
}

impl StagedSignature {
    pub(crate) fn new(signature: &Signature, surroundings: &Surroundings) -> Self {
        let mut rewriter = Rewriter::new(signature, surroundings);
        let input = |input: &FnArg| match input {
            FnArg::Typed(input) => (*input.ty).clone(),
            FnArg::Receiver(receiver) => match &receiver.kind {
                ReceiverKind::Reference(_, _, mutability) => parse_quote!(&#mutability Self),
                _ => parse_quote!(Self),
            },
        };
        let inputs = signature.inputs.iter().map(|each| rewriter.ty(&input(each))).collect();
        let output = match &signature.output {
            ReturnType::Default => parse_quote!(()),
            ReturnType::Type(_, ty) => rewriter.ty(ty),
        };
        let mut generics = Generics::default();
        for source in [&surroundings.generics, &signature.generics] {
            let is_kept =
                |parameter: &&GenericParam| !matches!(parameter, GenericParam::Lifetime(_));
            generics.params.extend(source.params.iter().filter(is_kept).cloned());
            let predicates = source.where_clause.iter().flat_map(|clause| &clause.predicates);
            let is_kept =
                |predicate: &&WherePredicate| matches!(predicate, WherePredicate::Type(_));
            generics.make_where_clause().predicates.extend(predicates.filter(is_kept).cloned());
        }
        rewriter.visit_generics_mut(&mut generics);
        bounds::add_staged_functions(&mut generics);
        Self { generics, inputs, output }
    }

    /// Turns each `impl Trait` among the parameters into a type parameter.
    pub(crate) fn name_anonymous_types(&mut self) {
        struct Namer<'a>(&'a mut Generics);

        impl VisitMut for Namer<'_> {
            fn visit_type_mut(&mut self, ty: &mut Type) {
                visit_mut::visit_type_mut(self, ty);
                if let Type::ImplTrait(anonymous) = ty {
                    let (name, bounds) =
                        (format_ident!("__Impl{}", self.0.params.len()), &anonymous.bounds);
                    self.0.params.push(parse_quote!(#name: #bounds));
                    *ty = parse_quote!(#name);
                }
            }
        }

        self.inputs.iter_mut().for_each(|ty| Namer(&mut self.generics).visit_type_mut(ty));
    }

    /// Whether the type of the result has no name.
    pub(crate) fn has_opaque_output(&self) -> bool {
        mentions(&self.output, "impl") > 0
    }
}

/// Generic parameters as the arguments of a path.
pub(crate) fn turbofish(generics: &Generics) -> TokenStream {
    let names = generic_names(generics);
    quote!(::<#(#names),*>)
}

/// The tuple of handles that stands for some arguments.
pub(crate) fn handles(types: &[Type]) -> TokenStream {
    let private = private();
    quote!((#(#private::Sym<#types>,)*))
}

/// Rewrites the types of a function for its staged function.
pub(crate) struct Rewriter<'a> {
    surroundings: &'a Surroundings,
    declared: Vec<Ident>,
    /// The generics that the header of a method's staged function must name outside any projection.
    constrained: Vec<String>,
    /// Whether an elided lifetime is one for the whole function, and not for each call of a closure.
    fills_elided: bool,
}

impl<'a> Rewriter<'a> {
    pub(crate) fn new(signature: &Signature, surroundings: &'a Surroundings) -> Self {
        let lifetimes = surroundings.generics.lifetimes().chain(signature.generics.lifetimes());
        let declared = lifetimes.map(|parameter| parameter.lifetime.ident.clone()).collect();
        let generics =
            generic_names(&surroundings.generics).chain(generic_names(&signature.generics));
        let constrained = generics.filter(|_| surroundings.is_impl).map(Ident::to_string).collect();
        Self { surroundings, declared, constrained, fills_elided: true }
    }

    pub(crate) fn ty(&mut self, ty: &Type) -> Type {
        let mut ty = ty.clone();
        self.visit_type_mut(&mut ty);
        ty
    }

    pub(crate) fn body(mut self, body: &Block) -> Block {
        let mut body = body.clone();
        self.fills_elided = false;
        self.visit_block_mut(&mut body);
        body
    }

    /// The type that a path starts with, if that is `Self::Name`.
    fn associated_type(&mut self, path: &syn::Path) -> Option<Type> {
        let mut names = path.segments.iter().map(|segment| &segment.ident);
        let name = names.next().filter(|&first| first == "Self").and(names.next())?;
        let (_, ty) = self.surroundings.types.iter().find(|(known, _)| known == name)?;
        Some(self.ty(ty))
    }

    fn keeping_elided(&mut self, visit: impl FnOnce(&mut Self)) {
        let before = mem::replace(&mut self.fills_elided, false);
        visit(self);
        self.fills_elided = before;
    }
}

impl VisitMut for Rewriter<'_> {
    fn visit_lifetime_mut(&mut self, lifetime: &mut Lifetime) {
        if self.declared.contains(&lifetime.ident) || (self.fills_elided && lifetime.ident == "_") {
            *lifetime = Lifetime::new("'static", lifetime.span());
        }
    }

    fn visit_type_mut(&mut self, ty: &mut Type) {
        // Users leave out the lifetime of a window or a table.
        let is_table = self.fills_elided
            && !self.surroundings.has_own_table
            && matches!(ty, Type::Path(_))
            && table::is_bare_table(ty);
        if is_table && self.constrained.iter().all(|name| mentions(ty, name) == 0) {
            visit_mut::visit_type_mut(self, ty);
            return *ty = table::unborrowed(ty);
        }
        if self.fills_elided
            && (is_table || window(ty).is_some())
            && let Type::Path(path) = ty
            && let Some(PathArguments::AngleBracketed(arguments)) =
                path.path.segments.last_mut().map(|last| &mut last.arguments)
            && arguments.args.len() == 2
        {
            arguments.args.insert(0, parse_quote!('static));
        }
        match ty {
            Type::Path(path) if path.qself.is_none() && path.path.segments.len() == 2 => {
                if let Some(spelled_out) = self.associated_type(&path.path) {
                    return *ty = spelled_out;
                }
            }
            Type::Reference(reference) if self.fills_elided => {
                reference.lifetime = Some(parse_quote!('static));
            }
            Type::FnPtr(_) => {
                return self.keeping_elided(|this| visit_mut::visit_type_mut(this, ty));
            }
            _ => {}
        }
        visit_mut::visit_type_mut(self, ty);
        if let Type::ImplTrait(anonymous) = ty {
            let mut bounds = mem::take(&mut anonymous.bounds).into_iter().collect::<Vec<_>>();
            bounds.retain(|bound| !matches!(bound, TypeParamBound::PreciseCapture(_)));
            anonymous.bounds.extend(bounds.iter().cloned().chain([parse_quote!('static)]));
            anonymous.bounds.extend(bounds::staged_functions(bounds.iter(), None));
            *ty = parse_quote!((#anonymous));
        }
    }

    fn visit_parenthesized_generic_arguments_mut(
        &mut self,
        arguments: &mut syn::ParenthesizedGenericArguments,
    ) {
        self.keeping_elided(|this| {
            visit_mut::visit_parenthesized_generic_arguments_mut(this, arguments);
        });
    }

    fn visit_expr_path_mut(&mut self, expression: &mut ExprPath) {
        visit_mut::visit_expr_path_mut(self, expression);
        if expression.qself.is_none()
            && expression.path.segments.len() == 3
            && let Some(ty) = self.associated_type(&expression.path)
        {
            let last = &expression.path.segments[2];
            *expression = parse_quote!(<#ty>::#last);
        }
    }

    // A label is no lifetime, and an inner item has generics of its own.
    fn visit_label_mut(&mut self, _: &mut Label) {}

    fn visit_expr_continue_mut(&mut self, _: &mut syn::ExprContinue) {}

    fn visit_expr_break_mut(&mut self, jump: &mut syn::ExprBreak) {
        jump.expr.iter_mut().for_each(|value| self.visit_expr_mut(value));
    }

    fn visit_item_mut(&mut self, _: &mut Item) {}
}
