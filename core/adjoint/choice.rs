//! A slice or a gather works out only the items that it chooses, and so must its adjoint, since the others might trap.

use std::panic::Location;

use super::numbers::{repeated, strided, strides};
use crate::Result;
use crate::ir::Scalar;
use crate::view::{Kind, Node};

/// If a `view` chooses among items that can trap, the same view with that choice made one level nearer to its arrays.
pub(super) fn chosen_first<'a>(view: &Node<'a>) -> Result<Option<Node<'a>>> {
    let (all, choose): (_, &dyn Fn(&Node<'a>) -> Node<'a>) = match &view.kind {
        Kind::Slice { starts, inner } => {
            (inner, &|all| all.clone().slice(starts.clone(), &view.shape))
        }
        Kind::Gather { values, indices, index, at } => {
            (values, &|all| all.clone().gather((**indices).clone(), *index, at))
        }
        _ => return Ok(None),
    };
    if all.shape.is_empty() || !can_fail(all)? {
        return Ok(None);
    }
    let at_places = |items: &Node<'a>, places| {
        items.clone().gather(choose(&places), Scalar::U64, Location::caller())
    };
    Ok(Some(match &all.kind {
        &Kind::Map { kernel, mode, ref arguments } => {
            let one = |one: &Node<'a>| if one.shape.is_empty() { one.clone() } else { choose(one) };
            let arguments = arguments.iter().map(one).collect();
            Node::new(&view.shape, Kind::Map { kernel, mode, arguments })
        }
        Kind::Zip(parts) => Node::zip(parts.iter().map(choose).collect()),
        Kind::On(device, inner) => choose(inner).on(device),
        Kind::Gather { values, indices, index, at } => {
            (**values).clone().gather(choose(indices), *index, at)
        }
        Kind::Slice { starts, inner } => {
            let strides = strides(&inner.shape);
            let first = starts.iter().zip(&strides).map(|(start, stride)| start * stride).sum();
            at_places(inner, strided(&all.shape, first, &strides)?)
        }
        Kind::Broadcast(inner) => {
            let axis = all.shape.len() - inner.shape.len();
            at_places(inner, repeated(&inner.shape, &all.shape, axis)?)
        }
        Kind::Product(parts) => {
            let (mut members, mut axis) = (Vec::new(), 0);
            for part in parts {
                members.push(at_places(part, repeated(&part.shape, &all.shape, axis)?));
                axis += part.shape.len();
            }
            Node::zip(members)
        }
        _ => return Ok(None),
    }))
}

/// Whether an item of a `view` might trap, or never end.
pub(crate) fn can_fail(view: &Node) -> Result<bool> {
    let by_itself = match &view.kind {
        Kind::Gather { .. } => true,
        Kind::Map { kernel, .. } => {
            let traced = kernel.trace()?;
            !traced.traps.is_empty() || traced.function.cost().is_guess
        }
        _ => false,
    };
    view.parts().try_fold(by_itself, |found, part| Ok(found || can_fail(part)?))
}
