//! Seeded random F, Zfh and V instructions give the same results and flags here as under qemu-riscv32.
//!
//! Operands keep to where the chip conforms: rounding to nearest, no denormals in arithmetic, and exact products in
//! multiply-adds. The chip's tests cover the rest.

use crate::support::{Sandbox, TTSIM};
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

/// What a case leaves, from `s0`: a0, fa0, `fcsr`, `vxsat` and `vl`; v8 to v15; what vector stores wrote.
const SCALAR_RECORD: usize = 32;
const VECTOR_RECORD: usize = SCALAR_RECORD + 128 + 512;
const POOL_WORDS: usize = 512;

/// Where a case's operands come from.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Pool {
    /// Any bits, often at an edge.
    Any,
    /// Floats whose sums and products are not denormal.
    Tame,
    /// Tame floats whose products are exact.
    Short,
}

/// Names, the forms that each has (a suffix and its operands), and where the operands come from.
type Family = (&'static str, &'static [&'static str], Pool);

const VV: &str = ".vv v8, v16, v24";
const VX: &str = ".vx v8, v16, a1";
const VF: &str = ".vf v8, v16, fa1";
/// `#` is a signed immediate and `%` an unsigned one. `!` ends a form that takes no mask.
const VI: &str = ".vi v8, v16, #";
const VU: &str = ".vi v8, v16, %";
const MAC: &[&str] = &[VV, ".vx v8, a1, v16"];
const VS: &[&str] = &[".vs v8, v16, v24"];
const UNARY: &[&str] = &[" v8, v16"];

const INTEGER: &[Family] = &[
    ("vadd vand vor vxor vmseq vmsne vmsleu vmsle vsaddu vsadd", &[VV, VX, VI], Pool::Any),
    ("vsub vminu vmin vmaxu vmax vmsltu vmslt vssubu vssub vsmul", &[VV, VX], Pool::Any),
    ("vaaddu vaadd vasubu vasub vmul vmulh vmulhu vmulhsu", &[VV, VX], Pool::Any),
    ("vrsub vmsgtu vmsgt", &[VX, VI], Pool::Any),
    ("vsll vsrl vsra vssrl vssra vrgather", &[VV, VX, VU], Pool::Any),
    ("vslideup vslidedown", &[VX, VU], Pool::Any),
    ("vslide1up vslide1down", &[VX], Pool::Any),
    ("vmacc vnmsac vmadd vnmsub", MAC, Pool::Any),
    ("vadc vmadc vmerge", &[".vvm v8, v16, v24, v0!", ".vxm v8, v16, a1, v0!", ".vim v8, v16, #, v0!"], Pool::Any),
    ("vsbc vmsbc", &[".vvm v8, v16, v24, v0!", ".vxm v8, v16, a1, v0!"], Pool::Any),
    ("vmadc vmsbc", &[".vv v8, v16, v24!", ".vx v8, v16, a1!"], Pool::Any),
    ("vmv", &[".v.v v8, v24!", ".v.x v8, a1!", ".v.i v8, #!", ".x.s a0, v16!", ".s.x v8, a1!"], Pool::Any),
    ("vredsum vredand vredor vredxor vredminu vredmin vredmaxu vredmax", VS, Pool::Any),
    ("vmand vmandn vmor vmorn vmxor vmnand vmnor vmxnor", &[".mm v8, v16, v24!"], Pool::Any),
    ("vcpop vfirst", &[".m a0, v16"], Pool::Any),
    ("vmsbf.m vmsif.m vmsof.m viota.m", UNARY, Pool::Any),
    ("vid", &[".v v8"], Pool::Any),
    ("vcompress", &[".vm v8, v16, v24!"], Pool::Any),
    ("vmv1r vmv2r vmv4r vmv8r", &[".v v8, v16!"], Pool::Any),
];
/// For elements of up to 16 bits in groups of up to four.
const WIDENING: &[Family] = &[
    ("vwaddu vwadd vwsubu vwsub", &[VV, VX, ".wv v8, v16, v24", ".wx v8, v16, a1"], Pool::Any),
    ("vwmulu vwmulsu vwmul", &[VV, VX], Pool::Any),
    ("vwmaccu vwmacc vwmaccsu", MAC, Pool::Any),
    ("vwmaccus", &[".vx v8, a1, v16"], Pool::Any),
    ("vnsrl vnsra vnclipu vnclip", &[".wv v8, v16, v24", ".wx v8, v16, a1", ".wi v8, v16, %"], Pool::Any),
    ("vwredsumu vwredsum", VS, Pool::Any),
    ("vrgatherei16", &[VV], Pool::Any),
];
/// For elements of 16 bits in groups of up to four.
const HALFWORD: &[Family] =
    &[("vfwcvt.f.xu.v vfwcvt.f.x.v vfncvt.xu.f.w vfncvt.x.f.w vzext.vf2 vsext.vf2", UNARY, Pool::Any)];
/// For elements of 32 bits.
const WORD: &[Family] = &[
    ("vfadd vfsub vfmul", &[VV, VF], Pool::Tame),
    ("vfrsub", &[VF], Pool::Tame),
    ("vfmadd vfnmadd vfmsub vfnmsub vfmacc vfnmacc vfmsac vfnmsac", &[VV, ".vf v8, fa1, v16"], Pool::Short),
    ("vfredosum vfredusum vfredmin vfredmax", VS, Pool::Tame),
    ("vfmin vfmax vfsgnj vfsgnjn vfsgnjx vmfeq vmfne vmflt vmfle", &[VV, VF], Pool::Any),
    ("vmfgt vmfge vfslide1up vfslide1down", &[VF], Pool::Any),
    ("vfmv", &[".v.f v8, fa1!", ".s.f v8, fa1!", ".f.s fa0, v16!"], Pool::Any),
    ("vfmerge", &[".vfm v8, v16, fa1, v0!"], Pool::Any),
    ("vfcvt.xu.f.v vfcvt.x.f.v vfcvt.f.xu.v vfcvt.f.x.v vfclass.v vzext.vf4 vsext.vf4", UNARY, Pool::Any),
];
/// `?` is `s` or `h`.
const SCALAR: &[Family] = &[
    ("fadd.? fsub.? fmul.?", &[" fa0, fa1, fa2"], Pool::Tame),
    ("fmadd.? fmsub.? fnmadd.? fnmsub.?", &[" fa0, fa1, fa2, fa3"], Pool::Short),
    ("fsgnj.? fsgnjn.? fsgnjx.? fmin.? fmax.?", &[" fa0, fa1, fa2"], Pool::Any),
    ("feq.? flt.? fle.?", &[" a0, fa1, fa2", " a0, fa1, fa1"], Pool::Any),
    ("fcvt.w.? fcvt.wu.? fclass.? fmv.x.w fmv.x.h", &[" a0, fa1"], Pool::Any),
    ("fcvt.?.w fcvt.?.wu fmv.w.x fmv.h.x", &[" fa0, a1"], Pool::Any),
    ("fcvt.s.h fcvt.h.s", &[" fa0, fa1"], Pool::Any),
    ("fsw fsh", &[" fa1, 20(s0); flw fa0, 20(s0)", " fa1, 24(s0); flh fa0, 26(s0)"], Pool::Any),
];

struct Generator(SmallRng);

impl Generator {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        *choices.choose(&mut self.0).unwrap()
    }

    /// A float with `mantissa` bits and an exponent of `exponent` bits.
    fn float(&mut self, pool: Pool, (exponent, mantissa): (u32, u32)) -> u32 {
        let (infinity, bias) = (((1 << exponent) - 1) << mantissa, (1 << (exponent - 1)) - 1);
        let dropped = if pool == Pool::Short { mantissa * 6 / 10 } else { 0 };
        let reach = if pool == Pool::Any { bias.min(34) } else { 3 };
        let magnitude = match self.0.random_range(0..32) {
            0 => 0,
            1 => infinity,
            2 => infinity | self.pick(&[1, 1 << (mantissa - 1)]),
            3 if pool != Pool::Short => infinity - 1,
            4 | 5 if pool == Pool::Any => self.0.random_range(0..2 << mantissa),
            _ => {
                let fraction = self.0.random_range(0..1 << mantissa) >> dropped << dropped;
                self.0.random_range(bias - reach..=bias + reach) << mantissa | fraction
            }
        };
        magnitude | self.pick(&[0, 1 << (exponent + mantissa)])
    }

    fn word(&mut self, pool: Pool, half: bool) -> u32 {
        match self.0.random_range(0..8) {
            0 if pool == Pool::Any => self.0.random(),
            1 if pool == Pool::Any => self.0.random_range(0..20),
            2 if pool == Pool::Any => {
                self.pick(&[0, u32::MAX, 1 << 31, u32::MAX >> 1, 0x8000_7FFF, 0x807F_8080, 0x0102_0304])
            }
            _ if half => 0xFFFF_0000 | self.float(pool, (5, 10)),
            _ => self.float(pool, (8, 23)),
        }
    }

    /// One of the instructions, each as likely as the others, after code that sets its scalar operands.
    fn instruction(&mut self, families: &[Family], half: bool) -> (String, Pool) {
        let all = families.iter().flat_map(|&(names, forms, pool)| {
            names.split(' ').flat_map(move |name| forms.iter().map(move |form| (name, form, pool)))
        });
        let (name, form, pool) = self.pick(&all.collect::<Vec<_>>());
        let text = format!("{name}{form}")
            .replace('?', if half { "h" } else { "s" })
            .replace('#', &self.0.random_range(-16..16).to_string())
            .replace('%', &self.0.random_range(0..32).to_string());
        let mut set = |register| format!("li a1, {}; fmv.w.x fa{register}, a1; ", self.word(pool, half));
        (set(3) + &set(2) + &set(1) + &text, pool)
    }

    fn scalar_case(&mut self) -> String {
        let half = self.0.random();
        self.instruction(SCALAR, half).0
    }

    /// A load or store around the middle of the record's last part. `eighths` is LMUL.
    fn access(&mut self, width: u32, eighths: u32) -> String {
        let (direction, index_width) = (self.pick(&["l", "s"]), self.pick(&[8, 16, 32]));
        let other = if (1..=64).contains(&(eighths * index_width / width)) { index_width } else { width };
        let fields = self.0.random_range(1..=64 / eighths.max(eighths * other / width).max(8));
        let segments = if fields == 1 { String::new() } else { format!("seg{fields}") };
        let text = match self.0.random_range(0..8) {
            0 => format!("v{direction}m.v v8, (a1)!"),
            1 => format!("v{direction}{}r.v v8, (a1)!", self.pick(&[1, 2, 4, 8])),
            2 => format!("vl{segments}e{other}ff.v v8, (a1)"),
            3 | 4 => format!("v{direction}{segments}e{other}.v v8, (a1)"),
            5 => format!(
                "csrr a2, vtype; li a3, {}; vsetvl a0, a3, a2; li a2, {}; v{direction}s{segments}e{other}.v v8, (a1), a2",
                self.0.random_range(0..16),
                4 * self.0.random_range(-3..4)
            ),
            _ => format!(
                "csrr a2, vtype; csrr a3, vl; vsetvli a0, zero, e{other}, m8, tu, mu; li a1, 0x7C; vand.vx v16, v16, a1
                vsetvl zero, a3, a2; addi a1, s0, 416; v{direction}{}x{segments}ei{other}.v v8, (a1), v16",
                self.pick(&["u", "o"])
            ),
        };
        format!("addi a1, s0, {}; {text}", 400 + 4 * self.0.random_range(0..4))
    }

    fn vector_case(&mut self) -> String {
        let (families, widths, most): (_, &[u32], _) = match self.0.random_range(0..20) {
            0..8 => (INTEGER, &[8, 16, 32], 64),
            8..11 => (WIDENING, &[8, 16], 32),
            11 => (HALFWORD, &[16], 32),
            12..16 => (WORD, &[32], 64),
            _ => (&[][..], &[8, 16, 32], 64),
        };
        let width = self.pick(widths);
        let eighths = self.pick(&[2, 4, 8, 16, 32, 64]).clamp(width / 4, most);
        let multiplier = if eighths < 8 { format!("mf{}", 8 / eighths) } else { format!("m{}", eighths / 8) };
        let (text, pool) = if families.is_empty() {
            (self.access(width, eighths), Pool::Any)
        } else {
            self.instruction(families, false)
        };
        let text = text.strip_suffix('!').map_or_else(|| format!("{text}{}", self.pick(&["", ", v0.t"])), Into::into);
        let fills: String = [(0, Pool::Any), (8, pool), (16, pool), (24, pool)]
            .map(|(register, pool)| {
                format!(
                    "la a1, {pool:?} + {}; vl8re32.v v{register}, (a1); ",
                    4 * self.0.random_range(0..POOL_WORDS - 32)
                )
            })
            .concat();
        let length = self.0.random_range(1..=16 * eighths / width + 1);
        let set = match self.0.random_range(0..8) {
            0 => format!("vsetivli a0, {}", length % 32),
            1 => "vsetvli a0, zero".into(),
            _ => format!("li a0, {length}; vsetvli a0, a0"),
        };
        format!(
            "{fills}csrwi vxrm, {}; {set}, e{width}, {multiplier}, tu, mu\n{text}
            csrrw a1, vxsat, zero; sw a1, 12(s0); csrr a1, vl; sw a1, 16(s0); addi a1, s0, {SCALAR_RECORD}; vs8r.v v8, (a1)",
            self.0.random_range(0..4)
        )
    }
}

fn compare(record: usize, count: usize, case: fn(&mut Generator) -> String) {
    let sandbox = Sandbox::new();
    for seed in 0..4 {
        let mut generator = Generator(SmallRng::seed_from_u64(seed));
        let mut source = format!(".data\n.balign 16\nrecord: .zero {record}\n");
        for pool in [Pool::Any, Pool::Tame, Pool::Short] {
            let words: Vec<_> = (0..POOL_WORDS).map(|_| generator.word(pool, false).to_string()).collect();
            source += &format!("{pool:?}: .word {}\n", words.join(", "));
        }
        source += ".text\n.globl _start\n_start: la s0, record; li a0, 0; fmv.w.x fa0, zero\n";
        let cases: Vec<_> = (0..count).map(|_| case(&mut generator)).collect();
        for case in &cases {
            source += &format!(
                "{case}\nsw a0, 0(s0); fsw fa0, 4(s0); csrrw a1, fcsr, zero; sw a1, 8(s0)
                li a0, 1; mv a1, s0; li a2, {record}; li a7, 64; ecall\n"
            );
        }
        sandbox.write("a.s", source + "li a0, 0; li a7, 93; ecall\n");
        sandbox.gcc("-march=rv32imf_zfh_zve32f -mno-relax -nostdlib a.s -o a.elf");
        let wanted = sandbox.tool("qemu-riscv32", "-cpu rv32,Zfh=true,v=true,vlen=128,vext_spec=v1.0 a.elf");
        let got = sandbox.tool(TTSIM, if seed == 0 { "run --plain --trisc2 a.elf" } else { "run --trisc2 a.elf" });
        assert_eq!([got.len(), wanted.len()], [count * record; 2]);
        for ((got, wanted), case) in got.chunks(record).zip(wanted.chunks(record)).zip(&cases) {
            let difference =
                (0..record).step_by(4).map(|at| (at, &got[at..][..4], &wanted[at..][..4])).find(|it| it.1 != it.2);
            assert!(difference.is_none(), "seed {seed}: offset, ours and qemu's {difference:02x?} after\n{case}");
        }
    }
}

#[test]
fn floating_point_instructions_agree_with_qemu() {
    compare(SCALAR_RECORD, 4000, Generator::scalar_case);
}

#[test]
fn vector_instructions_agree_with_qemu() {
    compare(VECTOR_RECORD, 2000, Generator::vector_case);
}
