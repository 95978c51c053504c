//! What a staged function calls. Each function records one step, or nothing where control cannot be.

mod call;
mod control;
mod dispatch;
mod expression;
mod lift;
mod sym;

pub use call::*;
pub use control::*;
pub use dispatch::*;
pub use expression::*;
pub use lift::*;
pub use sym::*;
