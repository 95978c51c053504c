//! The IR as text, for tests and for reports of internal errors.

use std::fmt::{self, Display, Formatter};

use super::{Function, Op, Statement, Value};

impl Display for Function {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let parameters: Vec<_> = self.parameters.iter().map(|&value| self.typed(value)).collect();
        writeln!(f, "fn({}) {{", parameters.join(", "))?;
        self.print_block(f, &self.body, 1)?;
        writeln!(f, "    return {}\n}}", self.list(&self.results))
    }
}

impl Function {
    fn print_block(&self, f: &mut Formatter<'_>, block: &[Statement], depth: usize) -> fmt::Result {
        let pad = "    ".repeat(depth);
        for statement in block {
            match statement {
                Statement::Let(value) => {
                    let op = self.op(*value);
                    let line = format!("{} {}", mnemonic(op), self.list(&op.operands()));
                    writeln!(f, "{pad}{} = {}", self.typed(*value), line.trim_end())?;
                }
                Statement::Loop(each) => {
                    writeln!(f, "{pad}loop if {} {{", self.label(each.enter))?;
                    for variable in &each.carried {
                        let (current, initial) = (variable.current, self.label(variable.initial));
                        writeln!(f, "{pad}    {} = carried from {initial}", self.typed(current))?;
                    }
                    self.print_block(f, &each.body, depth + 1)?;
                    let next: Vec<_> = each.carried.iter().map(|variable| variable.next).collect();
                    writeln!(
                        f,
                        "{pad}    next {} while {}",
                        self.list(&next),
                        self.label(each.again)
                    )?;
                    writeln!(f, "{pad}}} -> {}", self.list(&statement.outputs()))?;
                }
                Statement::When(when) => {
                    writeln!(f, "{pad}when {} {{", self.label(when.condition))?;
                    self.print_block(f, &when.body, depth + 1)?;
                    writeln!(f, "{pad}    export {}", self.list(&statement.operands(self)[1..]))?;
                    writeln!(f, "{pad}}} -> {}", self.list(&statement.outputs()))?;
                }
            }
        }
        Ok(())
    }

    pub(super) fn label(&self, value: Value) -> String {
        match self.constant(value) {
            Some(constant) => constant.to_string(),
            None => format!("{}%{}", self.name(value).unwrap_or(""), value.index()),
        }
    }

    fn typed(&self, value: Value) -> String {
        format!("{}: {}", self.label(value), self.ty(value))
    }

    fn list(&self, values: &[Value]) -> String {
        values.iter().map(|&value| self.label(value)).collect::<Vec<_>>().join(", ")
    }
}

fn mnemonic(op: &Op) -> String {
    let word = match op {
        Op::Unary(op, _) => format!("{op:?}"),
        Op::Binary(op, ..) => format!("{op:?}"),
        Op::Compare(op, ..) => format!("{op:?}"),
        Op::Math(function, _) => format!("{function:?}"),
        Op::Load { buffer, .. } => format!("load @{}", buffer.0),
        Op::Len(buffer) => format!("len @{}", buffer.0),
        _ => format!("{op:?}").chars().take_while(char::is_ascii_alphabetic).collect(),
    };
    word.to_lowercase()
}
