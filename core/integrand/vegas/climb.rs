//! Climbs from a point to the top of its hill, by Newton's method on the logarithm of the integrand.

use super::axis::FINEST;
use super::probe::Probe;

/// A climb ends after so many steps, or after two in a row that gain less than this.
const MOST_STEPS: usize = 24;
const LEAST_GAIN: f64 = 0.01;

/// With more axes, each is taken by itself.
const MOST_COUPLED: usize = 24;

/// A correlation under this is taken for noise.
const WEAK: f64 = 0.02;

/// This share is added to each curvature, so that a level ridge has a length.
const DAMPING: f64 = 1e-3;

/// The multiples that are tried of the move by Newton's method, and of that by each axis alone.
const STRIDES: [&[f64]; 2] = [&[1.0, 0.5, 0.2], &[4.0, 2.0, 1.0, 0.5, 0.25, 0.06]];

pub(super) struct Climber {
    pub(super) component: usize,
    pub(super) at: Vec<f64>,
    /// That of the integrand's size there.
    pub(super) log: f64,
    /// Two axes, and the derivative of `log` by both.
    pub(super) couplings: Vec<(usize, usize, f64)>,
    /// The last linear system of Newton's method.
    system: Vec<Vec<f64>>,
    /// Along each axis, that of the finite differences.
    reach: Vec<f64>,
    /// 1 to go up, and -1 to go down.
    sign: f64,
    gain: f64,
    stalls: u32,
}

impl Climber {
    /// One at these `places`, where samples are `spacing` apart along each axis. A peak of the other
    /// sign than its background begins as a dip, so one that `is_low` goes down before it goes up.
    pub(super) fn new(
        probe: &Probe,
        component: usize,
        places: impl Iterator<Item = (f64, f64)>,
        is_low: bool,
    ) -> Self {
        let each = probe.spans.iter().zip(places);
        let each = each.map(|(span, (t, spacing))| (span.point(t), span.slope(t) * spacing));
        let ((at, reach), sign) = (each.unzip(), if is_low { -1.0 } else { 1.0 });
        let (log, couplings, system) = (-sign * f64::INFINITY, Vec::new(), Vec::new());
        Self { component, at, log, couplings, system, reach, sign, gain: 0.0, stalls: 0 }
    }

    /// How many times as wide as its slice a normal density with this top is along an axis.
    pub(super) fn inflation(&self, axis: usize) -> f64 {
        let mut system = self.system.clone();
        for (i, row) in system.iter_mut().enumerate() {
            row[i] *= 1.0 + DAMPING;
            row[self.at.len()] = if i == axis { row[i] } else { 0.0 };
        }
        solved(system).map_or(1.0, |column| column[axis].sqrt())
    }

    /// A centre, the points behind it and ahead of it along each axis, and those ahead along two.
    fn stencil(&mut self, probe: &Probe) -> Vec<f64> {
        let mut centre = self.at.clone();
        for ((x, reach), span) in centre.iter_mut().zip(&mut self.reach).zip(&probe.spans) {
            *reach = reach.max(FINEST).min(0.25 * (span.upper - span.lower));
            *x = x.max(span.lower + *reach).min(span.upper - *reach);
        }
        let mut points = centre.clone();
        let mut push = |moves: &[(usize, f64)]| {
            let first = points.len();
            points.extend_from_slice(&centre);
            moves.iter().for_each(|&(axis, way)| points[first + axis] += way * self.reach[axis]);
        };
        (0..centre.len()).for_each(|i| [-1.0, 1.0].into_iter().for_each(|way| push(&[(i, way)])));
        pairs(centre.len()).for_each(|(i, j)| push(&[(i, 1.0), (j, 1.0)]));
        points
    }

    /// The points to try, given the `logs` at a stencil about this `centre`.
    fn trials(&mut self, centre: &[f64], logs: &[f64]) -> Vec<f64> {
        let (rank, mut reach) = (centre.len(), self.reach.clone());
        let rise = |point: usize| self.sign * (logs[point] - logs[0]);
        let finite = |number: f64| if number.is_finite() { number } else { 0.0 };
        // In units of the reach. Each row is minus the second derivatives, and then the slope.
        let mut system = vec![vec![0.0; rank + 1]; if rank <= MOST_COUPLED { rank } else { 0 }];
        let mut alone = Vec::new();
        for i in 0..rank {
            let (behind, ahead) = (rise(1 + 2 * i), rise(2 + 2 * i));
            let (slope, bend) = (finite(0.5 * (ahead - behind)), -ahead - behind);
            let is_bent = slope == 0.0 || 64.0 * bend > slope.abs();
            alone.push(if is_bent { finite(slope / bend) } else { 2f64.copysign(slope) });
            if let Some(row) = system.get_mut(i) {
                (row[i], row[rank]) = (finite(bend), slope);
            }
            // It aims at a quarter of the peak's width, and looks closer if it has led nowhere.
            let growth = if bend > 0.0 { (0.25 / bend.sqrt()).clamp(0.125, 2.0) } else { 2.0 };
            reach[i] *= if self.stalls > 0 && growth == 2.0 { 0.25 } else { growth };
        }
        self.couplings.clear();
        for ((i, j), point) in pairs(rank).zip(1 + 2 * rank..) {
            let mixed = finite(rise(point) - rise(2 + 2 * i) - rise(2 + 2 * j));
            if mixed.abs() > WEAK * (system[i][i] * system[j][j]).sqrt() {
                (system[i][j], system[j][i]) = (-mixed, -mixed);
                self.couplings.push((i, j, mixed / (self.reach[i] * self.reach[j])));
            }
        }

        self.system.clone_from(&system);
        let mut points = Vec::new();
        for (moves, strides) in [solved(system), Some(alone)].iter().zip(STRIDES) {
            for (moves, stride) in moves.iter().cycle().zip(strides) {
                points.extend((0..rank).map(|i| centre[i] + stride * moves[i] * self.reach[i]));
            }
        }
        self.reach = reach;
        points
    }

    /// Moves to the best of some points, if it is better. Returns by how much.
    fn move_to(&mut self, probe: &Probe, points: &[f64], logs: &[f64]) -> f64 {
        let before = self.log;
        for (point, &log) in points.chunks(self.at.len()).zip(logs) {
            if log.is_finite() && self.sign * (log - self.log) > 0.0 {
                let inside =
                    point.iter().zip(&probe.spans).map(|(&x, span)| span.point(span.place(x)));
                (self.at, self.log) = (inside.collect(), log);
            }
        }
        (self.sign * (self.log - before)).max(0.0)
    }
}

/// Takes all to their tops.
pub(super) async fn climb(climbers: &mut [Climber], probe: &mut Probe) -> Option<()> {
    let rank = probe.spans.len();
    for step in 0..MOST_STEPS {
        let mut open: Vec<_> = climbers.iter_mut().filter(|climber| climber.stalls < 2).collect();
        let stencils: Vec<_> = open.iter_mut().map(|climber| climber.stencil(probe)).collect();
        let (logs, mut first) = (probe.logs(probe.places(&stencils.concat())).await?, 0);
        let (mut trials, mut gains) = (Vec::new(), Vec::new());
        for (climber, stencil) in open.iter_mut().zip(&stencils) {
            let logs = &logs[climber.component][first..][..stencil.len() / rank];
            first += logs.len();
            trials.push(climber.trials(&stencil[..rank], logs));
            gains.push(climber.move_to(probe, stencil, logs));
        }
        let (logs, mut first) = (probe.logs(probe.places(&trials.concat())).await?, 0);
        for ((climber, trials), gain) in open.into_iter().zip(trials).zip(gains) {
            let gain = gain + climber.move_to(probe, &trials, &logs[climber.component][first..]);
            first += trials.len() / rank;
            // On the foot of a peak that stands on a background, gains are tiny but grow fast.
            let has_stalled =
                gain < LEAST_GAIN && (gain <= 2.0 * climber.gain && step > 1 || gain == 0.0);
            (climber.stalls, climber.gain) =
                (if has_stalled { climber.stalls + 1 } else { 0 }, gain);
            if climber.sign < 0.0 && (has_stalled || gain > 0.5 && step > 0) {
                (climber.sign, climber.stalls) = (1.0, 0);
            }
        }
    }
    Some(())
}

fn pairs(rank: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..if rank <= MOST_COUPLED { rank } else { 0 }).flat_map(|i| (0..i).map(move |j| (i, j)))
}

/// The solution of a linear system whose last column is its right side, if it is positive definite.
fn solved(mut rows: Vec<Vec<f64>>) -> Option<Vec<f64>> {
    for i in 0..rows.len() {
        let pivot = Some(rows[i][i]).filter(|&pivot| pivot > 0.0)?;
        let unit: Vec<_> = rows[i].iter().map(|number| number / pivot).collect();
        for row in &mut rows {
            let factor = row[i];
            row.iter_mut().zip(&unit).for_each(|(number, unit)| *number -= factor * unit);
        }
        rows[i] = unit;
    }
    (!rows.is_empty()).then(|| rows.iter().map(|row| row[rows.len()]).collect())
}
