//! Genz and Malik's rules of degree 7 and 9 on `[-1, 1]^n`, with more points that only watch.
//!
//! A rule's outermost points leave 5% of each axis unseen. A plane that cuts the cube parts its
//! corners, so points just inside each corner and each face show a step or a kink that lies there.

/// How far the watching points are from the centre. Any nearer to a face, a singularity on it would
/// cost many more splits. Any farther, more steps would hide.
const EDGE: f64 = 1.0 - 1.0 / 65536.0;

/// The squares of the offsets of the points on an axis, and of the inner corners.
const NEAR: f64 = 9.0 / 70.0;
const MIDDLE: f64 = 759.0 / 1190.0;
const FAR: f64 = 9.0 / 10.0;
const INNER: f64 = 9.0 / 19.0;

/// That of the points that only the faces of degree 9 are predicted from. By the rule's own points,
/// all null rules would be nearly zero for the same kink.
const CLOSE: f64 = 0.04;

/// A point, and its weights in several sums.
///
/// All but `size` and `boundary` weigh a sample less the centre's sample, which keeps rounding small. The
/// last three make one sum for each axis, in which they are multiplied by the offset along that axis.
#[derive(Clone, Debug, Default)]
pub(super) struct Point {
    pub(super) offsets: Vec<f64>,
    /// Gives the mean over the cube, less the centre's sample, exactly up to the rule's degree.
    pub(super) mean: f64,
    /// The absolute weight in the mean. It is never zero, so that every sample is seen.
    pub(super) size: f64,
    /// The rule less the embedded one. Like `corners` and `faces`, it is zero up to two degrees less.
    pub(super) embedded: f64,
    /// The mean of the outer corners, less what the rule's points predict of it.
    pub(super) corners: f64,
    /// 1 just inside a face or a corner, and otherwise 0.
    pub(super) boundary: f64,
    /// As `corners`, of an axis's two faces.
    pub(super) faces: f64,
    /// A fourth difference.
    pub(super) fourth: f64,
    /// The slope between the outer corners, less that between the inner ones.
    pub(super) twist: f64,
}

impl Point {
    /// The numbers in a [`Self::row`] before those for each axis, and before the offsets.
    pub(super) const SHARED: usize = 5;
    pub(super) const WEIGHTS: usize = 8;

    pub(super) fn row(&self) -> Vec<f64> {
        let Self { ref offsets, mean, size, embedded, corners, boundary, faces, fourth, twist } =
            *self;
        [&[mean, size, embedded, corners, boundary, faces, fourth, twist], &offsets[..]].concat()
    }
}

/// On three or four axes, degree 7 would take too many boxes for eight digits. Two need no more,
/// and on five the points of degree 9 are too many.
pub(super) fn degree(rank: usize) -> i32 {
    if matches!(rank, 3 | 4) { 9 } else { 7 }
}

/// The points for at least two axes, the centre first.
pub(super) fn points(rank: usize) -> Vec<Point> {
    let (edge, is_ninth) = (EDGE * EDGE, degree(rank) == 9);
    // Each orbit of the embedded rule, with a product of even powers that it is there to get right.
    let all: [(&[f64], &[i32]); 7] = [
        (&[], &[]),
        (&[NEAR], &[2]),
        (&[FAR], &[4]),
        (&[FAR, FAR], &[2, 2]),
        (&[MIDDLE], &[6]),
        (&[FAR, NEAR], &[4, 2]),
        (&[FAR; 3], &[2; 3]),
    ];
    let (base, products): (Vec<_>, Vec<_>) =
        all[..if is_ninth { 7 } else { 4 }].iter().copied().unzip();
    let [inner, outer] = [INNER, edge].map(|square| vec![square; rank]);
    let moments = |squares: &[f64]| {
        let orbit = orbit(rank, squares);
        let mean = |powers: &&[i32]| {
            let product =
                |x: &Vec<f64>| x.iter().zip(*powers).map(|(x, &n)| x.powi(n)).product::<f64>();
            orbit.iter().map(product).sum::<f64>() / orbit.len() as f64
        };
        products.iter().map(mean).collect::<Vec<_>>()
    };
    let columns: Vec<_> = base.iter().map(|squares| moments(squares)).collect();
    let over_cube = |powers: &&[i32]| powers.iter().map(|&n| f64::from(n + 1).recip()).product();
    let [to_cube, to_inner, to_outer] =
        [products.iter().map(over_cube).collect(), moments(&inner), moments(&outer)]
            .map(|wanted| solve(&columns, wanted));
    // The offsets are such that the inner corners, at this weight, gain the last two degrees.
    let gain = (3.0 * INNER).powi(-degree(rank) / 2);

    let of_base = |k: usize| Point {
        mean: to_cube[k] - gain * to_inner[k],
        embedded: -gain * to_inner[k],
        corners: -to_outer[k],
        ..Point::default()
    };
    let mut orbits: Vec<_> = (0..base.len()).map(|k| (base[k].to_vec(), of_base(k))).collect();
    (orbits[1].1.fourth, orbits[2].1.fourth) = (2.0, -2.0 * NEAR / FAR);
    orbits.extend(is_ninth.then(|| (vec![CLOSE], Point::default())));
    // Lagrange's weights, in the square of the offset, that reach a face along an axis. Those of
    // degree 9 are scaled to answer a step about as the others do.
    let (nodes, scale): (&[f64], _) =
        if is_ninth { (&[0.0, CLOSE, NEAR, FAR], 0.4) } else { (&[0.0, NEAR, FAR], 1.0) };
    for (squares, point) in &mut orbits {
        if let [node] = squares[..]
            && nodes.contains(&node)
        {
            let others = nodes.iter().filter(|&&other| other != node);
            point.faces =
                -scale * others.map(|other| (edge - other) / (node - other)).product::<f64>();
        }
    }
    orbits.extend([
        (vec![edge], Point { faces: scale, boundary: 1.0, ..Point::default() }),
        (inner, Point { mean: gain, embedded: gain, twist: -1.0 / INNER, ..Point::default() }),
        (outer, Point { corners: 1.0, boundary: 1.0, twist: 1.0 / edge, ..Point::default() }),
    ]);

    let least = 0.5f64.powi(rank as i32) * (1.0 - EDGE);
    let mut points = Vec::new();
    for (squares, whole) in orbits {
        let orbit = orbit(rank, &squares);
        let share = 1.0 / orbit.len() as f64;
        points.extend(orbit.into_iter().map(|offsets| {
            let along = if squares.len() == 1 { 0.5 / offsets.iter().sum::<f64>() } else { 0.0 };
            Point {
                offsets,
                mean: share * whole.mean,
                size: (share * whole.mean).abs().max(least),
                embedded: share * whole.embedded,
                corners: share * whole.corners,
                boundary: whole.boundary,
                faces: along * whole.faces,
                fourth: along * whole.fourth,
                twist: share * whole.twist,
            }
        }));
    }
    points
}

/// Every point whose offsets other than zero have these `squares`, of which equal ones are together.
fn orbit(rank: usize, squares: &[f64]) -> Vec<Vec<f64>> {
    if squares.is_empty() {
        return vec![vec![0.0; rank]];
    }
    let mut points = Vec::new();
    let mut extend = |offsets: &[f64], rest: &[f64]| {
        for point in orbit(rank - 1, rest) {
            points.extend(offsets.iter().map(|&offset| [&point[..], &[offset]].concat()));
        }
    };
    if rank > squares.len() {
        extend(&[0.0], squares);
    }
    for k in (0..squares.len()).filter(|&k| k == 0 || squares[k] != squares[k - 1]) {
        let offset = squares[k].sqrt();
        extend(&[offset, -offset], &[&squares[..k], &squares[k + 1..]].concat());
    }
    points
}

/// The weights by which the `columns` add up to what is `wanted`, by Gauss-Jordan elimination.
fn solve(columns: &[Vec<f64>], wanted: Vec<f64>) -> Vec<f64> {
    let row = |k: usize| columns.iter().chain([&wanted]).map(|column| column[k]).collect();
    let mut rows: Vec<Vec<f64>> = (0..columns.len()).map(row).collect();
    for k in 0..rows.len() {
        rows[k..].sort_by(|a, b| b[k].abs().total_cmp(&a[k].abs()));
        let pivot: Vec<_> = rows[k].iter().map(|number| number / rows[k][k]).collect();
        for row in &mut rows {
            let factor = row[k];
            row.iter_mut().zip(&pivot).for_each(|(number, pivot)| *number -= factor * pivot);
        }
        rows[k] = pivot;
    }
    rows.iter().map(|row| row[columns.len()]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_weights_are_exact_up_to_their_degrees() {
        for rank in [2, 3, 4, 7, 10] {
            let (points, exact) = (points(rank), degree(rank));
            let more = if exact == 9 {
                4 * rank * rank + 4 * rank * (rank - 1) * (rank - 2) / 3
            } else {
                0
            };
            assert_eq!(points.len(), 1 + 4 * rank + 2 * rank * rank + (2 << rank) + more);
            for code in 1..10_000 {
                let powers: [i32; 4] = [code % 10, code / 10 % 10, code / 100 % 10, code / 1000];
                let degree: i32 = powers.iter().sum();
                if degree > exact || powers.iter().skip(rank).any(|&power| power > 0) {
                    continue;
                }
                let sum = |weight: fn(&Point) -> f64| -> f64 {
                    let monomial = |point: &Point| -> f64 {
                        point.offsets.iter().zip(powers).map(|(x, power)| x.powi(power)).product()
                    };
                    points.iter().map(|point| weight(point) * monomial(point)).sum()
                };
                let mean = powers.map(|power| f64::from(1 - power % 2) / f64::from(power + 1));
                assert!((sum(|point| point.mean) - mean.iter().product::<f64>()).abs() < 1e-13);
                let nulls = [
                    (exact - 2, sum(|point| point.embedded)),
                    (exact - 2, sum(|point| point.corners)),
                    (exact - 2, sum(|point| point.faces * point.offsets[0])),
                    (3, sum(|point| point.fourth * point.offsets[0])),
                    (2, sum(|point| point.twist * point.offsets[0])),
                ];
                for (most, null) in nulls {
                    assert!(degree > most || null.abs() < 1e-13, "{rank} axes, {powers:?}");
                    if powers == [most + 1, 0, 0, 0] {
                        assert!(null.abs() > 0.001, "{rank} axes, {powers:?}");
                    }
                }
            }
        }
    }
}
