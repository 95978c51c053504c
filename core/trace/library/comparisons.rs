//! Equality and order. A container asks its items' own staged functions, so a user's rule is never bypassed.

use std::cmp::Ordering;

use crate::element;
use crate::ir::Scalar;
use crate::trace::data::Data;
use crate::trace::flow;
use crate::trace::staged::{Lift, Operator, Peel, Raw, hash};
use crate::trace::state::Flow;
use crate::trace::stream::Stream;
use crate::trace::term::Term;

pub(super) const EQ: u64 = hash("eq");
pub(super) const PARTIAL_CMP: u64 = hash("partial_cmp");

/// The staged function of `eq` or of `partial_cmp`.
type Staged = fn(&[Raw]) -> Raw;

/// A comparison operator.
#[derive(Clone, Copy)]
#[allow(missing_docs, reason = "each variant is the method of its name")]
pub enum Relation {
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
}

/// Whether `relation` holds, by `staged` or else by the IR's own comparisons.
pub(in crate::trace) fn relate(relation: Relation, staged: Option<Staged>, a: Raw, b: Raw) -> Raw {
    Raw::record(|| {
        let (a, b) = (a.read()?.peeled()?, b.read()?.peeled()?);
        let holds = match (relation, staged, &a) {
            (Relation::Eq, None, _) => equal(&a, &b)?,
            (Relation::Ne, None, Data::Record(_)) => !equal(&a, &b)?,
            (_, None, _) => on_terms(relation, a.term()?, b.term()?),
            (Relation::Eq, Some(staged), _) => call(staged, a, b)?.term()?,
            (Relation::Ne, Some(staged), _) => !call(staged, a, b)?.term()?,
            (_, Some(staged), _) => {
                let (is_ordered, order) = call(staged, a, b)?.as_option()?;
                let order = order.term()?;
                is_ordered & on_terms(relation, order, order.zero())
            }
        };
        Ok(Data::from(holds))
    })
}

fn on_terms(relation: Relation, a: Term, b: Term) -> Term {
    match relation {
        Relation::Eq => a.equals(b),
        Relation::Ne => a.differs(b),
        Relation::Lt => a.lt(b),
        Relation::Le => a.le(b),
        Relation::Gt => b.lt(a),
        Relation::Ge => b.le(a),
    }
}

pub(super) fn call(staged: Staged, a: Data, b: Data) -> Flow<Data> {
    staged(&[Raw::of(a), Raw::of(b)]).read()
}

/// Equality of numbers, vectors and complex numbers.
pub(super) fn equal(a: &Data, b: &Data) -> Flow<Term> {
    let Data::Record(fields) = a else { return Ok(a.term()?.equals(b.term()?)) };
    fields.iter().try_fold(Term::bool(true), |all, (name, a)| Ok(all & equal(a, &b.field(name)?)?))
}

/// An `Ordering`.
pub(super) fn cmp(a: Term, b: Term) -> Term {
    let [less, same, greater] = [-1, 0, 1].map(|order| Term::integer(Scalar::I8, order));
    a.lt(b).select(less, b.lt(a).select(greater, same))
}

/// An `Option<Ordering>`.
pub(super) fn partial_cmp(a: Term, b: Term) -> Data {
    Data::option(a.equals(a) & b.equals(b), cmp(a, b))
}

/// A type, or a reference to one, whose `==` has a staged function.
pub trait Comparable {
    /// The staged function.
    fn __equal(operands: &[Raw]) -> Raw;
}

impl<T: Peel<Peeled: Operator<EQ, T::Peeled>>> Comparable for T {
    fn __equal(operands: &[Raw]) -> Raw {
        T::Peeled::__operator(operands)
    }
}

/// `eq` of a struct or a tuple, from the staged function of each field's.
pub fn equal_fields(operands: &[Raw], fields: &[(&'static str, Staged)]) -> Raw {
    Raw::record(|| {
        let (a, b) = (operands[0].read()?, operands[1].read()?);
        let all = fields.iter().try_fold(Term::bool(true), |all, &(name, staged)| {
            flow::both(all, || call(staged, a.field(name)?, b.field(name)?)?.term())
        });
        all.map(Data::from)
    })
}

/// `partial_cmp` of a tuple: that of the first fields that are not equal.
fn compare_fields(operands: &[Raw], fields: &[(&'static str, Staged)]) -> Raw {
    Raw::record(|| {
        let (a, b) = (operands[0].read()?, operands[1].read()?);
        flow::block(|end| {
            for &(name, staged) in fields {
                let result = call(staged, a.field(name)?, b.field(name)?)?;
                let (is_ordered, order) = result.as_option()?;
                flow::leave_if(!(is_ordered & order.term()?.is_zero()), end, result)?;
            }
            Ok(Data::some(Term::integer(Scalar::I8, 0)))
        })
    })
}

/// `eq` of a fieldless enum. The host asks the type's own `==` about every pair of variants.
pub fn equal_variants<T: Lift>(operands: &[Raw], variants: &[T], eq: fn(&T, &T) -> bool) -> Raw {
    let usual = |a: Term, b| a.equals(b).into();
    tabulate(operands, &lift_all(variants), &usual, &|i, j| {
        Term::bool(eq(&variants[i], &variants[j])).into()
    })
}

/// `partial_cmp` of a fieldless enum, found as [`equal_variants`] finds `eq`.
pub fn compare_variants<T: Lift>(
    operands: &[Raw],
    variants: &[T],
    compare: fn(&T, &T) -> Option<Ordering>,
) -> Raw {
    tabulate(operands, &lift_all(variants), &partial_cmp, &|i, j| {
        let order = compare(&variants[i], &variants[j]);
        let content = Term::integer(Scalar::I8, order.map_or(0, |order| order as i128));
        Data::option(Term::bool(order.is_some()), content)
    })
}

fn lift_all<T: Lift>(variants: &[T]) -> Vec<Raw> {
    variants.iter().map(T::__lift).collect()
}

/// The `usual` answer, but for the pairs of variants whose `actual` answer is another.
fn tabulate(
    operands: &[Raw],
    variants: &[Raw],
    usual: &dyn Fn(Term, Term) -> Data,
    actual: &dyn Fn(usize, usize) -> Data,
) -> Raw {
    Raw::record(|| {
        let term = |raw: &Raw| raw.read()?.term();
        let (a, b) = (term(&operands[0])?, term(&operands[1])?);
        let variants = variants.iter().map(term).collect::<Flow<Vec<_>>>()?;
        let mut cases = Vec::new();
        for (i, &x) in variants.iter().enumerate() {
            for (j, &y) in variants.iter().enumerate() {
                let (answer, mut is_usual) = (actual(i, j), true);
                answer.zip(&usual(x, y), &mut |actual, usual| {
                    is_usual &= actual == usual;
                    actual
                });
                if !is_usual {
                    cases.push((a.equals(x) & b.equals(y), answer));
                }
            }
        }
        cases.push((Term::bool(true), usual(a, b)));
        flow::choose(cases.into_iter())
    })
}

macro_rules! tuples {
    ($(($($item:ident $index:tt),*))*) => {$(
        tuples!(@one EQ equal_fields $($item $index),*);
        tuples!(@one PARTIAL_CMP compare_fields $($item $index),*);
    )*};
    (@one $name:ident $function:ident $($item:ident $index:tt),*) => {
        #[diagnostic::do_not_recommend]
        impl<$($item: Peel),*> Operator<$name, Self> for ($($item,)*)
        where
            $($item::Peeled: Operator<$name, $item::Peeled>,)*
        {
            fn __operator(operands: &[Raw]) -> Raw {
                $function(operands, &[$((stringify!($index), $item::Peeled::__operator)),*])
            }
        }
    };
}

element::for_tuples!(tuples);

#[diagnostic::do_not_recommend]
impl<T: Peel> Operator<EQ, Self> for Option<T>
where
    T::Peeled: Operator<EQ, T::Peeled>,
{
    fn __operator(operands: &[Raw]) -> Raw {
        equal_options(operands, T::Peeled::__operator)
    }
}

fn equal_options(operands: &[Raw], staged: Staged) -> Raw {
    Raw::record(|| {
        let ((a_is_some, a), (b_is_some, b)) =
            (operands[0].read()?.as_option()?, operands[1].read()?.as_option()?);
        let otherwise = || Ok(a_is_some.equals(b_is_some).into());
        flow::branch(a_is_some & b_is_some, || call(staged, a, b), otherwise)
    })
}

macro_rules! sequences {
    ($([$($length:ident)?] $left:ty, $right:ty;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<A: Peel, B: Peel $(, const $length: usize)?> Operator<EQ, $right> for $left
        where
            A::Peeled: Operator<EQ, B::Peeled>,
        {
            fn __operator(operands: &[Raw]) -> Raw {
                equal_items(operands, A::Peeled::__operator)
            }
        }
    )*};
}

sequences! {
    [N] [A; N], [B; N];
    [N] [A; N], [B];
    [N] [A], [B; N];
    [] [A], [B];
}

fn equal_items(operands: &[Raw], staged: Staged) -> Raw {
    Raw::record(|| {
        let (a, b) = (operands[0].read()?.peeled()?, operands[1].read()?.peeled()?);
        let all = flow::both(a.len()?.equals(b.len()?), || {
            let pairs = Stream::of_shared(a)?.zip(Stream::of_shared(b)?)?;
            Ok(!pairs
                .any(&|pair| Ok(!call(staged, pair.field("0")?, pair.field("1")?)?.term()?))?)
        });
        all.map(Data::from)
    })
}
