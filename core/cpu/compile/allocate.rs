//! Removes the nodes that are not needed, and gives each register an address.

use std::collections::HashMap;

use super::code::{Code, Node, Place, Register, StripOp, Work};
use crate::cpu::Frame;

/// Drops the vector operations that were folded into all their readers.
pub(super) fn drop_unread(code: &mut Code) {
    let mut reads = vec![0_u32; code.registers.len()];
    code.nodes.iter().flat_map(Node::reads).for_each(|register| reads[register] += 1);
    // From the last back, since what is dropped may be the only reader of something else.
    for node in std::mem::take(&mut code.nodes).into_iter().rev() {
        match node.output.register() {
            Some(output) if code.is_temporary_row(output) && reads[output] == 0 => {
                node.reads().for_each(|register| reads[register] -= 1);
            }
            _ => code.nodes.push(node),
        }
    }
    code.nodes.reverse();
}

/// Computes a value straight into the row that it would be moved to, if that is free by then.
pub(super) fn drop_moves(code: &mut Code) {
    let count = code.registers.len();
    let (mut writes, mut last_read) = (vec![0; count], vec![0; count]);
    for (at, node) in code.nodes.iter().enumerate() {
        node.output.register().into_iter().for_each(|register| writes[register] += 1);
        node.reads().for_each(|r| last_read[r] = at);
    }

    let mut renamed: Vec<_> = (0..count).collect();
    // The position and the block of each register's latest write, and the position of its latest use.
    let (mut written, mut touched) = (vec![None; count], vec![None; count]);
    let mut blocks = Vec::new();
    for (at, node) in code.nodes.iter().enumerate() {
        let block = blocks.last().copied();
        match (&node.work, node.output, &node.inputs[..]) {
            (Work::Open { .. }, ..) => blocks.push(at),
            (Work::Close, ..) => drop(blocks.pop()),
            (Work::StripOp(StripOp::Move, _), Place::Register(to), &[Place::Register(from)])
                if code.is_temporary_row(from) && writes[from] == 1 && last_read[from] == at =>
            {
                if let Some((write, write_block)) = written[from]
                    && write_block == block
                {
                    let writer: &Node = &code.nodes[write];
                    let in_place = matches!(writer.work, Work::StripOp(..));
                    if touched[to] < Some(write) || touched[to] == Some(write) && in_place {
                        renamed[from] = to;
                        // `to` now lives from an earlier node than its move, so it must stay put.
                        writes[to] += 1;
                    }
                }
            }
            _ => {}
        }
        node.registers().for_each(|register| touched[register] = Some(at));
        node.output.register().into_iter().for_each(|r| written[r] = Some((at, block)));
    }

    code.nodes.retain_mut(|node| {
        for place in node.inputs.iter_mut().chain([&mut node.output]) {
            if let Place::Register(register) = place {
                *register = renamed[*register];
            }
        }
        !(matches!(node.work, Work::StripOp(StripOp::Move, _)) && node.inputs == [node.output])
    });
}

/// The offset of each register. Two share one if they are never live at once.
pub(super) fn addresses(code: &Code, frame: &mut Frame) -> Vec<usize> {
    let mut ending = vec![Vec::new(); code.nodes.len()];
    for (register, end) in ends(code).into_iter().enumerate() {
        end.into_iter().for_each(|end| ending[end].push(register));
    }
    let mut addresses = vec![None; code.registers.len()];
    let mut free: HashMap<Register, Vec<usize>> = HashMap::new();
    let mut arrays_size = 0;
    for (node, ending) in code.nodes.iter().zip(ending) {
        for register in node.registers() {
            let kind = code.registers[register];
            addresses[register].get_or_insert_with(|| {
                free.get_mut(&kind).and_then(Vec::pop).unwrap_or_else(|| match kind {
                    Register::Fixed(at) => at,
                    Register::Row(size) => frame.row(size),
                    Register::Array(size) => {
                        arrays_size += size;
                        arrays_size - size
                    }
                })
            });
        }
        for register in ending {
            free.entry(code.registers[register]).or_default().extend(addresses[register]);
        }
    }
    frame.arrays_size = frame.arrays_size.max(arrays_size);
    addresses.into_iter().map(Option::unwrap_or_default).collect()
}

/// The last node at which each register is live. What a loop takes from outside lives to its end.
fn ends(code: &Code) -> Vec<Option<usize>> {
    let (mut closes, mut open) = (HashMap::new(), Vec::new());
    for (at, node) in code.nodes.iter().enumerate() {
        match node.work {
            Work::Open { .. } => open.push(at),
            Work::Close => closes.extend(open.pop().map(|start| (start, at))),
            _ => {}
        }
    }
    let (mut starts, mut ends) =
        (vec![None; code.registers.len()], vec![None; code.registers.len()]);
    let mut loops: Vec<(usize, usize)> = Vec::new();
    for (at, node) in code.nodes.iter().enumerate() {
        loops.pop_if(|&mut (_, close)| close == at);
        if let Work::Open { repeats: true } = node.work {
            loops.push((at, closes[&at]));
        }
        for register in node.registers() {
            let start = *starts[register].get_or_insert(at);
            let outermost = loops.iter().find(|&&(open, _)| start < open);
            ends[register] = ends[register].max(Some(outermost.map_or(at, |&(_, close)| close)));
        }
    }
    ends
}
