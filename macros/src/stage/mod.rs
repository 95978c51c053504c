//! Writes the body of a staged function.
//!
//! Each expression becomes statements that leave its handle in a temporary. Temporaries carry the
//! user's spans, so that errors and panics point at the user's tokens. In all of it `__tilefuse` is
//! `tilefuse::__private`, whose functions say what each step means.

mod call;
mod closure;
mod control;
mod expression;
mod macros;
mod pattern;
mod statement;

use std::mem;

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Block, FnArg, Ident, Path, Signature, Type};

use crate::errors::Errors;
use crate::names::{private, ungrouped};
use crate::signature::{Rewriter, StagedSignature, Surroundings};

/// The body of a staged function. It reads `__tilefuse_arguments`, and their types in `__tilefuse_types`.
pub(crate) fn function(
    signature: &Signature,
    body: &Block,
    staged: &StagedSignature,
    surroundings: &Surroundings,
    tracks_caller: bool,
    errors: &mut Errors,
) -> TokenStream {
    let private = private();
    let body = Rewriter::new(signature, surroundings).body(body);
    let is_generic = staged.generics.type_params().next().is_some();
    let mut stager = Stager { is_generic, ..Stager::default() };
    let named = Some(&staged.output).filter(|_| !staged.has_opaque_output());
    let output = named.map_or(quote!(_), ToTokens::to_token_stream);
    let coerces = matches!(ungrouped(&staged.output), Type::Reference(_));
    let (span, hole) = (body.brace_token.span.close(), quote!(__tilefuse::hole::<#output>()));
    let staged = stager.body(span, hole, coerces, tracks_caller, |stager| {
        signature.inputs.iter().enumerate().for_each(|(k, input)| stager.parameter(k, input));
        stager.block_as(&body, named)
    });
    if errors.adopt(stager.errors) {
        return quote!(#private::Raw::NOTHING);
    }
    quote!(use #private::{self as __tilefuse, TypeOf as _}; #staged)
}

#[derive(Default)]
struct Stager {
    errors: Errors,
    /// Whether the function has type parameters.
    is_generic: bool,
    /// The statements so far of the innermost block of the staged function.
    statements: TokenStream,
    temporaries: usize,
    /// The variables in scope, the innermost last.
    locals: Vec<Local>,
    /// The loops and labelled blocks around, the innermost last.
    targets: Vec<control::Target>,
    /// The label to which `return` goes, and whether a value may need coercing to its type.
    returns: Option<(Ident, bool)>,
    /// The closures around, the innermost last.
    captures: Vec<closure::Captures>,
    /// Whether rustc knows that control cannot be here. A block that ends so can have any type.
    diverged: bool,
}

#[derive(Clone)]
struct Local {
    name: Ident,
    /// Whether it can be assigned to.
    is_variable: bool,
}

impl Stager {
    fn temporary(&mut self, span: Span) -> Ident {
        self.temporaries += 1;
        Ident::new(&format!("__tilefuse_{}", self.temporaries), span)
    }

    fn emit(&mut self, statement: TokenStream) {
        self.statements.extend(statement);
    }

    /// A temporary that holds `value`.
    fn define(&mut self, span: Span, value: TokenStream) -> Ident {
        let name = self.temporary(span);
        self.emit(quote_spanned!(span=> let #name = #value;));
        name
    }

    /// The same handle, for an error about it to point at `span`.
    fn shown_at(&mut self, span: Span, handle: Ident) -> Ident {
        self.define(span, handle.into_token_stream())
    }

    fn hole(&mut self, span: Span) -> Ident {
        self.define(span, quote_spanned!(span=> __tilefuse::hole()))
    }

    /// Has rustc type `code`, which never runs.
    fn witness(&mut self, span: Span, code: TokenStream) {
        self.emit(quote_spanned!(span=> if false { loop {}; #code }));
    }

    /// `handle`, with the type of the handle `witness`.
    fn unified(&mut self, span: Span, witness: TokenStream, handle: TokenStream) -> Ident {
        self.define(span, quote_spanned!(span=> if false { loop {}; #witness } else { #handle }))
    }

    /// The untyped handle `raw`, with the type of the handle `witness`.
    fn witnessed(&mut self, span: Span, witness: TokenStream, raw: TokenStream) -> Ident {
        self.unified(span, witness, quote_spanned!(span=> __tilefuse::Sym::new(#raw)))
    }

    /// The untyped handle `raw`, with the type of the expression `value`.
    fn typed(&mut self, span: Span, value: TokenStream, raw: TokenStream) -> Ident {
        self.witnessed(span, quote_spanned!(span=> __tilefuse::typed(#value)), raw)
    }

    /// The value of an expression that control never leaves.
    fn never(&mut self, span: Span) -> Ident {
        self.diverged = true;
        let witness = quote_spanned!(span=> __tilefuse::typed(loop {}));
        self.define(
            span,
            quote_spanned!(span=> if false { #witness } else { __tilefuse::unreachable() }),
        )
    }

    fn unit(&mut self, span: Span) -> Ident {
        self.define(span, quote_spanned!(span=> __tilefuse::unit()))
    }

    /// Reports what a kernel cannot have.
    fn refuse(&mut self, tokens: impl ToTokens, message: &str) -> Ident {
        self.errors.at(tokens, message);
        self.temporary(Span::call_site())
    }

    /// The statements that `stage` emits, then the tokens that it gives. Its variables end there.
    fn scope<T: ToTokens>(&mut self, stage: impl FnOnce(&mut Self) -> T) -> TokenStream {
        let (outer, locals) = (mem::take(&mut self.statements), self.locals.len());
        let tail = stage(self);
        self.locals.truncate(locals);
        let mut statements = mem::replace(&mut self.statements, outer);
        tail.to_tokens(&mut statements);
        statements
    }

    /// A temporary with the value that `stage` gives, in a block of its own.
    fn nested(&mut self, span: Span, stage: impl FnOnce(&mut Self) -> Ident) -> Ident {
        let block = self.scope(stage);
        self.define(span, quote_spanned!(span=> { #block }))
    }

    /// What `stage` gives, and whether the code that it stages diverges.
    fn diverges<T>(&mut self, stage: impl FnOnce(&mut Self) -> T) -> (T, bool) {
        let before = mem::replace(&mut self.diverged, false);
        let staged = stage(self);
        (staged, mem::replace(&mut self.diverged, before))
    }

    /// The body of a function or a closure whose value has the type of the hole `output`.
    fn body(
        &mut self,
        span: Span,
        output: TokenStream,
        coerces: bool,
        tracks_caller: bool,
        stage: impl FnOnce(&mut Self) -> Ident,
    ) -> TokenStream {
        let label = self.temporary(span);
        let outer = (self.returns.replace((label.clone(), coerces)), mem::take(&mut self.targets));
        let (body, _) = self.diverges(|this| {
            this.scope(|this| {
                this.emit(quote! {
                    let ::core::option::Option::Some(#label) =
                        __tilefuse::enter(#output, ::core::module_path!(), #tracks_caller)
                    else {
                        return __tilefuse::Raw::NOTHING;
                    };
                });
                let value = stage(this);
                let value = this.fitted(value, quote!(#label.hole()), coerces);
                quote_spanned!(value.span()=> __tilefuse::exit(#label, #value))
            })
        });
        (self.returns, self.targets) = outer;
        body
    }

    /// `value`, coerced to the type of `hole` if `coerces`.
    fn fitted(&mut self, value: Ident, hole: TokenStream, coerces: bool) -> Ident {
        if !coerces {
            return value;
        }
        let span = value.span();
        let hole = self.define(span, hole);
        self.witness(span, quote_spanned!(span=> __tilefuse::pin(#hole, #value.ty());));
        self.define(span, quote_spanned!(span=> __tilefuse::coerce(#hole, #value)))
    }

    fn parameter(&mut self, position: usize, input: &FnArg) {
        let (span, field) = (input.span(), syn::Index::from(position));
        // Passing through a witness frees the type's lifetimes, so that a closure can capture it.
        let witness = quote!(__tilefuse_types.#field.ty());
        let value = self.typed(span, witness, quote!(__tilefuse_arguments[#position]));
        match input {
            FnArg::Typed(input) => self.bind(&input.pat, &value),
            FnArg::Receiver(receiver) => {
                let this = Local { name: this_name(), is_variable: receiver.mutability.is_some() };
                self.declare(this, &value);
            }
        }
    }

    /// The variable that `path` stands for, if it is one.
    fn local(&mut self, path: &Path) -> Option<Local> {
        let name = path.get_ident()?;
        let name = if name == "self" { this_name() } else { name.clone() };
        let position = self.locals.iter().rposition(|local| local.name == name)?;
        let local = Local { name, ..self.locals[position] };
        self.captures.iter_mut().for_each(|captures| captures.note(position, &local));
        Some(local)
    }
}

/// What a staged function calls `self`.
fn this_name() -> Ident {
    Ident::new("__tilefuse_self", Span::call_site())
}
