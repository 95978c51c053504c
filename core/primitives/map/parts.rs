//! Takes a view apart into plain arrays, so that its rows can be sent to another rank and put together there.

use std::hash::{DefaultHasher, Hash, Hasher};

use super::copy::stored_as;
use crate::cluster::refusal;
use crate::element::{Layout, Role};
use crate::ir::passes::FloatMode;
use crate::storage::Storage;
use crate::trace::Kernel;
use crate::view::{Held, Kind, Node};
use crate::{Device, Result};

/// An array whose leading axes are those of its view.
pub(crate) struct Part<'a> {
    pub(crate) items: Held<'a>,
    pub(crate) layout: Layout,
    /// The axis that the view's slices lie along, if it has them.
    inner: Vec<usize>,
}

/// How a view is made of parts.
pub(crate) enum Frame<'a> {
    Part(usize),
    /// What serves every item, with the layout of its own items.
    Shared(Node<'a>, Layout),
    Zip(Vec<Self>),
    Rows(usize),
    Map(Kernel, FloatMode, Vec<Self>),
}

/// The parts of a call's views.
pub(crate) struct Parts<'a> {
    device: Device,
    /// Whether elementwise kernels stay fused, and so round as they did. They then run on the
    /// other rank, with its own of what is shared.
    keeps_kernels: bool,
    pub(crate) all: Vec<Part<'a>>,
}

impl Part<'_> {
    /// Its shape, in a view of this one.
    pub(crate) fn shape(&self, view: &[usize]) -> Vec<usize> {
        [view, &self.inner].concat()
    }
}

impl<'a> Parts<'a> {
    pub(crate) fn new(device: Device, keeps_kernels: bool) -> Self {
        Self { device, keeps_kernels, all: Vec::new() }
    }

    /// The frame of an argument, which may serve every item.
    pub(crate) fn argument(&mut self, node: &Node<'a>, layout: &Layout) -> Result<Frame<'a>> {
        match node.shape.is_empty() {
            true => Ok(Frame::Shared(node.clone(), layout.clone())),
            false => self.split(node, layout),
        }
    }

    /// The frame of a view whose items have this `layout`.
    pub(crate) fn split(&mut self, node: &Node<'a>, layout: &Layout) -> Result<Frame<'a>> {
        match (&node.kind, layout) {
            (Kind::On(_, inner), _) => self.split(inner, layout),
            (Kind::Zip(members), Layout::Struct(fields)) => {
                let each =
                    members.iter().zip(fields).map(|(node, field)| self.split(node, &field.layout));
                each.collect::<Result<_>>().map(Frame::Zip)
            }
            (&Kind::Map { kernel, mode, ref arguments }, _) if self.keeps_kernels => {
                let each = arguments.iter().zip(kernel.parameters());
                let each = each.map(|(node, parameter)| self.argument(node, &parameter.layout));
                Ok(Frame::Map(kernel, mode, each.collect::<Result<_>>()?))
            }
            (Kind::Rows(inner), _) => self.store(inner, layout, node.shape.len()).map(Frame::Rows),
            _ if has_slices(node, layout) => Err(refusal(
                "`rows` inside another view than `zip`",
                "take the `rows` of that view instead",
            )),
            _ => self.store(node, layout, node.shape.len()).map(Frame::Part),
        }
    }

    fn store(&mut self, node: &Node<'a>, layout: &Layout, axes: usize) -> Result<usize> {
        let items = match node.kind {
            Kind::Array(array) if array.has_plain_columns() => Held::Borrowed(array),
            _ => Held::Owned(stored_as(node, layout, &self.device)?),
        };
        self.all.push(Part { items, layout: layout.clone(), inner: node.shape[axes..].to_vec() });
        Ok(self.all.len() - 1)
    }

    /// The view of this `shape`, with other `arrays` for the parts.
    pub(crate) fn join<'b>(
        &self,
        frame: &Frame<'b>,
        shape: &[usize],
        arrays: &[&'b Storage],
    ) -> Node<'b> {
        let each = |frames: &[Frame<'b>]| {
            frames.iter().map(|frame| self.join(frame, shape, arrays)).collect()
        };
        match *frame {
            Frame::Part(part) => Node::array(arrays[part]),
            Frame::Shared(ref node, _) => node.clone(),
            Frame::Zip(ref members) => Node::new(shape, Kind::Zip(each(members))),
            Frame::Rows(part) => Node::new(shape, Kind::Rows(Box::new(Node::array(arrays[part])))),
            Frame::Map(kernel, mode, ref arguments) => {
                Node::new(shape, Kind::Map { kernel, mode, arguments: each(arguments) })
            }
        }
    }

    /// A number that is the same on two ranks if each can put the other's parts in its frame.
    pub(crate) fn digest(&self, frame: &Frame) -> Result<u64> {
        let mut hasher = DefaultHasher::new();
        std::mem::discriminant(frame).hash(&mut hasher);
        let mut members = &[][..];
        match frame {
            &Frame::Part(part) | &Frame::Rows(part) => {
                (&self.all[part].layout, &self.all[part].inner).hash(&mut hasher)
            }
            Frame::Shared(Node { kind: Kind::Value(_, scalars), .. }, _) => {
                scalars.hash(&mut hasher)
            }
            Frame::Shared(node, layout) => self.bytes_of(node, layout)?.hash(&mut hasher),
            Frame::Zip(all) => members = all,
            Frame::Map(kernel, mode, all) => {
                (kernel.name(), mode).hash(&mut hasher);
                members = all;
            }
        }
        for member in members {
            self.digest(member)?.hash(&mut hasher);
        }
        Ok(hasher.finish())
    }

    /// The bytes of what serves every item.
    fn bytes_of(&self, node: &Node, layout: &Layout) -> Result<Vec<u8>> {
        let mut own = Parts::new(self.device.clone(), false);
        match node.kind {
            Kind::Table(table) => own.split(&Node::array(table), layout)?,
            Kind::Zip(ref members) if let Layout::Struct(fields) = layout => {
                let each = members.iter().zip(fields);
                let each = each.map(|(node, field)| self.bytes_of(node, &field.layout));
                return Ok(each.collect::<Result<Vec<_>>>()?.concat());
            }
            _ => own.split(node, layout)?,
        };
        let each =
            own.all.iter().map(|part| part.items.to_bytes(0..part.items.len(), &part.layout));
        Ok(each.collect::<Result<Vec<_>>>()?.concat())
    }
}

/// Whether an item of a view is a slice, or holds one.
fn has_slices(node: &Node, layout: &Layout) -> bool {
    fn holds(layout: &Layout) -> bool {
        matches!(layout, Layout::Struct(fields) if fields.iter().any(|field| field.role == Role::Table || holds(&field.layout)))
    }
    match &node.kind {
        Kind::Rows(_) => true,
        Kind::On(_, inner)
        | Kind::Slice { inner, .. }
        | Kind::Broadcast(inner)
        | Kind::Gather { values: inner, .. } => has_slices(inner, layout),
        _ => holds(layout),
    }
}
