//! One call without its types: what it was given, how it becomes a job, and where that is sent.

use std::sync::{Arc, LazyLock};

use super::attempt::{Attempt, Solver};
use super::check::check_room;
use super::draft::{Draft, Problem};
use super::job::{Compiled, Job};
use super::rules::{self, Binder, Bound, Recipe};
use super::{Rule, gpu};
use crate::cluster::{self, Facts, Ranks};
use crate::ir::passes::FloatMode;
use crate::ir::{Constant, Scalar};
use crate::memo::Memo;
use crate::pace::Progress;
use crate::storage::Storage;
use crate::trace::Kernel;
use crate::view::{Form, Inputs, Node};
use crate::{Device, Result};

pub(crate) struct Call<'a> {
    pub(super) kernel: Kernel,
    /// The lower and the upper limit, then one for each later parameter.
    pub(super) arguments: Vec<Node<'a>>,
    pub(super) rule: Option<Rule>,
    pub(super) rel_tol: Option<f64>,
    pub(super) abs_tol: f64,
    pub(super) max_evaluations: Option<u64>,
    pub(super) breakpoints: Vec<f64>,
    pub(super) seed: u64,
    pub(super) mode: FloatMode,
    pub(super) progress: Option<Progress<'a>>,
    pub(super) ranks: Option<&'a Ranks>,
    pub(crate) wish: Option<u32>,
}

impl<'a> Call<'a> {
    pub(super) fn new(kernel: Kernel, arguments: Vec<Node<'a>>) -> Self {
        Self {
            kernel,
            arguments,
            rule: None,
            rel_tol: None,
            abs_tol: 0.0,
            max_evaluations: None,
            breakpoints: Vec::new(),
            seed: 0,
            mode: FloatMode::Fast,
            progress: None,
            ranks: None,
            wish: None,
        }
    }

    pub(super) fn cuda_source(&self) -> Result<String> {
        let device = self.arguments.iter().find_map(Node::device).cloned();
        let device = device.unwrap_or_else(Device::cpu);
        let (mut job, _) = self.job(device, Attempt::default(), &mut rules::bind)?;
        job.batch = job.batch.max(1);
        gpu::source(&job, job.inputs.device().limits())
    }

    /// Runs a `method`, on this rank's share if the call is spread.
    pub(super) fn by_item<R>(self, method: &str, run: impl FnOnce(Self) -> Result<R>) -> Result<R> {
        let Some(ranks) = self.ranks else { return run(self) };
        let facts = self
            .shape()
            .map(|shape| Facts::of_call(self.kernel, method).shape("the batch", &shape));
        cluster::by_item(ranks, facts, || run(self))
    }

    pub(super) fn integrate(mut self, device: &Device) -> Result<Storage> {
        let progress = self.progress.take();
        let mut solver = Solver::new(&self, device, progress);
        let found = solver.solve(Attempt::default())?;
        solver.finish().map(|()| found)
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
        let mut forms = Node::bind_arguments(kernel, lower, &mut inputs)?;
        forms.extend(Node::bind_arguments(kernel, others, &mut inputs)?);
        let mut shape = self.shape()?;
        let batch: usize = shape.iter().product();

        let Bound { recipe, evaluations } = rule(&settings, &mut inputs)?;
        let tolerances = tolerances.map(|tolerance| Constant::float(Scalar::F64, tolerance));
        let most = Constant::from_bits(Scalar::U64, *evaluations.end());
        let places = inputs.push(tolerances.into_iter().chain([most]));
        let Attempt { members, copies, is_wide, digit } = attempt;
        let mut roster = None;
        if let Some(members) = members {
            let list = rules::table(&mut inputs, members.len(), |k| members[k])?;
            roster = Some((list, inputs.push_sizes(&[copies as usize]).start));
            shape = vec![members.len() << copies];
        }
        let problem = Problem {
            kernel,
            mode: Form::mode_of_call(&forms, if is_wide { FloatMode::Exact } else { self.mode }),
            forms,
            settings: places,
            roster,
            is_wide,
            digit: digit.map(|digit| inputs.push_sizes(&[digit.axis, digit.shift]).start),
        };
        let compiled = compile(problem, recipe, &inputs)?;
        check_room(&compiled.method, settings)?;
        let (len, batch) = (shape.iter().product(), batch.saturating_mul(1 << copies));
        let wish = self.wish.filter(|_| copies == 0);
        Ok((Job { compiled, inputs, len, batch, evaluations, wish }, shape))
    }
}

fn compile(problem: Problem, recipe: Recipe, inputs: &Inputs) -> Result<Arc<Compiled>> {
    static ALL: LazyLock<Memo<(Problem, Recipe), Compiled>> = LazyLock::new(Memo::default);
    ALL.get((problem, recipe), |(problem, recipe)| {
        Ok(Arc::new(Compiled::new(recipe.write(Draft::new(problem, inputs)?)?)))
    })
}
