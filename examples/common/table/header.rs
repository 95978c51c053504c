//! Finds where a table starts, what separates its fields, and which of them are wanted.

use super::{Column, Fault, fields, filled_width, is_comment, number, reader};

/// The comma comes late because it may be a decimal mark, and the space because it may be padding.
const DELIMITERS: [u8; 5] = *b"\t;|, ";

/// How many lines of titles and comments may stand above a table.
const PREAMBLE_LINES: usize = 200;

pub struct Header<const N: usize> {
    pub delimiter: u8,
    /// The number of fields in a row.
    pub width: usize,
    /// Which field each wanted column is.
    pub positions: [usize; N],
    pub units: [Option<String>; N],
    /// The byte at which the rows start.
    pub body_start: usize,
}

impl<const N: usize> Header<N> {
    pub fn find(text: &str, columns: &[Column; N]) -> Result<Self, Fault> {
        let (mut preamble, mut start) = (Vec::new(), 0);
        for (line, number) in text.split_inclusive('\n').take(PREAMBLE_LINES).zip(1..) {
            for delimiter in DELIMITERS {
                // Many programs write the header as a comment.
                let names = split(line.trim_start_matches('#'), delimiter);
                if missing(&names, columns).is_empty() {
                    let header = Self::named(&names, delimiter, start + line.len(), columns);
                    return header.map_err(|fault| (number, fault));
                }
                let fields = split(line, delimiter);
                if filled_width(&fields) == N
                    && fields[..N].iter().all(|field| number::is_number(field))
                {
                    // What stands above must not be a header with other names, or a row with a slip.
                    if !preamble.iter().all(|&line| is_title(line, delimiter, columns)) {
                        return Err(diagnose(&preamble, columns));
                    }
                    let (positions, units) =
                        (std::array::from_fn(|index| index), [const { None }; N]);
                    return Ok(Self { delimiter, width: N, positions, units, body_start: start });
                }
            }
            preamble.push(line);
            start += line.len();
        }
        Err(diagnose(&preamble, columns))
    }

    fn named(
        names: &[String],
        delimiter: u8,
        body_start: usize,
        columns: &[Column; N],
    ) -> Result<Self, String> {
        let mut positions = [0; N];
        for (position, column) in positions.iter_mut().zip(columns) {
            let matching: Vec<_> =
                (0..names.len()).filter(|&at| is_named(&names[at], column)).collect();
            if let [first, second, ..] = matching[..] {
                let (first, second) = (&names[first], &names[second]);
                return Err(format!(
                    "both `{first}` and `{second}` could be the column {}",
                    column[0]
                ));
            }
            *position = matching[0];
        }
        let units = positions.map(|position| name_and_unit(&names[position]).1.map(str::to_owned));
        Ok(Self { delimiter, width: filled_width(names), positions, units, body_start })
    }
}

fn split(line: &str, delimiter: u8) -> Vec<String> {
    let record = reader(line, delimiter).records().next().and_then(Result::ok).unwrap_or_default();
    fields(&record, delimiter).into_iter().map(str::to_owned).collect()
}

fn name_and_unit(field: &str) -> (&str, Option<&str>) {
    match field.split_once(['(', '[']) {
        Some((name, unit)) => (name, Some(unit.trim_end_matches([')', ']']).trim())),
        None => (field, None),
    }
}

fn is_named(field: &str, column: Column) -> bool {
    let essence =
        |name: &str| name.to_lowercase().replace(|letter: char| !letter.is_alphanumeric(), "");
    let name = essence(name_and_unit(field).0);
    column.iter().any(|&known| essence(known) == name)
}

/// The usual names of the columns that are not among `names`.
fn missing(names: &[String], columns: &[Column]) -> Vec<&'static str> {
    let absent = columns.iter().filter(|column| !names.iter().any(|name| is_named(name, column)));
    absent.map(|column| column[0]).collect()
}

/// Whether a line above a table without a header can safely be passed over.
fn is_title(line: &str, delimiter: u8, columns: &[Column]) -> bool {
    let names = split(line.trim_start_matches('#'), delimiter);
    if is_comment(line) {
        return filled_width(&names) != columns.len()
            || missing(&names, columns).len() == columns.len();
    }
    filled_width(&names) <= 1 && !starts_with_number(line)
}

fn starts_with_number(line: &str) -> bool {
    line.trim_start_matches([' ', '\t', '"', '+', '-', '.'])
        .starts_with(|first: char| first.is_ascii_digit())
}

/// Blames the line that comes closest to being a header, or else the first that looks like a row.
fn diagnose(lines: &[&str], columns: &[Column]) -> Fault {
    let usual: Vec<_> = columns.iter().map(|column| column[0]).collect();
    let expected = format!(
        "expected a header with the columns {}, or rows of just those {} numbers",
        usual.join(", "),
        usual.len()
    );
    let numbered = || lines.iter().zip(1..);
    let headers = numbered().flat_map(|(line, number)| {
        DELIMITERS.map(|delimiter| {
            (number, missing(&split(line.trim_start_matches('#'), delimiter), columns))
        })
    });
    if let Some((number, missing)) = headers.min_by_key(|(_, missing)| missing.len())
        && missing.len() < columns.len()
    {
        return (number, format!("the header lacks {}; {expected}", missing.join(", ")));
    }
    let filled = || numbered().filter(|(line, _)| !line.trim().is_empty() && !is_comment(line));
    let is_row = |line| {
        DELIMITERS.iter().any(|&delimiter| filled_width(&split(line, delimiter)) >= columns.len())
    };
    match filled()
        .find(|(line, _)| starts_with_number(line) || is_row(line))
        .or_else(|| filled().next())
    {
        Some((line, number)) => {
            let shown: String = line.trim().chars().take(80).collect();
            (number, format!("{expected}, but found `{}`", shown.escape_debug()))
        }
        None => (1, format!("the file is empty; {expected}")),
    }
}
