//! [`wall::image`](super::wall::image) as IR with no loop, for windows over views.

use super::wall::Wall;
use crate::ir::{Binary, Builder, Compare, Scalar, Unary, Value};

/// What a coordinate stands for.
pub(super) struct Image {
    /// A cell of the axis, even where a value is meant.
    pub(super) at: Value,
    /// The side whose value is meant where a condition holds.
    pub(super) value: Option<(usize, Value)>,
}

/// The image of `cell + offset` on an axis of `extent` cells. Coordinates are `u64`.
pub(super) fn image(
    builder: &mut Builder,
    walls: [Wall; 2],
    extent: Value,
    cell: Value,
    offset: i32,
) -> Image {
    if offset == 0 {
        return Image { at: cell, value: None };
    }
    let [extent, cell] = [extent, cell].map(|value| builder.cast(value, Scalar::I64));
    let mut axis = Axis { builder, walls, extent };
    let Image { at, value } =
        if walls[0] == Wall::Periodic || walls.into_iter().all(Wall::is_mirror) {
            Image { at: axis.repeating(cell, offset), value: None }
        } else {
            let at = axis.plus(cell, offset.into());
            axis.ending(at, usize::from(offset > 0))
        };
    Image { at: builder.cast(at, Scalar::U64), value }
}

/// The same on an axis that is longer than the grid's by `excess`. If it is shorter, the grid's last cell
/// lies past it. Gives a cell of the axis, and each side whose value is meant where a condition holds.
pub(super) fn staggered_image(
    builder: &mut Builder,
    walls: [Wall; 2],
    (extent, excess): (Value, i32),
    cell: Value,
    offset: i32,
) -> (Value, Vec<(usize, Value)>) {
    let within = image(builder, walls, extent, cell, offset);
    if excess >= 0 {
        return (within.at, within.value.into_iter().collect());
    }
    let one = builder.index(1);
    let last = builder.binary(Binary::Sub, extent, one);
    let beyond = image(builder, walls, extent, last, offset + 1);
    let is_within = builder.compare(Compare::Lt, cell, extent);
    let is_beyond = builder.unary(Unary::Not, is_within);
    let value = |(image, holds): (&Image, _)| {
        image.value.map(|(side, is_past)| (side, builder.binary(Binary::And, holds, is_past)))
    };
    let values =
        [(&within, is_within), (&beyond, is_beyond)].into_iter().filter_map(value).collect();
    (builder.select(is_within, within.at, beyond.at), values)
}

/// Coordinates are `i64` here.
struct Axis<'a> {
    builder: &'a mut Builder,
    walls: [Wall; 2],
    extent: Value,
}

impl Axis<'_> {
    /// Between periodic walls, or two mirrors.
    fn repeating(&mut self, cell: Value, offset: i32) -> Value {
        let mut period = self.extent;
        if self.walls[0].is_mirror() {
            let shared = self.walls.iter().filter(|&&wall| wall == Wall::MirrorAtCell).count();
            let twice = self.builder.binary(Binary::Add, period, period);
            let (both_ways, one) = (self.plus(twice, -(shared as i128)), self.number(1));
            period = self.builder.binary(Binary::Max, both_ways, one);
        }
        // The one division is the same for all cells.
        let distance = self.number(offset.unsigned_abs().into());
        let mut shift = self.builder.binary(Binary::Rem, distance, period);
        if offset < 0 {
            shift = self.builder.binary(Binary::Sub, period, shift);
        }
        let at = self.builder.binary(Binary::Add, cell, shift);
        let wraps = self.builder.compare(Compare::Le, period, at);
        let wrapped = self.builder.binary(Binary::Sub, at, period);
        let at = self.builder.select(wraps, wrapped, at);
        if self.walls[0].is_mirror() { self.reflected(at, 1) } else { at }
    }

    /// For a coordinate that can be past only `side`, where at most one wall is a mirror.
    fn ending(&mut self, at: Value, side: usize) -> Image {
        if self.walls[side].is_mirror() {
            let at = self.reflected(at, side);
            return self.ending(at, 1 - side);
        }
        let (edge, is_past) = self.edge(at, side);
        let value = (self.walls[side] == Wall::Value).then_some((side, is_past));
        Image { at: self.builder.select(is_past, edge, at), value }
    }

    /// `at`, reflected once if it is past the mirror on `side`.
    fn reflected(&mut self, at: Value, side: usize) -> Value {
        let (edge, is_past) = self.edge(at, side);
        let twice = self.builder.binary(Binary::Add, edge, edge);
        let at_cell = self.builder.binary(Binary::Sub, twice, at);
        let image = if self.walls[side] == Wall::MirrorAtFace {
            self.plus(at_cell, [-1, 1][side])
        } else {
            let one = self.number(1);
            let is_alone = self.builder.compare(Compare::Eq, self.extent, one);
            self.builder.select(is_alone, edge, at_cell)
        };
        self.builder.select(is_past, image, at)
    }

    /// The outermost cell of a side, and whether `at` is past it.
    fn edge(&mut self, at: Value, side: usize) -> (Value, Value) {
        let edge = if side == 0 { self.number(0) } else { self.plus(self.extent, -1) };
        let (low, high) = if side == 0 { (at, edge) } else { (edge, at) };
        (edge, self.builder.compare(Compare::Lt, low, high))
    }

    fn number(&mut self, number: i128) -> Value {
        self.builder.integer(Scalar::I64, number)
    }

    fn plus(&mut self, value: Value, amount: i128) -> Value {
        let amount = self.number(amount);
        self.builder.binary(Binary::Add, value, amount)
    }
}

#[cfg(test)]
mod tests {
    use super::super::wall;
    use super::*;
    use crate::ir::Constant;

    #[test]
    fn the_image_in_the_ir_is_that_of_the_host() {
        let sides = [Wall::Clamp, Wall::MirrorAtFace, Wall::MirrorAtCell, Wall::Value, Wall::Fixed];
        let pairs = sides.into_iter().flat_map(|low| sides.map(|high| [low, high]));
        let places = || (1..6).flat_map(|extent| (0..extent).map(move |cell| (extent, cell)));
        for walls in pairs.chain([[Wall::Periodic; 2]]) {
            for ((extent, cell), offset) in
                places().flat_map(|at| (-13..=13).map(move |by| (at, by)))
            {
                let mut builder = Builder::default();
                let [whole, at] = [extent, cell].map(|number| builder.index(number));
                let Image { at, value } = image(&mut builder, walls, whole, at, offset);
                let known = |value| builder.function().constant(value).map(Constant::bits).unwrap();
                assert!(known(at) < extent as u64);
                let found = match value {
                    Some((side, is_past)) if known(is_past) == 1 => wall::Image::Value(side),
                    _ => wall::Image::Cell(known(at) as i64),
                };
                let expected = wall::image(walls, extent as i64, cell as i64 + i64::from(offset));
                assert_eq!(found, expected, "{walls:?}, {cell} + {offset} of {extent}");
            }
        }
    }
}
