//! Joins views along their first axis.

use super::map::assign;
use crate::element::Layout;
use crate::storage::Storage;
use crate::view::{Access, Kind, Node, Operand, Region};
use crate::{Error, ErrorKind, Result};

/// The items of all `parts` have this `layout`.
pub(crate) fn concat<'a>(parts: Vec<Node<'a>>, layout: &Layout) -> Result<Storage> {
    let with_an_axis =
        |part: Node<'a>| if part.shape.is_empty() { part.broadcast(&[1]) } else { part };
    let parts: Vec<_> =
        parts.into_iter().map(|part| part.checked().map(with_an_axis)).collect::<Result<_>>()?;
    let shapes: Vec<_> = parts.iter().map(|part| &part.shape).collect();
    if shapes.is_empty() || shapes.iter().any(|shape| shape[1..] != shapes[0][1..]) {
        let message = format!(
            "`concat` needs at least one view, and all must have one shape but for their first axis, not {shapes:?}"
        );
        return Err(Error::new(ErrorKind::Shape, message));
    }
    let mut shape = shapes[0].clone();
    let rows = shapes.iter().try_fold(0, |rows, shape| shape[0].checked_add(rows));
    shape[0] = rows.ok_or_else(|| {
        Error::new(ErrorKind::OutOfMemory, format!("the `concat` of {shapes:?} overflows"))
    })?;
    let mut whole = Storage::allocate(&Node::device_of(&parts)?, &shape, layout.bytes())?;
    let (mut starts, mut first) = (vec![0; shape.len()], 0);
    for (number, part) in parts.into_iter().enumerate() {
        let (rows, len) = (part.shape[0], part.len());
        match part.kind {
            Kind::Array(array) if array.device() == whole.device() && !array.is_interleaved() => {
                whole.copy_items(first, array, layout)?;
            }
            _ => {
                let region = Region { starts: starts.clone(), shape: part.shape.clone() };
                assign(Operand(Access::Write(&mut whole, Some(region))), part, layout).map_err(
                    |error| {
                        Error::new(error.kind(), format!("in part {number} of `concat`: {error}"))
                    },
                )?;
            }
        }
        (starts[0], first) = (starts[0] + rows, first + len);
    }
    Ok(whole)
}
