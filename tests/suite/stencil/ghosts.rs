//! A plain array that is read past its walls, for those that compute their ghost cells.

use tilefuse::prelude::*;

use super::reference::{Walls, cells};
use super::trial::noise;

/// Reflects a velocity in a wall, and is not linear, so that the order of two walls shows.
#[device]
pub fn slip(v: Vec2, (normal, drag): (Vec2, f32)) -> Vec2 {
    v - normal * (2.0 * v.dot(normal)) - v * (drag * v.x)
}

const WALL: (Vec2, f32) = (Vec2::new(0.6, 0.8), 0.125);

pub fn slip_at_face() -> Boundary<Vec2> {
    Boundary::ghost_at_face(slip::function(), WALL)
}

pub fn slip_at_cell() -> Boundary<Vec2> {
    Boundary::ghost_at_cell(slip::function(), WALL)
}

#[derive(Clone)]
pub struct Grid<const D: usize> {
    pub shape: [usize; D],
    pub walls: Walls<Vec2, D>,
    pub items: Vec<Vec2>,
}

impl<const D: usize> Grid<D> {
    pub fn new(shape: [usize; D], walls: Walls<Vec2, D>, seed: usize) -> Self {
        let number = |k, part| (noise([seed, k, part]) % 1024) as f32 / 1024.0 - 0.5;
        let items = (0..shape.iter().product()).map(|k| Vec2::new(number(k, 0), number(k, 1)));
        Self { shape, walls, items: items.collect() }
    }

    pub fn on(&self, device: &Device) -> Array<Vec2> {
        device.upload(&self.items).unwrap().reshape(self.shape).unwrap()
    }

    pub fn read(&self, cell: [usize; D], offset: [isize; D]) -> Vec2 {
        self.at(std::array::from_fn(|axis| cell[axis] as isize + offset[axis]))
    }

    fn at(&self, at: [isize; D]) -> Vec2 {
        let Some(axis) = (0..D).find(|&k| !(0..self.shape[k] as isize).contains(&at[k])) else {
            return self.items[(0..D).fold(0, |index, k| index * self.shape[k] + at[k] as usize)];
        };
        let (extent, (low, high)) = (self.shape[axis] as isize, self.walls[axis]);
        let (wall, edge, out) = if at[axis] < 0 { (low, 0, -1) } else { (high, extent - 1, 1) };
        let moved = |to| self.at(std::array::from_fn(|k| if k == axis { to } else { at[k] }));
        let (in_cell, in_face) = (2 * edge - at[axis], 2 * edge + out - at[axis]);
        match wall {
            Boundary::Periodic => moved(at[axis].rem_euclid(extent)),
            Boundary::Value(value) => value,
            Boundary::MirrorAtFace => moved(in_face),
            Boundary::MirrorAtCell => moved(in_cell),
            Boundary::OddAtFace => -moved(in_face),
            Boundary::OddAtCell => -moved(in_cell),
            Boundary::ValueAtFace(value) => value * 2.0 - moved(in_face),
            Boundary::GradientAtFace(rise) => {
                moved(in_face) + rise * at[axis].abs_diff(in_face) as f32
            }
            _ if wall == slip_at_face() => slip(moved(in_face), WALL),
            _ if wall == slip_at_cell() => slip(moved(in_cell), WALL),
            _ => moved(edge),
        }
    }

    /// The grid after a step in which each cell that is not fixed becomes `next`.
    pub fn stepped(&self, next: impl Fn(&Self, [usize; D]) -> Vec2) -> Self {
        let layers = |wall| if let Boundary::Fixed(layers) = wall { layers } else { 0 };
        let is_free = |cell: [usize; D], k: usize| {
            cell[k] >= layers(self.walls[k].0) && cell[k] + layers(self.walls[k].1) < self.shape[k]
        };
        let item =
            |(cell, &old)| if (0..D).all(|k| is_free(cell, k)) { next(self, cell) } else { old };
        Self { items: cells(self.shape).zip(&self.items).map(item).collect(), ..*self }
    }

    /// Holds a `gradient` of `loss` to central differences, in each number of each item.
    #[track_caller]
    pub fn check_gradient(&self, gradient: &Array<Vec2>, loss: impl Fn(&Self) -> f64) {
        const STEP: f32 = 1.0 / 64.0;
        assert_eq!(gradient.shape(), self.shape);
        for (k, found) in gradient.to_vec().unwrap().into_iter().enumerate() {
            for part in 0..2 {
                let [low, high] = [-STEP, STEP].map(|by| {
                    let mut moved = self.clone();
                    moved.items[k][part] += by;
                    loss(&moved)
                });
                let expected = (high - low) / f64::from(2.0 * STEP);
                let error = (f64::from(found[part]) - expected).abs();
                assert!(error < 1e-3, "item {k} has {found:?}, but its part {part} is {expected}");
            }
        }
    }
}

/// The sum of `weight * result`.
pub fn weighted(results: &[Vec2], weights: &[Vec2]) -> f64 {
    results.iter().zip(weights).map(|(result, weight)| f64::from(result.dot(*weight))).sum()
}
