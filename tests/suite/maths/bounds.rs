//! Reads the manual's table of bounds, and measures an error as that table means it.

use super::precise::Truth;
use super::width::Width;

const PAGE: &str = include_str!("../../../docs/maths.md");

/// The names in each row of the table, and its four bounds. `|x|` becomes `x`.
fn rows() -> impl Iterator<Item = (Vec<String>, Vec<String>)> {
    let lines = PAGE.lines().skip_while(|line| !line.starts_with("| Function |")).skip(2);
    lines.take_while(|line| line.starts_with('|')).map(|line| {
        let line = line.replace("\\|", "").replace('`', "");
        let mut cells = line.trim_matches('|').split('|').map(str::trim);
        let names = cells.next().unwrap().split(", ").map(String::from).collect();
        (names, cells.map(String::from).collect())
    })
}

pub(super) fn names() -> impl Iterator<Item = String> {
    rows().flat_map(|(names, _)| names)
}

/// One cell of the table. The manual explains the letters.
#[derive(Clone, Default)]
pub(super) struct Bound {
    constant: f64,
    /// The ulps that each argument adds for each unit of its size.
    slopes: [f64; 2],
    letters: Vec<char>,
}

impl Bound {
    pub(super) fn stated<T: Width>(name: &str, is_exact: bool) -> Self {
        let row = rows().find(|(names, _)| names.iter().any(|stated| stated == name));
        let cells = row.unwrap_or_else(|| panic!("docs/maths.md has no bound for {name}")).1;
        let mut bound = Self::default();
        for word in cells[if T::is_single() { 0 } else { 2 } + usize::from(is_exact)].split(' ') {
            let number = |text: &str| if text.is_empty() { 1.0 } else { text.parse().unwrap() };
            match word.split_at(word.len() - 1) {
                ("", "+") => {}
                ("", "S" | "N") => bound.letters.extend(word.chars()),
                (slope, "x") => bound.slopes[0] = number(slope),
                (slope, "y") => bound.slopes[1] = number(slope),
                _ => bound.constant = number(word),
            }
        }
        bound
    }

    /// The most ulps that are allowed for these arguments.
    pub(super) fn at(&self, [x, y]: [f64; 2]) -> f64 {
        // Beyond this a result is zero or infinite, and a bound that kept growing would excuse any.
        let size = |argument: f64| argument.abs().min(200.0);
        self.constant + self.slopes[0] * size(x) + self.slopes[1] * size(y)
    }

    /// The error in ulps, by the kindest reading that the letters allow.
    pub(super) fn error<T: Width>(&self, [x, y]: [f64; 2], found: f64, truth: Truth) -> f64 {
        let has = |letter| self.letters.contains(&letter);
        let is_special = |argument: f64| argument == 0.0 || !argument.is_finite();
        if (is_special(x) || is_special(y)) && matches!(truth.value.abs(), 1.0 | 2.0) {
            return if found == truth.value { 0.0 } else { f64::INFINITY };
        }
        let least_size = if has('N') && x < 0.0 { 8.0 } else { 0.0 };
        let (size, unit) = (truth.value.abs(), T::ulp(truth.value.abs().max(least_size)));
        let has_sign = found.is_sign_negative() == truth.value.is_sign_negative();
        let short_of_limit = match () {
            _ if !has_sign || !size.is_finite() => f64::INFINITY,
            _ if has('S') && found == 0.0 => size - T::LEAST,
            _ => f64::INFINITY,
        };
        ulps::<T>(found, truth, unit).min(short_of_limit.max(0.0) / unit)
    }
}

/// The error in `unit`s. Where the truth is NaN, infinite or zero, a result is right or infinitely wrong.
fn ulps<T: Width>(found: f64, truth: Truth, unit: f64) -> f64 {
    let rounded = T::of(truth.value).as_f64();
    let is_rounded = found.to_bits() == rounded.to_bits() || found.is_nan() && rounded.is_nan();
    if truth.value == 0.0 && found.abs() == T::ulp(0.0) {
        // The reference may have underflowed from just under half of this.
        return 1.0;
    } else if found.is_nan() || truth.value == 0.0 || !truth.value.is_finite() {
        return if is_rounded { 0.0 } else { f64::INFINITY };
    } else if found == 0.0
        && found.is_sign_negative() != truth.value.is_sign_negative()
        && unit == T::ulp(0.0)
    {
        return f64::INFINITY;
    } else if found.is_infinite() {
        // Infinity stands one gap beyond the greatest float.
        let short = (T::GREATEST.copysign(found) - truth.value).abs() / unit + 1.0;
        return if is_rounded { 0.0 } else { short };
    }
    ((found - truth.value) / unit - truth.rest * (f64::ulp(truth.value) / unit)).abs()
}
