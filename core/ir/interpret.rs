//! Runs a function one scalar at a time: the reference that passes and back ends are tested against,
//! and the way that a plain function takes a derivative.

use std::rc::Rc;

use super::{Buffer, Constant, Function, Op, Scalar, Statement, Type, Value, eval};

/// The items of one buffer, each as its packed little-endian bytes.
pub(crate) type Items = Vec<Vec<u8>>;

/// The results of `function` on `arguments`.
pub(crate) fn run(function: &Function, arguments: &[Constant], buffers: &[Items]) -> Vec<Constant> {
    run_counting(function, arguments, buffers).0
}

/// The same, and how many operations it took.
pub(crate) fn run_counting(
    function: &Function,
    arguments: &[Constant],
    buffers: &[Items],
) -> (Vec<Constant>, u64) {
    let values = vec![Rc::from([]); function.value_count()];
    let mut machine = Machine { function, buffers, values, operations: 0 };
    for (parameter, &argument) in function.parameters.iter().zip(arguments) {
        machine.values[parameter.index()] = Rc::from([argument]);
    }
    machine.block(&function.body);
    (function.results.iter().map(|&result| machine.scalar(result)).collect(), machine.operations)
}

/// The items of an array, or a scalar alone.
type Data = Rc<[Constant]>;

struct Machine<'a> {
    function: &'a Function,
    buffers: &'a [Items],
    values: Vec<Data>,
    operations: u64,
}

impl Machine<'_> {
    fn data(&self, value: Value) -> Data {
        match self.function.constant(value) {
            Some(constant) => Rc::from([constant]),
            None => self.values[value.index()].clone(),
        }
    }

    fn scalar(&self, value: Value) -> Constant {
        self.function.constant(value).unwrap_or_else(|| self.values[value.index()][0])
    }

    fn block(&mut self, block: &[Statement]) {
        for statement in block {
            match statement {
                Statement::Let(value) => {
                    self.operations += 1;
                    self.values[value.index()] = self.compute(*value);
                }
                Statement::Loop(each) => {
                    let mut state: Vec<_> =
                        each.carried.iter().map(|v| self.data(v.initial)).collect();
                    let mut running = self.scalar(each.enter).as_bool();
                    while running {
                        self.assign(each.carried.iter().map(|variable| variable.current), state);
                        self.block(&each.body);
                        running = self.scalar(each.again).as_bool();
                        state =
                            each.carried.iter().map(|variable| self.data(variable.next)).collect();
                    }
                    self.assign(statement.outputs(), state);
                }
                Statement::When(when) => {
                    let holds = self.scalar(when.condition).as_bool();
                    if holds {
                        self.block(&when.body);
                    }
                    // All bits set, a NaN, so that a use of what was skipped shows.
                    let poison = |value| Constant::from_bits(self.function.scalar(value), u64::MAX);
                    let export =
                        |value| if holds { self.data(value) } else { Rc::from([poison(value)]) };
                    let exports = when.exports.iter().map(|&(inside, _)| export(inside)).collect();
                    self.assign(statement.outputs(), exports);
                }
            }
        }
    }

    fn assign(&mut self, values: impl IntoIterator<Item = Value>, data: Vec<Data>) {
        values.into_iter().zip(data).for_each(|(value, data)| self.values[value.index()] = data);
    }

    fn compute(&self, value: Value) -> Data {
        let ty = self.function.ty(value);
        let position = |index| self.scalar(index).bits() as usize;
        let scalar = match (self.function.op(value), ty) {
            (&Op::Select(condition, a, b), _) => {
                return self.data(if self.scalar(condition).as_bool() { a } else { b });
            }
            (Op::Array(items), _) => return items.iter().map(|&item| self.scalar(item)).collect(),
            (&Op::Fill(item), Type::Array(_, len)) => {
                return vec![self.scalar(item); len as usize].into();
            }
            (&Op::Set { array, index, item, when }, _) => {
                let mut items = self.data(array).to_vec();
                if self.scalar(when).as_bool() && position(index) < items.len() {
                    items[position(index)] = self.scalar(item);
                }
                return items.into();
            }
            (&Op::Get { array, index }, _) => {
                let items = self.data(array);
                items[position(index).min(items.len() - 1)]
            }
            (&Op::Load { buffer, column, item }, _) => {
                self.load(ty.scalar(), buffer, position(column), position(item))
            }
            (&Op::Len(buffer), _) => {
                Constant::from_bits(Scalar::U64, self.buffers[buffer.0 as usize].len() as u64)
            }
            (op, _) => eval::op(op, ty.scalar(), |operand| Some(self.scalar(operand)))
                .expect("every other operation is on scalars"),
        };
        Rc::from([scalar])
    }

    fn load(&self, scalar: Scalar, buffer: Buffer, column: usize, item: usize) -> Constant {
        let mut word = [0; 8];
        if let Some(bytes) = self.buffers[buffer.0 as usize].get(item) {
            word[..scalar.bytes()].copy_from_slice(&bytes[column..][..scalar.bytes()]);
        }
        Constant::from_bits(scalar, u64::from_le_bytes(word))
    }
}
