//! One pairwise call without its types: checks it, and sends it to a back end.

use std::sync::Arc;

use super::compiled::Compiled;
use super::lower::Passing;
use super::schedule::{Schedule, Shape};
use super::stages::Trap;
use super::{cpu, gpu, source};
use crate::argument::{Binding, Given};
use crate::cpu::Planes;
use crate::cuda::{self, Limits};
use crate::device::Backend;
use crate::ir::Constant;
use crate::ir::passes::FloatMode;
use crate::pace::{Pacer, Progress};
use crate::storage::Storage;
use crate::trace::Kernel;
use crate::{Error, ErrorKind, Result};

/// At most this many scalars travel with a launch. Wider values are put in device memory.
const MOST_SCALARS: usize = 128;

pub(crate) struct Call<'a> {
    pub(super) kernel: Kernel,
    pub(super) targets: &'a Storage,
    pub(super) sources: &'a Storage,
    arguments: Vec<Binding<'a>>,
    pub(super) skip_self: bool,
    pub(super) mode: FloatMode,
    pub(super) progress: Option<Progress<'a>>,
    /// A shape to use in place of the best one.
    pub(crate) shape: Option<Shape>,
}

/// What the stages read, in the order that `lower` gives them.
pub(super) struct Inputs<'a> {
    pub(super) buffers: Vec<&'a Storage>,
    pub(super) scalars: Vec<u64>,
}

impl<'a> Call<'a> {
    pub(super) fn new(
        kernel: Kernel,
        targets: &'a Storage,
        sources: &'a Storage,
        arguments: Vec<Binding<'a>>,
    ) -> Self {
        let mode = FloatMode::Fast;
        Self {
            kernel,
            targets,
            sources,
            arguments,
            skip_self: false,
            mode,
            progress: None,
            shape: None,
        }
    }

    pub(super) fn cuda_source(&self) -> Result<String> {
        let compiled = self.compile()?;
        source::write(&compiled, self.schedule(&compiled).shape, self.skip_self)
    }

    pub(super) fn sum(mut self) -> Result<Storage> {
        let compiled = self.compile()?;
        let (device, shape) = (self.targets.device(), self.targets.shape());
        let progress = self.progress.take();
        // With no pairs no stage may run: what was hoisted is work that Rust would not have done.
        if self.targets.len() == 0 || self.sources.len() <= usize::from(self.skip_self) {
            Pacer::new(0, 0, 0, progress).finish()?;
            return Storage::filled(device, shape, &compiled.output, &compiled.empty_sum());
        }
        let mut output = Storage::allocate(device, shape, compiled.output.bytes())?;
        let uploaded = self.upload_wide_values(&compiled)?;
        let inputs = self.inputs(&compiled, &uploaded);
        let trap = match device.backend() {
            Backend::Cpu => self.run_on_cpu(&compiled, &inputs, &mut output, progress)?,
            Backend::Cuda(gpu) => {
                let schedule = self.schedule(&compiled);
                let module = compiled.module(gpu, schedule.shape, self.skip_self)?;
                gpu::run(gpu, &module, &compiled.workload, &schedule, &inputs, &output, progress)?
            }
        };
        trap.map_or(Ok(output), |trap| Err(trap_error(&compiled, trap)))
    }

    /// Checks the call, and gives the stages of its kernel.
    pub(crate) fn compile(&self) -> Result<Arc<Compiled>> {
        let (name, targets, sources) = (self.kernel.name(), self.targets.len(), self.sources.len());
        self.check_device(self.sources, 1)?;
        if self.skip_self && targets != sources {
            let message = format!(
                "`skip_self` pairs each target of `{name}` with the source of the same index, but \
                 there are {targets} targets and {sources} sources"
            );
            return Err(Error::new(ErrorKind::Shape, message));
        }
        let mut room = MOST_SCALARS;
        let passing = self.arguments.iter().zip(2..).map(|(argument, position)| match argument.0 {
            Given::Value(ref scalars) if scalars.len() <= room => {
                room -= scalars.len();
                Ok(Passing::Scalars)
            }
            Given::Value(_) => Ok(Passing::Item),
            Given::Array(array) => self.check_single(array, position).map(|()| Passing::Item),
            Given::Table(table) => self.check_device(table, position).map(|()| Passing::Table),
        });
        Compiled::get(self.kernel, self.mode, passing.collect::<Result<_>>()?)
    }

    pub(crate) fn schedule(&self, compiled: &Compiled) -> Schedule {
        let sizes = (self.targets.len() as u64, self.sources.len() as u64);
        match self.shape {
            Some(shape) => Schedule::with_shape(shape, &compiled.workload, sizes, self.limits()),
            None => Schedule::choose(&compiled.workload, sizes, self.limits()),
        }
    }

    pub(crate) fn limits(&self) -> &Limits {
        match self.targets.device().backend() {
            Backend::Cpu => &Limits::H100,
            Backend::Cuda(gpu) => gpu.limits(),
        }
    }

    fn check_device(&self, array: &Storage, position: usize) -> Result<()> {
        let (expected, found) = (self.targets.device(), array.device());
        if expected == found {
            return Ok(());
        }
        let message = format!(
            "the targets of `{}` are on {}, but the array for `{}` is on another device, {}; \
             upload all the arrays of a call to one device",
            self.kernel.name(),
            expected.name(),
            self.kernel.parameters()[position].name,
            found.name(),
        );
        Err(Error::new(ErrorKind::DeviceMismatch, message))
    }

    fn check_single(&self, array: &Storage, position: usize) -> Result<()> {
        if array.shape().is_empty() {
            return self.check_device(array, position);
        }
        let message = format!(
            "`{}` of `{}` is the same for all pairs, so it takes a value or an array of rank 0, not \
             one of shape {:?}; put data for each item in the targets or the sources, or declare a \
             table as `&[T]`",
            self.kernel.parameters()[position].name,
            self.kernel.name(),
            array.shape(),
        );
        Err(Error::new(ErrorKind::Shape, message))
    }

    fn upload_wide_values(&self, compiled: &Compiled) -> Result<Vec<Storage>> {
        let each = self.arguments.iter().zip(&compiled.passing).zip(2..);
        let wide =
            each.filter_map(|((argument, passing), position)| match (&argument.0, passing) {
                (Given::Value(scalars), Passing::Item) => {
                    let layout = &self.kernel.parameters()[position].layout;
                    Some(Storage::from_scalars(self.targets.device(), layout, scalars))
                }
                _ => None,
            });
        wide.collect()
    }

    fn inputs<'b>(&'b self, compiled: &Compiled, uploaded: &'b [Storage]) -> Inputs<'b> {
        let mut inputs = Inputs { buffers: vec![self.targets, self.sources], scalars: Vec::new() };
        let (mut tables, mut uploaded) = (Vec::new(), uploaded.iter());
        for (argument, passing) in self.arguments.iter().zip(&compiled.passing) {
            match (&argument.0, passing) {
                (Given::Value(scalars), Passing::Scalars) => inputs.scalars.extend(scalars),
                (Given::Value(_), _) => inputs.buffers.extend(uploaded.next()),
                (Given::Array(array), _) => inputs.buffers.push(array),
                (Given::Table(table), _) => tables.push(*table),
            }
        }
        inputs.buffers.extend(tables);
        inputs
    }

    fn run_on_cpu(
        &self,
        compiled: &Compiled,
        inputs: &Inputs,
        output: &mut Storage,
        progress: Option<Progress>,
    ) -> Result<Option<Trap>> {
        if cuda::is_dumping() {
            cuda::dump(self.kernel.name(), &self.cuda_source()?);
        }
        let planes = inputs.buffers.iter().map(|buffer| Planes {
            bytes: buffer.host().unwrap_or_default(),
            len: buffer.len(),
            plane_stride: buffer.plane_stride(),
            item_stride: 1,
        });
        let uniform = &compiled.stages.uniform;
        let arguments = (uniform.parameters.iter().zip(&inputs.scalars))
            .map(|(&parameter, &bits)| Constant::from_bits(uniform.scalar(parameter), bits));
        let job = cpu::Job {
            targets: self.targets.len(),
            sources: self.sources.len(),
            skip_self: self.skip_self,
            arguments: &arguments.collect::<Vec<_>>(),
            buffers: &planes.collect::<Vec<_>>(),
            output_plane_stride: output.plane_stride(),
            output: output.host_mut().unwrap_or_default(),
        };
        compiled.programs()?.run(job, progress)
    }
}

fn trap_error(compiled: &Compiled, Trap { target, source, site }: Trap) -> Error {
    let Some(site) = compiled.stages.traps.get((site as usize).wrapping_sub(1)) else {
        return Error::internal(format!("a kernel reported the unknown trap {site}"));
    };
    let message = format!(
        "`{}` failed at {}:{}, first for target {target} and source {source}: {}",
        compiled.name, site.file, site.line, site.message
    );
    Error::new(ErrorKind::Trap, message)
}
