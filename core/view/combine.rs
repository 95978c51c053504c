//! The views that are made from several others, or from none.

use super::{IntoView, Kind, Node, View};

/// A tuple of one to twelve arrays or views, for [`zip`] and [`product`].
///
/// This trait is sealed.
pub trait Views<'a>: IntoNodes<'a> {
    /// The tuple of their items.
    type Item;
}

/// Seals [`Views`] and [`Concat`](crate::Concat).
pub trait IntoNodes<'a> {
    fn into_nodes(self) -> Vec<Node<'a>>;
}

impl<'a, V: IntoView<'a>> IntoNodes<'a> for Vec<V> {
    fn into_nodes(self) -> Vec<Node<'a>> {
        self.into_iter().map(V::into_node).collect()
    }
}

impl<'a, V: IntoView<'a>, const N: usize> IntoNodes<'a> for [V; N] {
    fn into_nodes(self) -> Vec<Node<'a>> {
        Vec::from(self).into_nodes()
    }
}

macro_rules! tuples {
    ($($view:ident $index:tt),*) => { tuples!(@[] $($view $index,)*); };
    (@[$($done:tt)*]) => {};
    (@[$($view:ident $index:tt)*] $next:ident $place:tt, $($rest:tt)*) => {
        impl<'a, $($view: IntoView<'a>,)* $next: IntoView<'a>> Views<'a> for ($($view,)* $next,) {
            type Item = ($($view::Item,)* $next::Item,);
        }

        impl<'a, $($view: IntoView<'a>,)* $next: IntoView<'a>> IntoNodes<'a> for ($($view,)* $next,) {
            fn into_nodes(self) -> Vec<Node<'a>> {
                vec![$(self.$index.into_node(),)* self.$place.into_node()]
            }
        }

        tuples!(@[$($view $index)* $next $place] $($rest)*);
    };
}

tuples!(A 0, B 1, C 2, D 3, E 4, F 5, G 6, H 7, I 8, J 9, K 10, L 11);

/// Views of one shape, side by side: each item is the tuple of theirs.
///
/// ```
/// # use tilefuse::prelude::*;
/// #[pairwise]
/// fn pull(x: f32, (y, mass): (f32, f32)) -> f32 {
///     (y - x) * mass
/// }
///
/// let device = Device::best()?;
/// let (xs, masses) = (device.upload(&[0.0, 1.0])?, device.upload(&[2.0, 3.0])?);
/// assert_eq!(pull::over(&xs, zip((&xs, &masses))).sum()?.to_vec()?, [3.0, -2.0]);
/// # Ok::<(), tilefuse::Error>(())
/// ```
pub fn zip<'a, V: Views<'a>>(views: V) -> View<'a, V::Item> {
    View::new(Node::zip(views.into_nodes()))
}

/// Every combination of an item from each view, as a tuple. The shape is theirs, one after another.
///
/// ```
/// # use tilefuse::prelude::*;
/// #[pairwise]
/// fn plane((x, y): (f32, f32), slope: f32) -> f32 {
///     slope * x + y
/// }
///
/// let device = Device::best()?;
/// let (xs, ys) = (device.upload(&[0.0, 1.0])?, device.upload(&[0.0, 1.0, 2.0])?);
/// let heights = plane::over(product((&xs, &ys)), &device.upload(&[10.0])?).sum()?;
/// assert_eq!(heights.shape(), [2, 3]);
/// assert_eq!(heights.to_vec()?, [0.0, 1.0, 2.0, 10.0, 11.0, 12.0]);
/// # Ok::<(), tilefuse::Error>(())
/// ```
pub fn product<'a, V: Views<'a>>(views: V) -> View<'a, V::Item> {
    View::new(Node::from_parts(views.into_nodes(), |parts| {
        let shape: Vec<_> = parts.iter().flat_map(|part| part.shape.clone()).collect();
        Node::new(&shape, Kind::Product(parts))
    }))
}

/// The coordinates of each item of `shape`.
///
/// ```
/// # use tilefuse::prelude::*;
/// #[pairwise]
/// fn power([i]: [usize; 1], x: u32) -> u32 {
///     x.pow(i as u32)
/// }
///
/// let xs = Device::best()?.upload(&[2, 3])?;
/// assert_eq!(power::over(indices([3]), &xs).sum()?.to_vec()?, [2, 5, 13]);
/// # Ok::<(), tilefuse::Error>(())
/// ```
pub fn indices<'a, const AXES: usize>(shape: [usize; AXES]) -> View<'a, [usize; AXES]> {
    View::new(Node::new(&shape, Kind::Indices))
}
