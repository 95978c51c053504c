//! A kernel as the patterns see it: a signature, and a staged function to trace.

use std::any::TypeId;
use std::collections::HashMap;
use std::rc::Rc;
use std::{fmt, mem, thread};

use super::data::Data;
use super::staged::{Raw, STACK_BYTES};
use super::state::with;
use super::term::{Term, build};
use super::window::{self, Neighbour};
use super::{Parameter, limits, trap};
use crate::element::{Field, Layout, Role};
use crate::ir::{Buffer, Function, TrapSite, Value, passes};
use crate::{Element, Error, ErrorKind, Result};

/// One instantiation of an annotated function.
#[derive(Clone, Copy)]
pub struct Kernel {
    name: &'static str,
    origin: Origin,
}

#[derive(Clone, Copy)]
enum Origin {
    /// What the macros give.
    Written {
        id: TypeId,
        parameters: fn() -> Vec<Parameter>,
        output: fn() -> Layout,
        staged: fn(&[Raw]) -> Raw,
        /// For each slice, the length of the array that is taken in its place, if one is.
        lengths: Lengths,
    },
    Derived(&'static Derived),
}

type Lengths = &'static [Option<usize>];

/// A kernel that the library made out of another.
struct Derived {
    parameters: Vec<Parameter>,
    output: Layout,
    traced: Traced,
}

/// What a trace is for. Any but the first keeps the derivatives that functions [state](crate::ir::Op::Sloped).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Purpose {
    #[default]
    Values,
    /// To find where an integrand may jump.
    Jumps,
    Gradient,
    /// A gradient in which the slope of an inner integral's error is the error of its slope.
    Errors,
}

/// What a kernel computes.
#[derive(Clone, Debug)]
pub(crate) struct Traced {
    /// It takes the scalars of all parameters in order, and the k-th slice among them is
    /// `Buffer(k)`. It gives the output's scalars and then, if there are `traps`, the trap number.
    ///
    /// A window has no scalars. After the others, a stencil takes its cell, its shape, its step and
    /// the scalars of each of `neighbours`.
    pub(crate) function: Function,
    pub(crate) traps: Vec<TrapSite>,
    pub(crate) neighbours: Vec<Neighbour>,
}

/// A kernel's function before it is cleaned, when its values can still be told by their lines.
#[derive(Default)]
pub(crate) struct Recorded {
    pub(crate) function: Function,
    /// The file and line of each value that is the bits of a float.
    pub(crate) bits_taken: HashMap<Value, (&'static str, u32)>,
    /// Whether it calls `quad`.
    pub(crate) has_integral: bool,
}

impl Kernel {
    /// The type of `marker` must belong to this instantiation alone, as a closure's does.
    pub fn new<Output: Element, Marker: 'static>(
        name: &'static str,
        _marker: Marker,
        parameters: fn() -> Vec<Parameter>,
        staged: fn(&[Raw]) -> Raw,
    ) -> Self {
        Self::with_id::<Output>(name, TypeId::of::<Marker>(), parameters, staged)
    }

    pub(super) fn with_id<Output: Element>(
        name: &'static str,
        id: TypeId,
        parameters: fn() -> Vec<Parameter>,
        staged: fn(&[Raw]) -> Raw,
    ) -> Self {
        Self {
            name,
            origin: Origin::Written {
                id,
                parameters,
                output: Output::__layout,
                staged,
                lengths: &[],
            },
        }
    }

    /// Like compiled code, it is kept for as long as the process runs, so make each only once.
    pub(crate) fn derived(
        name: &'static str,
        parameters: Vec<Parameter>,
        output: Layout,
        traced: Traced,
    ) -> Self {
        let derived = Box::new(Derived { parameters, output, traced });
        Self { name, origin: Origin::Derived(Box::leak(derived)) }
    }

    /// The item of each slice that [`Self::with_lengths`] can fix. Only a kernel as it was written has any.
    pub(crate) fn open_slices(&self) -> Vec<Layout> {
        let (mut items, Origin::Written { parameters, lengths: [], .. }) =
            (Vec::new(), self.origin)
        else {
            return Vec::new();
        };
        for parameter in parameters() {
            parameter.with_arrays(&mut |item| {
                items.push(item.clone());
                None
            });
        }
        items
    }

    /// The kernel that takes an array in place of each slice that has one of these `lengths`. Its
    /// function sees a slice of that array, so loops have constant trips, and checks of bounds fold.
    /// The lengths are kept for as long as the process runs.
    pub(crate) fn with_lengths(mut self, new: &[Option<usize>]) -> Self {
        if let Origin::Written { lengths, .. } = &mut self.origin {
            *lengths = new.to_vec().leak();
        }
        self
    }

    /// The same kernel, for people to know by another name. It stays equal to itself.
    pub(crate) fn named(self, name: &'static str) -> Self {
        Self { name, ..self }
    }

    /// The name of the Rust function.
    pub(crate) fn name(&self) -> &'static str {
        self.name
    }

    /// Distinct for each kernel and each instantiation of its generics.
    fn id(&self) -> (Option<(TypeId, Lengths)>, *const Derived) {
        match self.origin {
            Origin::Written { id, lengths, .. } => (Some((id, lengths)), std::ptr::null()),
            Origin::Derived(derived) => (None, derived),
        }
    }

    pub(crate) fn parameters(&self) -> Vec<Parameter> {
        match self.origin {
            Origin::Written { parameters, lengths: [], .. } => parameters(),
            Origin::Written { parameters, lengths, .. } => {
                let mut lengths = lengths.iter();
                let fixed =
                    |parameter: Parameter| parameter.with_arrays(&mut |_| *lengths.next()?);
                parameters().into_iter().map(fixed).collect()
            }
            Origin::Derived(derived) => derived.parameters.clone(),
        }
    }

    pub(crate) fn output(&self) -> Layout {
        match self.origin {
            Origin::Written { output, .. } => output(),
            Origin::Derived(derived) => derived.output.clone(),
        }
    }

    /// The most scalars that a parameter has.
    pub(crate) fn widest_parameter(&self) -> usize {
        self.parameters().iter().map(|parameter| parameter.layout.width()).max().unwrap_or(0)
    }

    /// Refuses a parameter or a result that is too wide.
    pub(crate) fn check_widths(&self) -> Result<()> {
        for Parameter { name, layout, .. } in self.parameters() {
            limits::check_width(&layout, || format!("`{name}` of `{}`", self.name))?;
        }
        limits::check_width(&self.output(), || format!("the result of `{}`", self.name))
    }

    /// Runs the staged function. It gets a thread of its own, for a fresh tracer and a stack of known size.
    pub(crate) fn trace(&self) -> Result<Traced> {
        self.trace_recorded(Purpose::Values).map(|(traced, _)| traced)
    }

    /// The same, with what was recorded, which has no lines for a derived kernel.
    pub(crate) fn trace_recorded(&self, purpose: Purpose) -> Result<(Traced, Recorded)> {
        self.trace_staggered(Vec::new(), purpose)
    }

    /// The same, where each axis of each parameter's array is longer than the grid's by its `excess`.
    pub(crate) fn trace_staggered(
        &self,
        excess: Vec<Vec<i32>>,
        purpose: Purpose,
    ) -> Result<(Traced, Recorded)> {
        let (kernel, written) = match self.origin {
            Origin::Written { parameters, staged, lengths, .. } => {
                (*self, (parameters, staged, lengths))
            }
            Origin::Derived(Derived { traced, .. }) => {
                let mut traced = traced.clone();
                if purpose == Purpose::Values {
                    traced.function = passes::without_slopes(&traced.function);
                }
                let function = if purpose == Purpose::Gradient {
                    traced.function.clone()
                } else {
                    Function::default()
                };
                return Ok((traced, Recorded { function, ..Recorded::default() }));
            }
        };
        self.check_widths()?;
        let tracing = thread::Builder::new()
            .name(format!("tracing {}", self.name))
            .stack_size(STACK_BYTES)
            .spawn(move || kernel.trace_here(written, &excess, purpose))
            .map_err(|error| {
                let message = format!("no thread could be started to trace a kernel: {error}");
                Error::new(ErrorKind::OutOfMemory, message)
            })?;
        tracing.join().map_err(|_| Error::internal(format!("tracing `{}` panicked", self.name)))?
    }

    /// [`Self::trace_recorded`] on a thread that is tracing already, and has put its tracer aside.
    pub(super) fn trace_on_this_thread(&self, purpose: Purpose) -> Result<(Traced, Recorded)> {
        let Origin::Written { parameters, staged, lengths, .. } = self.origin else {
            return self.trace_recorded(purpose);
        };
        self.check_widths()?;
        self.trace_here((parameters, staged, lengths), &[], purpose)
    }

    fn trace_here(
        &self,
        written: Source,
        excess: &[Vec<i32>],
        purpose: Purpose,
    ) -> Result<(Traced, Recorded)> {
        with(|tracer| tracer.purpose = purpose);
        let (parameters, staged, lengths) = written;
        let mut slices = Slices { lengths: lengths.iter(), buffers: 0 };
        let arguments: Vec<_> = (parameters().into_iter().enumerate())
            .map(|(k, Parameter { name, layout, is_table, window_rank })| match window_rank {
                Some(_) => Raw::of(Data::Window(k)),
                None => Raw::of(argument(name, layout, is_table, &mut slices)),
            })
            .collect();
        window::open(self.parameters(), excess);
        // A kernel that always panics has no value.
        let value = staged(&arguments).read().unwrap_or(Data::Unset);
        let mut results = Vec::new();
        let flattened = value.flatten(&self.output(), &mut results);
        results.push(trap::number());

        let (is_too_large, mut tracer) = (limits::is_too_large(), with(mem::take));
        if let Some(error) = tracer.error {
            let unrolling = tracer.unrolling.retry(error, is_too_large)?;
            with(|fresh| fresh.unrolling = unrolling);
            return self.trace_here(written, excess, purpose);
        }
        flattened.map_err(|_| Error::internal("a kernel's value does not fit its type"))?;
        for (term, (_, name)) in &tracer.names {
            tracer.builder.name(term.0, name);
        }
        let recorded = tracer.builder.finish(results.iter().map(|term| term.0).collect());
        recorded.validate()?;
        let mut function = passes::clean(&recorded);
        let mut traps = tracer.traps.sites;
        if function.results.last().is_some_and(|&trap| function.is_zero(trap)) {
            function.results.pop();
            traps.clear();
        }
        let recorded = Recorded {
            function: recorded,
            bits_taken: tracer.bits_taken,
            has_integral: tracer.has_integral,
        };
        Ok((Traced { function, traps, neighbours: tracer.grid.neighbours }, recorded))
    }
}

/// The parameters as they are written, the staged function, and the lengths that are fixed.
type Source = (fn() -> Vec<Parameter>, fn(&[Raw]) -> Raw, Lengths);

/// The slices that are yet to be given to a staged function.
struct Slices {
    lengths: std::slice::Iter<'static, Option<usize>>,
    /// The number of those before that are tables.
    buffers: u32,
}

fn argument(name: &str, layout: Layout, is_table: bool, slices: &mut Slices) -> Data {
    if is_table {
        if let Some(&Some(len)) = slices.lengths.next() {
            return element(name, &layout.repeated(len)).slice(Term::index(0), Term::index(len));
        }
        let buffer = Buffer(slices.buffers);
        slices.buffers += 1;
        let len = build(|builder| builder.len(buffer));
        return Data::Table(buffer, Rc::new(layout)).slice(Term::index(0), len);
    }
    if let Layout::Struct(fields) = layout {
        return Data::record(fields.into_iter().map(|Field { name: field, layout, role }| {
            (field, argument(&format!("{name}_{field}"), layout, role == Role::Table, slices))
        }));
    }
    element(name, &layout)
}

/// An element whose scalars are the next parameters.
pub(super) fn element(name: &str, layout: &Layout) -> Data {
    let mut names = layout.scalar_names(name).into_iter();
    Data::assemble(layout, &mut |scalar| {
        build(|builder| {
            let value = builder.parameter(scalar);
            builder.name(value, &names.next().unwrap_or_default())
        })
    })
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Kernel").field(&self.name).finish()
    }
}

impl PartialEq for Kernel {
    fn eq(&self, other: &Self) -> bool {
        self.id() == other.id()
    }
}

impl Eq for Kernel {}

impl std::hash::Hash for Kernel {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.id().hash(state);
    }
}

/// Its name, as messages quote it.
impl fmt::Display for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}`", self.name())
    }
}
