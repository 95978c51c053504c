//! Runs a kernel in the IR's interpreter, with no pattern and no back end.

use crate::element;
use crate::ir::interpret::{self, Items};
use crate::ir::{Constant, Op, Statement};
use crate::trace::{Kernel, Traced};
use crate::{Element, Error, ErrorKind, Result};

/// A kernel that has been traced.
pub struct Interpreter(Traced);

/// The arguments of one call, in order.
#[derive(Default)]
pub struct Inputs {
    scalars: Vec<Constant>,
    tables: Vec<Items>,
}

impl Inputs {
    /// Adds an argument that is a value.
    pub fn value<T: Element>(mut self, value: T) -> Self {
        let scalars = T::__layout().columns().into_iter().zip(element::scalars(&value));
        self.scalars.extend(scalars.map(|(column, bits)| Constant::from_bits(column.scalar, bits)));
        self
    }

    /// Adds an argument that is a table.
    pub fn table<T: Element>(mut self, items: &[T]) -> Self {
        let columns = T::__layout().columns();
        let pack = |item| {
            let scalars = columns.iter().zip(element::scalars(item));
            let bytes = scalars.map(|(column, bits)| (bits.to_le_bytes(), column.scalar.bytes()));
            bytes.flat_map(|(bytes, size)| bytes.into_iter().take(size)).collect()
        };
        self.tables.push(items.iter().map(pack).collect());
        self
    }
}

impl Interpreter {
    /// Traces a kernel.
    pub fn new(kernel: Kernel) -> Result<Self> {
        kernel.trace().map(Self)
    }

    /// The kernel's value, or its trap as `file:line: message`.
    pub fn run<T: Element>(&self, inputs: &Inputs) -> Result<T> {
        let Traced { function, traps, .. } = &self.0;
        let mut results = interpret::run(function, &inputs.scalars, &inputs.tables);
        let number = if traps.is_empty() { 0 } else { results.pop().map_or(0, Constant::bits) };
        if let Some(site) = (number as usize).checked_sub(1).map(|index| &traps[index]) {
            let message = format!("{}:{}: {}", site.file, site.line, site.message);
            return Err(Error::new(ErrorKind::Trap, message));
        }
        let mut results = results.into_iter();
        Ok(T::__assemble(&mut || results.next().map_or(0, Constant::bits)))
    }

    /// Whether the kernel can trap.
    pub fn can_trap(&self) -> bool {
        !self.0.traps.is_empty()
    }

    /// The IR, printed.
    pub fn text(&self) -> String {
        self.0.function.to_string()
    }

    /// How much of each kind of work the IR has.
    pub fn census(&self) -> Census {
        let (function, mut census) = (&self.0.function, Census::default());
        function.walk(&mut |statement| {
            census.statements += 1;
            match *statement {
                Statement::Loop(_) => census.loops += 1,
                Statement::Let(value) if matches!(function.op(value), Op::Select(..)) => {
                    census.selects += 1;
                    census.array_selects += usize::from(function.ty(value).is_array());
                }
                _ => {}
            }
        });
        census
    }
}

/// Counts of the statements of a function.
#[derive(Clone, Copy, Debug, Default)]
pub struct Census {
    /// All of them.
    pub statements: usize,
    /// The loops.
    pub loops: usize,
    /// The choices.
    pub selects: usize,
    /// The choices between whole arrays.
    pub array_selects: usize,
}

/// The scalars of an element: each float as a number, and the others as bits.
pub fn numbers<T: Element>(element: &T) -> Vec<Number> {
    let columns = T::__layout().columns();
    let number = |(column, bits): (element::Column, u64)| match column.scalar.is_float() {
        true => Number::Float {
            value: Constant::from_bits(column.scalar, bits).as_float(),
            is_single: column.scalar.bytes() == 4,
        },
        false => Number::Bits(bits),
    };
    columns.into_iter().zip(element::scalars(element)).map(number).collect()
}

/// One scalar of an element.
#[derive(Clone, Copy, Debug)]
pub enum Number {
    /// An `f32` or an `f64`.
    Float {
        /// The value.
        value: f64,
        /// Whether it is an `f32`.
        is_single: bool,
    },
    /// An integer, a `bool` or a variant.
    Bits(u64),
}
