//! An array of any rank that a kernel sees whole. This is its form on the host, and `trace/library/lookup.rs` has its staged functions.

mod interpolate;

use std::{array, fmt, ops};

use self::interpolate::{Bracket, Interpolate};
use crate::trace::Parameter;
use crate::trace::library::{Family, Lookups};
use crate::trace::staged::{Operator, Raw, hash};
use crate::{Element, Error, ErrorKind, Real, Result, device};

/// A whole array of `D` axes, as a parameter of a kernel. Write its type as `Table<f32, 2>`, and
/// pass an `&Array<f32>` of that rank. A new shape does not recompile the kernel.
///
/// `table[[i, j]]` is an item. An index past the end of its axis panics, and in a kernel traps.
///
/// ```
/// use tilefuse::prelude::*;
///
/// #[elementwise]
/// fn above_corner(at: Vec2, heights: Table<f32, 2>) -> f32 {
///     heights.linear([at.x, at.y]) - heights[[0, 0]]
/// }
///
/// let device = Device::best()?;
/// let heights = device.upload(&[1.0, 2.0, 3.0, 6.0])?.reshape([2, 2])?;
/// let places = device.upload(&[Vec2::new(0.5, 0.5), Vec2::new(1.0, 9.0)])?;
/// assert_eq!(above_corner::over(&places, &heights).apply()?.to_vec()?, [2.0, 5.0]);
/// # Ok::<(), tilefuse::Error>(())
/// ```
#[device]
#[derive(Clone, Copy)]
pub struct Table<'a, T, const D: usize> {
    items: &'a [T],
    shape: [usize; D],
}

impl<'a, T, const D: usize> Table<'a, T, D> {
    /// The table of these row-major `items`, to call the plain function with. This is for the host alone.
    ///
    /// ```
    /// # use tilefuse::prelude::*;
    /// let table = Table::new(&[1, 2, 3, 4, 5, 6], [2, 3])?;
    /// assert_eq!(table[[1, 0]], 4);
    /// # Ok::<(), tilefuse::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the shape does not have that many items.
    pub fn new(items: &'a [T], shape: [usize; D]) -> Result<Self> {
        if shape.iter().fold(1, |len: usize, &extent| len.saturating_mul(extent)) != items.len() {
            let message =
                format!("a table of {} items cannot have the shape {shape:?}", items.len());
            return Err(Error::new(ErrorKind::Shape, message));
        }
        Ok(Self { items, shape })
    }

    /// The extent of each axis.
    ///
    /// ```
    /// # use tilefuse::prelude::*;
    /// assert_eq!(Table::new(&[0.0; 6], [2, 3])?.shape(), [2, 3]);
    /// # Ok::<(), tilefuse::Error>(())
    /// ```
    pub fn shape(&self) -> [usize; D] {
        self.shape
    }

    /// Multilinear interpolation, where item `[i, j]` lies at the position `[i as f32, j as f32]`.
    ///
    /// The items are floats, or complex numbers, vectors, matrices or arrays of them, and the position
    /// is of the same float. Past an edge it is clamped to the edge. At a node the result is that
    /// item, whatever its neighbours are. A NaN in the position gives NaN.
    ///
    /// ```
    /// # use tilefuse::prelude::*;
    /// let table = Table::new(&[1.0, 3.0, f64::INFINITY], [3])?;
    /// assert_eq!([-4.0, 0.25, 1.0].map(|x| table.linear([x])), [1.0, 1.5, 3.0]);
    /// # Ok::<(), tilefuse::Error>(())
    /// ```
    ///
    /// # Panics
    ///
    /// If the table is empty. In a kernel that is a trap.
    #[track_caller]
    pub fn linear<F: Real>(&self, position: [F; D]) -> T
    where
        T: Interpolate<Float = F>,
    {
        assert!(!self.items.is_empty(), "an empty table cannot be interpolated");
        let brackets: [_; D] =
            array::from_fn(|axis| Bracket::new(position[axis], self.shape[axis]));
        interpolate::within(self.items, 0, &brackets)
    }
}

impl<T, const D: usize> ops::Index<[usize; D]> for Table<'_, T, D> {
    type Output = T;

    #[track_caller]
    fn index(&self, index: [usize; D]) -> &T {
        let mut number = 0;
        for (at, extent) in index.into_iter().zip(self.shape) {
            assert!(at < extent, "index out of bounds: {index:?} in the shape {:?}", self.shape);
            number = number * extent + at;
        }
        &self.items[number]
    }
}

impl<T, const D: usize> fmt::Debug for Table<'_, T, D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Table").field("shape", &self.shape).finish_non_exhaustive()
    }
}

#[diagnostic::do_not_recommend]
impl<T, const D: usize> Family for Table<'_, T, D> {
    type Methods = Lookups;
}

const INDEX: u64 = hash("index");

#[diagnostic::do_not_recommend]
impl<T, const D: usize> Operator<INDEX, [usize; D]> for Table<'_, T, D> {
    fn __operator(operands: &[Raw]) -> Raw {
        Lookups::index(operands)
    }
}

/// Gives a `Table<T, D>` the lifetime `'static`, and leaves a user's type of that name as it is.
///
/// The macros cannot tell the two apart. So they write `fn(Table<T, D>)`, where a lifetime may be left out.
pub trait Unborrowed {
    /// The type of the one parameter.
    type Type;
}

impl<T> Unborrowed for fn(T) {
    type Type = T;
}

#[allow(coherence_leak_check, reason = "a function of any lifetime is not one of a single type")]
impl<T: 'static, const D: usize> Unborrowed for fn(Table<'_, T, D>) {
    type Type = Table<'static, T, D>;
}

/// The type of a kernel's parameter that is written `Table<T, D>`: this one, or a user's element.
pub trait TableParameter {
    /// Its description.
    fn __parameter(name: &'static str) -> Parameter;
}

impl<T: Element, const D: usize> TableParameter for Table<'static, T, D> {
    fn __parameter(name: &'static str) -> Parameter {
        Parameter::shaped_table::<T, D>(name)
    }
}

#[diagnostic::do_not_recommend]
impl<T: Element> TableParameter for T {
    fn __parameter(name: &'static str) -> Parameter {
        Parameter::value::<T>(name)
    }
}
