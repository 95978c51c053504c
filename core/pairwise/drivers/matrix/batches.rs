//! Cuts the pairs of a call into batches and groups, within a bound on memory.

use super::schedule::{BLOCK_TARGETS, STEP, Shape};
use crate::cuda::Limits;

/// The most sources in a batch.
const LONGEST_BATCH: usize = 1 << 17;

/// A second product adds the sums of a group's steps in the kernel's own type, so a group must be short. Its
/// results are tested by the sums of several.
const GROUP_LENS: (usize, usize) = (128, 2048);
const TESTED_GROUPS: usize = 16;

/// How the pairs are cut up.
#[derive(Clone, Copy)]
pub(super) struct Batches {
    /// The most of each side at once. The targets are whole blocks, and the sources whole groups.
    pub(super) targets: usize,
    pub(super) sources: usize,
    pub(super) group_len: usize,
}

impl Batches {
    /// A target has `total_bytes` beside those of the `shapes`, and all fit in `scratch_bytes`. Where results
    /// seem to cancel, more pass by the sums of groups that `are_short`.
    pub(super) fn new(
        shapes: &[Shape],
        [targets, sources]: [usize; 2],
        [total_bytes, scratch_bytes]: [usize; 2],
        are_short: bool,
        limits: &Limits,
    ) -> Self {
        let most = |bytes: &dyn Fn(&Shape) -> usize| shapes.iter().map(bytes).max().unwrap_or(1);
        let source_bytes = most(&|shape| shape.packed_bytes()[1]);
        let longest = (scratch_bytes / 3 / source_bytes).clamp(GROUP_LENS.0, LONGEST_BATCH);
        let longest = if are_short {
            longest.min((scratch_bytes / 2 / most(&|shape| shape.partial_bytes)).max(GROUP_LENS.0))
        } else {
            longest
        };
        let batch = sources.div_ceil(sources.div_ceil(longest));
        let blocks = targets.div_ceil(BLOCK_TARGETS);
        let Shape { resident, ranks, passes, .. } = shapes[0];
        let (split, sms) = (shapes[0].block_groups(), limits.sm_count as usize);
        // Of some lengths, that whose blocks fill their waves best. Each block takes a while to start, a ranking's longest,
        // and those of the last wave do not end together.
        let start = if ranks > 0 { 32 + 16 * ranks } else { 2 + shapes[0].tiles() / 4 };
        let best = |fewest: usize, most: usize, unit: usize| {
            let len = |parts: usize| batch.div_ceil(parts * split).next_multiple_of(unit);
            let waves = |len: usize| {
                (batch.div_ceil(len * split) * blocks * passes).div_ceil(resident * sms)
            };
            let lens = (fewest..=most.max(fewest)).map(len);
            lens.min_by_key(|&len| (4 * waves(len) + 1) * (len / STEP + start)).unwrap_or(unit)
        };
        let finest = batch.div_ceil(8 * STEP * split).min((16 * resident * sms).div_ceil(blocks));
        let group_len = match shapes[0].columns {
            0 => best(1, finest, STEP),
            _ if are_short => GROUP_LENS.0,
            _ => {
                let fewest = batch.div_ceil(GROUP_LENS.1).max(TESTED_GROUPS).div_ceil(split);
                best(
                    fewest,
                    finest.min((2 * fewest).max(sms / blocks)),
                    STEP * shapes.iter().map(|shape| shape.steps).max().unwrap_or(1),
                )
            }
        };
        let groups = batch.div_ceil(group_len);
        let own = most(&|shape| {
            shape.packed_bytes()[0] + shape.record_bytes[0] + groups * shape.partial_bytes
        });
        let left =
            scratch_bytes.saturating_sub(most(&|shape| shape.stream_bytes(groups, group_len)));
        let fitting = (left / (own + total_bytes) / BLOCK_TARGETS).max(1);
        // Each batch of targets should fill its last wave of blocks.
        let waves =
            |blocks: usize| (blocks * passes * groups.div_ceil(split)).div_ceil(resident * sms);
        let all_waves =
            |each: &usize| blocks / each * (4 * waves(*each) + 1) + 4 * waves(blocks % each);
        let each = if blocks <= fitting {
            Some(blocks)
        } else {
            (fitting.div_ceil(2)..=fitting).min_by_key(all_waves)
        };
        Self { targets: each.unwrap_or(1) * BLOCK_TARGETS, sources: groups * group_len, group_len }
    }
}
