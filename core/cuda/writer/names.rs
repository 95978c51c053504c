//! Turns the user's names into identifiers that cannot clash with anything.

use std::collections::{HashMap, HashSet};

use super::prelude::Helper;
use crate::ir::{Function, Math, Value};

/// Lower-case words that C++, its predefined macros or generated expressions have a use for. Any
/// word with a capital, or that starts with an underscore, is treated as taken too.
const RESERVED: &str = "
    alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t
    char32_t class co_await co_return co_yield compl concept const const_cast consteval constexpr
    constinit continue decltype default delete do double dynamic_cast else enum explicit export
    extern false float for friend goto if inline int long main mutable namespace new noexcept not
    not_eq nullptr operator or or_eq private protected public register reinterpret_cast requires
    return short signed sizeof static static_assert static_cast struct switch template this
    thread_local throw true try typedef typeid typename typeof union unsigned using virtual void
    volatile wchar_t while xor xor_eq
    alloca assert errno i386 linux math_errhandling offsetof stderr stdin stdout unix va_arg va_copy
    va_end va_start
    u8 u16 u32 u64 i8 i16 i32 i64 fabs fabsf fma fmaf fmax fmaxf fmin fminf fmod fmodf max min rsqrt
    rough_rsqrt";

const TABLE: &str = "constants";

/// The name of a translation unit's `index`th constant array.
pub(super) fn table(index: usize) -> String {
    format!("{TABLE}{index}")
}

/// The identifiers of one scope.
#[derive(Debug, Default)]
pub(crate) struct Names {
    taken: HashSet<String>,
    /// The last number that was put after each stem.
    numbers: HashMap<String, usize>,
}

impl Names {
    pub(crate) fn avoiding<'a>(taken: impl IntoIterator<Item = &'a str>) -> Self {
        Self { taken: taken.into_iter().map(str::to_owned).collect(), ..Self::default() }
    }

    /// `wanted` in ASCII, starting with a letter, and with no underscore at the end or beside another.
    pub(crate) fn spell(wanted: &str) -> String {
        let ascii = |letter: char| match letter {
            _ if letter.is_ascii_alphanumeric() => letter.to_string(),
            _ if letter.is_ascii() => "_".to_owned(),
            _ => format!("_u{:x}_", u32::from(letter)),
        };
        let text: String = wanted.trim_start_matches("r#").chars().map(ascii).collect();
        let name = text.split('_').filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_");
        if name.starts_with(|first: char| first.is_ascii_alphabetic()) {
            name
        } else {
            format!("v{name}")
        }
    }

    /// A new identifier, as like `wanted` as it can be.
    pub(crate) fn claim(&mut self, wanted: &str) -> String {
        let stem = Self::spell(wanted);
        let mut name = if is_reserved(&stem) { format!("{stem}_") } else { stem.clone() };
        while !self.taken.insert(name.clone()) {
            let number = self.numbers.entry(stem.clone()).or_insert(1);
            *number += 1;
            name = format!("{stem}_v{number}");
        }
        name
    }

    /// A new identifier for a value of `function`, after its name if it has one.
    pub(super) fn claim_for(&mut self, function: &Function, value: Value) -> String {
        match function.name(value) {
            Some(name) => self.claim(name),
            None => self.temporary(),
        }
    }

    /// A new identifier for a value that the user did not name.
    pub(crate) fn temporary(&mut self) -> String {
        loop {
            let number = self.numbers.entry(String::new()).or_insert(0);
            *number += 1;
            let name = format!("t{number}");
            if self.taken.insert(name.clone()) {
                return name;
            }
        }
    }
}

pub(super) fn is_reserved(name: &str) -> bool {
    let is_math = |math: &Math| [Some(name), name.strip_suffix('f')].contains(&Some(math.c_name()));
    name.contains(|letter: char| letter.is_ascii_uppercase())
        || name.starts_with(TABLE)
        || RESERVED.split_ascii_whitespace().any(|word| word == name)
        || Math::ALL.iter().any(is_math)
        || Helper::ALL.iter().any(|helper| helper.name() == name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_kept_where_they_can_be_and_never_clash() {
        let mut names = Names::avoiding(["call"]);
        let wanted = [
            "r2",
            "r2",
            "float",
            "threadIdx",
            "r#type",
            "Γ",
            "__shared__",
            "sinf",
            "call",
            "_",
            "t1",
        ];
        let given = wanted.map(|name| names.claim(name));
        let expected = [
            "r2",
            "r2_v2",
            "float_",
            "threadIdx_",
            "type",
            "u393",
            "shared",
            "sinf_",
            "call_v2",
            "v",
            "t1",
        ];
        assert_eq!(given, expected);
        assert_eq!(names.temporary(), "t2");
    }
}
