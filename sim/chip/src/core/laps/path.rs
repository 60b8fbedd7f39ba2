//! One way round a loop, cut down to the instructions whose operands differ from lap to lap.

use super::rehearsal::{REGISTERS, Rehearsal, Values};
use crate::bus::Bus;
use crate::core::Core;
use crate::core::decode_cache::DecodeCache;
use ttsim_isa::rv32::Instruction;

/// A bit for each register.
pub(super) type RegisterSet = u128;

fn members(set: RegisterSet) -> impl Iterator<Item = usize> {
    (0..32).filter(move |register| set >> register & 1 != 0)
}

/// An instruction that has to be executed in every lap.
struct Kept {
    pc: u32,
    instruction: Instruction,
    /// Those of its operands that are the same in every lap.
    constants: [Option<u32>; 2],
    /// If it leads elsewhere, the lap takes another path.
    next_pc: u32,
    /// The jumps backward that come before it in the lap.
    jumps_before: u32,
}

pub(super) struct Path {
    kept: Vec<Kept>,
    /// The varying registers that the lap leaves, each with its value unless a kept instruction gives that.
    results: Vec<(usize, Option<u32>)>,
    pub(super) instructions: u64,
    pub(super) jumps: u32,
}

/// What came of recording a lap.
pub(super) enum Recorded {
    Path(Path),
    /// More varies than was thought: these registers, and the words at these addresses.
    More(RegisterSet, Vec<u32>),
}

impl Path {
    /// Rehearses a lap of at most `most` instructions, in which only the registers in `varying`, and the rehearsal's own
    /// words, differ from other laps.
    pub(super) fn record(
        mut rehearsal: Rehearsal,
        code: &mut DecodeCache,
        varying: RegisterSet,
        most: u64,
    ) -> Option<Recorded> {
        let (head, start, mut now_varying) = (rehearsal.pc, rehearsal.values.clone(), varying);
        let mut path = Self { kept: Vec::new(), results: Vec::new(), instructions: 0, jumps: 0 };
        while path.instructions == 0 || rehearsal.pc != head {
            let (pc, instruction) = (rehearsal.pc, rehearsal.fetch(code).filter(|_| path.instructions < most)?);
            let constant =
                |register: u8| (now_varying >> register & 1 == 0).then(|| rehearsal.values.x[usize::from(register)]);
            let constants @ [first, second] = [instruction.rs1, instruction.rs2].map(constant);
            let (effects, has_varying_operand) = (rehearsal.run(&instruction)?, first.is_none() || second.is_none());
            // The time of a lap must follow from its path.
            if effects.word.is_some() && first.is_none() || effects.divides && has_varying_operand {
                return None;
            }
            if let Some(word) = effects.word.filter(|_| effects.stores && second.is_none()) {
                rehearsal.own_word(word)?;
            }
            let is_kept = has_varying_operand || effects.word.is_some_and(|word| rehearsal.varies(word));
            if is_kept {
                path.kept.push(Kept { pc, instruction, constants, next_pc: rehearsal.pc, jumps_before: path.jumps });
            }
            now_varying = now_varying & !(1 << instruction.rd) | RegisterSet::from(is_kept) << instruction.rd;
            (path.instructions, path.jumps) = (path.instructions + 1, path.jumps + u32::from(effects.jumps_back));
        }
        let Values { x, words } = rehearsal.values;
        let differs = |&register: &usize| now_varying >> register & 1 != 0 || x[register] != start.x[register];
        let more = members(!varying).filter(differs).fold(0, |set, register| set | 1 << register);
        if more != 0 || words.len() != start.words.len() {
            return Some(Recorded::More(
                more,
                words[start.words.len()..].iter().map(|&(address, _)| address).collect(),
            ));
        }
        path.results = members(varying).map(|it| (it, (now_varying >> it & 1 == 0).then_some(x[it]))).collect();
        Some(Recorded::Path(path))
    }

    /// Whether a lap is so much cheaper to replay than to execute that skipping it pays.
    pub(super) fn is_short(&self) -> bool {
        4 * self.kept.len() as u64 <= self.instructions
    }

    /// Takes `values` through a lap, if that goes this way. Returns the jumps backward since its last change of memory,
    /// if it makes one.
    pub(super) fn replay(&self, core: &Core, bus: &Bus, values: &mut Values) -> Option<Option<u32>> {
        let (mut rehearsal, mut quiet_jumps) = (Rehearsal::new(core, bus, 0, values.clone()), None);
        for Kept { pc, instruction, constants, next_pc, jumps_before } in &self.kept {
            rehearsal.pc = *pc;
            for (register, constant) in [instruction.rs1, instruction.rs2].into_iter().zip(constants) {
                constant.inspect(|&value| rehearsal.values.x[usize::from(register) % REGISTERS] = value);
            }
            if rehearsal.run(instruction).filter(|_| rehearsal.pc == *next_pc)?.changes_memory {
                quiet_jumps = Some(self.jumps - jumps_before);
            }
        }
        for &(register, constant) in &self.results {
            values.x[register] = constant.unwrap_or(rehearsal.values.x[register]);
        }
        values.words = rehearsal.values.words;
        Some(quiet_jumps)
    }
}
