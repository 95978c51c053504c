//! The table of patterns and schedules, and one call of each.

use std::ops::ControlFlow;

use tilefuse::__testing::{
    ScheduleOverride, SymmetricOverride, shapes, tree_sum, with_group_size, with_schedule,
    with_shape, with_symmetry,
};
use tilefuse::Result;
use tilefuse::prelude::*;

use super::kernels::{__global__, Orders, float, placed, r#struct, threadIdx, Σ};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pattern {
    /// In the shape of this number, or in the best.
    Pairs(Option<usize>),
    /// Each pair once.
    Symmetric,
    Nest,
    Columns,
    Lists,
    /// Within this radius.
    Cells(f32),
    /// Whether it is forced.
    Tree(bool),
    WholeArray,
    Apply,
    Update,
    StencilApply,
    Steps(ScheduleOverride),
    Until,
    Record,
    /// By a thread group of so many threads, or by the best.
    Integral(Rule, Option<u32>),
}

use Pattern::*;

pub const GPU: Option<u32> = Some(u32::MAX);

pub const ALL: [Pattern; 24] = [
    Pairs(Some(0)),
    Pairs(Some(1)),
    Pairs(Some(2)),
    Symmetric,
    Nest,
    Columns,
    Lists,
    Cells(1.5),
    Tree(true),
    WholeArray,
    Apply,
    Update,
    StencilApply,
    Steps(ScheduleOverride::Single),
    Steps(ScheduleOverride::Stream(2)),
    Steps(ScheduleOverride::Resident(2)),
    Until,
    Record,
    Integral(Rule::GaussKronrod, Some(4)),
    Integral(Rule::GaussKronrod, Some(256)),
    Integral(Rule::GaussKronrod, GPU),
    Integral(Rule::Romberg, Some(4)),
    Integral(Rule::Romberg, Some(256)),
    Integral(Rule::Romberg, GPU),
];

/// The arrays of a call. Targets lie on a lattice, and sources on some of the same points, in the
/// opposite order. Three sources are marked.
pub struct Scene<const KIND: u8> {
    pub points: Array<Vec2>,
    pub sources: Array<(Vec2, u32)>,
    pub orders: Array<Orders<KIND>>,
    pub table: Array<u32>,
    /// For each target, the source of its own index, and then the one at its place.
    pub links: Ragged<u32>,
    pub steps: usize,
}

/// What a call is for.
pub enum Ask<'a> {
    Results,
    Watched(&'a mut dyn FnMut(f64) -> ControlFlow<()>),
    Source(&'a mut String),
}

impl Pattern {
    /// A small scene, which grows with `size`.
    pub fn scene<const KIND: u8>(self, device: &Device, size: usize) -> Scene<KIND> {
        match self {
            Symmetric => Scene::new(device, [9, 31 + size], [9, 31 + size]),
            Nest => Scene::new(device, [8, 512 + size], [1, 6]),
            Tree(_) => Scene::new(device, [12, 12 + size], [12, 12 + size]),
            Integral(..) => Scene::new(device, [2, 4 + size], [2, 4 + size]),
            _ => Scene::new(device, [5, 9 + size], [5, 9 + size]),
        }
    }

    /// Whether it writes over the points.
    pub fn is_in_place(self) -> bool {
        matches!(self, Update | Steps(_) | Until | Record)
    }
}

impl<const KIND: u8> Scene<KIND> {
    pub fn new(device: &Device, shape: [usize; 2], sources: [usize; 2]) -> Self {
        let [len, count] = [shape, sources].map(|[rows, columns]| rows * columns);
        let point = |index: usize| Vec2::new((index / shape[1]) as f32, (index % shape[1]) as f32);
        let source = |[row, column]: [usize; 2]| {
            let index = row * sources[1] + column;
            let is_marked = index == count / 3 || index == count / 3 + 1 || index == 2 * count / 3;
            (point((count - 1 - index) * len / count), u32::from(is_marked))
        };
        let link = |[place]: [usize; 1]| [place / 2, len - 1 - place / 2][place % 2] as u32;
        let offsets: Vec<_> = (0..=len).map(|list| 2 * list).collect();
        Self {
            points: device.from_fn(shape, |[row, column]| point(row * shape[1] + column)).unwrap(),
            sources: device.from_fn(sources, source).unwrap(),
            orders: device.filled([], Orders::default()).unwrap(),
            table: device.upload(&[3, 5]).unwrap(),
            links: Ragged::from_parts(device.from_fn([2 * len], link).unwrap(), offsets).unwrap(),
            steps: 5,
        }
    }

    pub fn order_fault(&mut self, fault: u32) {
        self.orders.write(&[Orders { fault, ..Orders::default() }]).unwrap();
    }

    /// How the error of a trap names the lowest item that failed.
    pub fn lowest(&self, pattern: Pattern) -> String {
        let (len, count, width) = (self.points.len(), self.sources.len(), self.points.shape()[1]);
        let (item, source) = (count / 3, 2 * count / 3);
        let target = (count - 1 - source) * len / count;
        match pattern {
            Pairs(_) | Symmetric | Nest | Columns | Cells(_) => {
                format!("target {target} and source {source}:")
            }
            Lists => format!("target {target} and source {}:", 2 * target + 1),
            // It names some pair that fails.
            Tree(_) => "target ".to_owned(),
            WholeArray | Apply | Update => format!("item {item}:"),
            Integral(..) => format!("integral {item}:"),
            _ => format!("cell {:?} in step 0:", [item / width, item % width]),
        }
    }

    /// A number for each result, or none if only the source is asked for.
    pub fn run(&mut self, pattern: Pattern, ask: Ask) -> Result<Vec<f32>> {
        let Self { points, sources, orders, table, links, steps } = self;
        let (sources, orders, table, steps) = (&*sources, &*orders, &*table, *steps);
        macro_rules! asked {
            ($call:expr) => {
                match ($call, ask) {
                    (call, Ask::Results) => call,
                    (call, Ask::Watched(report)) => call.progress(report),
                    (call, Ask::Source(text)) => {
                        *text = call.cuda_source()?;
                        return Ok(Vec::new());
                    }
                }
            };
        }
        macro_rules! stencil {
            ($grid:expr) => {
                __global__::over($grid, sources, orders, table).boundary(Boundary::Periodic)
            };
        }
        let heights = |all: &Array<Vec2>| Ok(all.to_vec()?.iter().map(|one| one.y).collect());
        let pairs = || threadIdx::over(&*points, sources, orders, table);
        match pattern {
            Pairs(None) => asked!(pairs()).sum()?.to_vec(),
            Pairs(Some(k)) => asked!(with_shape(pairs(), shapes(&pairs())?[k])).sum()?.to_vec(),
            Symmetric => {
                let forced = SymmetricOverride::Always { targets: 1, slots: 2 };
                asked!(with_symmetry(pairs(), forced)).sum()?.to_vec()
            }
            Nest => {
                let targets = placed::over(points.indexed());
                asked!(threadIdx::over(targets, sources, orders, table)).sum()?.to_vec()
            }
            Columns => {
                let sums = asked!(r#struct::over(&*points, sources, orders, table)).sum()?;
                Ok(sums.to_vec()?.concat())
            }
            Lists => {
                let lists = sources.gather(&*links);
                asked!(threadIdx::over(&*points, lists, orders, table)).sum()?.to_vec()
            }
            Cells(radius) => asked!(pairs().within(radius)).sum()?.to_vec(),
            Tree(is_forced) => tree_sum(asked!(pairs().tree(1e-2)), is_forced)?.0.to_vec(),
            WholeArray => heights(&asked!(float::over(&*points, sources, orders, table)).sum()?),
            Apply => heights(&asked!(float::over(&*points, sources, orders, table)).apply()?),
            Update => {
                asked!(float::over(&mut *points, sources, orders, table)).update()?;
                heights(points)
            }
            StencilApply => heights(&asked!(stencil!(&*points)).apply()?),
            Steps(forced) => {
                asked!(with_schedule(stencil!(&mut *points), forced)).steps(steps)?;
                heights(points)
            }
            Until => {
                asked!(with_schedule(stencil!(&mut *points), ScheduleOverride::Single))
                    .until(0.0, steps)?;
                heights(points)
            }
            Record => {
                let call = asked!(with_schedule(stencil!(&mut *points), ScheduleOverride::Single));
                heights(&call.record(steps, &[[1, 2], [0, 0]])?)
            }
            Integral(rule, group_size) => {
                let mut call = Σ::over(0.0, 1.0, &*points, sources, orders, table).rule(rule);
                if let Some(group_size) = group_size {
                    call = with_group_size(call, group_size);
                }
                let estimates = asked!(call.max_evaluations(600)).integrate(points.device())?;
                Ok(estimates.to_vec()?.iter().map(|estimate| estimate.value).collect())
            }
        }
    }
}
