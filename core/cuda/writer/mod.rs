//! Writes IR functions as CUDA C++ that a person can read.
//!
//! A pattern asks a [`Writer`] for the body of each function, then for the [`Writer::prelude`] that
//! those bodies need, and puts them into its template.

mod expressions;
mod names;
mod parts;
mod prelude;
mod statements;
mod structs;

pub(crate) use expressions::literal;
pub(crate) use names::Names;
pub(crate) use prelude::{Helper, TYPES};
pub(crate) use structs::Struct;

use std::collections::BTreeSet;

use crate::element::Layout;
use crate::ir::{Buffer, Function, Scalar, Type, Value};

/// The state that the functions of one translation unit share.
#[derive(Debug, Default)]
pub(crate) struct Writer {
    /// The expression that names each buffer.
    buffers: Vec<String>,
    taken: &'static [&'static str],
    helpers: BTreeSet<Helper>,
    /// Whether the compiler is told not to unroll loops of many statements, which saves its time.
    pub(crate) keeps_long_loops: bool,
    /// Whether both sides of `&&` and `||` are computed. The compiler otherwise branches in a long chain.
    pub(crate) is_branchless: bool,
    /// Whether both sides of a choice between floats are computed too.
    pub(crate) picks: bool,
    /// The type and the initialiser of each constant array.
    tables: Vec<(String, String)>,
}

/// A function as text.
#[derive(Debug)]
pub(crate) struct Body {
    /// The statements, not indented, each line ending in a newline.
    pub(crate) statements: String,
    /// An expression for each result, valid after the statements.
    pub(crate) results: Vec<String>,
}

impl Writer {
    /// A writer for functions that read a struct called `inputs`, and in which the template has
    /// `taken` these names. The struct holds the output, these buffers, and then these `scalars` of
    /// `function`. Also gives the declarations of its members, and an expression for each scalar.
    pub(crate) fn for_inputs(
        buffers: &[String],
        function: &Function,
        scalars: &[Value],
        taken: &'static [&'static str],
    ) -> (Self, Vec<String>, Vec<String>) {
        let mut names = Names::avoiding(["output"]);
        let buffers: Vec<_> = buffers.iter().map(|name| names.claim(name)).collect();
        let scalars = Struct::after(names, function, scalars);
        let mut members = vec!["Buffer output;".to_owned()];
        members.extend(buffers.iter().map(|name| format!("Buffer {name};")));
        // Each scalar is launched as a word of its own.
        members.extend(scalars.declarations("alignas(8) "));
        let buffers = buffers.iter().map(|name| format!("inputs.{name}")).collect();
        (Self { buffers, taken, ..Self::default() }, members, scalars.members_of("inputs"))
    }

    /// The statements of `body`, then stores of its results as the output's item at `index`.
    pub(crate) fn storing(&mut self, body: Body, output: &Layout, index: &str) -> String {
        let Body { mut statements, results } = body;
        for (column, result) in output.columns().iter().zip(results) {
            self.require(Helper::Store);
            statements += &format!("store(inputs.output, {}, {index}, {result});\n", column.offset);
        }
        statements.trim_end().to_owned()
    }

    /// The expression that names a buffer.
    pub(crate) fn buffer(&self, buffer: Buffer) -> &str {
        &self.buffers[buffer.0 as usize]
    }

    /// Asks for a helper that a template calls by itself.
    pub(crate) fn require(&mut self, helper: Helper) {
        self.helpers.insert(helper);
    }

    /// The types, helpers and constant tables that were needed, and no others.
    pub(crate) fn prelude(&self) -> String {
        let tables = self.tables.iter().enumerate().map(|(index, (ty, items))| {
            format!("__device__ const {ty} {} = {items};", names::table(index))
        });
        let helpers = self.helpers.iter().map(|helper| helper.source().trim_end().to_owned());
        let types = [TYPES.trim_end().to_owned()];
        types.into_iter().chain(helpers).chain(tables).collect::<Vec<_>>().join("\n\n")
    }

    /// The name of a constant array.
    fn table(&mut self, ty: String, items: String) -> String {
        let table = (ty, items);
        let index = self.tables.iter().position(|known| *known == table).unwrap_or_else(|| {
            self.tables.push(table);
            self.tables.len() - 1
        });
        names::table(index)
    }
}

impl Body {
    /// The statements, then a `return` of the results as one struct.
    pub(crate) fn returning(self) -> String {
        format!("{}return {};", self.statements, braced(&self.results))
    }
}

/// The name of a type in generated code.
pub(crate) fn type_name(ty: impl Into<Type>) -> String {
    let ty = ty.into();
    match (ty, ty.scalar()) {
        (Type::Array(_, len), scalar) => format!("Array<{}, {len}>", type_name(scalar)),
        (_, Scalar::F32) => "float".to_owned(),
        (_, Scalar::F64) => "double".to_owned(),
        (_, scalar) => scalar.to_string(),
    }
}

/// An initialiser list, broken into lines if it is long.
pub(crate) fn braced(items: &[String]) -> String {
    const WIDTH: usize = 88;
    let one_line = items.join(", ");
    if one_line.len() <= WIDTH {
        return format!("{{{one_line}}}");
    }
    let (mut text, mut column) = ("{".to_owned(), WIDTH);
    for item in items {
        if column + item.len() > WIDTH {
            text.push_str("\n   ");
            column = 0;
        }
        text.push_str(&format!(" {item},"));
        column += item.len() + 2;
    }
    text + "\n}"
}
