//! The statements of one function: which values get a variable, loops, branches and arrays.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use super::expressions::Expression;
use super::parts::{self, Part};
use super::{Body, Helper, Names, Writer, braced, literal, type_name};
use crate::ir::{Constant, Function, Loop, Op, Statement, Type, Unary, Value, When};

/// A longer expression gets a variable even if it is used only once.
const LONGEST_INLINED: usize = 56;

/// A loop of this many statements gains little by being unrolled.
const LONG_LOOP: usize = 24;

/// NVRTC's time to unroll the loops of a function grows faster than their number, so more stay rolled.
const MOST_UNROLLED_LOOPS: usize = 24;

impl Writer {
    /// Writes `function`, with an expression for each parameter. No variable takes a name that
    /// those expressions start with.
    pub(crate) fn body(&mut self, function: &Function, parameters: &[String]) -> Body {
        let roots = parameters.iter().filter_map(|path| path.split('.').next());
        let mut loops = 0;
        function
            .walk(&mut |statement| loops += usize::from(matches!(statement, Statement::Loop(_))));
        let mut printer = Printer {
            keeps_loops: loops > MOST_UNROLLED_LOOPS,
            names: Names::avoiding(roots.chain(self.taken.iter().copied())),
            writer: self,
            function,
            uses: function.use_counts(),
            expressions: vec![Expression::default(); function.value_count()],
            hoisted: None,
            text: String::new(),
            depth: 0,
        };
        for (parameter, text) in function.parameters.iter().zip(parameters) {
            printer.expressions[parameter.index()] = Expression::atom(text.clone());
        }
        printer.block(&function.body, &[], &function.results, &function.results);
        let results =
            function.results.iter().map(|&result| printer.expression(result).text).collect();
        Body { statements: printer.text, results }
    }
}

struct Printer<'a> {
    writer: &'a mut Writer,
    function: &'a Function,
    names: Names,
    keeps_loops: bool,
    uses: Vec<u32>,
    /// How to refer to each value that is written by now.
    expressions: Vec<Expression>,
    /// Within a part, the depth of its statements, and the declarations of their arrays. Those stand
    /// before the part, so that an array that outlives it need not be copied.
    hoisted: Option<(usize, String)>,
    text: String,
    depth: usize,
}

/// What one block does with values.
#[derive(Default)]
struct Usage {
    /// The values that are read by one of the block's own statements, or at its end.
    read_here: HashSet<Value>,
    /// For each array whose variable the block may change, the last statement that reads it.
    last_read: HashMap<Value, usize>,
}

impl Usage {
    /// Whether the statement at `position` may take over the variable of `array`.
    fn frees(&self, array: Value, position: usize) -> bool {
        self.last_read.get(&array) == Some(&position)
    }
}

impl Printer<'_> {
    fn expression(&self, value: Value) -> Expression {
        match self.function.constant(value) {
            Some(constant) => Expression::constant(constant),
            None => self.expressions[value.index()].clone(),
        }
    }

    fn line(&mut self, text: &str) {
        for line in text.lines() {
            self.text.push_str(&format!("{}{line}\n", "    ".repeat(self.depth)));
        }
    }

    fn type_name(&mut self, ty: Type) -> String {
        if ty.is_array() {
            self.writer.require(Helper::Array);
        }
        type_name(ty)
    }

    /// Declares a variable for `value`, and gives its name.
    fn declare(&mut self, qualifier: &str, value: Value, initialiser: Option<&str>) -> String {
        let name = self.names.claim_for(self.function, value);
        let ty = self.type_name(self.function.ty(value));
        let initialiser = initialiser.map_or(String::new(), |text| format!(" = {text}"));
        match &mut self.hoisted {
            Some((depth, arrays)) if *depth == self.depth && self.function.ty(value).is_array() => {
                *arrays += &format!("{ty} {name};\n");
                if !initialiser.is_empty() {
                    self.line(&format!("{name}{initialiser};"));
                }
            }
            _ => self.line(&format!("{qualifier}{ty} {name}{initialiser};")),
        }
        self.expressions[value.index()] = Expression::atom(name.clone());
        name
    }

    /// Writes a block that may change the `owned` arrays. At its end, expressions for `inlined`
    /// are read, and then variables for `named`.
    fn block(&mut self, block: &[Statement], owned: &[Value], inlined: &[Value], named: &[Value]) {
        let usage = self.usage(block, owned, inlined, named);
        let parts = parts::cut(self.function, block, &[inlined, named].concat());
        if parts.is_empty() {
            self.statements(block, 0..block.len(), &usage);
        }
        parts.into_iter().for_each(|part| self.write_apart(block, part, &usage));
    }

    fn statements(&mut self, block: &[Statement], positions: Range<usize>, usage: &Usage) {
        for position in positions.clone() {
            match &block[position] {
                // A branch has made this choice already.
                Statement::Let(value) if self.is_written(*value) => {}
                Statement::Let(value) => self.define(*value, usage, position),
                Statement::Loop(each) => self.write_loop(each, usage, position),
                Statement::When(when) => self.write_when(when, &block[position + 1..positions.end]),
            }
        }
    }

    /// Writes `part` as a function of its own, and a call of it.
    fn write_apart(&mut self, block: &[Statement], part: Part, usage: &Usage) {
        let before = std::mem::take(&mut self.text);
        self.depth += 1;
        let outer = self.hoisted.replace((self.depth, String::new()));
        self.statements(block, part.statements, usage);
        let (_, arrays) = std::mem::replace(&mut self.hoisted, outer).unwrap_or_default();
        self.depth -= 1;
        let inside = std::mem::replace(&mut self.text, before);

        self.line(&arrays);
        let mut copies = String::new();
        for value in part.exports {
            let from = self.expression(value).text;
            copies += &format!("    {} = {from};\n", self.declare("", value, None));
        }
        self.line("[&]() __attribute__((noinline)) {");
        self.text += &inside;
        self.line(&(copies + "}();"));
    }

    fn usage(
        &self,
        block: &[Statement],
        owned: &[Value],
        inlined: &[Value],
        named: &[Value],
    ) -> Usage {
        let function = self.function;
        let mut usage = Usage::default();
        let defined = block.iter().flat_map(Statement::outputs).chain(owned.iter().copied());
        let changeable =
            defined.filter(|&value| function.ty(value).is_array() && self.table(value).is_none());
        usage.last_read.extend(changeable.map(|array| (array, 0)));
        for (position, statement) in block.iter().enumerate() {
            let in_place = match statement {
                Statement::Let(value) => function.op(*value).operands(),
                Statement::Loop(each) => {
                    each.carried.iter().map(|v| v.initial).chain([each.enter]).collect()
                }
                Statement::When(when) => vec![when.condition],
            };
            usage.read_here.extend(in_place);
            statement.walk(&mut |inner| {
                for operand in inner.operands(function) {
                    usage.last_read.entry(operand).and_modify(|last| *last = position);
                }
            });
        }
        usage.read_here.extend(inlined);
        named.iter().for_each(|value| _ = usage.last_read.remove(value));
        usage
    }

    /// The items of an array that can be a table outside the function.
    fn table(&self, value: Value) -> Option<Vec<Constant>> {
        let Op::Array(items) = self.function.op(value) else { return None };
        // A constant that is not finite is written as a call, which cannot initialise a table.
        let is_plain = |item: &Constant| !item.scalar().is_float() || item.as_float().is_finite();
        items.iter().map(|&item| self.function.constant(item).filter(is_plain)).collect()
    }

    fn define(&mut self, value: Value, usage: &Usage, position: usize) {
        let function = self.function;
        let operands: Vec<_> =
            function.op(value).operands().into_iter().map(|a| self.expression(a)).collect();
        let len = |array| if let Type::Array(_, len) = function.ty(array) { len } else { 1 };
        match (function.op(value), &operands[..]) {
            (Op::Array(_), _) => self.write_array(value, &operands),
            (Op::Fill(_), [Expression { text: item, .. }]) => {
                let (array, k, len) =
                    (self.declare("", value, None), self.names.claim("k"), len(value));
                self.line(&format!(
                    "for (int {k} = 0; {k} < {len}; ++{k}) {array}.at[{k}] = {item};"
                ));
            }
            // Never inlined: the array may change before the value is used.
            (&Op::Get { array: from, index: at }, [array, index]) => {
                let last = u64::from(len(from) - 1);
                let item = match function.constant(at) {
                    Some(at) => format!("{array}.at[{}]", at.bits().min(last)),
                    None => format!("{array}.at[min({}, {last}ull)]", index.text),
                };
                self.declare("const ", value, Some(&item));
            }
            (&Op::Set { array: from, when: condition, .. }, [array, index, item, when]) => {
                self.reuse_or_copy(value, array, usage.frees(from, position));
                let when = match function.constant(condition) {
                    Some(_) => String::new(),
                    None => format!("{when} && "),
                };
                let store =
                    format!("{}.at[{}] = {};", self.expression(value), index.text, item.text);
                self.line(&format!("if ({when}{index} < {}) {store}", len(from)));
            }
            _ => {
                let expression = self.writer.expression(function, value, &operands);
                if function.ty(value).is_array() {
                    self.declare("", value, Some(&expression.text));
                } else if function.name(value).is_none()
                    && self.uses[value.index()] == 1
                    && usage.read_here.contains(&value)
                    && expression.text.len() <= LONGEST_INLINED
                {
                    self.expressions[value.index()] = expression;
                } else {
                    self.declare("const ", value, Some(&expression.text));
                }
            }
        }
    }

    fn write_array(&mut self, value: Value, items: &[Expression]) {
        match self.table(value) {
            Some(constants) => {
                let items: Vec<_> = constants.into_iter().map(literal).collect();
                let ty = self.type_name(self.function.ty(value));
                let name = self.writer.table(ty, format!("{{{}}}", braced(&items)));
                self.expressions[value.index()] = Expression::atom(name);
            }
            None => {
                let items: Vec<_> = items.iter().map(|item| item.text.clone()).collect();
                self.declare("", value, Some(&format!("{{{}}}", braced(&items))));
            }
        }
    }

    /// Gives `value` a variable that starts as `from`: that very one if it `is_free`.
    fn reuse_or_copy(&mut self, value: Value, from: &Expression, is_free: bool) {
        if is_free {
            self.expressions[value.index()] = from.clone();
        } else {
            self.declare("", value, Some(&from.text));
        }
    }

    fn write_loop(&mut self, each: &Loop, usage: &Usage, position: usize) {
        let mut reads = HashMap::<Value, u32>::new();
        let mut count = |value| *reads.entry(value).or_default() += 1;
        each.carried
            .iter()
            .flat_map(|variable| [variable.initial, variable.next])
            .for_each(&mut count);
        for statement in &each.body {
            statement
                .walk(&mut |inner| inner.operands(self.function).into_iter().for_each(&mut count));
        }
        for variable in &each.carried {
            let is_free = usage.frees(variable.initial, position) && reads[&variable.initial] == 1;
            self.reuse_or_copy(variable.current, &self.expression(variable.initial), is_free);
            self.expressions[variable.last.index()] = self.expression(variable.current);
        }
        let more = self.names.claim("more");
        if self.keeps_loops || self.writer.keeps_long_loops && each.body.len() >= LONG_LOOP {
            self.line("#pragma unroll 1");
        }
        self.line(&format!("for (bool {more} = {}; {more};) {{", self.expression(each.enter).text));
        self.depth += 1;
        let (current, next): (Vec<_>, Vec<_>) =
            each.carried.iter().map(|v| (v.current, v.next)).unzip();
        self.block(&each.body, &current, &[each.again], &next);
        self.line(&format!("{more} = {};", self.expression(each.again).text));
        self.assign_all(&current, &next);
        self.depth -= 1;
        self.line("}");
    }

    /// Assigns to all `variables` at once.
    fn assign_all(&mut self, variables: &[Value], values: &[Value]) {
        let names: Vec<_> =
            variables.iter().map(|&variable| self.expression(variable).text).collect();
        let mut assignments = Vec::new();
        for (name, &value) in names.iter().zip(values) {
            let mut from = self.expression(value).text;
            if from == *name {
                continue;
            }
            if names.contains(&from) {
                let (ty, saved) = (self.type_name(self.function.ty(value)), self.names.temporary());
                self.line(&format!("const {ty} {saved} = {from};"));
                from = saved;
            }
            assignments.push(format!("{name} = {from};"));
        }
        assignments.iter().for_each(|assignment| self.line(assignment));
    }

    fn is_written(&self, value: Value) -> bool {
        !self.expressions[value.index()].text.is_empty()
    }

    /// For each export that only a choice in `rest` takes, that choice and its other side, if that
    /// is known by now. NVRTC does not always see that such a choice repeats the branch.
    fn choices_after(&self, when: &When, rest: &[Statement]) -> HashMap<Value, (Value, Value)> {
        let function = self.function;
        let choice = |statement: &Statement| {
            let &Statement::Let(choice) = statement else { return None };
            let &Op::Select(condition, a, b) = function.op(choice) else { return None };
            let (export, other) = match *function.op(when.condition) {
                _ if when.condition == condition => (a, b),
                Op::Unary(Unary::Not, opposite) if opposite == condition => (b, a),
                _ => return None,
            };
            (self.uses[export.index()] == 1 && self.is_written(other))
                .then_some((export, (choice, other)))
        };
        rest.iter().filter_map(choice).collect()
    }

    fn write_when(&mut self, when: &When, rest: &[Statement]) {
        let (inside, mut outside): (Vec<_>, Vec<_>) = when.exports.iter().copied().unzip();
        let choices = self.choices_after(when, rest);
        for value in &mut outside {
            let mut initial = literal(Constant::zero(self.function.scalar(*value)));
            if let Some(&(choice, other)) = choices.get(value) {
                (*value, initial) = (choice, self.expression(other).text);
            }
            self.declare("", *value, Some(&initial));
        }
        self.line(&format!("if ({}) {{", self.expression(when.condition).text));
        self.depth += 1;
        self.block(&when.body, &[], &inside, &[]);
        self.assign_all(&outside, &inside);
        self.depth -= 1;
        self.line("}");
    }
}
