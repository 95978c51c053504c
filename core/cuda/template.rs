//! Joins files of `templates/`, and fills in their template parameters.
//!
//! Template parameters are tera's, with one addition. A line that has a template parameter in `list[]`, such as `{{ inputs[] }}`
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

/// A template parameter for each field of a struct.
pub(crate) fn fields(params: &impl Serialize) -> Result<Context> {
    Context::from_serialize(params).map_err(failed)
}

/// `template` with its `params` filled in, which [`tera::context!`] lists.
pub(crate) fn render(template: &str, params: &Context) -> Result<String> {
    let template: String = template.split_inclusive('\n').map(repeated).collect();
    Tera::one_off(&template, params, false).map_err(failed)
}

/// A device function, for a template that takes a list of them.
pub(crate) fn function(signature: &str, body: &str) -> String {
    format!("__device__ __forceinline__ {signature} {{\n    {}\n}}\n", body.replace('\n', "\n    "))
}

fn failed(error: tera::Error) -> Error {
    Error::internal(format!("a template failed: {error}"))
}

/// `line`, in a loop of tera's if it has a template parameter in a list.
fn repeated(line: &str) -> String {
    let mut params = line.split("{{ ").skip(1).filter_map(|param| param.split(' ').next());
    let Some((list, _)) = params.find_map(|param| param.split_once("[]")) else {
        return line.to_owned();
    };
    let line = line.replace(&format!("{{{{ {list}[]"), "{{ each");
    format!("{{% for each in {list} %}}{line}{{% endfor %}}")
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_line_is_written_for_each_item_of_its_list() {
        let params = tera::context! { xs => &[[1], [2]], empty => &[0; 0] };
        let text = super::render("a[]\n{{ xs[][0] }} {{ xs[][0] }}\n{{ empty[] }}\n}", &params);
        assert_eq!(text.unwrap(), "a[]\n1 1\n2 2\n}");
    }
}
