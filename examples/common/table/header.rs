//! Finds where a table starts, what separates its fields, and which of them are wanted.

use super::diagnosis::{diagnose, lacking, starts_with_number, usual_names};
use super::line::{DELIMITERS, Line, filled_width, has_width, is_comment, split, uncommented};
use super::names::{self, missing, name_and_unit, readings};
use super::number::is_number;
use super::{Column, Fault, preamble, units};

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
        let lines: Vec<_> = Line::all(text).take(PREAMBLE_LINES).collect();
        let first = first_row(&lines, columns);
        let (above, rows) = lines.split_at(first.map_or(lines.len(), |(k, _)| k));
        let rows: Vec<_> = rows.iter().copied().filter(|line| line.is_filled()).collect();
        // The line's number is the place of the next.
        let named = |line: Line, names: &[String], delimiter| {
            let header = Self::named(names, delimiter, line.end(), &rows, columns);
            header
                .map(|header| header.below_units(&lines[line.number..]))
                .map_err(|why| (line.number, why))
        };
        // It may not fit the rows, whose own errors then say so.
        let as_header = |line: &Line| {
            naming(line, columns).map(|(delimiter, names)| named(*line, &names, delimiter))
        };
        // A comment need not have the rows' delimiter.
        let in_comments = |delimiter| {
            let fields = split(rows[0].text, delimiter);
            let mut fitting =
                preamble::headers(above, columns).into_iter().filter_map(|(line, names)| {
                    let header = named(line, &names, delimiter);
                    let width = header.as_ref().map_or(filled_width(&names), |header| header.width);
                    has_width(&fields, width).then_some((line, header))
                });
            let (line, header) = fitting.next()?;
            Some(header.and_then(|header| {
                let differs = |other: &Self| other.positions != header.positions;
                match fitting.find(|(other, rival)| {
                    other.number != line.number && rival.as_ref().is_ok_and(differs)
                }) {
                    Some((other, _)) => Err((
                        line.number,
                        format!(
                            "`{}` and `{}` name the columns in different orders; keep one",
                            other.shown(),
                            line.shown()
                        ),
                    )),
                    None => Ok(header),
                }
            }))
        };
        let (delimiter, upwards) = (first.map(|(_, delimiter)| delimiter), || above.iter().rev());
        (upwards().filter(|line| uncommented(line.text) == line.text).find_map(as_header))
            .or_else(|| in_comments(delimiter?))
            .or_else(|| Self::unnamed(above, &rows, delimiter?, columns))
            .or_else(|| upwards().find_map(as_header))
            .unwrap_or_else(|| Err(diagnose(&lines, columns)))
    }

    fn named(
        names: &[String],
        delimiter: u8,
        body_start: usize,
        rows: &[Line],
        columns: &[Column; N],
    ) -> Result<Self, String> {
        let positions = names::positions(names, columns)?;
        let units = positions.map(|position| name_and_unit(&names[position]).1.map(str::to_owned));
        let header = Self { delimiter, width: filled_width(names), positions, units, body_start };
        let shift = usize::from(header.has_row_names(rows));
        Ok(Self {
            width: header.width + shift,
            positions: positions.map(|at| at + shift),
            ..header
        })
    }

    /// The table whose `rows` have just the wanted columns, in their order, unless they have others.
    fn unnamed(
        above: &[Line],
        rows: &[Line],
        delimiter: u8,
        columns: &[Column; N],
    ) -> Option<Result<Self, Fault>> {
        let (first, shift) = (rows[0], usize::from(has_quoted_number(rows[0], delimiter)));
        let fields = split(first.text, delimiter);
        // What stands above must not be a header with other names, or a row with a slip.
        let is_title = |line: &Line| {
            !line.is_filled()
                || uncommented(line.text) != line.text && delimiter_of(line, N - 1).is_none()
                || filled_width(&split(line.text, delimiter)) <= 1 && !starts_with_number(line.text)
        };
        if filled_width(&fields) != N + shift || !above.iter().all(is_title) {
            return None;
        }
        let usual = usual_names(columns);
        if let Some(line) = preamble::doubtful(above, columns) {
            let why = format!(
                "`{}` may describe other columns, or another order, than {usual}; name them in a header",
                line.shown()
            );
            let is_header = |&(_, lacked): &(Fault, usize)| 2 * lacked < N;
            let fault = lacking(&[line], columns).filter(is_header).map(|(fault, _)| fault);
            return Some(Err(fault.unwrap_or((line.number, why))));
        }
        // pandas numbers columns that have no names. Three numbers that count are more often a point,
        // unless they are written just as it does.
        let counts_from = |start: u32| {
            fields.iter().zip(start..).take(N).all(|(field, k)| field.parse() == Ok(f64::from(k)))
        };
        let is_numbering = if N > 3 {
            counts_from(0) || counts_from(1)
        } else {
            counts_from(0) && !first.text.contains('.')
        };
        if rows.len() > 1 && is_numbering {
            let why = format!(
                "`{}` may be a row, or a header of numbers; put the names {usual} above it or in its place",
                first.shown()
            );
            return Some(Err((first.number, why)));
        }
        let (positions, units) = (std::array::from_fn(|k| k + shift), [const { None }; N]);
        Some(Ok(Self { delimiter, width: N + shift, positions, units, body_start: first.start }))
    }

    /// Whether each row starts with a name that has no column in the header, as R writes them. The
    /// field too many could also be at the end, so the first must show what it is.
    fn has_row_names(&self, rows: &[Line]) -> bool {
        let all: Vec<_> = rows.iter().map(|row| split(row.text, self.delimiter)).collect();
        let Some(first) = all.first().filter(|first| filled_width(first) == self.width + 1) else {
            return false;
        };
        let counts_from = |start: usize| {
            all.iter().zip(start..).all(|(row, k)| row.first() == Some(&k.to_string()))
        };
        // Otherwise it could be the header's own first column.
        let is_spare = self.positions.contains(&0) || !is_number(&first[1]);
        has_quoted_number(rows[0], self.delimiter)
            || is_spare
                && (!is_number(&first[0]) || all.len() > 1 && (counts_from(0) || counts_from(1)))
    }

    /// Passes over a row of units among the `lines` below the header, and takes them.
    fn below_units(mut self, lines: &[Line]) -> Self {
        for line in lines.iter().filter(|line| !line.text.trim().is_empty()) {
            let Some(units) = units::in_row(*line, self.delimiter, self.width, self.positions)
            else {
                break;
            };
            self.units
                .iter_mut()
                .zip(units)
                .for_each(|(known, unit)| *known = known.take().or(unit));
            self.body_start = line.end();
        }
        self
    }
}

/// The place of the first row among the `lines`, and its delimiter.
fn first_row(lines: &[Line], columns: &[Column]) -> Option<(usize, u8)> {
    let mut rows = lines
        .iter()
        .enumerate()
        .filter_map(|(k, line)| Some((k, delimiter_of(line, columns.len())?)));
    // A title may have numbers too, but it has words as well, and stands above any header.
    let has_no_words = |&(k, delimiter): &(usize, u8)| {
        split(lines[k].text, delimiter).iter().all(|field| field.is_empty() || is_number(field))
    };
    let plain = rows.clone().find(has_no_words);
    let above = &lines[..plain.map_or(lines.len(), |(k, _)| k)];
    match above.iter().position(|line| naming(line, columns).is_some()) {
        Some(header) => rows.find(|&(k, _)| k > header),
        None => plain.or_else(|| rows.next()),
    }
}

/// The delimiter with which a line names all the columns, and its names.
fn naming(line: &Line, columns: &[Column]) -> Option<(u8, Vec<String>)> {
    readings(uncommented(line.text))
        .into_iter()
        .find(|(_, names)| missing(names, columns).is_empty())
}

/// The delimiter with which a line has `count` numbers or more.
fn delimiter_of(line: &Line, count: usize) -> Option<u8> {
    let numbers =
        |delimiter| split(line.text, delimiter).iter().filter(|one| is_number(one)).count();
    DELIMITERS.into_iter().find(|&delimiter| !is_comment(line.text) && numbers(delimiter) >= count)
}

/// Whether a row starts as R's do, with its number in quotation marks that other numbers lack.
fn has_quoted_number(row: Line, delimiter: u8) -> bool {
    let quoted = row.text.strip_prefix('"').and_then(|rest| rest.split_once('"'));
    quoted.is_some_and(|(first, _)| first.parse::<f64>().is_ok())
        && row.text.matches('"').count() < 2 * filled_width(&split(row.text, delimiter))
}
