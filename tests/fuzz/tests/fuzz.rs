//! A few seeded mutations of each target's seeds.

use ttsim_fuzz::{Target, mutate};

/// Both outcomes must occur, or the inputs do not get far enough to show anything.
fn survives(name: &str, mutants: usize) {
    let target = Target::named(name).unwrap();
    let seeds = (target.seeds)();
    let is_accepted = |&number: &usize| {
        let mut input = seeds[number % seeds.len()].clone();
        if number >= seeds.len() {
            mutate(&mut input, number as u64);
        }
        (target.run)(&input).is_some()
    };
    let (inputs, accepted) = (seeds.len() + mutants, (0..seeds.len() + mutants).filter(is_accepted).count());
    assert!(0 < accepted && accepted < inputs, "{accepted} of {inputs} were accepted");
}

#[test]
#[ignore = "slow; tests/run --all runs it"]
fn a_checkpoint_with_any_fields_is_refused_or_run() {
    // Unoptimised, to resume takes more than a test's stack. This is the command's.
    let thread = std::thread::Builder::new().stack_size(8 << 20);
    thread.spawn(|| survives("checkpoint", 12)).unwrap().join().unwrap();
}

#[test]
#[ignore = "slow; tests/run --all runs it"]
fn a_damaged_elf_is_refused_or_run_and_explained() {
    survives("elf", 200);
}

#[test]
#[ignore = "slow; tests/run --all runs it"]
fn random_instructions_and_register_accesses_end_in_an_orderly_way() {
    survives("instructions", 500);
}

#[test]
#[ignore = "slow; tests/run --all runs it"]
fn any_access_by_a_host_is_refused_or_made() {
    survives("interface", 300);
}

#[test]
#[ignore = "slow; tests/run --all runs it"]
fn a_damaged_manifest_or_array_is_refused_or_loaded() {
    survives("manifest", 300);
}

#[test]
#[ignore = "slow; tests/run --all runs it"]
fn a_recording_with_any_events_is_refused_or_replayed() {
    survives("recording", 200);
}
