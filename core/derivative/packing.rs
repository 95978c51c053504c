//! A gradient is summed as only those floats that can be other than zero, and then laid out as the
//! element that it belongs to.

use crate::Result;
use crate::element::{Field, Layout, Role};
use crate::ir::passes::FloatMode;
use crate::ir::{Builder, Scalar, Value};
use crate::memo::memo;
use crate::trace::{Kernel, Parameter};
use crate::view::kernel_builder::{KernelBuilder, floats};
use crate::view::{Kind, Node};

/// Which scalars of an element are kept.
#[derive(Clone, Debug)]
pub(crate) struct Packing {
    /// That of the kept ones, of which there is at least one. They stay in the element's fields, since
    /// a tree holds each field to its tolerance.
    pub(crate) layout: Layout,
    pub(crate) element: Layout,
    /// For each of the element's scalars, its place among them.
    pub(crate) places: Vec<Option<usize>>,
}

impl Packing {
    /// Keeps the floats of an `element` for whose number `is_live` holds.
    pub(crate) fn new(element: &Layout, is_live: impl Fn(usize) -> bool) -> Self {
        let (columns, mut kept, mut parts) = (element.columns(), 0, Vec::new());
        let mut places = vec![None; columns.len()];
        for (name, scalar) in [("singles", Scalar::F32), ("doubles", Scalar::F64)] {
            let is_kept = |k: usize| columns[k].scalar == scalar && is_live(k);
            for k in (0..columns.len()).filter(|&k| is_kept(k)) {
                (places[k], kept) = (Some(kept), kept + 1);
            }
            let mut each = (0..columns.len()).map(is_kept);
            parts.extend(pruned(element, &mut each).map(|layout| (name, layout)));
        }
        let layout = match &parts[..] {
            [] => floats(Scalar::F32, 1),
            [(_, only)] => only.clone(),
            _ => Layout::tuple(parts),
        };
        Self { layout, element: element.clone(), places }
    }

    /// Keeps those of a `gradient` that are not plainly zero, and gives them.
    pub(crate) fn of(
        builder: &mut Builder,
        element: &Layout,
        gradient: &[Value],
    ) -> (Self, Vec<Value>) {
        let packing = Self::new(element, |k| !is_zero(builder, gradient[k]));
        let packed = packing.pack(builder, gradient);
        (packing, packed)
    }

    /// Those of a `gradient` that are kept.
    pub(crate) fn pack(&self, builder: &mut Builder, gradient: &[Value]) -> Vec<Value> {
        let mut packed = vec![builder.float(Scalar::F32, 0.0); self.layout.width()];
        for (place, &scalar) in self.places.iter().zip(gradient) {
            place.iter().for_each(|&place| packed[place] = scalar);
        }
        packed
    }

    /// Whether packed items are elements already.
    pub(crate) fn is_whole(&self) -> bool {
        self.places.len() == self.layout.width()
            && self.places.iter().zip(0..).all(|(&place, k)| place == Some(k))
    }

    /// The elements whose kept scalars lie in `items`, of this layout, from the scalar `first` on.
    /// An `Option` is `Some` where that of the `argument` is.
    pub(crate) fn unpacked<'a>(
        &self,
        (items, layout): (Node<'a>, &Layout),
        first: usize,
        argument: &Node<'a>,
    ) -> Result<Node<'a>> {
        let mut picks: Vec<_> = self.places.iter().map(|place| place.map(|k| first + k)).collect();
        let (options, mut parts) = (self.element.options(), vec![(items, layout.clone())]);
        if !options.is_empty() {
            options
                .iter()
                .for_each(|option| picks[option.start] = Some(layout.width() + option.start));
            parts.push((argument.clone(), self.element.clone()));
        }
        picked(parts, &self.element, picks)
    }
}

/// What is left of a `layout`, if anything. `is_kept` answers for each of its scalars in turn.
fn pruned(layout: &Layout, is_kept: &mut impl Iterator<Item = bool>) -> Option<Layout> {
    match layout {
        Layout::Scalar(_) | Layout::Enum(_) => is_kept.next()?.then(|| layout.clone()),
        Layout::Option(content) => is_kept.next().and_then(|_| pruned(content, is_kept)),
        Layout::Struct(fields) => {
            let kept =
                fields.iter().filter(|field| field.role != Role::Table).filter_map(|field| {
                    let role = if layout.is_vector() { Role::Component } else { Role::Plain };
                    Some(Field { name: field.name, layout: pruned(&field.layout, is_kept)?, role })
                });
            Some(kept.collect()).filter(|kept: &Vec<_>| !kept.is_empty()).map(Layout::Struct)
        }
        Layout::Array(item, len) => {
            let items: Vec<_> = (0..*len).filter_map(|_| pruned(item, is_kept)).collect();
            let first = items.first()?;
            Some(match items.iter().all(|item| item == first) {
                true => first.clone().repeated(items.len()),
                false => Layout::tuple(items.into_iter().map(|item| ("item", item))),
            })
        }
    }
}

pub(crate) fn is_zero(builder: &Builder, value: Value) -> bool {
    builder.function().number(value) == Some(0.0)
}

/// A view of elements, each scalar of which is zero, or is picked from those of all `parts` in a row.
pub(crate) fn picked<'a>(
    parts: Vec<(Node<'a>, Layout)>,
    element: &Layout,
    picks: Vec<Option<usize>>,
) -> Result<Node<'a>> {
    let (arguments, layouts): (Vec<_>, _) = parts.into_iter().unzip();
    let kernel = picking(layouts, element.clone(), picks)?;
    let shape = arguments[0].shape.clone();
    Ok(Node::new(&shape, Kind::Map { kernel, mode: FloatMode::Fast, arguments }))
}

/// A kernel of parts with these `layouts`, whose result has the scalars that `picks` number, or zeros.
pub(crate) fn picking(
    layouts: Vec<Layout>,
    element: Layout,
    picks: Vec<Option<usize>>,
) -> Result<Kernel> {
    let kernel = memo((layouts, element, picks), |(layouts, element, picks)| {
        let mut derived = KernelBuilder::default();
        let take =
            |layout: &Layout| derived.take(&Parameter::of_layout("part", layout.clone())).scalars;
        let all: Vec<_> = layouts.iter().flat_map(take).collect();
        let results = picks.iter().zip(element.columns()).map(|(pick, column)| match *pick {
            Some(pick) => all[pick],
            None => derived.builder.zero(column.scalar),
        });
        let results = results.collect();
        derived.finish("gradient", element.clone(), results, Vec::new())
    })?;
    Ok(*kernel)
}
