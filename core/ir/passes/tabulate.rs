//! Parts a function into its inner loops and the rest, so that what those give can be kept in a table.

use super::rescue::takes_risks;
use super::{Axes, Dependence, clean, slice};
use crate::ir::{Function, Statement, Value};

/// The two parts of a function.
pub(crate) struct Tabulated {
    /// It takes the function's parameters, and gives the entries of the table.
    pub(crate) loops: Function,
    /// It takes the parameters and then those entries, and gives the function's results.
    pub(crate) rest: Function,
}

/// The entries are the scalars that loops leave, and that vary with all of the `inner` axes. `axes` says
/// what each parameter varies with. The loops are sure to end, so they may run where Rust would not.
pub(crate) fn tabulate(function: &Function, axes: &[Axes], inner: Axes) -> Option<Tabulated> {
    let (dependence, uses) = (Dependence::of_values(function, axes), function.use_counts());
    let is_entry = |value: &Value| {
        uses[value.index()] > 0
            && !function.ty(*value).is_array()
            && dependence[value.index()].axes() & inner == inner
    };
    let loops = function.body.iter().filter(|statement| matches!(statement, Statement::Loop(_)));
    let entries: Vec<_> = loops.flat_map(Statement::outputs).filter(is_entry).collect();
    let part = |inputs: &[Value], outputs: &[Value]| clean(&slice(function, inputs, outputs));
    let loops = part(&function.parameters, &entries);
    // A guard could not see a risky step behind an entry, and would drop its rescue.
    let floats: Vec<_> =
        entries.iter().copied().filter(|&entry| function.is_float(entry)).collect();
    if entries.is_empty()
        || loops.cost().is_guess
        || takes_risks(&part(&function.parameters, &floats))
    {
        return None;
    }
    Some(Tabulated {
        loops,
        rest: part(&[&function.parameters[..], &entries].concat(), &function.results),
    })
}
