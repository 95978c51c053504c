//! Copies to and from ndarray's arrays.

use ndarray::{ArrayRef, Dimension, IxDyn};

use crate::{Array, Device, Element, Error, ErrorKind, Result};

impl Device {
    /// Copies an array or a view of ndarray's, of any strides, into a new array of the same shape.
    /// It needs the feature `ndarray`.
    ///
    /// ```
    /// let table = ndarray::array![[1, 2, 3], [4, 5, 6]];
    /// let turned = tilefuse::Device::best()?.upload_ndarray(&table.t())?;
    /// assert_eq!((turned.shape(), turned.to_vec()?), (&[3, 2][..], vec![1, 4, 2, 5, 3, 6]));
    /// # Ok::<(), tilefuse::Error>(())
    /// ```
    pub fn upload_ndarray<T: Element, D: Dimension>(
        &self,
        items: &ArrayRef<T, D>,
    ) -> Result<Array<T>> {
        if let Some(in_order) = items.as_slice() {
            return self.upload(in_order)?.reshape(items.shape());
        }
        let mut storage = self.allocate::<T>(items.shape())?;
        storage.write_in_parallel::<T>(&|chunk| {
            chunk.pack_indexed(items.shape(), items.raw_dim(), |index| items[index.clone()]);
            Ok(())
        })?;
        Array::uploaded(storage)
    }
}

impl<T: Element> Array<T> {
    /// Copies the items into an array of ndarray's, of the same shape. It needs the feature `ndarray`.
    ///
    /// ```
    /// let grid = tilefuse::Device::best()?.from_fn([2, 3], |[i, j]| 10 * i + j)?;
    /// let copy: ndarray::Array2<usize> = grid.to_ndarray()?;
    /// assert_eq!(copy[[1, 2]], 12);
    /// # Ok::<(), tilefuse::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Shape`] if `D` has another number of axes. `ArrayD` takes any.
    pub fn to_ndarray<D: Dimension>(&self) -> Result<ndarray::Array<T, D>> {
        let shape = self.shape();
        let refusal = |why: String| {
            Error::new(ErrorKind::Shape, format!("the shape {shape:?} does not fit {why}"))
        };
        if let Some(axes) = D::NDIM.filter(|&axes| axes != shape.len()) {
            return Err(refusal(format!("an ndarray of {axes} axes; `reshape` it first")));
        }
        ndarray::Array::from_shape_vec(IxDyn(shape), self.to_vec()?)
            .and_then(ndarray::Array::into_dimensionality)
            .map_err(|error| refusal(format!("an ndarray: {error}")))
    }
}
