//! Guest programs from steps of eight bytes, which lean towards instructions and registers that exist.

use rand::{Rng, rngs::SmallRng};
use ttsim_chip::ChipSpec;
use ttsim_isa::tensix;
use ttsim_traces::{LogicalCoord, TranslatedCoord};

/// Bases of a tile's regions, and how far their registers reach.
const REGIONS: [(u32, u32); 24] = [
    (0, 0x400),
    (0x0016_DF00, 0x200),
    (0x0017_FF00, 0x200),
    (0xFFB0_0000, 0x2100),
    (0xFFB1_1000, 0x400),
    (0xFFB1_2000, 0x260),
    (0xFFB1_3000, 0x160),
    (0xFFB1_4000, 0xA000),
    (0xFFB2_0000, 0x400),
    (0xFFB2_0000, 0x2000),
    (0xFFB3_0000, 0x400),
    (0xFFB4_0000, 0x500),
    (0xFFB7_F000, 0x1100),
    (0xFFB8_0000, 0x30),
    (0xFFB9_0000, 0x4000),
    (0xFFBD_8000, 0x8000),
    (0xFFC0_0000, 0x8000),
    (0xFFE0_0000, 0x400),
    (0xFFE5_0000, 4),
    (0xFFE8_0000, 0x50),
    (0xFFE9_0000, 0x10),
    (0xFFEC_0000, 0x4000),
    (0xFFEF_0000, 0x400),
    (0xFFEF_0000, 0x1000),
];
const INSTRUCTION_PORT: u32 = 0xFFE4_0000;
const OPCODES: [u32; 20] = [
    0x03, 0x07, 0x0F, 0x13, 0x17, 0x23, 0x27, 0x2F, 0x33, 0x37, 0x43, 0x47, 0x4B, 0x4F, 0x53, 0x57, 0x63, 0x67, 0x6F,
    0x73,
];
/// The first of each group of sixteen CSRs.
const CSRS: [u32; 10] = [0, 0x300, 0x320, 0x7C0, 0xB00, 0xB80, 0xBC0, 0xC00, 0xC20, 0xF10];

const ADDRESS: u32 = 5;
const VALUE: u32 = 6;
const LOADED: u32 = 7;
const COUNT: u32 = 28;
const ECALL: u32 = 0x73;
const FENCE: u32 = 0x0FF0_000F;
const SEMIHOSTING_CALL: [u32; 3] = [0x01F0_1013, 0x0010_0073, 0x4070_5013];
const SPIN: u32 = 0x6F;

/// What a step adds to the program.
#[derive(Clone, Copy)]
pub(crate) enum Kind {
    /// Any word.
    Word,
    /// A word with a major opcode of RISC-V.
    Riscv,
    /// A vector instruction, after one that sets the type.
    Vector,
    Csr,
    /// Any word, pushed to the coprocessor.
    Push,
    /// A word with an opcode of the coprocessor.
    Tensix,
    Store,
    Load,
    /// A loop until a word has a value.
    Poll,
    /// Sets a register.
    Set,
    /// Sets one of the two addresses of a NoC request.
    Aim,
    Request,
    /// `ecall` or semihosting.
    Call,
    /// Runs the last few instructions a few more times.
    Repeat,
}

const KINDS: [Kind; 14] = {
    use Kind::*;
    [Word, Riscv, Vector, Csr, Push, Tensix, Store, Load, Poll, Set, Aim, Request, Call, Repeat]
};

/// Eight bytes of an input. The kind says what the other fields mean.
#[derive(Clone, Copy, Default)]
pub(crate) struct Step {
    /// From [`Self::HOST`] on, the step is for the target to act on.
    pub kind: u8,
    pub choice: u8,
    pub offset: u16,
    pub value: u32,
}

pub(crate) fn pick<T: Copy>(items: &[T], choice: impl Into<usize>) -> T {
    items[choice.into() % items.len()]
}

impl Step {
    pub const HOST: u8 = 0xC0;

    pub fn all(bytes: &[u8]) -> impl Iterator<Item = Self> {
        bytes.as_chunks().0.iter().map(|&[kind, choice, a, b, ref value @ ..]: &[u8; 8]| Self {
            kind,
            choice,
            offset: u16::from_le_bytes([a, b]),
            value: u32::from_le_bytes(*value),
        })
    }

    /// An input of a byte for the [`Setup`](crate::rig::Setup) and steps.
    pub fn input(setup: u8, steps: impl IntoIterator<Item = Self>) -> Vec<u8> {
        let bytes = |step: Self| borsh::to_vec(&(step.kind, step.choice, step.offset, step.value)).unwrap();
        std::iter::once(setup).chain(steps.into_iter().flat_map(bytes)).collect()
    }

    pub fn random(random: &mut SmallRng) -> Self {
        let value = random.random::<u32>() >> (8 * random.random_range(0..4));
        Self { kind: random.random(), choice: random.random(), offset: random.random(), value }
    }

    /// An address in one of a tile's regions, mostly of a whole word.
    pub fn address(self) -> u32 {
        let (base, reach) = pick(&REGIONS, self.choice % 32);
        base + u32::from(self.offset) % reach / self.bytes() * self.bytes()
    }

    fn bytes(self) -> u32 {
        pick(&[4, 4, 4, 4, 4, 4, 2, 1], self.choice / 32)
    }
}

/// Translated coordinates: mostly those of a tile of each kind.
pub(crate) fn tile(spec: &ChipSpec, choice: u8) -> TranslatedCoord {
    let (layout, (columns, rows)) = (&spec.layout, spec.worker_grid());
    let place = match choice {
        64.. => return TranslatedCoord { x: choice % 32, y: (choice / 32 - 2) * 5 },
        _ => match choice % 8 {
            0 | 1 => spec.worker(LogicalCoord { column: 0, row: 0 }),
            2 => spec.worker(LogicalCoord { column: columns - 1, row: rows - 1 }),
            3 => layout.ethernet.first().copied(),
            4 | 5 => Some(pick(layout.dram.as_flattened(), choice)),
            6 => Some(layout.pcie),
            _ => Some(layout.arc),
        },
    };
    layout.translated(place.unwrap_or(layout.arc))
}

/// Coordinates as registers take them.
pub(crate) fn bits(coord: TranslatedCoord) -> u32 {
    u32::from(coord.x) | u32::from(coord.y) << 6
}

/// Position-independent code.
#[derive(Default)]
pub(crate) struct Assembler(Vec<u32>);

impl Assembler {
    pub fn add(&mut self, spec: &ChipSpec, step: Step) {
        let (Step { choice, offset, value, .. }, arch) = (step, spec.arch);
        let niu = 0xFFB2_0000 + (u32::from(choice >> 7) << 16);
        match pick(&KINDS, step.kind) {
            Kind::Word => self.0.push(value),
            Kind::Riscv => self.0.push(value & !0x7F | pick(&OPCODES, choice)),
            Kind::Vector => {
                let set_type = 0xC000_7057 | u32::from(offset & 0xDF) << 20 | u32::from(offset >> 11) << 15;
                self.0.extend([set_type, value & !0x7F | pick(&[0x57, 0x57, 0x07, 0x27], choice)]);
            }
            Kind::Csr => {
                self.set(VALUE, value);
                let (csr, operation) = (pick(&CSRS, choice) + u32::from(offset % 16), u32::from(offset >> 8) % 8);
                self.0.push(csr << 20 | VALUE << 15 | operation << 12 | LOADED << 7 | 0x73);
            }
            Kind::Push => self.store(INSTRUCTION_PORT, 4, value),
            Kind::Tensix => {
                let opcode = pick(&Vec::from_iter(tensix::rows(arch).map(|row| row.opcode)), choice);
                self.0.push((u32::from(opcode) << 24 | value & 0xFF_FFFF).rotate_left(2));
            }
            Kind::Store => self.store(step.address(), step.bytes(), value),
            Kind::Load => self.load(step),
            Kind::Poll => {
                self.set(VALUE, value);
                self.load(step);
                self.0.push(FENCE);
                self.branch_back(2, LOADED, VALUE);
            }
            Kind::Set => self.set(u32::from(choice % 32), value),
            Kind::Aim => {
                let [start, end] = [offset as u8, choice & 0x3F].map(|choice| bits(tile(spec, choice)));
                let (base, places) = (niu + 12 * u32::from(choice >> 6 & 1), start << 12 | end);
                // The top four bits of the address lead to the host.
                let high = u32::from(offset >> 12);
                self.store(base, 4, value);
                self.store(base + 4, 4, arch.pick(high << 28, places << 4 | high));
                self.store(base + 8, 4, arch.pick(places, 0));
            }
            Kind::Request => {
                self.store(niu + 0x1C, 4, value);
                self.store(niu + 0x20, 4, offset.into());
                self.store(niu + arch.pick(0x40, 0x28), 4, 1);
            }
            Kind::Call if choice < 0x40 => {
                self.set(10, choice.into());
                self.set(11, value);
                self.0.extend(SEMIHOSTING_CALL);
            }
            Kind::Call => {
                for (register, value) in [(17, pick(&[64, 93], choice)), (11, value), (12, offset.into())] {
                    self.set(register, value);
                }
                self.0.push(ECALL);
            }
            Kind::Repeat => {
                let body = self.0.split_off(self.0.len().saturating_sub(usize::from(choice % 32)));
                self.set(COUNT, u32::from(offset % 64) + 2);
                self.0.extend(&body);
                self.0.push(0xFFF0_0013 | COUNT << 15 | COUNT << 7);
                self.branch_back(body.len() as u32 + 1, COUNT, 0);
            }
        }
    }

    /// The program so far, which ends in a spin.
    pub fn take(&mut self) -> Vec<u8> {
        self.0.drain(..).chain([SPIN]).flat_map(u32::to_le_bytes).collect()
    }

    /// `lui` and `addi`.
    fn set(&mut self, register: u32, value: u32) {
        let upper = value.wrapping_add(0x800) & !0xFFF;
        self.0.extend([upper | register << 7 | 0x37, value << 20 | register << 15 | register << 7 | 0x13]);
    }

    fn store(&mut self, address: u32, bytes: u32, value: u32) {
        self.set(ADDRESS, address);
        self.set(VALUE, value);
        self.0.push(VALUE << 20 | ADDRESS << 15 | bytes.ilog2() << 12 | 0x23);
    }

    fn load(&mut self, step: Step) {
        self.set(ADDRESS, step.address());
        self.0.push(ADDRESS << 15 | step.bytes().ilog2() << 12 | LOADED << 7 | 0x03);
    }

    /// `bne`, by at most 255 instructions.
    fn branch_back(&mut self, instructions: u32, a: u32, b: u32) {
        let offset = (4 * instructions).wrapping_neg();
        self.0.push(0x8000_10E3 | (offset >> 5 & 0x3F) << 25 | b << 20 | a << 15 | (offset >> 1 & 0xF) << 8);
    }
}

/// Steps that write to another tile and read from DRAM.
pub(crate) fn traffic() -> [Step; 6] {
    let step = |kind: Kind, choice, offset, value| Step { kind: kind as u8, choice, offset, value };
    [
        step(Kind::Aim, 0, 0, 0x1000),
        step(Kind::Aim, 0x42, 0, 0x2000),
        step(Kind::Request, 0, 256, 0x12),
        step(Kind::Aim, 0x84, 0, 0x1000),
        step(Kind::Aim, 0xC0, 0, 0x3000),
        step(Kind::Request, 0x80, 256, 0x10),
    ]
}
