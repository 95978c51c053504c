//! Writes the statements by which a column finds and loads all its taps.

use std::collections::{BTreeMap, HashMap};

use super::Column;
use crate::cuda::writer::{Names, braced};
use crate::stencil::gpu::source::{Source, plus, tap_name};
use crate::stencil::lowered::{Tap, axes_of};
use crate::stencil::wall::Wall;

const AXES: [&str; 3] = ["z", "y", "x"];

/// The names that the template uses where the reads stand.
const TAKEN: &str = "sweep inputs uniform shape pitch z y x outcomes outcome checks largest index at k \
    update prepare change is_stepped image find_image is_free is_checked plane_of report_trap";

/// A field with more taps is read in a loop, since the time to compile grows as their square.
const MOST_UNROLLED: usize = 512;

/// What a column reads.
#[derive(Default)]
pub(super) struct Reads {
    pub(super) statements: Vec<String>,
    /// An expression for each tap, as the column's first cell sees it.
    pub(super) loaded: HashMap<Tap, String>,
    /// Whether they call `find_image`.
    pub(super) has_images: bool,
}

/// The coordinates at which a column reads along one axis, between one pair of walls.
struct Ruler {
    axis: usize,
    walls: [Wall; 2],
    name: String,
    /// In rising order, and without 0, since a column starts inside the grid.
    offsets: Vec<i32>,
}

/// Such as `x - 1`.
pub(super) fn beside(axis: usize, offset: i32) -> String {
    plus(AXES[axis], offset)
}

impl Reads {
    pub(super) fn of(column: Column, source: &mut Source) -> Self {
        let mut names = Names::avoiding(TAKEN.split_whitespace());
        let mut fields: BTreeMap<usize, Vec<Tap>> = BTreeMap::new();
        for tap in column.loads(source.lowered) {
            fields.entry(tap.field).or_default().push(tap);
        }
        let unrolled = fields.values().filter(|taps| taps.len() <= MOST_UNROLLED).flatten();
        let rulers = rulers(source, unrolled, &mut names);

        let mut reads = Self { has_images: !rulers.is_empty(), ..Self::default() };
        for Ruler { axis, walls, name, offsets } in &rulers {
            let places: Vec<_> = offsets.iter().map(|&offset| beside(*axis, offset)).collect();
            let image = source.image(*walls);
            reads.statements.extend([
                format!("Index {name}[] = {{{}}};", places.join(", ")),
                format!("if (!IS_INNER) find_{image}({name}, shape[{axis}]);"),
            ]);
        }
        for (field, taps) in fields {
            let (plane, ty) = (names.claim(&source.fields[field]), source.type_of(field));
            reads.statements.push(format!("const {ty}* {plane} = {};", source.pointer(field)));
            match taps.len() {
                ..=MOST_UNROLLED => reads.unrolled(source, &rulers, &taps, &plane, &mut names),
                _ => reads.in_a_loop(source, &taps, &plane, &mut names),
            }
        }
        reads
    }

    fn unrolled(
        &mut self,
        source: &Source,
        rulers: &[Ruler],
        taps: &[Tap],
        plane: &str,
        names: &mut Names,
    ) {
        for &tap in taps {
            let mapped = [0, 1, 2].map(|axis| {
                let walls = source.lowered.walls_of(tap.field, axis);
                let ruler =
                    rulers.iter().find(|ruler| (ruler.axis, ruler.walls) == (axis, walls))?;
                let place = ruler.offsets.binary_search(&tap.offset[axis]).ok()?;
                Some(format!("{}[{place}]", ruler.name))
            });
            let name = names.claim(&tap_name(source.lowered, &source.fields, &tap));
            let mut statements = Self::load(source, tap.field, plane, mapped, &name);
            let qualifier = if statements.len() == 1 { "const " } else { "" };
            statements[0].insert_str(0, &format!("{qualifier}{} ", source.type_of(tap.field)));
            self.statements.extend(statements);
            self.loaded.insert(tap, name);
        }
    }

    fn in_a_loop(&mut self, source: &mut Source, taps: &[Tap], plane: &str, names: &mut Names) {
        let (lowered, field, count) = (source.lowered, taps[0].field, taps.len());
        let [table, array] =
            ["offsets", "taps"].map(|what| names.claim(&format!("{plane}_{what}")));
        let offsets = taps.iter().map(|Tap { offset: [z, y, x], .. }| format!("{{{z}, {y}, {x}}}"));
        let offsets = braced(&offsets.collect::<Vec<_>>());
        let images = [0, 1, 2].map(|axis| {
            let image = source.image(lowered.walls_of(field, axis));
            format!("{image}({} + {table}[k][{axis}], shape[{axis}])", AXES[axis])
        });
        let mapped = [0, 1, 2].map(|axis| Some(format!("at[{axis}]")));
        let load = Self::load(source, field, plane, mapped, &format!("{array}[k]"));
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
    /// last. `mapped` has the image of each coordinate that is not the column's own.
    fn load(
        source: &Source,
        field: usize,
        plane: &str,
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
        let load = format!("{name} = {plane}[{}];", terms.join(" + "));
        [load].into_iter().chain(values.into_iter().rev()).collect()
    }
}

fn rulers<'a>(
    source: &Source,
    taps: impl Iterator<Item = &'a Tap>,
    names: &mut Names,
) -> Vec<Ruler> {
    let mut rulers: Vec<Ruler> = Vec::new();
    for tap in taps {
        for axis in (0..3).filter(|&axis| tap.offset[axis] != 0) {
            let walls = source.lowered.walls_of(tap.field, axis);
            let known = rulers.iter().position(|ruler| (ruler.axis, ruler.walls) == (axis, walls));
            let number = known.unwrap_or_else(|| {
                let name = names.claim(&format!("{}s", AXES[axis]));
                rulers.push(Ruler { axis, walls, name, offsets: Vec::new() });
                rulers.len() - 1
            });
            let offsets = &mut rulers[number].offsets;
            if let Err(place) = offsets.binary_search(&tap.offset[axis]) {
                offsets.insert(place, tap.offset[axis]);
            }
        }
    }
    rulers
}
