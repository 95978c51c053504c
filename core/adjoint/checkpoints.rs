//! Takes the steps of a loop backward, with the states before them worked out again from a few *checkpoints*.
//!
//! These are placed by Griewank's binomial rule, which takes the fewest steps for their number.

use std::ops::Range;

use crate::Result;
use crate::storage::Storage;

/// What the checkpoints may take unless the user says, or the halvings of the loop need more.
const DEFAULT_BUDGET: usize = 768 << 20;

/// Calls `step_back` with the state before each of `count` steps and the number of that step, from the last to the
/// first. `advance` takes a state through some steps.
pub(crate) fn reverse(
    (start, count): (Vec<Storage>, usize),
    budget: Option<usize>,
    mut advance: impl FnMut(&mut [Storage], Range<usize>) -> Result<()>,
    mut step_back: impl FnMut(Vec<Storage>, usize) -> Result<()>,
) -> Result<()> {
    let bytes = start.iter().map(Storage::bytes).sum::<usize>().max(1);
    let by_default = (DEFAULT_BUDGET / bytes).max(count.max(1).ilog2() as usize);
    let most = 1 + budget.map_or(by_default, |budget| budget / bytes).min(count);
    let (mut kept, mut end) = (vec![(0, start)], count);
    while let Some((first, state)) = kept.pop_if(|(first, _)| *first < end) {
        if first + 1 == end {
            end = first;
            step_back(state, first)?;
            continue;
        }
        let middle = first + stride(end - first, most - kept.len());
        let mut later = state.iter().map(Storage::fork).collect::<Result<Vec<_>>>()?;
        later.iter_mut().try_for_each(Storage::unshare)?;
        advance(&mut later, first..middle)?;
        kept.extend([(first, state), (middle, later)]);
    }
    Ok(())
}

/// How far to advance for the next checkpoint, to reverse at least two `steps` with so many checkpoints. The one at
/// their start counts.
fn stride(steps: usize, checkpoints: usize) -> usize {
    // With each step taken at most `sweeps` times, the checkpoints reach `C(checkpoints + sweeps, sweeps)` steps.
    let (mut reach, mut sweeps) = ([0, 0, 1_u128], 0);
    while reach[2] < steps as u128 {
        sweeps += 1;
        reach = [reach[1], reach[2], reach[2] * (checkpoints as u128 + sweeps) / sweeps];
    }
    // One checkpoint fewer reaches this far, which is all that may be left for later.
    let later = reach[2] - reach[1];
    (steps as u128).saturating_sub(later).max(reach[0]).max(1) as usize
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Device;

    /// The steps that are taken forward with room for so many states.
    fn steps_taken(count: usize, room: usize) -> usize {
        let state = Storage::allocate(&Device::cpu(), &[8], 8).unwrap();
        let (budget, mut taken, mut order) = (room * state.bytes(), 0, Vec::new());
        let advance = |_: &mut [Storage], steps: Range<usize>| {
            taken += steps.len();
            Ok(())
        };
        let step_back = |_, step| {
            order.push(step);
            Ok(())
        };
        reverse((vec![state], count), Some(budget), advance, step_back).unwrap();
        assert!(order.into_iter().eq((0..count).rev()));
        taken
    }

    #[test]
    fn the_steps_are_the_fewest_that_the_checkpoints_allow() {
        assert_eq!([0, 1].map(|count| steps_taken(count, 3)), [0, 0]);
        assert_eq!([0, 2, 9].map(|room| steps_taken(10, room)), [45, 15, 9]);
        // Each is taken at most four times, less the binomial coefficient `C(14, 11)`.
        assert_eq!(steps_taken(1000, 9), 4 * 1000 - 364);
    }
}
