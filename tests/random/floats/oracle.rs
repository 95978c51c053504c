//! Evaluates a formula as it is written and in `f64`, with a running bound on the first one's error.

use tilefuse::Real;

use super::formula::{Formula, INPUTS, Method, Node};

/// One value of a formula.
#[derive(Clone, Copy, Debug)]
pub struct Judged<T> {
    pub plain: T,
    /// It decides as the plain function does.
    pub precise: f64,
    /// How far roundings could have moved the plain value. It may be infinite or NaN.
    pub error: f64,
    /// Whether nothing on the way to it overflowed or underflowed.
    pub is_in_range: bool,
}

pub fn judge<T: Real>(formula: &Formula, inputs: [T; INPUTS]) -> [Judged<T>; 2] {
    let mut values: Vec<Judged<T>> = Vec::new();
    for node in &formula.nodes {
        values.push(match *node {
            Node::Input(k) => exact(inputs[k]),
            Node::Constant(x) => exact(T::of(x.into())),
            Node::Arithmetic(sign, a, b) => arithmetic(sign, values[a], values[b]),
            Node::Method(method, a) => function(method, values[a]),
            Node::Power(a, exponent) => {
                let (a, exponent) = (values[a], f64::from(exponent));
                let precise = a.precise.abs().powf(exponent)
                    * a.plain.as_f64().signum().powf(exponent.trunc());
                let precise = if exponent.fract() == 0.0 { precise } else { precise.abs() };
                rounded(
                    a.plain.powf(T::of(exponent)),
                    precise,
                    (precise * exponent).abs() * a.relative(),
                    &[a],
                )
            }
            Node::Max(a, b) => {
                let (a, b) = (values[a], values[b]);
                let larger = if a.plain.is_nan() || b.plain > a.plain { b } else { a };
                Judged {
                    error: a.error + b.error,
                    is_in_range: a.is_in_range && b.is_in_range,
                    ..larger
                }
            }
            Node::Choice([a, b, c, d]) => {
                values[if values[a].plain < values[b].plain { c } else { d }]
            }
        });
    }
    formula.results.map(|result| values[result])
}

impl<T> Judged<T> {
    /// Its relative error. One that is too large for first-order bounds counts as infinite.
    fn relative(&self) -> f64 {
        let relative = if self.error == 0.0 { 0.0 } else { self.error / self.precise.abs() };
        if relative < 0.02 { relative } else { f64::INFINITY }
    }
}

fn exact<T: Real>(x: T) -> Judged<T> {
    Judged { plain: x, precise: x.as_f64(), error: 0.0, is_in_range: true }
}

fn rounded<T: Real>(plain: T, precise: f64, inherited: f64, operands: &[Judged<T>]) -> Judged<T> {
    let (epsilon, normal) = (T::epsilon().as_f64(), T::min_positive_value().as_f64());
    let own = if plain.is_finite() { epsilon * precise.abs().max(normal) } else { f64::INFINITY };
    let may_vanish = operands.iter().any(|x| x.plain == T::ZERO)
        || operands.iter().map(|x| x.plain.abs()).all(|x| x == operands[0].plain.abs())
            && operands.len() > 1;
    let is_in_range = plain.is_normal() || plain == T::ZERO && may_vanish && inherited.is_finite();
    Judged {
        plain,
        precise,
        error: inherited + own,
        is_in_range: is_in_range && operands.iter().all(|x| x.is_in_range),
    }
}

fn arithmetic<T: Real>(sign: char, a: Judged<T>, b: Judged<T>) -> Judged<T> {
    let (x, y) = (a.precise, b.precise);
    let (plain, precise, inherited) = match sign {
        '+' => (a.plain + b.plain, x + y, a.error + b.error),
        '-' => (a.plain - b.plain, x - y, a.error + b.error),
        '*' => {
            (a.plain * b.plain, x * y, a.error * y.abs() + b.error * x.abs() + a.error * b.error)
        }
        _ => (
            a.plain / b.plain,
            x / y,
            a.error / y.abs() + ((x / y).abs() + a.error / y.abs()) * b.relative(),
        ),
    };
    let mut result = rounded(plain, precise, inherited, &[a, b]);
    let is_product = matches!(sign, '*' | '/');
    result.is_in_range &=
        !(is_product && plain == T::ZERO && a.plain != T::ZERO && b.plain != T::ZERO);
    result
}

fn function<T: Real>(method: Method, a: Judged<T>) -> Judged<T> {
    let x = a.precise;
    let (plain, precise, inherited) = match method {
        Method::Abs => return Judged { plain: a.plain.abs(), precise: x.abs(), ..a },
        Method::Floor => return exact(a.plain.floor()),
        Method::Sqrt => {
            (a.plain.sqrt(), x.abs().sqrt(), (x.abs().sqrt() * a.relative()).min(a.error.sqrt()))
        }
        Method::Exp => (
            a.plain.exp(),
            x.exp(),
            if a.error < 0.02 { x.exp() * a.error } else { (x + 16.0 * a.error).exp() },
        ),
        Method::Ln => (a.plain.ln(), x.ln(), a.relative()),
        Method::Sin => (a.plain.sin(), x.sin(), a.error),
    };
    rounded(plain, precise, inherited, &[a])
}
