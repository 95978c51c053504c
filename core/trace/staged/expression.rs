//! Variables, places and the expressions that build values.

use std::any::type_name;

use super::{Peel, Raw, Sym, locate};
use crate::ir::{Math, Scalar};
use crate::trace::data::Data;
use crate::trace::library::Number;
use crate::trace::limits;
use crate::trace::place::{Place, Step};
use crate::trace::state::{self, Flow, refuse};
use crate::trace::stream::{IS_CLOSED, IS_OPEN};
use crate::trace::term::Term;
use crate::trace::variable::{self, Access, Var};

/// `let name = value`.
pub fn bind<T>(value: Sym<T>, name: &'static str) -> Sym<T> {
    value.holding(Raw::record(|| value.raw().read().inspect(|data| state::name(data, name))))
}

/// `let mut name = value`.
pub fn bind_mut<T>(value: Sym<T>, name: &'static str) -> Sym<T> {
    value.holding(new_variable(value.raw(), name))
}

fn new_variable(value: Raw, name: &'static str) -> Raw {
    Raw::record(|| Ok(Var::new(value.read()?, name)))
}

/// What a variable holds before it is assigned.
pub fn unset<T>() -> Sym<T> {
    Sym::new(Raw::of(Data::Unset))
}

/// `()`.
pub fn unit() -> Sym<()> {
    Sym::new(record(&[]))
}

/// The value that a place has now. It is also `&place`.
#[track_caller]
pub fn read(place: Raw) -> Raw {
    locate();
    Raw::record(|| place.read())
}

/// `&mut place`.
#[track_caller]
pub fn borrow(place: Raw) -> Raw {
    locate();
    Raw::record(|| place.place()?.borrowed())
}

/// `place = value`.
#[track_caller]
pub fn assign<T>(place: Sym<T>, value: Sym<T>) -> Sym<()> {
    locate();
    Sym::new(write(place.raw(), value.raw()))
}

fn write(place: Raw, value: Raw) -> Raw {
    Raw::record(|| place.place()?.write(&value.read()?).map(|()| Data::unit()))
}

/// `base.name`.
#[track_caller]
pub fn field(base: Raw, name: &'static str) -> Raw {
    locate();
    Raw::record(|| base.place()?.step(Step::Field(name)))
}

/// The types that `*` applies to.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot dereference `{Self}`",
    note = "only `&` and `&mut` can be dereferenced; name the field instead"
)]
pub trait Reference {}

#[diagnostic::do_not_recommend]
impl<T: ?Sized> Reference for &T {}

#[diagnostic::do_not_recommend]
impl<T: ?Sized> Reference for &mut T {}

/// `*reference`.
#[track_caller]
pub fn dereference<T: Reference>(reference: Sym<T>) -> Raw {
    locate();
    Raw::record(|| reference.raw().place()?.dereferenced())
}

/// `value as T`.
pub fn cast<T: Number>(value: Raw) -> Sym<T> {
    Sym::new(cast_to(value, T::__SCALAR))
}

pub(in crate::trace) fn cast_to(value: Raw, scalar: Scalar) -> Raw {
    Raw::record(|| Ok(Data::from(value.read()?.term()?.cast(scalar))))
}

/// A maths function of one float.
pub(crate) fn math(function: Math, x: Raw) -> Raw {
    Raw::record(|| Ok(Data::from(x.read()?.term()?.math(function))))
}

/// `value`, coerced to the type of `hole` as rustc did in a witness.
#[track_caller]
pub fn coerce<To, From>(hole: Sym<To>, value: Sym<From>) -> Sym<To> {
    locate();
    hole.holding(coerce_by_name(value.raw(), type_name::<From>(), type_name::<To>()))
}

// No trait can tell one coercion from another for every type, generic ones included. Their names
// can, and a pair that is not understood is refused.
fn coerce_by_name(value: Raw, from: &str, to: &str) -> Raw {
    fn referent(name: &str) -> &str {
        name.strip_prefix("&mut ").or(name.strip_prefix('&')).map_or(name, referent)
    }
    if from == to {
        return value;
    }
    Raw::record(|| {
        let mut place = value.place()?;
        let (old, new) = (referent(from), referent(to));
        if old != new && old.starts_with('[') && new.starts_with('[') {
            place = place.step(Step::Range(Term::index(0), place.len()?))?;
        } else if old != new && !new.starts_with("dyn ") && !new.starts_with("fn(") {
            refuse(format_args!(
                "a kernel cannot coerce `{from}` to `{to}`; name the field instead"
            ))?;
        }
        let place = place.peeled()?;
        if to.starts_with("&mut ") { place.borrowed() } else { place.read() }
    })
}

/// A tuple or a struct.
pub fn record(fields: &[(&'static str, Raw)]) -> Raw {
    Raw::record(|| Ok(Data::record(read_fields(fields)?)))
}

fn read_fields(fields: &[(&'static str, Raw)]) -> Flow<Vec<(&'static str, Data)>> {
    fields.iter().map(|&(name, value)| Ok((name, value.read()?))).collect()
}

/// `T { fields, ..base }`. The bound keeps out the variants of enums, which would need a tag.
pub fn structure<T: Peel>(fields: &[(&'static str, Raw)], base: Option<Raw>) -> Sym<T> {
    Sym::new(base.map_or_else(|| record(fields), |base| updated(base, fields)))
}

fn updated(base: Raw, fields: &[(&'static str, Raw)]) -> Raw {
    Raw::record(|| {
        let mut fields = read_fields(fields)?;
        if let Data::Record(others) = base.read()? {
            let is_kept = |name| fields.iter().all(|field| field.0 != name);
            let kept: Vec<_> = others.iter().filter(|other| is_kept(other.0)).cloned().collect();
            fields.extend(kept);
        }
        Ok(Data::record(fields))
    })
}

/// `Some(content)`.
pub fn some(content: Raw) -> Raw {
    Raw::record(|| Ok(Data::some(content.read()?)))
}

/// `[a, b, c]`.
pub fn array<T, const N: usize>(_: Sym<T>, items: [Sym<T>; N]) -> Sym<[T; N]> {
    Sym::new(list(&items.map(Sym::raw)))
}

fn list(items: &[Raw]) -> Raw {
    Raw::record(|| {
        let items = items.iter().map(|item| item.read()).collect::<Flow<Vec<_>>>()?;
        items.first().map_or(Ok(()), |first| limits::check_array(first, items.len()))?;
        Ok(Data::array(items))
    })
}

/// `[item; N]`.
pub fn repeat<T, const N: usize>(item: Sym<T>) -> Sym<[T; N]> {
    Sym::new(Raw::record(|| limits::repeated(item.raw().read()?, N)))
}

/// `start..end`, or `start..=end`.
pub fn range(start: Option<Raw>, end: Option<Raw>, is_closed: bool) -> Raw {
    let mark = (if is_closed { IS_CLOSED } else { IS_OPEN }, unit().raw());
    let fields = [start.map(|start| ("start", start)), end.map(|end| ("end", end)), Some(mark)];
    record(&fields.into_iter().flatten().collect::<Vec<_>>())
}

/// The two sides of `place += value`, in Rust's order: the value first if both are primitive.
///
/// A type parameter is never primitive, and a trace cannot tell one from the type it stands for. So
/// in a generic function the order must not matter.
#[track_caller]
pub fn compound_operands<L, R>(
    is_generic: bool,
    place: &dyn Fn() -> Sym<L>,
    value: &dyn Fn() -> Sym<R>,
) -> (Sym<L>, Sym<R>) {
    let is_primitive = |name: &str| name.chars().all(char::is_alphanumeric);
    if !is_primitive(type_name::<L>()) || !is_primitive(type_name::<R>()) {
        return (place(), value());
    }
    if !is_generic {
        let value = value();
        return (place(), value);
    }
    let (value, by_value) = variable::watch(value);
    let (place, by_place) = variable::watch(place);
    locate();
    let disturbs = |writers: &[Access], others: &[Access]| {
        writers.iter().any(|a| a.writes && others.iter().any(|b| a.variable == b.variable))
    };
    let checked = Raw::record::<Place>(|| {
        if disturbs(&by_value, &by_place) || disturbs(&by_place, &by_value) {
            refuse("one side of this assignment changes what the other uses; bind one with `let`")?;
        }
        place.raw().place()
    });
    (place.holding(checked), value)
}
