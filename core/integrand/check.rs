//! What a call must satisfy before anything runs.

use super::method::{Method, Scheme};
use super::op::Op;
use super::rules::{self, Settings};
use super::{Rule, estimate};
use crate::ir::Scalar;
use crate::view::Inputs;
use crate::{Device, Error, ErrorKind, Result};

/// The most breakpoints that an integral may have of its own. Sorting them takes code that grows as their square.
const MOST_PLACES: usize = 32;

/// The failure of a call with a bad setting, whose message is as for `format!`.
macro_rules! invalid {
    ($($message:tt)*) => { Err(Error::new(ErrorKind::InvalidArgument, format!($($message)*))) };
}

impl Op<'_> {
    pub(super) fn settings(&self) -> Result<Settings> {
        let (name, axes) = (self.kernel.name(), self.kernel.parameters()[0].layout.columns());
        let Some(float) = axes.first().map(|axis| axis.scalar) else {
            let message = format!("the variable of `{name}` has no axes; give it at least one");
            return Err(Error::new(ErrorKind::Unsupported, message));
        };
        self.check_values()?;
        self.check_rule(axes.len())?;
        self.check_hints(axes.len())?;
        if self.choices.max_evaluations == Some(0) {
            return invalid!("`max_evaluations` of `{name}` must be at least 1");
        }
        Ok(Settings {
            rule: self.choices.rule,
            float,
            rank: axes.len(),
            breakpoints: self.sorted_breakpoints(axes.len())?,
            shaping: self.shaping,
            seed: self.choices.seed,
            max_evaluations: self.choices.max_evaluations,
        })
    }

    /// The `rel_tol` that was given, or the one for an `f32` in the variable or in the value.
    pub(super) fn own_rel_tol(&self, float: Scalar) -> Option<f64> {
        let floats = self.kernel.output().columns().into_iter().map(|column| column.scalar);
        self.choices
            .rel_tol
            .or(floats.chain([float]).any(|float| float == Scalar::F32).then_some(1e-4))
    }

    /// The relative and the absolute one.
    pub(super) fn tolerances(&self, float: Scalar) -> Result<[f64; 2]> {
        let relative = self.own_rel_tol(float).unwrap_or(1e-8);
        for (setting, tolerance) in [("rel_tol", relative), ("abs_tol", self.choices.abs_tol)] {
            if tolerance.is_nan() || tolerance < 0.0 {
                let name = self.kernel.name();
                return invalid!("`{setting}` of `{name}` must be 0 or more, not {tolerance}");
            }
        }
        Ok([relative, self.choices.abs_tol])
    }

    /// The shape of the arguments that have any axes.
    pub(super) fn shape(&self) -> Result<Vec<usize>> {
        let all = self.arguments.iter().chain(self.hints.named().map(|(_, node)| node));
        let shapes = all.map(|argument| &argument.shape).enumerate();
        let mut shapes = shapes.filter(|(_, shape)| !shape.is_empty());
        let Some((leader, shape)) = shapes.next() else { return Ok(Vec::new()) };
        let Some((odd, odd_shape)) = shapes.find(|&(_, other)| other != shape) else {
            return Ok(shape.clone());
        };
        let [odd, leader] = [odd, leader].map(|position| match position {
            0 => "the lower limit".to_owned(),
            1 => "the upper limit".to_owned(),
            _ if let Some(later) = position.checked_sub(self.arguments.len()) => {
                format!("`{}`", self.hints.named().nth(later).map_or("", |(method, _)| method))
            }
            _ => format!("`{}`", self.kernel.parameters()[position - 1].name),
        });
        let message = format!(
            "{odd} of `{}` has the shape {odd_shape:?}, but {leader} has {shape:?}; give each \
             argument the same shape, or make it a value or an array of rank 0",
            self.kernel.name(),
        );
        Err(Error::new(ErrorKind::Shape, message))
    }

    /// Only floats can be weighed and added.
    fn check_values(&self) -> Result<()> {
        let output = estimate::value_of(self.kernel);
        // An `Option` has a `bool` among its scalars, and an enum an integer.
        if output.bytes() > 0 && output.columns().iter().all(|column| column.scalar.is_float()) {
            return Ok(());
        }
        let message = format!(
            "`{}` must return floats to be integrated: one, or a `Complex`, a vector, an array, a \
             tuple or a struct of them; convert any other number with `as`",
            self.kernel.name(),
        );
        Err(Error::new(ErrorKind::Unsupported, message))
    }

    fn check_rule(&self, rank: usize) -> Result<()> {
        use Rule::*;
        let name = self.kernel.name();
        match self.choices.rule {
            Some(rule @ (GaussKronrod | Romberg | TanhSinh)) if rank > 1 => invalid!(
                "`Rule::{rule:?}` is for one axis, but `{name}` has {rank}; use `Rule::Cubature` \
                 or `Rule::QuasiMonteCarlo`"
            ),
            Some(rule @ (Midpoint(0) | Trapezoid(0) | Simpson(0) | GaussLegendre(0))) => {
                invalid!("`Rule::{rule:?}` has no points for `{name}`; ask for more")
            }
            _ => Ok(()),
        }
    }

    fn check_hints(&self, rank: usize) -> Result<()> {
        let (Some((method, _)), name) = (self.hints.named().next(), self.kernel.name()) else {
            return Ok(());
        };
        let places: usize = self.hints.breakpoints.iter().map(|each| each.1).sum();
        match self.choices.rule {
            _ if rank > 1 => invalid!(
                "`{method}` is for one axis, but `{name}` has {rank}; integrate the others by `quad`"
            ),
            Some(rule) if ![Rule::GaussKronrod, Rule::Cubature].contains(&rule) => {
                invalid!(
                    "`Rule::{rule:?}` takes no `{method}`; use `Rule::GaussKronrod` for `{name}`"
                )
            }
            _ if places > MOST_PLACES => invalid!(
                "`breakpoints_each` takes at most {MOST_PLACES} places for an integral of `{name}`, not \
                 {places}; make each part an integral of a batch"
            ),
            _ => Ok(()),
        }
    }

    /// Those that can lie inside a range, each once.
    fn sorted_breakpoints(&self, rank: usize) -> Result<Vec<f64>> {
        let name = self.kernel.name();
        match self.choices.rule {
            _ if self.choices.breakpoints.is_empty() => Ok(Vec::new()),
            _ if rank > 1 => invalid!(
                "`breakpoints` are for one axis, but `{name}` has {rank}; integrate each part of \
                 the box by itself"
            ),
            Some(rule) if ![Rule::GaussKronrod, Rule::Cubature].contains(&rule) => {
                invalid!(
                    "`Rule::{rule:?}` takes no `breakpoints`; use `Rule::GaussKronrod` for `{name}`, \
                 or integrate each part by itself"
                )
            }
            _ if self.choices.breakpoints.iter().any(|place| place.is_nan()) => {
                invalid!("one of the `breakpoints` of `{name}` is NaN; remove it")
            }
            _ => {
                let mut places = self.choices.breakpoints.clone();
                places.retain(|place| place.is_finite());
                places.sort_by(f64::total_cmp);
                places.dedup();
                Ok(places)
            }
        }
    }
}

/// The regions that breakpoints cut an integral into must fit on every device.
pub(super) fn check_room(method: &Method, settings: Settings) -> Result<()> {
    let (Scheme::Regions(regions), [_, ..]) = (&method.scheme, &settings.breakpoints[..]) else {
        return Ok(());
    };
    // The first regions are evaluated whatever the cap is, so they are counted without it.
    let uncapped = Settings { max_evaluations: None, ..settings };
    let least = *rules::bind(&uncapped, &mut Inputs::new(Device::cpu()))?.evaluations.start();
    let (first, room) = (least / regions.points.max(1), regions.room());
    if first <= room as u64 {
        return Ok(());
    }
    invalid!(
        "an integral of `{}` would start with {first} regions, but has room for {room}; give \
         fewer `breakpoints`, or make each part an integral of a batch",
        method.kernel.name(),
    )
}
