//! Sobol's sequence on any number of axes, and a scramble of it.
//!
//! A coordinate is a binary fraction of 32 digits, kept with its first digit in the lowest bit.

use crate::device;

/// The words in a [`table`] for each axis: 256 for each byte of an index.
pub(super) const WORDS: usize = 1024;

/// For each axis, what each value of each byte of a point's index adds to its coordinate.
pub(super) fn table(rank: usize) -> Vec<u32> {
    let mut table = Vec::with_capacity(rank * WORDS);
    for directions in directions().take(rank) {
        for byte in directions.chunks(8) {
            let start = table.len();
            table.push(0);
            for direction in byte {
                for earlier in start..table.len() {
                    table.push(table[earlier] ^ direction);
                }
            }
        }
    }
    table
}

/// For each axis, what each bit of an index adds.
///
/// The numbers that Sobol leaves free are Joe and Kuo's, which they chose so that pairs of axes are
/// evenly covered. Past the end of their table here, they are drawn at random, once and for all.
fn directions() -> impl Iterator<Item = [u32; 32]> {
    let mut lines = include_str!("joe_kuo.txt").lines().filter(|line| !line.starts_with('#'));
    let later = (3u64..).step_by(2).filter(|&polynomial| is_primitive(polynomial));
    let later = later.map(move |polynomial| {
        let (degree, line) = (polynomial.ilog2() as usize, lines.next().unwrap_or_default());
        let mut given = line.split(' ').filter_map(|number| number.parse::<u32>().ok());
        let mut directions = [0; 32];
        for bit in 0..32 {
            directions[bit] = if bit < degree {
                let odd = given.next().unwrap_or(mix((polynomial << 5) + bit as u64) as u32 | 1);
                (odd << (31 - bit)).reverse_bits()
            } else {
                let terms = (1..=degree).filter(|back| (polynomial >> (degree - back)) & 1 == 1);
                let oldest = directions[bit - degree] << degree;
                terms.fold(oldest, |sum, back| sum ^ directions[bit - back])
            };
        }
        directions
    });
    std::iter::once(std::array::from_fn(|bit| 1 << bit)).chain(later)
}

/// Whether the powers of `x`, modulo this polynomial over two elements, are all that are not zero.
fn is_primitive(polynomial: u64) -> bool {
    let period = (1 << polynomial.ilog2()) - 1;
    let mut power = 1;
    let order = (1..=period).find(|_| {
        power = ((power << 1) ^ polynomial).min(power << 1);
        power == 1
    });
    order == Some(period)
}

/// The output function of SplitMix64.
#[device]
pub(in crate::integrand) fn mix(number: u64) -> u64 {
    let number = number.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let number = (number ^ (number >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let number = (number ^ (number >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    number ^ (number >> 31)
}

/// Flips each digit by a hash of those before it, as Owen's scramble does, and gives the fraction
/// with its first digit highest. The hash is Laine and Karras's, as Nathan Vegdahl improved it.
#[device]
pub(super) fn scramble(digits: u32, key: u32) -> u32 {
    let digits = digits ^ digits.wrapping_mul(0x3d20_adea);
    let digits = digits.wrapping_add(key).wrapping_mul((key >> 16) | 1);
    let digits = digits ^ digits.wrapping_mul(0x0552_6c56);
    (digits ^ digits.wrapping_mul(0x53a2_2864)).reverse_bits()
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn each_degree_has_its_number_of_primitive_polynomials() {
        let count = |degree: u32| {
            ((1u64 << degree) + 1..2 << degree).step_by(2).filter(|&p| is_primitive(p)).count()
        };
        assert_eq!([1, 2, 3, 4, 5, 6, 7, 8].map(count), [1, 1, 2, 2, 6, 6, 18, 16]);
    }

    /// The numbers are those of SciPy's generator, which has the same table.
    #[test]
    fn the_directions_are_joe_and_kuos() {
        let all: Vec<_> = directions().take(1111).collect();
        for (axis, bit, expected) in [
            (2, 4, 0xe800_0000),
            (7, 12, 0xb228_0000),
            (99, 20, 0xcae0_0800),
            (1110, 31, 0x2700_003d),
        ] {
            assert_eq!(all[axis][bit].reverse_bits(), expected, "bit {bit} of axis {axis}");
        }
    }

    /// Each box of `2^(t - 10)` holds its share of 1024 points, where `t` is Sobol's bound.
    #[test]
    fn scrambled_pairs_of_axes_are_nets() {
        let table = table(8);
        let coordinate = |axis: usize, index: usize| {
            let words = &table[axis * WORDS..];
            u64::from(scramble(
                words[index % 256] ^ words[256 + index / 256],
                mix(axis as u64) as u32,
            ))
        };
        let excess = [0, 0, 1, 2, 2, 3, 3, 4];
        for (a, b) in (0..8).flat_map(|a| (0..a).map(move |b| (a, b))) {
            let digits = 10 - excess[a] - excess[b];
            for across in 0..=digits {
                let mut counts = vec![0; 1 << digits];
                for index in 0..1024 {
                    let row = coordinate(a, index) >> (32 - across);
                    let column = coordinate(b, index) >> (32 - (digits - across));
                    counts[((column << across) | row) as usize] += 1;
                }
                assert_eq!(HashSet::<i32>::from_iter(counts).len(), 1, "axes {a} and {b}");
            }
        }
    }
}
