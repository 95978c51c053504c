//! Every operation on every type, at its edge values.

use super::{check, check_with, combinations, edges, function, indices, levels, run};
use crate::cpu::{Columns, Frame, Machine};
use crate::ir::Scalar::{self, *};
use crate::ir::{Binary, Buffer, Builder, Compare, Constant, Math, Unary, Value};

const NUMBERS: [Scalar; 10] = [U8, U16, U32, U64, I8, I16, I32, I64, F32, F64];

fn all_scalars() -> impl Iterator<Item = Scalar> {
    NUMBERS.into_iter().chain([Bool])
}

/// Checks `body` on every combination of edge values. Each integer result is also widened, which
/// shows whether its lane was left in range.
fn check_edges(parameters: &[Scalar], body: impl FnOnce(&mut Builder, &[Value]) -> Vec<Value>) {
    let function = function(parameters, |b, p| {
        let mut results = body(b, p);
        for result in results.clone() {
            if b.function().scalar(result).is_integer() {
                results.push(b.cast(result, I64));
            }
        }
        results
    });
    let step = if parameters.len() > 2 { 3 } else { 1 };
    let thinned = |&scalar: &Scalar| match scalar {
        Bool => edges(scalar),
        _ => edges(scalar).into_iter().rev().step_by(step).collect(),
    };
    check(&function, &combinations(&parameters.iter().map(thinned).collect::<Vec<_>>()));
}

#[test]
fn unary_operations() {
    use Unary::*;
    for scalar in all_scalars() {
        let ops: &[_] = match scalar {
            Bool => &[Not],
            F32 => &[Neg, Abs, FastRecip, FastSqrt],
            F64 => &[Neg, Abs, FastRecip, FastRsqrt],
            _ => &[Neg, Abs, Not, CountOnes, LeadingZeros, ReverseBits],
        };
        check_edges(&[scalar], |b, p| ops.iter().map(|&op| b.unary(op, p[0])).collect());
    }
}

#[test]
fn binary_operations() {
    use Binary::*;
    for scalar in all_scalars() {
        let ops: &[_] = match scalar {
            Bool => &[And, Or, Xor],
            F32 | F64 => &[Add, Sub, Mul, Div, Rem],
            _ => &[Add, Sub, Mul, Div, Rem, Min, Max, MulHigh, And, Or, Xor, Shl, Shr],
        };
        check_edges(&[scalar; 2], |b, p| ops.iter().map(|&op| b.binary(op, p[0], p[1])).collect());
    }
}

#[test]
fn integer_operations_with_a_constant() {
    use Binary::*;
    for scalar in NUMBERS.into_iter().filter(|scalar| scalar.is_integer()) {
        check_edges(&[scalar], |b, p| {
            let constants: Vec<_> = edges(scalar).into_iter().map(|c| b.constant(c)).collect();
            let pairs = [Mul, Div, Rem, Shl, Shr]
                .into_iter()
                .flat_map(|op| constants.iter().map(move |&constant| (op, constant)));
            pairs.map(|(op, constant)| b.binary(op, p[0], constant)).collect()
        });
    }
}

/// A row with one large value in it takes the slow way, so the edge values alone miss the quick one.
#[test]
fn divisions_and_casts_of_rows_of_small_values() {
    let limit = (1 << 50) - 1;
    let small: Vec<i128> = vec![0, 1, 2, 3, 7, 49, (1 << 25) + 1, limit / 3, limit - 1, limit];
    for (scalar, signs) in [(U64, &[1][..]), (I64, &[1, -1])] {
        let values = signs.iter().flat_map(|sign| small.iter().map(move |n| sign * n));
        let values: Vec<_> = values.map(|n| Constant::integer(scalar, n)).collect();
        let divide = function(&[scalar; 2], |b, p| {
            vec![b.binary(Binary::Div, p[0], p[1]), b.binary(Binary::Rem, p[0], p[1])]
        });
        check(&divide, &combinations(&[values.clone(), values]));
    }
    for scalar in [F32, F64] {
        let is_small = |x: &Constant| x.as_float().is_nan() || x.as_float().abs() < 1e15;
        let cast = function(&[scalar], |b, p| vec![b.cast(p[0], U64), b.cast(p[0], I64)]);
        check(&cast, &combinations(&[edges(scalar).into_iter().filter(is_small).collect()]));
    }
}

#[test]
fn a_nan_loses_in_min_and_max() {
    for scalar in [F32, F64] {
        check_edges(&[scalar; 2], |b, p| {
            // Adding zero hides the sign of a zero, which std leaves open.
            let zero = b.float(scalar, 0.0);
            let extremes = [Binary::Min, Binary::Max].map(|op| b.binary(op, p[0], p[1]));
            extremes.map(|extreme| b.binary(Binary::Add, extreme, zero)).into()
        });
    }
}

#[test]
fn comparisons() {
    for scalar in all_scalars() {
        check_edges(&[scalar; 2], |b, p| {
            let ops = [Compare::Eq, Compare::Ne, Compare::Lt, Compare::Le];
            ops.iter()
                .flat_map(|&op| [b.compare(op, p[0], p[1]), b.compare(op, p[1], p[0])])
                .collect()
        });
    }
}

#[test]
fn selections() {
    for scalar in all_scalars() {
        check_edges(&[Bool, scalar, scalar], |b, p| vec![b.select(p[0], p[1], p[2])]);
    }
}

#[test]
fn casts() {
    for from in all_scalars() {
        check_edges(&[from], |b, p| NUMBERS.iter().map(|&to| b.cast(p[0], to)).collect());
    }
    for (from, to) in [(F32, U32), (U32, F32), (F64, U64), (U64, F64)] {
        check_edges(&[from], |b, p| vec![b.bitcast(p[0], to)]);
    }
}

#[test]
fn exact_maths() {
    use Math::*;
    for scalar in [F32, F64] {
        let functions = [Floor, Ceil, Trunc, Round, RoundTiesEven, Sqrt];
        check_edges(&[scalar], |b, p| functions.iter().map(|&math| b.math(math, p)).collect());
        check_edges(&[scalar; 2], |b, p| vec![b.math(CopySign, p)]);
    }
}

#[test]
fn fused_multiply_adds_with_any_signs_and_any_operand_at_hand() {
    for scalar in [F32, F64] {
        let values = [1.1, -0.3, 0.0, 0.33, f64::INFINITY].map(|x| Constant::float(scalar, x));
        let cases = combinations(&[values.to_vec(), values.to_vec(), values.to_vec()]);
        for (signs, latest) in (0..8).flat_map(|signs| (0..3).map(move |latest| (signs, latest))) {
            let function = function(&[scalar; 3], |b, p| {
                let mut inputs = p.to_vec();
                inputs[latest] = b.binary(Binary::Add, p[latest], p[latest]);
                for k in (0..3).filter(|k| signs >> k & 1 == 1) {
                    inputs[k] = b.unary(Unary::Neg, inputs[k]);
                }
                let fused = b.fma(inputs[0], inputs[1], inputs[2]);
                let with_square = b.fma(inputs[0], inputs[0], fused);
                vec![b.fma(with_square, with_square, inputs[1]), fused]
            });
            check(&function, &cases);
        }
    }
}

#[test]
fn squares_that_are_folded_into_their_readers() {
    for scalar in [F32, F64] {
        check_edges(&[scalar; 3], |b, p| {
            let gap = b.binary(Binary::Sub, p[0], p[1]);
            let sum = b.fma(gap, gap, p[2]);
            let [of_sum, of_first] = [sum, p[0]].map(|x| b.binary(Binary::Mul, x, x));
            let product = b.binary(Binary::Mul, p[1], of_sum);
            vec![b.binary(Binary::Mul, of_first, product)]
        });
    }
}

#[test]
fn a_product_with_a_reciprocal_is_a_division() {
    let function = function(&[F32; 2], |b, p| {
        let reciprocal = b.unary(Unary::FastRecip, p[1]);
        vec![b.binary(Binary::Mul, reciprocal, p[0])]
    });
    let case = [vec![Constant::float(F32, 41.0); 2]];
    for (level, varying) in levels().into_iter().flat_map(|level| [(level, 0), (level, 3)]) {
        assert_eq!(run(level, &function, varying, &case, &[]), [[Constant::float(F32, 1.0)]]);
    }
}

#[test]
fn loads_from_columns_and_from_interleaved_memory() {
    const LEN: usize = 150;
    let mut random = fastrand::Rng::with_seed(1);
    for scalar in all_scalars() {
        let (size, greatest) = (scalar.bytes(), if scalar == Bool { 1 } else { u8::MAX });
        let items: Vec<Vec<u8>> =
            (0..LEN).map(|_| (0..2 * size).map(|_| random.u8(..=greatest)).collect()).collect();
        let mut planar = vec![0xee; 2 * size * 160];
        for (k, item) in items.iter().enumerate() {
            planar[k * size..][..size].copy_from_slice(&item[..size]);
            planar[(160 + k) * size..][..size].copy_from_slice(&item[size..]);
        }
        let interleaved = items.concat();
        let buffers = [
            Columns { bytes: &planar, len: LEN, column_stride: 160, item_stride: 1 },
            Columns { bytes: &interleaved, len: LEN, column_stride: 1, item_stride: 2 },
        ];
        let function = function(&[U64; 2], |b, p| {
            let loads = [0, 1].map(|buffer| b.load(scalar, Buffer(buffer), p[0], p[1]));
            vec![loads[0], loads[1], b.cast(loads[0], F64), b.len(Buffer(1))]
        });
        // Runs within the buffer and across its end, then items in no order.
        let scattered = [u64::MAX, 1 << 62, 149, 3, 3, 150, 0];
        let lists = [indices([0, size as u64]), indices((0..192).chain(scattered))];
        check_with(&function, 0..4, &combinations(&lists), &buffers, &[items.clone(), items]);
    }
}

#[test]
fn results_replace_parameters_all_at_once() {
    let function = function(&[F32, F32, F32, Bool, Bool], |b, p| {
        let (sum, product) = (b.binary(Binary::Add, p[0], p[1]), b.binary(Binary::Mul, p[0], p[2]));
        vec![sum, p[0], product, p[4], p[3]]
    });
    let values = |numbers: [f64; 3], flag: bool| {
        let flags = [flag, !flag].map(Constant::bool);
        [&numbers.map(|x| Constant::float(F32, x))[..], &flags].concat()
    };
    for slot in [Frame::uniform, Frame::varying] {
        let mut frame = Frame::new();
        let slots = [F32, F32, F32, Bool, Bool].map(|scalar| slot(&mut frame, scalar));
        let program = frame.compile(&function, &slots, &slots).unwrap();
        let mut machine = Machine::new(&frame, &[]);
        slots.iter().zip(values([2.0, 3.0, 5.0], true)).for_each(|(&s, x)| machine.set(s, x));
        machine.run(&program, u64::MAX);
        assert_eq!(slots.map(|slot| machine.get(slot, 63))[..], values([5.0, 2.0, 10.0], false));
    }
}
