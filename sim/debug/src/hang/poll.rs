//! Which word a spinning core waits on, and for what value: found by trying its loop on other values.

use ttsim_base::CoreKind;
use ttsim_chip::TileView;
use ttsim_isa::rv32::{Instruction, Op, SINK, decode};

/// Enough for two rounds of any loop that polls.
const STEPS: usize = 256;

/// A word that decides whether a loop goes on.
#[derive(Clone, Copy, Debug)]
pub(super) struct Poll {
    pub(super) address: u32,
    pub(super) value: u32,
    /// The nearest value that ends the loop.
    pub(super) awaited: u32,
    /// The load, and the registers before it.
    pub(super) pc: u32,
    pub(super) registers: [u32; 32],
}

#[derive(Default)]
struct Trial {
    /// The PC of each load, its address, and the registers before it.
    loads: Vec<(u32, u32, [u32; 32])>,
    /// The difference between the operands of each branch.
    margins: Vec<u32>,
    path: Vec<u32>,
}

fn taken(op: Op, a: u32, b: u32) -> Option<bool> {
    Some(match op {
        Op::Beq => a == b,
        Op::Bne => a != b,
        Op::Blt => (a as i32) < b as i32,
        Op::Bge => a as i32 >= b as i32,
        Op::Bltu => a < b,
        Op::Bgeu => a >= b,
        _ => return None,
    })
}

/// The operations with which loops compare counts. `b` is the second register or the immediate.
fn compute(op: Op, a: u32, b: u32) -> Option<u32> {
    Some(match op {
        Op::Lui | Op::Add | Op::Addi => a.wrapping_add(b),
        Op::Sub => a.wrapping_sub(b),
        Op::And | Op::Andi => a & b,
        Op::Or | Op::Ori => a | b,
        Op::Xor | Op::Xori => a ^ b,
        Op::Sll | Op::Slli => a.wrapping_shl(b),
        Op::Srl | Op::Srli => a.wrapping_shr(b),
        Op::Sra | Op::Srai => (a as i32).wrapping_shr(b) as u32,
        Op::Slt | Op::Slti => ((a as i32) < b as i32).into(),
        Op::Sltu | Op::Sltiu => (a < b).into(),
        Op::Pack => a & 0xFFFF | b << 16,
        Op::SextH => a as i16 as u32,
        Op::Sh1add => (a << 1).wrapping_add(b),
        Op::Sh2add => (a << 2).wrapping_add(b),
        Op::Sh3add => (a << 3).wrapping_add(b),
        _ => return None,
    })
}

fn extend(op: Op, word: u32) -> Option<u32> {
    Some(match op {
        Op::Lw => word,
        Op::Lh => word as i16 as u32,
        Op::Lhu => word & 0xFFFF,
        Op::Lb => word as i8 as u32,
        Op::Lbu => word & 0xFF,
        _ => return None,
    })
}

/// Runs the core's loop on the side, with the word at one address replaced.
fn try_loop(tile: TileView, core: CoreKind, replaced: Option<(u32, u32)>) -> Trial {
    let (mut pc, mut x, mut trial) = (tile.site(core).pc, tile.registers(core).unwrap_or_default().x, Trial::default());
    let mut stored: Vec<(u32, u32)> = replaced.into_iter().collect();
    while trial.path.len() < STEPS
        && let Some(Instruction { op, rd, rs1, rs2, imm }) = tile.word(core, pc).map(decode)
    {
        trial.path.push(pc);
        let (a, b, mut next) = (x[usize::from(rs1) % 32], x[usize::from(rs2) % 32], pc.wrapping_add(4));
        let address = a.wrapping_add(imm);
        let result = match op {
            Op::Jal => Some(std::mem::replace(&mut next, pc.wrapping_add(imm))),
            Op::Jalr => Some(std::mem::replace(&mut next, address)),
            Op::Auipc => Some(pc.wrapping_add(imm)),
            Op::Sw => {
                stored.push((address, b));
                None
            }
            _ if extend(op, 0).is_some() => {
                trial.loads.push((pc, address, x));
                let newest = stored.iter().rfind(|word| word.0 == address & !3).map(|word| word.1);
                let word = newest.or_else(|| tile.cached_word(core, address)).or_else(|| tile.word(core, address));
                word.and_then(|word| extend(op, word >> (8 * (address % 4))))
            }
            _ => compute(op, a, b.wrapping_add(imm)),
        };
        if let Some(taken) = taken(op, a, b) {
            trial.margins.push(a.wrapping_sub(b));
            next = if taken { pc.wrapping_add(imm) } else { next };
        }
        if let Some(result) = result.filter(|_| rd < SINK.min(32)) {
            x[usize::from(rd)] = result;
        }
        pc = next;
    }
    trial
}

/// A load of a spinning core that finds another word in the L0 cache than L1 has. `value` is the cache's, `awaited` L1's.
pub(super) fn stale_poll(tile: TileView, core: CoreKind) -> Option<Poll> {
    try_loop(tile, core, None).loads.into_iter().find_map(|(pc, byte, registers)| {
        let (value, awaited) = (tile.cached_word(core, byte)?, tile.peek(byte)?);
        (value != awaited).then_some(Poll { address: byte & !3, value, awaited, pc, registers })
    })
}

/// Those of the `watched` words that can end a spinning core's loop, in the order in which it reads them.
pub(super) fn polls(tile: TileView, core: CoreKind, watched: &[(u32, u32)]) -> Vec<Poll> {
    let usual = try_loop(tile, core, None);
    let near = |margin: &u32| [-1, 0, 1].map(|step| (*margin as i32).wrapping_add(step));
    let mut changes: Vec<i32> = usual.margins.iter().flat_map(near).flat_map(|it| [it, it.wrapping_neg()]).collect();
    // A loop that tests a bit has no margin to go by.
    changes.extend((0..32).map(|bit| 1 << bit));
    changes.sort_by_key(|change| (change.unsigned_abs(), *change < 0));
    changes.dedup();

    let mut polls: Vec<Poll> = Vec::new();
    let mut tried = Vec::new();
    for &(pc, byte, registers) in &usual.loads {
        let Some(&(address, value)) = watched.iter().find(|word| word.0 == byte & !3 && !tried.contains(&byte)) else {
            continue;
        };
        tried.push(byte);
        let values = changes.iter().map(|&change| value.checked_add_signed(change.wrapping_shl(8 * (byte % 4))));
        let ends_loop = |&value: &u32| try_loop(tile, core, Some((address, value))).path != usual.path;
        polls.extend(values.flatten().find(ends_loop).map(|awaited| Poll { address, value, awaited, pc, registers }));
    }
    polls
}
