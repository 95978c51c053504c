//! [`View`], and the views that are made from one array or view.

use std::fmt;
use std::marker::PhantomData;
use std::panic::Location;

use super::{Kind, Node, Ranges};
use crate::element::Layout;
use crate::ir::Scalar;
use crate::{Array, Device, Element, ErrorKind};

/// Items of type `T` in some shape, worked out from arrays by the kernel that reads them. A view
/// goes wherever an `&Array<T>` does, takes no device memory, and is cheap to make and to clone.
///
/// Making one never fails. A mistake, such as shapes that differ, is the error of the call that uses it.
///
/// ```
/// use tilefuse::prelude::*;
///
/// #[pairwise]
/// fn moment(x: f32, ([k], mass): ([usize; 1], f32)) -> f32 {
///     (k as f32 - x) * mass
/// }
///
/// let device = Device::best()?;
/// let (xs, masses) = (device.upload(&[0.0, 1.0, 2.0])?, device.upload(&[3.0, 1.0])?);
/// let moments = moment::over(xs.slice(1..), masses.indexed()).sum()?;
/// assert_eq!(moments.to_vec()?, [-3.0, -7.0]);
/// # Ok::<(), tilefuse::Error>(())
/// ```
#[must_use = "a view does nothing until a kernel reads it"]
pub struct View<'a, T> {
    node: Node<'a>,
    item: PhantomData<fn() -> T>,
}

/// An `&Array<T>`, a [`View`], a reference to one, or an elementwise kernel's builder.
///
/// This trait is sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is neither a reference to an array nor a view",
    note = "pass an `&Array`, which `Device::upload` makes"
)]
pub trait IntoView<'a>: IntoNode<'a> + Sized {
    /// What a kernel gets for each item.
    type Item;

    /// The same items as a [`View`].
    fn into_view(self) -> View<'a, Self::Item> {
        View::new(self.into_node())
    }
}

/// Forgets the type of a view's items. It seals [`IntoView`].
pub trait IntoNode<'a> {
    fn into_node(self) -> Node<'a>;
}

impl<'a, T: Element> IntoView<'a> for &'a Array<T> {
    type Item = T;
}

impl<'a, T> IntoView<'a> for View<'a, T> {
    type Item = T;
}

impl<'a, T> IntoView<'a> for &View<'a, T> {
    type Item = T;
}

impl<'a, T: Element> IntoNode<'a> for &'a Array<T> {
    fn into_node(self) -> Node<'a> {
        Node::array(self.storage())
    }
}

impl<'a, T> IntoNode<'a> for View<'a, T> {
    fn into_node(self) -> Node<'a> {
        self.node
    }
}

impl<'a, T> IntoNode<'a> for &View<'a, T> {
    fn into_node(self) -> Node<'a> {
        self.node.clone()
    }
}

/// An integer that can number an item: `u8` to `u64`, `i8` to `i64`, `usize` or `isize`.
///
/// This trait is sealed.
pub trait Index: Element + Integer {}

/// Seals [`Index`].
pub trait Integer {}

macro_rules! integers {
    ($($integer:ty),*) => {$(
        impl Index for $integer {}
        impl Integer for $integer {}
    )*};
}

integers!(u8, u16, u32, u64, usize, i8, i16, i32, i64, isize);

/// What [`View::gather`] takes: an array or a view of an [`Index`] type, or lists of them.
///
/// This trait is sealed.
pub trait GatherIndices<'a>: Gather<'a> {
    /// The items of type `T` that are gathered.
    type Gathered<T>;

    #[doc(hidden)]
    fn gather_from<T>(
        self,
        values: View<'a, T>,
        at: &'static Location<'static>,
    ) -> Self::Gathered<T>;
}

/// Seals [`GatherIndices`].
pub trait Gather<'a> {}

impl<'a, V: IntoView<'a, Item: Index>> Gather<'a> for V {}

impl<'a, V: IntoView<'a, Item: Index>> GatherIndices<'a> for V {
    type Gathered<T> = View<'a, T>;

    fn gather_from<T>(self, values: View<'a, T>, at: &'static Location<'static>) -> View<'a, T> {
        let index = match <V::Item as crate::element::Flat>::__layout() {
            Layout::Scalar(scalar) => scalar,
            _ => Scalar::U64,
        };
        let gather =
            |values: Node<'a>| self.into_node().then(|indices| values.gather(indices, index, at));
        View::new(values.node.then(gather))
    }
}

impl<'a, T> View<'a, T> {
    pub(crate) fn new(node: Node<'a>) -> Self {
        Self { node, item: PhantomData }
    }

    /// The extent of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.node.shape
    }

    /// Each item with its coordinates before it. `AXES` must be the rank, and is inferred from the kernel.
    pub fn indexed<const AXES: usize>(self) -> View<'a, ([usize; AXES], T)> {
        View::new(self.node.then(|items| {
            let shape = items.shape.clone();
            Node::new(&shape, Kind::Zip(vec![Node::new(&shape, Kind::Indices), items]))
        }))
    }

    /// The items that `indices` number, in row-major order, in the shape of `indices`. An index out
    /// of bounds is a [trap](ErrorKind::Trap).
    #[track_caller]
    pub fn gather<I: GatherIndices<'a>>(self, indices: I) -> I::Gathered<T> {
        indices.gather_from(self, Location::caller())
    }

    /// The box that has a range of each axis, such as `2..5` or `(1.., ..)`.
    pub fn slice(self, ranges: impl Ranges) -> Self {
        Self::new(self.node.then(|inner| match ranges.resolve(&inner.shape) {
            Ok((starts, shape)) => inner.slice(starts, &shape),
            Err(message) => Node::invalid(ErrorKind::Shape, message),
        }))
    }

    /// The items repeated to fill `shape`, as NumPy does it. The view's axes are the last of `shape`,
    /// and each has the same length, or a length of 1.
    ///
    /// ```
    /// # use tilefuse::prelude::*;
    /// let column = Device::best()?.upload(&[1, 2])?.reshape([2, 1])?;
    /// assert_eq!(column.broadcast([2, 3]).to_vec()?, [1, 1, 1, 2, 2, 2]);
    /// # Ok::<(), tilefuse::Error>(())
    /// ```
    pub fn broadcast(self, shape: impl AsRef<[usize]>) -> Self {
        Self::new(self.node.then(|inner| inner.broadcast(shape.as_ref())))
    }

    /// Makes the last axis into a `&[T]` for each item, for a length that is known only at run
    /// time. The view must be of an array, or of a slice of one.
    pub fn rows(self) -> View<'a, &'static [T]>
    where
        T: Element,
    {
        View::new(self.node.then(|inner| {
            let mut whole = &inner;
            while let Kind::Slice { inner, .. } | Kind::On(_, inner) = &whole.kind {
                whole = inner;
            }
            match (inner.shape.split_last(), &whole.kind) {
                (Some((_, outer)), Kind::Array(_)) => Node { shape: outer.to_vec(), kind: Kind::Rows(Box::new(inner)) },
                (None, _) => Node::invalid(ErrorKind::Shape, "`rows` needs an axis, but the rank is 0".to_owned()),
                _ => {
                    let message = "`rows` takes an array or a slice of one; call it first, and then combine the rows";
                    Node::invalid(ErrorKind::Unsupported, message.to_owned())
                }
            }
        }))
    }

    /// Names the device for a view that has no array, such as [`indices`](super::indices). A call
    /// with no array at all otherwise runs on [`Device::best`].
    pub fn on(self, device: &Device) -> Self {
        Self::new(self.node.on(device))
    }
}

/// Views of an array.
impl<T: Element> Array<T> {
    /// Each item with its coordinates before it. See [`View::indexed`].
    pub fn indexed<const AXES: usize>(&self) -> View<'_, ([usize; AXES], T)> {
        self.into_view().indexed()
    }

    /// The items that `indices` number. See [`View::gather`].
    #[track_caller]
    pub fn gather<'a, I: GatherIndices<'a>>(&'a self, indices: I) -> I::Gathered<T> {
        self.into_view().gather(indices)
    }

    /// The box that has a range of each axis. See [`View::slice`].
    pub fn slice(&self, ranges: impl Ranges) -> View<'_, T> {
        self.into_view().slice(ranges)
    }

    /// The items repeated to fill `shape`. See [`View::broadcast`].
    pub fn broadcast(&self, shape: impl AsRef<[usize]>) -> View<'_, T> {
        self.into_view().broadcast(shape)
    }

    /// The last axis as a `&[T]` for each item. See [`View::rows`].
    pub fn rows(&self) -> View<'_, &'static [T]> {
        self.into_view().rows()
    }
}

impl<T> Clone for View<'_, T> {
    fn clone(&self) -> Self {
        Self::new(self.node.clone())
    }
}

impl<T> fmt::Debug for View<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("View")
            .field("item", &std::any::type_name::<T>())
            .field("shape", &self.shape())
            .finish()
    }
}
