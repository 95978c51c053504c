//! Turns nodes into instructions, choosing for each step the form that uses the value at hand.

use super::code::{self, Node, Place, Register, Signs, Vector, Work};
use crate::cpu::kernels;
use crate::cpu::program::{Action, Instruction};
use crate::cpu::strip::{Code, Step};
use crate::ir::{Binary, Compare};

pub(super) fn emit(code: &code::Code, addresses: &[usize]) -> Vec<Instruction> {
    let fixed = code.registers.iter().map(|register| matches!(register, Register::Fixed(_)));
    let mut emitter = Emitter {
        addresses,
        in_memory: fixed.collect(),
        instructions: Vec::new(),
        blocks: Vec::new(),
        steps: Vec::new(),
        wide: false,
        held: None,
        load: Step::NONE,
    };
    // The first pass finds which registers are ever read from memory. The second stores only those.
    for _ in 0..2 {
        emitter.instructions.clear();
        code.nodes.iter().for_each(|node| emitter.node(node));
        emitter.end_strip();
    }
    emitter.instructions
}

struct Emitter<'a> {
    addresses: &'a [usize],
    in_memory: Vec<bool>,
    instructions: Vec<Instruction>,
    /// The `Skip` of each open block, and whether the block repeats.
    blocks: Vec<(usize, bool)>,
    /// The open strip.
    steps: Vec<Step>,
    wide: bool,
    /// The register whose value is at hand.
    held: Option<Place>,
    /// The row that the next step must take up.
    load: u32,
}

impl Emitter<'_> {
    fn node(&mut self, node: &Node) {
        let action = match node.work {
            Work::Vector(vector, wide) => {
                if wide != self.wide {
                    self.end_strip();
                    self.wide = wide;
                }
                return self.vector(vector, node.output, &node.inputs);
            }
            Work::Masks(op) if self.steps.is_empty() => Action::Words(kernels::masks(op)),
            Work::Masks(op) => {
                let code = match op {
                    Binary::And => Code::MaskAnd,
                    Binary::Or => Code::MaskOr,
                    _ => Code::MaskXor,
                };
                return self.step(code, &[node.inputs[0], node.inputs[1], node.output]);
            }
            Work::Uniform(ref action) => action.clone(),
            Work::Other(ref action) => {
                self.end_strip();
                action.clone()
            }
            Work::Open { repeats } => {
                self.end_strip();
                self.blocks.push((self.instructions.len(), repeats));
                Action::Skip { to: 0 }
            }
            Work::Close => {
                self.end_strip();
                let (skip, repeats) = self.blocks.pop().expect("a block is open");
                let to = self.instructions.len() + usize::from(repeats);
                self.instructions[skip].action = Action::Skip { to };
                if !repeats {
                    return;
                }
                Action::Repeat { to: skip + 1 }
            }
        };
        // An action that takes fewer inputs than it has room for gets its last one again.
        let input = |k: usize| node.inputs.get(k).or(node.inputs.last()).copied();
        let inputs = [0, 1, 2].map(|k| input(k).map_or(0, |place| self.address(place)));
        let output = self.address(node.output);
        self.instructions.push(Instruction { action, output, inputs });
    }

    fn end_strip(&mut self) {
        self.held = None;
        if !self.steps.is_empty() {
            let steps = std::mem::take(&mut self.steps).into();
            let action = Action::Strip { wide: self.wide, steps };
            self.instructions.push(Instruction { action, output: 0, inputs: [0; 3] });
        }
    }

    /// The address of a place that is used from memory.
    fn address(&mut self, place: Place) -> usize {
        match place {
            Place::Word(word) => word,
            Place::Register(register) => {
                self.in_memory[register] = true;
                self.addresses[register]
            }
        }
    }

    /// The same, as a step spells it.
    fn operand(&mut self, place: Place) -> u32 {
        let lanes_in_a_word = if is_row(place) && !self.wide { 2 } else { 1 };
        self.address(place) as u32 * lanes_in_a_word
    }

    fn step(&mut self, code: Code, places: &[Place]) {
        let operands = [0, 1, 2].map(|k| places.get(k).map_or(0, |&place| self.operand(place)));
        let load = std::mem::replace(&mut self.load, Step::NONE);
        self.steps.push(Step { code, invert: false, load, store: Step::NONE, operands });
    }

    fn last_step(&mut self) -> &mut Step {
        self.steps.last_mut().expect("a step was just added")
    }

    /// Brings a value to hand for the next step.
    fn hold(&mut self, place: Place) {
        match place {
            _ if self.held == Some(place) => {}
            Place::Register(_) => self.load = self.operand(place),
            Place::Word(_) => self.step(Code::TakeWord, &[place]),
        }
        self.held = Some(place).filter(|&place| is_row(place));
    }

    /// Brings whichever is cheaper to hand. Gives the other, and whether that is `a`.
    fn hold_either(&mut self, a: Place, b: Place) -> (Place, bool) {
        let swap = self.held != Some(a) && (self.held == Some(b) || !is_row(a));
        let (held, other) = if swap { (b, a) } else { (a, b) };
        self.hold(held);
        (other, swap)
    }

    fn vector(&mut self, vector: Vector, output: Place, inputs: &[Place]) {
        let mut unary = |code| {
            self.hold(inputs[0]);
            self.step(code, &[]);
        };
        match vector {
            Vector::Move if !is_row(inputs[0]) => self.hold(inputs[0]),
            Vector::Move => unary(Code::Keep),
            Vector::Neg => unary(Code::Neg),
            Vector::Abs => unary(Code::Abs),
            Vector::Sqrt => unary(Code::Sqrt),
            Vector::Rsqrt => unary(Code::Rsqrt),
            Vector::Arithmetic(Binary::Mul) if inputs[0] == inputs[1] => unary(Code::Square),
            Vector::Arithmetic(op) => {
                let (other, swapped) = self.hold_either(inputs[0], inputs[1]);
                self.step(by_kind(arithmetic(op, swapped), other), &[other]);
            }
            Vector::Fma(signs) => self.fma(signs, inputs[0], inputs[1], inputs[2]),
            Vector::Select => {
                let (other, swapped) = self.hold_either(inputs[1], inputs[2]);
                self.step(by_kind([Code::SelectRow, Code::SelectWord], other), &[other, inputs[0]]);
                self.last_step().invert = swapped;
            }
            Vector::CompareFloats(op) => {
                let (other, swapped) = self.hold_either(inputs[0], inputs[1]);
                self.step(by_kind(float_test(op, swapped), other), &[other, output]);
                self.last_step().invert = op == Compare::Ne;
            }
            Vector::CompareIntegers { op, signed } => {
                let (other, swapped) = self.hold_either(inputs[0], inputs[1]);
                self.step(integer_test(op, signed, swapped), &[other, output]);
                self.last_step().invert = matches!(op, Compare::Ne | Compare::Le);
            }
        }
        if let Place::Register(register) = output {
            self.held = Some(output);
            if self.in_memory[register] {
                self.last_step().store = self.operand(output);
            }
        }
    }

    fn fma(&mut self, signs: Signs, a: Place, b: Place, c: Place) {
        use Code::*;
        let is_square = a == b && signs == Signs::Plain;
        if self.held == Some(c) && (is_row(a) || is_row(b)) {
            let (a, b) = if is_row(a) { (a, b) } else { (b, a) };
            let codes = match signs {
                _ if is_square => [AddSquareRow; 2],
                Signs::Plain => [AddProductRowRow, AddProductRowWord],
                Signs::NegatedProduct => [SubProductRowRow, SubProductRowWord],
                Signs::NegatedAddend => [SubFromProductRowRow, SubFromProductRowWord],
            };
            return self.step(by_kind(codes, b), &[a, b]);
        }
        let (other, _) = self.hold_either(a, b);
        let codes = match signs {
            _ if is_square => return self.step(by_kind([SquareAddRow, SquareAddWord], c), &[c]),
            Signs::Plain => [[MulAddRowRow, MulAddRowWord], [MulAddWordRow, MulAddWordWord]],
            Signs::NegatedAddend => {
                [[MulSubRowRow, MulSubRowWord], [MulSubWordRow, MulSubWordWord]]
            }
            Signs::NegatedProduct => {
                [[MulSubFromRowRow, MulSubFromRowWord], [MulSubFromWordRow, MulSubFromWordWord]]
            }
        };
        self.step(by_kind(by_kind(codes, other), c), &[other, c]);
    }
}

fn is_row(place: Place) -> bool {
    place.register().is_some()
}

fn by_kind<T>([for_row, for_word]: [T; 2], place: Place) -> T {
    if is_row(place) { for_row } else { for_word }
}

/// `swapped` says that the value at hand is the second operand.
fn arithmetic(op: Binary, swapped: bool) -> [Code; 2] {
    match (op, swapped) {
        (Binary::Add, _) => [Code::AddRow, Code::AddWord],
        (Binary::Sub, false) => [Code::SubRow, Code::SubWord],
        (Binary::Sub, true) => [Code::SubFromRow, Code::SubFromWord],
        (Binary::Mul, _) => [Code::MulRow, Code::MulWord],
        (Binary::Div, false) => [Code::DivRow, Code::DivWord],
        (Binary::Div, true) => [Code::DivIntoRow, Code::DivIntoWord],
        (Binary::Min, _) => [Code::MinRow, Code::MinWord],
        (Binary::Max, _) => [Code::MaxRow, Code::MaxWord],
        _ => unreachable!("no strip does {op:?}"),
    }
}

/// For `Ne`, the opposite test.
fn float_test(op: Compare, swapped: bool) -> [Code; 2] {
    match (op, swapped) {
        (Compare::Eq | Compare::Ne, _) => [Code::EqualRow, Code::EqualWord],
        (Compare::Lt, false) => [Code::LessRow, Code::LessWord],
        (Compare::Lt, true) => [Code::GreaterRow, Code::GreaterWord],
        (Compare::Le, false) => [Code::AtMostRow, Code::AtMostWord],
        (Compare::Le, true) => [Code::AtLeastRow, Code::AtLeastWord],
    }
}

/// For `Ne` and `Le`, the opposite test.
fn integer_test(op: Compare, signed: bool, swapped: bool) -> Code {
    match (op, signed, (op == Compare::Lt) != swapped) {
        (Compare::Eq | Compare::Ne, ..) => Code::SameBitsRow,
        (_, false, true) => Code::UnsignedLessRow,
        (_, false, false) => Code::UnsignedGreaterRow,
        (_, true, true) => Code::SignedLessRow,
        (_, true, false) => Code::SignedGreaterRow,
    }
}
