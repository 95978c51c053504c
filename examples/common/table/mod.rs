//! Reads columns of numbers from a CSV file, as programs and spreadsheets write them.
//!
//! What can be read in only one way is read. Anything else is an error with its file and line.

mod diagnosis;
mod header;
mod line;
mod names;
mod number;
mod preamble;
mod summary;
#[cfg(test)]
mod tests;
mod units;

use std::fmt::Debug;
use std::fs;
use std::io::{self, Write};
use std::path::Path;

use csv::StringRecord;

use super::Result;
use header::Header;
use line::{fields, filled_width, has_width, is_comment, reader};
use number::Numbers;
pub use units::Unit;

/// The names that a column may have in a header, the usual one first. Case, spaces and punctuation
/// do not count.
pub type Column = &'static [&'static str];

/// The wanted columns of a file.
#[derive(Debug)]
pub struct Table<const N: usize> {
    /// Never empty. Each number is finite, and within the range of `f32`.
    pub rows: Vec<[f64; N]>,
    /// The unit that the header gives a column in brackets, as in `x (mm)`, or in a row of units.
    pub units: [Option<String>; N],
}

/// What is wrong, and on which line.
type Fault = (usize, String);

/// Reads `columns` by their names or, if the file has no header, in this order.
pub fn read<const N: usize>(path: &Path, columns: &[Column; N]) -> Result<Table<N>> {
    let name = path.display();
    let bytes = fs::read(path).map_err(|error| format!("cannot read {name}: {error}"))?;
    parse(&bytes, columns).map_err(|(line, fault)| format!("{name}:{line}: {fault}").into())
}

/// Writes a header and rows, with the digits that give each number back.
pub fn write<T: Debug, const N: usize>(
    file: &mut dyn Write,
    header: [&str; N],
    mut rows: impl Iterator<Item = [T; N]>,
) -> io::Result<()> {
    writeln!(file, "{}", header.join(","))?;
    rows.try_for_each(|row| writeln!(file, "{}", row.map(|number| format!("{number:?}")).join(",")))
}

fn parse<const N: usize>(
    bytes: &[u8],
    columns: &[Column; N],
) -> std::result::Result<Table<N>, Fault> {
    let mut text = encoding_rs::UTF_8.decode(bytes).0;
    if text.contains('\r') {
        text = text.replace("\r\n", "\n").replace('\r', "\n").into();
    }
    let header = Header::find(&text, columns)?;
    let body = &text[header.body_start..];
    // The reader's position is where the last record ended, which may be before some blank lines.
    let line_at = |byte: usize| {
        let rest = body[byte..].trim_start_matches('\n');
        1 + text[..text.len() - rest.len()].matches('\n').count()
    };

    let (mut rows, mut numbers) = (Vec::new(), Numbers::new(header.delimiter));
    let (mut reader, mut record) = (reader(body, header.delimiter), StringRecord::new());
    let (mut summaries, mut last_byte) = (Vec::new(), 0);
    loop {
        let byte = reader.position().byte() as usize;
        let fault = |message| (line_at(byte), message);
        if !reader.read_record(&mut record).map_err(|error| fault(error.to_string()))? {
            break;
        }
        if record.as_slice().contains('\n') {
            return Err(fault("a quotation mark is not closed on its line".to_owned()));
        }
        let fields = fields(&record, header.delimiter);
        if filled_width(&fields) == 0 {
            continue;
        } else if is_comment(fields[0]) {
            let comment = body[byte..].trim_start_matches('\n').lines().next().unwrap_or_default();
            if preamble::disagrees(comment, columns, header.positions) {
                return Err(fault(format!(
                    "`{comment}` names the columns in another order; keep one header, above all rows"
                )));
            }
            continue;
        }
        let label = summary::label(&fields);
        let sums_up =
            |label| format!("`{label}` seems to sum up the other rows; {}", summary::REMEDY);
        let fault = |message| fault(label.map_or(message, sums_up));
        if !has_width(&fields, header.width) {
            let (expected, found) = (header.width, filled_width(&fields));
            return Err(fault(format!("expected {expected} fields, but found {found}")));
        }
        let mut row = [0.0; N];
        for ((value, position), column) in row.iter_mut().zip(header.positions).zip(columns) {
            let number = numbers.read(fields[position], byte);
            *value = number.map_err(|message| fault(format!("{}: {message}", column[0])))?;
        }
        rows.push(row);
        last_byte = byte;
        summaries.extend(label.map(|label| (byte, sums_up(label))));
    }
    // A word that every row has marks none.
    if summaries.len() < rows.len()
        && let Some((byte, message)) = summaries.into_iter().next()
    {
        return Err((line_at(byte), message));
    }
    if summary::ends_in_total(&rows) {
        let message = format!(
            "this row is the total of those above; {}, or if it is an item, move it up",
            summary::REMEDY
        );
        return Err((line_at(last_byte), message));
    }
    numbers.finish().map_err(|(byte, message)| (line_at(byte), message))?;
    if rows.is_empty() {
        return Err((line_at(0), "there are no rows under the header".to_owned()));
    }
    Ok(Table { rows, units: header.units })
}
