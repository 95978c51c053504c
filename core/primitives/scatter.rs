//! Writes items to chosen places of an array on a GPU, by `templates/scatter.cu`.

use crate::Result;
use crate::cuda::template;
use crate::cuda::writer::Writer;
use crate::element::Layout;
use crate::exec::{Code, EndUnit, Executor, FirstUnit, Launch, Source, kernel_args};
use crate::storage::Storage;

kernel_args! {
    struct Call<'a> {
        first: FirstUnit,
        end: EndUnit,
        from: Option<&'a Storage>,
        to: Option<&'a Storage>,
        indices: u64 as "const u32*",
        first_column: usize,
        size: usize,
    }
}

/// Each of the `items` goes to the place that its `u32` index names. Both arrays are the library's own.
pub(crate) fn scatter(
    (items, indices): (&Storage, &Storage),
    into: &mut Storage,
    layout: &Layout,
    exec: Executor,
) -> Result<()> {
    let code = Code::load(into.device(), (), || {
        let params =
            tera::context! { types => &Writer::default().prelude(), call => &Call::members() };
        let text = template::render(template::text!("scatter.cu"), &params)?;
        Ok(Source { name: "scatter", entries: &["items"], text })
    })?;
    layout.columns().chunk_by(|a, b| a.scalar.bytes() == b.scalar.bytes()).try_for_each(|run| {
        let call = Call {
            first: FirstUnit,
            end: EndUnit,
            from: Some(items),
            to: Some(into),
            indices: indices.pointer(),
            first_column: run[0].offset,
            size: run[0].scalar.bytes(),
        };
        exec.launch(Launch::threads(code.entry("items"), run.len() * items.len(), 256, &call))
    })
}
