//! A free wake: the rotor turns and sheds its vortices, which then move with the flow that they induce.

use std::f64::consts::{PI, TAU};

use tilefuse::Result;
use tilefuse::prelude::*;

use crate::law::{Segment, any_segment};
use crate::solve::Precision;
use crate::wake::{self, BLADES, DESCENT_PER_TURN, TURNS};

/// The time of one turn. A vortex sinks at half the speed of the slipstream, which is the
/// circulation in each unit of its length.
const PERIOD: f64 = 2.0 * DESCENT_PER_TURN * DESCENT_PER_TURN / BLADES as f64;

/// How velocities are summed.
#[derive(Clone, Copy)]
pub struct Flow {
    pub core: f64,
    pub tolerance: Option<f64>,
}

#[elementwise]
fn moved<T: Real>(node: Vec3<T>, velocity: Vec3<T>, dt: T) -> Vec3<T> {
    node + velocity * dt
}

/// The nodes have a row for the root of each blade and then one for its tip, from young to old.
/// A segment leads to the next node, but in a tip's last place lies the blade itself.
#[elementwise]
fn joined<T: Real>([row, age]: [usize; 2], nodes: Table<Vec3<T>, 2>) -> Segment<T> {
    let (here, next, is_tip) = ([row, age], [row, age + 1], row % 2 == 1);
    let (start, end) = match (is_tip, age + 1 < nodes.shape()[1]) {
        (true, true) => (here, next),
        (false, true) => (next, here),
        (true, false) => ([row - 1, 0], [row, 0]),
        (false, false) => (here, here),
    };
    Segment { start: nodes[start], end: nodes[end], circulation: T::ONE }
}

/// Each node grows a step older, and the youngest is where the blade now is.
#[stencil]
fn aged<T: Real>(nodes: Window<Vec3<T>, 2>, rotor: &[Vec3<T>], angle: T) -> Vec3<T> {
    let (at, (sin, cos)) = (rotor[nodes.cell()[0]], angle.sin_cos());
    nodes.get([0, -1]).unwrap_or(Vec3::new(cos * at.x - sin * at.y, sin * at.x + cos * at.y, at.z))
}

#[elementwise]
fn closed<T: Real>([k]: [usize; 1], nodes: &[Vec3<T>]) -> Segment<T> {
    Segment { start: nodes[k], end: nodes[(k + 1) % nodes.len()], circulation: T::ONE }
}

impl Flow {
    /// Moves `nodes` by the midpoint rule, in the flow of the segments that `join` makes of them.
    fn advect<T: Precision>(
        self,
        nodes: &mut Array<Vec3<T>>,
        join: impl Fn(&Array<Vec3<T>>) -> Result<Array<Segment<T>>>,
        dt: f64,
    ) -> Result<()> {
        let velocities = |nodes: &Array<Vec3<T>>| {
            let segments = join(nodes)?;
            let sum = any_segment::over(nodes, &segments, T::of(self.core), T::of(T::RESOLUTION));
            match self.tolerance {
                Some(tolerance) => sum.tree(tolerance).sum(),
                None => sum.sum(),
            }
        };
        let halfway = moved::over(&*nodes, &velocities(nodes)?, T::of(0.5 * dt)).apply()?;
        moved::over(nodes, &velocities(&halfway)?, T::of(dt)).update()
    }

    /// The rotor's wake in about `count` segments, `steps` after it was a rigid helix. A step turns
    /// the rotor by one segment, so after a sixth as many steps as segments, all of it is free.
    pub fn wake<T: Precision>(
        self,
        device: &Device,
        count: usize,
        steps: usize,
    ) -> Result<Vec<Segment<f64>>> {
        let (rows, ages) = (2 * BLADES, (count / (2 * BLADES)).max(2));
        let turn = TURNS / (ages - 1) as f64;
        let rigid = |row: usize, age: usize| {
            wake::helix(row / 2, (row % 2) as f64, turn * age as f64).map(T::of)
        };
        let rotor = device.from_fn([rows], |[row]| rigid(row, 0))?;
        let mut nodes = device.from_fn([rows, ages], |[row, age]| rigid(row, age))?;
        let join = |nodes: &Array<_>| joined::over(indices([rows, ages]), nodes).apply();
        for step in common::bar("stepping", steps).wrap_iter(0..steps) {
            self.advect(&mut nodes, join, turn * PERIOD)?;
            let angle = T::of(TAU * (turn * (step + 1) as f64).fract());
            nodes = aged::over(&nodes, &rotor, angle).boundary(Boundary::Clamp).apply()?;
        }
        let widened = |Segment { start, end, .. }: Segment<T>| Segment {
            start: start.map(T::into),
            end: end.map(T::into),
            circulation: 1.0,
        };
        Ok(join(&nodes)?.to_vec()?.into_iter().map(widened).collect())
    }
}

/// The relative error in how far a thin ring of radius 1 carries itself. With this core its speed is
/// `(ln(8 / core) - 1) / 4π`.
pub fn ring_error<T: Precision>(device: &Device) -> Result<f64> {
    const NODES: usize = 1024;
    let (flow, dt, steps) = (Flow { core: 0.05, tolerance: None }, 0.01, 3);
    let mut nodes = device.from_fn([NODES], |[k]| {
        let (sin, cos) = (TAU * k as f64 / NODES as f64).sin_cos();
        Vec3::new(cos, sin, 0.0).map(T::of)
    })?;
    for _ in 0..steps {
        flow.advect(&mut nodes, |nodes| closed::over(indices([NODES]), nodes).apply(), dt)?;
    }
    let speed = nodes.sum()?.item()?.z.into() / (NODES * steps) as f64 / dt;
    Ok(speed * 4.0 * PI / ((8.0 / flow.core).ln() - 1.0) - 1.0)
}
