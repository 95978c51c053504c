//! Patterns, structs, enums and equality.

use std::cmp::Ordering;

use tilefuse::prelude::*;

use super::check::{agree, pairs};

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Element)]
enum Phase {
    Solid = -300,
    Liquid = 5,
    Gas,
    None = 70_000,
}

const PHASES: [Phase; 4] = [Phase::Solid, Phase::Liquid, Phase::Gas, Phase::None];
const LIMIT: i32 = 7;
const ORIGIN: Option<(i32, Phase)> = Some((0, Phase::Gas));

#[pairwise]
#[allow(non_snake_case)]
fn arms((n, phase): (i32, Phase), _: u8) -> [i32; 8] {
    use Phase::{Gas, Liquid};
    let number = match n {
        0 => 1,
        1 | -2 => 2,
        small @ 3..=5 => small,
        LIMIT => LIMIT * 2,
        big if big > 10 => -big,
        ..-100 => 4,
        _ => 0,
    };
    let variant = match &phase {
        Phase::Solid => 10,
        Liquid | Gas => 20,
        Phase::None => 30,
    };
    let float = match n as f32 * 0.1 {
        0.1 => 1,
        -0.2 => 2,
        0.35..=0.75 => 3,
        _ => 4,
    };
    let either = match (n, 6 - n) {
        (x, _) | (_, x) if x > 4 => x,
        (x @ 4, _) | (_, x) => x * 100,
    };
    let constant = match (n != 1).then_some((n, phase)) {
        ORIGIN => 1,
        Some((T, Liquid)) => T * 2,
        Some(_) => 3,
        None => 4,
    };
    let byte = match n as u8 {
        b'\0' => 1,
        0xfe => 2,
        _ => 3,
    };
    [number, variant, float, either, constant, byte, phase as i32, i32::from(phase < Liquid)]
}

#[test]
fn arms_match_as_in_rust() {
    agree!(arms, pairs(&[-200, -2, 0, 1, 3, 4, 5, 7, 8, 12], &PHASES));
}

#[device]
#[derive(Clone, Copy, Debug, Default, PartialEq, Element)]
struct Mix<T> {
    #[position]
    u: T,
    #[strength]
    r#type: T,
}

#[derive(Clone, Copy, Debug, Element)]
struct Tagged<const N: usize>([f32; N], i32, u8);

#[device]
struct View<'a> {
    items: &'a [f32],
    scale: f32,
}

#[device]
impl<'a> View<'a> {
    fn tail(&self) -> &'a [f32] {
        &self.items[1..]
    }
}

#[pairwise]
fn shapes((mut mix, mut tagged): (Mix<f32>, Tagged<3>), _: u8) -> (Mix<f32>, Tagged<3>, [f32; 5]) {
    let Mix { u, r#type: v } = mix;
    let before = mix;
    mix.u = v;
    let Tagged([first, .., last], ..) = tagged;
    let Tagged(_, ref mut count, _) = tagged;
    *count += 1;
    if let Tagged([head, middle @ ..], 2.., flag) = &mut tagged {
        *head += middle[1];
        middle[0] = 9.0;
        *flag ^= 1;
    }
    let (a, b, c);
    [a, _, b] = tagged.0;
    Mix { u: c, .. } = before;
    (mix.r#type, _) = (a + b, 0);
    let view = View { scale: u, items: &tagged.0 };
    let ends = match view.tail() {
        [] => 0.0,
        [only] => *only,
        [x, .., y] => x - y * view.scale,
    };
    let rebuilt = Tagged([first, last, c], tagged.1, tagged.2);
    (
        Mix { u: mix.u + before.u, ..mix },
        rebuilt,
        [a, b, ends, Mix::<f32>::default().u, tagged.0[1]],
    )
}

#[test]
fn structs_come_apart_and_together() {
    let mixes = [Mix { u: 1.0, r#type: 2.0 }, Mix { u: -3.0, r#type: 0.5 }];
    agree!(shapes, pairs(&mixes, &[Tagged([1.0, 2.0, 4.0], 0, 1), Tagged([3.0, 5.0, 8.0], 4, 1)]));
}

/// Equal and ordered by the last digit alone.
#[derive(Clone, Copy, Debug, Element)]
struct Digit(u32);

#[device]
impl PartialEq for Digit {
    fn eq(&self, other: &Self) -> bool {
        self.0 % 10 == other.0 % 10
    }
}

#[device]
impl PartialOrd for Digit {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        (self.0 % 10).partial_cmp(&(other.0 % 10))
    }
}

/// `Any` equals every variant.
#[derive(Clone, Copy, Debug, Element)]
enum Suit {
    Red,
    Black,
    Any,
}

impl PartialEq for Suit {
    fn eq(&self, other: &Self) -> bool {
        *self as u8 == *other as u8 || matches!((self, other), (Self::Any, _) | (_, Self::Any))
    }
}

#[pairwise]
fn equality((a, b): (u32, u32), _: u8) -> [u8; 16] {
    let (x, y) = (a as f32, if b == 4 { f32::NAN } else { b as f32 });
    let suit = |n: u32| [Suit::Red, Suit::Black, Suit::Any][n as usize % 3];
    let odd = |n: u32| (n % 2 == 1).then_some(Digit(n));
    let long = |n: u32| std::array::from_fn::<_, 100, _>(|k| if k == 70 { n } else { 0 });
    [
        Digit(a) == Digit(b),
        Digit(a) >= Digit(b),
        [Digit(a), Digit(1)] != [Digit(b), Digit(11)],
        (Digit(a), x) == (Digit(b), y),
        (Digit(a), x) < (Digit(b), y),
        odd(a) == odd(b),
        suit(a) == suit(b),
        Vec2::new(x, y) == Vec2::new(y, y),
        Complex::new(x, 1.0) != Complex::new(y, 1.0),
        Mix { u: Digit(a), r#type: Digit(2) } == Mix { r#type: Digit(12), u: Digit(b) },
        [a, 3, 4][..b as usize % 4] == [3, 3],
        long(a) == long(b),
        [Digit(1), Digit(a)].contains(&Digit(b)),
        x.partial_cmp(&y) == Some(Ordering::Less),
        a.cmp(&b).reverse().then(x.total_cmp(&y)).is_ge(),
        matches!(a.cmp(&b), Ordering::Greater),
    ]
    .map(u8::from)
}

#[test]
fn equality_is_the_types_own() {
    let numbers = [0, 1, 2, 3, 4, 13, 14];
    agree!(equality, pairs(&numbers, &numbers));
}

#[pairwise]
fn options((a, b): (Option<i32>, Option<i32>), _: u8) -> [i32; 18] {
    let (mut taken, mut replaced, mut changed, mut filled) = (a, a, a, a);
    let moved = [taken.take(), replaced.replace(4)];
    if let Some(content) = changed.as_mut() {
        *content *= 3;
    }
    *filled.get_or_insert(8) += 1;
    [
        a.map(|n| n + 1),
        a.and(b),
        a.and_then(|n| b.map(|m| n * m)),
        a.or(b),
        a.or_else(|| b.filter(|n| *n > 0)),
        a.xor(b),
        a.zip(b).map(|(n, m)| n - m),
        Some(a).flatten().as_ref().copied(),
        Some(
            a.map_or(7, i32::abs) + b.map_or_else(|| 1, |n| n * 2) + a.unwrap_or_else(|| 2 * LIMIT),
        ),
        Some(i32::from(a.is_some_and(|n| n > 0)) + 2 * i32::from(b.is_none_or(|n| n > 0))),
        Some(a.unwrap_or_default() + a.iter().chain(&b).sum::<i32>()),
        (a.is_some() && b.is_none()).then(|| a.unwrap() * 2),
        moved[0],
        moved[1],
        taken,
        replaced,
        changed,
        filled,
    ]
    .map(|option| option.unwrap_or(-99))
}

#[test]
fn options_have_their_methods() {
    let values = [None, Some(-2), Some(3)];
    agree!(options, pairs(&values, &values));
}
