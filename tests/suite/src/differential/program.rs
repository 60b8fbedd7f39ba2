//! The RISC-V programs by which the three TRISCs take turns at the stages of a case.

use ttsim_isa::Arch;

/// A store here pushes a Tensix instruction.
pub(super) const INSTRUCTION_PORT: u32 = 0xFFE4_0000;
/// A load from here returns when the coprocessor has finished the thread's instructions.
const TENSIX_SYNC: u32 = 0xFFE8_0004;
/// The word of L1 that counts finished stages.
pub(super) const STAGES_DONE: u32 = 0x1000;
/// Where each TRISC's program starts.
pub(super) const ENTRIES: [u32; 3] = [0x2_0000, 0x4_0000, 0x6_0000];
const PROGRAM_BYTES: usize = 0x2_0000;

/// The stores that one thread's core makes in one turn.
#[derive(Clone, Debug)]
pub(super) struct Stage {
    pub thread: usize,
    pub stores: Vec<(u32, u32)>,
}

const ADDRESS: u32 = 5;
const VALUE: u32 = 6;
const LOADED: u32 = 7;

/// It empties Blackhole's data cache. Wormhole has none, and the vendor's simulator refuses it there.
const FENCE: u32 = 0x0FF0_000F;
const NOP: u32 = 0x13;
/// `lw LOADED, 0(ADDRESS)`
const LOAD: u32 = ADDRESS << 15 | 2 << 12 | LOADED << 7 | 0x03;
/// `sw VALUE, 0(ADDRESS)`
const STORE: u32 = VALUE << 20 | ADDRESS << 15 | 2 << 12 | 0x23;
/// `bne LOADED, VALUE, -8`
const REPEAT_TWO_IF_UNEQUAL: u32 = 0xFE00_1CE3 | VALUE << 20 | LOADED << 15;
/// `addi LOADED, LOADED, 0`, which waits for the load.
const USE_LOADED: u32 = LOADED << 15 | LOADED << 7 | 0x13;
/// `jr ADDRESS`
const JUMP: u32 = ADDRESS << 15 | 0x67;
/// `j 0`
const SPIN: u32 = 0x6F;

#[derive(Default)]
struct Program {
    words: Vec<u32>,
    address: Option<u32>,
}

impl Program {
    /// `lui` and `addi`.
    fn set(&mut self, register: u32, value: u32) {
        let upper = value.wrapping_add(0x800) & !0xFFF;
        self.words.extend([upper | register << 7 | 0x37, value << 20 | register << 15 | register << 7 | 0x13]);
    }

    fn prepare(&mut self, address: u32, value: u32) {
        if self.address.replace(address) != Some(address) {
            self.set(ADDRESS, address);
        }
        self.set(VALUE, value);
    }

    fn store(&mut self, address: u32, value: u32) {
        self.prepare(address, value);
        self.words.push(STORE);
    }
}

/// A program that goes to `entry`.
pub(super) fn jump(entry: u32) -> Vec<u8> {
    let mut program = Program::default();
    program.set(ADDRESS, entry);
    program.words.into_iter().chain([JUMP]).flat_map(u32::to_le_bytes).collect()
}

/// What to write to L1, and where. Each stage ends with the instructions `closing`, and waits for them.
pub(super) fn assemble(arch: Arch, stages: &[Stage], closing: &[u32]) -> Vec<(u32, Vec<u8>)> {
    let mut programs: [Program; 3] = Default::default();
    for (stage, turn) in stages.iter().zip(0..) {
        let program = &mut programs[stage.thread];
        program.prepare(STAGES_DONE, turn);
        program.words.extend([arch.pick(FENCE, NOP), LOAD, REPEAT_TWO_IF_UNEQUAL]);
        stage.stores.iter().for_each(|&(address, value)| program.store(address, value));
        closing.iter().for_each(|&instruction| program.store(INSTRUCTION_PORT, instruction));
        // The store keeps the load behind the pushes.
        program.store(TENSIX_SYNC, 0);
        program.words.extend([LOAD, USE_LOADED]);
        program.store(STAGES_DONE, turn + 1);
    }
    let images = programs.map(|program| {
        let image = Vec::from_iter(program.words.into_iter().chain([SPIN]).flat_map(u32::to_le_bytes));
        assert!(image.len() <= PROGRAM_BYTES, "a thread of the case has too many instructions");
        image
    });
    ENTRIES.into_iter().zip(images).chain([(STAGES_DONE, vec![0; 4])]).collect()
}
