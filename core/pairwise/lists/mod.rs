//! Lists of unequal length, as the user holds them: target `i` meets only the sources of list `i`.

mod batches;
mod ragged;
mod view;

pub use self::batches::Batches;
pub use self::ragged::Ragged;
pub use self::view::ListsView;
