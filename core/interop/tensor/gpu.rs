//! Tensors on a GPU. Nothing here waits for it.

use super::{Axis, Strided, merged};
use crate::cuda::{Memory, template};
use crate::element::Layout;
use crate::exec::{Arg, Args, Code, EndUnit, Executor, FirstUnit, Launch, Source, kernel_args};
use crate::storage::Storage;
use crate::{Device, Error, ErrorKind, Result};

const THREADS: u32 = 256;

kernel_args! {
    struct Call<'a> {
        from: u64 as "const Number*",
        to: &'a Memory as "Number*",
        first: FirstUnit,
        end: EndUnit,
    }
}

/// The template's `Call`, whose arrays have a length that only it knows.
struct WithAxes<'a>(&'a [Axis], Call<'a>);

impl Arg for WithAxes<'_> {
    fn put(&self, args: &mut Args) {
        self.0.iter().for_each(|axis| axis.len.put(args));
        self.0.iter().for_each(|axis| axis.stride.put(args));
        self.1.put(args);
    }
}

/// The items of `tensor`, which have this `layout`, as an array of this `shape`. It reads a contiguous
/// tensor where that lies, until it is first written. The `owner` is dropped once the last read is queued.
///
/// # Safety
///
/// The tensor's numbers are those of such items, and stay on `device` while `owner` lives.
pub(crate) unsafe fn import(
    device: &Device,
    tensor: &Strided,
    (shape, layout): (&[usize], &Layout),
    owner: Box<dyn Send + Sync>,
) -> Result<Storage> {
    let (&Strided { address, size, .. }, axes) = (tensor, merged(&tensor.axes));
    if !address.is_multiple_of(size as u64) {
        let message = format!("the tensor's address {address:#x} is not a multiple of {size}");
        return Err(Error::new(ErrorKind::InvalidArgument, message));
    }
    Storage::interleaved(device, shape, layout.width(), size, |bytes| {
        let reaches = axes.iter().map(|axis| (axis.len as i64 - 1) * axis.stride * size as i64);
        let before: i64 = reaches.clone().filter(|&reach| reach < 0).sum();
        let span = reaches.map(i64::unsigned_abs).sum::<u64>() as usize + size;
        let theirs = device.gpu()?.read_only(address.wrapping_add_signed(before), span, owner)?;
        match axes[..] {
            [Axis { stride: 1, .. }] => Ok(theirs),
            _ => row_major(device, tensor, bytes).map(Memory::into_borrowed),
        }
    })
}

/// Gives up an `array`, whose items have this `layout` and scalars of one size, as a row-major tensor.
/// That is at the address for as long as the owner lives, and nothing else uses it.
pub(crate) fn export(mut array: Storage, layout: &Layout) -> Result<(u64, Box<dyn Send + Sync>)> {
    let (len, width) = (array.len(), layout.width());
    if len == 0 || width == 1 && !array.is_borrowed() {
        return array.unshare().map(|()| (array.pointer(), Box::new(array) as _));
    }
    let strides = if array.is_interleaved() { [width, 1] } else { [1, array.column_stride()] };
    let [items, scalars] = strides.map(|stride| stride as i64);
    let axes = vec![Axis { len, stride: items }, Axis { len: width, stride: scalars }];
    let columns = Strided { address: array.pointer(), size: layout.bytes() / width, axes };
    let memory = row_major(array.device(), &columns, len * layout.bytes())?;
    Ok((memory.address(), Box::new(memory)))
}

/// Queues a copy of all the numbers of `tensor`, which take so many `bytes`.
pub(crate) fn row_major(device: &Device, tensor: &Strided, bytes: usize) -> Result<Memory> {
    let (axes, to) = (merged(&tensor.axes), device.scratch(bytes)?);
    let code = Code::load(device, (tensor.size, axes.len()), || {
        let text = source(tensor.size, axes.len())?;
        Ok(Source { name: "strided", entries: &["copy"], text })
    })?;
    let call = Call { from: tensor.address, to: &to, first: FirstUnit, end: EndUnit };
    let count = bytes / tensor.size;
    let launch = Launch::threads(code.entry("copy"), count, THREADS, &WithAxes(&axes, call));
    Executor::QUIET.launch(launch).map(|()| to)
}

/// For numbers of this `size`, in a tensor of so many `axes`.
pub(crate) fn source(size: usize, axes: usize) -> Result<String> {
    let (number, call) = (format!("u{}", 8 * size), Call::members());
    let text = template::join!["prelude/types.cu", "strided.cu",];
    template::render(&text, &tera::context! { number => &number, axes => &axes, call => &call })
}
