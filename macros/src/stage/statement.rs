//! Blocks and statements.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::parse::{ParseStream, Parser};
use syn::spanned::Spanned;
use syn::{Attribute, Block, Ident, Item, Pat, Stmt, Type};

use super::Stager;
use super::pattern::Refutable;
use crate::names::conditions;

/// The `#[cfg]`s on a statement or an expression.
pub(super) fn leading_conditions(code: &impl ToTokens) -> TokenStream {
    let leading = |input: ParseStream| {
        let attributes = Attribute::parse_outer(input)?;
        input.parse::<TokenStream>().map(|_| conditions(&attributes))
    };
    leading.parse2(code.to_token_stream()).unwrap_or_default()
}

/// Whether the last statement of a block is its value. A macro in braces can be that, too.
fn is_tail(last: &Stmt) -> bool {
    matches!(last, Stmt::Expr(_, None) | Stmt::Macro(syn::StmtMacro { semi_token: None, .. }))
}

impl Stager {
    pub(super) fn block(&mut self, block: &Block) -> Ident {
        self.block_as(block, None)
    }

    /// A block whose value is coerced to `expected`, if that is known.
    pub(super) fn block_as(&mut self, block: &Block, expected: Option<&Type>) -> Ident {
        let span = block.stmts.last().map_or(block.span(), |last| last.span());
        let (value, diverges) = self.diverges(|this| {
            this.nested(span, |this| {
                let (tail, statements) = match block.stmts.split_last() {
                    Some((last, statements)) if is_tail(last) => (Some(last), statements),
                    _ => (None, &block.stmts[..]),
                };
                statements.iter().for_each(|statement| this.statement(statement));
                match tail {
                    Some(Stmt::Macro(tail)) => this.macro_call(&tail.mac),
                    Some(Stmt::Expr(tail, _)) => {
                        this.refuse_conditions([tail]);
                        this.value_as(tail, expected)
                    }
                    _ if this.diverged => this.never(span),
                    _ => this.unit(span),
                }
            })
        });
        self.diverged |= diverges;
        value
    }

    /// Refuses `#[cfg]` where it would change the shape of an expression.
    pub(super) fn refuse_conditions<T: ToTokens>(&mut self, parts: impl IntoIterator<Item = T>) {
        for conditions in parts.into_iter().map(|part| leading_conditions(&part)) {
            if !conditions.is_empty() {
                let message = "in a kernel, `#[cfg]` can only be on a statement or a match arm; \
                               use `if cfg!(..)`";
                self.errors.at(conditions, message);
            }
        }
    }

    /// Each statement becomes one, so that its `#[cfg]` can go on that.
    fn statement(&mut self, statement: &Stmt) {
        if let Stmt::Item(item) = statement {
            return self.item(item);
        }
        let conditions = leading_conditions(statement);
        let mut bound = Vec::new();
        let (code, diverges) = self.diverges(|this| {
            this.scope(|this| {
                let outer = this.locals.len();
                match statement {
                    Stmt::Local(local) => this.declaration(local),
                    Stmt::Expr(expression, _) => drop(this.value(expression)),
                    Stmt::Macro(statement) => drop(this.macro_call(&statement.mac)),
                    Stmt::Item(_) => {}
                }
                bound = this.locals[outer..].to_vec();
                let names = bound.iter().map(|local| &local.name);
                quote!((#(#names,)*))
            })
        });
        self.diverged |= diverges && conditions.is_empty();
        let names = bound.iter().map(|local| &local.name);
        self.emit(quote!(#conditions let (#(#names,)*) = { #code };));
        self.locals.extend(bound);
    }

    fn item(&mut self, item: &Item) {
        match item {
            Item::Impl(block) => {
                self.errors.at(block.impl_token, "move this `impl` out of the kernel");
            }
            _ => self.emit(item.to_token_stream()),
        }
    }

    fn declaration(&mut self, local: &syn::Local) {
        let span = local.let_token.span;
        let (pattern, ty) = match &local.pat {
            Pat::Type(typed) => (&*typed.pat, Some(&typed.ty)),
            pattern => (pattern, None),
        };
        let Some(init) = &local.init else {
            let ty = ty.map_or(quote!(_), ToTokens::to_token_stream);
            let unset = self.define(span, quote_spanned!(span=> __tilefuse::unset::<#ty>()));
            return self.bind_unset(pattern, &unset);
        };
        let place = match ty {
            Some(ty) => self.value_of_type(&init.expr, ty),
            None => self.scrutinee(&init.expr, [pattern]),
        };
        let Some((_, otherwise)) = &init.diverge else { return self.bind(pattern, &place) };
        let (matched, failed) = (self.open(span), self.open(span));
        let bindings =
            self.destructure(pattern, &place, Some(Refutable { otherwise: &failed, scope: None }));
        let unit = self.unit(span);
        self.emit(
            quote_spanned!(span=> __tilefuse::leave(#matched, #unit); __tilefuse::rejoin(#failed);),
        );
        self.diverges(|this| this.value(otherwise));
        self.emit(quote_spanned!(span=> __tilefuse::rejoin(#matched);));
        self.declare_all(bindings);
    }
}
