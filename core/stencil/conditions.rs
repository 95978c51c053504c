//! Works out each window's boundary conditions, from what `boundary` and `boundary_of` were given.

use std::any::{TypeId, type_name};

use super::boundary::{self, Boundaries, Boundary};
use super::ghost::Rule;
use super::op::Op;
use crate::element::{Layout, scalars};
use crate::ir::{Constant, Scalar};
use crate::memo::memo;
use crate::trace::{Kernel, Parameter};
use crate::{Element, Error, ErrorKind, Result};

/// The low and the high side of each axis. A value is its scalars.
pub(super) type Sides = Vec<[Boundary<Vec<u64>>; 2]>;

/// Boundaries without their type.
#[derive(Clone, Debug)]
pub(super) struct Given {
    sides: Sides,
    /// The type of the values, as [`Cells`](super::op::Cells) has it, and its name.
    item: Option<TypeId>,
    type_name: &'static str,
}

/// What lies past the grid in one call.
#[derive(Debug)]
pub(super) struct Conditions {
    /// They say which cells are fixed, and which axes the schedules wrap around.
    pub(super) grid: Sides,
    /// For each argument that is a window, with values of its own type.
    pub(super) windows: Vec<Option<Sides>>,
}

impl Given {
    pub(super) fn new<T: Element>(boundary: impl Boundaries<T>, rank: usize) -> Self {
        let sides = each_side(&boundary.listed(rank), |side| side.map(|value| scalars(&value)));
        Self { sides, item: Some(TypeId::of::<T>()), type_name: type_name::<T>() }
    }

    /// For an argument that has lost its type too.
    pub(super) fn untyped(sides: Sides) -> Self {
        Self { sides, item: None, type_name: "" }
    }

    /// For an argument whose items are of this type.
    pub(super) fn of_item(sides: Sides, item: Option<TypeId>) -> Self {
        Self { item, ..Self::untyped(sides) }
    }

    /// The name of the first side that serves only one window.
    fn exclusive_name(&self) -> Option<&'static str> {
        self.sides.as_flattened().iter().find_map(Boundary::exclusive_name)
    }

    /// The name of the first side that holds a cell, or a function of one.
    fn typed_name(&self) -> Option<&'static str> {
        let sides = self.sides.as_flattened().iter();
        sides.filter(|side| side.rule() != Some(Rule::Odd)).find_map(Boundary::exclusive_name)
    }

    /// The sides for a window of numbers with this `layout`, if the values have the type that Rust
    /// gives to a bare literal of that kind, and are within the window's range.
    fn as_literals(&self, layout: &Layout) -> Option<Sides> {
        let &Layout::Scalar(scalar) = layout else { return None };
        let convert = |bits: u64| match self.item? {
            item if item == TypeId::of::<f64>() && scalar == Scalar::F32 => {
                let (wide, narrow) = (f64::from_bits(bits), f64::from_bits(bits) as f32);
                (wide.is_finite() == narrow.is_finite()).then(|| scalars(&narrow))
            }
            item if item == TypeId::of::<i32>() && scalar.is_integer() => {
                let (number, (least, most)) = (i128::from(bits as i32), scalar.range());
                let fits = (least..=most).contains(&number);
                fits.then(|| vec![Constant::integer(scalar, number).bits()])
            }
            _ => None,
        };
        let mut sides = self.sides.clone();
        for side in sides.as_flattened_mut() {
            match side {
                Boundary::Value(value)
                | Boundary::ValueAtFace(value)
                | Boundary::GradientAtFace(value) => *value = convert(value[0])?,
                Boundary::Ghost(_) => return None,
                _ => {}
            }
        }
        Some(sides)
    }
}

pub(super) fn each_side<T: Clone, U>(
    sides: &[[Boundary<T>; 2]],
    change: impl Fn(Boundary<T>) -> Boundary<U>,
) -> Vec<[Boundary<U>; 2]> {
    sides.iter().map(|both| both.clone().map(&change)).collect()
}

impl Op<'_> {
    /// `stepped` is the position of the grid that is stepped, or that would be, and `shorter` those of
    /// the windows that end before the grid does.
    pub(super) fn conditions(
        &self,
        parameters: &[Parameter],
        stepped: Option<usize>,
        shorter: &[usize],
        rank: usize,
    ) -> Result<Conditions> {
        let mut windows = vec![None; parameters.len()];
        for (position, given) in &self.own_boundaries {
            let sides = self.own_sides(parameters, *position, given)?;
            boundary::check(&sides, rank)?;
            windows[*position] = Some(sides);
        }
        let own_of_stepped = stepped.and_then(|k| windows[k].clone());
        let is_left = |&k: &usize| parameters[k].window_rank.is_some() && windows[k].is_none();
        let left: Vec<_> = (0..parameters.len()).filter(is_left).collect();
        if let Some(shared) = &self.boundary {
            boundary::check(&shared.sides, rank)?;
            let taker = self.taker(parameters, stepped, &left, shorter, shared)?;
            for &k in &left {
                windows[k] = Some(each_side(&shared.sides, |side| match side {
                    side if taker == Some(k) => side,
                    Boundary::Value(_) => Boundary::Clamp,
                    side => side.without_rule(),
                }));
            }
        }
        let grid = own_of_stepped.or_else(|| match &self.boundary {
            Some(shared) => Some(shared.sides.clone()),
            None => windows.iter().flatten().next().cloned(),
        });
        let Some(grid) = grid.filter(|_| left.is_empty() || self.boundary.is_some()) else {
            return Err(invalid(format!(
                "{} has no boundary for `{}`, and there is no default; say what lies past the grid, \
                 as in `.boundary(Boundary::Clamp)`",
                self.kernel, parameters[left[0]].name,
            )));
        };
        for (window, Parameter { name, .. }) in windows.iter().zip(parameters) {
            let mut both = window.iter().flatten().flatten().zip(grid.as_flattened());
            if both.any(|(own, grid)| matches!(own, Boundary::Fixed(_)) && own != grid) {
                return Err(invalid(format!(
                    "`Fixed` keeps cells of the whole grid, so `{name}` of {} cannot have it by \
                     itself; give it to `boundary`, and to any `boundary_of` of the grid that is stepped",
                    self.kernel,
                )));
            }
        }
        Ok(Conditions { grid, windows })
    }

    /// What `boundary_of` gives the argument at this `position`.
    fn own_sides(&self, parameters: &[Parameter], position: usize, given: &Given) -> Result<Sides> {
        let window = parameters.get(position).filter(|parameter| parameter.window_rank.is_some());
        let Some(Parameter { name, layout, .. }) = window else {
            return Err(invalid(format!(
                "`boundary_of` was given the position {position}, but that argument of {} is no \
                 window; they are counted from 0",
                self.kernel,
            )));
        };
        let Some(wall) = given.typed_name().filter(|_| given.item != self.arguments[position].item)
        else {
            return Ok(given.sides.clone());
        };
        given.as_literals(layout).ok_or_else(|| {
            invalid(format!(
                "the `{wall}` for `{name}` of {} is a `{}`, which that window cannot hold; name its \
                 type, as in `.boundary_of::<T>({position}, ..)`",
                self.kernel, given.type_name,
            ))
        })
    }

    /// Which of the `windows` gets the values and the rules of the `shared` boundary.
    fn taker(
        &self,
        parameters: &[Parameter],
        stepped: Option<usize>,
        windows: &[usize],
        shorter: &[usize],
        shared: &Given,
    ) -> Result<Option<usize>> {
        let can_take = |&k: &usize| self.arguments[k].item == shared.item;
        let Some(wall) = shared.exclusive_name() else { return Ok(None) };
        if let [only] = windows
            && can_take(only)
        {
            return Ok(Some(*only));
        }
        let example = if shared.typed_name() == Some(wall) { "(..)" } else { "" };
        // A shorter window sees its boundary from the grid's last cell, even at no offset.
        let mut readers = read_off_centre(self.kernel)?.to_vec();
        readers.extend(shorter.iter().filter(|k| !readers.contains(k)).collect::<Vec<_>>());
        readers.retain(|k| windows.contains(k));
        if let Some(stepped) = stepped.filter(|k| readers.contains(k)) {
            readers = vec![stepped];
        }
        let takers: Vec<_> = readers.iter().copied().filter(can_take).collect();
        let name = |k: usize| parameters[k].name;
        match (&takers[..], readers.first()) {
            (&[taker], _) => Ok(Some(taker)),
            ([], None) => Ok(None),
            ([], Some(&reader)) => Err(invalid(format!(
                "the `{wall}` of `boundary` is a `{}`, so it cannot serve `{}` of {}; give each \
                 window its value by position, as in `.boundary_of({reader}, Boundary::{wall}{example})`",
                shared.type_name,
                name(reader),
                self.kernel,
            ))),
            (&[first, second, ..], _) => Err(invalid(format!(
                "both `{}` and `{}` of {} could take the `{wall}`, and neither is stepped; say which \
                 does, as in `.boundary(Boundary::Clamp).boundary_of({first}, Boundary::{wall}{example})`",
                name(first),
                name(second),
                self.kernel,
            ))),
        }
    }
}

/// The positions of the windows that are read beside the cell itself.
fn read_off_centre(kernel: Kernel) -> Result<&'static Vec<usize>> {
    memo(kernel, |kernel| {
        let reads = kernel.trace()?.neighbours.into_iter();
        let reads = reads.filter(|read| read.offset.iter().any(|&along| along != 0));
        let mut windows: Vec<_> = reads.map(|read| read.window).collect();
        windows.sort_unstable();
        windows.dedup();
        Ok(windows)
    })
}

fn invalid(message: String) -> Error {
    Error::new(ErrorKind::InvalidArgument, message)
}
