//! The order of a view's items. Each becomes an unsigned key that sorts as it does.

use rayon::prelude::*;

use super::map::{mapped, stored};
use super::sort::{MOST_KEYS, sort};
use crate::element::Layout;
use crate::exec::Executor;
use crate::ir::{Binary, Builder, Compare, Constant, Scalar, Value};
use crate::memo::memo;
use crate::storage::{Storage, host};
use crate::trace::{Kernel, Parameter};
use crate::view::Node;
use crate::view::kernel_builder::KernelBuilder;
use crate::{Error, ErrorKind, Result, pool};

/// The CPU sorts fewer keys than this on the calling thread.
const WORTH_SHARING: usize = 8192;

/// The `u64` indices of `items`, which have this `layout`, in their stable rising order.
pub(crate) fn argsort(items: Node, layout: &Layout, exec: Executor) -> Result<Storage> {
    let &Layout::Scalar(scalar) = layout else {
        let message = "`argsort` takes items that are one number or a `bool`; make such a key with an elementwise kernel";
        return Err(Error::new(ErrorKind::Unsupported, message));
    };
    let len = items.len();
    if len > MOST_KEYS {
        let message = format!("`argsort` takes at most {MOST_KEYS} items, not {len}");
        return Err(Error::new(ErrorKind::Unsupported, message));
    }
    let keys = stored(mapped(key_kernel(scalar)?, items, Vec::new()), exec.within(0.0..0.5))?;
    let device = keys.device().clone();
    let order = if len > 0 && device.is_gpu() {
        let highest = u64::MAX >> (u64::BITS - scalar.bits());
        let order = sort(&device, keys.into_memory()?, len, highest, exec)?.order;
        let order = Storage::interleaved(&device, &[len], 1, size_of::<u32>(), |_| Ok(order))?;
        stored(mapped(widened::__kernel(), Node::array(&order), Vec::new()), Executor::QUIET)?
    } else {
        let mut order = Storage::allocate(&device, &[len], size_of::<u64>())?;
        sort_on_host(&keys, key_type(scalar), order.host_column_mut(0))?;
        order
    };
    exec.finish().map(|()| order)
}

#[tilefuse_macros::elementwise]
fn widened(index: u32) -> usize {
    index as usize
}

fn key_type(scalar: Scalar) -> Scalar {
    if scalar.bytes() == size_of::<u64>() { Scalar::U64 } else { Scalar::U32 }
}

fn key_kernel(scalar: Scalar) -> Result<Kernel> {
    let kernel = memo(scalar, |_| {
        let mut derived = KernelBuilder::default();
        let item = derived.take(&Parameter::of_layout("items", Layout::Scalar(scalar))).scalars[0];
        let key = key_of(&mut derived.builder, item);
        let key = derived.builder.cast(key, key_type(scalar));
        derived.finish("argsort", Layout::Scalar(key_type(scalar)), vec![key], Vec::new())
    })?;
    Ok(*kernel)
}

/// An unsigned integer of the item's size. Both zeros have one key, and every NaN has the highest.
fn key_of(builder: &mut Builder, item: Value) -> Value {
    let scalar = builder.function().scalar(item);
    let (unsigned, top) = (scalar.unsigned(), 1 << (scalar.bits() - 1));
    let middle = builder.integer(unsigned, top);
    if !scalar.is_float() {
        let bits = builder.cast(item, unsigned);
        return if scalar.is_signed() { builder.binary(Binary::Xor, bits, middle) } else { bits };
    }
    let infinity = Constant::float(scalar, f64::INFINITY).bits().into();
    let [mask, infinity, highest] =
        [top - 1, infinity, 2 * top - 1].map(|n| builder.integer(unsigned, n));
    let bits = builder.bitcast(item, unsigned);
    let size = builder.binary(Binary::And, bits, mask);
    let [below, above] = [Binary::Sub, Binary::Add].map(|op| builder.binary(op, middle, size));
    let [is_negative, is_nan] =
        [(mask, bits), (infinity, size)].map(|(a, b)| builder.compare(Compare::Lt, a, b));
    let key = builder.select(is_negative, below, above);
    builder.select(is_nan, highest, key)
}

/// With its index in its low bits each key is distinct, so a sort that is not stable serves.
fn sort_on_host(keys: &Storage, key: Scalar, order: &mut [u64]) -> Result<()> {
    fn sort<T: Ord + Send>(tagged: &mut [T]) {
        if tagged.len() < WORTH_SHARING {
            return tagged.sort_unstable();
        }
        pool::install(|| tagged.par_sort_unstable());
    }
    if key == Scalar::U32 {
        for ((tagged, &key), index) in order.iter_mut().zip(keys.host_column::<u32>(0)).zip(0..) {
            *tagged = u64::from(key) << 32 | index;
        }
        sort(order);
        order.iter_mut().for_each(|tagged| *tagged &= u64::from(u32::MAX));
    } else {
        let mut tagged = host::with_capacity(order.len())?;
        let keys = keys.host_column::<u64>(0).iter().zip(0..);
        tagged.extend(keys.map(|(&key, index)| u128::from(key) << 64 | index));
        sort(&mut tagged);
        order.iter_mut().zip(tagged).for_each(|(index, tagged)| *index = tagged as u64);
    }
    Ok(())
}
