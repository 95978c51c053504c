//! Pairwise calls and integrals.

use tilefuse::prelude::*;

use super::{Table, random};
use crate::Result;

#[pairwise]
fn gravity(at: Vec3, other: Vec3) -> Vec3 {
    let d = other - at;
    let square = d.length_squared() + 1e-4;
    d / (square * square.sqrt())
}

#[pairwise]
fn gauss(at: Vec3, other: Vec3) -> f32 {
    (-8.0 * at.distance_squared(other)).exp()
}

#[pairwise]
fn gap(at: Vec3, other: Vec3) -> f32 {
    at.distance_squared(other)
}

#[pairwise]
fn force(at: Vec3, other: Vec3) -> Vec3 {
    let d = at - other;
    let inverse = 1.0 / d.length_squared();
    let sixth = inverse * inverse * inverse;
    d * (48.0 * sixth * (sixth - 0.5) * inverse)
}

#[integrand]
fn moment(x: f64, rate: f64) -> f64 {
    x * x * (-rate * x).exp()
}

#[elementwise]
fn value_of(estimate: Estimate<f64>) -> f64 {
    estimate.value
}

fn points(len: usize) -> Vec<Vec3> {
    random(3 * len).as_chunks().0.iter().map(|&xyz| Vec3::from_array(xyz)).collect()
}

pub(super) fn rows(table: &Table) -> Result<()> {
    for len in [100, 9000] {
        all_pairs(table, len)?;
    }
    liquid(table)?;
    let bodies = points(20_000);
    let body = table.device.upload(&bodies)?;
    table.making(
        ("tree to 1e-4, 20,000", bodies.len()),
        &mut || gravity::over(&body, &body).tree(1e-4).sum(),
        &mut || {
            bodies.iter().map(|&at| bodies.iter().map(|&other| gravity(at, other)).sum()).collect()
        },
    )?;
    for (len, panels) in [(1, 1000), (2000, 1000)] {
        let rates: Vec<_> = random(len).into_iter().map(f64::from).collect();
        let rate = table.device.upload(&rates)?;
        table.making(
            (&format!("midpoint rule, {len} x {panels}"), len * panels),
            &mut || {
                value_of::over(
                    &moment::over(0.0, 1.0, &rate)
                        .rule(Rule::Midpoint(panels))
                        .integrate(&table.device)?,
                )
                .apply()
            },
            &mut || {
                let sum = |&rate| {
                    (0..panels).map(|k| moment((k as f64 + 0.5) / panels as f64, rate)).sum::<f64>()
                };
                rates.iter().map(|rate| sum(rate) / panels as f64).collect()
            },
        )?;
    }
    Ok(())
}

fn all_pairs(table: &Table, len: usize) -> Result<()> {
    let (name, pairs) = (|what: &str| format!("{what}, {len}^2"), len * len);
    let [targets, sources] = [points(len), points(len)];
    let [target, source] = [table.device.upload(&targets)?, table.device.upload(&sources)?];
    let pulls = |sources: &[Vec3]| -> Vec<Vec3> {
        targets.iter().map(|&at| sources.iter().map(|&other| gravity(at, other)).sum()).collect()
    };
    table.making(
        (&name("gravity"), pairs),
        &mut || gravity::over(&target, &source).sum(),
        &mut || pulls(&sources),
    )?;
    table.making(
        (&name("gravity-self"), pairs),
        &mut || gravity::over(&target, &target).sum(),
        &mut || pulls(&targets),
    )?;
    table.making(
        (&name("gauss"), pairs),
        &mut || gauss::over(&target, &source).sum(),
        &mut || {
            targets.iter().map(|&at| sources.iter().map(|&other| gauss(at, other)).sum()).collect()
        },
    )?;
    table.making(
        (&name("grad_targets"), pairs),
        &mut || gauss::over(&target, &source).grad_targets(1.0),
        &mut || {
            let slope = |at: Vec3, other: Vec3| (other - at) * (16.0 * gauss(at, other));
            targets.iter().map(|&at| sources.iter().map(|&other| slope(at, other)).sum()).collect()
        },
    )?;
    table.making(
        (&name("nearest"), pairs),
        &mut || gap::over(&target, &source).argmin(),
        &mut || {
            let nearest = |&at| {
                sources
                    .iter()
                    .map(|&other| gap(at, other))
                    .enumerate()
                    .min_by(|a, b| a.1.total_cmp(&b.1))
            };
            targets.iter().map(|at| nearest(at).map(|least| least.0)).collect()
        },
    )
}

/// Lennard-Jones forces on 32,000 atoms, near the sites of a face-centred lattice.
fn liquid(table: &Table) -> Result<()> {
    const CELLS: usize = 20;
    const SPACING: f32 = 1.679_596_2;
    const SIDE: f32 = SPACING * CELLS as f32;
    let basis = [[0.0, 0.0, 0.0], [0.5, 0.5, 0.0], [0.5, 0.0, 0.5], [0.0, 0.5, 0.5]];
    let site = |(k, nudge): (usize, Vec3)| {
        let cell = [k / 4 / CELLS / CELLS, k / 4 / CELLS % CELLS, k / 4 % CELLS];
        (Vec3::from_array(cell.map(|at| at as f32)) + Vec3::from_array(basis[k % 4])) * SPACING
            + nudge * 0.2
    };
    let atoms: Vec<_> = points(4 * CELLS.pow(3)).into_iter().enumerate().map(site).collect();
    let (atom, size) = (table.device.upload(&atoms)?, Vec3::splat(SIDE));
    let links = neighbours(&atom, &atom).skip_self().within(2.8).periodic(size).lists()?;
    let lists = links.to_vecs()?;
    let image = |d: f32| {
        if d > 0.5 * SIDE {
            d - SIDE
        } else if d < -0.5 * SIDE {
            d + SIDE
        } else {
            d
        }
    };
    let from_lists = &mut || {
        let own = |(&at, list): (&Vec3, &Vec<u32>)| -> Vec3 {
            let gaps = list.iter().map(|&other| (at - atoms[other as usize]).map(image));
            gaps.filter(|d| d.length_squared() < 6.25).map(|d| force(d, Vec3::ZERO)).sum()
        };
        atoms.iter().zip(&lists).map(own).collect()
    };
    let (len, mut index) = (atoms.len(), SpatialIndex::new());
    let call = || force::over(&atom, &atom).skip_self().within(2.5).periodic(size);
    table.making(
        ("forces from lists, 32,000", len),
        &mut || force::over(&atom, atom.gather(&links)).within(2.5).periodic(size).sum(),
        from_lists,
    )?;
    table.making(
        ("forces with an index, 32,000", len),
        &mut || {
            force::over(&atom, &atom)
                .skip_self()
                .within(2.5)
                .periodic(size)
                .with_index(&mut index)
                .sum()
        },
        from_lists,
    )?;
    table.making(("forces by cells, 32,000", len), &mut || call().sum(), &mut || {
        const BINS: usize = (SIDE / 2.5) as usize;
        let bin = |at: Vec3| at.to_array().map(|x| (x / SIDE * BINS as f32) as usize);
        let flat = |[i, j, k]: [usize; 3]| (i % BINS * BINS + j % BINS) * BINS + k % BINS;
        let mut bins = vec![Vec::new(); BINS.pow(3)];
        atoms.iter().for_each(|&at| bins[flat(bin(at))].push(at));
        let own = |&at: &Vec3| -> Vec3 {
            let [i, j, k] = bin(at).map(|bin| bin + BINS - 1);
            let near = (0..27).map(|n| &bins[flat([i + n / 9, j + n / 3 % 3, k + n % 3])]);
            let gaps = near.flatten().map(|&other| (at - other).map(image));
            gaps.filter(|d| d.length_squared() < 6.25 && *d != Vec3::ZERO)
                .map(|d| force(d, Vec3::ZERO))
                .sum()
        };
        atoms.iter().map(own).collect()
    })
}
