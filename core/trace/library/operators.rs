//! Arithmetic on numbers, vectors and complex numbers.

use super::comparisons::{self, EQ, PARTIAL_CMP};
use super::slices::{INDEX, INDEX_MUT};
use super::{Native, integers};
use crate::ir::Binary;
use crate::trace::data::Data;
use crate::trace::place::{Place, Step};
use crate::trace::staged::{Operator, Peel, Raw, hash};
use crate::trace::state::{Flow, Stop, refuse};
use crate::trace::term::Term;
use crate::trace::trap;

/// No other crate can give these types an operator, so whichever rustc found is the one here.
#[diagnostic::do_not_recommend]
impl<const NAME: u64, L, R> Operator<NAME, R> for L
where
    L: Peel<Peeled: Native> + ?Sized,
    R: Peel<Peeled: Native> + ?Sized,
{
    const __IS_NATIVE: bool = true;

    fn __operator(operands: &[Raw]) -> Raw {
        native(NAME, operands)
    }
}

/// Each operator, its name, and the name of the assignment with it.
const BINARY: [(Binary, u64, u64); 10] = [
    (Binary::Add, hash("add"), hash("add_assign")),
    (Binary::Sub, hash("sub"), hash("sub_assign")),
    (Binary::Mul, hash("mul"), hash("mul_assign")),
    (Binary::Div, hash("div"), hash("div_assign")),
    (Binary::Rem, hash("rem"), hash("rem_assign")),
    (Binary::And, hash("bitand"), hash("bitand_assign")),
    (Binary::Or, hash("bitor"), hash("bitor_assign")),
    (Binary::Xor, hash("bitxor"), hash("bitxor_assign")),
    (Binary::Shl, hash("shl"), hash("shl_assign")),
    (Binary::Shr, hash("shr"), hash("shr_assign")),
];

const NEG: u64 = hash("neg");
const NOT: u64 = hash("not");

fn native(name: u64, operands: &[Raw]) -> Raw {
    Raw::record(|| {
        let place = operands[0].place()?.peeled()?;
        let (a, b) = (place.read()?, operands[1].read()?.peeled()?);
        Ok(Place::from(match name {
            NEG => a.map(&mut |term| -term),
            NOT => a.map(&mut |term| !term),
            EQ => comparisons::equal(&a, &b)?.into(),
            PARTIAL_CMP => comparisons::partial_cmp(a.term()?, b.term()?),
            INDEX | INDEX_MUT => return component(&place, &a, b.term()?),
            _ => {
                let known = BINARY.iter().find(|row| row.1 == name || row.2 == name);
                let &(op, _, assignment) = known.ok_or(Stop)?;
                let result = arithmetic(op, &a, &b)?;
                if name == assignment {
                    place.write(&result).map(|()| Data::unit())?
                } else {
                    result
                }
            }
        }))
    })
}

/// `vector[index]`.
fn component(place: &Place, vector: &Data, index: Term) -> Flow<Place> {
    let axes: Vec<_> =
        ["x", "y", "z", "w"].into_iter().filter(|a| vector.find(a).is_some()).collect();
    trap::require(trap::below(index, Term::index(axes.len())), "index out of bounds")?;
    let (&last, others) = axes.split_last().ok_or(Stop)?;
    others.iter().enumerate().try_rfold(place.step(Step::Field(last))?, |later, (k, axis)| {
        Ok(Place::either(index.equals(Term::index(k)), &place.step(Step::Field(axis))?, &later))
    })
}

pub(super) fn arithmetic(op: Binary, a: &Data, b: &Data) -> Flow<Data> {
    let either_with = |field| [a, b].into_iter().find(|data| data.find(field).is_some());
    if let Some(Data::Record(axes)) = either_with("x") {
        let each = axes.iter().map(|&(axis, _)| {
            Ok((axis, arithmetic(op, a.find(axis).unwrap_or(a), b.find(axis).unwrap_or(b))?))
        });
        return Ok(Data::record(each.collect::<Flow<Vec<_>>>()?));
    }
    if either_with("re").is_some() {
        return complex(op, a, b);
    }
    scalar(op, a.term()?, b.term()?).map(Data::from)
}

fn scalar(op: Binary, a: Term, b: Term) -> Flow<Term> {
    if matches!(op, Binary::Div | Binary::Rem) && a.scalar().is_integer() {
        integers::require_divisible(a, b)?;
    }
    // The count of a shift may be of another type.
    Ok(a.binary(op, b.cast(a.scalar())))
}

/// The formulas of `num_complex`, operation for operation. One side may be real.
fn complex(op: Binary, left: &Data, right: &Data) -> Flow<Data> {
    let parts = |z: &Data| {
        Ok((z.find("re").unwrap_or(z).term()?, z.find("im").map(Data::term).transpose()?))
    };
    let ((a, b), (c, d)) = (parts(left)?, parts(right)?);
    let divide = |x, y| scalar(Binary::Div, x, y);
    let (re, im) = match (op, b, d) {
        (Binary::Add | Binary::Sub, Some(b), Some(d)) => (scalar(op, a, c)?, scalar(op, b, d)?),
        (Binary::Add | Binary::Sub, Some(b), None) => (scalar(op, a, c)?, b),
        (Binary::Add, None, Some(d)) => (a + c, d),
        (Binary::Sub, None, Some(d)) => (a - c, d.zero() - d),
        (Binary::Mul | Binary::Div | Binary::Rem, Some(b), None) => {
            (scalar(op, a, c)?, scalar(op, b, c)?)
        }
        (Binary::Mul, Some(b), Some(d)) => (a * c - b * d, a * d + b * c),
        (Binary::Mul, None, Some(d)) => (a * c, a * d),
        (Binary::Div, Some(b), Some(d)) => {
            let norm = c * c + d * d;
            (divide(a * c + b * d, norm)?, divide(b * c - a * d, norm)?)
        }
        (Binary::Div, None, Some(d)) => {
            let norm = c * c + d * d;
            (divide(a * c, norm)?, d.zero() - divide(a * d, norm)?)
        }
        _ => refuse("a kernel cannot take a remainder by a complex number")?,
    };
    Ok(Data::record([("re", re.into()), ("im", im.into())]))
}
