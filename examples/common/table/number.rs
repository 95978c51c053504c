//! Numbers as people and programs spell them: `1.5`, `1,5`, `1.5D-3`, `−1.5`.

/// Reads the numbers of one file, which must agree on their decimal mark.
pub struct Numbers {
    /// The mark that files with this delimiter usually have.
    usual_mark: char,
    mark: Option<char>,
    /// Whether some number shows that the mark does not group thousands.
    is_certain: bool,
    /// The first number with a mark, and where it stands.
    first: Option<(usize, String)>,
}

impl Numbers {
    pub fn new(delimiter: u8) -> Self {
        let usual_mark = if delimiter == b';' { ',' } else { '.' };
        Self { usual_mark, mark: None, is_certain: false, first: None }
    }

    /// The value of `field`. `place` comes back from [`finish`](Self::finish) if it is to blame.
    pub fn read(&mut self, field: &str, place: usize) -> Result<f64, String> {
        let value = match parse(field) {
            _ if field.is_empty() => return Err("the field is empty".to_owned()),
            None => return Err(format!("`{}` is not a number", field.escape_debug())),
            Some(value) if !value.is_finite() => return Err(format!("`{field}` is not finite")),
            Some(value) if (value as f32).is_infinite() => {
                return Err(format!("`{field}` is beyond the range of f32"));
            }
            Some(value) => value,
        };
        if let Some(mark) = field.chars().find(|letter| matches!(letter, '.' | ',')) {
            let (_, first) = self.first.get_or_insert_with(|| (place, field.to_owned()));
            if *self.mark.get_or_insert(mark) != mark {
                return Err(format!(
                    "`{field}` and the earlier `{first}` have different decimal marks"
                ));
            }
            self.is_certain =
                self.is_certain || mark == self.usual_mark || !may_be_grouped(field, mark);
        }
        Ok(value)
    }

    /// Fails if the file never showed whether `1,234` is about one or about a thousand.
    pub fn finish(self) -> Result<(), (usize, String)> {
        match self.first {
            Some((place, field)) if !self.is_certain => Err((
                place,
                format!(
                    "`{field}` may have a decimal mark or a thousands separator; write decimals with `{}`, and no separators",
                    self.usual_mark
                ),
            )),
            _ => Ok(()),
        }
    }
}

pub fn is_number(field: &str) -> bool {
    parse(field).is_some()
}

fn parse(field: &str) -> Option<f64> {
    let respelled = || field.replace(',', ".").replace(['d', 'D'], "e").replace('−', "-");
    field.parse().or_else(|_| respelled().parse()).ok()
}

fn may_be_grouped(field: &str, mark: char) -> bool {
    field.trim_start_matches(['+', '-', '−']).split_once(mark).is_some_and(|(high, low)| {
        let is_digits = low.bytes().all(|byte| byte.is_ascii_digit());
        (1..=3).contains(&high.len()) && !high.starts_with('0') && low.len() == 3 && is_digits
    })
}
