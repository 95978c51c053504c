//! Random formulas on floats, in the shapes that scientists write. `build.rs` writes each as Rust, and the
//! test makes it again from its seed to follow the errors through it.

use fastrand::Rng;

/// A target has the first three inputs and a source the next three. All pairs share the last two.
pub const INPUTS: usize = 8;

const CONSTANTS: [f32; 10] = [1.0, 0.5, 3.0, 0.1, -2.0, 0.7, 6.674e-11, 1e-40, 8.988e9, 1e30];

/// An operation on earlier nodes.
#[derive(Clone, Copy, Debug)]
pub enum Node {
    Input(usize),
    Constant(f32),
    /// `+`, `-`, `*` or `/`.
    Arithmetic(char, usize, usize),
    Method(Method, usize),
    Power(usize, f32),
    Max(usize, usize),
    /// `if a < b { c } else { d }`.
    Choice([usize; 4]),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Method {
    Abs,
    Sqrt,
    Floor,
    Exp,
    Ln,
    Sin,
}

pub struct Formula {
    pub nodes: Vec<Node>,
    /// Whether each node is made of `+ - * /` and `sqrt`, and of what those decide.
    pub is_algebraic: Vec<bool>,
    pub results: [usize; 2],
    random: Rng,
}

impl Formula {
    pub fn new(seed: u64) -> Self {
        let (nodes, random) = ((0..INPUTS).map(Node::Input).collect(), Rng::with_seed(seed));
        let mut formula = Self { nodes, is_algebraic: vec![true; INPUTS], results: [0; 2], random };
        let gaps = [0, 1, 2].map(|axis| formula.op('-', axis, 3 + axis));
        let squares = gaps.map(|gap| formula.op('*', gap, gap));
        squares.into_iter().reduce(|a, b| formula.op('+', a, b));
        for result in 0..2 {
            for _ in 0..formula.random.usize(1..4) {
                formula.results[result] = formula.grow();
            }
        }
        formula
    }

    fn push(&mut self, node: Node) -> usize {
        let all = |operands: &[usize]| operands.iter().all(|&operand| self.is_algebraic[operand]);
        self.is_algebraic.push(match node {
            Node::Input(_) | Node::Constant(_) => true,
            Node::Arithmetic(_, a, b) | Node::Max(a, b) => all(&[a, b]),
            Node::Method(Method::Abs | Method::Sqrt | Method::Floor, a) => all(&[a]),
            Node::Method(..) | Node::Power(..) => false,
            Node::Choice(operands) => all(&operands),
        });
        self.nodes.push(node);
        self.nodes.len() - 1
    }

    fn op(&mut self, sign: char, a: usize, b: usize) -> usize {
        self.push(Node::Arithmetic(sign, a, b))
    }

    /// Mostly the latest node, so that little is dead.
    fn recent(&mut self) -> usize {
        match self.random.u8(..4) {
            0 => self.random.usize(INPUTS..self.nodes.len()),
            _ => self.nodes.len() - 1,
        }
    }

    /// A node that may decide something.
    fn algebraic(&mut self) -> usize {
        let start = self.recent();
        (0..=start).rfind(|&node| self.is_algebraic[node]).unwrap_or(0)
    }

    fn factor(&mut self) -> usize {
        match self.random.u8(..5) {
            0 => {
                let constant = CONSTANTS[self.random.usize(..CONSTANTS.len())];
                self.push(Node::Constant(constant))
            }
            1 => self.random.usize(..self.nodes.len()),
            _ => self.random.usize(..INPUTS),
        }
    }

    fn product(&mut self, first: usize) -> usize {
        (0..self.random.usize(1..4)).fold(first, |product, _| {
            let (factor, sign) = (self.factor(), if self.random.u8(..3) == 0 { '/' } else { '*' });
            self.op(sign, product, factor)
        })
    }

    fn grow(&mut self) -> usize {
        let (latest, decider, other) = (self.recent(), self.algebraic(), self.factor());
        // The squared distance.
        let square = INPUTS + 7;
        match self.random.u8(..12) {
            0 | 1 => self.product(latest),
            2 => {
                let (root, above) =
                    (self.push(Node::Method(Method::Sqrt, square)), self.product(latest));
                let below = self.op('*', square, root);
                self.op('/', above, below)
            }
            3 => {
                let exponent = [-1.5, -0.5, -2.0, 0.5, 1.5, 3.0, 0.7][self.random.usize(..7)];
                let power = self.push(Node::Power(decider, exponent));
                self.product(power)
            }
            4 => {
                let (scale, minus) = (self.op('*', other, other), self.push(Node::Constant(-0.5)));
                let exponent = self.op('*', minus, square);
                let exponent = self.op('/', exponent, scale);
                let decay = self.push(Node::Method(Method::Exp, exponent));
                self.product(decay)
            }
            5 => {
                let terms = [latest, other].map(|first| self.product(first));
                let sign = if self.random.bool() { '+' } else { '-' };
                self.op(sign, terms[0], terms[1])
            }
            6 => [self.factor(), self.factor()]
                .into_iter()
                .fold(latest, |sum, term| self.op('+', sum, term)),
            7 | 8 => {
                // What is zero at a tie, on its way to an edge.
                let (one, divisor) = (self.push(Node::Constant(1.0)), self.random.usize(..INPUTS));
                let ratio = self.op('/', decider, divisor);
                let rest = self.op('-', one, ratio);
                let method = [Method::Sqrt, Method::Floor, Method::Abs][self.random.usize(..3)];
                let is_logarithm = self.random.bool();
                self.push(if is_logarithm {
                    Node::Method(Method::Ln, ratio)
                } else {
                    Node::Method(method, rest)
                })
            }
            9 => {
                let (input, limit) = (self.random.usize(..INPUTS), self.random.usize(..INPUTS));
                let (scaled, otherwise) = (self.op('*', input, limit), self.product(latest));
                self.push(Node::Choice([decider, scaled, other, otherwise]))
            }
            10 => self.push(Node::Max(latest, other)),
            _ => {
                let wave = self.push(Node::Method(Method::Sin, latest));
                self.op('*', wave, other)
            }
        }
    }

    /// `fn formula_{seed}<T: Real>(a: [T; 3], b: [T; 3], u: [T; 2]) -> [T; 2]`.
    pub fn source(&self, seed: u64) -> String {
        let line = |(k, node): (usize, &Node)| {
            let expression = match *node {
                Node::Input(k) => format!("{}[{}]", ["a", "b", "u"][k / 3], k % 3),
                Node::Constant(x) => format!("T::of({:e})", f64::from(x)),
                Node::Arithmetic(sign, a, b) => format!("x{a} {sign} x{b}"),
                Node::Method(method, a) => {
                    format!("x{a}.{}()", format!("{method:?}").to_lowercase())
                }
                Node::Power(a, exponent) => format!("x{a}.powf(T::of({:e}))", f64::from(exponent)),
                Node::Max(a, b) => format!("x{a}.max(x{b})"),
                Node::Choice([a, b, c, d]) => format!("if x{a} < x{b} {{ x{c} }} else {{ x{d} }}"),
            };
            format!("    let x{k} = {expression};\n")
        };
        let (body, [first, second]) =
            (self.nodes.iter().enumerate().map(line).collect::<String>(), self.results);
        format!(
            "fn formula_{seed}<T: Real>(a: [T; 3], b: [T; 3], u: [T; 2]) -> [T; 2] {{\n{body}    [x{first}, x{second}]\n}}\n"
        )
    }
}
