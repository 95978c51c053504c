//! Makes the stencils that give what a cell owes to the cells that it reads.

use super::free_layout;
use super::gather::{Gather, Term};
use crate::Result;
use crate::derivative::{
    self, Masks, Packing, Pullback, PulledBack, is_zero, or_zero, reads, scalars_of,
};
use crate::element::Layout;
use crate::ir::{Unary, Value};
use crate::stencil::ghost::Rule;
use crate::stencil::lower::and_between;
use crate::trace::{Kernel, Parameter, Traced};
use crate::view::Item;
use crate::view::kernel_builder::KernelBuilder;

/// The most scalars that are kept for each cell at once.
const BATCH: usize = 16;

#[derive(PartialEq, Eq, Hash)]
pub(super) struct Recipe {
    /// With the rules of its walls built in.
    pub(super) kernel: Kernel,
    /// As the user wrote it.
    pub(super) written: Kernel,
    /// Those of the argument's walls.
    pub(super) rules: Vec<Rule>,
    pub(super) position: usize,
    /// How many axes come before the windows' own.
    pub(super) batch_axes: usize,
    pub(super) has_fixed: bool,
    /// Whether fixed cells keep the values of this argument.
    pub(super) is_kept: bool,
    /// Whether this argument differs from the grid in shape.
    pub(super) is_staggered: bool,
}

impl Recipe {
    /// A derived kernel has forgotten where it takes the bits of a float, so its parts are asked.
    fn check_parts(&self) -> Result<()> {
        if self.kernel == self.written {
            return Ok(());
        }
        let parameters = self.written.parameters();
        let places = |traced: &Traced| reads(&parameters, self.position, traced);
        let scalars = |traced: &Traced| places(traced).into_iter().map(|read| read.1).collect();
        Pullback::new(self.written, scalars, Masks::DEFAULT)?;
        for rule in &self.rules {
            if let &Rule::Function(function) = rule {
                let cell = scalars_of(&function.parameters(), 0);
                Pullback::new(function, |_| vec![cell], Masks::DEFAULT)?;
            }
        }
        Ok(())
    }
}

pub(super) struct Derived {
    /// There is at least one.
    pub(super) batches: Vec<Batch>,
    pub(super) packing: Packing,
}

pub(super) struct Batch {
    /// It takes a weight and the free cells last.
    pub(super) stencil: Kernel,
    pub(super) gather: Gather,
}

impl Derived {
    pub(super) fn new(recipe: &Recipe) -> Result<Self> {
        let &Recipe { kernel, position, batch_axes, has_fixed, is_kept, is_staggered, .. } = recipe;
        let parameters = kernel.parameters();
        let rank = parameters.iter().find_map(|parameter| parameter.window_rank).unwrap_or(0);
        recipe.check_parts()?;
        let places = |traced: &Traced| reads(&parameters, position, traced);
        let scalars = |traced: &Traced| places(traced).into_iter().map(|read| read.1).collect();
        let pullback = Pullback::new(kernel, scalars, Masks::DEFAULT)?;

        let mut derived = KernelBuilder::default();
        let mut arguments: Item =
            parameters.iter().map(|parameter| derived.take(parameter)).collect();
        let weights = derived.take(&derivative::weight_parameter(kernel)).scalars;
        let free = derived.take(&Parameter::of_layout("free", free_layout(rank))).scalars;
        let (function, builder, cell) =
            (&pullback.traced.function, &mut derived.builder, arguments.scalars.len());
        arguments.scalars.extend(builder.parameters_like(function, &function.parameters[cell..]));
        let mut is_free = builder.bool(true);
        if has_fixed {
            for (&at, ends) in arguments.scalars[cell..].iter().zip(free.chunks(2)) {
                is_free = and_between(builder, is_free, at, ends);
            }
        }
        let PulledBack { gradient, trap, .. } =
            pullback.at(builder, &arguments, weights.clone(), is_free);

        // Each offset, a scalar of the element, and what is owed to it.
        let mut owed: Vec<(Vec<i32>, usize, Value)> = Vec::new();
        for (offset, scalars) in places(&pullback.traced) {
            owed.extend(
                gradient[scalars].iter().zip(0..).map(|(&one, k)| (offset.clone(), k, one)),
            );
        }
        if is_kept {
            let is_fixed = builder.unary(Unary::Not, is_free);
            for (k, &weight) in weights.iter().enumerate() {
                owed.push((vec![0; rank], k, or_zero(builder, is_fixed, weight)));
            }
        }
        owed.retain(|&(.., one)| {
            builder.function().scalar(one).is_float() && !is_zero(builder, one)
        });
        let packing =
            Packing::new(&parameters[position].layout, |k| owed.iter().any(|one| one.1 == k));

        derived.neighbours = pullback.traced.neighbours.clone();
        let batches = owed.chunks(BATCH).chain(owed.is_empty().then_some(&[][..])).map(|owed| {
            let scalar = |one: &(_, _, Value)| {
                ("owed", Layout::Scalar(derived.builder.function().scalar(one.2)))
            };
            let output = Layout::tuple(owed.iter().map(scalar));
            let results = owed.iter().map(|one| one.2).chain(trap).collect();
            let traps = pullback.traced.traps.clone();
            let stencil = derived.clone().finish(kernel.name(), output.clone(), results, traps)?;
            let term = |(offset, k, _): &(Vec<i32>, usize, _)| Term {
                offset: [&vec![0; batch_axes], &offset[..]].concat(),
                place: packing.places[*k].unwrap_or(0),
            };
            let terms = owed.iter().map(term).collect();
            let gather =
                Gather::new(batch_axes + rank, is_staggered, terms, &output, &packing.layout)?;
            Ok(Batch { stencil, gather })
        });
        Ok(Self { batches: batches.collect::<Result<_>>()?, packing })
    }
}
