//! Lists of unequal length on a device.

use std::fmt;
use std::sync::Arc;

use crate::spatial::lists::Csr;
use crate::storage::host;
use crate::{Array, Device, Element, Result};

/// Lists of unequal length on a [`Device`], one after another with no padding.
///
/// As the sources of a pairwise kernel, it gives target `i` only list `i`. Lists of indices pick
/// from shared sources, through [`gather`](crate::View::gather).
///
/// ```
/// use tilefuse::prelude::*;
///
/// #[pairwise]
/// fn stretch(anchor: f32, end: f32) -> f32 {
///     end - anchor
/// }
///
/// let device = Device::best()?;
/// let anchors = device.upload(&[0.0, 1.0, 2.0])?;
/// let ends = device.upload_ragged(&[vec![1.0, 2.0], vec![], vec![7.0]])?;
/// assert_eq!(ends.offsets(), [0, 2, 2, 3]);
/// assert_eq!(stretch::over(&anchors, &ends).sum()?.to_vec()?, [3.0, 0.0, 5.0]);
/// # Ok::<(), tilefuse::Error>(())
/// ```
pub struct Ragged<T> {
    /// [`values_mut`](Self::values_mut) can change its length, so each use checks that.
    values: Array<T>,
    pub(super) csr: Arc<Csr>,
}

impl<T> Ragged<T> {
    /// List `i` is the `values` from `offsets[i]` up to `offsets[i + 1]`, in row-major order.
    ///
    /// # Errors
    ///
    /// Unless the offsets start at 0, never fall, and end at the number of values.
    pub fn from_parts(values: Array<T>, offsets: impl AsRef<[usize]>) -> Result<Self> {
        let csr = Csr::of_lists(offsets.as_ref().to_vec())?;
        csr.check_items(values.len()).map(|()| Self { values, csr: Arc::new(csr) })
    }

    /// The number of lists.
    pub fn len(&self) -> usize {
        self.csr.lists()
    }

    /// Whether there are no lists.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The device that holds the values.
    pub fn device(&self) -> &Device {
        self.values.device()
    }

    /// Where each list starts in the values, and then where the last ends.
    pub fn offsets(&self) -> &[usize] {
        self.csr.source_offsets()
    }

    /// The items of all lists, in a row.
    pub fn values(&self) -> &Array<T> {
        &self.values
    }

    /// The items, to update or replace. The offsets stay, so while the array has another length,
    /// reading the lists is an [`ErrorKind::Shape`](crate::ErrorKind::Shape).
    pub fn values_mut(&mut self) -> &mut Array<T> {
        &mut self.values
    }
}

impl<T: Element> Ragged<T> {
    /// Copies the lists to the host.
    pub fn to_vecs(&self) -> Result<Vec<Vec<T>>> {
        self.csr.check_items(self.values.len())?;
        let (values, mut lists) = (self.values.to_vec()?, host::with_capacity(self.len())?);
        for ends in self.offsets().windows(2) {
            let mut list = host::with_capacity(ends[1] - ends[0])?;
            list.extend_from_slice(&values[ends[0]..ends[1]]);
            lists.push(list);
        }
        Ok(lists)
    }
}

impl Device {
    /// Copies `lists` into a new [`Ragged`].
    pub fn upload_ragged<T: Element>(&self, lists: &[Vec<T>]) -> Result<Ragged<T>> {
        let mut offsets = host::with_capacity(lists.len() + 1)?;
        offsets.push(0_usize);
        for (k, list) in lists.iter().enumerate() {
            offsets.push(offsets[k].saturating_add(list.len()));
        }
        let (len, csr) = (offsets[lists.len()], Csr::of_lists(offsets)?);
        let (offsets, mut list) = (csr.source_offsets(), 0);
        let values = self.from_fn([len], |[index]| {
            while offsets[list + 1] <= index {
                list += 1;
            }
            lists[list][index - offsets[list]]
        })?;
        Ok(Ragged { values, csr: Arc::new(csr) })
    }
}

impl<T> fmt::Debug for Ragged<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Ragged").field("lists", &self.len()).field("values", &self.values).finish()
    }
}
