//! Fills in a template from `templates/`.

use serde::Serialize;
use tera::{Context, Tera};

use crate::{Error, Result};

/// `template` with the fields of `holes` in its placeholders.
pub(crate) fn render(template: &str, holes: &impl Serialize) -> Result<String> {
    let rendered =
        Context::from_serialize(holes).and_then(|holes| Tera::one_off(template, &holes, false));
    rendered.map_err(|error| Error::internal(format!("a template failed: {error}")))
}
