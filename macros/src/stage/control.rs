//! Branches, loops and jumps. Each is made of labelled blocks, and jumps to their ends.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::visit::{self, Visit};
use syn::{
    Arm, BinOp, Block, Expr, ExprForLoop, ExprIf, ExprLoop, ExprMatch, ExprWhile, Ident, Label,
    Lifetime, Pat,
};

use super::Stager;
use super::expression::is_borrow;
use super::pattern::Refutable;
use crate::names::{conditions, is_capitalised, mentions};

/// A loop or a labelled block.
pub(super) struct Target {
    name: Option<Ident>,
    /// The label to which `break` goes.
    end: Ident,
    /// The label to which `continue` goes. A block has none.
    trip: Option<Ident>,
    is_left: bool,
}

impl Stager {
    pub(super) fn open(&mut self, span: Span) -> Ident {
        self.define(span, quote_spanned!(span=> __tilefuse::open()))
    }

    fn close(&mut self, label: &Ident, value: &Ident) -> Ident {
        self.define(label.span(), quote_spanned!(label.span()=> __tilefuse::close(#label, #value)))
    }

    fn leave(&mut self, label: &Ident, value: Ident, coerces: bool) {
        let value = self.fitted(value, quote!(#label.hole()), coerces);
        self.emit(quote_spanned!(value.span()=> __tilefuse::leave(#label, #value);));
    }

    /// One way to the end of `end`. `stage` gets the label to which to go if it does not apply.
    /// Tells whether it diverges.
    fn case(
        &mut self,
        end: &Ident,
        coerces: bool,
        stage: impl FnOnce(&mut Self, &Ident) -> Ident,
    ) -> (TokenStream, bool) {
        let span = end.span();
        self.diverges(|this| {
            this.scope(|this| {
                let otherwise = this.open(span);
                let value = stage(this, &otherwise);
                this.leave(end, value, coerces);
                quote_spanned!(span=> __tilefuse::rejoin(#otherwise);)
            })
        })
    }

    /// Goes to `otherwise` unless `condition` holds. What it binds is for the code `scope`.
    fn require(&mut self, condition: &Expr, otherwise: &Ident, scope: &dyn ToTokens) {
        match condition {
            Expr::Let(test) => {
                let place = self.scrutinee(&test.expr, [&*test.pat]);
                let scope = Some(&scope.to_token_stream());
                let bindings =
                    self.destructure(&test.pat, &place, Some(Refutable { otherwise, scope }));
                self.declare_all(bindings);
            }
            Expr::Binary(both) if has_let(condition) => {
                let right = &both.right;
                self.require(&both.left, otherwise, &quote!(#right #scope));
                self.require(right, otherwise, scope);
            }
            _ => {
                let holds = self.value(condition);
                self.emit(
                    quote_spanned!(holds.span()=> __tilefuse::leave_unless(#otherwise, #holds);),
                );
            }
        }
    }

    /// `expected` is the type that the branches are coerced to, if it is known.
    pub(super) fn if_else(&mut self, branch: &ExprIf, expected: Option<&syn::Type>) -> Ident {
        let span = branch.if_token.span;
        let end = self.open(span);
        let (yes, yes_diverges) = self.case(&end, false, |this, otherwise| {
            this.require(&branch.cond, otherwise, &branch.then_branch);
            this.block_as(&branch.then_branch, expected)
        });
        self.emit(quote!({ #yes }));
        let (no, no_diverges) = self.diverges(|this| match &branch.else_branch {
            Some((_, no)) => {
                let value = this.nested(no.span(), |this| this.value_as(no, expected));
                this.fitted(value, quote!(#end.hole()), is_borrow(no))
            }
            None => this.unit(span),
        });
        self.diverged |= yes_diverges && no_diverges;
        self.close(&end, &no)
    }

    /// `left && right`, or `left || right`.
    pub(super) fn short_circuit(&mut self, both: &syn::ExprBinary) -> Ident {
        let (span, is_or) = (both.op.span(), matches!(both.op, BinOp::Or(_)));
        let left = self.value(&both.left);
        let end =
            self.define(span, quote_spanned!(span=> __tilefuse::short_circuit(#left, #is_or)));
        let (right, _) = self.diverges(|this| this.value(&both.right));
        self.close(&end, &right)
    }

    pub(super) fn match_arms(&mut self, choice: &ExprMatch, expected: Option<&syn::Type>) -> Ident {
        let place = self.scrutinee(&choice.expr, choice.arms.iter().map(|arm| &arm.pat));
        let end = self.open(choice.match_token.span);
        let mut all_diverge = true;
        for Arm { attrs, pat, body, .. } in &choice.arms {
            let (pattern, guard) = match pat {
                Pat::Guard(guarded) => (&*guarded.pat, Some(&*guarded.guard)),
                _ => (pat, None),
            };
            for pattern in self.alternatives(pattern, guard.is_some()) {
                let (arm, diverges) = self.case(&end, is_borrow(body), |this, otherwise| {
                    let scope = Some(&quote!(#guard #body));
                    let bindings =
                        this.destructure(pattern, &place, Some(Refutable { otherwise, scope }));
                    this.declare_all(bindings);
                    guard.into_iter().for_each(|guard| this.require(guard, otherwise, body));
                    this.value_as(body, expected)
                });
                let conditions = conditions(attrs);
                self.emit(quote!(#conditions { #arm };));
                all_diverge &= diverges;
            }
        }
        self.diverged |= all_diverge;
        // The block is only left by jumps.
        let unreached = self.define(end.span(), quote!(__tilefuse::unreachable()));
        self.close(&end, &unreached)
    }

    /// Rust tries a guard on each alternative that matches, and their names may differ in value.
    fn alternatives<'p>(&mut self, pattern: &'p Pat, has_guard: bool) -> Vec<&'p Pat> {
        let cases = match pattern {
            Pat::Or(or) if has_guard && binding_choice(pattern).is_some() => {
                or.cases.iter().collect()
            }
            _ => vec![pattern],
        };
        if let Some(choice) =
            cases.iter().find_map(|case| binding_choice(case)).filter(|_| has_guard)
        {
            let message = "in a kernel, a `|` that binds names under a guard must be outermost; \
                           write `(a, 0) | (a, 1) if ..`";
            self.errors.at(choice, message);
        }
        cases
    }

    /// `value?`, on an `Option`.
    pub(super) fn question_mark(&mut self, question: &syn::ExprTry) -> Ident {
        let (span, value) = (question.question_token.span, &question.expr);
        let content = self.temporary(span);
        self.value(&syn::parse_quote_spanned! {span=>
            match (#value) {
                ::core::option::Option::Some(#content) => #content,
                ::core::option::Option::None => return ::core::option::Option::None,
            }
        })
    }

    /// Stages code from which `break` goes to `end`. Tells whether any does.
    fn within<T>(
        &mut self,
        label: &Option<Label>,
        end: &Ident,
        trip: Option<&Ident>,
        stage: impl FnOnce(&mut Self) -> T,
    ) -> (T, bool) {
        let name = label.as_ref().map(|label| label.name.ident.clone());
        self.targets.push(Target { name, end: end.clone(), trip: trip.cloned(), is_left: false });
        let staged = stage(self);
        (staged, self.targets.pop().is_some_and(|target| target.is_left))
    }

    pub(super) fn labelled_block(&mut self, label: &Option<Label>, block: &Block) -> Ident {
        let end = self.open(label.span());
        let ((value, diverges), is_left) =
            self.within(label, &end, None, |this| this.diverges(|this| this.block(block)));
        self.diverged |= diverges && !is_left;
        self.close(&end, &value)
    }

    /// The statements of one trip: `start`, then `body`. Tells whether a `break` leaves the loop.
    fn trip(
        &mut self,
        label: &Option<Label>,
        end: &Ident,
        body: &Block,
        start: impl FnOnce(&mut Self),
    ) -> (TokenStream, bool) {
        let (span, trip) = (end.span(), self.temporary(end.span()));
        let stage = |this: &mut Self| {
            this.emit(quote_spanned!(span=> let #trip = __tilefuse::open::<()>();));
            start(this);
            let value = this.block(body);
            quote_spanned!(span=> __tilefuse::close(#trip, #value);)
        };
        self.within(label, end, Some(&trip), |this| this.diverges(|this| this.scope(stage)).0)
    }

    pub(super) fn endless_loop(&mut self, each: &ExprLoop) -> Ident {
        let span = each.loop_token.span;
        let end = self.open(span);
        let (trip, is_left) = self.trip(&each.label, &end, &each.body, |_| {});
        self.emit(quote_spanned!(span=> __tilefuse::forever(&|| { #trip });));
        let (never, _) = self.diverges(|this| this.never(span));
        self.diverged |= !is_left;
        self.close(&end, &never)
    }

    pub(super) fn while_loop(&mut self, each: &ExprWhile) -> Ident {
        let ExprWhile { label, cond, body, .. } = each;
        let span = each.while_token.span;
        let end = self.open(span);
        if has_let(cond) || mentions(cond, "continue") > 0 {
            let (trip, _) = self.trip(label, &end, body, |this| this.require(cond, &end, body));
            self.emit(quote_spanned!(span=> __tilefuse::forever(&|| { #trip });));
        } else {
            let (test, _) =
                self.within(label, &end, Some(&end), |this| this.scope(|this| this.value(cond)));
            let (trip, _) = self.trip(label, &end, body, |_| {});
            self.emit(quote_spanned!(span=> __tilefuse::while_loop(&|| { #test }, &|| { #trip });));
        }
        let unit = self.unit(span);
        self.close(&end, &unit)
    }

    pub(super) fn for_loop(&mut self, each: &ExprForLoop) -> Ident {
        let span = each.for_token.span;
        let items = self.value(&each.expr);
        let (item, raw) = (self.hole(each.pat.span()), self.temporary(span));
        self.witness(span, quote_spanned!(items.span()=> for #raw in #items.ty() { __tilefuse::pin(#item, #raw); }));
        let end = self.open(span);
        let (trip, _) = self.trip(&each.label, &end, &each.body, |this| {
            let item = this.define(item.span(), quote!(#item.holding(#raw)));
            this.bind(&each.pat, &item);
        });
        self.emit(quote_spanned!(span=> __tilefuse::for_loop(#items.raw(), &|#raw| { #trip });));
        let unit = self.unit(span);
        self.close(&end, &unit)
    }

    /// `break` or `continue`.
    pub(super) fn jump(
        &mut self,
        jump: &Expr,
        label: &Option<Lifetime>,
        value: Option<&Expr>,
    ) -> Ident {
        let is_meant = |target: &&mut Target| match label {
            Some(label) => target.name.as_ref() == Some(&label.ident),
            None => target.trip.is_some(),
        };
        let label = self.targets.iter_mut().rev().find(is_meant).and_then(|target| match jump {
            Expr::Continue(_) => target.trip.clone(),
            _ => {
                target.is_left = true;
                Some(target.end.clone())
            }
        });
        // rustc reports a jump with no target.
        self.jump_to(jump.span(), label, value, value.is_some_and(is_borrow))
    }

    pub(super) fn return_value(&mut self, jump: &syn::ExprReturn) -> Ident {
        let (label, coerces) = self.returns.clone().unzip();
        self.jump_to(jump.return_token.span, label, jump.expr.as_deref(), coerces == Some(true))
    }

    fn jump_to(
        &mut self,
        span: Span,
        label: Option<Ident>,
        value: Option<&Expr>,
        coerces: bool,
    ) -> Ident {
        let value = match value {
            Some(value) => self.value(value),
            None => self.unit(span),
        };
        if let Some(label) = label {
            self.leave(&label, value, coerces);
        }
        self.never(span)
    }
}

/// Whether a condition is a `let`, or a chain with one.
fn has_let(condition: &Expr) -> bool {
    match condition {
        Expr::Binary(both) if matches!(both.op, BinOp::And(_)) => {
            has_let(&both.left) || has_let(&both.right)
        }
        _ => matches!(condition, Expr::Let(_)),
    }
}

/// The first `a | b` in a pattern that binds a name.
fn binding_choice(pattern: &Pat) -> Option<&syn::PatOr> {
    #[derive(Default)]
    struct Finder<'p> {
        around: Option<&'p syn::PatOr>,
        found: Option<&'p syn::PatOr>,
    }

    impl<'p> Visit<'p> for Finder<'p> {
        fn visit_pat_or(&mut self, choice: &'p syn::PatOr) {
            let outer = self.around.replace(choice);
            visit::visit_pat_or(self, choice);
            self.around = outer;
        }

        fn visit_pat_ident(&mut self, name: &'p syn::PatIdent) {
            if !is_capitalised(&name.ident) {
                self.found = self.found.or(self.around);
            }
            visit::visit_pat_ident(self, name);
        }
    }

    let mut finder = Finder::default();
    finder.visit_pat(pattern);
    finder.found
}
