//! Values, places and operators.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{BinOp, Expr, ExprBinary, Ident, Lit, Pat, RangeLimits, Type, UnOp, parse_quote_spanned};

use super::Stager;
use super::pattern::optional;
use crate::names::{hash, member_text, mentions, ungrouped};

pub(super) const NO_TEXT: &str = "a kernel has no text; use a number or a fieldless enum";

/// What a place is wanted for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Use {
    Read,
    Write,
}

impl Stager {
    /// A temporary with the value of `expression`.
    pub(super) fn value(&mut self, expression: &Expr) -> Ident {
        if is_literal(expression) {
            return self.constant(expression);
        }
        match expression {
            Expr::Paren(inner) => self.value(&inner.expr),
            Expr::Group(inner) => self.value(&inner.expr),
            Expr::Lit(_) => self.refuse(expression, NO_TEXT),
            Expr::Const(_) => self.constant(expression),
            Expr::Path(path) => match self.local(&path.path) {
                Some(local) if local.is_variable => self.read(&local.name),
                Some(local) => local.name,
                None => self.constant(expression),
            },
            Expr::Field(_)
            | Expr::Index(_)
            | Expr::Unary(syn::ExprUnary { op: UnOp::Deref(_), .. }) => {
                let place = self.place(expression, Use::Read);
                self.read(&place)
            }
            Expr::Reference(reference) => self.reference(reference),
            Expr::Unary(unary) => {
                let (op, span) = (unary.op, unary.op.span());
                let name = name(if matches!(op, UnOp::Neg(_)) { "neg" } else { "not" }, span);
                let operand = self.value(&unary.expr);
                let record = quote_spanned!(span=> __tilefuse::operator(#name, #operand, __tilefuse::unit()));
                self.typed(span, quote_spanned!(span=> #op #operand.ty()), record)
            }
            Expr::Binary(binary) => self.binary(binary),
            Expr::Assign(assign) => self.assignment(assign),
            Expr::Cast(cast) => {
                let (span, ty, value) = (cast.as_token.span, &cast.ty, self.value(&cast.expr));
                if let Type::Reference(_) = ungrouped(ty) {
                    return self.fitted(value, quote!(__tilefuse::hole::<#ty>()), true);
                }
                let witness = quote_spanned!(span=> __tilefuse::typed(#value.ty() as #ty));
                self.unified(span, witness, quote_spanned!(span=> __tilefuse::cast(#value.raw())))
            }
            Expr::Tuple(tuple) => {
                self.refuse_conditions(&tuple.elems);
                let span = tuple.paren_token.span.join();
                let fields: Vec<_> = tuple.elems.iter().map(|field| self.value(field)).collect();
                let names = (0..fields.len()).map(|position| position.to_string());
                let record =
                    quote_spanned!(span=> __tilefuse::record(&[#((#names, #fields.raw())),*]));
                self.typed(span, quote_spanned!(span=> (#(#fields.ty(),)*)), record)
            }
            Expr::Array(array) => self.array(array),
            Expr::Repeat(repeat) => {
                let (span, len, item) =
                    (repeat.bracket_token.span.join(), &repeat.len, self.value(&repeat.expr));
                let witness =
                    quote_spanned!(span=> __tilefuse::typed([(); #len].map(|()| #item.ty())));
                self.unified(span, witness, quote_spanned!(span=> __tilefuse::repeat(#item)))
            }
            Expr::Struct(structure) => self.structure(structure),
            Expr::Range(range) => self.range(range),
            Expr::Call(call) => self.call(call, None),
            Expr::MethodCall(call) => self.method_call(call, None),
            Expr::Closure(closure) => self.closure_value(closure),
            Expr::Macro(call) => self.macro_call(&call.mac),
            Expr::Block(block) if block.label.is_some() => {
                self.labelled_block(&block.label, &block.block)
            }
            Expr::Block(block) => self.block(&block.block),
            Expr::If(branch) => self.if_else(branch, None),
            Expr::Match(choice) => self.match_arms(choice, None),
            Expr::Try(question) => self.question_mark(question),
            Expr::Loop(each) => self.endless_loop(each),
            Expr::While(each) => self.while_loop(each),
            Expr::ForLoop(each) => self.for_loop(each),
            Expr::Break(jump) => self.jump(expression, &jump.label, jump.expr.as_deref()),
            Expr::Continue(jump) => self.jump(expression, &jump.label, None),
            Expr::Return(jump) => self.return_value(jump),
            Expr::Unsafe(block) => self.refuse(
                block.unsafe_token,
                "a kernel cannot have `unsafe` code; write it in safe Rust",
            ),
            Expr::RawAddr(_) => {
                self.refuse(expression, "a kernel has no raw pointers; use a reference")
            }
            Expr::Async(block) => self.refuse(
                block.async_token,
                "a kernel cannot have `async` code; compute the value directly",
            ),
            _ => self.refuse(
                expression,
                "a kernel cannot have this expression; compute it outside, and pass it in",
            ),
        }
    }

    /// The value of an expression whose type may be known. As in Rust, each branch is coerced to a
    /// reference on its own.
    pub(super) fn value_as(&mut self, expression: &Expr, expected: Option<&Type>) -> Ident {
        match (expression, expected) {
            (Expr::If(branch), _) => self.if_else(branch, expected),
            (Expr::Match(choice), _) => self.match_arms(choice, expected),
            (Expr::Block(block), _) if block.label.is_none() => {
                self.block_as(&block.block, expected)
            }
            (_, Some(ty)) if matches!(ungrouped(ty), Type::Reference(_)) => {
                self.argument_of_type(expression, ty)
            }
            (Expr::Call(call), _) => self.call(call, expected),
            (Expr::MethodCall(call), _) => self.method_call(call, expected),
            _ => self.value(expression),
        }
    }

    /// The value of `let _: ty = expression`.
    pub(super) fn value_of_type(&mut self, expression: &Expr, ty: &Type) -> Ident {
        let value = self.value_as(expression, Some(ty));
        self.fitted(value, quote!(__tilefuse::hole::<#ty>()), true)
    }

    pub(super) fn constant(&mut self, expression: &Expr) -> Ident {
        let span = expression.span();
        self.define(span, quote_spanned!(span=> __tilefuse::constant(&(#expression))))
    }

    fn read(&mut self, place: &Ident) -> Ident {
        let span = place.span();
        self.define(span, quote_spanned!(span=> #place.holding(__tilefuse::read(#place.raw()))))
    }

    /// A temporary with the place that `expression` names, or else with its value.
    pub(super) fn place(&mut self, expression: &Expr, wanted: Use) -> Ident {
        let (span, witness, record) = match without_groups(expression) {
            Expr::Path(path) if let Some(local) = self.local(&path.path) => return local.name,
            Expr::Field(field) => {
                let (span, member, base) =
                    (field.member.span(), &field.member, self.place(&field.base, wanted));
                let name = member_text(member);
                let record = quote_spanned!(span=> __tilefuse::field(#base.raw(), #name));
                (span, quote_spanned!(span=> (*#base.at()).#member), record)
            }
            Expr::Index(indexed) => {
                let span = indexed.bracket_token.span.join();
                let (base, index) = (self.place(&indexed.expr, wanted), self.value(&indexed.index));
                let name = name(if wanted == Use::Write { "index_mut" } else { "index" }, span);
                let record = quote_spanned!(span=> __tilefuse::index(#name, #base, #index));
                (span, quote_spanned!(span=> (*#base.at())[#index.ty()]), record)
            }
            Expr::Unary(syn::ExprUnary { op: UnOp::Deref(star), expr, .. }) => {
                let (span, reference) = (star.span, self.place(expr, wanted));
                let record = quote_spanned!(span=> __tilefuse::dereference(#reference));
                (span, quote_spanned!(span=> **#reference.at()), record)
            }
            other => return self.value(other),
        };
        self.witnessed(span, quote_spanned!(span=> __tilefuse::typed_place(&#witness)), record)
    }

    /// The place that `patterns` are matched against.
    pub(super) fn scrutinee<'p>(
        &mut self,
        expression: &Expr,
        patterns: impl IntoIterator<Item = &'p Pat>,
    ) -> Ident {
        let borrows = |pattern| mentions(pattern, "ref") > 0 && mentions(pattern, "mut") > 0;
        let wanted = if patterns.into_iter().any(borrows) { Use::Write } else { Use::Read };
        self.place(expression, wanted)
    }

    fn reference(&mut self, reference: &syn::ExprReference) -> Ident {
        let (span, mutability) = (reference.and_token.span, reference.mutability);
        let (wanted, refer) = match mutability {
            Some(_) => (Use::Write, quote_spanned!(span=> borrow)),
            None => (Use::Read, quote_spanned!(span=> read)),
        };
        let place = self.place(&reference.expr, wanted);
        let record = quote_spanned!(span=> __tilefuse::#refer(#place.raw()));
        self.typed(span, quote_spanned!(span=> &#mutability *#place.at()), record)
    }

    fn binary(&mut self, binary: &ExprBinary) -> Ident {
        let (op, span) = (binary.op, binary.op.span());
        let symbol = op.to_token_stream().to_string();
        let relation = match op {
            BinOp::And(_) | BinOp::Or(_) => return self.short_circuit(binary),
            BinOp::Eq(_) => Some(("eq", quote!(Eq))),
            BinOp::Ne(_) => Some(("eq", quote!(Ne))),
            BinOp::Lt(_) => Some(("partial_cmp", quote!(Lt))),
            BinOp::Le(_) => Some(("partial_cmp", quote!(Le))),
            BinOp::Gt(_) => Some(("partial_cmp", quote!(Gt))),
            BinOp::Ge(_) => Some(("partial_cmp", quote!(Ge))),
            _ => None,
        };
        if let Some((method, relation)) = relation {
            let (name, left, right) =
                (name(method, span), self.value(&binary.left), self.value(&binary.right));
            let left = self.shown_at(span, left);
            self.witness(span, quote_spanned!(span=> *#left.at() #op *#right.at();));
            let relation = quote_spanned!(span=> __tilefuse::Relation::#relation);
            let holds = quote_spanned!(span=> __tilefuse::compare(#name, #relation, #left, #right));
            return self.define(span, holds);
        }
        let (method, (left, right), witness) = match symbol.strip_suffix('=') {
            Some(symbol) => {
                let operands = self.compound_operands(binary);
                let left = &operands.0;
                let witness = quote_spanned!(span=> *#left.at());
                (format!("{}_assign", operator_name(symbol)), operands, witness)
            }
            None => {
                let (left, right) = (self.value(&binary.left), self.value(&binary.right));
                let witness = quote_spanned!(span=> #left.ty());
                (operator_name(&symbol).to_owned(), (left, right), witness)
            }
        };
        let (name, left) = (name(&method, span), self.shown_at(span, left));
        let record = quote_spanned!(span=> __tilefuse::operator(#name, #left, #right));
        self.typed(span, quote_spanned!(span=> #witness #op #right.ty()), record)
    }

    /// The place and the value of `place += value`. Which is evaluated first depends on their types.
    fn compound_operands(&mut self, binary: &ExprBinary) -> (Ident, Ident) {
        if is_fixed_place(&binary.left) {
            return (self.place(&binary.left, Use::Write), self.value(&binary.right));
        }
        let (span, is_generic) = (binary.op.span(), self.is_generic);
        let place = self.scope(|this| this.place(&binary.left, Use::Write));
        let value = self.scope(|this| this.value(&binary.right));
        let (left, right) = (self.temporary(span), self.temporary(span));
        self.emit(quote_spanned! {span=>
            let (#left, #right) = __tilefuse::compound_operands(#is_generic, &|| { #place }, &|| { #value });
        });
        (left, right)
    }

    fn assignment(&mut self, assign: &syn::ExprAssign) -> Ident {
        let span = assign.eq_token.span;
        if is_assignee_pattern(&assign.left) {
            let mut assignments = Vec::new();
            let (pattern, value) = (self.assignee(&assign.left, &mut assignments), &assign.right);
            return self.value(
                &parse_quote_spanned!(span=> { let #pattern = (#value); #(#assignments)* }),
            );
        }
        let value = self.value(&assign.right);
        let place = self.place(&assign.left, Use::Write);
        let value = self.fitted(value, place.to_token_stream(), is_borrow(&assign.right));
        self.define(span, quote_spanned!(span=> __tilefuse::assign(#place, #value)))
    }

    /// The left of a destructuring assignment as a pattern, with an assignment for each of its names.
    fn assignee(&mut self, left: &Expr, assignments: &mut Vec<TokenStream>) -> TokenStream {
        let mut list = |parts: &mut dyn Iterator<Item = &Expr>| -> Vec<_> {
            parts.map(|part| self.assignee(part, assignments)).collect()
        };
        match left {
            Expr::Infer(_) | Expr::Range(_) => left.to_token_stream(),
            Expr::Paren(inner) => self.assignee(&inner.expr, assignments),
            Expr::Tuple(tuple) => {
                let fields = list(&mut tuple.elems.iter());
                quote!((#(#fields,)*))
            }
            Expr::Array(array) => {
                let items = list(&mut array.elems.iter());
                quote!([#(#items),*])
            }
            Expr::Call(call) => {
                let (path, fields) = (&call.func, list(&mut call.args.iter()));
                quote!(#path(#(#fields),*))
            }
            Expr::Struct(syn::ExprStruct { path, fields, dot2_token, .. }) => {
                let members = fields.iter().map(|field| &field.member);
                let fields = list(&mut fields.iter().map(|field| &field.expr));
                quote!(#path { #(#members: #fields,)* #dot2_token })
            }
            _ => {
                let name = self.temporary(left.span());
                assignments.push(quote_spanned!(left.span()=> #left = #name;));
                name.into_token_stream()
            }
        }
    }

    fn array(&mut self, array: &syn::ExprArray) -> Ident {
        let span = array.bracket_token.span.join();
        self.refuse_conditions(&array.elems);
        if array.elems.iter().all(is_literal) {
            return self.constant(&Expr::Array(array.clone()));
        }
        let ty = self.hole(span);
        let items: Vec<_> = (array.elems.iter())
            .map(|item| {
                let value = self.value(item);
                self.fitted(value, ty.to_token_stream(), is_borrow(item))
            })
            .collect();
        self.define(span, quote_spanned!(span=> __tilefuse::array(#ty, [#(#items),*])))
    }

    fn structure(&mut self, structure: &syn::ExprStruct) -> Ident {
        let (span, path) = (structure.path.span(), &structure.path);
        self.refuse_conditions(&structure.fields);
        let fields = self.arguments(structure.fields.iter().map(|field| &field.expr));
        let base = structure.rest.as_ref().map(|base| self.value(base));
        let members: Vec<_> = structure.fields.iter().map(|field| &field.member).collect();
        let names = members.iter().map(|member| member_text(member));
        let (witnesses, raws) = (&fields.witnesses, &fields.raws);
        let rest = base.as_ref().map(|base| quote_spanned!(span=> ..#base.ty()));
        let base = optional(base.map(|base| quote!(#base.raw())));
        let witness =
            quote_spanned!(span=> __tilefuse::typed(#path { #(#members: #witnesses,)* #rest }));
        let handle = quote_spanned!(span=> __tilefuse::structure(&[#((#names, #raws)),*], #base));
        self.unified(span, witness, handle)
    }

    fn range(&mut self, range: &syn::ExprRange) -> Ident {
        let (span, limits) = (range.limits.span(), range.limits);
        let ends = [&range.start, &range.end].map(|end| end.as_ref().map(|end| self.value(end)));
        let [start, end] =
            ends.each_ref().map(|end| end.as_ref().map(|end| quote_spanned!(span=> #end.ty())));
        let witness = quote_spanned!(span=> #start #limits #end);
        let [start, end] = ends.map(|end| optional(end.map(|end| quote!(#end.raw()))));
        let is_closed = matches!(limits, RangeLimits::Closed(_));
        let record = quote_spanned!(span=> __tilefuse::range(#start, #end, #is_closed));
        self.typed(span, witness, record)
    }
}

/// The value that stands for the name of a method or an operator.
pub(super) fn name(name: &str, span: Span) -> TokenStream {
    let mut hash = hash(name);
    hash.set_span(span);
    quote_spanned!(span=> __tilefuse::Name::<#hash>)
}

fn operator_name(symbol: &str) -> &'static str {
    match symbol {
        "+" => "add",
        "-" => "sub",
        "*" => "mul",
        "/" => "div",
        "%" => "rem",
        "&" => "bitand",
        "|" => "bitor",
        "^" => "bitxor",
        "<<" => "shl",
        _ => "shr",
    }
}

/// The expression inside any parentheses, and the invisible ones of `macro_rules!`.
pub(super) fn without_groups(expression: &Expr) -> &Expr {
    match expression {
        Expr::Paren(inner) => without_groups(&inner.expr),
        Expr::Group(inner) => without_groups(&inner.expr),
        _ => expression,
    }
}

/// Whether an expression is a number as written. It is kept whole, as a cast gives a literal its type.
fn is_literal(expression: &Expr) -> bool {
    match without_groups(expression) {
        Expr::Lit(literal) => {
            matches!(literal.lit, Lit::Int(_) | Lit::Float(_) | Lit::Bool(_) | Lit::Byte(_))
        }
        Expr::Cast(cast) => is_literal(&cast.expr),
        Expr::Unary(unary) => {
            matches!(unary.op, UnOp::Neg(_) | UnOp::Not(_)) && is_literal(&unary.expr)
        }
        Expr::Block(block) => {
            matches!(&block.block.stmts[..], [syn::Stmt::Expr(only, None)] if is_literal(only))
        }
        _ => false,
    }
}

/// Whether an expression ends in `&`, and so may need coercing, as from an array to a slice.
pub(super) fn is_borrow(expression: &Expr) -> bool {
    match without_groups(expression) {
        Expr::Block(block) => {
            matches!(block.block.stmts.last(), Some(syn::Stmt::Expr(last, None)) if is_borrow(last))
        }
        other => matches!(other, Expr::Reference(_)),
    }
}

/// Whether finding a place evaluates nothing.
fn is_fixed_place(place: &Expr) -> bool {
    match without_groups(place) {
        Expr::Field(field) => is_fixed_place(&field.base),
        other => matches!(other, Expr::Path(_)),
    }
}

fn is_assignee_pattern(left: &Expr) -> bool {
    match left {
        Expr::Paren(inner) => is_assignee_pattern(&inner.expr),
        _ => matches!(
            left,
            Expr::Tuple(_) | Expr::Array(_) | Expr::Struct(_) | Expr::Call(_) | Expr::Infer(_)
        ),
    }
}
