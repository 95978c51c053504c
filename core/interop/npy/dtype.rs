//! The NumPy type of an element, and where each of its scalars lies in a file.

use npyz::{DType, Endianness, Field, NpyHeader, Order, TypeChar, TypeStr};

use crate::element::{Flat, Layout};
use crate::ir::Scalar;
use crate::storage::format::{self, Format, Span};

const IS_BIG_ENDIAN: bool = cfg!(target_endian = "big");

/// The type that an element is written as: packed, and in the host's byte order.
pub(super) fn of(layout: &Layout) -> DType {
    let plain = |letter: char, bytes: usize| {
        let order = if bytes == 1 { '|' } else { ['<', '>'][usize::from(IS_BIG_ENDIAN)] };
        DType::Plain(format!("{order}{letter}{bytes}").parse().expect("NumPy has each scalar"))
    };
    let field = |(name, layout)| Field { name, dtype: of(layout) };
    if let Some(part) = layout.complex_part() {
        return plain('c', 2 * part.bytes());
    }
    if let Some((item, len)) = as_array(layout) {
        return DType::Array(len as u64, Box::new(of(item)));
    }
    match layout {
        Layout::Scalar(Scalar::Bool) => plain('b', 1),
        Layout::Scalar(scalar) | Layout::Enum(scalar) => match scalar {
            _ if scalar.is_float() => plain('f', scalar.bytes()),
            _ => plain(if scalar.is_signed() { 'i' } else { 'u' }, scalar.bytes()),
        },
        _ => DType::Record(fields_of(layout).into_iter().map(field).collect()),
    }
}

/// The axes of a type, outermost first, and what lies along them.
pub(super) fn without_axes(mut dtype: DType) -> (Vec<u64>, DType) {
    let mut axes = Vec::new();
    while let DType::Array(len, item) = dtype {
        axes.push(len);
        dtype = *item;
    }
    (axes, dtype)
}

/// The fields of a structured type. NumPy calls a tuple's members `f0`, `f1` and so on.
fn fields_of(layout: &Layout) -> Vec<(String, &Layout)> {
    let named = |name: &str| {
        if name.starts_with(char::is_numeric) { format!("f{name}") } else { name.to_owned() }
    };
    match layout {
        Layout::Struct(fields) => fields.iter().map(|one| (named(one.name), &one.layout)).collect(),
        Layout::Option(content) => {
            vec![(named("is_some"), &Layout::Scalar(Scalar::Bool)), (named("value"), content)]
        }
        _ => Vec::new(),
    }
}

fn as_array(layout: &Layout) -> Option<(&Layout, usize)> {
    match layout {
        Layout::Array(item, len) => Some((item, *len)),
        Layout::Struct(fields) if layout.is_vector() => Some((&fields[0].layout, fields.len())),
        _ => None,
    }
}

/// How to take the items of an element out of one file.
pub(super) struct Reading {
    pub(super) shape: Vec<usize>,
    /// Those of the file's data.
    pub(super) bytes: usize,
    /// The bytes between neighbours along each axis of `shape`.
    strides: Vec<usize>,
    is_row_major: bool,
    scalars: Vec<Stored>,
}

/// A scalar, by its place in an item.
#[derive(Clone, Copy)]
struct Stored {
    offset: usize,
    size: usize,
    /// Whether its byte order is not the host's.
    is_swapped: bool,
}

impl Reading {
    /// Fails with what differs. The file's size must be known not to overflow.
    pub(super) fn new(layout: &Layout, header: &NpyHeader) -> Result<Self, String> {
        let (found, (axes, _)) = (header.dtype(), without_axes(of(layout)));
        let size = found.num_bytes().ok_or("it holds Python objects")?;
        let Some(outer) = header.shape().strip_suffix(&axes[..]) else {
            return Err(format!("its shape {:?} does not end in {axes:?}", header.shape()));
        };
        let mut strides: Vec<_> = header.strides().iter().map(|&n| n as usize * size).collect();
        let (mut starts, mut item) = (vec![0], layout);
        for stride in strides.split_off(outer.len()) {
            let Some((inner, len)) = as_array(item) else { break };
            let along = |&start: &usize| (0..len).map(move |k| start + k * stride);
            (starts, item) = (starts.iter().flat_map(along).collect(), inner);
        }
        let mut scalars = Vec::new();
        starts.into_iter().try_for_each(|start| locate(item, &found, start, &mut scalars))?;
        let shape = outer.iter().map(|&axis| axis as usize).collect();
        let is_row_major = header.order() == Order::C || header.shape().len() < 2;
        Ok(Self { shape, bytes: header.len() as usize * size, strides, is_row_major, scalars })
    }

    /// The format and the size of an item, if items lie in order with the host's byte order.
    pub(super) fn records(&self) -> Option<(Format, usize)> {
        let step = self.strides.last().copied().unwrap_or(self.bytes);
        let span = |stored: &Stored| Span { start: stored.offset, size: stored.size, step };
        (self.is_row_major && !self.scalars.iter().any(|stored| stored.is_swapped))
            .then(|| (Format::new(self.scalars.iter().map(span).collect()), step))
    }

    /// The item at `index`, from all the `bytes` of the file's data.
    pub(super) fn item<T: Flat>(&self, bytes: &[u8], index: &[usize]) -> T {
        let start: usize = index.iter().zip(&self.strides).map(|(at, stride)| at * stride).sum();
        let mut scalars = self.scalars.iter().map(|&Stored { offset, size, is_swapped }| {
            let bits = format::get(&bytes[start + offset..], size);
            if is_swapped { bits.swap_bytes() >> (64 - 8 * size) } else { bits }
        });
        T::__assemble(&mut || scalars.next().unwrap_or(0))
    }
}

/// Adds the scalars of `layout`, which lies at `offset` as the type `found`.
fn locate(
    layout: &Layout,
    found: &DType,
    offset: usize,
    scalars: &mut Vec<Stored>,
) -> Result<(), String> {
    let size = |dtype: &DType| dtype.num_bytes().unwrap_or(0);
    let mut fields = fields_of(layout).into_iter();
    match (of(layout), found, as_array(layout)) {
        (_, DType::Array(count, each), Some((item, len))) if *count == len as u64 => {
            (0..len).try_for_each(|k| locate(item, each, offset + k * size(each), scalars))
        }
        (DType::Plain(wanted), DType::Plain(found), _) if name(&wanted) == name(found) => {
            if let Layout::Enum(_) = layout {
                return Err("an enum cannot be read; read its integer, and check that".to_owned());
            }
            let is_swapped = (found.endianness() == Endianness::Big) != IS_BIG_ENDIAN;
            scalars.extend(layout.columns().into_iter().map(|column| Stored {
                offset: offset + column.offset,
                size: column.scalar.bytes(),
                is_swapped,
            }));
            Ok(())
        }
        (DType::Record(_), DType::Record(stored), _) => fields.try_for_each(|(wanted, layout)| {
            let place = stored.iter().position(|one| one.name == wanted).ok_or_else(|| {
                format!("it has no field `{wanted}`, but is {}", described(found))
            })?;
            let before: usize = stored[..place].iter().map(|one| size(&one.dtype)).sum();
            locate(layout, &stored[place].dtype, offset + before, scalars)
                .map_err(|why| format!("in the field `{wanted}`, {why}"))
        }),
        (wanted, ..) => Err(format!(
            "it has {}, not {}; read it as another type, or convert it with `astype`",
            described(found),
            described(&wanted)
        )),
    }
}

fn described(dtype: &DType) -> String {
    match dtype {
        DType::Plain(plain) => name(plain),
        DType::Array(len, item) => format!("{len} of {}", described(item)),
        DType::Record(_) => dtype.descr(),
    }
}

/// As NumPy prints it, whatever its byte order.
fn name(plain: &TypeStr) -> String {
    let kind = match plain.type_char() {
        TypeChar::Bool => return "bool".to_owned(),
        TypeChar::Int => "int",
        TypeChar::Uint => "uint",
        TypeChar::Float => "float",
        TypeChar::Complex => "complex",
        _ => return plain.to_string(),
    };
    format!("{kind}{}", 8 * plain.size_field())
}
