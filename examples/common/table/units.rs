//! The units of columns. Nothing is converted, so those of one kind of quantity must agree.

use std::path::Path;

use super::line::{Line, has_width, split_outside_brackets, uncommented};
use super::names::essence;
use super::number::is_number;
use crate::Result;

/// What programs write for a number that they lack.
const NO_NUMBER: [&str; 6] = ["na", "null", "none", "nil", "missing", "error"];

/// The first unit that a header named for a kind of quantity.
#[derive(Default)]
pub struct Unit(Option<String>);

impl Unit {
    pub fn agree(&mut self, path: &Path, units: &[Option<String>]) -> Result<()> {
        for unit in units.iter().flatten() {
            let first = self.0.get_or_insert_with(|| unit.clone());
            if !first.eq_ignore_ascii_case(unit) {
                let path = path.display();
                return Err(format!(
                    "{path}: the header has `{unit}` beside `{first}`; use one unit"
                )
                .into());
            }
        }
        Ok(())
    }
}

/// The units at these `positions`, if the line under a header is a row of them, or a rule of dashes.
pub(super) fn in_row<const N: usize>(
    line: Line,
    delimiter: u8,
    width: usize,
    positions: [usize; N],
) -> Option<[Option<String>; N]> {
    let text = uncommented(line.text);
    let fields = split_outside_brackets(text, delimiter);
    // Between spaces, a column of labels has no place for the unit that it lacks.
    let places = match has_width(&fields, width) {
        true => positions,
        false if fields.len() == N => {
            positions.map(|at| positions.iter().filter(|&&other| other < at).count())
        }
        false => return None,
    };
    let wanted = places.map(|at| fields[at].as_str());
    let bare = wanted.map(|field| field.trim_matches(['(', ')', '[', ']', ' ']));
    let is_unit = |k: usize| wanted[k] == "[1]" || !could_be_data(bare[k]);
    // A remark may happen to have as many words, but does not repeat them or put them in brackets.
    let is_remark =
        text != line.text && wanted == bare && (1..N).all(|k| !bare[..k].contains(&bare[k]));
    let unit = |unit: &str| unit.contains(char::is_alphabetic).then(|| unit.to_owned());
    ((0..N).all(is_unit) && !is_remark && wanted != [""; N]).then(|| bare.map(unit))
}

/// Whether a field is a number, with a slip or without, or stands for one. `1/s` and `10^6 km` do not.
fn could_be_data(field: &str) -> bool {
    let starts_with_digit =
        field.chars().find(|letter| letter.is_alphanumeric()).is_some_and(char::is_numeric);
    starts_with_digit && !["1/", "10^", "10**"].iter().any(|factor| field.starts_with(factor))
        || field.starts_with('#')
        || field.split_whitespace().any(is_number)
        || NO_NUMBER.contains(&essence(field).as_str())
}
