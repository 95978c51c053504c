//! A view without its item type: a tree over arrays, with a shape at each node.

use std::panic::Location;
use std::sync::Arc;

use super::{Fused, FusedSignature, Inputs, Source, ViewSignature};
use crate::element::{Column, Layout};
use crate::ir::passes::FloatMode;
use crate::ir::{Constant, Scalar};
use crate::storage::{Storage, count_items};
use crate::trace::Kernel;
use crate::{Array, Device, Error, ErrorKind, Result};

/// What a view computes. Making one never fails: a mistake is kept, for the call that uses the view
/// to report.
#[derive(Clone)]
pub struct Node<'a> {
    pub(crate) shape: Vec<usize>,
    pub(crate) kind: Kind<'a>,
}

/// See the [`ViewSignature`] of each name.
#[derive(Clone)]
pub(crate) enum Kind<'a> {
    Invalid(Error),
    Array(&'a Storage),
    /// An array that was made for the view.
    Owned(Arc<Array<()>>),
    Value(Layout, Vec<u64>),
    Table(&'a Storage),
    /// What stands for an array or a table in a call that is recorded.
    Recorded {
        slot: usize,
        is_table: bool,
    },
    Indices,
    /// Another view, for a call that must run on this device.
    On(Device, Box<Node<'a>>),
    Zip(Vec<Node<'a>>),
    Product(Vec<Node<'a>>),
    Slice {
        starts: Vec<usize>,
        inner: Box<Node<'a>>,
    },
    Broadcast(Box<Node<'a>>),
    Gather {
        values: Box<Node<'a>>,
        indices: Box<Node<'a>>,
        index: Scalar,
        at: &'static Location<'static>,
    },
    Rows(Box<Node<'a>>),
    /// An argument of rank 0 serves every item.
    Map {
        kernel: Kernel,
        mode: FloatMode,
        arguments: Vec<Node<'a>>,
    },
    Fused(Box<Fused<'a>>),
}

impl<'a> Node<'a> {
    pub(crate) fn new(shape: &[usize], kind: Kind<'a>) -> Self {
        match count_items(shape) {
            Some(_) => Self { shape: shape.to_vec(), kind },
            None => Self::invalid(
                ErrorKind::OutOfMemory,
                format!("the size of a view of shape {shape:?} overflows"),
            ),
        }
    }

    pub(crate) fn invalid(kind: ErrorKind, message: String) -> Self {
        Self { shape: Vec::new(), kind: Kind::Invalid(Error::new(kind, message)) }
    }

    pub(crate) fn array(array: &'a Storage) -> Self {
        Self::new(array.shape(), Kind::Array(array))
    }

    /// One element, which has these scalars.
    pub(crate) fn value(layout: Layout, scalars: Vec<u64>) -> Self {
        Self::new(&[], Kind::Value(layout, scalars))
    }

    /// One `[usize; N]`.
    pub(crate) fn sizes(sizes: &[usize]) -> Self {
        let layout = Layout::Scalar(Scalar::U64).repeated(sizes.len());
        Self::value(layout, sizes.iter().map(|&size| size as u64).collect())
    }

    /// A view whose items have no scalars.
    pub(crate) fn nothing(shape: &[usize]) -> Self {
        Self::new(shape, Kind::Value(Layout::NOTHING, Vec::new()))
    }

    /// The tuples of the items of `parts`, which must have one shape.
    pub(crate) fn zip(parts: Vec<Self>) -> Self {
        Self::from_parts(parts, |parts| {
            let shape = parts[0].shape.clone();
            if parts.iter().all(|part| part.shape == shape) {
                return Self { shape, kind: Kind::Zip(parts) };
            }
            let shapes: Vec<_> = parts.iter().map(|part| &part.shape).collect();
            let message = format!("`zip` needs views of one shape, not {shapes:?}");
            Self::invalid(ErrorKind::Shape, message)
        })
    }

    /// The box of this `shape` that begins at `starts`.
    pub(crate) fn slice(self, starts: Vec<usize>, shape: &[usize]) -> Self {
        Self::new(shape, Kind::Slice { starts, inner: Box::new(self) })
    }

    /// The same items, repeated to fill `shape` by NumPy's rule.
    pub(crate) fn broadcast(self, shape: &[usize]) -> Self {
        let mut axes = self.shape.iter().rev().zip(shape.iter().rev());
        if self.shape.len() > shape.len() || axes.any(|(&own, &wanted)| own != wanted && own != 1) {
            let message = format!(
                "the shape {:?} cannot be broadcast to {shape:?}: counted from the last, each of \
                 its axes must have the same length or a length of 1",
                self.shape
            );
            return Self::invalid(ErrorKind::Shape, message);
        }
        if self.shape == shape { self } else { Self::new(shape, Kind::Broadcast(Box::new(self))) }
    }

    /// The items that `indices` number, whose type is `index`. One that is out of bounds traps `at` that place.
    pub(crate) fn gather(
        self,
        indices: Self,
        index: Scalar,
        at: &'static Location<'static>,
    ) -> Self {
        let (shape, values, indices) = (indices.shape.clone(), Box::new(self), Box::new(indices));
        Self { shape, kind: Kind::Gather { values, indices, index, at } }
    }

    /// The same items, for a call that must run on this device.
    pub(crate) fn on(self, device: &Device) -> Self {
        let shape = self.shape.clone();
        self.then(|inner| Self { shape, kind: Kind::On(device.clone(), Box::new(inner)) })
    }

    /// The same, unless it has a device of its own.
    pub(crate) fn or_on(self, device: &Device) -> Self {
        if self.device().is_some() { self } else { self.on(device) }
    }

    /// This, unless it is a mistake.
    pub(crate) fn checked(self) -> Result<Self> {
        if let Kind::Invalid(error) = self.kind { Err(error) } else { Ok(self) }
    }

    /// A view with the shape and the device of `other`, which borrows nothing and gives no scalars.
    pub(crate) fn place_of(other: &Node) -> Self {
        let nothing = Self::nothing(&other.shape);
        if let Some(device) = other.device() { nothing.on(device) } else { nothing }
    }

    /// The first of `parts` that is a mistake, or else what `make` makes of them.
    pub(crate) fn from_parts(mut parts: Vec<Self>, make: impl FnOnce(Vec<Self>) -> Self) -> Self {
        match parts.iter().position(|part| matches!(part.kind, Kind::Invalid(_))) {
            Some(invalid) => parts.swap_remove(invalid),
            None => make(parts),
        }
    }

    /// This, if it is a mistake, or else what `make` makes of it.
    pub(crate) fn then(self, make: impl FnOnce(Self) -> Self) -> Self {
        if matches!(self.kind, Kind::Invalid(_)) { self } else { make(self) }
    }

    pub(crate) fn len(&self) -> usize {
        self.shape.iter().product()
    }

    /// The device for a call over `nodes`: that of their first array, or with none, the best.
    pub(crate) fn device_of<'b>(nodes: impl IntoIterator<Item = &'b Self>) -> Result<Device>
    where
        'a: 'b,
    {
        nodes.into_iter().find_map(Self::device).cloned().map_or_else(Device::best, Ok)
    }

    /// That of its first array.
    pub(crate) fn device(&self) -> Option<&Device> {
        match &self.kind {
            Kind::Array(array) | Kind::Table(array) => Some(array.device()),
            Kind::Owned(array) => Some(array.storage().device()),
            Kind::On(device, _) => Some(device),
            Kind::Fused(fused) => Some(&fused.device),
            _ => self.parts().find_map(Self::device),
        }
    }

    /// The views that it is made of.
    pub(crate) fn parts(&self) -> impl Iterator<Item = &Self> {
        let (parts, last) = match &self.kind {
            Kind::On(_, inner)
            | Kind::Slice { inner, .. }
            | Kind::Broadcast(inner)
            | Kind::Rows(inner) => (&[][..], Some(&**inner)),
            Kind::Gather { values, indices, .. } => {
                (std::slice::from_ref(&**values), Some(&**indices))
            }
            Kind::Zip(parts) | Kind::Product(parts) | Kind::Map { arguments: parts, .. } => {
                (&parts[..], None)
            }
            Kind::Fused(fused) => (&fused.arrays[..], None),
            _ => (&[][..], None),
        };
        parts.iter().chain(last)
    }

    /// The same view, with what `leaf` gives in place of each array, table or slot.
    pub(crate) fn with_leaves<'b>(&self, leaf: &mut dyn FnMut(&Kind<'a>) -> Kind<'b>) -> Node<'b> {
        let mut one = |node: &Self| node.with_leaves(leaf);
        let kind = match &self.kind {
            Kind::Array(_) | Kind::Owned(_) | Kind::Table(_) | Kind::Recorded { .. } => {
                leaf(&self.kind)
            }
            Kind::Invalid(error) => Kind::Invalid(error.clone()),
            Kind::Value(layout, scalars) => Kind::Value(layout.clone(), scalars.clone()),
            Kind::Indices => Kind::Indices,
            Kind::On(device, inner) => Kind::On(device.clone(), one(inner).into()),
            Kind::Zip(parts) => Kind::Zip(parts.iter().map(one).collect()),
            Kind::Product(parts) => Kind::Product(parts.iter().map(one).collect()),
            Kind::Slice { starts, inner } => {
                Kind::Slice { starts: starts.clone(), inner: one(inner).into() }
            }
            Kind::Broadcast(inner) => Kind::Broadcast(one(inner).into()),
            &Kind::Gather { ref values, ref indices, index, at } => {
                Kind::Gather { values: one(values).into(), indices: one(indices).into(), index, at }
            }
            Kind::Rows(inner) => Kind::Rows(one(inner).into()),
            &Kind::Map { kernel, mode, ref arguments } => {
                Kind::Map { kernel, mode, arguments: arguments.iter().map(one).collect() }
            }
            Kind::Fused(fused) => Kind::Fused(Box::new(Fused {
                producer: fused.producer,
                device: fused.device.clone(),
                mode: fused.mode,
                scalars: fused.scalars.clone(),
                arrays: fused.arrays.iter().map(one).collect(),
            })),
        };
        Node { shape: self.shape.clone(), kind }
    }

    /// Its arrays, tables and slots.
    pub(crate) fn leaves(&self) -> Vec<&Kind<'a>> {
        match self.kind {
            Kind::Array(_) | Kind::Owned(_) | Kind::Table(_) | Kind::Recorded { .. } => {
                vec![&self.kind]
            }
            _ => self.parts().flat_map(Self::leaves).collect(),
        }
    }

    /// The signature of each argument of `kernel`. An error says which one it is about.
    pub(crate) fn bind_arguments<'b>(
        kernel: Kernel,
        arguments: impl IntoIterator<Item = &'b Self>,
        inputs: &mut Inputs<'a>,
    ) -> Result<Vec<ViewSignature>>
    where
        'a: 'b,
    {
        let bind = |(position, argument): (usize, &Self)| {
            let about = |error| about_argument(kernel, kernel.parameters()[position].name, &error);
            let view = argument.bind(inputs).map_err(about)?;
            let is_one_item = argument.shape.is_empty()
                && !matches!(view, ViewSignature::Value(_) | ViewSignature::Table(_));
            Ok(if is_one_item { ViewSignature::Single(Box::new(view)) } else { view })
        };
        arguments.into_iter().enumerate().map(bind).collect()
    }

    /// Adds what the view reads to `inputs`, and gives the rest.
    pub(crate) fn bind(&self, inputs: &mut Inputs<'a>) -> Result<ViewSignature> {
        Ok(match &self.kind {
            Kind::Invalid(error) => return Err(error.clone()),
            Kind::Recorded { .. } => return Err(Error::internal("a recorded call lacks an array")),
            Kind::Array(array) => ViewSignature::Array(inputs.borrow(array)?),
            Kind::Owned(array) => {
                inputs.check_device(array.storage().device())?;
                ViewSignature::Array(inputs.own(array.storage().share()))
            }
            Kind::Table(array) => ViewSignature::Table(inputs.borrow(array)?),
            Kind::Value(layout, scalars) if inputs.has_room_for(scalars.len()) => {
                let constant =
                    |(column, &bits): (Column, _)| Constant::from_bits(column.scalar, bits);
                ViewSignature::Value(
                    inputs.push(layout.columns().into_iter().zip(scalars).map(constant)),
                )
            }
            Kind::Value(layout, scalars) => ViewSignature::Array(inputs.own(Storage::filled(
                inputs.device(),
                &[],
                layout,
                scalars,
            )?)),
            Kind::Indices => ViewSignature::Indices(inputs.push_sizes(&self.shape)),
            Kind::On(device, inner) => {
                inputs.check_device(device).and_then(|()| inner.bind(inputs))?
            }
            Kind::Zip(parts) => ViewSignature::Zip(
                parts.iter().map(|part| part.bind(inputs)).collect::<Result<_>>()?,
            ),
            Kind::Product(parts) => {
                let parts = parts.iter().map(|part| Ok((part.shape.len(), part.bind(inputs)?)));
                let parts = parts.collect::<Result<_>>()?;
                ViewSignature::Product { parts, shape: inputs.push_sizes(&self.shape) }
            }
            Kind::Slice { starts, inner } => ViewSignature::Slice {
                inner: Box::new(inner.bind(inputs)?),
                shape: inputs.push_sizes(&self.shape),
                starts: inputs.push_sizes(starts),
                whole: inputs.push_sizes(&inner.shape),
            },
            Kind::Broadcast(inner) => ViewSignature::Broadcast {
                inner: Box::new(inner.bind(inputs)?),
                shape: inputs.push_sizes(&self.shape),
                own: inputs.push_sizes(&inner.shape),
                is_stretched: inner.shape.iter().map(|&extent| extent == 1).collect(),
            },
            &Kind::Gather { ref values, ref indices, index, at } => ViewSignature::Gather {
                values: Box::new(values.bind(inputs)?),
                indices: Box::new(indices.bind(inputs)?),
                len: inputs.push_sizes(&[values.len()]).start,
                index,
                at,
            },
            Kind::Rows(inner) => ViewSignature::Rows {
                inner: Box::new(inner.bind(inputs)?),
                len: inputs.push_sizes(&inner.shape[self.shape.len()..]).start,
            },
            &Kind::Map { kernel, mode, ref arguments } => ViewSignature::Map {
                kernel,
                mode,
                arguments: Self::bind_arguments(kernel, arguments, inputs)?,
            },
            Kind::Fused(fused) => {
                inputs.check_device(&fused.device)?;
                let scalars = inputs.push_fused(&fused.scalars);
                let source = |array: &Self| match array.bind(inputs)? {
                    ViewSignature::Table(buffer) => Ok(Source::Buffer(buffer)),
                    ViewSignature::Fused(inner) => Ok(Source::Fused(inner)),
                    _ => Err(Error::internal("a fused call reads what is no array")),
                };
                ViewSignature::Fused(FusedSignature {
                    producer: fused.producer,
                    mode: fused.mode,
                    scalars,
                    arrays: fused.arrays.iter().map(source).collect::<Result<_>>()?,
                    is_pointwise: self.is_pointwise(),
                })
            }
        })
    }
}

/// `error`, as one about the argument for the parameter `name`.
pub(crate) fn about_argument(kernel: Kernel, name: &str, error: &Error) -> Error {
    Error::new(error.kind(), format!("`{name}` of `{}`: {error}", kernel.name()))
}
