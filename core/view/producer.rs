//! A call that could be computed inside the kernels that read its result, and whether that pays.

use std::hash::{Hash, Hasher};

use super::{Held, Inputs, Kind, Node};
use crate::Device;
use crate::element::Layout;
use crate::ir::passes::{FloatMode, WIDE};
use crate::ir::{Constant, Function, Op};
use crate::storage::ArrayId;

/// The most 8-byte words that fused calls may add to a launch, whose arguments may take 512.
const MOST_WORDS: usize = 192;

/// The most instructions of a result of rank 0, which each thread of a GPU would work out again.
const HEAVIEST_UNIFORM: f64 = 64.0;

/// Why a result must be stored, as the end of a sentence that begins "since".
pub(crate) type Reason = &'static str;

/// The code of a call, after all passes. It is kept for as long as the process runs, and equals only itself.
#[derive(Debug)]
pub(crate) struct Producer {
    /// `(index, scalars) -> item`. It has no loop, and cannot trap.
    pub(crate) function: Function,
    pub(crate) layout: Layout,
    /// Whether it uses the index only to load the same item of other arrays.
    pub(super) is_pointwise: bool,
    /// The instructions that it takes beyond those of the call's own loop.
    overhead: f64,
}

impl Producer {
    /// That of a call whose own loop takes so many `instructions` for an item.
    pub(crate) fn new(
        function: Function,
        layout: Layout,
        instructions: f64,
    ) -> Result<Self, Reason> {
        let cost = function.cost();
        if cost.has_loops {
            return Err("it has a loop");
        } else if layout.width() > WIDE {
            return Err("its items are too wide for registers");
        }
        let index = function.parameters[0];
        let is_aligned = |&value: &_| matches!(*function.op(value), Op::Load { column, item, .. } if item == index && function.constant(column).is_some());
        let aligned = function.computed().filter(is_aligned).count();
        let is_pointwise = function.use_counts()[index.index()] as usize == aligned;
        let overhead = (cost.instructions() - instructions).max(0.0);
        Ok(Self { function, layout, is_pointwise, overhead })
    }

    pub(crate) fn loaded_bytes(&self) -> usize {
        let function = &self.function;
        let varies = |&value: &_| matches!(*function.op(value), Op::Load { item, .. } if function.constant(item).is_none());
        function.computed().filter(varies).map(|load| function.scalar(load).bytes()).sum()
    }
}

impl PartialEq for Producer {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Eq for Producer {}

impl Hash for Producer {
    fn hash<H: Hasher>(&self, state: &mut H) {
        std::ptr::hash(self, state);
    }
}

/// A producer with its arguments, as a view holds it.
#[derive(Clone)]
pub(crate) struct Fused<'a> {
    pub(crate) producer: &'static Producer,
    pub(crate) device: Device,
    /// What it asks of a reader that optimises it again.
    pub(crate) mode: FloatMode,
    pub(crate) scalars: Vec<Constant>,
    /// For each buffer that it reads, a table or another such view.
    pub(crate) arrays: Vec<Node<'a>>,
}

/// The same, with the ids of its arrays in place of a borrow.
pub(crate) struct Offer {
    fused: Fused<'static>,
    shape: Vec<usize>,
    arrays: Vec<ArrayId>,
}

impl Offer {
    /// The function of the `producer` takes the scalars of the `inputs`, and reads their buffers.
    pub(crate) fn new(
        producer: &'static Producer,
        inputs: &Inputs,
        shape: &[usize],
    ) -> Result<Self, Reason> {
        let id = |held: &Held| match held {
            Held::Borrowed(array) => Ok(array.id()),
            Held::Owned(_) => Err("an argument of its own is stored"),
        };
        let (device, scalars) = (inputs.device().clone(), inputs.scalars.clone());
        let fused = Fused { producer, device, mode: FloatMode::Fast, scalars, arrays: Vec::new() };
        let arrays = inputs.held().iter().map(id).collect::<Result<_, _>>()?;
        Ok(Self { fused, shape: shape.to_vec(), arrays })
    }

    /// The view of the result, with what `table` gives for each array.
    pub(crate) fn view<'a>(
        &self,
        mode: FloatMode,
        table: impl Fn(ArrayId) -> Option<Kind<'a>>,
    ) -> Option<Node<'a>> {
        let arrays = self.arrays.iter().map(|&id| Some(Node::new(&[], table(id)?)));
        let fused = Fused { mode, arrays: arrays.collect::<Option<_>>()?, ..self.fused.clone() };
        Some(Node::new(&self.shape, Kind::Fused(Box::new(fused))))
    }
}

/// How a result is read.
#[derive(Clone, Copy, Default)]
pub(crate) struct Reads {
    pub(crate) calls: usize,
    /// By all of them together, counting an item each time.
    pub(crate) items: f64,
}

impl Node<'_> {
    /// Whether a fused view that gets these `reads` is quicker than an array of its items.
    pub(crate) fn pays(&self, reads: Reads) -> Result<(), Reason> {
        let Kind::Fused(fused) = &self.kind else { return Ok(()) };
        let (len, calls) = (self.len() as f64, reads.calls as f64);
        let instructions =
            self.sum_over_producers(&|one| one.producer.function.cost().instructions());
        if self.shape.is_empty() {
            let is_light = instructions <= HEAVIEST_UNIFORM || reads.items <= 1.0;
            return if is_light { Ok(()) } else { Err("each thread would work it out again") };
        }
        let (device, producer) = (&fused.device, fused.producer);
        let price = device.instructions_per_byte();
        let loaded = self.sum_over_producers(&|one| one.producer.loaded_bytes() as f64);
        let extra = (reads.items - len) * instructions
            + len * (producer.overhead + (calls - 1.0) * price * loaded);
        let saved = len * (1.0 + calls) * price * producer.layout.bytes() as f64
            + device.instructions_per_call();
        match () {
            () if extra <= saved => Ok(()),
            () if reads.items > len => Err("to work it out for each read would take longer"),
            () => Err("its own loop is quicker"),
        }
    }

    /// Whether one launch has room for the fused views among these.
    pub(crate) fn fit_one_launch<'n>(nodes: impl Iterator<Item = &'n Self>) -> bool
    where
        Self: 'n,
    {
        let words = |one: &Fused| (one.scalars.len() + 4 * one.arrays.len()) as f64;
        nodes.map(|node| node.sum_over_producers(&words)).sum::<f64>() <= MOST_WORDS as f64
    }

    fn sum_over_producers(&self, measure: &dyn Fn(&Fused) -> f64) -> f64 {
        let own = if let Kind::Fused(fused) = &self.kind { measure(fused) } else { 0.0 };
        own + self.parts().map(|part| part.sum_over_producers(measure)).sum::<f64>()
    }

    /// Whether it is an array whose columns a stencil can tap, or is fused from the same item of such arrays.
    pub(crate) fn is_pointwise(&self) -> bool {
        match &self.kind {
            Kind::Fused(fused) => {
                fused.producer.is_pointwise && fused.arrays.iter().all(Self::is_pointwise)
            }
            Kind::Table(array) => array.has_plain_columns(),
            kind => matches!(kind, Kind::Recorded { .. }),
        }
    }
}
