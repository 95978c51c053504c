//! What the reductions share: checking a term's numbers, and declaring them.

use crate::element::Layout;
use crate::ir::passes::FloatMode;
use crate::ir::{Builder, Constant, Function, Scalar, Value};
use crate::{Error, ErrorKind, Result};

/// What a `method` is asked to reduce: what the function called `kernel` returns.
#[derive(Clone, Copy)]
pub(super) struct Terms<'a> {
    pub(super) method: &'a str,
    pub(super) kernel: &'a str,
    pub(super) layout: &'a Layout,
    pub(super) mode: FloatMode,
}

/// The type of each scalar of a term, and the end of its name.
pub(super) fn columns(term: &Layout) -> Vec<(Scalar, String)> {
    term.columns().into_iter().map(|column| column.scalar).zip(term.scalar_names("")).collect()
}

/// A parameter for each column, whose name starts with `root`.
pub(super) fn declare(
    builder: &mut Builder,
    root: &str,
    columns: &[(Scalar, String)],
) -> Vec<Value> {
    let named = |(scalar, name): &(Scalar, String)| {
        let parameter = builder.parameter(*scalar);
        builder.name(parameter, &format!("{root}{name}"))
    };
    columns.iter().map(named).collect()
}

/// The function that gives its parameters back.
pub(super) fn unchanged(root: &str, columns: &[(Scalar, String)]) -> Function {
    let mut builder = Builder::default();
    let state = declare(&mut builder, root, columns);
    builder.finish(state)
}

/// The greatest value of a number type, or the least. For a float it is infinite.
pub(super) fn limit(scalar: Scalar, is_greatest: bool) -> Constant {
    match (scalar.is_float(), is_greatest) {
        (true, true) => Constant::float(scalar, f64::INFINITY),
        (true, false) => Constant::float(scalar, f64::NEG_INFINITY),
        (false, true) => Constant::integer(scalar, scalar.range().1),
        (false, false) => Constant::integer(scalar, scalar.range().0),
    }
}

/// Refuses a term that holds anything but numbers.
pub(super) fn require_numbers(Terms { method, kernel, layout, .. }: Terms) -> Result<()> {
    let Some((path, what)) = layout.first_non_number() else { return Ok(()) };
    let message = format!(
        "`{method}` takes numbers, but in what `{kernel}` returns, `output{path}` is {what}; return \
         a number in its place, or combine the terms yourself with `reduce`"
    );
    Err(Error::new(ErrorKind::Unsupported, message))
}

/// Refuses a term that holds anything but floats.
pub(super) fn require_floats(terms @ Terms { method, kernel, layout, .. }: Terms) -> Result<()> {
    require_numbers(terms)?;
    let mut scalars = layout.columns().into_iter().map(|column| column.scalar);
    let Some(integer) = scalars.find(|scalar| !scalar.is_float()) else { return Ok(()) };
    let message = format!(
        "`{method}` takes floats, but what `{kernel}` returns holds the integer type `{integer}`; \
         convert it with `as`"
    );
    Err(Error::new(ErrorKind::Unsupported, message))
}

/// The type of a term that must be one number.
pub(super) fn require_one_number(Terms { method, kernel, layout, .. }: Terms) -> Result<Scalar> {
    if let Layout::Scalar(scalar) = *layout
        && scalar != Scalar::Bool
    {
        return Ok(scalar);
    }
    let message = format!(
        "`{method}` takes one float or integer for each term, and `{kernel}` returns something \
         else; return only the number to go by"
    );
    Err(Error::new(ErrorKind::Unsupported, message))
}
