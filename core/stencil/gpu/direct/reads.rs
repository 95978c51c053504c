//! Writes the statements by which a pencil finds and loads all its taps.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::{Pencil, masks};
use crate::cuda::writer::{Names, braced};
use crate::stencil::gpu::source::{Source, plus, tap_name};
use crate::stencil::lowered::{Tap, axes_of};
use crate::stencil::wall::Wall;

const AXES: [&str; 3] = ["z", "y", "x"];

/// The names that the template uses where the reads stand.
const TAKEN: &str = "sweep inputs uniform shape pitch z y x outcomes outcome checks largest index at k \
    update prepare change is_stepped image find_image is_free is_checked column_of report_trap is_done is_usual";

/// A field with more taps is read in a loop, since the time to compile grows as their square.
const MOST_UNROLLED: usize = 512;

/// What a pencil reads.
#[derive(Default)]
pub(super) struct Reads {
    pub(super) statements: Vec<String>,
    /// An expression for each tap, as the pencil's first cell sees it.
    pub(super) loaded: HashMap<Tap, String>,
    names: Names,
    rulers: Vec<Ruler>,
}

/// The coordinates at which a pencil reads along one axis, between one pair of walls.
struct Ruler {
    axis: usize,
    walls: [Wall; 2],
    name: String,
    /// Without 0, since a pencil starts inside the grid.
    offsets: BTreeSet<i32>,
}

/// Such as `x - 1`.
pub(super) fn beside(axis: usize, offset: i32) -> String {
    plus(AXES[axis], offset)
}

impl Reads {
    pub(super) fn of(pencil: Pencil, source: &mut Source) -> Self {
        let names = Names::avoiding(TAKEN.split_whitespace());
        let mut reads = Self { names, ..Self::default() };
        let mut fields: BTreeMap<usize, Vec<Tap>> = BTreeMap::new();
        for tap in pencil.loads(source.lowered) {
            fields.entry(tap.field).or_default().push(tap);
        }
        let unrolled = fields.values().filter(|taps| taps.len() <= MOST_UNROLLED).flatten();
        unrolled.for_each(|tap| reads.mark_on_rulers(source, tap));

        for Ruler { axis, walls, name, offsets } in &reads.rulers {
            let places: Vec<_> = offsets.iter().map(|&offset| beside(*axis, offset)).collect();
            let image = source.image(*walls);
            reads.statements.extend([
                format!("Index {name}[] = {{{}}};", places.join(", ")),
                format!("if (!IS_INNER) find_{image}({name}, shape[{axis}]);"),
            ]);
        }
        for (field, taps) in fields {
            let (column, ty) = (reads.names.claim(&source.fields[field]), source.type_of(field));
            reads.statements.push(format!("const {ty}* {column} = {};", source.pointer(field)));
            match taps.len() {
                ..=MOST_UNROLLED => reads.unrolled(source, &taps, &column),
                _ => reads.in_a_loop(source, &taps, &column),
            }
        }
        if pencil.cells == 1
            && let Some(usual) = masks::usual(source.lowered)
        {
            reads.assume_masks(source, usual);
        }
        reads
    }

    /// An inner pencil gives up unless its masks are `usual`. The compiler then drops the loads that those spare.
    fn assume_masks(&mut self, source: &Source, usual: u64) {
        self.statements.push("bool is_usual = true;".to_owned());
        for tap in source.lowered.taps.iter().filter(|tap| masks::is_mask(source.lowered, tap)) {
            let (mask, ty) = (&self.loaded[tap], source.type_of(tap.field));
            self.statements.push(format!("is_usual &= {mask} == {usual};"));
            self.loaded.insert(*tap, format!("IS_INNER ? {ty}({usual}) : {mask}"));
        }
        self.statements.push("if (IS_INNER && !is_usual) return 0;".to_owned());
    }

    /// Whether the statements call `find_image`.
    pub(super) fn has_images(&self) -> bool {
        !self.rulers.is_empty()
    }

    /// The number of the ruler by which a field is read along an axis.
    fn ruler(&self, axis: usize, walls: [Wall; 2]) -> Option<usize> {
        self.rulers.iter().position(|ruler| (ruler.axis, ruler.walls) == (axis, walls))
    }

    fn mark_on_rulers(&mut self, source: &Source, tap: &Tap) {
        for axis in (0..3).filter(|&axis| tap.offset[axis] != 0) {
            let walls = source.lowered.walls_of(tap.field, axis);
            let number = self.ruler(axis, walls).unwrap_or_else(|| {
                let name = self.names.claim(&format!("{}s", AXES[axis]));
                self.rulers.push(Ruler { axis, walls, name, offsets: BTreeSet::new() });
                self.rulers.len() - 1
            });
            self.rulers[number].offsets.insert(tap.offset[axis]);
        }
    }

    fn unrolled(&mut self, source: &Source, taps: &[Tap], column: &str) {
        for &tap in taps {
            let mapped = [0, 1, 2].map(|axis| {
                let walls = source.lowered.walls_of(tap.field, axis);
                let ruler = &self.rulers[self.ruler(axis, walls)?];
                let place = ruler.offsets.iter().position(|&offset| offset == tap.offset[axis])?;
                Some(format!("{}[{place}]", ruler.name))
            });
            let name = self.names.claim(&tap_name(source.lowered, &source.fields, &tap));
            let mut statements = Self::load(source, tap.field, column, mapped, &name);
            let qualifier = if statements.len() == 1 { "const " } else { "" };
            statements[0].insert_str(0, &format!("{qualifier}{} ", source.type_of(tap.field)));
            self.statements.extend(statements);
            self.loaded.insert(tap, name);
        }
    }

    fn in_a_loop(&mut self, source: &mut Source, taps: &[Tap], column: &str) {
        let (lowered, field, count) = (source.lowered, taps[0].field, taps.len());
        let [table, array] =
            ["offsets", "taps"].map(|what| self.names.claim(&format!("{column}_{what}")));
        let offsets = taps.iter().map(|Tap { offset: [z, y, x], .. }| format!("{{{z}, {y}, {x}}}"));
        let offsets = braced(&offsets.collect::<Vec<_>>());
        let images = [0, 1, 2].map(|axis| {
            let image = source.image(lowered.walls_of(field, axis));
            format!("{image}({} + {table}[k][{axis}], shape[{axis}])", AXES[axis])
        });
        let mapped = [0, 1, 2].map(|axis| Some(format!("at[{axis}]")));
        let load = Self::load(source, field, column, mapped, &format!("{array}[k]"));
        self.statements.extend([
            format!("static const i32 {table}[][3] = {};", offsets.replace('\n', "\n    ")),
            format!("{} {array}[{count}];", source.type_of(field)),
            "#pragma unroll 4".to_owned(),
            format!("for (int k = 0; k < {count}; ++k) {{"),
            format!("    const Index at[3] = {{{}}};", images.join(", ")),
        ]);
        self.statements.extend(load.iter().map(|statement| format!("    {statement}")));
        self.statements.push("}".to_owned());
        self.loaded.extend(taps.iter().enumerate().map(|(k, &tap)| (tap, format!("{array}[{k}]"))));
    }

    /// The statements that set `name` to a tap: a load, and then the walls' values, the first axis
    /// last. `mapped` has the image of each coordinate that is not the pencil's own.
    fn load(
        source: &Source,
        field: usize,
        column: &str,
        mapped: [Option<String>; 3],
        name: &str,
    ) -> Vec<String> {
        let (mut terms, mut values) = (Vec::new(), Vec::new());
        for &axis in axes_of(source.lowered.rank) {
            let mut at = AXES[axis].to_owned();
            if let Some(image) = &mapped[axis] {
                at.clone_from(image);
                let outside = source.lowered.fields[field].outside[axis];
                for (side, uniform) in outside.into_iter().enumerate() {
                    let Some(uniform) = uniform else { continue };
                    let value = &source.uniforms[uniform];
                    values.push(format!("if ({image} == -{}) {name} = {value};", side + 1));
                    // Any cell will do in place of the value.
                    at = format!("max({image}, Index(0))");
                }
            }
            terms.push(if axis == 2 { at } else { format!("{at} * pitch[{axis}]") });
        }
        let load = format!("{name} = {column}[{}];", terms.join(" + "));
        [load].into_iter().chain(values.into_iter().rev()).collect()
    }
}
