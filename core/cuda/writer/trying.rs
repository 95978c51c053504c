//! Writes a function that may give up, so that its operations can leave out their rare cases.

use std::collections::HashSet;

use super::{Body, Writer};
use crate::ir::{Binary, Function, Op, Scalar, Statement, Unary, Value};

/// The variable that a rare case sets. No other has its name.
pub(super) const UNUSUAL: &str = "is_unusual";

impl Writer {
    /// [`Self::body`] for a function whose last result says that the others are void.
    pub(crate) fn trying(&mut self, function: &Function, parameters: &[String]) -> Body {
        self.usual_roots = usual_roots(function);
        let mut body = self.body(function, parameters);
        if !std::mem::take(&mut self.usual_roots).is_empty()
            && let Some(is_void) = body.results.last_mut()
        {
            body.statements.insert_str(0, &format!("bool {UNUSUAL} = false;\n"));
            *is_void = match is_void.as_str() {
                "false" => UNUSUAL.to_owned(),
                other => format!("({other}) | {UNUSUAL}"),
            };
        }
        body
    }
}

/// The inverse roots in `f64` that [`Writer::trying`] makes quicker. One that a choice, `min` or `max`
/// may discard is not among them, since its argument is often zero or negative.
pub(crate) fn usual_roots(function: &Function) -> HashSet<Value> {
    let mut needed: HashSet<_> = function.results.iter().copied().collect();
    for statement in function.body.iter().rev() {
        match *statement {
            Statement::Let(value) if needed.contains(&value) => match function.op(value) {
                &Op::Select(condition, ..) => needed.extend([condition]),
                Op::Binary(Binary::Min | Binary::Max, ..) => {}
                op => needed.extend(op.operands()),
            },
            _ => {}
        }
    }
    needed.retain(|&value| {
        matches!(function.op(value), Op::Unary(Unary::FastRsqrt, _))
            && function.scalar(value) == Scalar::F64
    });
    needed
}
