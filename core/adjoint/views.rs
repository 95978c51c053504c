//! The adjoint of each kind of view.

use std::panic::Location;

use super::choice::chosen_first;
use super::map::{assign, store};
use super::numbers::{INDEX, added, part, repeated, zeros};
use super::reductions::reduce;
use super::sequences::scatter_add;
use crate::element::Layout;
use crate::exec::Options;
use crate::graph::{Back, no_gradient};
use crate::primitives::map::Op;
use crate::reduce::Reducer;
use crate::storage::Storage;
use crate::view::{Access, Kind, Node, Operand, Region};
use crate::{Error, Result};

impl Back {
    /// Passes the `adjoint` of a `view`, whose items have this `layout`, on to its arrays. An adjoint of one
    /// item serves every item, and a view of one item gets the sum.
    pub(crate) fn give(
        &mut self,
        view: &Node,
        layout: &Layout,
        mut adjoint: Storage,
    ) -> Result<()> {
        if !self.wants(view) || !layout.has_floats() || view.len() == 0 {
            return Ok(());
        } else if let Some(same) = chosen_first(view)? {
            return self.give(&same, layout, adjoint);
        }
        let numbers = layout.as_numbers();
        if view.len() == 1 && adjoint.len() != 1 {
            adjoint = reduce(Node::array(&adjoint), &numbers, Reducer::Sum)?;
        }
        let is_shared = adjoint.len() != view.len();
        adjoint.set_shape(if is_shared { &[] } else { &view.shape });
        let each = Node::array(&adjoint).broadcast(&view.shape);
        let array = match &view.kind {
            Kind::Array(array) => array,
            Kind::Owned(array) => array.storage(),
            Kind::On(_, inner) => return self.give(inner, layout, adjoint),
            Kind::Zip(parts) | Kind::Product(parts) => {
                return self.give_members(view, parts, layout, &adjoint);
            }
            Kind::Slice { starts, inner } => {
                let mut whole = zeros(adjoint.device(), &inner.shape, &numbers)?;
                let region = Region { starts: starts.clone(), shape: view.shape.clone() };
                assign(Operand(Access::Write(&mut whole, Some(region))), each, &numbers)?;
                return self.give(inner, layout, whole);
            }
            Kind::Broadcast(inner) => {
                return self.give_repeated(
                    inner,
                    layout,
                    each,
                    view.shape.len() - inner.shape.len(),
                );
            }
            Kind::Gather { values, indices, index, .. } => {
                let places = ((**indices).clone(), Layout::Scalar(*index));
                return self.give_at(values, layout, places, each);
            }
            Kind::Map { .. } => return self.pull_adjoint(&Op::of_view(view.clone())?, &adjoint),
            _ => return Err(no_gradient("go through this view", "make it an array first")),
        };
        let adjoint = if is_shared { store(each, &numbers)? } else { adjoint };
        self.add(array, adjoint, |earlier, later| added(earlier, later, &numbers))
    }

    /// The same for a `view` of tuples.
    fn give_members(
        &mut self,
        view: &Node,
        parts: &[Node],
        layout: &Layout,
        adjoint: &Storage,
    ) -> Result<()> {
        let Layout::Struct(fields) = layout else {
            return Err(Error::internal("the items of a view of tuples are no tuples"));
        };
        let (mut first, mut axis) = (0, 0);
        for (member, own) in parts.iter().zip(fields.iter().map(|field| &field.layout)) {
            if self.wants(member) && own.has_floats() {
                let adjoint = part(adjoint, layout, own, first)?;
                if matches!(view.kind, Kind::Zip(_)) {
                    self.give(member, own, adjoint)?;
                } else {
                    self.give_repeated(
                        member,
                        own,
                        Node::array(&adjoint).broadcast(&view.shape),
                        axis,
                    )?;
                }
            }
            (first, axis) = (first + own.width(), axis + member.shape.len());
        }
        Ok(())
    }

    /// The same for a `view` that is repeated, and whose axes start at this one of the `adjoint`.
    fn give_repeated(
        &mut self,
        view: &Node,
        layout: &Layout,
        adjoint: Node,
        axis: usize,
    ) -> Result<()> {
        if view.len() == 1 {
            return self.give(view, layout, reduce(adjoint, &layout.as_numbers(), Reducer::Sum)?);
        }
        let places = repeated(&view.shape, &adjoint.shape, axis)?;
        self.give_at(view, layout, (places, INDEX), adjoint)
    }

    /// The same for the items of a `view` at some `places`, which have that layout.
    fn give_at<'a>(
        &mut self,
        view: &Node,
        layout: &Layout,
        (places, index): (Node<'a>, Layout),
        adjoint: Node<'a>,
    ) -> Result<()> {
        let entry = Layout::tuple([("index", index), ("value", layout.as_numbers())]);
        self.give_entries(view, layout, (Node::zip(vec![places, adjoint]), entry))
    }

    /// The same for `entries` of that layout, as `scatter_add` takes them.
    pub(super) fn give_entries(
        &mut self,
        view: &Node,
        layout: &Layout,
        entries: (Node, Layout),
    ) -> Result<()> {
        let numbers = layout.as_numbers();
        let mut sums = zeros(&Node::device_of([&entries.0])?, &view.shape, &numbers)?;
        scatter_add(entries, (&mut sums, numbers), Location::caller(), Options::default())?;
        self.give(view, layout, sums)
    }

    /// For a call that wrote to an `array`, or to a `part` of it. Passes on the `adjoint` of the items that it
    /// left, and gives that of the others.
    pub(crate) fn split_written(
        &mut self,
        (array, part): (&Storage, Option<&Region>),
        layout: &Layout,
        adjoint: Option<Storage>,
    ) -> Result<Storage> {
        let numbers = layout.as_numbers();
        let Some(adjoint) = adjoint else {
            return zeros(array.device(), part.map_or(array.shape(), |part| &part.shape), &numbers);
        };
        let Some(part) = part else { return Ok(adjoint) };
        let inside =
            store(Node::array(&adjoint).slice(part.starts.clone(), &part.shape), &numbers)?;
        let (mut outside, zero) = (adjoint.fork()?, vec![0; numbers.width()]);
        let hole = Operand(Access::Write(&mut outside, Some(part.clone())));
        assign(hole, Node::value(numbers.clone(), zero), &numbers)?;
        self.give(&Node::array(array), layout, outside).map(|()| inside)
    }
}
