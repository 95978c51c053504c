//! From an IR function to a program: find what varies, lower it to nodes on virtual registers, give
//! those addresses, and gather vector operations into strips.

mod allocate;
mod arrays;
mod code;
mod emit;
mod lower;
mod scalars;
mod varying;

use super::{Frame, Program, Slot};
use crate::ir::Function;
use crate::{Error, ErrorKind, Result};

/// A frame larger than this is refused. It also keeps every offset within a `u32`.
const MOST_BYTES: usize = 1 << 30;

impl Frame {
    /// Compiles `function` to read `parameters` and write `results`.
    ///
    /// A slot may be in both lists, and is then updated in place. A uniform result takes the value
    /// of lane 0. Running the program changes no other slot.
    pub(crate) fn compile(
        &mut self,
        function: &Function,
        parameters: &[Slot],
        results: &[Slot],
    ) -> Result<Program> {
        for (values, slots) in [(&function.parameters, parameters), (&function.results, results)] {
            let scalars = values.iter().map(|&value| function.scalar(value));
            if !scalars.eq(slots.iter().map(|slot| slot.scalar)) {
                return Err(Error::internal(format!("the slots do not fit\n{function}")));
            }
        }
        let mut code = lower::lower(function, parameters, results, self);
        allocate::drop_unread(&mut code);
        allocate::drop_moves(&mut code);
        let addresses = allocate::addresses(&code, self);
        if self.bytes() > MOST_BYTES {
            let message = format!(
                "the kernel's local variables would take {} MiB on each thread: pass long arrays \
                 to it as slices",
                self.bytes() >> 20
            );
            return Err(Error::new(ErrorKind::OutOfMemory, message));
        }
        Ok(Program { instructions: emit::emit(&code, &addresses, self.level) })
    }
}
