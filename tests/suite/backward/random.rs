//! Random programs of several calls.

use super::*;

const LEN: usize = 6;

#[pairwise]
fn pull(a: f64, b: f64) -> f64 {
    b / (1.0 + (a - b) * (a - b))
}

#[stencil]
fn mix(u: Window<f64, 1>, rate: f64) -> f64 {
    0.5 * u[[0]] + 0.2 * (rate * u[[-1]] - u[[1]]).sin()
}

#[elementwise]
fn look_up(x: f64, table: Table<f64, 1>) -> f64 {
    table.linear([2.5 + 2.0 * x.sin()])
}

/// Each call reads two earlier arrays, and makes one or changes a third.
fn program(seed: u64, x: &Array<f64>) -> Result<Array<f64>> {
    let (mut random, mut arrays) = (fastrand::Rng::with_seed(seed), vec![x.try_clone()?]);
    for _ in 0..7 {
        let mut own = match arrays.len() > 2 && random.bool() {
            true => arrays.swap_remove(random.usize(..arrays.len())),
            false => arrays[random.usize(..arrays.len())].try_clone()?,
        };
        let [a, b] = [(); 2].map(|()| &arrays[random.usize(..arrays.len())]);
        let places = x.device().from_fn([LEN], |_| random.usize(..LEN))?;
        let (cut, steps) = (random.usize(1..LEN), random.usize(1..6));
        match random.u8(..11) {
            0 => bent::over(&mut own, a).update()?,
            1 => bent::over(own.slice_mut(cut..), a.slice(..LEN - cut)).update()?,
            2 => own = bent::over(a.gather(&places), &b.log_sum_exp()?).apply()?,
            3 => zip((&places, a * b * 0.3)).scatter_add(&mut own)?,
            4 => own = (a * 0.3).cumulative_sum()?,
            5 => own = concat((a.slice(cut..), b.slice(..cut)))?,
            6 => own = pull::over(a, b * 0.3).sum()?,
            7 => own = pull::over(a, b).skip_self().log_sum_exp()?,
            8 => mix::over(&mut own, a).boundary(Boundary::Periodic).steps(steps)?,
            9 => own = look_up::over(a, b).apply()?,
            _ => repeat(&mut own, |own, _| {
                *own = (mix::over(&*own, a).boundary(Boundary::Clamp) + b * 0.1).to_array()?;
                Ok(())
            })
            .steps(steps)?,
        }
        arrays.push(own);
    }
    loss(&concat(Vec::from_iter(&arrays))?)
}

#[test]
fn random_programs_agree_with_differences() {
    for seed in 0..60 {
        println!("seed {seed}");
        check_twice(&[LEN], &|x| program(seed, x));
    }
}
