//! Relates the names in a file to the columns that are wanted.

use super::Column;
use super::line::{DELIMITERS, joined, split_outside_brackets};

/// The name and the unit of a field such as `x (mm)`.
pub fn name_and_unit(field: &str) -> (&str, Option<&str>) {
    let Some((name, rest)) = field.split_once(['(', '[']) else { return (field, None) };
    let unit = rest.rsplit_once([')', ']']).map_or(rest, |(unit, _)| unit).trim();
    // `x(1)` is numbered.
    (name.trim(), Some(unit).filter(|unit| unit.parse::<u32>().is_err()))
}

/// A name without its case, spaces and punctuation.
pub fn essence(name: &str) -> String {
    name.to_lowercase().replace(|letter: char| !letter.is_alphanumeric(), "")
}

pub fn is_named(field: &str, column: Column) -> bool {
    let name = essence(name_and_unit(field).0);
    column.iter().any(|&known| essence(known) == name)
}

/// The usual names of the columns that are not among `names`.
pub fn missing(names: &[String], columns: &[Column]) -> Vec<&'static str> {
    let absent = columns.iter().filter(|column| !names.iter().any(|name| is_named(name, column)));
    absent.map(|column| column[0]).collect()
}

/// The names in a line, with each delimiter. A unit in brackets stays with the name before it.
pub fn readings(line: &str) -> [(u8, Vec<String>); DELIMITERS.len()] {
    DELIMITERS.map(|delimiter| {
        let is_unit = |_: &str, field: &str| delimiter == b' ' && field.starts_with(['(', '[']);
        (delimiter, joined(split_outside_brackets(line, delimiter), is_unit))
    })
}

/// Which of the `names` each column has. None is [`missing`].
pub fn positions<const N: usize>(
    names: &[String],
    columns: &[Column; N],
) -> Result<[usize; N], String> {
    let mut positions = [0; N];
    for (position, column) in positions.iter_mut().zip(columns) {
        let matching: Vec<_> =
            (0..names.len()).filter(|&at| is_named(&names[at], column)).collect();
        if let [first, second, ..] = matching[..] {
            let (first, second) = (&names[first], &names[second]);
            return Err(format!("both `{first}` and `{second}` could be the column {}", column[0]));
        }
        *position = matching[0];
    }
    Ok(positions)
}
