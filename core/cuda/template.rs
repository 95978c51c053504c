//! Joins files of `templates/`, and fills in their holes.
//!
//! Holes are tera's, with one addition. A line that has a hole in `list[]`, such as `{{ inputs[] }}`
//! or `{{ fields[].name }}`, is written once for each item of that list.

use serde::Serialize;
use tera::{Context, Tera};

use crate::{Error, Result};

/// The text of a file of `templates/`.
macro_rules! text {
    ($file:literal) => {
        include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/templates/", $file))
    };
}

/// The text of several, without those whose `if` does not hold.
macro_rules! join {
    ($($file:literal $(if $holds:expr)?,)*) => {
        [$(Some($crate::cuda::template::text!($file))$(.filter(|_| $holds))?),*]
            .into_iter()
            .flatten()
            .collect::<Vec<_>>()
            .join("\n")
    };
}

pub(crate) use {join, text};

/// The placeholders of both.
#[derive(Serialize)]
pub(crate) struct Both<A, B> {
    #[serde(flatten)]
    pub(crate) shared: A,
    #[serde(flatten)]
    pub(crate) own: B,
}

/// `template` with the fields of `holes` in its placeholders.
pub(crate) fn render(template: &str, holes: &impl Serialize) -> Result<String> {
    let template: String = template.split_inclusive('\n').map(repeated).collect();
    let rendered =
        Context::from_serialize(holes).and_then(|holes| Tera::one_off(&template, &holes, false));
    rendered.map_err(|error| Error::internal(format!("a template failed: {error}")))
}

/// `line`, in a loop of tera's if it has a hole in a list.
fn repeated(line: &str) -> String {
    let mut holes = line.split("{{ ").skip(1).filter_map(|hole| hole.split(' ').next());
    let Some((list, _)) = holes.find_map(|hole| hole.split_once("[]")) else {
        return line.to_owned();
    };
    let line = line.replace(&format!("{{{{ {list}[]"), "{{ each");
    format!("{{% for each in {list} %}}{line}{{% endfor %}}")
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_line_is_written_for_each_item_of_its_list() {
        let holes = std::collections::BTreeMap::from([("xs", vec![[1], [2]]), ("empty", vec![])]);
        let text = super::render("a[]\n{{ xs[][0] }} {{ xs[][0] }}\n{{ empty[] }}\n}", &holes);
        assert_eq!(text.unwrap(), "a[]\n1 1\n2 2\n}");
    }
}
