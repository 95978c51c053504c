//! The calls of an integrand, each with its rule. Only the `value` of an estimate has a gradient.

use super::Status;
use super::estimate::{self, Code, floats_in};
use super::op::Op;
use crate::adjoint::{Pattern, Probe, part};
use crate::element::Layout;
use crate::exec::Options;
use crate::graph::no_gradient;
use crate::storage::Storage;
use crate::trace::{Kernel, Parameter};
use crate::view::Node;
use crate::{Device, Error, ErrorKind, Result, derivative};

/// A gradient that stops short of its tolerance passes if its error is under this share of the largest in its
/// batch, or of the weighted integrals. One that cancels to nothing can meet no relative tolerance.
const NEGLIGIBLE: f64 = 1e-4;

impl<'a> Op<'a> {
    pub(super) fn integrate_with(self, device: &Device, options: Options) -> Result<Storage> {
        let device = device.clone();
        options.run::<Op, _>(
            "integrate",
            self,
            move |op, exec| op.agree("integrate", exec).and_then(|()| op.integrate(&device, exec)),
            |op, mut results, back| {
                let op = op.of_values()?;
                let output = op.kernel.output();
                let weight = values(&results.adjoint()?, &output)?;
                let scale =
                    largest(&weight, &output, 0)? * largest(&results.outputs[0], &output, 0)?;
                back.pull_adjoint(&Integrals { op, device: weight.device(), scale }, &weight)
            },
        )
    }

    /// `check` may refuse the kernel first.
    pub(super) fn gradient_with(
        self,
        position: usize,
        weight: Node<'a>,
        device: &Device,
        options: Options,
        check: impl Fn(Kernel) -> Result<()> + 'static,
    ) -> Result<Storage> {
        let device = device.clone();
        options.run::<(Op, Node), _>(
            ("grad_argument", position),
            (self, weight),
            move |(op, weight), exec| {
                op.agree(&format!("grad_argument({position})"), exec)?;
                check(op.kernel).and_then(|()| op.run_gradient(position, weight, &device, exec))
            },
            move |(op, weight), mut results, back| {
                if position < 2 {
                    let what = "go through the gradient of an integral in its limit";
                    return Err(no_gradient(
                        what,
                        "change the variable, so that the limit is a parameter",
                    ));
                }
                let op = op.of_values()?;
                let (output, own) =
                    (op.kernel.output(), &op.kernel.parameters()[position - 1].layout);
                let (mut op, direction): (Op, _) = (op, values(&results.adjoint()?, own)?);
                let scale = largest(&direction, own, 0)? * largest(&results.outputs[0], own, 0)?;
                op.kernel = derivative::tangent(op.kernel, position - 1, false)?;
                op.arguments.push(Node::array(&direction));
                let tangent = Integrals { op, device: direction.device(), scale };
                back.pull_tangent(&tangent, &weight, || {
                    let found =
                        tangent.op.clone().integrate_with(tangent.device, Options::default())?;
                    tangent.trusted(&found, &output)
                })
            },
        )
    }
}

/// The values of some `estimates`, which have this `layout`.
fn values(estimates: &Storage, layout: &Layout) -> Result<Storage> {
    part(estimates, &estimate::layout(layout), layout, 0)
}

/// The largest size of a float in the member with this `layout` that lies `offset` bytes into some `items`.
fn largest(items: &Storage, layout: &Layout, offset: usize) -> Result<f64> {
    Ok(sizes(items, layout, offset)?.into_iter().fold(0.0, f64::max))
}

/// The same for each item.
fn sizes(items: &Storage, layout: &Layout, offset: usize) -> Result<Vec<f64>> {
    let mut sizes = vec![0.0_f64; items.len()];
    for mut column in layout.columns().into_iter().filter(|column| column.scalar.is_float()) {
        column.offset += offset;
        sizes
            .iter_mut()
            .zip(floats_in(items, column)?)
            .for_each(|(size, x)| *size = size.max(x.abs()));
    }
    Ok(sizes)
}

struct Integrals<'a> {
    op: Op<'a>,
    device: &'a Device,
    /// About the size of the weighted integrals.
    scale: f64,
}

impl Integrals<'_> {
    /// The values of a gradient's `estimates`, which have this `layout`. Nobody sees their status, so a bad one is an error.
    fn trusted(&self, estimates: &Storage, layout: &Layout) -> Result<Storage> {
        let allowed = NEGLIGIBLE * largest(estimates, layout, 0)?.max(self.scale);
        let codes = estimates.column_bytes(Code::column(&estimate::layout(layout)))?;
        let short = [Status::Exhausted, Status::Roundoff].map(Code::of);
        let mut each = codes.into_iter().zip(sizes(estimates, layout, layout.bytes())?);
        let Some(number) =
            each.position(|(code, error)| short.contains(&Code(code)) && error > allowed)
        else {
            return values(estimates, layout);
        };
        let message = format!(
            "the gradient of integral {number} of {} does not converge; `grad_argument` gives its estimate and status",
            self.op.kernel
        );
        Err(Error::new(ErrorKind::Inaccurate, message))
    }
}

impl Pattern for Integrals<'_> {
    fn kernel(&self) -> Kernel {
        self.op.kernel
    }

    /// Both limits stand for the first.
    fn parameters(&self) -> Vec<Parameter> {
        let own = self.op.kernel.parameters();
        [&own[..1], &own].concat()
    }

    fn arguments(&self) -> Vec<Node<'_>> {
        self.op.arguments.clone()
    }

    fn gradient(&self, probe: Option<Probe>, position: usize, weight: Node) -> Result<Storage> {
        let mut op: Op = self.op.clone();
        if let Some((kernel, nudges)) = probe {
            op.kernel = kernel;
            op.arguments.push(nudges);
        }
        let layout = op.kernel.parameters().swap_remove(position.saturating_sub(1)).layout;
        self.trusted(
            &op.gradient_with(position, weight, self.device, Options::default(), |_| Ok(()))?,
            &layout,
        )
    }
}
