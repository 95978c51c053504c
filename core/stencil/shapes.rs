//! Finds the shape of a call's grid, and holds the arguments to it.

use super::op::Op;
use crate::trace::Parameter;
use crate::view::Node;
use crate::{Error, ErrorKind, Result};

/// By how much each axis of a window's array is longer than the `grid`'s.
pub(super) fn excess(own: &[usize], grid: &[usize]) -> Vec<i32> {
    own.iter().zip(grid).map(|(own, grid)| own.cmp(grid) as i32).collect()
}

impl Op<'_> {
    /// The shape of the grid. All arguments must have it too, or serve every cell, or be staggered windows.
    pub(super) fn common_shape(
        &self,
        parameters: &[Parameter],
        nodes: &[Node],
        first: usize,
        stepped: Option<usize>,
    ) -> Result<Vec<usize>> {
        self.check_ranks(parameters, nodes)?;
        let (kernel, is_window) = (self.kernel, |k: usize| parameters[k].window_rank.is_some());
        let leader = match self.writable()[..] {
            _ if !self.is_staggered => Some(first),
            _ if stepped.is_some() => stepped,
            [grid] => Some(grid),
            _ => (0..nodes.len()).find(|&k| !is_window(k) && !nodes[k].shape.is_empty()),
        };
        let mut shape = nodes[leader.unwrap_or(first)].shape.clone();
        for k in (0..nodes.len()).filter(|&k| leader.is_none() && is_window(k)) {
            shape
                .iter_mut()
                .zip(&nodes[k].shape)
                .for_each(|(least, &own)| *least = own.min(*least));
        }
        let batch = nodes[first].shape.len() - self.rank();
        for (k, Node { shape: found, .. }) in nodes.iter().enumerate() {
            let is_beside = |(axis, (&own, &grid)): (usize, (&usize, &usize))| {
                own.abs_diff(grid) <= usize::from(axis >= batch) && (own > 0 || shape.contains(&0))
            };
            let could_stagger = is_window(k)
                && found.len() == shape.len()
                && found.iter().zip(&shape).enumerate().all(is_beside);
            let serves_all = found.is_empty() && stepped != Some(k);
            if *found == shape || serves_all || could_stagger && self.is_staggered {
                continue;
            }
            let grid =
                leader.map_or("the grid".to_owned(), |k| format!("`{}`", parameters[k].name));
            let remedy = match (self.is_staggered, could_stagger) {
                (true, _) => {
                    "only a window may differ, by one along each of its own axes, and not be empty"
                }
                (false, true) => "give all grids of a stencil one shape, or call `staggered`",
                (false, false) => "give all grids of a stencil one shape",
            };
            return Err(wrong(format!(
                "`{}` of {kernel} has the shape {found:?}, but {grid} has {shape:?}; {remedy}",
                parameters[k].name,
            )));
        }
        Ok(shape)
    }

    fn check_ranks(&self, parameters: &[Parameter], nodes: &[Node]) -> Result<()> {
        let kernel = self.kernel;
        for (parameter, Node { shape, .. }) in parameters.iter().zip(nodes) {
            let Parameter { name, window_rank: Some(rank), .. } = *parameter else { continue };
            if !(1..=3).contains(&rank) {
                return Err(wrong(format!(
                    "`{name}` of {kernel} has the rank {rank}, but a window has 1, 2 or 3 axes"
                )));
            }
            if rank != self.rank() {
                return Err(wrong(format!(
                    "`{name}` of {kernel} has the rank {rank}, but the first window has {}; give all \
                     windows one rank",
                    self.rank(),
                )));
            }
            if rank > shape.len() || rank < shape.len() && !self.is_batched {
                let remedy = if rank < shape.len() { ", or call `batched`" } else { "" };
                return Err(wrong(format!(
                    "`{name}` of {kernel} is a window of rank {rank}, but its argument has the \
                     shape {shape:?}; pass a grid of rank {rank}{remedy}"
                )));
            }
        }
        Ok(())
    }
}

fn wrong(message: String) -> Error {
    Error::new(ErrorKind::Shape, message)
}
