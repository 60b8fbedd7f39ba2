//! F, Zfh and V where the cores depart from the standard, and their timing. `BabyRISCV/InstructionSet.md`
//!
//! The command's tests compare the rest with qemu.

use crate::rig::{FIRST, Rig, assemble, chip, fault, launch, loaded, results, run};
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use ttsim_base::CoreKind;
use ttsim_chip::Options;
use ttsim_isa::rv32::{disassemble, float, rvv};
use ttsim_machine::Stop;

fn on_trisc2(source: &str) -> Rig {
    let mut chip = chip(Options::default());
    launch(&mut chip, FIRST, CoreKind::Trisc2, &assemble(source));
    chip
}

#[test]
fn arithmetic_flushes_denormals_ignores_the_rounding_mode_and_is_only_partly_fused() {
    const BF16: &str = "li a0, 1 << 30; csrs 0x7C0, a0;";
    const BF16_NEAREST: &str = "li a0, 3 << 30; csrs 0x7C0, a0;";
    let vector = "vsetivli zero, 1, e32, m1, tu, mu; vfmv.s.f v1, f1; vfmul.vf v1, v1, f2; vfmv.f.s f0, v1";
    let cases = [
        ("", "fadd.s f0, f1, f2", [0x007F_FFFF, 0x007F_FFFF, 0], 0),
        ("", "fmul.s f0, f1, f2", [0x8080_0000, 0x3F00_0000, 0], 0x8000_0000),
        ("", vector, [0x8080_0000, 0x3F00_0000, 0], 0x8000_0000),
        ("", "fmul.h f0, f1, f2", [0xFFFF_0400, 0xFFFF_3800, 0], 0xFFFF_0000),
        ("", "fadd.h f0, f1, f2", [0xFFFF_03FF, 0xFFFF_0400, 0], 0xFFFF_0400),
        ("", "fcvt.w.s a0, f1, rtz; fmv.w.x f0, a0", [0x3FE0_0000, 0, 0], 2),
        ("li a0, 1 << 5; csrw fcsr, a0;", "fadd.s f0, f1, f2", [0x3F80_0000, 0x33C0_0000, 0], 0x3F80_0001),
        // A product that overflows by itself is infinite, though the fused sum would not be.
        ("", "fmadd.s f0, f1, f2, f3", [0x7F00_0000, 0x4000_0000, 0xFF00_0000], 0x7F80_0000),
        // 1 + 3/512 is three quarters of the way to the next BF16.
        (BF16, "fadd.h f0, f1, f2", [0xFFFF_3F80, 0xFFFF_3BC0, 0], 0xFFFF_3F80),
        (BF16_NEAREST, "fadd.h f0, f1, f2", [0xFFFF_3F80, 0xFFFF_3BC0, 0], 0xFFFF_3F81),
        (BF16, "fsub.h f0, f1, f2", [0xFFFF_3F80, 0xFFFF_0080, 0], 0xFFFF_3F7F),
        (BF16, "fcvt.h.s f0, f1", [0x7F7F_FFFF, 0, 0], 0xFFFF_7F7F),
        (BF16, "fcvt.s.h f0, f1", [0xFFFF_C049, 0, 0], 0xC049_0000_u32),
    ];
    for (setup, body, [a, b, c], expected) in cases {
        let set = |register, value: u32| format!("li a0, {value}; fmv.w.x f{register}, a0;");
        let source = format!("{setup}{}{}{}{body}; fsw f0, 0x100(zero); exit", set(1, a), set(2, b), set(3, c));
        assert_eq!(results(&mut on_trisc2(&source)), [expected], "{setup}{body}");
    }
}

#[test]
fn what_the_cores_lack_is_an_illegal_instruction() {
    for source in ["fdiv.s f0, f1, f2", "fsqrt.h f0, f1", "vdiv.vv v1, v2, v3", "vfrec7.v v1, v2"] {
        assert!(fault(source).contains("illegal instruction"), "{source}");
    }
    assert!(fault("vadd.vv v1, v2, v3").contains("only TRISC2"));
    for (vtype, body, why) in [
        ("e64, m1", "vadd.vv v1, v2, v3", "wider than 32 bits"),
        ("e32, m1", "vwadd.vv v2, v4, v6", "8, 16 or 32 bits"),
        ("e16, m1", "vfadd.vv v1, v2, v3", "floating-point vector elements"),
        ("e8, m2", "vadd.vv v1, v2, v4", "multiple of its size"),
    ] {
        let stop = run(&mut on_trisc2(&format!("vsetivli zero, 1, {vtype}, tu, mu; {body}")));
        assert!(matches!(&stop, Stop::Fault(fault) if fault.to_string().contains(why)), "{body}: {stop:?}");
    }
}

#[test]
fn the_vector_csrs_can_be_written() {
    let source = "csrr a1, vlenb; report 0, a1; csrwi 0xC21, 2 << 3; csrwi 0xC20, 3; vmv.v.i v1, 7
        li a1, 0x104; vs1r.v v1, (a1); exit";
    assert_eq!(results(&mut on_trisc2(source)), [16, 7, 7, 7, 0]);
}

#[test]
fn a_vector_access_reaches_local_ram_and_waits_for_a_mailbox() {
    let mut chip = on_trisc2(
        "vsetivli zero, 3, e32, m1, tu, mu; li a1, 0xFFEC0000; vlse32.v v1, (a1), zero
        li a1, 0xFFB00008; vse32.v v1, (a1); vle32.v v2, (a1); li a1, 0x100; vse32.v v2, (a1); exit",
    );
    let sender =
        ".irp value, 4, 5, 6; li a1, 99; 1: addi a1, a1, -1; bnez a1, 1b; put 0xFFEC3000, \\value; .endr; exit";
    launch(&mut chip, FIRST, CoreKind::Brisc, &assemble(sender));
    assert_eq!(results(&mut chip), [4, 5, 6]);
}

#[test]
fn a_loop_that_changes_only_a_float_is_not_taken_for_a_spin() {
    let source = "li a1, 1; fcvt.s.w f1, a1; li a1, 5000; fcvt.s.w f2, a1
        1: fadd.s f0, f0, f1; flt.s a1, f0, f2; bnez a1, 1b
        fcvt.w.s a1, f0; report 0, a1; exit";
    assert_eq!(results(&mut loaded(source)), [5000]);
}

/// The first two are rows of `tests/calibration/tables/riscv.csv`, less the loop around them.
#[test]
fn a_float_is_ready_in_two_cycles_and_a_group_takes_a_cycle_for_each_register() {
    let cases = [
        ("m1", "fadd.s f0, f0, f1", 2),
        ("m1", "fadd.s f0, f0, f4; fadd.s f1, f1, f4; fadd.s f2, f2, f4; fadd.s f3, f3, f4", 4),
        ("m4", "vadd.vv v0, v8, v8; vadd.vv v4, v8, v8", 8),
    ];
    for (multiplier, body, cycles) in cases {
        let source = format!(
            "vsetvli a1, zero, e32, {multiplier}, tu, mu; li s0, 3
            1: csrr s1, mcycle; .rept 16; {body}; .endr; csrr s2, mcycle; addi s0, s0, -1; bnez s0, 1b
            sub s2, s2, s1; report 0, s2; exit"
        );
        let [taken] = results(&mut on_trisc2(&source));
        assert_eq!(taken / 16, cycles, "{body}");
    }
}

/// A word of one of the extensions, often with zero in the fields that select an operation.
fn random_word(random: &mut SmallRng) -> u32 {
    let opcodes = [0x07, 0x27, 0x43, 0x47, 0x4B, 0x4F, 0x53, 0x53, 0x53, 0x57, 0x57, 0x57, 0x57, 0x57, 0x57, 0x57];
    let cleared = [0, 0, 0x1E << 20, 0x18 << 15][random.random_range(0..4)];
    random.random::<u32>() & !0x7F & !cleared | opcodes[random.random_range(0..opcodes.len())]
}

#[test]
fn the_assembler_turns_the_disassembly_back_into_the_same_words() {
    let mut random = SmallRng::seed_from_u64(0);
    // Leave out the bits that the cores ignore and that assembly cannot spell.
    let spelled = |&word: &u32| match (float::Instruction::decode(word), rvv::Instruction::decode(word)) {
        (Some(_), _) if word & 0xFFF0_007F == 0x4020_0053 => word & 0x7000 == 0,
        (Some(_), _) => !matches!(word >> 12 & 7, 5 | 6),
        (_, Some(rvv::Instruction::Configure(_))) => word >> 28 & 3 == 0 && word >> 30 != 1,
        (_, vector) => vector.is_some(),
    };
    let words: Vec<_> = std::iter::repeat_with(|| random_word(&mut random)).filter(spelled).take(20_000).collect();
    let lines: Vec<_> = words.iter().map(|&word| disassemble(ttsim_isa::Arch::Blackhole, word, 0)).collect();
    let bytes = assemble(&lines.join("\n"));
    for (index, (word, line)) in words.iter().zip(&lines).enumerate() {
        assert_eq!(bytes[4 * index..][..4], word.to_le_bytes(), "{line}");
    }
}

#[test]
fn no_vector_instruction_panics_in_any_state() {
    let (mut random, mut state, mut executed) = (SmallRng::seed_from_u64(1), rvv::State::default(), 0);
    for _ in 0..200_000 {
        (state.vtype, state.length) = (random.random_range(0..40), random.random_range(0..256));
        match rvv::Instruction::decode(random_word(&mut random)) {
            Some(rvv::Instruction::Compute(compute)) => {
                let result = compute.execute(&mut state, random.random(), &mut float::Exceptions::empty());
                assert_eq!(result.is_ok(), compute.footprint(&state).is_ok());
                executed += u32::from(result.is_ok());
            }
            Some(rvv::Instruction::Memory(memory)) => {
                let Ok(transfer) = memory.transfer(&state, random.random()) else { continue };
                for access in 0..transfer.accesses {
                    let value = transfer.address(&state, access).unwrap_or(transfer.get(&state, access));
                    transfer.set(&mut state, access, value);
                }
            }
            _ => {}
        }
    }
    assert!(executed > 5000, "{executed}");
}
