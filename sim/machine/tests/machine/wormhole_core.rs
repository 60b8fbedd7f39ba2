//! `WormholeB0/TensixTile/BabyRISCV/`

use crate::rig::{Rig, assemble, launch, run, word};
use rand::{Rng, SeedableRng, rngs::SmallRng, seq::IndexedRandom};
use ttsim_base::CoreKind;
use ttsim_chip::{ChipSpec, Options};
use ttsim_isa::Arch;
use ttsim_machine::Stop;
use ttsim_traces::{LogicalCoord, TranslatedCoord};

const CLOCK: &str = "li tp, 0xFFB121F0";

fn loaded(options: Options, programs: &[(CoreKind, Vec<u8>)]) -> (Rig, TranslatedCoord) {
    let spec = ChipSpec::of(Arch::Wormhole);
    let tile = spec.layout.translated(spec.worker(LogicalCoord { column: 0, row: 0 }).unwrap());
    let mut chip = Rig::new(spec, options);
    programs.iter().for_each(|(core, code)| launch(&mut chip, tile, *core, code));
    (chip, tile)
}

fn result(core: CoreKind, source: &str) -> Result<u32, String> {
    let (mut chip, tile) = loaded(Options::default(), &[(core, assemble(source))]);
    match run(&mut chip) {
        Stop::Exited(0) => Ok(word(&mut chip, tile, 0x100)),
        Stop::Fault(fault) => Err(fault.to_string()),
        other => panic!("{source}: {other:?}"),
    }
}

/// What one more copy of `body` costs, with warm caches.
fn cycles(core: CoreKind, body: &str) -> f64 {
    let timed = |copies: u32| {
        format!("li s0, 3; 1: lw s1, 0(tp); .rept {copies}; {body}; .endr; lw s2, 0(tp); addi s0, s0, -1; bnez s0, 1b")
    };
    let (short, long) = (timed(20), timed(40));
    let source = format!(
        "{CLOCK}; li a1, 0x1000; li a3, 3; {short}; sub s3, s2, s1; {long}; sub s2, s2, s1; sub s2, s2, s3; report 0, s2; exit"
    );
    f64::from(result(core, &source).unwrap()) / 20.0
}

#[test]
fn operations_take_their_documented_cycles() {
    let cases = [
        ("mul a2, a1, a3", 2.0),
        ("divu a2, a1, zero", 2.0),
        ("divu a2, a3, a3", 6.0),
        ("divu a2, tp, a3", 33.0),
        ("fence", 1.0),
        // More jumps than the predictor holds.
        ("j .+4; j .+4", 6.0),
        ("lw a2, 0(a1)", 1.75),
        ("sw a3, 0(a1)", 5.0),
        ("lw a2, 0(a1); add a1, a1, a2", 9.0),
        // Behind a load, a result reaches the next instruction at once, and the one after that only when it retires.
        ("lw a2, 0(a1); addi a4, a4, 1; addi a4, a4, 1; nop; nop; nop; nop; nop; add a1, a1, a2", 9.0),
        ("lw a2, 0(a1); addi a4, a4, 1; nop; addi a4, a4, 1", 10.0),
    ];
    for (body, expected) in cases {
        assert_eq!(cycles(CoreKind::Brisc, body), expected, "{body}");
    }
}

#[test]
fn a_dependent_load_takes_its_regions_latency() {
    let cases = [(0xFFB0_0000_u32, 2), (0xFFEC_0004, 3), (0xFFE0_0000, 4), (0xFFB1_1000, 7), (0xFFB2_0204, 7)];
    for (address, latency) in cases {
        let body = format!("lui a1, %hi({address}); lw a2, %lo({address})(a1); mv a2, a2");
        assert_eq!(cycles(CoreKind::Brisc, &body), f64::from(latency + 2), "{address:#x}");
    }
}

#[test]
fn trisc1_and_ncrisc_have_the_small_instruction_caches() {
    // From 640 bytes to 1280, at the measured 5.6 cycles for a line.
    for (core, expected) in CoreKind::ALL.into_iter().zip([8.0, 8.0, 11.2, 8.0, 11.2]) {
        let found = cycles(core, ".rept 8; addi a2, a2, 1; .endr");
        assert!(found >= expected && (found > 8.0) == (expected > 8.0), "{core}: {found}");
    }
}

#[test]
fn two_cores_on_one_port_of_l1_halve_each_others_stores() {
    for (other, least) in [(CoreKind::Trisc2, 990), (CoreKind::Trisc0, 490)] {
        let programs = [(CoreKind::Trisc1, 0), (other, 1)].map(|(core, index)| {
            let source = format!(
                "{CLOCK}; li s0, 100; lw s1, 0(tp); 1: sw s0, 0x400 + 16 * {index}(zero); addi s0, s0, -1; bnez s0, 1b
                 lw s2, 0x400(zero); mv s2, s2; lw s2, 0(tp); sub s2, s2, s1; report {index}, s2; exit"
            );
            (core, assemble(&source))
        });
        let (mut chip, tile) = loaded(Options::default(), &programs);
        assert_eq!(run(&mut chip), Stop::Exited(0));
        let cycles = word(&mut chip, tile, 0x100);
        assert!((least..least + 60).contains(&cycles), "beside {other}: {cycles}");
    }
}

#[test]
fn an_instruction_beyond_rv32im_is_a_fault_that_gives_the_right_flag() {
    let cases = [
        ("sh1add a0, a0, a0", "sh1add"),
        ("amoadd.w a0, a0, (a0)", "amoadd.w"),
        ("csrr a0, mcycle", "csrrs"),
        ("mret", "mret"),
        ("fadd.s f0, f0, f0", "floating point"),
    ];
    for (source, name) in cases {
        let message = result(CoreKind::Brisc, source).unwrap_err();
        assert!(message.contains(name) && message.contains("-march=rv32im "), "{message}");
    }
}

#[test]
fn ncrisc_alone_runs_what_the_mover_has_put_in_its_instruction_ram() {
    let copy = "la a0, 3f; srli a0, a0, 4; li a1, 0xFFB11000; sw a0, 0(a1)
        put 0xFFB11004, 0x4000; put 0xFFB11008, 2; put 0xFFB1100C, 1; put 0xFFB11010, 0x40
        li a0, 50; 1: addi a0, a0, -1; bnez a0, 1b; la a0, 3f; sw zero, 0(a0); put 0x200, 1";
    let function = ".balign 16; 3: li a0, 7; j 4f; .fill 4, 4, 0; 4: ret";
    let call = |address: u32| format!("await 0x200, 1; li a1, {address}; jalr a1; report 0, a0; exit");
    let outcome = |core, address| {
        let programs = [(CoreKind::Brisc, format!("{copy}; exit; {function}")), (core, call(address))];
        let (mut chip, tile) = loaded(Options::default(), &programs.map(|(core, source)| (core, assemble(&source))));
        match run(&mut chip) {
            Stop::Fault(fault) => fault.to_string(),
            stop => format!("{stop:?} with {}", word(&mut chip, tile, 0x100)),
        }
    };
    assert_eq!(outcome(CoreKind::Ncrisc, 0xFFC0_0000), "Exited(0) with 7");
    assert!(outcome(CoreKind::Ncrisc, 0xFFC0_1000).contains("the Mover has not copied any code"));
    assert!(outcome(CoreKind::Trisc0, 0xFFC0_0000).contains("only from L1"));
}

#[test]
fn the_plain_twin_and_a_logged_run_agree_with_the_fast_path() {
    let steps = [
        "lw a2, 0(a1)",
        "lw a3, 16(a1)",
        "lw a4, 0(sp)",
        "addi a2, a3, 1",
        "add a3, a2, a4",
        "mul a4, a2, a3",
        "nop",
        "beqz a2, .+8; nop",
    ];
    for seed in 0..4 {
        let mut random = SmallRng::seed_from_u64(seed);
        let programs = CoreKind::ALL.map(|core| {
            let index = core.index() as u32;
            let mut lines = vec![format!("{CLOCK}; li a1, 0x1000; li sp, 0xFFB00000; li s1, {}", 0x400 + 16 * index)];
            for round in 1..=6 {
                let (next, awaited) = (0x400 + 16 * ((index + 1) % 5), round - u32::from(index == 0));
                let mut some = |most| {
                    let count = random.random_range(0..most);
                    (0..count).map(|_| *steps.choose(&mut random).unwrap()).collect::<Vec<_>>().join("; ")
                };
                let (before, after, work) = (some(4), some(6), some(200));
                lines.push(format!(
                    "li a5, {awaited}; 1: li a2, 0; li a3, 0; {before}; lw a6, 0(s1); {after}; bltu a6, a5, 1b
                     {work}; sw a2, 32(a1); lw a6, 0(tp); report {}, a6; put {next}, {round}",
                    8 * index + round
                ));
            }
            (core, assemble(&(lines.join("\n") + "\nexit")))
        });
        let [fast, plain, logged] = [(false, false), (true, false), (false, true)].map(|(plain, logged)| {
            let (mut chip, tile) = loaded(Options { plain, ..Options::default() }, &programs);
            let _queue = logged.then(|| chip.trace(tile));
            assert_eq!(run(&mut chip), Stop::Exited(0));
            (chip.stats(), (0..40).map(|index| word(&mut chip, tile, 0x100 + 4 * index)).collect::<Vec<_>>())
        });
        assert_eq!((&fast, &fast), (&plain, &logged), "seed {seed}");
    }
}
