//! Kernel arguments. A CUDA kernel takes one struct, whose members are declared once, in Rust.

use crate::cuda::Memory;
use crate::storage::Storage;
use crate::view::Inputs;

/// Declares a struct of kernel arguments. `members()` gives the same members in CUDA, with their comments.
/// A member has the CUDA type that follows `as`, or else its [usual one](Arg::CUDA).
macro_rules! kernel_args {
    ($(
        $(#[$attribute:meta])*
        $visibility:vis struct $name:ident $(<$lifetime:lifetime>)? {
            $($(#[doc = $comment:literal])* $field:ident: $rust:ty $(as $cuda:literal)?,)*
        }
    )*) => {$(
        $(#[$attribute])*
        $visibility struct $name $(<$lifetime>)? {
            $($(#[doc = $comment])* $visibility $field: $rust,)*
        }

        impl $(<$lifetime>)? $name $(<$lifetime>)? {
            $visibility fn members() -> String {
                [$($crate::exec::Args::declare(
                    &[$($comment),*],
                    [$($cuda,)? <$rust as $crate::exec::Arg>::CUDA][0],
                    stringify!($field),
                )),*].join("\n    ")
            }
        }

        impl $(<$lifetime>)? $crate::exec::Arg for $name $(<$lifetime>)? {
            const CUDA: &'static str = stringify!($name);

            fn put(&self, args: &mut $crate::exec::Args) {
                $($crate::exec::Arg::put(&self.$field, args);)*
            }
        }
    )*};
}

pub(crate) use kernel_args;

/// The arguments of one launch. Each scalar takes 8 bytes.
#[derive(Clone, Default)]
pub(crate) struct Args {
    pub(super) values: Vec<u64>,
    /// Where the executor writes the bounds of a slice.
    pub(super) first_unit: Option<usize>,
    pub(super) end_unit: Option<usize>,
}

impl Args {
    pub(super) fn of(arguments: &impl Arg) -> Self {
        let mut args = Self { values: Vec::with_capacity(48), ..Self::default() };
        arguments.put(&mut args);
        args
    }

    /// One member of a CUDA struct. The extents of an array follow its type, as in `i64[3]`.
    pub(crate) fn declare(comment: &[&str], cuda: &str, name: &str) -> String {
        let (cuda, extents) = cuda.split_at(cuda.find('[').unwrap_or(cuda.len()));
        let comment: String = comment.iter().map(|line| format!("//{line}\n    ")).collect();
        format!("{comment}{cuda} {name}{extents};")
    }
}

/// A member of a kernel's arguments.
pub(crate) trait Arg {
    const CUDA: &'static str = "u64";

    fn put(&self, args: &mut Args);
}

/// The first of the units that a launch takes. A kernel with such a member can be run in slices.
#[derive(Clone, Copy)]
pub(crate) struct FirstUnit;

/// The end of those units.
#[derive(Clone, Copy)]
pub(crate) struct EndUnit;

/// The `Inputs` of generated code: the output, the buffers, and then the scalars.
#[derive(Clone, Copy)]
pub(crate) struct Bound<'a> {
    pub(crate) output: &'a Storage,
    pub(crate) inputs: &'a Inputs<'a>,
    /// One more buffer, which is the array that an update or a step reads.
    pub(crate) state: Option<&'a Storage>,
    /// The other arrays, if a tuple of them is updated.
    pub(crate) others: &'a [&'a mut Storage],
}

impl<'a> Bound<'a> {
    pub(crate) fn new(output: &'a Storage, inputs: &'a Inputs) -> Self {
        Self { output, inputs, state: None, others: &[] }
    }

    /// All but the output, in the order of their numbers.
    pub(super) fn buffers(self) -> impl Iterator<Item = &'a Storage> {
        self.inputs.buffers().chain(self.state).chain(self.others.iter().map(|array| &**array))
    }
}

macro_rules! scalars {
    ($($rust:ty as $cuda:literal: |$value:pat_param| $word:expr,)*) => {$(
        impl Arg for $rust {
            const CUDA: &'static str = $cuda;

            fn put(&self, args: &mut Args) {
                let $value = *self;
                args.values.push($word);
            }
        }
    )*};
}

scalars! {
    u64 as "u64": |number| number,
    usize as "u64": |number| number as u64,
    u32 as "alignas(8) u32": |number| number.into(),
    i64 as "i64": |number| number as u64,
    bool as "u64": |holds| holds.into(),
    f64 as "double": |number| number.to_bits(),
    &Memory as "void*": |memory| memory.address(),
    Option<&Memory> as "void*": |memory| memory.map_or(0, Memory::address),
}

impl<T: Arg, const N: usize> Arg for [T; N] {
    fn put(&self, args: &mut Args) {
        self.iter().for_each(|item| item.put(args));
    }
}

impl Arg for &[u64] {
    fn put(&self, args: &mut Args) {
        args.values.extend(*self);
    }
}

impl Arg for FirstUnit {
    fn put(&self, args: &mut Args) {
        args.first_unit = Some(args.values.len());
        args.values.push(0);
    }
}

impl Arg for EndUnit {
    fn put(&self, args: &mut Args) {
        args.end_unit = Some(args.values.len());
        args.values.push(0);
    }
}

/// With `None`, the buffer is empty.
impl Arg for Option<&Storage> {
    const CUDA: &'static str = "Buffer";

    fn put(&self, args: &mut Args) {
        args.values.extend(self.map_or([0; 4], Storage::as_argument));
    }
}

impl Arg for Bound<'_> {
    const CUDA: &'static str = "Inputs";

    fn put(&self, args: &mut Args) {
        let buffers = [self.output].into_iter().chain(self.buffers());
        args.values.extend(buffers.flat_map(Storage::as_argument));
        args.values.extend(self.inputs.scalars.iter().map(|scalar| scalar.bits()));
    }
}
