//! Lowers the operations on arrays.
//!
//! An array whose last reader changes it is changed in place. Such a write touches only the lanes
//! that run the block, so a lane that has left a loop keeps the array that it left with.

use super::code::{Place, Work};
use super::lower::Lowering;
use crate::cpu::program::{Action, ArrayAction, UniformArray};
use crate::cpu::rows::{is_wide, word_of};
use crate::ir::{Binary, Constant, Op, Scalar, Type, Value};

impl Lowering<'_> {
    /// Defines an array of uniform items.
    pub(super) fn table(&mut self, value: Value, items: &[Value]) {
        let constants = items.iter().map(|&item| self.function.constant(item).map(word_of));
        let table =
            constants.collect::<Option<_>>().map(UniformArray::Constant).unwrap_or_else(|| {
                let items: Vec<_> = items.iter().map(|&item| self.place(item)).collect();
                let start = self.frame.words.len();
                for &item in &items {
                    let word = Place::Word(self.frame.word());
                    self.code.push(Work::Uniform(Action::Choose), word, &[item; 3]);
                }
                UniformArray::Words(start..start + items.len())
            });
        self.tables.insert(value, table);
    }

    /// Computes a varying array.
    pub(super) fn array(&mut self, value: Value) -> Place {
        let ty = self.function.ty(value);
        match *self.function.op(value) {
            Op::Array(ref items) => {
                let array = self.fresh(ty, true);
                for (index, &item) in items.iter().enumerate() {
                    let index = self.constant(Constant::from_bits(Scalar::U64, index as u64));
                    let inputs = [self.row(item), index, Place::Word(self.mask)];
                    self.push_array(ArrayAction::Set { index_varies: false }, ty, array, &inputs);
                }
                array
            }
            Op::Fill(item) => {
                let (item, array) = (self.row(item), self.fresh(ty, true));
                self.push_array(ArrayAction::Fill, ty, array, &[item])
            }
            Op::Set { array, index, item, when } => {
                let (array, when) = (self.own_array(array), self.place(when));
                let inputs = [self.row(item), self.place(index), self.running(when)];
                let action = ArrayAction::Set { index_varies: self.varies(index) };
                self.push_array(action, ty, array, &inputs)
            }
            Op::Select(condition, mut changed, mut kept) => {
                let mut condition = self.place(condition);
                if !self.can_take(kept) && self.can_take(changed) {
                    std::mem::swap(&mut changed, &mut kept);
                    condition = self.not(condition, true);
                }
                let (array, changed) = (self.own_array(kept), self.read_array(changed));
                let mask = self.running(condition);
                self.copy_array(array, changed, ty, mask)
            }
            ref op => unreachable!("{op:?} gives no array"),
        }
    }

    /// Reads an item. A varying `bool` comes as a row.
    pub(super) fn get(&mut self, array: Value, index: Value) -> Place {
        let ty = self.function.ty(array);
        let (index_varies, index) = (self.varies(index), self.place(index));
        let (action, inputs) = match self.tables.get(&array).cloned() {
            Some(table) if !index_varies => {
                return self.uniform(Action::LookUp(table), &[index]);
            }
            Some(table) => (ArrayAction::LookUp(table), vec![index]),
            None => (ArrayAction::Get { index_varies }, vec![self.read_array(array), index]),
        };
        let item = self.fresh_row(ty.scalar());
        self.push_array(action, ty, item, &inputs)
    }

    /// Counts one use of an array, and gives a place to read it from.
    pub(super) fn read_array(&mut self, array: Value) -> Place {
        self.uses[array.index()] -= 1;
        let Some(table) = self.tables.get(&array).cloned() else { return self.place(array) };
        let ty = self.function.ty(array);
        let spread = self.fresh(ty, true);
        self.push_array(ArrayAction::Spread(table), ty, spread, &[])
    }

    /// Counts one use of an array, and gives a place that holds it and may be written.
    pub(super) fn own_array(&mut self, array: Value) -> Place {
        let (can_take, place) = (self.can_take(array), self.read_array(array));
        if can_take {
            return place;
        }
        let ty = self.function.ty(array);
        let (copy, all) = (self.fresh(ty, true), self.constant(Constant::bool(true)));
        self.copy_array(copy, place, ty, all)
    }

    pub(super) fn copy_array(&mut self, to: Place, from: Place, ty: Type, mask: Place) -> Place {
        self.push_array(ArrayAction::Copy, ty, to, &[from, mask])
    }

    /// Whether the next reader of an array is free to change what it gets.
    fn can_take(&self, array: Value) -> bool {
        !self.varies(array) || self.uses[array.index()] == 1 && self.is_local(array)
    }

    /// The mask of the lanes that run the block and in which `condition` holds.
    fn running(&mut self, condition: Place) -> Place {
        self.masks(Binary::And, [Place::Word(self.mask), condition], true)
    }

    fn push_array(&mut self, action: ArrayAction, ty: Type, to: Place, inputs: &[Place]) -> Place {
        let Type::Array(scalar, len) = ty else { unreachable!("{ty} is not an array") };
        let action = Action::Array { action, wide: is_wide(scalar), len: len as usize };
        self.code.push(Work::Other(action), to, inputs)
    }
}
