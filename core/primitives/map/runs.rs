//! Finds the scalars of a wide result that a loop can store.
//!
//! With a statement for each, all would be live at once, and NVRTC's time would grow with the square
//! of their number.

use std::collections::BTreeMap;

use crate::element::Column;
use crate::ir::{Binary, Buffer, Builder, Function, Op, Scalar, Type, Value, passes};

/// Fewer scalars than this may as well stay in registers.
const SHORTEST: usize = 256;

/// Where one result of a function goes.
pub(super) enum Stored {
    /// A scalar, in the column at this offset.
    One(usize),
    /// An array, in `len` columns.
    Run { offsets: Steps, len: usize },
}

/// Evenly spaced numbers.
#[derive(Clone, Copy)]
pub(super) struct Steps {
    pub(super) first: usize,
    pub(super) step: usize,
}

impl Steps {
    fn of(numbers: &[usize]) -> Option<Self> {
        let step = numbers[1].checked_sub(numbers[0])?;
        let is_even = numbers.windows(2).all(|two| two[0] + step == two[1]);
        is_even.then_some(Self { first: numbers[0], step })
    }
}

/// What scalars are picked from by a constant.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Origin {
    Array(Value),
    Item(Buffer, Value, Scalar),
}

/// `function`, whose first results are for `columns`, with each run of those as one array.
pub(super) fn gather(function: &Function, columns: &[Column]) -> (Function, Vec<Stored>) {
    if columns.len() < SHORTEST {
        return (
            function.clone(),
            columns.iter().map(|column| Stored::One(column.offset)).collect(),
        );
    }
    let mut builder = Builder::default();
    let parameters = builder.parameters_like(function, &function.parameters);
    let mut scalars = builder.call(function, &parameters);
    let rest = scalars.split_off(columns.len());

    let mut picks = BTreeMap::<Origin, Vec<(usize, usize)>>::new();
    for (place, &scalar) in scalars.iter().enumerate() {
        if let Some((origin, number)) = pick(builder.function(), scalar) {
            picks.entry(origin).or_default().push((place, number));
        }
    }
    let (mut results, mut is_in_run) = (Vec::new(), vec![false; columns.len()]);
    for (origin, picks) in picks.into_iter().filter(|(_, picks)| picks.len() >= SHORTEST) {
        let (offsets, numbers): (Vec<_>, Vec<_>) =
            picks.iter().map(|&(place, number)| (columns[place].offset, number)).unzip();
        if let Some((offsets, numbers)) = Steps::of(&offsets).zip(Steps::of(&numbers)) {
            let (len, array) = (picks.len(), collect(&mut builder, origin, numbers, picks.len()));
            results.push((array, Stored::Run { offsets, len }));
            picks.iter().for_each(|&(place, _)| is_in_run[place] = true);
        }
    }
    let single = (0..columns.len()).filter(|&place| !is_in_run[place]);
    results.extend(single.map(|place| (scalars[place], Stored::One(columns[place].offset))));
    let (results, stored): (Vec<_>, _) = results.into_iter().unzip();
    (passes::clean(&builder.finish([results, rest].concat())), stored)
}

fn pick(function: &Function, scalar: Value) -> Option<(Origin, usize)> {
    let (origin, number) = match *function.op(scalar) {
        Op::Get { array, index } => (Origin::Array(array), index),
        Op::Load { buffer, column, item } => {
            (Origin::Item(buffer, item, function.scalar(scalar)), column)
        }
        _ => return None,
    };
    Some((origin, function.constant(number)?.bits() as usize))
}

/// The array of the `len` scalars that `numbers` pick.
fn collect(builder: &mut Builder, origin: Origin, numbers: Steps, len: usize) -> Value {
    let scalar = match origin {
        Origin::Array(array) => match builder.function().ty(array) {
            Type::Array(_, whole) if whole as usize == len && numbers.step == 1 => return array,
            ty => ty.scalar(),
        },
        Origin::Item(.., scalar) => scalar,
    };
    let [zero, first, step, end] = [0, numbers.first, numbers.step, len].map(|k| builder.index(k));
    let (yes, blank) = (builder.bool(true), builder.zero(scalar));
    let blank = builder.fill(blank, len as u32);
    builder.count(zero..end, &[blank], |builder, k, before| {
        let scaled = builder.binary(Binary::Mul, k, step);
        let number = builder.binary(Binary::Add, first, scaled);
        let item = match origin {
            Origin::Array(array) => builder.get(array, number),
            Origin::Item(buffer, item, _) => builder.load(scalar, buffer, number, item),
        };
        vec![builder.set(before[0], k, item, yes)]
    })[0]
}
