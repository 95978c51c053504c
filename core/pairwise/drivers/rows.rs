//! Specialises a call on the length of its rows. All that follows sees a kernel that takes `[T; N]`.

use super::Call;
use crate::Result;
use crate::element::Layout;
use crate::exec::Executor;
use crate::ir::Scalar;
use crate::memo::memo;
use crate::pairwise::domain::Domain;
use crate::primitives::map::{row_as_array, rows_as_columns};
use crate::storage::{ArrayId, Storage};
use crate::trace::Kernel;
use crate::view::{Kind, Node};

/// The longest row that a kernel is compiled for.
pub(in crate::pairwise) const LONGEST_ROW: usize = 4096;

/// The most memory that transposed copies of rows may take.
const SCRATCH_BYTES: usize = 64 << 20;

/// A side's rows are copied if each meets at least so many items.
const FEWEST_PARTNERS: usize = 256;

/// A slice that the kernel takes.
struct Slice<'a> {
    /// That of the argument that holds it.
    position: usize,
    /// The rows, or the table.
    node: Node<'a>,
    /// The type and the number of its floats, if it is to be an array.
    fixed: Option<(Scalar, usize)>,
}

impl<'a> Call<'a> {
    /// What `run` makes of the call with arrays in place of its rows of floats, and of any tables that
    /// are as long. Only a call over all pairs is changed, or one whose argument at `needed` has a slice.
    pub(in crate::pairwise) fn with_fixed_rows<T>(
        self,
        needed: Option<usize>,
        exec: Executor,
        run: impl FnOnce(Call) -> Result<T>,
    ) -> Result<T> {
        let is_dense = matches!(self.op.domain, Domain::All)
            && !self.op.near.has_cutoff()
            && self.tree.is_none()
            && exec.ranks.is_none();
        self.fixing_rows(needed, is_dense, run)
    }

    /// The same for a call whose sides have any rows. They are read where they lie, so a gradient can follow them.
    pub(in crate::pairwise) fn with_rows_as_arrays<T>(
        mut self,
        run: impl FnOnce(Call) -> Result<T>,
    ) -> Result<T> {
        let first = slices_of(&mut self.op.arguments[..2]).first().map(|slice| slice.0);
        self.fixing_rows(first, false, run)
    }

    fn fixing_rows<T>(
        mut self,
        needed: Option<usize>,
        is_dense: bool,
        run: impl FnOnce(Call) -> Result<T>,
    ) -> Result<T> {
        let slices = self.slices(needed)?;
        let is_needed = slices.iter().any(|slice| Some(slice.position) == needed);
        if !(is_dense || is_needed) || slices.iter().all(|slice| slice.fixed.is_none()) {
            return run(self);
        }
        let lengths = slices.iter().map(|slice| slice.fixed.map(|(_, len)| len)).collect();
        self.op.kernel = match specialised(self.op.kernel, lengths) {
            Ok(kernel) => kernel,
            Err(error) if is_needed => return Err(error),
            Err(_) => return run(self),
        };
        let copies = if is_dense { self.copies(&slices)? } else { Vec::new() };

        let (mut call, parameters): (Call, _) = (self.clone(), self.op.kernel.parameters());
        for ((position, node), slice) in slices_of(&mut call.op.arguments).into_iter().zip(&slices)
        {
            let Some((scalar, len)) = slice.fixed else { continue };
            let place = place_of(node);
            *node = match copies.iter().find(|copy| Some(&copy.0) == place.as_ref()) {
                Some((_, copy)) => Node::array(copy),
                None => row_as_array(node.clone(), parameters[position].name, scalar, len)?,
            };
        }
        run(call)
    }

    /// None for a kernel that the library derived, whose own were fixed before.
    fn slices(&mut self, needed: Option<usize>) -> Result<Vec<Slice<'a>>> {
        let nodes = slices_of(&mut self.op.arguments).into_iter();
        let nodes: Vec<_> = nodes.map(|(position, node)| (position, node.clone())).collect();
        if nodes.is_empty() {
            return Ok(Vec::new());
        }
        self.op.check()?;
        let row_length = |node: &Node| match &node.kind {
            Kind::Rows(inner) => inner.shape.last().copied(),
            _ => None,
        };
        let slice = |(&(position, ref node), item): (&(usize, Node<'a>), Layout)| {
            let len = match node.kind {
                Kind::Table(table) => Some(table.len()).filter(|&len| {
                    // A `Table` is indexed by its shape, so its length would fix no loop.
                    let is_slice = matches!(self.op.arguments[position].kind, Kind::Table(_));
                    Some(position) == needed
                        || is_slice && nodes.iter().any(|(_, other)| row_length(other) == Some(len))
                }),
                _ => row_length(node),
            };
            let fixed = match (item, len) {
                (Layout::Scalar(scalar), Some(len @ 1..=LONGEST_ROW)) if scalar.is_float() => {
                    Some((scalar, len))
                }
                _ => None,
            };
            Slice { position, node: node.clone(), fixed }
        };
        Ok(nodes.iter().zip(self.op.kernel.open_slices()).map(slice).collect())
    }

    /// Neighbouring threads or lanes read neighbouring items, which in rows lie far apart. So rows that
    /// are read often are first copied into columns. Those that both sides read are copied once.
    fn copies(&self, slices: &[Slice]) -> Result<Vec<(Place, Storage)>> {
        let (mut copies, mut room) = (Vec::<(Place, Storage)>::new(), SCRATCH_BYTES);
        for slice in slices.iter().filter(|slice| slice.position < 2) {
            if let (Some((scalar, len @ 2..)), Some(place), &[count @ (1..)]) =
                (slice.fixed, place_of(&slice.node), &slice.node.shape[..])
                && self.op.arguments[1 - slice.position].len() >= FEWEST_PARTNERS
                && copies.iter().all(|copy| copy.0 != place)
                && let Some(left) = room.checked_sub(count * len * scalar.bytes())
            {
                copies.push((place, rows_as_columns(&slice.node, scalar, len)?));
                room = left;
            }
        }
        Ok(copies)
    }
}

/// A kernel may be too large for some lengths, and that is kept too.
fn specialised(kernel: Kernel, lengths: Vec<Option<usize>>) -> Result<Kernel> {
    let made = memo((kernel, lengths), |(kernel, lengths)| {
        let kernel = kernel.with_lengths(lengths);
        Ok(kernel.trace().map(|_| kernel))
    });
    made?.clone()
}

/// The rows and the tables among `arguments`, as the kernel takes them, each with its argument's position.
fn slices_of<'n, 'a>(arguments: &'n mut [Node<'a>]) -> Vec<(usize, &'n mut Node<'a>)> {
    let (mut found, mut pending) =
        (Vec::new(), Vec::from_iter(arguments.iter_mut().enumerate().rev()));
    while let Some((position, node)) = pending.pop() {
        if matches!(node.kind, Kind::Rows(_) | Kind::Table(_)) {
            found.push((position, node));
            continue;
        }
        match &mut node.kind {
            Kind::On(_, inner)
            | Kind::Slice { inner, .. }
            | Kind::Broadcast(inner)
            | Kind::Gather { values: inner, .. } => {
                pending.push((position, inner));
            }
            Kind::Zip(parts) | Kind::Product(parts) => {
                pending.extend(parts.iter_mut().rev().map(|part| (position, part)));
            }
            _ => {}
        }
    }
    found
}

/// An array, and the starts and the shape of each slice of it.
type Place = (ArrayId, Vec<usize>);

/// What is equal for rows of the same items.
fn place_of(node: &Node) -> Option<Place> {
    match &node.kind {
        Kind::Array(array) => Some((array.id(), Vec::new())),
        Kind::Rows(inner) | Kind::On(_, inner) => place_of(inner),
        Kind::Slice { starts, inner } => {
            place_of(inner).map(|(id, outer)| (id, [&outer[..], starts, &node.shape].concat()))
        }
        _ => None,
    }
}
