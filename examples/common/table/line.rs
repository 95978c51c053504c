//! Lines, comments and fields.

use csv::StringRecord;

/// The comma comes late because it may be a decimal mark, and the space because it may be padding.
pub const DELIMITERS: [u8; 5] = *b"\t;|, ";

/// Those of the shell and NumPy, of MATLAB, of Fortran and of C.
const COMMENT_MARKS: [char; 4] = ['#', '%', '!', '/'];

#[derive(Clone, Copy)]
pub struct Line<'a> {
    /// Counted from 1.
    pub number: usize,
    /// The byte at which it starts.
    pub start: usize,
    /// With its line feed.
    pub text: &'a str,
}

impl<'a> Line<'a> {
    pub fn all(text: &'a str) -> impl Iterator<Item = Self> {
        text.split_inclusive('\n').zip(1..).scan(0, |end, (text, number)| {
            *end += text.len();
            Some(Self { number, start: *end - text.len(), text })
        })
    }

    pub fn end(self) -> usize {
        self.start + self.text.len()
    }

    /// Whether it is neither a comment nor a blank row.
    pub fn is_filled(self) -> bool {
        let is_blank = |byte| DELIMITERS.contains(&byte) || byte == b'\n' || byte == b'"';
        !self.text.bytes().all(is_blank) && !is_comment(self.text)
    }

    /// As a message quotes it.
    pub fn shown(self) -> String {
        self.text.trim().chars().take(80).collect::<String>().escape_debug().to_string()
    }
}

/// A spreadsheet's `#N/A`, or a label such as `#12`, does not start a comment.
pub fn is_comment(start: &str) -> bool {
    let rest = start.trim_start().strip_prefix(COMMENT_MARKS);
    rest.is_some_and(|rest| {
        rest.chars().next().is_none_or(|next| next.is_whitespace() || COMMENT_MARKS.contains(&next))
    })
}

/// A line without the marks that could make it a comment, if it has any.
pub fn uncommented(line: &str) -> &str {
    let rest = line.trim_start().strip_prefix(COMMENT_MARKS);
    rest.map_or(line, |rest| rest.trim_start_matches(COMMENT_MARKS))
}

pub fn split(line: &str, delimiter: u8) -> Vec<String> {
    let record = reader(line, delimiter).records().next().and_then(Result::ok).unwrap_or_default();
    fields(&record, delimiter).into_iter().map(str::to_owned).collect()
}

/// The same for names or units, where spaces within brackets separate nothing.
pub fn split_outside_brackets(line: &str, delimiter: u8) -> Vec<String> {
    let is_open =
        |field: &str| field.matches(['(', '[']).count() > field.matches([')', ']']).count();
    joined(split(line, delimiter), |before, _| delimiter == b' ' && is_open(before))
}

/// The fields, with a space in place of the break between any two that `belong` together.
pub fn joined(fields: Vec<String>, belong: impl Fn(&str, &str) -> bool) -> Vec<String> {
    let mut all = Vec::<String>::new();
    for field in fields {
        match all.last_mut() {
            Some(last) if belong(last, &field) => *last = format!("{last} {field}"),
            _ => all.push(field),
        }
    }
    all
}

/// With a field too many or too few, the others may be in the wrong columns.
pub fn has_width(fields: &[impl AsRef<str>], width: usize) -> bool {
    (filled_width(fields)..=fields.len()).contains(&width)
}

pub fn reader(text: &str, delimiter: u8) -> csv::Reader<&[u8]> {
    csv::ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .delimiter(delimiter)
        .from_reader(text.as_bytes())
}

/// The fields without their padding. A run of spaces is one delimiter.
pub fn fields(record: &StringRecord, delimiter: u8) -> Vec<&str> {
    let trimmed = record.iter().map(|field| field.trim().trim_matches('"'));
    trimmed.filter(|field| delimiter != b' ' || !field.is_empty()).collect()
}

/// The number of fields, less the empty ones at the end.
pub fn filled_width(fields: &[impl AsRef<str>]) -> usize {
    fields.iter().rposition(|field| !field.as_ref().is_empty()).map_or(0, |last| last + 1)
}
