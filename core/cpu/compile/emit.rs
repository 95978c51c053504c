//! Turns nodes into instructions, choosing for each step the form that uses the value at hand.

use super::code::{self, Node, Place, Register, Signs, StripOp, Work};
use crate::cpu::kernels;
use crate::cpu::level::Level;
use crate::cpu::program::{Action, Instruction};
use crate::cpu::step::Step;
use crate::cpu::strip::Operation::{self, *};
use crate::ir::{Binary, Compare, Math};

pub(super) fn emit(code: &code::Code, addresses: &[usize], level: Level) -> Vec<Instruction> {
    let fixed = code.registers.iter().map(|register| matches!(register, Register::Fixed(_)));
    let mut emitter = Emitter {
        addresses,
        in_memory: fixed.collect(),
        instructions: Vec::new(),
        blocks: Vec::new(),
        steps: Vec::new(),
        wide: false,
        held: None,
        load: None,
        level,
        takes_extras: false,
    };
    // The first pass finds which registers are ever read from memory. The second stores only those.
    for _ in 0..2 {
        emitter.instructions.clear();
        for (at, node) in code.nodes.iter().enumerate() {
            if !emitter.accumulate(node, code.nodes.get(at + 1)) {
                emitter.node(node);
            }
        }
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
    load: Option<u32>,
    level: Level,
    /// Whether the latest step can still be told to store.
    takes_extras: bool,
}

impl Emitter<'_> {
    fn node(&mut self, node: &Node) {
        let action = match node.work {
            Work::StripOp(vector, wide) => {
                if wide != self.wide {
                    self.end_strip();
                    self.wide = wide;
                }
                return self.vector(vector, node.output, &node.inputs);
            }
            Work::Masks(op) if self.steps.is_empty() => Action::Words(kernels::masks(op)),
            Work::Masks(op) => {
                let code = match op {
                    Binary::And => MaskAnd,
                    Binary::Or => MaskOr,
                    _ => MaskXor,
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

    /// Adds `row += held * factor` without giving up the value at hand, if that is what `node` does
    /// and the next node needs that value too.
    fn accumulate(&mut self, node: &Node, next: Option<&Node>) -> bool {
        let (Work::StripOp(StripOp::MulAdd(Signs::Plain), _), &[a, b, sum], Some(held)) =
            (&node.work, &node.inputs[..], self.held)
        else {
            return false;
        };
        let factor = if a == held { b } else { a };
        let fits = (a == held || b == held) && is_row(factor) && sum == node.output;
        let pays = next.is_some_and(|next| next.inputs.contains(&held));
        let accumulates = fits && pays && sum != factor && sum != held;
        if accumulates {
            self.step(AccumulateRowRow, &[factor, sum]);
        }
        accumulates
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

    fn step(&mut self, code: Operation, places: &[Place]) {
        let operands = [0, 1, 2].map(|k| places.get(k).map_or(0, |&place| self.operand(place)));
        let rows = places.iter().rev().fold(0, |rows, &place| rows << 1 | u8::from(is_row(place)));
        let mut step = Step::new(code, operands, rows);
        self.takes_extras = code.takes_extras(self.level);
        match self.load.take() {
            Some(row) if self.takes_extras => step.load_first(row),
            Some(row) => self.steps.push(Step::new(TakeRow, [row, 0, 0], 1)),
            None => {}
        }
        self.steps.push(step);
    }

    fn last_step(&mut self) -> &mut Step {
        self.steps.last_mut().expect("a step was just added")
    }

    /// Brings a value to hand for the next step.
    fn hold(&mut self, place: Place) {
        match place {
            _ if self.held == Some(place) => {}
            Place::Register(_) => self.load = Some(self.operand(place)),
            Place::Word(_) => self.step(TakeWord, &[place]),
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

    fn unary(&mut self, code: Operation, input: Place) {
        self.hold(input);
        self.step(code, &[]);
    }

    fn store(&mut self, place: Place) {
        if std::mem::take(&mut self.takes_extras) {
            let row = self.operand(place);
            self.last_step().then_store(row);
        } else {
            self.step(Store, &[place]);
        }
    }

    fn vector(&mut self, vector: StripOp, output: Place, inputs: &[Place]) {
        match vector {
            StripOp::Move if self.held == Some(inputs[0]) => {}
            StripOp::Move => self.step(by_kind([TakeRow, TakeWord], inputs[0]), inputs),
            StripOp::Neg => self.unary(Neg, inputs[0]),
            StripOp::Abs => self.unary(Abs, inputs[0]),
            StripOp::Math(Math::CopySign) => {
                let (other, swapped) = self.hold_either(inputs[0], inputs[1]);
                let codes =
                    if swapped { [SignOntoRow, SignOntoWord] } else { [CopySignRow, CopySignWord] };
                self.step(by_kind(codes, other), &[other]);
            }
            StripOp::Math(function) => self.unary(of_one_float(function), inputs[0]),
            StripOp::Exp2 => self.unary(Exp2, inputs[0]),
            StripOp::Rsqrt => self.unary(Rsqrt, inputs[0]),
            StripOp::Arithmetic(Binary::Mul) if inputs[0] == inputs[1] => {
                self.unary(Square, inputs[0])
            }
            StripOp::Arithmetic(op) => {
                let (other, swapped) = self.hold_either(inputs[0], inputs[1]);
                self.step(by_kind(arithmetic(op, swapped), other), &[other]);
            }
            StripOp::Integers(op) => {
                let mut other = inputs[1];
                if op.is_commutative() {
                    other = self.hold_either(inputs[0], inputs[1]).0;
                } else {
                    self.hold(inputs[0]);
                }
                self.step(on_integers(op), &[other]);
            }
            StripOp::Fma => {
                let (other, _) = self.hold_either(inputs[0], inputs[1]);
                let codes = by_kind([[FmaRowRow, FmaRowWord], [FmaWordRow, FmaWordWord]], other);
                self.step(by_kind(codes, inputs[2]), &[other, inputs[2]]);
            }
            StripOp::MulAdd(signs) => self.mul_add(signs, inputs[0], inputs[1], inputs[2]),
            StripOp::MulSquare if self.held == Some(inputs[1]) => {
                self.step(Square, &[]);
                self.step(by_kind([MulRow, MulWord], inputs[0]), &inputs[..1]);
            }
            StripOp::MulSquare => {
                self.hold(inputs[0]);
                self.step(MulSquareRow, &inputs[1..]);
            }
            StripOp::AddSquaredGap => {
                let (a, b) = row_first(inputs[0], inputs[1]);
                self.hold(inputs[2]);
                let codes = [AddSquaredGapRowRow, AddSquaredGapRowWord];
                self.step(by_kind(codes, b), &[a, b]);
            }
            StripOp::Select => {
                let (other, swapped) = self.hold_either(inputs[1], inputs[2]);
                self.step(by_kind([SelectRow, SelectWord], other), &[other, inputs[0]]);
                self.last_step().invert = swapped;
            }
            StripOp::CompareFloats(op) => {
                let (other, swapped) = self.hold_either(inputs[0], inputs[1]);
                self.step(by_kind(float_test(op, swapped), other), &[other, output]);
                self.last_step().invert = op == Compare::Ne;
            }
            StripOp::CompareIntegers { op, signed } => {
                let (other, swapped) = self.hold_either(inputs[0], inputs[1]);
                self.step(integer_test(op, signed, swapped), &[other, output]);
                self.last_step().invert = matches!(op, Compare::Ne | Compare::Le);
            }
        }
        if let Place::Register(register) = output {
            self.held = Some(output);
            if self.in_memory[register] {
                self.store(output);
            }
        }
    }

    fn mul_add(&mut self, signs: Signs, a: Place, b: Place, c: Place) {
        let is_square = a == b && signs == Signs::Plain;
        if self.held == Some(c) && (is_row(a) || is_row(b)) {
            let (a, b) = row_first(a, b);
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

fn row_first(a: Place, b: Place) -> (Place, Place) {
    if is_row(a) { (a, b) } else { (b, a) }
}

fn by_kind<T>([for_row, for_word]: [T; 2], place: Place) -> T {
    if is_row(place) { for_row } else { for_word }
}

/// `swapped` says that the value at hand is the second operand.
fn arithmetic(op: Binary, swapped: bool) -> [Operation; 2] {
    match (op, swapped) {
        (Binary::Add, _) => [AddRow, AddWord],
        (Binary::Sub, false) => [SubRow, SubWord],
        (Binary::Sub, true) => [SubFromRow, SubFromWord],
        (Binary::Mul, _) => [MulRow, MulWord],
        (Binary::Div, false) => [DivRow, DivWord],
        (Binary::Div, true) => [DivIntoRow, DivIntoWord],
        (Binary::Min, _) => [MinRow, MinWord],
        (Binary::Max, _) => [MaxRow, MaxWord],
        _ => unreachable!("no strip does {op:?}"),
    }
}

fn of_one_float(function: Math) -> Operation {
    match function {
        Math::Sqrt => Sqrt,
        Math::Floor => Floor,
        Math::Ceil => Ceil,
        Math::Trunc => Trunc,
        Math::RoundTiesEven => RoundTiesEven,
        _ => unreachable!("no strip does {function:?}"),
    }
}

fn on_integers(op: Binary) -> Operation {
    match op {
        Binary::Add => IntegerAddRow,
        Binary::Sub => IntegerSubRow,
        Binary::Mul => IntegerMulRow,
        Binary::And => AndRow,
        Binary::Or => OrRow,
        Binary::Xor => XorRow,
        Binary::Shl => ShiftLeftCount,
        Binary::Shr => ShiftRightCount,
        _ => unreachable!("no strip does {op:?}"),
    }
}

/// For `Ne`, the opposite test.
fn float_test(op: Compare, swapped: bool) -> [Operation; 2] {
    match (op, swapped) {
        (Compare::Eq | Compare::Ne, _) => [EqualRow, EqualWord],
        (Compare::Lt, false) => [LessRow, LessWord],
        (Compare::Lt, true) => [GreaterRow, GreaterWord],
        (Compare::Le, false) => [AtMostRow, AtMostWord],
        (Compare::Le, true) => [AtLeastRow, AtLeastWord],
    }
}

/// For `Ne` and `Le`, the opposite test.
fn integer_test(op: Compare, signed: bool, swapped: bool) -> Operation {
    match (op, signed, (op == Compare::Lt) != swapped) {
        (Compare::Eq | Compare::Ne, ..) => SameBitsRow,
        (_, false, true) => UnsignedLessRow,
        (_, false, false) => UnsignedGreaterRow,
        (_, true, true) => SignedLessRow,
        (_, true, false) => SignedGreaterRow,
    }
}
