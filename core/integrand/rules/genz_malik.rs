//! Genz and Malik's rule of degree 7 on `[-1, 1]^n`, with more points that only watch its edges.
//!
//! The rule's outermost points leave 5% of each axis unseen. A plane that cuts the cube parts its
//! corners, so points just inside each corner and each face show a step or a kink that lies there.

/// How far the watching points are from the centre. Any nearer to a face, a singularity on it would
/// cost many more splits. Any farther, more steps would hide.
const EDGE: f64 = 1.0 - 1.0 / 65536.0;

/// The squares of the offsets of the near and the far points on an axis, and of the inner corners.
const NEAR: f64 = 9.0 / 70.0;
const FAR: f64 = 9.0 / 10.0;
const INNER: f64 = 9.0 / 19.0;

/// A point, and its weights in several sums.
///
/// All but `size` weigh a sample less the centre's sample, which keeps rounding small. The last
/// three make one sum for each axis, in which they are multiplied by the offset along that axis.
#[derive(Clone, Debug, Default)]
pub(super) struct Point {
    pub(super) offsets: Vec<f64>,
    /// Gives the mean over the cube, less the centre's sample, exactly up to degree 7.
    pub(super) mean: f64,
    /// The absolute weight in the mean. It is never zero, so that every sample is seen.
    pub(super) size: f64,
    /// The rule less the embedded one. Like `corners` and `faces`, it is zero up to degree 5.
    pub(super) embedded: f64,
    /// The mean of the outer corners, less what the rule's points predict of it.
    pub(super) corners: f64,
    /// The same of an axis's two faces.
    pub(super) faces: f64,
    /// A fourth difference.
    pub(super) fourth: f64,
    /// The slope between the outer corners, less that between the inner ones.
    pub(super) twist: f64,
}

impl Point {
    /// The numbers in a [`Self::row`] before the offsets.
    pub(super) const WEIGHTS: usize = 7;

    pub(super) fn row(&self) -> Vec<f64> {
        let Self { ref offsets, mean, size, embedded, corners, faces, fourth, twist } = *self;
        [&[mean, size, embedded, corners, faces, fourth, twist], &offsets[..]].concat()
    }
}

/// The points for at least two axes, the centre first.
pub(super) fn points(rank: usize) -> Vec<Point> {
    let (n, edge, share) = (rank as f64, EDGE * EDGE, 0.5f64.powi(rank as i32));
    // Lagrange's weights, in the square of the offset, that reach a face along an axis.
    let from_near = 0.5 * edge * (edge - FAR) / (NEAR * (NEAR - FAR));
    let from_far = 0.5 * edge * (edge - NEAR) / (FAR * (FAR - NEAR));
    let from_pair = 0.25 * (edge / FAR).powi(2);
    let rule = |mean: f64, fifth: f64| Point { mean, embedded: mean - fifth, ..Point::default() };

    let near = Point {
        corners: -from_near,
        faces: -from_near,
        fourth: 1.0,
        ..rule(980.0 / 6561.0, 245.0 / 486.0)
    };
    let far = Point {
        corners: 2.0 * (n - 1.0) * from_pair - from_far,
        faces: -from_far,
        fourth: -NEAR / FAR,
        ..rule((1820.0 - 400.0 * n) / 19683.0, (265.0 - 100.0 * n) / 1458.0)
    };
    let face = Point { faces: 0.5, ..Point::default() };
    let pair = Point { corners: -from_pair, ..rule(200.0 / 19683.0, 25.0 / 729.0) };
    let inner = Point { twist: -share / INNER, ..rule(share * 6859.0 / 19683.0, 0.0) };
    let outer = Point { corners: share, twist: share / edge, ..Point::default() };

    let mut points = vec![Point { offsets: vec![0.0; rank], ..Point::default() }];
    for (point, square) in [(near, NEAR), (far, FAR), (face, edge)] {
        for offsets in orbit(rank, 1, square.sqrt()) {
            let offset: f64 = offsets.iter().sum();
            let (faces, fourth) = (point.faces / offset, point.fourth / offset);
            points.push(Point { offsets, faces, fourth, ..point });
        }
    }
    for (point, moved, square) in [(pair, 2, FAR), (inner, rank, INNER), (outer, rank, edge)] {
        points.extend(orbit(rank, moved, square.sqrt()).map(|offsets| Point { offsets, ..point }));
    }
    points[0].size = (1.0 - points.iter().map(|point| point.mean).sum::<f64>()).abs();
    for point in &mut points[1..] {
        point.size = point.mean.abs().max(share * (1.0 - EDGE));
    }
    points
}

/// Every point that is `offset` from the centre, either way, along just `moved` of the axes.
fn orbit(rank: usize, moved: usize, offset: f64) -> impl Iterator<Item = Vec<f64>> {
    let chosen = (0u32..1 << rank).filter(move |axes| axes.count_ones() as usize == moved);
    chosen.flat_map(move |axes| {
        (0..=axes).filter(move |below| below & !axes == 0).map(move |below| {
            let sign =
                |axis: usize| f64::from((axes >> axis) & 1) - f64::from(2 * ((below >> axis) & 1));
            (0..rank).map(|axis| sign(axis) * offset).collect()
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_weights_are_exact_up_to_their_degrees() {
        for rank in [2, 3, 4, 7, 10] {
            let points = points(rank);
            assert_eq!(points.len(), 1 + 4 * rank + 2 * rank * rank + (2 << rank));
            for code in 1..512 {
                let powers: [i32; 3] = [code % 8, code / 8 % 8, code / 64];
                let degree: i32 = powers.iter().sum();
                if degree > 7 || (rank == 2 && powers[2] > 0) {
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
                    (5, sum(|point| point.embedded)),
                    (5, sum(|point| point.corners)),
                    (5, sum(|point| point.faces * point.offsets[0])),
                    (3, sum(|point| point.fourth * point.offsets[0])),
                    (2, sum(|point| point.twist * point.offsets[0])),
                ];
                for (most, null) in nulls {
                    assert!(degree > most || null.abs() < 1e-13, "{rank} axes, {powers:?}");
                    if powers == [most + 1, 0, 0] {
                        assert!(null.abs() > 0.01, "{rank} axes, {powers:?}");
                    }
                }
            }
        }
    }
}
