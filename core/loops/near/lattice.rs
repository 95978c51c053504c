//! The edges of a periodic box, and what follows from them.

pub(crate) type Point = [f64; 3];

/// An edge must stand out of the others' plane by this much of its length.
const LEAST_SINE: f64 = 1e-6;

/// Up to three edges. The places of those that it lacks stand for directions that are open.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Lattice {
    /// Zero where it is open.
    pub(crate) edges: [Point; 3],
    /// The unit normal of the faces that each edge joins, or an open direction.
    pub(crate) normals: [Point; 3],
    /// How far apart those faces are. It is infinite where it is open.
    pub(crate) heights: [f64; 3],
}

impl Lattice {
    const AXES: [Point; 3] = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]];

    /// A box whose edges lie along the axes.
    pub(crate) fn upright(heights: [f64; 3]) -> Self {
        let edge =
            |k: usize| scaled(Self::AXES[k], if heights[k].is_finite() { heights[k] } else { 0.0 });
        Self { edges: [0, 1, 2].map(edge), normals: Self::AXES, heights }
    }

    /// The box with the shortest edges that has the same images, or `None` if `given` span no volume.
    pub(crate) fn spanned(given: &[Point]) -> Option<Self> {
        Self::of_edges(given)?;
        let edges = shortest(given.to_vec());
        let axis_of = |edge: &Point| (0..3).find(|&k| (0..3).all(|j| j == k || edge[j] == 0.0));
        let Some(axes) = edges.iter().map(axis_of).collect::<Option<Vec<_>>>() else {
            return Self::of_edges(&edges);
        };
        let mut heights = [f64::INFINITY; 3];
        axes.into_iter().zip(&edges).for_each(|(k, edge)| heights[k] = edge[k].abs());
        Some(Self::upright(heights))
    }

    fn of_edges(given: &[Point]) -> Option<Self> {
        let mut directions: Vec<_> = given.iter().map(|&edge| unit(edge)).collect();
        if let [only] = directions[..] {
            // In a plane, this stays in the plane.
            let aside = if only[2].abs() < 0.9 { Self::AXES[2] } else { Self::AXES[0] };
            directions.push(unit(cross(aside, only)));
        }
        if let [first, second] = directions[..] {
            directions.push(unit(cross(first, second)));
        }
        let mut lattice = Self::upright([f64::INFINITY; 3]);
        for k in 0..3 {
            let normal = unit(cross(directions[(k + 1) % 3], directions[(k + 2) % 3]));
            let sine = dot(normal, directions[k]);
            (sine.abs() >= LEAST_SINE).then_some(())?;
            lattice.normals[k] = scaled(normal, sine.signum());
            if let Some(&edge) = given.get(k) {
                (lattice.edges[k], lattice.heights[k]) = (edge, dot(lattice.normals[k], edge));
            }
        }
        Some(lattice)
    }

    pub(crate) fn is_upright(&self) -> bool {
        self.normals == Self::AXES && *self == Self::upright(self.heights)
    }

    /// What gives a vector's multiple of each edge, by a dot product.
    pub(crate) fn duals(&self) -> [Point; 3] {
        [0, 1, 2].map(|k| scaled(self.normals[k], self.heights[k].recip()))
    }

    /// The rows of a matrix that takes each edge to that of `other`, if the same ones are open.
    pub(crate) fn map_to(&self, other: &Self) -> Option<[Point; 3]> {
        if self == other {
            return Some(Self::AXES);
        }
        let mut rows = [[0.0; 3]; 3];
        for k in 0..3 {
            let (image, measure) = match [self, other].map(|lattice| lattice.heights[k].is_finite())
            {
                [true, true] => (other.edges[k], self.duals()[k]),
                [false, false] => (other.normals[k], self.normals[k]),
                _ => return None,
            };
            rows = [0, 1, 2].map(|row| moved(rows[row], measure, image[row]));
        }
        Some(rows)
    }

    /// A bound on how many times longer the matrix of these `rows` makes a vector.
    pub(crate) fn norm(rows: [Point; 3]) -> f64 {
        let row = |&one: &Point| rows.iter().map(|&other| dot(one, other).abs()).sum();
        rows.iter().map(row).fold(0.0, f64::max).sqrt()
    }
}

/// Minkowski's reduction. A point's nearest image is then at most one step along each edge from the
/// one that rounding finds.
fn shortest(mut edges: Vec<Point>) -> Vec<Point> {
    loop {
        edges.sort_by(|&a, &b| dot(a, a).total_cmp(&dot(b, b)));
        let shorter = (1..edges.len()).find_map(|k| {
            let mut steps = edges[..k].to_vec();
            if let [a, b] = steps[..] {
                steps.extend([1.0, -1.0].map(|sign| moved(a, b, sign)));
            }
            let edge = edges[k];
            let back = |step| moved(edge, step, -(dot(edge, step) / dot(step, step)).round());
            // The margin ends the search where two edges are as long as each other.
            let is_shorter = |&new: &Point| dot(new, new) < (1.0 - 1e-9) * dot(edge, edge);
            steps.into_iter().map(back).find(is_shorter).map(|new| (k, new))
        });
        let Some((k, new)) = shorter else { return edges };
        edges[k] = new;
    }
}

pub(crate) fn dot(a: Point, b: Point) -> f64 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

fn cross(a: Point, b: Point) -> Point {
    [(1, 2), (2, 0), (0, 1)].map(|(i, j)| a[i] * b[j] - a[j] * b[i])
}

fn scaled(a: Point, by: f64) -> Point {
    a.map(|x| x * by)
}

fn moved(from: Point, step: Point, times: f64) -> Point {
    [0, 1, 2].map(|k| step[k].mul_add(times, from[k]))
}

fn unit(a: Point) -> Point {
    let length = dot(a, a).sqrt();
    a.map(|x| x / length)
}
