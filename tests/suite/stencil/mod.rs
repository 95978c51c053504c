//! Stencils on every back end and schedule, against a plain loop.

mod arguments;
mod as_view;
mod batches;
mod boundaries;
mod cpu;
mod errors;
mod floats;
mod footprints;
mod ghosts;
mod hazards;
mod kernels;
mod language;
mod large;
mod reference;
mod resident;
mod snapshots;
mod staggered;
mod stopping;
mod stream;
mod trial;
mod usual;
mod walls;
mod watching;

/// Shapes from one cell to several tiles, with step counts that few depths divide.
const LINES: &[([usize; 1], usize)] = &[
    ([1], 3),
    ([2], 4),
    ([3], 7),
    ([9], 1),
    ([31], 6),
    ([256], 5),
    ([257], 13),
    ([1024], 2),
    ([4099], 7),
    ([9000], 6),
];

const PLANES: &[([usize; 2], usize)] = &[
    ([1, 1], 3),
    ([1, 7], 4),
    ([2, 2], 7),
    ([3, 300], 5),
    ([300, 3], 6),
    ([70, 1], 2),
    ([5, 4], 13),
    ([17, 33], 1),
    ([32, 128], 6),
    ([67, 389], 7),
    ([24, 640], 4),
];

const VOLUMES: &[([usize; 3], usize)] = &[
    ([1, 1, 1], 3),
    ([2, 3, 1], 4),
    ([1, 2, 5], 7),
    ([19, 21, 1], 2),
    ([40, 3, 4], 6),
    ([5, 6, 7], 13),
    ([8, 32, 64], 3),
    ([13, 15, 17], 1),
    ([11, 71, 133], 4),
];
