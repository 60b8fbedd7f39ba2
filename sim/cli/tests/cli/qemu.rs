//! Seeded random RV32 programs leave the same registers and memory here as under qemu-riscv32.

use crate::support::{Sandbox, TTSIM};
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

const REGISTER_OPS: &str = "add sub sll slt sltu xor srl sra or and mul mulh mulhsu mulhu div divu rem remu \
                            sh1add sh2add sh3add andn orn xnor min minu max maxu rol ror";
const UNARY_OPS: &str = "clz ctz cpop sext.b sext.h zext.h orc.b rev8";
const EDGES: [u32; 10] = [0, 1, 2, 31, 32, 0x80, 0x8000, 0x7fff_ffff, 0x8000_0000, 0xffff_ffff];
/// Small, so that loads often meet stores that are still queued and lines that are cached.
const DATA_BYTES: u32 = 128;
const BLOCKS: usize = 100;

/// Writes assembly in which x31 points at the data, x30 counts a loop, and x29 is a scratch address.
struct Generator {
    random: SmallRng,
    lines: Vec<String>,
}

impl Generator {
    fn pick(&mut self, names: &'static str) -> &'static str {
        names.split_whitespace().collect::<Vec<_>>().choose(&mut self.random).unwrap()
    }

    /// Mostly one of a few, so that neighbours depend on each other.
    fn register(&mut self) -> String {
        let count = if self.random.random() { 6 } else { 29 };
        format!("x{}", self.random.random_range(0..count))
    }

    fn value(&mut self) -> u32 {
        if self.random.random() { *EDGES.choose(&mut self.random).unwrap() } else { self.random.random() }
    }

    fn access(&mut self, names: &'static str, register: &str) -> String {
        let name = self.pick(names);
        let width = 1 << "bhw".find(&name[1..2]).unwrap();
        format!("{name} {register}, {}(x31)", self.random.random_range(0..DATA_BYTES / width) * width)
    }

    fn instruction(&mut self) -> String {
        let [rd, rs1, rs2] = [(); 3].map(|()| self.register());
        match self.random.random_range(0..20) {
            0..7 => format!("{} {rd}, {rs1}, {rs2}", self.pick(REGISTER_OPS)),
            7..9 => {
                format!("{} {rd}, {rs1}, {}", self.pick("addi slti sltiu xori ori andi"), self.value() as i32 % 2048)
            }
            9 => format!("{} {rd}, {rs1}, {}", self.pick("slli srli srai rori"), self.value() % 32),
            10 => format!("{} {rd}, {rs1}", self.pick(UNARY_OPS)),
            11 => format!("{} {rd}, {}", self.pick("lui auipc"), self.value() >> 12),
            12..14 => format!("li {rd}, {}", self.value() as i32),
            14..16 => self.access("lb lbu lh lhu lw", &rd),
            16..18 => self.access("sb sh sw", &rs1),
            18 => {
                let name = self.pick("add swap xor or and min max minu maxu");
                format!("andi x29, {rs1}, {}; add x29, x29, x31; amo{name}.w {rd}, {rs2}, (x29)", DATA_BYTES - 4)
            }
            _ => {
                let skipped = self.instruction();
                let jump = match self.random.random_range(0..8) {
                    0 => format!("jal {rd}, 1f"),
                    1 => format!("la x29, 1f; jalr {rd}, 1(x29)"),
                    _ => format!("{} {rs1}, {rs2}, 1f", self.pick("beq bne blt bge bltu bgeu")),
                };
                format!("{jump}; {skipped}; 1:")
            }
        }
    }

    /// A short loop, then a dump of the registers and data, so that no wrong value is overwritten unseen.
    fn block(&mut self) {
        let mut lines = vec![format!("li x30, {}; 2:", self.random.random_range(1..5))];
        lines.extend((0..self.random.random_range(1..40)).map(|_| self.instruction()));
        lines.push("addi x30, x30, -1; bnez x30, 2b".into());
        lines.extend((0..29).map(|register| format!("sw x{register}, {}(x31)", DATA_BYTES + 4 * register)));
        lines.push(format!("li a0, 1; mv a1, x31; li a2, {}; li a7, 64; ecall", DATA_BYTES + 4 * 29));
        self.lines.extend(lines);
    }

    fn program(seed: u64) -> String {
        let mut generator = Self { random: SmallRng::seed_from_u64(seed), lines: Vec::new() };
        let data: String = (0..DATA_BYTES / 4).map(|_| format!(".word {}\n", generator.value())).collect();
        let registers: String = (1..29).map(|number| format!("li x{number}, {}\n", generator.value() as i32)).collect();
        (0..BLOCKS).for_each(|_| generator.block());
        format!(
            ".data\n.balign 16\ndata: {data}.zero 128\n.text\n.globl _start\n_start: la x31, data\n{registers}{}\n\
             li a0, 0; li a7, 93; ecall\n",
            generator.lines.join("\n")
        )
    }
}

#[test]
fn random_programs_agree_with_qemu() {
    let sandbox = Sandbox::new();
    for seed in 0..24 {
        sandbox.write("a.s", Generator::program(seed));
        sandbox.gcc("-march=rv32ima_zba_zbb -mno-relax -nostdlib a.s -o a.elf");
        let wanted = sandbox.tool("qemu-riscv32", "-cpu rv32,zba=true,zbb=true a.elf");
        assert_eq!(wanted.len(), BLOCKS * (DATA_BYTES as usize + 4 * 29));
        let got = sandbox.tool(TTSIM, if seed % 4 == 0 { "run --plain a.elf" } else { "run a.elf" });
        let difference = got.iter().zip(&wanted).position(|(got, wanted)| got != wanted);
        assert_eq!((difference, got.len()), (None, wanted.len()), "seed {seed}");
    }
}
