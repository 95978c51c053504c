//! Finds what of a kernel can be interpolated, or says why it cannot.

use crate::element::{Layout, Position, Role};
use crate::ir::passes::{self, Axes, DATA, Dependence, OTHER, POSITION, Separated, Weighted};
use crate::ir::{Cause, Function, Op, Scalar, TrapSite};
use crate::spatial::tree::Space;
use crate::trace::{Kernel, Parameter};
use crate::view::kernel_builder;
use crate::{Error, ErrorKind, Result};

/// The most sums that are interpolated, since a thread holds them all.
const MOST_CHANNELS: usize = 64;

/// A kernel, cut into [pieces](kernel_builder::KernelBuilder).
pub(super) struct Analysis {
    pub(super) space: Space,
    pub(super) target: Position,
    /// Just one if the sources have `weights`.
    pub(super) sources: Vec<Position>,
    /// The channels, from the target's position and the source. It takes the weights too, if any.
    pub(super) field: Function,
    pub(super) weights: Option<Function>,
    /// The output, from the target and the sums of the channels.
    pub(super) combine: Function,
    /// Whether it adds or subtracts channels.
    pub(super) has_sums: bool,
    /// The trap's number and the sites. It reads what `field` does not only to check it by itself.
    pub(super) trap: Option<(Function, Vec<TrapSite>)>,
}

struct Analyser {
    kernel: Kernel,
    parameters: Vec<Parameter>,
    /// For each parameter of a piece, the user's that it is from.
    owners: Vec<usize>,
    value: Function,
    trap: Option<Function>,
}

pub(super) fn analyse(kernel: Kernel) -> Result<Analysis> {
    let (traced, parameters) = (kernel.trace()?, kernel.parameters());
    // A rescue would hide what is linear. The check has the whole kernel, so it sees where one was needed.
    let usual = passes::without_rescues(&traced.function, &[Cause::Range]);
    let (whole, owners) = kernel_builder::open(&usual, &parameters);
    let (value, trap) = whole.results.split_at(kernel.output().columns().len());
    let piece = |results| passes::clean(&passes::slice(&whole, &whole.parameters, results));
    let (value, trap) = (piece(value), (!trap.is_empty()).then(|| piece(trap)));
    let analyser = Analyser { kernel, parameters, owners, value, trap };
    analyser.check_output()?;

    let (target, Separated { inner, outer, has_sums }) = analyser.separate_target()?;
    let mut sources = analyser.positions(1)?;
    let is_alike = |at: &Position| (at.dimensions, at.scalar) == (target.dimensions, target.scalar);
    let mut alike = sources.iter().filter(|at| is_alike(at));
    let weighed = alike.find_map(|&at| Some((at, analyser.weigh(&inner, at)?)));
    let (field, weights) = match weighed {
        Some((at, Weighted { weights, linear })) => {
            sources = vec![at];
            (linear, Some(weights))
        }
        None => {
            analyser.warn_of_strength();
            (inner, None)
        }
    };
    if let Some(odd) = sources.iter().find(|at| !is_alike(at)) {
        let [of_target, of_source] =
            [&target, odd].map(|at| format!("Vec{}<{}>", at.dimensions, at.scalar));
        return Err(analyser.refusal(format!(
            "the position of `{}` is a `{of_target}` and that of `{}` a `{of_source}`; give both \
             the same type",
            analyser.parameters[0].name, analyser.parameters[1].name,
        )));
    }
    if field.results.len() > MOST_CHANNELS {
        return Err(analyser.refusal(format!(
            "it needs {} sums for each target, and a tree holds up to {MOST_CHANNELS}; sum the \
             output in parts",
            field.results.len()
        )));
    }
    let is_wide = |piece: &Function| piece.results.iter().any(|&v| piece.scalar(v) == Scalar::F64);
    let is_wide = is_wide(&field) || weights.as_ref().is_some_and(is_wide);
    let real = if is_wide { Scalar::F64 } else { target.scalar };
    Ok(Analysis {
        space: Space { dimensions: target.dimensions, position: target.scalar, real },
        target,
        sources,
        field,
        weights,
        combine: outer,
        has_sums,
        trap: analyser.trap.map(|trap| (trap, traced.traps)),
    })
}

impl Analyser {
    fn refusal(&self, problem: String) -> Error {
        let message = format!("`tree` cannot sum `{}`: {problem}", self.kernel.name());
        Error::new(ErrorKind::Unsupported, message)
    }

    fn check_output(&self) -> Result<()> {
        let mut scalars = self.value.results.iter().map(|&result| self.value.scalar(result));
        match scalars.find(|scalar| !scalar.is_float()) {
            None if !self.value.results.is_empty() => Ok(()),
            None => Err(self.refusal("it returns no number".to_owned())),
            Some(scalar) => Err(self.refusal(format!(
                "its output holds a `{scalar}`, which cannot be interpolated; return floats"
            ))),
        }
    }

    fn positions(&self, side: usize) -> Result<Vec<Position>> {
        let Parameter { name, layout, is_table, .. } = &self.parameters[side];
        let mut found = if *is_table { Vec::new() } else { layout.positions() };
        found.retain(|at| at.dimensions > 1);
        if found.is_empty() {
            return Err(self.refusal(format!(
                "`{name}` has no position; take a `Vec2` or a `Vec3`, or mark such a field \
                 `#[position]`"
            )));
        }
        Ok(found)
    }

    /// What each parameter of a piece is to a side that lies `at` a position.
    fn axes(&self, side: usize, at: Position) -> Vec<Axes> {
        let first = self.owners.partition_point(|&owner| owner < side) + at.first_scalar;
        let axes = |(k, &owner): (usize, &usize)| match owner {
            _ if (first..first + at.dimensions).contains(&k) => POSITION,
            _ if owner == side => DATA,
            0 | 1 => OTHER,
            _ => 0,
        };
        self.owners.iter().enumerate().map(axes).collect()
    }

    /// The first of the target's positions beside which its other fields factor out.
    fn separate_target(&self) -> Result<(Position, Separated)> {
        let mut to_blame = None;
        for at in self.positions(0)? {
            let axes = self.axes(0, at);
            let separated = passes::separate(&self.value, &axes);
            match self.check_trap(&axes).and(separated) {
                Ok(separated) => return Ok((at, separated)),
                Err(parameters) => to_blame = to_blame.or(Some(parameters)),
            }
        }
        let Parameter { name, layout, .. } = &self.parameters[0];
        let paths = field_paths(layout, name);
        let path = |k: usize| paths.get(k).map_or(*name, |(path, _)| path);
        let mut fields: Vec<_> = to_blame.into_iter().flatten().map(path).collect();
        fields.dedup();
        Err(self.refusal(format!(
            "it reads `{}` of the target in a way that does not factor out of the sum. Beside one \
             position, a target's fields may only scale or add to what is summed, outside any \
             loop; make this one a later argument or part of the sources, or sum without `tree`",
            fields.join("`, `"),
        )))
    }

    fn weigh(&self, inner: &Function, at: Position) -> Option<Weighted> {
        let axes = self.axes(1, at);
        self.check_trap(&axes).ok().and_then(|()| passes::weigh(inner, &axes))
    }

    /// Whether the trap reads a side's data only in checks of that data alone, so that any item
    /// that passes them can stand for all. If not, it gives the parameters that it reads.
    fn check_trap(&self, axes: &[Axes]) -> Result<(), Vec<usize>> {
        let Some(trap) = &self.trap else { return Ok(()) };
        let dependence = Dependence::of_values(trap, axes);
        let read = passes::frontier(trap, &dependence, &trap.results, |axes| axes & !DATA == 0);
        let is_check = |value| match trap.scalar(value) {
            Scalar::Bool => true,
            scalar => scalar == Scalar::U32 && matches!(trap.op(value), Op::Select(..)),
        };
        if read.iter().all(|&(value, axes)| axes & DATA == 0 || is_check(value)) {
            return Ok(());
        }
        let uses = trap.use_counts();
        let is_read = |&k: &usize| axes[k] == DATA && uses[trap.parameters[k].index()] > 0;
        Err((0..axes.len()).filter(is_read).collect())
    }

    /// A source that is a point with a strength was meant to get proxies.
    fn warn_of_strength(&self) {
        let Parameter { name, layout, .. } = &self.parameters[1];
        let strength = field_paths(layout, name).into_iter().find(|(_, is_strength)| *is_strength);
        if let Some((path, _)) = strength.filter(|_| layout.positions().len() == 1) {
            log::warn!(
                "`{}` is not linear in `{path}` and all else that it reads of its source, so its \
                 tree interpolates only between targets, which is slower",
                self.kernel.name()
            );
        }
    }
}

/// For each scalar, the field that holds it as the user would write it, and whether that is a strength.
fn field_paths(layout: &Layout, root: &str) -> Vec<(String, bool)> {
    let whole =
        |layout: &Layout, path, is_strength| vec![(path, is_strength); layout.columns().len()];
    match layout {
        Layout::Struct(fields) if !layout.is_vector() => {
            let each = fields.iter().flat_map(|field| {
                let path = format!("{root}.{}", field.name);
                match field.role {
                    Role::Table => Vec::new(),
                    Role::Strength => whole(&field.layout, path, true),
                    _ => field_paths(&field.layout, &path),
                }
            });
            each.collect()
        }
        _ => whole(layout, root.to_owned(), false),
    }
}
