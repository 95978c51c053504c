//! Finds a row that sums up the others, as spreadsheets have them. Read as an item, it would spoil
//! the result, but it could be one, so it is refused rather than dropped.

use super::names::essence;

/// A label with one of these words marks a total.
const TOTALS: &str = "total totals subtotal sum summe gesamt gesamtergebnis ergebnis somme suma \
                      totale totaal summa razem итого всего 合计 总计 合計";

/// So does a label that is just one of these.
const STATISTICS: &str = "all σ mean average avg median min max minimum maximum std stdev stddev \
                          mittelwert moyenne promedio";

pub const REMEDY: &str = "remove that row, or make it a comment with `# `";

/// The field of a row that labels it as a summary.
pub fn label<'a>(fields: &[&'a str]) -> Option<&'a str> {
    let is_among =
        |list: &str, word: &str| list.split_whitespace().any(|known| known == essence(word));
    let is_label = |field: &&str| {
        // Most fields are numbers, which this passes quickly.
        field.starts_with(|first: char| first.is_alphabetic() || first == '*')
            && (is_among(STATISTICS, field)
                || field.split_whitespace().count() <= 3
                    && field.split_whitespace().any(|word| is_among(TOTALS, word)))
    };
    fields.iter().copied().find(is_label)
}

/// Whether the last row is the sum of those above, in every column, and by more than chance: in
/// three columns, the corner of a lattice is the sum of two others, and the centre of a ring that of all.
pub fn ends_in_total<const N: usize>(rows: &[[f64; N]]) -> bool {
    let Some((last, above)) = rows.split_last() else { return false };
    let terms = |k: usize| above.iter().map(move |row| row[k]);
    let size = |k: usize| terms(k).fold(last[k].abs(), |size, term| size.max(term.abs()));
    let is_sum = |k: usize| (terms(k).sum::<f64>() - last[k]).abs() <= 1e-4 * size(k);
    let fewest_terms = if N > 3 { 2 } else { 3 };
    let is_telling = |k: usize| {
        let terms = terms(k).filter(|term| term.abs() > 1e-12 * size(k));
        last[k].abs() > 1e-2 * size(k) && terms.count() >= fewest_terms
    };
    (0..N).all(is_sum) && (0..N).any(is_telling)
}
