//! Programs against the reference interpreter, at every level that this processor has.

mod control;
mod maths;
mod operations;
mod random;

use super::level::Level;
use super::{Columns, Frame, Machine, first_lanes};
use crate::ir::interpret::{self, Items};
use crate::ir::{Builder, Constant, Function, Scalar, Value};

fn levels() -> Vec<Level> {
    match Level::best() {
        Level::Portable => vec![Level::Portable],
        native => vec![native, Level::Portable],
    }
}

pub(crate) fn function(
    parameters: &[Scalar],
    body: impl FnOnce(&mut Builder, &[Value]) -> Vec<Value>,
) -> Function {
    let mut builder = Builder::default();
    let parameters: Vec<_> = parameters.iter().map(|&scalar| builder.parameter(scalar)).collect();
    let results = body(&mut builder, &parameters);
    builder.finish(results)
}

/// The results for each list of arguments. Bit `k` of `varying` says whether parameter `k` varies.
/// Neighbouring cases that agree on the others share a run, and spare lanes are all ones.
fn run(
    level: Level,
    function: &Function,
    varying: u32,
    cases: &[Vec<Constant>],
    buffers: &[Columns],
) -> Vec<Vec<Constant>> {
    let mut frame = Frame::new();
    frame.level = level;
    let varies = |k: usize| varying >> k & 1 == 1;
    let parameters: Vec<_> = (function.parameters.iter().enumerate())
        .map(|(k, &value)| {
            let slot = if varies(k) { Frame::varying } else { Frame::uniform };
            slot(&mut frame, function.scalar(value))
        })
        .collect();
    let slot = if varying == 0 { Frame::uniform } else { Frame::varying };
    let results: Vec<_> =
        function.results.iter().map(|&value| slot(&mut frame, function.scalar(value))).collect();
    let program = frame.compile(function, &parameters, &results).unwrap();

    let (mut machine, mut found) = (Machine::new(&frame, buffers), Vec::new());
    let groups = cases.chunk_by(|a, b| (0..a.len()).all(|k| varies(k) || a[k] == b[k]));
    for block in groups.flat_map(|group| group.chunks(frame.lanes())) {
        for (k, &slot) in parameters.iter().enumerate() {
            if varies(k) {
                machine.set(slot, Constant::from_bits(slot.scalar, u64::MAX));
                (0..block.len()).for_each(|lane| machine.set_lane(slot, lane, block[lane][k]));
            } else {
                machine.set(slot, block[0][k]);
            }
        }
        machine.run(&program, first_lanes(block.len()));
        let of_lane = |lane| results.iter().map(|&slot| machine.get(slot, lane)).collect();
        found.extend((0..block.len()).map(of_lane));
    }
    found
}

fn is_nan(value: Constant) -> bool {
    value.scalar().is_float() && value.as_float().is_nan()
}

/// Checks the bits of every result, with each choice of varying parameters.
fn check(function: &Function, cases: &[Vec<Constant>]) {
    check_with(function, 0..1 << function.parameters.len(), cases, &[], &[]);
}

fn check_with(
    function: &Function,
    choices: impl IntoIterator<Item = u32>,
    cases: &[Vec<Constant>],
    buffers: &[Columns],
    items: &[Items],
) {
    function.validate().unwrap();
    let mut cases: Vec<_> =
        cases.iter().map(|case| (case.clone(), interpret::run(function, case, items))).collect();
    for varying in choices {
        cases.sort_by_cached_key(|(case, _)| {
            let uniform = case.iter().enumerate().filter(|(k, _)| varying >> k & 1 == 0);
            uniform.map(|(_, value)| value.bits()).collect::<Vec<_>>()
        });
        let arguments: Vec<_> = cases.iter().map(|(case, _)| case.clone()).collect();
        for level in levels() {
            let found = run(level, function, varying, &arguments, buffers);
            for ((case, expected), found) in cases.iter().zip(found) {
                assert!(
                    found.iter().zip(expected).all(|(&a, &b)| a == b || is_nan(a) && is_nan(b)),
                    "{level:?}, varying {varying:b}: {case:?} gave {found:?}, not {expected:?}, in\n\
                     {function}"
                );
            }
        }
    }
}

/// The values of a type at which operations are most likely to go wrong.
fn edges(scalar: Scalar) -> Vec<Constant> {
    if scalar == Scalar::Bool {
        return vec![Constant::bool(false), Constant::bool(true)];
    }
    if scalar.is_integer() {
        let ((least, greatest), bits) = (scalar.range(), i128::from(scalar.bits()));
        let small = [0, 1, 2, 7, -1, -3, bits - 1, bits, 200, 0x0100_0001, 0x0020_0000_2000_0001];
        let large = [least, least + 1, greatest, greatest - 1, greatest / 2 + 1];
        return small.into_iter().chain(large).map(|n| Constant::integer(scalar, n)).collect();
    }
    let (least_normal, greatest) = match scalar {
        Scalar::F32 => (f32::MIN_POSITIVE.into(), f32::MAX.into()),
        _ => (f64::MIN_POSITIVE, f64::MAX),
    };
    let below_half = Constant::from_bits(scalar, Constant::float(scalar, 0.5).bits() - 1);
    let limits = [Constant::from_bits(scalar, 1).as_float(), least_normal, greatest, f64::INFINITY];
    let ordinary = [0.0, below_half.as_float(), 0.5, 1.0, 1.1, 2.5, 3.0, 255.9, 8_388_609.0];
    let powers = [15, 31, 32, 51, 63, 64].map(|power| 2_f64.powi(power));
    (limits.into_iter().chain(ordinary).chain(powers).flat_map(|x| [x, -x]).chain([f64::NAN]))
        .map(|x| Constant::float(scalar, x))
        .collect()
}

/// Every way to take one value from each list.
fn combinations(lists: &[Vec<Constant>]) -> Vec<Vec<Constant>> {
    lists.iter().fold(vec![Vec::new()], |heads, list| {
        let extend = |head: &Vec<Constant>, item| [&head[..], &[item]].concat();
        heads.iter().flat_map(|head| list.iter().map(move |&item| extend(head, item))).collect()
    })
}

fn indices(values: impl IntoIterator<Item = u64>) -> Vec<Constant> {
    values.into_iter().map(|value| Constant::from_bits(Scalar::U64, value)).collect()
}
