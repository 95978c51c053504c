//! The 21-point Kronrod rule on `[0, 1]`, and the other weights that its samples are read with.

pub(super) const NODES: usize = 21;

/// The nodes up to the middle, from the left, and their weights. The rest mirror them.
const HALF: [(f64, f64); 11] = [
    (0.002_171_418_487_095_959_5, 0.005_847_319_433_685_937),
    (0.013_046_735_741_414_14, 0.016_279_081_153_982_362),
    (0.034_921_254_322_145_885, 0.027_377_948_287_175_997),
    (0.067_468_316_655_507_75, 0.037_519_837_405_459_98),
    (0.109_591_136_706_791_55, 0.046_562_727_291_848_8),
    (0.160_295_215_850_487_8, 0.054_693_579_401_148_82),
    (0.218_621_432_665_697_67, 0.061_745_988_131_032_92),
    (0.283_302_302_935_376_4, 0.067_354_608_655_736_67),
    (0.352_803_568_649_269_9, 0.071_387_969_288_530_04),
    (0.425_562_830_509_184_4, 0.073_869_552_450_669_24),
    (0.5, 0.074_722_777_001_458_45),
];

/// The highest coefficients of the polynomial through the samples that are looked at.
pub(super) const NULL_RULES: usize = 6;

pub(super) const PLACES: [f64; NODES] = unfolded().0;
pub(super) const WEIGHTS: [f64; NODES] = unfolded().1;

/// For each of those coefficients, from that of degree 20 down, the weights that give it. The basis
/// is orthonormal under the rule itself, so each is zero for all polynomials of lower degree.
pub(super) const NULLS: [[f64; NODES]; NULL_RULES] = null_rules();

/// Gaps between places are scaled by this, which keeps their products near 1.
pub(super) const GAP_SCALE: f64 = 4.0;

/// The Lagrange polynomial of node `j` is this times the product of the gaps `t - PLACES[i]` for all
/// other `i`.
pub(super) const LAGRANGE: [f64; NODES] = lagrange().0;

/// The weights that give the polynomial through the samples at 0, and at 1.
pub(super) const AT_EDGES: [[f64; NODES]; 2] = lagrange().1;

const fn unfolded() -> ([f64; NODES], [f64; NODES]) {
    let (mut places, mut weights, mut j) = ([0.0; NODES], [0.0; NODES], 0);
    while j < HALF.len() {
        (places[j], weights[j]) = HALF[j];
        (places[NODES - 1 - j], weights[NODES - 1 - j]) = (1.0 - HALF[j].0, HALF[j].1);
        j += 1;
    }
    (places, weights)
}

/// By the three-term recurrence, in which symmetric nodes leave no middle term.
const fn null_rules() -> [[f64; NODES]; NULL_RULES] {
    let mut rules = [[0.0; NODES]; NULL_RULES];
    let (mut before, mut now, mut norm, mut degree) = ([0.0; NODES], [1.0; NODES], 0.0, 1);
    while degree < NODES {
        let (mut next, mut square, mut j) = ([0.0; NODES], 0.0, 0);
        while j < NODES {
            next[j] = (PLACES[j] - 0.5) * now[j] - norm * before[j];
            square += WEIGHTS[j] * next[j] * next[j];
            j += 1;
        }
        (norm, before, j) = (root(square), now, 0);
        while j < NODES {
            now[j] = next[j] / norm;
            if degree + NULL_RULES >= NODES {
                rules[NODES - 1 - degree][j] = WEIGHTS[j] * now[j];
            }
            j += 1;
        }
        degree += 1;
    }
    rules
}

const fn lagrange() -> ([f64; NODES], [[f64; NODES]; 2]) {
    let (mut factors, mut at_edges, mut j) = ([1.0; NODES], [[1.0; NODES]; 2], 0);
    while j < NODES {
        let mut i = 0;
        while i < NODES {
            if i != j {
                factors[j] /= GAP_SCALE * (PLACES[j] - PLACES[i]);
                at_edges[0][j] *= PLACES[i] / (PLACES[i] - PLACES[j]);
            }
            i += 1;
        }
        at_edges[1][NODES - 1 - j] = at_edges[0][j];
        j += 1;
    }
    (factors, at_edges)
}

/// The square root of a number between 0.001 and 1.
const fn root(square: f64) -> f64 {
    let (mut root, mut steps) = (1.0, 0);
    while steps < 16 {
        root = 0.5 * (root + square / root);
        steps += 1;
    }
    root
}

#[cfg(test)]
mod tests {
    use super::*;

    fn applied(weights: &[f64; NODES], function: impl Fn(f64) -> f64) -> f64 {
        weights.iter().zip(PLACES).map(|(weight, t)| weight * function(t)).sum()
    }

    fn chebyshev(degree: usize) -> impl Fn(f64) -> f64 {
        move |t| (degree as f64 * (2.0 * t - 1.0).acos()).cos()
    }

    #[test]
    fn the_rule_is_exact_up_to_degree_31_and_no_further() {
        for degree in 0..=32 {
            let exact = if degree % 2 == 0 { 1.0 / (1.0 - (degree * degree) as f64) } else { 0.0 };
            let error = (applied(&WEIGHTS, chebyshev(degree)) - exact).abs();
            assert_eq!(error < 1e-14, degree < 32, "degree {degree}: {error}");
        }
    }

    #[test]
    fn a_null_rule_sees_its_own_degree_and_none_below() {
        for (rule, own) in NULLS.iter().zip((0..NODES).rev()) {
            assert!((0..own).all(|degree| applied(rule, chebyshev(degree)).abs() < 1e-14));
            assert!(applied(rule, chebyshev(own)).abs() > 0.4);
        }
    }

    #[test]
    fn the_edge_is_that_of_the_polynomial() {
        for degree in 0..NODES {
            for (weights, edge) in AT_EDGES.iter().zip([0.0, 1.0]) {
                assert!(
                    (applied(weights, chebyshev(degree)) - chebyshev(degree)(edge)).abs() < 1e-13
                );
            }
        }
    }
}
