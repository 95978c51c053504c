//! Programs that run along a machine's area, with their operands where they lie.

use std::collections::HashMap;

use super::program::{Action, Instruction};
use super::rows::is_wide;
use super::step::Step;
use super::{Frame, Program, Slot};

/// A strip whose rows all lie in the area, and all move on by the same shift.
///
/// Temporaries move too. Each then overlaps those of the run before, which are dead.
pub(crate) struct Slide {
    pub(super) wide: bool,
    pub(super) steps: Box<[Step]>,
}

impl Slide {
    /// `program`, if it is one strip, with each varying slot that it uses at a lane of the area.
    ///
    /// Its temporaries start at the `u64` numbered `spare`. They need the [bytes](Frame::bytes) of
    /// the frame, and as many lanes more as the greatest shift.
    pub(crate) fn new(
        frame: &Frame,
        program: &Program,
        places: &[(Slot, usize)],
        spare: usize,
    ) -> Option<Self> {
        let [Instruction { action: Action::Strip { wide, ref steps }, .. }] =
            program.instructions[..]
        else {
            return None;
        };
        if !places.iter().all(|(slot, _)| slot.is_row() && is_wide(slot.scalar) == wide) {
            return None;
        }
        let lanes_in_a_word = if wide { 1 } else { 2 };
        let places: HashMap<_, _> = places.iter().map(|&(slot, lane)| (slot.at, lane)).collect();
        let mut steps = steps.clone();
        for row in steps.iter_mut().flat_map(Step::rows_mut) {
            let at = *row as usize / lanes_in_a_word;
            if frame.constant_rows.values().any(|&constant| constant == at) {
                return None;
            }
            let lane = places.get(&at).copied().unwrap_or((spare + at) * lanes_in_a_word);
            *row = lane.try_into().ok()?;
        }
        Some(Self { wide, steps })
    }
}
