//! Reduces a wide result in time that grows in step with its width.
//!
//! Each pass over some columns would run the kernel's loops over wide items again. So what those give
//! for each pair goes to a table first, for a block of targets at a time, and the passes read that.

use std::iter::once;
use std::ops::Range;
use std::panic::Location;

use super::domain::Domain;
use super::op::Op;
use crate::element::Layout;
use crate::exec::Executor;
use crate::ir::passes::{self, FloatMode, Tabulated};
use crate::ir::{Binary, Cause, Function, Scalar};
use crate::loops::columns::{self, WIDTH, WideColumns};
use crate::memo::memo;
use crate::primitives::map::stored;
use crate::reduce::{Reducer, Request};
use crate::storage::Storage;
use crate::trace::{Kernel, Parameter};
use crate::view::kernel_builder::{KernelBuilder, open, parts_of};
use crate::view::{Item, Kind, Node};
use crate::{ErrorKind, Result};

/// The most memory that a table may take.
const TABLE_BYTES: usize = 64 << 20;

/// A block of targets is a whole number of warps.
const GRAIN: usize = crate::cuda::WARP;

/// The table must promise so many times fewer instructions, since its own traffic is not counted.
const LEAST_GAIN: f64 = 2.0;

impl Op<'_> {
    /// The result, by a pass for each few columns if it is wide.
    pub(super) fn run_in_passes(&self, request: &Request, exec: Executor) -> Result<Storage> {
        match self.by_table(request, TABLE_BYTES, exec) {
            Ok(Some(output)) => Ok(output),
            // Only the plain passes can name the pair.
            Err(error) if error.kind() != ErrorKind::Trap => Err(error),
            _ => self.passes(request, exec),
        }
    }

    fn passes(&self, request: &Request, exec: Executor) -> Result<Storage> {
        columns::in_passes(self.kernel, request, exec, |pass, exec| self.pass(pass, exec))
    }

    /// `None` where a table of at most so many `bytes` would not pay.
    fn by_table(&self, request: &Request, bytes: usize, exec: Executor) -> Result<Option<Storage>> {
        let [targets, sources] = [0, 1].map(|side| self.arguments[side].len());
        let is_dense = matches!(self.domain, Domain::All) && self.near.is_everywhere();
        if !is_dense || targets == 0 || sources == 0 || u32::try_from(targets).is_err() {
            return Ok(None);
        }
        let Some(wide) = WideColumns::of(self.kernel, &request.reducer) else { return Ok(None) };
        self.check()?;
        let key = (self.kernel, request.reducer.clone());
        let parted = memo(key, |(kernel, reducer)| Parted::new(*kernel, reducer, wide.range))?;
        let Some(parted) = parted else { return Ok(None) };
        let fitting = bytes / parted.loops.output().bytes() / sources / GRAIN * GRAIN;
        if fitting == 0 {
            return Ok(None);
        }
        let (blocks, shape) = (targets.div_ceil(fitting), &self.arguments[0].shape);
        let len = targets.div_ceil(blocks).next_multiple_of(GRAIN);
        let block = |number: usize| {
            let block = number * len..targets.min((number + 1) * len);
            self.block(parted, block, request, exec.part(number, blocks))
        };
        let mut output = block(0)?;
        if blocks > 1 {
            let whole = Storage::allocate(output.device(), shape, parted.output.bytes())?;
            let first = std::mem::replace(&mut output, whole);
            for (number, part) in once(Ok(first)).chain((1..blocks).map(block)).enumerate() {
                output.copy_items(number * len, &part?, &parted.output)?;
            }
        }
        output.set_shape(shape);
        Ok(Some(output))
    }

    /// The results of some targets.
    fn block(
        &self,
        parted: &Parted,
        targets: Range<usize>,
        request: &Request,
        exec: Executor,
    ) -> Result<Storage> {
        let (device, len) = (Node::device_of(&self.arguments)?, targets.len());
        let chosen = Vec::from_iter(targets.start as u32..targets.end as u32);
        let mut indices = Storage::allocate(&device, &[len], size_of::<u32>())?;
        indices.store(|place| chosen[place])?;

        // Neighbouring threads have neighbouring targets, as they write the table and as they read it.
        let own = self.arguments[0].clone().gather(
            Node::array(&indices),
            Scalar::U32,
            Location::caller(),
        );
        let shape = [&self.arguments[1].shape[..], &[len]].concat();
        let pairs = Node::new(&shape, Kind::Product(vec![self.arguments[1].clone(), own]));
        let arguments = once(pairs).chain(self.arguments[2..].iter().cloned()).collect();
        // What the rest demands of the entries is not known here, so they keep every rounding.
        let entries = Kind::Map { kernel: parted.loops, mode: FloatMode::Exact, arguments };
        let table = stored(Node::new(&shape, entries), exec.within(0.0..0.5))?;

        let mut op: Op = self.clone();
        for side in &mut op.arguments[..2] {
            let members = vec![side.clone(), Node::new(&[side.len()], Kind::Indices)];
            side.kind = Kind::Zip(members);
        }
        let bounds = Node::value(numbers(2), vec![targets.start as u64, len as u64]);
        op.arguments.extend([Node::new(&[], Kind::Table(&table)), bounds]);
        (op.kernel, op.domain) = (parted.rest, Domain::Targets(&chosen, &indices));
        op.passes(request, exec.within(0.5..1.0))
    }
}

/// A kernel in two parts.
struct Parted {
    /// `((source, target), later arguments) -> entry`.
    loops: Kernel,
    /// `((target, index), (source, index), later arguments, table, [first target, targets])`.
    rest: Kernel,
    /// That of the reduction.
    output: Layout,
}

impl Parted {
    /// `None` unless it gains enough, on these `columns` of the kernel's result.
    fn new(kernel: Kernel, reducer: &Reducer, columns: Range<usize>) -> Result<Option<Self>> {
        let (traced, parameters) = (kernel.trace()?, kernel.parameters());
        let (whole, owners) = open(&traced.function, &parameters);
        let whole = passes::clean(&whole);
        let axes: Vec<_> =
            owners.iter().map(|&owner| [1, 2].get(owner).copied().unwrap_or(0)).collect();
        let Some(Tabulated { loops, rest }) = passes::tabulate(&whole, &axes, 1 | 2) else {
            return Ok(None);
        };
        let of_passes = |function: &Function| {
            let usual = passes::without_rescues(function, &[Cause::Range]);
            let pass = passes::columns(&usual, columns.clone(), WIDTH).cost().instructions();
            pass * columns.len().div_ceil(WIDTH) as f64
        };
        if of_passes(&whole) < LEAST_GAIN * (loops.cost().instructions() + of_passes(&rest)) {
            return Ok(None);
        }
        let scalars =
            loops.results.iter().map(|&result| ("entry", Layout::Scalar(loops.scalar(result))));
        let entry = Layout::tuple(scalars);

        let mut derived = KernelBuilder::default();
        let [source, target] = take_pair(&mut derived, [&parameters[1], &parameters[0]]);
        let later = parameters[2..].iter().map(|parameter| derived.take(parameter));
        let items: Vec<_> = [target, source].into_iter().chain(later).collect();
        let results = derived.call(&loops, &items, &[], None);
        let loops = derived.finish(kernel.name(), entry.clone(), results, Vec::new())?;

        let (mut derived, index) =
            (KernelBuilder::default(), Parameter::of_layout("index", numbers(1)));
        let [[target, i], [source, j]] =
            [0, 1].map(|side| take_pair(&mut derived, [&parameters[side], &index]));
        let later = parameters[2..].iter().map(|parameter| derived.take(parameter));
        let items: Vec<_> = [target, source].into_iter().chain(later).collect();
        let table = Parameter { is_table: true, ..Parameter::of_layout("table", entry.clone()) };
        let table = derived.take(&table).tables[0].buffer;
        let block = derived.take(&Parameter::of_layout("block", numbers(2))).scalars;
        let builder = &mut derived.builder;
        let row = builder.binary(Binary::Mul, j.scalars[0], block[1]);
        let place = builder.binary(Binary::Sub, i.scalars[0], block[0]);
        let item = builder.binary(Binary::Add, row, place);
        let loads = entry.columns().into_iter().map(|column| {
            let offset = builder.index(column.offset);
            builder.load(column.scalar, table, offset, item)
        });
        let entries: Vec<_> = loads.collect();
        let results = derived.call(&rest, &items, &entries, None);
        let rest = derived.finish(kernel.name(), kernel.output(), results, traced.traps)?;

        let output = reducer.build(kernel.name(), &kernel.output(), FloatMode::Fast)?.output;
        Ok(Some(Self { loops, rest, output }))
    }
}

/// Adds a parameter that is a tuple of two, and gives each.
fn take_pair(derived: &mut KernelBuilder, members: [&Parameter; 2]) -> [Item; 2] {
    let mut first =
        derived.take(&Parameter::tuple(members[0].name, members.map(Clone::clone).into()));
    let (scalars, slices) = parts_of(members[0]);
    let second = Item {
        scalars: first.scalars.split_off(scalars.len()),
        tables: first.tables.split_off(slices as usize),
    };
    [first, second]
}

fn numbers(count: usize) -> Layout {
    Layout::Scalar(Scalar::U64).repeated(count)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Array, Device, pairwise};

    #[pairwise]
    fn blend(x: [f32; 400], y: [f32; 400], scale: f32) -> [f32; 400] {
        let dot: f32 = (0..400).map(|k| x[k] * y[k]).sum();
        y.map(|y| scale * dot * y)
    }

    #[test]
    fn blocks_of_targets_give_what_one_pass_does() {
        let item = |[i, j]: [usize; 2]| std::array::from_fn(|k| ((7 * i + j + k) % 3) as f32);
        let items = Device::cpu().from_fn([10, 7], item).unwrap();
        let call = || blend::over(&items, &items, 2.0).skip_self();
        let by_table =
            |bytes| call().call.op.by_table(&Reducer::Sum.into(), bytes, Executor::QUIET).unwrap();
        assert!(by_table(1000).is_none());
        let found = Array::<[f32; 400]>::from_storage(by_table(4 * 70 * GRAIN).unwrap());
        assert_eq!(found.shape(), [10, 7]);
        assert_eq!(found.to_vec().unwrap(), call().sum().unwrap().to_vec().unwrap());
    }
}
