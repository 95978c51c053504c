//! Derivatives of integrals. That in a parameter is the integral of the integrand's gradient, if
//! no `jump` moves with it, and that in a limit is an integral over a face of the box.

use super::estimate::{self, worse};
use super::op::Op;
use super::{Estimate, jump, nested};
use crate::derivative::{self, Extension, Masks, Pullback, PulledBack, picked};
use crate::element::Layout;
use crate::exec::Executor;
use crate::ir::passes::FloatMode;
use crate::ir::{Binary, Operand, Scalar};
use crate::memo::memo;
use crate::primitives::map::stored;
use crate::storage::Storage;
use crate::trace::{Kernel, Parameter};
use crate::view::kernel_builder::KernelBuilder;
use crate::view::{Item, Kind, Node};
use crate::{Device, Real, Result, elementwise};

impl<'a> Op<'a> {
    /// The same call, of only the values if its integrand gives estimates. Their errors have no gradient.
    pub(super) fn of_values(mut self) -> Result<Self> {
        if estimate::value_in(&self.kernel.output()).is_some() {
            self.kernel = *memo(self.kernel, |&kernel| {
                let (mut new, value) =
                    (Extension::new(kernel, Vec::new(), None)?, estimate::value_of(kernel));
                let mut results = new.derived.builder.call(&new.traced.function, &new.arguments);
                let trap = new.take_trap(&mut results);
                results.truncate(value.width());
                new.finish(value, results, trap)
            })?;
        }
        Ok(self)
    }

    /// The user's integrand, if it gives estimates and the kernel is that of their values.
    fn with_errors(&self) -> Result<Option<Kernel>> {
        let values = Op::new(self.written, Vec::new()).of_values()?.kernel;
        Ok((values == self.kernel && values != self.written).then_some(self.written))
    }

    /// An estimate for each integral. `position` is that of an element among the arguments.
    pub(super) fn run_gradient(
        mut self,
        position: usize,
        weight: Node<'a>,
        device: &Device,
        exec: Executor,
    ) -> Result<Storage> {
        // A gradient in an `f64` is no more accurate than the `f32` that it comes from.
        self.choices.rel_tol = self.own_rel_tol(self.settings()?.float);
        self = self.of_values()?;
        let shape = self.shape()?;
        derivative::check_weight(self.kernel, &weight, &shape)?;
        // The hints may be all that has the batch's shape, and not every call below takes them.
        self.arguments.push(if self.hints.is_empty() { weight } else { weight.broadcast(&shape) });
        if position < 2 {
            return self.in_limit(position, device, exec);
        }
        let plain = match self.with_errors()? {
            Some(whole) => nested::gradient::of_argument(whole, self.kernel, position - 1)?,
            None => derivative::of_argument(self.kernel, position - 1)?,
        };
        let search = jump::search(self.kernel, position - 1)?;
        let has_guide = search.is_some() && self.settings()?.heeds_a_guide();
        let guided = search.as_ref().filter(|_| has_guide).map(|search| search.guided(plain));
        let (gradient_kernel, packing) = guided.transpose()?.unwrap_or(plain);
        let (argument, element) = (self.arguments[position].clone(), &packing.element);
        let share = if search.is_some() { 0.5 } else { 1.0 };
        let call = Op { kernel: *gradient_kernel, has_guide, ..self.clone() };
        let found = call.integrate(device, exec.within(0.0..share))?;
        if let Some(search) = search {
            search.check(&self, (&found, packing), exec.within(share..1.0))?;
        }
        let (layout, width) = (estimate::layout(&packing.layout), packing.layout.width());
        let all = (Node::array(&found), layout.clone());
        let [value, error] =
            [0, width].map(|first| packing.unpacked((all.0.clone(), &layout), first, &argument));
        let parts = vec![(value?, element.clone()), (error?, element.clone()), all];
        let (both, rest) = (2 * element.width(), 2 * width);
        let picks = (0..both).chain(both + rest..both + layout.width()).map(Some).collect();
        stored(picked(parts, &estimate::layout(element), picks)?, Executor::QUIET)
    }

    /// Takes the face of each axis in turn, with a stand-in for that axis whose length is 1.
    fn in_limit(mut self, side: usize, device: &Device, exec: Executor) -> Result<Storage> {
        let variable = self.kernel.parameters()[0].layout.clone();
        let (axes, float) = (variable.width(), variable.columns()[0].scalar);
        let layout = estimate::layout(&Layout::Scalar(float));
        self.choices.breakpoints.clear();
        let mut faces = Vec::new();
        for axis in 0..axes {
            let [kernel, lower, upper] =
                *at_face(self.with_errors()?.unwrap_or(self.kernel), side, axis)?;
            let limit = |kernel, side: usize| mapped(kernel, vec![self.arguments[side].clone()]);
            let mut arguments = vec![limit(lower, 0), limit(upper, 1)];
            arguments
                .extend(self.arguments[2..].iter().chain(&self.arguments[side..=side]).cloned());
            let face = Op {
                kernel,
                arguments,
                hints: Default::default(),
                choices: self.choices.clone(),
                ..self
            };
            faces.push(face.integrate(device, exec.part(axis, axes))?);
        }
        let mut parts: Vec<_> =
            faces.iter().map(|face| (Node::array(face), layout.clone())).collect();
        let join = if float == Scalar::F32 {
            joined::__kernel::<f32>()
        } else {
            joined::__kernel::<f64>()
        };
        let all = faces.iter().map(Node::array).reduce(|a, b| mapped(join, vec![a, b]));
        parts.extend(all.map(|all| (all, layout.clone())));
        let each = |field| (0..axes).map(move |axis| axis * 4 + field);
        let picks = each(0).chain(each(1)).chain([axes * 4 + 2, axes * 4 + 3]).map(Some).collect();
        stored(picked(parts, &estimate::layout(&variable), picks)?, Executor::QUIET)
    }
}

/// A kernel of arguments that have one shape.
fn mapped(kernel: Kernel, arguments: Vec<Node>) -> Node {
    Node::new(&arguments[0].shape.clone(), Kind::Map { kernel, mode: FloatMode::Fast, arguments })
}

/// The evaluations of both, and the worse status.
#[elementwise]
fn joined<T: Real>(a: Estimate<T>, b: Estimate<T>) -> Estimate<T> {
    Estimate { evaluations: a.evaluations + b.evaluations, status: worse(a.status, b.status), ..a }
}

/// The integrand on a face, which takes a weight and that side's limit last; and the kernels that
/// make the lower and the upper limit of the stand-in, which keep a NaN. It gives an estimate if the `kernel` does.
fn at_face(kernel: Kernel, side: usize, axis: usize) -> Result<&'static [Kernel; 3]> {
    memo((kernel, side, axis), |_| {
        let (parameters, pullback) =
            (kernel.parameters(), Pullback::new(kernel, |_| Vec::new(), Masks::DEFAULT)?);
        let limit = Parameter { name: "limit", ..parameters[0].clone() };
        let mut derived = KernelBuilder::default();
        let mut arguments: Item =
            parameters.iter().map(|parameter| derived.take(parameter)).collect();
        let values = Op::new(kernel, Vec::new()).of_values()?.kernel;
        let mut weights = derived.take(&derivative::weight_parameter(values)).scalars;
        let (place, builder) = (derived.take(&limit).scalars[axis], &mut derived.builder);
        let float = builder.function().scalar(place);
        // A NaN is not infinite, and so spoils the result as it should.
        let counts = builder.emit(place.size().differs(f64::INFINITY));
        arguments.scalars[axis] = place;
        let (width, columns) = (weights.len(), kernel.output().columns());
        weights.extend(columns[width..].iter().map(|column| builder.zero(column.scalar)));
        let PulledBack { value, trap, .. } =
            pullback.at(builder, &arguments, weights.clone(), counts);
        let weighed = |first: usize| {
            weights[..width].iter().zip(&value[first..]).map(|(&weight, &x)| (weight * x).to(float))
        };
        let zero_or_nan = builder.binary(Binary::Sub, place, place).formula();
        let sum = weighed(0).fold(zero_or_nan, |sum, x| if side == 0 { sum - x } else { sum + x });
        let (mut results, mut layout) =
            (vec![builder.emit(counts.pick(sum, 0))], Layout::Scalar(float));
        if values != kernel {
            let error = weighed(width).fold(builder.zero(float).formula(), |sum, x| sum + x.size());
            let members = [builder.emit(error), value[2 * width], value[2 * width + 1]];
            results.extend(members.map(|member| derivative::or_zero(builder, counts, member)));
            layout = estimate::layout(&layout);
        }
        results.extend(trap);
        let face = derived.finish(kernel.name(), layout, results, pullback.traced.traps)?;

        let stand_in = |own: usize| {
            let mut derived = KernelBuilder::default();
            let mut scalars = derived.take(&limit).scalars;
            let given = scalars[axis];
            // A face at infinity is empty.
            let far = derived.builder.float(float, if own == side { 1 - own } else { own } as f64);
            let end = given.size().below(f64::INFINITY).pick(own, far);
            scalars[axis] = derived.builder.emit(given.equals(given).pick(end, given));
            derived.finish("limit", limit.layout.clone(), scalars, Vec::new())
        };
        Ok([face, stand_in(0)?, stand_in(1)?])
    })
}
