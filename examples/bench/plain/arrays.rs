//! Elementwise calls, views, reductions, primitives and copies.

use tilefuse::prelude::*;

use super::{Table as Rows, random};
use crate::Result;

#[elementwise]
fn axpy(y: f32, a: f32, x: f32) -> f32 {
    y + a * x
}

#[elementwise]
fn damped(x: f32) -> f32 {
    (-x).exp() * (9.0 * x).sin()
}

#[elementwise]
fn drift(at: Vec3, velocity: Vec3, step: f32) -> Vec3 {
    at + velocity * step
}

#[elementwise]
fn hashed(n: u32) -> u32 {
    (n ^ (n >> 15)).wrapping_mul(0x2c1b_3c6d)
}

#[elementwise]
fn is_low(x: f32) -> bool {
    x < 0.5
}

#[elementwise]
fn looked_up(x: f32, table: Table<f32, 1>) -> f32 {
    table.linear([255.0 * x])
}

#[elementwise]
fn ramp([i, j]: [usize; 2]) -> f32 {
    i as f32 - j as f32
}

pub(super) fn rows(table: &Rows) -> Result<()> {
    for (size, len) in [("32,768", 1 << 15), ("4e6", 2000 * 2048)] {
        calls(table, size, len)?;
        sequences(table, size, len)?;
    }
    Ok(())
}

fn calls(table: &Rows, size: &str, len: usize) -> Result<()> {
    let (name, device) = (|what: &str| format!("{what}, {size}"), &table.device);
    let (xs, side) = (random(len), len.isqrt());
    let x = device.upload(&xs)?;
    table.row(
        (&name("axpy"), len),
        (random(len), &[len]),
        &mut |y| axpy::over(y, 1e-3, &x).update(),
        &mut |ys| ys.iter_mut().zip(&xs).for_each(|(y, &x)| *y = axpy(*y, 1e-3, x)),
    )?;
    table.making((&name("arithmetic"), len), &mut || (&x * &x + 1.0).to_array(), &mut || {
        xs.iter().map(|x| x * x + 1.0).collect()
    })?;
    table.making((&name("exp and sin"), len), &mut || damped::over(&x).apply(), &mut || {
        xs.iter().map(|&x| damped(x)).collect()
    })?;
    let speeds: Vec<_> = xs.iter().map(|&x| Vec3::new(x, 1.0 - x, x * x)).collect();
    let speed = device.upload(&speeds)?;
    table.row(
        (&name("update of Vec3"), len),
        (speeds.clone(), &[len]),
        &mut |at| drift::over(at, &speed, 1e-3).update(),
        &mut |all| all.iter_mut().zip(&speeds).for_each(|(at, &by)| *at = drift(*at, by, 1e-3)),
    )?;
    let places: Vec<_> = (0..len).map(|_| fastrand::u32(..len as u32)).collect();
    let place = device.upload(&places)?;
    table.making((&name("integers"), len), &mut || hashed::over(&place).apply(), &mut || {
        places.iter().map(|&n| hashed(n)).collect()
    })?;
    table.making((&name("gather"), len), &mut || x.gather(&place).to_array(), &mut || {
        places.iter().map(|&at| xs[at as usize]).collect()
    })?;
    table.making(
        (&name("slices"), len),
        &mut || (x.slice(1..) - x.slice(..len - 1)).to_array(),
        &mut || xs.windows(2).map(|pair| pair[1] - pair[0]).collect(),
    )?;
    let (grid, row) =
        (device.upload(&xs[..side * side])?.reshape([side; 2])?, device.upload(&xs[..side])?);
    table.making(
        (&name("broadcast"), len),
        &mut || (&grid * row.broadcast([side; 2])).to_array(),
        &mut || {
            let mut all = Vec::with_capacity(side * side);
            xs.chunks_exact(side)
                .take(side)
                .for_each(|own| all.extend(own.iter().zip(&xs).map(|(a, b)| a * b)));
            all
        },
    )?;
    table.making(
        (&name("indices"), len),
        &mut || ramp::over(indices([side; 2])).apply(),
        &mut || (0..side).flat_map(|i| (0..side).map(move |j| ramp([i, j]))).collect(),
    )?;
    let (curve, on_host) = (device.upload(&xs[..256])?, Table::new(&xs[..256], [256])?);
    table.making(
        (&name("Table::linear"), len),
        &mut || looked_up::over(&x, &curve).apply(),
        &mut || xs.iter().map(|&x| looked_up(x, on_host)).collect(),
    )?;
    table.making(
        (&name("grad_argument"), len),
        &mut || damped::over(&x).grad_argument(0, 1.0),
        &mut || {
            let slope = |x: f32| (-x).exp() * (9.0 * (9.0 * x).cos() - (9.0 * x).sin());
            xs.iter().map(|&x| slope(x)).collect()
        },
    )?;
    table.making((&name("upload of Vec3"), len), &mut || device.upload(&speeds), &mut || {
        speeds.clone()
    })?;
    table.row(
        (&name("to_vec of Vec3"), len),
        (speeds.clone(), &[len]),
        &mut |array| array.to_vec().map(|items| drop(std::hint::black_box(items))),
        &mut |items| drop(std::hint::black_box(items.clone())),
    )?;
    table.making((&name("try_clone"), len), &mut || x.try_clone(), &mut || xs.clone())
}

fn sequences(table: &Rows, size: &str, len: usize) -> Result<()> {
    let (name, device) = (|what: &str| format!("{what}, {size}"), &table.device);
    let xs = random(len);
    let x = device.upload(&xs)?;
    table.making((&name("dot product"), len), &mut || (&x * &x).sum(), &mut || {
        vec![xs.iter().map(|&x| f64::from(x * x)).sum::<f64>() as f32]
    })?;
    table.making((&name("max"), len), &mut || x.max(), &mut || {
        vec![xs.iter().copied().fold(0.0, f32::max)]
    })?;
    table.making((&name("argmin"), len), &mut || x.argmin(), &mut || {
        vec![xs.iter().enumerate().min_by(|a, b| a.1.total_cmp(b.1)).map(|least| least.0)]
    })?;
    table.making((&name("histogram"), len), &mut || x.histogram(0.0..1.0, 64), &mut || {
        let mut bins = vec![0_u64; 64];
        xs.iter().for_each(|x| bins[(x * 64.0) as usize] += 1);
        bins
    })?;
    table.making((&name("cumulative_sum"), len), &mut || x.cumulative_sum(), &mut || {
        let mut sum = 0.0;
        let mut next = |x: &f32| {
            sum += f64::from(*x);
            sum as f32
        };
        xs.iter().map(&mut next).collect()
    })?;
    table.making((&name("filter"), len), &mut || x.filter(is_low::over(&x)), &mut || {
        xs.iter().copied().filter(|&x| is_low(x)).collect()
    })?;
    table.making((&name("concat"), len), &mut || concat((&x, &x)), &mut || {
        [&xs[..], &xs].concat()
    })?;
    table.making((&name("argsort"), len), &mut || x.argsort(), &mut || {
        let mut order: Vec<_> = (0..len).collect();
        order.sort_by(|&a, &b| xs[a].total_cmp(&xs[b]));
        order
    })?;
    for cells in [8, len / 4] {
        let places: Vec<_> = (0..len).map(|_| fastrand::u32(..cells as u32)).collect();
        let place = device.upload(&places)?;
        table.row(
            (&name(if cells == 8 { "scatter_add, 8 cells" } else { "scatter_add" }), len),
            (vec![0.0_f32; cells], &[cells]),
            &mut |sums| zip((&place, &x)).scatter_add(sums),
            &mut |sums| places.iter().zip(&xs).for_each(|(&at, x)| sums[at as usize] += x),
        )?;
    }
    Ok(())
}
