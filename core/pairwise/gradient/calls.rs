//! The calls of a pairwise kernel, each with its rule.

use super::SOURCES;
use crate::adjoint::{Pattern, Probe, Step, Terms};
use crate::element::Layout;
use crate::exec::Options;
use crate::graph::{Back, Results, no_gradient};
use crate::ir::passes::FloatMode;
use crate::pairwise::drivers::Call;
use crate::reduce::{Reducer, Request};
use crate::storage::Storage;
use crate::trace::Kernel;
use crate::view::kernel_builder::parts_of;
use crate::view::{Kind, Node};
use crate::{Result, derivative};

impl<'a> Call<'a> {
    pub(in crate::pairwise) fn reduce_with(
        self,
        request: Result<Request>,
        options: Options,
    ) -> Result<Storage> {
        let reducer = request.as_ref().map_or(Reducer::Sum, |request| request.reducer.clone());
        options.run::<Call, _>(
            request.clone().ok(),
            self,
            move |call, exec| call.run(&request.clone()?, exec),
            move |call, results, back| {
                let call = Call { is_through_logarithm: false, ..call };
                call.with_rows_as_arrays(|call| {
                    call.with_listed_sources(|call| back.pull_reduction(&call, &reducer, results))
                })
            },
        )
    }

    /// The arrays of the gradient in the argument at `position`, and then the value if it `wants_value`.
    /// `check` may refuse the kernel first.
    pub(super) fn gradient_with(
        self,
        (position, wants_value): (usize, bool),
        weight: Node<'a>,
        options: Options,
        check: impl Fn(Kernel) -> Result<()> + 'static,
    ) -> Result<Vec<Storage>> {
        options.run::<(Call, Node), _>(
            ("gradient", position),
            (self, weight),
            move |(call, weight), exec| {
                check(call.op.kernel)?;
                let (value, mut arrays) = call.run_gradient(position, weight, wants_value, exec)?;
                arrays.extend(value.filter(|_| wants_value));
                Ok(arrays)
            },
            move |(call, weight), results, back| {
                if call.is_through_logarithm
                    || parts_of(&call.op.kernel.parameters()[position]).1 > 0
                {
                    let what =
                        "go through a gradient method with `through_log_sum_exp`, or in a slice";
                    return Err(no_gradient(what, "take that gradient with `value_and_grad` too"));
                }
                call.with_rows_as_arrays(|call| {
                    call.with_listed_sources(|call| {
                        call.through_gradient(position, &weight, results, back)
                    })
                })
            },
        )
    }

    fn through_gradient(
        &self,
        position: usize,
        weight: &Node,
        results: Results,
        back: &mut Back,
    ) -> Result<()> {
        let mut adjoints = results.adjoints.into_iter();
        if let Some(direction) = adjoints.next().flatten() {
            let (mut tangent, direction): (Call, _) = (self.clone(), Node::array(&direction));
            tangent.op.kernel = derivative::tangent(self.op.kernel, position, position <= SOURCES)?;
            if position <= SOURCES {
                zip_to(tangent.argument_mut(position), vec![direction]);
            } else {
                tangent.op.arguments.push(direction);
            }
            let sum = || tangent.clone().reduce_with(Ok(Reducer::Sum.into()), Options::default());
            back.pull_tangent(&tangent, weight, sum)?;
        }
        adjoints.next().flatten().map_or(Ok(()), |of_value| back.pull_adjoint(self, &of_value))
    }

    /// What the gradient at `position` is taken in. For sources that lists gather, it is all that they gather from.
    fn argument_mut(&mut self, position: usize) -> &mut Node<'a> {
        let has_ids =
            position == SOURCES && self.op.lists().is_some_and(|lists| lists.source_ids.is_some());
        let argument = &mut self.op.arguments[position];
        if !has_ids || !matches!(argument.kind, Kind::Gather { .. }) {
            return argument;
        }
        let Kind::Gather { values, .. } = &mut argument.kind else {
            unreachable!("it was just matched")
        };
        values
    }

    /// The call whose terms are what a `step` makes of this one's.
    fn after(&self, step: Step<'a>) -> Result<Self> {
        let mut call = self.clone();
        call.op.kernel = derivative::followed(self.op.kernel, step.kernel)?;
        zip_to(&mut call.op.arguments[0], step.context);
        if step.mode == FloatMode::Exact {
            call.op.mode = FloatMode::Exact;
        }
        Ok(call)
    }
}

/// Makes a view the first member of a tuple.
fn zip_to<'a>(view: &mut Node<'a>, others: Vec<Node<'a>>) {
    *view = Node::zip([vec![view.clone()], others].concat());
}

impl Pattern for Call<'_> {
    fn kernel(&self) -> Kernel {
        self.op.kernel
    }

    fn arguments(&self) -> Vec<Node<'_>> {
        let mut call = self.clone();
        (0..self.op.arguments.len()).map(|position| call.argument_mut(position).clone()).collect()
    }

    fn gradient(&self, probe: Option<Probe>, position: usize, weight: Node) -> Result<Storage> {
        let mut call: Call = self.clone();
        if let Some((kernel, nudges)) = probe {
            call.op.kernel = kernel;
            call.op.arguments.push(nudges);
        }
        Ok(call.gradient_with((position, false), weight, Options::default(), |_| Ok(()))?.remove(0))
    }
}

impl Terms for Call<'_> {
    fn layout(&self) -> Layout {
        self.op.kernel.output()
    }

    fn reduce(&self, step: Step, reducer: Reducer) -> Result<Storage> {
        Call::after(self, step)?.reduce_with(Ok(reducer.into()), Options::default())
    }

    fn pull(&self, step: Option<Step>, adjoint: Storage, back: &mut Back) -> Result<()> {
        match step {
            Some(step) => back.pull_adjoint(&Call::after(self, step)?, &adjoint),
            None => back.pull_adjoint(self, &adjoint),
        }
    }
}
