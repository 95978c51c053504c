//! Puts a call on the tapes that its arguments vary on, with those arguments as they are now.

use super::operands::{Recorded, nothing};
use super::tape::{Adjoints, Back, Taping, marks_of, may_tape, no_gradient, spoil_tapes, untaped};
use super::{Call, Outputs};
use crate::storage::Storage;
use crate::{Error, Result};

/// What a rule is told of its call's results.
pub(crate) struct Results {
    /// Those of the arrays that it wrote, and then of its outputs, each in its array's shape. One at least is there.
    pub(crate) adjoints: Adjoints,
    pub(crate) outputs: Vec<Storage>,
}

impl Results {
    /// That of a call with one result.
    pub(crate) fn adjoint(&mut self) -> Result<Storage> {
        self.adjoints.pop().flatten().ok_or_else(|| Error::internal("a rule has no adjoint"))
    }
}

/// How a call treats its arguments.
#[derive(Clone, Copy)]
pub(crate) struct Manner {
    pub(crate) writes: bool,
    pub(crate) is_spread: bool,
}

/// Makes a `call`, which `run` does. Later, `rule` gets the same call.
pub(crate) fn taped<'c, C: Call, R: Outputs>(
    mut call: C::With<'c>,
    manner: Manner,
    run: impl FnOnce(C::With<'c>) -> Result<R>,
    rule: &(impl for<'a> Fn(C::With<'a>, Results, &mut Back) -> Result<()> + Clone + 'static),
) -> Result<R> {
    if !may_tape() {
        return run(call);
    }
    let mut marks = Vec::new();
    C::rebound(&call, &mut |operand| {
        marks.extend(marks_of(&operand.node()));
        nothing()
    });
    let Some(taping) = Taping::of(&marks)? else {
        manner.unshare::<C>(&mut call)?;
        return untaped(|| run(call));
    };
    if manner.is_spread {
        return Err(no_gradient("go through a call with `across`", "take it on one device"));
    }
    let (mut operands, mut kept) = (Vec::new(), Vec::new());
    let settings: C::With<'static> = C::rebound(&call, &mut |operand| {
        operands.push(Recorded::of(operand, &mut |array, _| {
            kept.push(array.snapshot().map(Some));
            kept.len() - 1
        }));
        nothing()
    });
    let slots = kept.into_iter().collect::<Result<Vec<_>>>()?;
    manner.unshare::<C>(&mut call)?;
    let (mut results, mut shapes) = (Vec::new(), Vec::new());
    let mut mark = |array: &mut Storage| {
        array.marks = taping.new_marks();
        results.push(array.marks.clone());
        shapes.push(array.shape().to_vec());
    };
    if manner.writes {
        C::written(&mut call).into_iter().for_each(&mut mark);
    }
    let mut made = untaped(|| run(call)).inspect_err(|error| {
        if manner.writes {
            spoil_tapes(error);
        }
    })?;
    made.arrays_mut().iter_mut().for_each(mark);
    let (outputs, rule) = (Vec::from_iter(made.arrays().iter().map(Storage::share)), rule.clone());
    taping.keep(&results, move |mut adjoints, back| {
        for (adjoint, shape) in adjoints.iter_mut().zip(&shapes) {
            adjoint.iter_mut().for_each(|adjoint| adjoint.set_shape(shape));
        }
        let places = operands.iter().flat_map(Recorded::written);
        let mut written: Vec<_> =
            places.filter_map(|&slot| slots[slot].as_ref().map(Storage::share)).collect();
        let mut next = written.iter_mut();
        let bound = operands.iter().map(|operand| operand.bind(&slots, &mut next));
        let mut bound = bound.collect::<Result<Vec<_>>>()?.into_iter();
        let call = C::rebound(&settings, &mut |_| bound.next().unwrap_or_else(nothing));
        let outputs = outputs.iter().map(|output| back.constant(output)).collect();
        rule(call, Results { adjoints, outputs }, back)
    });
    Ok(made)
}

impl Manner {
    /// Keeps a call from writing over what a tape has kept.
    pub(crate) fn unshare<C: Call>(self, call: &mut C::With<'_>) -> Result<()> {
        if self.writes {
            C::written(call).into_iter().try_for_each(Storage::unshare)
        } else {
            Ok(())
        }
    }
}
