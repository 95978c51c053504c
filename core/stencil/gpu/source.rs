//! Writes what every schedule's CUDA starts with, by `templates/stencil/`.

use serde::Serialize;
use tera::{Context, context};

use crate::Result;
use crate::cuda::template;
use crate::cuda::writer::{Helper, Names, Struct, Writer, type_name};
use crate::element::Column;
use crate::ir::{Function, TrapSite, passes};
use crate::stencil::job::{CHECK_EVERY, Watch};
use crate::stencil::lowered::{Lowered, Tap, axes_of};
use crate::stencil::wall::Wall;

/// The names in scope in the functions that are written from IR.
const TAKEN: &[&str] = &["inputs", "uniform", "step", "z", "y", "x", "before", "after"];

/// A [`Watch`] without its data.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "UPPERCASE")]
pub(super) enum Watching {
    Nothing,
    Change,
    Cells,
}

impl From<&Watch<'_>> for Watching {
    fn from(watch: &Watch) -> Self {
        match watch {
            Watch::Nothing => Self::Nothing,
            Watch::Change { .. } => Self::Change,
            Watch::Cells { .. } => Self::Cells,
        }
    }
}

/// The shared part of a translation unit, and the names by which a schedule uses it.
pub(super) struct Source<'a> {
    pub(super) lowered: &'a Lowered,
    pub(super) watching: Watching,
    /// An identifier for each field, for the members of structs. Those of a stepped grid are also
    /// the members of `Item`.
    pub(super) fields: Vec<String>,
    /// The members of `Item`.
    pub(super) item: Vec<String>,
    /// An expression for each uniform, where a `Uniform` called `uniform` is in scope.
    pub(super) uniforms: Vec<String>,
    /// Whether the schedule applies a wall.
    has_images: bool,
    writer: Writer,
    /// The placeholders of the template, which documents them.
    params: Context,
}

impl<'a> Source<'a> {
    pub(super) fn new(lowered: &'a Lowered, watching: Watching) -> Self {
        let prepare = &lowered.prepare;
        let scalars = &prepare.parameters[..prepare.parameters.len() - 1];
        let (mut writer, inputs, arguments) =
            Writer::for_inputs(&lowered.buffer_names, prepare, scalars, TAKEN);
        let uniform = Struct::of(prepare, &prepare.results);
        let arguments = [arguments, vec!["step".to_owned()]].concat();
        let params = context! {
            inputs, watching,
            sweep => &super::Sweep::members(),
            name => &Names::spell(lowered.kernel.name()),
            uniform => &uniform.declarations(""),
            prepare => &writer.body(&passes::branch(prepare), &arguments).returning(),
            can_trap => &!lowered.traps.is_empty(),
            site_bits => &TrapSite::BITS,
            change_type => &type_name(lowered.change.scalar(lowered.change.results[0])),
            check_every => &CHECK_EVERY,
        };
        let (uniforms, (fields, item)) = (uniform.members_of("uniform"), Default::default());
        let mut source =
            Self { lowered, watching, fields, item, uniforms, has_images: false, writer, params };
        source.turn_to(lowered);
        source
    }

    /// Writes the update of a stencil that has the same inputs and uniforms, as the stages of a chain do.
    pub(super) fn turn_to(&mut self, lowered: &'a Lowered) {
        let (Self { writer, watching, uniforms, .. }, Lowered { update, outputs, .. }) =
            (&mut *self, lowered);
        let mut names = Names::avoiding(["image"]);
        let fields: Vec<_> = lowered.fields.iter().map(|field| names.claim(&field.name)).collect();
        let item = match lowered.is_stepping {
            true => fields[..outputs.len()].to_vec(),
            false => lowered.names.iter().map(|name| names.claim(name)).collect(),
        };

        let mut names = Names::avoiding(TAKEN.iter().copied());
        let taps: Vec<_> =
            lowered.taps.iter().map(|tap| names.claim(&tap_name(lowered, &fields, tap))).collect();
        let declare = |(tap, name): (&Tap, _)| {
            format!(",\n    {} {name}", type_name(lowered.fields[tap.field].column.scalar))
        };
        let mut parameters = [&uniforms[..], &["z", "y", "x"].map(str::to_owned), &taps].concat();
        let mut declared: String = lowered.taps.iter().zip(&taps).map(declare).collect();
        for &lookup in &update.parameters[parameters.len()..] {
            let name = parameters.push_mut(names.claim("looked_up"));
            declared += &format!(",\n    {} {name}", type_name(update.scalar(lookup)));
        }

        let change = (*watching == Watching::Change).then(|| {
            let members = |of| item.iter().map(move |member| format!("{of}.{member}"));
            let both: Vec<_> = members("before").chain(members("after")).collect();
            let body = writer.body(&lowered.change, &both);
            format!("{}return {};", body.statements, body.results[0])
        });
        let mut records = Vec::new();
        if *watching == Watching::Cells {
            writer.require(Helper::Store);
            records.extend(outputs.iter().zip(&item).map(|(column, member)| {
                format!("store(sweep.record, {}, index, item.{member});", column.offset)
            }));
        }
        let member = |(column, name): (&Column, _)| format!("{} {name};", type_name(column.scalar));
        let own = context! {
            change, records,
            item => &outputs.iter().zip(&item).map(member).collect::<Vec<_>>(),
            update => &writer.body(&passes::branch(update), &parameters).returning(),
            taps => &declared,
        };
        self.params.extend(own);
        (self.lowered, self.fields, self.item) = (lowered, fields, item);
    }

    /// The types and the function of that update.
    pub(super) fn update_of_cell(&self) -> Result<String> {
        template::render(template::text!("stencil/update.cu"), &self.params)
    }

    /// A device function of this `name`, for one of a chain's lookups.
    pub(super) fn lookup(&mut self, name: &str, function: &Function) -> String {
        let ty = type_name(function.scalar(function.results[0]));
        let signature = format!(
            "{ty} {name}(const Inputs& inputs, const Uniform& uniform, u64 z, u64 y, u64 x)"
        );
        let body = self
            .writer
            .body(function, &[&self.uniforms[..], &["z", "y", "x"].map(str::to_owned)].concat());
        template::function(&signature, &format!("{}return {};", body.statements, body.results[0]))
    }

    /// What comes before any update.
    pub(super) fn start(mut self) -> Result<String> {
        self.params.insert("prelude", &self.writer.prelude());
        template::render(template::text!("stencil/inputs.cu"), &self.params)
    }

    /// The C++ type of a field's scalars.
    pub(super) fn type_of(&self, field: usize) -> String {
        type_name(self.lowered.fields[field].column.scalar)
    }

    /// A pointer to the first cell of a field, where `inputs` is in scope.
    pub(super) fn pointer(&self, field: usize) -> String {
        let (ty, field) = (self.type_of(field), &self.lowered.fields[field]);
        let buffer = self.writer.buffer(field.buffer);
        format!("column_of<const {ty}>({buffer}, {})", field.column.offset)
    }

    /// The same for a column of the output.
    pub(super) fn output_pointer(&self, output: usize) -> String {
        let column = self.lowered.outputs[output];
        format!("column_of<{}>(inputs.output, {})", type_name(column.scalar), column.offset)
    }

    /// A call that gives a cell's `Outcome`, where `inputs` and `uniform` are in scope.
    /// A long one has a line for each tap.
    pub(super) fn update(&self, [z, y, x]: [&str; 3], tap: impl FnMut(&Tap) -> String) -> String {
        let mut taps: Vec<_> = self.lowered.taps.iter().map(tap).collect();
        // Those of a chain's stage.
        let lookups = self.lowered.update.parameters.len() - self.uniforms.len() - 3 - taps.len();
        taps.extend((0..lookups).map(|number| format!("looked_up_{number}[h].at[k]")));
        let gap = if taps.iter().map(String::len).sum::<usize>() > 64 { '\n' } else { ' ' };
        let taps: String = taps.iter().map(|tap| format!(",{gap}{tap}")).collect();
        format!("update(inputs, uniform, {z}, {y}, {x}{taps})")
    }

    /// The function that takes a coordinate and an extent to the cell that it stands for.
    pub(super) fn image(&mut self, walls: [Wall; 2]) -> String {
        self.has_images = true;
        let [low, high] = walls.map(|wall| match wall {
            Wall::Periodic => "PERIODIC",
            Wall::Clamp | Wall::Fixed => "CLAMP",
            Wall::MirrorAtFace => "MIRROR_AT_FACE",
            Wall::MirrorAtCell => "MIRROR_AT_CELL",
            Wall::Value => "VALUE",
        });
        format!("image<{low}, {high}>")
    }

    /// Asks for a helper of the prelude.
    pub(super) fn require(&mut self, helper: Helper) {
        self.writer.require(helper);
    }

    /// The whole translation unit: the shared part, then a schedule's template with these `params`.
    pub(super) fn finish(self, schedule: &str, mut params: Context) -> Result<String> {
        let (can_trap, checks) =
            (!self.lowered.traps.is_empty(), self.watching == Watching::Change);
        let shared = template::join![
            "stencil/update.cu",
        "stencil/change.cu",
            "stencil/image.cu" if self.has_images,
            "stencil/traps.cu" if can_trap,
            "stencil/until.cu" if checks,
            "stencil/record.cu" if self.watching == Watching::Cells,
        ];
        let has_ended = [can_trap.then_some("has_trapped"), checks.then_some("has_stopped")];
        params.insert("has_ended", &has_ended.into_iter().flatten().collect::<Vec<_>>());
        params.insert("entry", &format!("{}_sweep", Names::spell(self.lowered.kernel.name())));
        let shared = template::render(&shared, &self.params)?;
        Ok(format!("{}\n{shared}\n{}", self.start()?, template::render(schedule, &params)?))
    }
}

/// Such as `u_m1_0` for `u[[-1, 0]]`.
pub(super) fn tap_name(lowered: &Lowered, fields: &[String], tap: &Tap) -> String {
    let along = |&axis: &usize| match tap.offset[axis] {
        0 => "_0".to_owned(),
        offset @ ..0 => format!("_m{}", offset.unsigned_abs()),
        offset => format!("_p{offset}"),
    };
    format!("{}{}", fields[tap.field], axes_of(lowered.rank).iter().map(along).collect::<String>())
}

/// Such as `x - 1`.
pub(super) fn plus(variable: &str, offset: i32) -> String {
    match offset {
        0 => variable.to_owned(),
        ..0 => format!("{variable} - {}", offset.unsigned_abs()),
        _ => format!("{variable} + {offset}"),
    }
}
