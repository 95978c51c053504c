//! Says why a file has no header that can be used.

use super::line::{DELIMITERS, Line, filled_width, split, uncommented};
use super::names::{missing, readings};
use super::{Column, Fault};

pub fn starts_with_number(line: &str) -> bool {
    line.trim_start_matches([' ', '\t', '"', '+', '-', '.'])
        .starts_with(|first: char| first.is_ascii_digit())
}

pub fn usual_names(columns: &[Column]) -> String {
    columns.iter().map(|column| column[0]).collect::<Vec<_>>().join(", ")
}

fn expected(columns: &[Column]) -> String {
    let (names, count) = (usual_names(columns), columns.len());
    format!("expected a header with the columns {names}, or rows of just those {count} numbers")
}

/// Blames the line that comes closest to being a header, if any has only some of the columns, and
/// says how many it lacks.
pub fn lacking(lines: &[Line], columns: &[Column]) -> Option<(Fault, usize)> {
    let each = lines.iter().flat_map(|line| {
        readings(uncommented(line.text)).map(|(_, names)| (line.number, missing(&names, columns)))
    });
    let (number, missing) = each.min_by_key(|(_, missing)| missing.len())?;
    let why = format!("the header lacks {}; {}", missing.join(", "), expected(columns));
    (1..columns.len()).contains(&missing.len()).then_some(((number, why), missing.len()))
}

/// Blames such a line, or else the first that looks like a row.
pub fn diagnose(lines: &[Line], columns: &[Column]) -> Fault {
    let filled = || lines.iter().filter(|line| line.is_filled());
    let is_row = |line: &&Line| {
        let is_wide = |&delimiter| filled_width(&split(line.text, delimiter)) >= columns.len();
        starts_with_number(line.text) || DELIMITERS.iter().any(is_wide)
    };
    lacking(lines, columns).map(|(fault, _)| fault).unwrap_or_else(|| {
        match filled().find(is_row).or_else(|| filled().next()) {
            Some(line) => {
                (line.number, format!("{}, but found `{}`", expected(columns), line.shown()))
            }
            None => (1, format!("the file is empty; {}", expected(columns))),
        }
    })
}
