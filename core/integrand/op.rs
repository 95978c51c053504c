//! One call without its types: what it was given, how it becomes a job, and where that is sent.

use std::hash::{DefaultHasher, Hash};

use super::attempt::{Attempt, Solver};
use super::check::check_room;
use super::job::Job;
use super::lowering::Hints;
use super::method::Loops;
use super::rule_builder::{Problem, RuleBuilder};
use super::rules::{self, Binder, Bound};
use super::{Rule, gpu};
use crate::cluster::Facts;
use crate::exec::Executor;
use crate::graph::{Call, Rebind};
use crate::hook::Hook;
use crate::ir::passes::FloatMode;
use crate::ir::{Constant, Scalar};
use crate::memo::memo;
use crate::storage::Storage;
use crate::trace::Kernel;
use crate::view::{Inputs, Kind, Node, ViewSignature};
use crate::{Device, Result};

#[derive(Clone)]
pub(crate) struct Op<'a> {
    pub(super) kernel: Kernel,
    /// The user's integrand, which is the `kernel` unless that is a gradient's. It takes the first arguments.
    pub(super) written: Kernel,
    /// The lower and the upper limit, then one for each later parameter.
    pub(super) arguments: Vec<Node<'a>>,
    pub(super) hints: Hints<'a>,
    pub(super) choices: Choices,
    pub(super) shaping: Shaping,
    /// Whether the last component is a [guide](RuleBuilder::guide).
    pub(super) has_guide: bool,
    pub(crate) forced: Hook<u32>,
}

impl Call for Op<'static> {
    type With<'a> = Op<'a>;

    fn hash_settings(op: &Op, hasher: &mut DefaultHasher) {
        (op.form(), format!("{:?}", op.choices)).hash(hasher);
    }

    fn rebound<'b>(op: &Op, rebind: Rebind<'_, 'b>) -> Op<'b> {
        let Op { kernel, written, arguments, hints, choices, shaping, has_guide, forced } =
            op.clone();
        Op {
            kernel,
            written,
            arguments: Vec::<Node>::rebound(&arguments, rebind),
            hints: hints.rebound(rebind),
            choices,
            shaping,
            has_guide,
            forced,
        }
    }
}

/// What a rule must know of an integrand that has been [lowered](super::lowering).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Shaping {
    /// How many components follow the values, and come before any guide, only to be added up.
    pub(super) passengers: usize,
    /// How many of the first of those are the errors of the samples: none, or one for each value.
    pub(super) noises: usize,
    /// How many scalars at the end of the last argument are for the rule. The first is a half period.
    pub(super) hints: usize,
    /// How many of the last of those are breakpoints.
    pub(super) places: usize,
    pub(super) has_waves: bool,
}

/// What the builder's methods have set, unchecked.
#[derive(Clone, Debug, Default)]
pub(super) struct Choices {
    pub(super) rule: Option<Rule>,
    pub(super) rel_tol: Option<f64>,
    pub(super) abs_tol: f64,
    pub(super) max_evaluations: Option<u64>,
    pub(super) breakpoints: Vec<f64>,
    pub(super) seed: u64,
    pub(super) is_exact: bool,
}

impl<'a> Op<'a> {
    pub(super) fn new(kernel: Kernel, arguments: Vec<Node<'a>>) -> Self {
        Self {
            kernel,
            written: kernel,
            arguments,
            hints: Hints::default(),
            choices: Choices::default(),
            shaping: Shaping::default(),
            has_guide: false,
            forced: Hook::NONE,
        }
    }

    pub(super) fn cuda_source(&self) -> Result<String> {
        let device = self.arguments.iter().find_map(Node::device).cloned();
        let device = device.unwrap_or_else(Device::cpu);
        if !self.is_plain() {
            return self.lowered(self.plans(&device, None)?.as_ref())?.cuda_source();
        }
        let (mut job, _) = self.job(device, Attempt::default(), &mut rules::bind)?;
        job.batch = job.batch.max(1);
        gpu::source(&job, job.inputs.device().limits())
    }

    /// If the call is spread, checks that each rank asks for this `method` of its share.
    pub(super) fn agree(&self, method: &str, exec: Executor) -> Result<()> {
        let Some(ranks) = exec.ranks else { return Ok(()) };
        ranks.compare(&Facts::of_call(self.kernel, method).shape("the batch", &self.shape()?))
    }

    pub(crate) fn integrate(&self, device: &Device, exec: Executor) -> Result<Storage> {
        if !self.is_plain() {
            return self.integrate_lowered(device, exec);
        }
        let found = Solver::new(self, device, exec).solve(Attempt::default())?;
        exec.finish().map(|()| found)
    }

    /// The job of an attempt by a `rule`, which may be of no integrals, and the shape of its result.
    pub(super) fn job(
        &self,
        device: Device,
        attempt: Attempt,
        rule: Binder,
    ) -> Result<(Job<'a>, Vec<usize>)> {
        let (kernel, settings) = (self.kernel, self.settings()?);
        let tolerances = self.tolerances(settings.float)?;
        let mut inputs = Inputs::new(device);
        // Both limits stand for the first parameter.
        let (lower, others) = self.arguments.split_at(1);
        let mut views = Node::bind_arguments(kernel, lower, &mut inputs)?;
        views.extend(Node::bind_arguments(kernel, others, &mut inputs)?);
        let mut shape = self.shape()?;
        let batch: usize = shape.iter().product();

        let Bound { recipe, evaluations } = rule(&settings, &mut inputs)?;
        let tolerances = tolerances.map(|tolerance| Constant::float(Scalar::F64, tolerance));
        let most = Constant::from_bits(Scalar::U64, *evaluations.end());
        let places = inputs.push(tolerances.into_iter().chain([most]));
        let Attempt { members, copies, is_wide, is_exact, digit } = attempt;
        let mut roster = None;
        if let Some(members) = members {
            let list = rules::table(&mut inputs, members.len(), |k| members[k])?;
            roster = Some((list, inputs.push_sizes(&[copies as usize]).start));
            shape = vec![members.len() << copies];
        }
        let mode =
            if is_exact || self.choices.is_exact { FloatMode::Exact } else { FloatMode::Fast };
        let problem = Problem {
            kernel,
            written: self.written,
            mode: ViewSignature::mode_of_call(&views, mode),
            views,
            settings: places,
            roster,
            is_wide,
            has_guide: self.has_guide,
            shaping: self.shaping,
            digit: digit.map(|digit| inputs.push_sizes(&[digit.axis, digit.shift]).start),
        };
        let method = memo((problem, recipe), |(problem, recipe)| {
            recipe.write(RuleBuilder::new(problem, &inputs)?)
        })?;
        check_room(method, settings)?;
        let (len, batch) = (shape.iter().product(), batch.saturating_mul(1 << copies));
        let forced = if copies == 0 { self.forced } else { Hook::NONE };
        let longest_loop = self.arguments.iter().map(largest_count).max().unwrap_or(0);
        let hides_count = others.iter().zip(kernel.parameters()).any(|(argument, parameter)| {
            !matches!(argument.kind, Kind::Value(..) | Kind::Table(_))
                && parameter.shaped_items().is_none()
                && parameter.layout.columns().iter().any(|column| column.scalar.is_integer())
        });
        let has_unknown_loop = match method.loops {
            Loops::Constant => false,
            Loops::Counted => longest_loop == 0 || hides_count,
            Loops::Unknown => true,
        };
        let job =
            Job { method, inputs, len, batch, evaluations, longest_loop, has_unknown_loop, forced };
        Ok((job, shape))
    }
}

/// The length of a table, or the largest integer in a value.
fn largest_count(argument: &Node) -> u64 {
    match &argument.kind {
        Kind::Table(table) => table.len() as u64,
        Kind::Zip(parts) => parts.iter().map(largest_count).max().unwrap_or(0),
        Kind::Value(layout, scalars) => {
            let each = layout.columns().into_iter().zip(scalars);
            let integers = each.filter(|(column, _)| column.scalar.is_integer());
            let count = |scalar, bits| Constant::from_bits(scalar, bits).as_integer().max(0) as u64;
            integers.map(|(column, &bits)| count(column.scalar, bits)).max().unwrap_or(0)
        }
        _ => 0,
    }
}
