//! What an element is in a tensor: a dtype, and some last axes.

use std::any::{TypeId, type_name};

use dlpark::ffi::{DLDataType, DLDataTypeCode as Code};
use pyo3::PyResult;
use pyo3::exceptions::PyTypeError;

use crate::Element;
use crate::element::Layout;
use crate::ir::Scalar;
use crate::memo::memo;

pub(super) struct Form {
    /// The element's, without the paths of its modules.
    pub(super) name: String,
    pub(super) layout: Layout,
    pub(super) dtype: DLDataType,
    pub(super) axes: Vec<usize>,
    /// Not every integer is a variant of an enum, so such an element only goes out.
    pub(super) has_enum: bool,
}

impl Form {
    pub(super) fn of<T: Element>() -> PyResult<&'static Self> {
        Self::kept(TypeId::of::<T>(), type_name::<T>(), T::__layout)
    }

    fn kept(id: TypeId, name: &str, layout: fn() -> Layout) -> PyResult<&'static Self> {
        let form = memo(id, |_| Ok(Self::new(short(name), layout())))?;
        form.as_ref().map_err(|why| PyTypeError::new_err(why.clone()))
    }

    fn new(name: String, layout: Layout) -> Result<Self, String> {
        let mut leaves = Vec::new();
        collect_leaves(&layout, &mut leaves);
        let refusal = |why: &str| format!("an array of `{name}` cannot be a tensor, since {why}");
        if leaves.iter().any(|leaf| matches!(leaf, Layout::Option(_))) {
            return Err(refusal("it has an `Option`; use a separate array of `bool`"));
        }
        let mut dtypes = leaves.iter().map(|leaf| dtype_of(leaf));
        let first = dtypes.next().filter(|_| layout.width() > 0);
        let dtype = first.ok_or_else(|| refusal("it has no numbers"))?;
        if let Some(other) = dtypes.find(|other| !other.matches(dtype)) {
            let (one, other) = (dtype_name(dtype), dtype_name(other));
            return Err(refusal(&format!("it has {one} and {other}; use an array for each type")));
        }
        let (mut axes, mut inner) = (Vec::new(), &layout);
        while let Layout::Array(item, len) = inner {
            axes.push(*len);
            inner = item;
        }
        if matches!(inner, Layout::Struct(_)) && inner.complex_part().is_none() {
            axes.push(inner.bytes() / dtype.element_size());
        }
        let has_enum = leaves.iter().any(|leaf| matches!(leaf, Layout::Enum(_)));
        Ok(Self { name, layout, dtype, axes, has_enum })
    }

    /// The scalars in one of the tensor's numbers: two if that is complex.
    pub(super) fn parts(&self) -> usize {
        if self.dtype.code == Code::COMPLEX { 2 } else { 1 }
    }

    /// The dtype and the shape, for a message.
    pub(super) fn wanted(&self) -> String {
        let axes: String = self.axes.iter().map(|len| format!(", {len}")).collect();
        let shape = if axes.is_empty() { "any shape".into() } else { format!("shape (...{axes})") };
        format!("{} of {shape} for an array of `{}`", dtype_name(self.dtype), self.name)
    }
}

/// The parts of `layout` that are one number of a tensor each, and its `Option`s.
fn collect_leaves<'a>(layout: &'a Layout, leaves: &mut Vec<&'a Layout>) {
    match layout {
        Layout::Array(item, _) => collect_leaves(item, leaves),
        Layout::Struct(fields) if layout.complex_part().is_none() => {
            fields.iter().for_each(|field| collect_leaves(&field.layout, leaves));
        }
        leaf => leaves.push(leaf),
    }
}

fn dtype_of(leaf: &Layout) -> DLDataType {
    use Scalar::*;
    let code = match leaf.columns()[..] {
        [only] => match only.scalar {
            Bool => Code::BOOL,
            U8 | U16 | U32 | U64 => Code::UINT,
            I8 | I16 | I32 | I64 => Code::INT,
            F32 | F64 => Code::FLOAT,
        },
        _ => Code::COMPLEX,
    };
    DLDataType::scalar(code, 8 * leaf.bytes() as u8)
}

/// As NumPy calls it.
pub(super) fn dtype_name(DLDataType { code, bits, lanes }: DLDataType) -> String {
    let name = match code {
        Code::BOOL => "bool".to_owned(),
        Code::INT => format!("int{bits}"),
        Code::UINT => format!("uint{bits}"),
        Code::FLOAT => format!("float{bits}"),
        Code::BFLOAT => format!("bfloat{bits}"),
        Code::COMPLEX => format!("complex{bits}"),
        Code(number) => format!("DLPack's {bits}-bit type {number}"),
    };
    if lanes == 1 { name } else { format!("{name}x{lanes}") }
}

/// As Python prints it.
pub(super) fn shape_name(shape: &[i64]) -> String {
    match shape {
        [only] => format!("({only},)"),
        _ => format!("({})", shape.iter().map(i64::to_string).collect::<Vec<_>>().join(", ")),
    }
}

/// `Vec3<f64>` for `tilefuse::vector::Vec3<f64>`.
fn short(name: &str) -> String {
    let words = name.split_inclusive(|letter| "<([ ".contains(letter));
    words.filter_map(|word| word.rsplit("::").next()).collect()
}
