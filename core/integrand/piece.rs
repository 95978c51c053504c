//! Calls *pieces*, the library's own `#[elementwise]` functions, from IR. A piece must not trap.

use crate::ir::{Builder, Constant, Table, Value};
use crate::trace::Kernel;
use crate::{Error, Result};

/// The scalars of what a piece returns, as in `call!(builder, weigh(part, tolerance, 3))`.
///
/// Each argument is anything that can [`Pass`]. A generic piece is called as `f::<{ float }>(..)`,
/// or on a rule builder as `f::<T>(..)` for the type of its samples.
macro_rules! call {
    ($rule:expr, $function:ident::<T> $arguments:tt) => {
        call!($rule, $function::<{ $rule.float }> $arguments)
    };
    ($on:expr, $function:ident::<$float:block> $arguments:tt) => {{
        let pieces = [$function::__kernel::<f64>(), $function::__kernel::<f32>()];
        call!($on, { pieces[usize::from($float == $crate::ir::Scalar::F32)] } $arguments)
    }};
    ($on:expr, $function:ident $arguments:tt) => { call!($on, { $function::__kernel() } $arguments) };
    ($on:expr, $kernel:block ($($argument:expr),* $(,)?)) => {{
        use $crate::integrand::piece::{Argument, Pass};
        let arguments: Vec<Argument> = [$($argument.pass()),*].concat();
        $on.inline($kernel, &arguments)
    }};
}
pub(super) use call;

#[derive(Clone, Copy)]
pub(super) enum Argument {
    Scalar(Value),
    /// An integer or a `bool` that is known now. It takes the type of its parameter.
    Known(u64),
    /// What stands for a slice.
    Table(Table),
}

/// What can be given to a piece. A run of values is the scalars of one or more of its parameters.
pub(super) trait Pass {
    fn pass(&self) -> Vec<Argument>;
}

macro_rules! pass {
    ($($type:ty: $arguments:expr,)*) => {$(
        impl Pass for $type {
            fn pass(&self) -> Vec<Argument> {
                ($arguments as fn(&Self) -> _)(self)
            }
        }
    )*};
}

pass! {
    Value: |&value| vec![Argument::Scalar(value)],
    [Value]: |values| values.iter().copied().map(Argument::Scalar).collect(),
    u64: |&number| vec![Argument::Known(number)],
    usize: |&number| vec![Argument::Known(number as u64)],
    bool: |&holds| vec![Argument::Known(holds.into())],
    Table: |&table| vec![Argument::Table(table)],
}

impl Builder {
    /// See [`call`].
    pub(super) fn inline(&mut self, piece: Kernel, arguments: &[Argument]) -> Result<Vec<Value>> {
        let (traced, name) = (piece.trace()?, piece.name());
        let (function, mut scalars, mut tables) = (&traced.function, Vec::new(), Vec::new());
        for &argument in arguments {
            match (argument, function.parameters.get(scalars.len())) {
                (Argument::Table(table), _) => tables.push(table),
                (Argument::Scalar(value), _) => scalars.push(value),
                (Argument::Known(bits), next) => {
                    let scalar = next.map_or(crate::ir::Scalar::U64, |&next| function.scalar(next));
                    scalars.push(self.constant(Constant::from_bits(scalar, bits)));
                }
            }
        }
        if let Some(site) = traced.traps.first() {
            return Err(Error::internal(format!("`{name}` can fail: {site:?}")));
        } else if function.parameters.len() != scalars.len() {
            return Err(Error::internal(format!("`{name}` takes other arguments")));
        }
        Ok(self.call_with(function, &scalars, Some(&tables), None))
    }
}
