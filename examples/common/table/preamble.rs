//! What the titles and comments above a table with no header say of its columns.

use super::line::{Line, filled_width, uncommented};
use super::names::{self, is_named, missing, name_and_unit, readings};
use super::{Column, number};

/// Words that show a line to be a sentence, though it has the name of a column.
const LINKS: [&str; 5] = ["in", "is", "of", "unit", "units"];

/// The names that the `lines` may give to the fields of a row, the likeliest first, each with its
/// line. Every list has all the columns.
pub fn headers<'a>(lines: &[Line<'a>], columns: &[Column]) -> Vec<(Line<'a>, Vec<String>)> {
    let mut all = Vec::new();
    for &line in lines.iter().rev() {
        let text = uncommented(line.text);
        // As in `# columns: x y z`.
        let after_lead = text.split_once([':', '=']).map(|(_, rest)| rest);
        for (_, mut names) in [text].into_iter().chain(after_lead).flat_map(readings) {
            all.push((line, names.clone()));
            names.retain(|name| !name.is_empty());
            // As in `# the x y z coordinates`. Short words would be the names of more columns.
            if names.iter().any(|word| !is_wanted(word, columns) && word.chars().count() > 4) {
                all.extend(names.windows(columns.len()).map(|run| (line, run.to_vec())));
            } else {
                all.push((line, names));
            }
        }
    }
    all.splice(0..0, legend(lines, columns));
    all.retain(|(_, names)| missing(names, columns).is_empty());
    all
}

/// Whether a comment names all the columns, and puts them elsewhere than at these `positions`.
pub fn disagrees<const N: usize>(
    comment: &str,
    columns: &[Column; N],
    positions: [usize; N],
) -> bool {
    let ranks =
        |places: [usize; N]| places.map(|at| places.iter().filter(|&&other| other < at).count());
    readings(uncommented(comment)).iter().any(|(_, names)| {
        missing(names, columns).is_empty()
            && names::positions(names, columns).is_ok_and(|found| ranks(found) != ranks(positions))
    })
}

/// Names that are numbered from 0 or 1, on one line or several, as in `# 1:mass 2:x` or `# Column 1: mass`.
fn legend<'a>(lines: &[Line<'a>], columns: &[Column]) -> Option<(Line<'a>, Vec<String>)> {
    let (mut entries, mut next, mut last) = (Vec::<Vec<&str>>::new(), None, None);
    for &line in lines {
        let words = uncommented(line.text).split([' ', '\t', '\n', ':', '=', ',', ';', '|']);
        let mut is_in_entry = false;
        for word in words.filter(|word| word.contains(char::is_alphanumeric)) {
            let may_restart = entries.len() <= 1;
            match (ordinal(word), entries.last_mut().filter(|_| is_in_entry)) {
                (Some(number), _) if Some(number) == next || number <= 1 && may_restart => {
                    if Some(number) != next {
                        entries.clear();
                    }
                    entries.push(Vec::new());
                    (next, last, is_in_entry) = (Some(number + 1), Some(line), true);
                }
                (_, Some(entry)) => entry.push(word),
                (_, None) => {}
            }
        }
    }
    // A description may follow the name.
    let name = |words: &Vec<&str>| {
        let whole = words.join(" ");
        match (words.first(), name_and_unit(&whole).1) {
            (Some(first), Some(unit)) if !is_wanted(&whole, columns) => format!("{first} ({unit})"),
            (Some(&first), None) if !is_wanted(&whole, columns) => first.to_owned(),
            _ => whole,
        }
    };
    last.map(|line| (line, entries.iter().map(name).collect()))
}

/// The number in `3`, `3.`, `(3)`, `$3` or `col3`.
fn ordinal(word: &str) -> Option<usize> {
    let word = word.trim_matches(|letter: char| !letter.is_alphanumeric()).to_lowercase();
    word.trim_start_matches("column").trim_start_matches("col").parse().ok()
}

/// A line which suggests that the columns are others than those that are wanted, or in another order.
pub fn doubtful<'a>(lines: &[Line<'a>], columns: &[Column]) -> Option<Line<'a>> {
    let mut mentioned = Vec::new();
    for &line in lines {
        let text = uncommented(line.text);
        if readings(text).iter().any(|(delimiter, names)| is_header(names, *delimiter, columns)) {
            return Some(line);
        }
        let words: Vec<_> = text.split(|letter: char| !letter.is_alphanumeric()).collect();
        let words: Vec<_> = words.into_iter().filter(|word| !word.is_empty()).collect();
        let place = |word: &str| {
            let singulars = [Some(word), word.strip_suffix("es"), word.strip_suffix('s')];
            let singulars =
                singulars.into_iter().flatten().filter(|one| *one == word || one.len() > 2);
            singulars
                .filter_map(|word| columns.iter().position(|column| is_named(word, column)))
                .next()
        };
        // As in `# the first column is the mass`.
        let first = words.iter().position(|word| word.eq_ignore_ascii_case("first"));
        if first
            .and_then(|at| words[at..].iter().find_map(|word| place(word)))
            .is_some_and(|place| place > 0)
        {
            return Some(line);
        }
        // As in `# mass, position, velocity` or `# 1: mass`, but not in `# mass in kg`.
        let lead = words.iter().take_while(|&&word| is_lead(word)).count();
        let is_misplaced = |place: usize| match words[..lead].last().and_then(|word| ordinal(word))
        {
            Some(number) => number <= columns.len() && number != place && number != place + 1,
            None => {
                let goes_on = |next: &&str| !LINKS.contains(next) && !number::is_number(next);
                place > 0 && mentioned.is_empty() && words.get(lead + 1).is_some_and(goes_on)
            }
        };
        if words.get(lead).and_then(|first| place(first)).is_some_and(is_misplaced) {
            return Some(line);
        }
        for place in words.into_iter().filter_map(place) {
            if !mentioned.contains(&place) {
                mentioned.push(place);
            }
        }
        if 2 * mentioned.len() > columns.len() && !mentioned.is_sorted() {
            return Some(line);
        }
    }
    None
}

/// Whether a word may stand before the first name of a list.
fn is_lead(word: &str) -> bool {
    let leads = ["col", "cols", "column", "columns", "fields", "format", "order"];
    ordinal(word).is_some() || leads.contains(&word.to_lowercase().as_str())
}

/// Whether these are the names of enough columns, rather than the words of a sentence.
fn is_header(fields: &[String], delimiter: u8, columns: &[Column]) -> bool {
    let fields = &fields[..filled_width(fields)];
    if fields.iter().any(|field| LINKS.contains(&field.as_str())) {
        return false;
    }
    if fields.len() == columns.len() && missing(fields, columns).len() < columns.len() {
        return true;
    }
    let names: Vec<_> = fields.iter().map(|field| name_and_unit(field).0).collect();
    let is_name = |(k, name): (usize, &&str)| {
        name.starts_with(char::is_alphabetic) && !name.contains(' ') && !names[..k].contains(name)
    };
    let is_symbol =
        |name: &&&str| name.chars().count() <= 2 || !name.chars().all(char::is_alphabetic);
    names.len() >= columns.len()
        && names.iter().enumerate().all(is_name)
        && (delimiter != b' ' || 3 * names.iter().filter(is_symbol).count() > 2 * names.len())
}

fn is_wanted(name: &str, columns: &[Column]) -> bool {
    columns.iter().any(|column| is_named(name, column))
}
