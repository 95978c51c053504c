//! Exact stencils. Each hashes its taps in order, so a cell that is read from the wrong place or
//! the wrong step changes everything downstream of it.

use tilefuse::prelude::*;

use super::trial::stencils;

#[device]
pub fn stir(state: u32, value: u32) -> u32 {
    (state.rotate_left(5) ^ value).wrapping_mul(0x9e37_79b1)
}

stencils! {
    fn line(w: Window<u32, 1>) -> u32 {
        stir(stir(stir(1, w[[-1]]), w[[0]]), w[[1]])
    }

    fn long_line(w: Window<u32, 1>) -> u32 {
        let mut state = 1;
        for i in -8..=5 {
            state = stir(state, w[[i]]);
        }
        state
    }

    fn star2(w: Window<u32, 2>) -> u32 {
        let mut state = 1;
        for offset in [[0, 0], [-1, 0], [1, 0], [0, -1], [0, 1]] {
            state = stir(state, w[offset]);
        }
        state
    }

    fn box2(w: Window<u32, 2>) -> u32 {
        let mut state = 1;
        for i in -1..=1 {
            for j in -1..=1 {
                state = stir(state, w[[i, j]]);
            }
        }
        state
    }

    /// Its reach differs on every side, and it leaves out its own cell.
    fn lopsided2(w: Window<u32, 2>) -> u32 {
        let mut state = 1;
        for offset in [[-2, 1], [1, -3], [0, 2], [-1, -1], [1, 0]] {
            state = stir(state, w[offset]);
        }
        state
    }

    fn upwind2(w: Window<u32, 2>) -> u32 {
        stir(stir(stir(stir(1, w[[0, 0]]), w[[-1, 0]]), w[[-2, 0]]), w[[0, 1]])
    }

    fn wide_star2(w: Window<u32, 2>) -> u32 {
        let mut state = 1;
        for i in -8..=8 {
            state = stir(stir(state, w[[i, 0]]), w[[0, i]]);
        }
        state
    }

    fn wide_box2(w: Window<u32, 2>) -> u32 {
        let mut state = 1;
        for i in -8..=8 {
            for j in -8..=8 {
                state = stir(state, w[[i, j]]);
            }
        }
        state
    }

    fn star3(w: Window<u32, 3>) -> u32 {
        let mut state = w[[0, 0, 0]];
        for offset in [[-1, 0, 0], [1, 0, 0], [0, -1, 0], [0, 1, 0], [0, 0, -1], [0, 0, 1]] {
            state = stir(state, w[offset]);
        }
        state
    }

    fn box3(w: Window<u32, 3>) -> u32 {
        let mut state = 1;
        for i in -1..=1 {
            for j in -1..=1 {
                for k in -1..=1 {
                    state = stir(state, w[[i, j, k]]);
                }
            }
        }
        state
    }

    fn lopsided3(w: Window<u32, 3>) -> u32 {
        let mut state = 1;
        for offset in [[-2, 1, 0], [1, 0, -1], [0, -1, 2], [0, 2, 0], [-1, -1, -1]] {
            state = stir(state, w[offset]);
        }
        state
    }

    /// It has too many taps for a GPU to load each by a statement of its own.
    fn wide_box3(w: Window<u32, 3>) -> u32 {
        let mut state = 1;
        for i in -3..=3 {
            for j in -4..=4 {
                for k in -5..=3 {
                    state = stir(state, w[[i, j, k]]);
                }
            }
        }
        state
    }

    fn wide_star3(w: Window<u32, 3>) -> u32 {
        let mut state = 1;
        for i in -4..=4 {
            state = stir(stir(stir(state, w[[i, 0, 0]]), w[[0, i, 0]]), w[[0, 0, 2 * i]]);
        }
        state
    }
}
