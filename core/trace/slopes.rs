//! The gradient and the Laplacian of a `#[device]` function, in a kernel and on the host.
//!
//! The function is traced by itself and differentiated. A kernel inlines the outcome, and the host interprets it.

use std::cell::RefCell;
use std::mem;

use super::data::Data;
use super::function::{Callee, Function};
use super::staged::{Call, Method, Raw, Sym, hash};
use super::state::{Flow, die, refuse, with};
use super::term::Term;
use super::{Kernel, Parameter, Purpose, Traced, flow, trap};
use crate::element::{self, Layout};
use crate::ir::interpret::{self, Items};
use crate::ir::{Constant, Op, Table, TrapSite, passes};
use crate::memo::memo;
use crate::{Element, Error, ErrorKind, Real, Result};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Operator {
    Gradient,
    Laplacian,
}

/// What may be passed for a parameter of type `Declared`: an element, a reference to one, or a slice of them.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be passed to this function's gradient or Laplacian as a `{Declared}`",
    note = "its parameters must be elements, `&T` or `&[T]`; write `&array[..]` for a slice"
)]
pub trait Passed<Declared, Tag> {
    /// How a trace takes it.
    fn __parameter() -> Parameter;

    /// Appends its scalars, or its items if it is a slice.
    fn __pass(self, scalars: &mut Vec<u64>, slices: &mut Vec<Items>);
}

/// Tags, which are always inferred. They keep the impls apart.
pub struct ByValue;
pub struct ByReference;
pub struct AsSlice;

impl<T: Element> Passed<T, ByValue> for T {
    fn __parameter() -> Parameter {
        Parameter::value::<T>("")
    }

    fn __pass(self, scalars: &mut Vec<u64>, _: &mut Vec<Items>) {
        self.__flatten(&mut |bits| scalars.push(bits));
    }
}

impl<T: Element> Passed<&'static T, ByReference> for &T {
    fn __parameter() -> Parameter {
        Parameter::value::<T>("")
    }

    fn __pass(self, scalars: &mut Vec<u64>, _: &mut Vec<Items>) {
        T::__flatten(self, &mut |bits| scalars.push(bits));
    }
}

impl<T: Element> Passed<&'static [T], AsSlice> for &[T] {
    fn __parameter() -> Parameter {
        Parameter::table::<T>("")
    }

    fn __pass(self, _: &mut Vec<u64>, slices: &mut Vec<Items>) {
        let columns = T::__layout().columns();
        let packed = |item| {
            let scalars = element::scalars::<T>(item).into_iter().zip(&columns);
            let bytes = scalars.flat_map(|(bits, column)| {
                bits.to_le_bytes().into_iter().take(column.scalar.bytes())
            });
            bytes.collect()
        };
        slices.push(self.iter().map(packed).collect());
    }
}

/// Defines both methods, and their staged functions, for the functions that have these further parameters.
macro_rules! operators {
    ($(($($name:ident: $passed:ident as $declared:ident by $tag:ident),*))*) => {$(
        operators! {
            @method ($($name: $passed as $declared by $tag),*)
            /// The gradient in the first argument, in a kernel or on the host. See [`Function`].
            gradient: Gradient where Real => X
        }
        operators! {
            @method ($($name: $passed as $declared by $tag),*)
            /// The sum of the second derivatives in each float of the first argument. See [`Function`].
            laplacian: Laplacian where Element => Y
        }
    )*};
    (
        @method ($($name:ident: $passed:ident as $declared:ident by $tag:ident),*)
        $(#[$doc:meta])* $method:ident: $operator:ident where $bound:ident => $output:ident
    ) => {
        impl<X: Element, $($declared,)* Y: $bound> Function<(X, $($declared,)*), Y> {
            $(#[$doc])*
            #[track_caller]
            pub fn $method<$($passed: Passed<$declared, $tag>, $tag),*>(
                self,
                at: X,
                $($name: $passed),*
            ) -> $output {
                let parameters = || vec![Parameter::value::<X>(""), $($passed::__parameter()),*];
                let (mut scalars, mut slices) = (Vec::new(), Vec::new());
                <X as Passed<X, ByValue>>::__pass(at, &mut scalars, &mut slices);
                $($name.__pass(&mut scalars, &mut slices);)*
                on_host(self.callee().kernel::<Y>(parameters), Operator::$operator, &scalars, &slices)
            }
        }

        #[diagnostic::do_not_recommend]
        impl<X: Element, $($declared, $passed: Passed<$declared, $tag>, $tag,)* Y: $bound>
            Method<(ByValue, $($tag,)*), { hash(stringify!($method)) }, (Sym<X>, $(Sym<$passed>,)*), $output>
            for Function<(X, $($declared,)*), Y>
        {
            fn __method(call: Call) -> Raw {
                let parameters = || vec![Parameter::value::<X>(""), $($passed::__parameter()),*];
                Raw::record(|| {
                    let kernel = Callee::of(&call.value.read()?)?.kernel::<Y>(parameters);
                    in_kernel(kernel, Operator::$operator, call.arguments)
                })
            }
        }
    };
}

operators! {
    ()
    (a: P as A by I)
    (a: P as A by I, b: Q as B by J)
    (a: P as A by I, b: Q as B by J, c: R as C by K)
    (a: P as A by I, b: Q as B by J, c: R as C by K, d: S as D by L)
    (a: P as A by I, b: Q as B by J, c: R as C by K, d: S as D by L, e: T as E by M)
}

impl Operator {
    /// The layout of what it gives.
    fn output(self, kernel: Kernel) -> Layout {
        match self {
            Self::Gradient => kernel.parameters().swap_remove(0).layout,
            Self::Laplacian => kernel.output(),
        }
    }

    /// The function that gives it, and then any trap, for use in a trace with this `purpose`.
    fn of(self, kernel: Kernel, purpose: Purpose) -> Result<Traced> {
        let (traced, recorded) = trace(kernel)?;
        let (whole, width) = (&traced.function, kernel.parameters()[0].layout.width());
        let chosen: Vec<_> = (0..whole.parameters.len()).map(|k| k < width).collect();
        if let Some(value) = passes::lost_in_bits(&recorded.function, &chosen) {
            let (file, line) = recorded.bits_taken.get(&value).copied().unwrap_or(("?", 0));
            let message = format!(
                "{file}:{line}: {kernel} makes a float from the bits of another, which cannot be \
                 differentiated; write it in arithmetic on floats"
            );
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        let mut function = match self {
            Self::Gradient if purpose == Purpose::Values => passes::final_gradient(whole, width),
            Self::Gradient => passes::gradient(whole, width),
            Self::Laplacian => passes::laplacian(whole, width, purpose == Purpose::Values),
        };
        let mut results = function.results.split_off(whole.results.len());
        results.truncate(self.output(kernel).width());
        // An `Option` is `Some` where the one that it belongs to is.
        let like = if self == Self::Gradient { &function.parameters } else { &function.results };
        for option in self.output(kernel).options() {
            results[option.start] = like[option.start];
        }
        results.extend(function.results.last().filter(|_| !traced.traps.is_empty()));
        let mut function = passes::slice(&function, &function.parameters, &results);
        if purpose == Purpose::Values {
            function = passes::without_slopes(&function);
        }
        function.validate()?;
        Ok(Traced { function, ..traced })
    }
}

thread_local! {
    /// The functions whose traces have interrupted another's on this thread.
    static NESTED: RefCell<Vec<Kernel>> = const { RefCell::new(Vec::new()) };
}

/// Traces a function that is to be differentiated. Inside another trace it stays on that thread, so that
/// recursion can be seen.
fn trace(kernel: Kernel) -> Result<(Traced, super::kernel::Recorded)> {
    if with(|tracer| tracer.calls.is_empty()) {
        return kernel.trace_recorded(Purpose::Gradient);
    }
    if NESTED.with_borrow(|nested| nested.contains(&kernel)) {
        let (file, line) = with(|tracer| tracer.line());
        let message = format!("{file}:{line}: {kernel} cannot take a derivative of itself");
        return Err(Error::new(ErrorKind::Unsupported, message));
    }
    NESTED.with_borrow_mut(|nested| nested.push(kernel));
    let outer = with(mem::take);
    let traced = kernel.trace_on_this_thread(Purpose::Gradient);
    with(|tracer| *tracer = outer);
    NESTED.with_borrow_mut(Vec::pop);
    traced
}

#[track_caller]
fn on_host<T: Element>(kernel: Kernel, operator: Operator, scalars: &[u64], slices: &[Items]) -> T {
    let Traced { function, traps, .. } =
        match memo((kernel, operator), |_| operator.of(kernel, Purpose::Values)) {
            Ok(traced) => traced,
            Err(error) => panic!("{error}"),
        };
    let argument = |(&parameter, &bits)| Constant::from_bits(function.scalar(parameter), bits);
    let arguments: Vec<_> = function.parameters.iter().zip(scalars).map(argument).collect();
    let mut results = interpret::run(function, &arguments, slices).into_iter().map(Constant::bits);
    let value = T::__assemble(&mut || results.next().unwrap_or(0));
    let trap = results.next().and_then(|number| traps.get(number.checked_sub(1)? as usize));
    if let Some(TrapSite { message, file, line }) = trap {
        panic!("{kernel} failed at {file}:{line}: {message}");
    }
    value
}

fn in_kernel(kernel: Kernel, operator: Operator, arguments: &[Raw]) -> Flow<Data> {
    let (mut scalars, mut tables, mut lengths) = (Vec::new(), Vec::new(), Vec::new());
    for (Parameter { mut layout, is_table, .. }, argument) in
        kernel.parameters().into_iter().zip(arguments)
    {
        let argument = argument.read()?.peeled()?;
        if let Data::Slice(slice) = &argument
            && let Data::Table(buffer, _) = slice.source
        {
            tables.push(Table { buffer, start: slice.start.0, len: slice.len.0 });
            lengths.push(None);
            continue;
        }
        if is_table {
            let Some(len) = argument.len()?.known() else {
                return refuse(
                    "to take a derivative, a slice must be part of one table or have a constant \
                     length; pass all of the array, and the range beside it",
                );
            };
            lengths.push(Some(len as usize));
            layout = layout.repeated(len as usize);
        }
        argument.flatten(&layout, &mut scalars)?;
    }
    let (kernel, purpose) = (kernel.with_lengths(&lengths), with(|tracer| tracer.purpose));
    let Traced { function, traps, .. } = operator.of(kernel, purpose).or_else(|error| {
        with(|tracer| tracer.error = Some(error));
        die()
    })?;

    let is_reached = flow::guard_from(0) & trap::number().is_zero();
    let scalars: Vec<_> = scalars.iter().map(|term| term.0).collect();
    let results = with(|tracer| {
        let (known, line) = (tracer.builder.function().value_count(), tracer.line());
        let results =
            tracer.builder.call_with(&function, &scalars, Some(&tables), Some(is_reached.0));
        let whole = tracer.builder.function();
        let bits = whole.values().skip(known).filter(|&v| matches!(whole.op(v), Op::Bitcast(_)));
        tracer.bits_taken.extend(bits.map(|value| (value, line)));
        results
    });
    let mut results = results.into_iter().map(Term);
    let value = Data::assemble(&operator.output(kernel), &mut |scalar| {
        results.next().unwrap_or_else(|| Term::integer(scalar, 0))
    });
    if let Some(number) = results.next() {
        for (site, own) in traps.iter().zip(1..) {
            trap::require_at(
                number.differs(number.int(own)),
                &site.message,
                (site.file, site.line),
            )?;
        }
    }
    Ok(value)
}
