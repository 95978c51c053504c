//! Lowers a function's statements to nodes: its blocks, its loops and the moves that end them.

use std::collections::{HashMap, HashSet};

use super::code::{Code, Place, Register, StripOp, Work};
use super::varying::varying;
use crate::cpu::program::{Action, UniformArray};
use crate::cpu::rows::{is_wide, row_size};
use crate::cpu::{Frame, Slot};
use crate::ir::{Binary, Constant, Function, Loop, Op, Scalar, Statement, Type, Value, When};

pub(super) struct Lowering<'a> {
    pub(super) function: &'a Function,
    pub(super) frame: &'a mut Frame,
    pub(super) code: Code,
    varying: Vec<bool>,
    places: Vec<Option<Place>>,
    /// The one register for each row of a slot or a constant.
    fixed: HashMap<usize, Place>,
    pub(super) tables: HashMap<Value, UniformArray>,
    /// For each varying index that a load takes, the word that says whether its items are adjacent.
    pub(super) runs: HashMap<Value, Place>,
    /// For each index that counts up, the word and the uniform values whose sum is its first lane.
    pub(super) counts: HashMap<Value, (usize, Vec<Value>)>,
    /// How many times each value is read. An array's count falls as its readers are lowered.
    pub(super) uses: Vec<u32>,
    /// The number of loops around each value's definition.
    depths: Vec<usize>,
    depth: usize,
    /// The word with the mask of the lanes that run the open block.
    pub(super) mask: usize,
}

/// One of several assignments that happen at once.
struct Move {
    to: Place,
    from: Place,
    ty: Type,
    /// Whether lanes that are not running the block must keep their values.
    masked: bool,
}

pub(super) fn lower(
    function: &Function,
    parameters: &[Slot],
    results: &[Slot],
    frame: &mut Frame,
) -> Code {
    let varying = varying(function, parameters);
    let (mut runs, mut counts) = (HashMap::new(), HashMap::new());
    for (&parameter, slot) in
        function.parameters.iter().zip(parameters).filter(|each| each.1.counts)
    {
        counts.insert(parameter, (slot.at, Vec::new()));
    }
    for value in function.computed() {
        if let Op::Binary(Binary::Add, a, b) = *function.op(value) {
            let plus = |a, b: Value| {
                let (word, terms): &(usize, Vec<Value>) =
                    counts.get(&a).filter(|_| !varying[b.index()])?;
                Some((*word, [&terms[..], &[b]].concat()))
            };
            let sum = plus(a, b).or_else(|| plus(b, a));
            counts.extend(sum.map(|sum| (value, sum)));
        }
        if let Op::Load { column, item, .. } = *function.op(value)
            && varying[item.index()]
            && !varying[column.index()]
            && !(counts.contains_key(&item) && function.scalar(value).bytes() >= 4)
        {
            runs.entry(item).or_insert_with(|| Place::Word(frame.word()));
        }
    }
    let mut lowering = Lowering {
        function,
        frame,
        code: Code::default(),
        varying,
        places: vec![None; function.value_count()],
        fixed: HashMap::new(),
        tables: HashMap::new(),
        runs,
        counts,
        uses: function.use_counts(),
        depths: vec![0; function.value_count()],
        depth: 0,
        mask: Frame::ACTIVE,
    };
    for (&parameter, &slot) in function.parameters.iter().zip(parameters) {
        let mut place = lowering.slot(slot);
        if slot.counts {
            let row = lowering.fresh(Scalar::U64, true);
            place = lowering.code.push(Work::Other(Action::Count), row, &[place]);
        }
        lowering.define(parameter, place);
    }
    lowering.block(&function.body);
    lowering.results(results);
    lowering.code
}

/// Values and their places.
impl Lowering<'_> {
    pub(super) fn varies(&self, value: Value) -> bool {
        self.varying[value.index()]
    }

    /// Whether a value is defined anew each time the open block runs, or by a `When` around it.
    pub(super) fn is_local(&self, value: Value) -> bool {
        self.depths[value.index()] == self.depth
    }

    pub(super) fn place(&mut self, value: Value) -> Place {
        match self.function.constant(value) {
            Some(constant) => self.constant(constant),
            None => self.places[value.index()].expect("a value is defined before it is used"),
        }
    }

    pub(super) fn constant(&mut self, constant: Constant) -> Place {
        Place::Word(self.frame.constant_word(constant))
    }

    /// A new place for a value of this type.
    pub(super) fn fresh(&mut self, ty: impl Into<Type>, varies: bool) -> Place {
        match ty.into() {
            Type::Array(scalar, len) => {
                let size = if is_wide(scalar) { len } else { len.div_ceil(2) };
                self.code.register(Register::Array(size as usize))
            }
            Type::Scalar(scalar) if varies && scalar != Scalar::Bool => {
                self.code.register(Register::Row(row_size(is_wide(scalar))))
            }
            Type::Scalar(_) => Place::Word(self.frame.word()),
        }
    }

    /// A row with the value that is at `place`. A `bool` becomes a `u32` of 0 or 1.
    pub(super) fn in_row(&mut self, place: Place, scalar: Scalar) -> Place {
        let Place::Word(word) = place else { return place };
        if scalar == Scalar::Bool {
            let [one, zero] = [1, 0].map(|n| self.constant(Constant::integer(Scalar::U32, n)));
            return self.vector(StripOp::Select, Scalar::U32, &[place, one, zero]);
        }
        match self.frame.constant_row(word, is_wide(scalar)) {
            Some(at) => self.fixed(at),
            None => self.vector(StripOp::Move, scalar, &[place]),
        }
    }

    pub(super) fn row(&mut self, value: Value) -> Place {
        let place = self.place(value);
        self.in_row(place, self.function.scalar(value))
    }

    /// A uniform value from lane 0 of a varying one.
    pub(super) fn first_lane(&mut self, place: Place, scalar: Scalar) -> Place {
        let action = match scalar {
            Scalar::Bool => Action::Words(|mask, _| (mask & 1).wrapping_neg()),
            _ => Action::FirstLane { wide: is_wide(scalar) },
        };
        let word = self.fresh(scalar, false);
        self.code.push(Work::Other(action), word, &[place])
    }

    /// Adds a step of a strip on lanes of `scalar`.
    pub(super) fn vector(&mut self, vector: StripOp, scalar: Scalar, inputs: &[Place]) -> Place {
        let is_test = matches!(vector, StripOp::CompareFloats(_) | StripOp::CompareIntegers { .. });
        let output = self.fresh(if is_test { Scalar::Bool } else { scalar }, true);
        self.code.push(Work::StripOp(vector, is_wide(scalar)), output, inputs)
    }

    fn fixed(&mut self, at: usize) -> Place {
        *self.fixed.entry(at).or_insert_with(|| self.code.register(Register::Fixed(at)))
    }

    fn slot(&mut self, slot: Slot) -> Place {
        if slot.is_row() { self.fixed(slot.at) } else { Place::Word(slot.at) }
    }

    fn define(&mut self, value: Value, place: Place) {
        self.places[value.index()] = Some(place);
        self.depths[value.index()] = self.depth;
        if let Some(&run) = self.runs.get(&value) {
            self.code.push(Work::Other(Action::FindRun), run, &[place]);
        }
    }
}

/// Statements.
impl Lowering<'_> {
    fn block(&mut self, block: &[Statement]) {
        for statement in block {
            match *statement {
                Statement::Let(value) => {
                    let place = match self.function.op(value) {
                        Op::Array(items) if !self.varies(value) => {
                            self.table(value, items);
                            continue;
                        }
                        _ if self.function.ty(value).is_array() => self.array(value),
                        _ => self.scalar(value),
                    };
                    self.define(value, place);
                }
                Statement::Loop(ref each) => self.repeat(each),
                Statement::When(ref when) => self.when(when),
            }
        }
    }

    /// Opens a block for the running lanes in which `condition` holds. Gives the mask to go back to.
    fn open(&mut self, condition: Value, repeats: bool) -> usize {
        let (inputs, inner) = ([Place::Word(self.mask), self.place(condition)], self.frame.word());
        self.code.push(Work::Open { repeats }, Place::Word(inner), &inputs);
        std::mem::replace(&mut self.mask, inner)
    }

    fn close(&mut self, again: Place, outer: usize) {
        let inner = Place::Word(std::mem::replace(&mut self.mask, outer));
        self.code.push(Work::Close, inner, &[inner, again]);
    }

    fn when(&mut self, when: &When) {
        let outer = self.open(when.condition, false);
        self.block(&when.body);
        self.close(Place::Word(outer), outer);
        for &(inside, outside) in &when.exports {
            let place = self.place(inside);
            self.define(outside, place);
        }
    }

    fn repeat(&mut self, each: &Loop) {
        let diverges = self.varies(each.enter) || self.varies(each.again);
        let mut homes = Vec::new();
        for variable in &each.carried {
            let current = self.copy(variable.initial, self.varies(variable.current));
            // A counter is one word for the lanes in the loop, but each lane leaves with its own.
            let apart = self.varies(variable.last) != self.varies(variable.current)
                && self.uses[variable.last.index()] > 0;
            homes.push((current, if apart { self.copy(variable.initial, true) } else { current }));
        }

        let outer = self.open(each.enter, true);
        self.depth += 1;
        for (variable, &(current, _)) in each.carried.iter().zip(&homes) {
            self.define(variable.current, current);
        }
        self.block(&each.body);
        let mut again = self.place(each.again);
        if homes.iter().any(|&(current, _)| current == again) {
            again = self.copy(each.again, true);
        }
        let mut moves = Vec::new();
        for (variable, &(current, last)) in each.carried.iter().zip(&homes) {
            let ty = self.function.ty(variable.next);
            let from = if ty.is_array() {
                self.read_array(variable.next)
            } else {
                self.place(variable.next)
            };
            if last != current {
                moves.push(Move { to: last, from, ty, masked: true });
            }
            let masked = diverges && last == current && self.uses[variable.last.index()] > 0;
            moves.push(Move { to: current, from, ty, masked });
        }
        self.assign_at_once(moves);
        self.depth -= 1;
        self.close(again, outer);

        for (variable, &(_, last)) in each.carried.iter().zip(&homes) {
            self.define(variable.last, last);
        }
    }

    fn results(&mut self, slots: &[Slot]) {
        let mut moves = Vec::new();
        for (&result, &slot) in self.function.results.iter().zip(slots) {
            let mut from = self.place(result);
            if self.varies(result) && !slot.varying {
                from = self.first_lane(from, slot.scalar);
            }
            moves.push(Move { to: self.slot(slot), from, ty: slot.scalar.into(), masked: false });
        }
        self.assign_at_once(moves);
    }

    /// A place that starts with a value and may be written.
    fn copy(&mut self, value: Value, varies: bool) -> Place {
        let ty = self.function.ty(value);
        if ty.is_array() {
            return self.own_array(value);
        }
        let (to, from) = (self.fresh(ty, varies), self.place(value));
        self.assign(&Move { to, from, ty, masked: false });
        to
    }

    fn assign_at_once(&mut self, mut moves: Vec<Move>) {
        moves.retain(|each| each.to != each.from);
        let written: HashSet<_> = moves.iter().map(|each| each.to).collect();
        for each in moves.iter_mut().filter(|each| written.contains(&each.from)) {
            let to = self.fresh(each.ty, each.from.register().is_some());
            self.assign(&Move { to, masked: false, ..*each });
            each.from = to;
        }
        // Rows first, so that they join the strip that computed them.
        moves.sort_by_key(|each| each.ty.is_array() || each.to.register().is_none());
        moves.iter().for_each(|each| self.assign(each));
    }

    fn assign(&mut self, &Move { to, from, ty, masked }: &Move) {
        let (mask, wide) = (Place::Word(self.mask), is_wide(ty.scalar()));
        match (to, masked) {
            _ if ty.is_array() => self.copy_array(to, from, ty, mask),
            (Place::Register(_), false) => {
                self.code.push(Work::StripOp(StripOp::Move, wide), to, &[from])
            }
            (Place::Register(_), true) => {
                self.code.push(Work::StripOp(StripOp::Select, wide), to, &[mask, from, to])
            }
            (Place::Word(_), false) => self.code.push(Work::Other(Action::Choose), to, &[from; 3]),
            (Place::Word(_), true) => {
                self.code.push(Work::Other(Action::Choose), to, &[mask, from, to])
            }
        };
    }
}
