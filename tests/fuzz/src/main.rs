//! libFuzzer on the target that `FUZZ_TARGET` names, in a folder that has `corpus/` and `findings/`.
//!
//! It goes on after a panic, and keeps the first input for each place that panics, so that one run finds them all.

#![no_main]

use libfuzzer_sys::{fuzz_mutator, fuzz_target, fuzzer_mutate};
use std::path::Path;
use std::sync::{LazyLock, Mutex};
use std::{env, fs, panic};
use ttsim_fuzz::Target;

static TARGET: LazyLock<&Target> =
    LazyLock::new(|| Target::named(&env::var("FUZZ_TARGET").unwrap_or_default()).expect("FUZZ_TARGET names a target"));

/// The place and the message of the last panic.
static PANIC: Mutex<(String, String)> = Mutex::new((String::new(), String::new()));

fn prepare() {
    for (index, seed) in (TARGET.seeds)().iter().enumerate() {
        fs::write(format!("corpus/seed-{index}"), seed).unwrap();
    }
    panic::set_hook(Box::new(|panic| {
        let place = panic.location().map(|place| format!("{}:{}", place.file(), place.line()));
        *PANIC.lock().unwrap() = (place.unwrap_or_default(), panic.to_string());
    }));
}

fn keep(input: &[u8]) {
    let (place, message) = &*PANIC.lock().unwrap();
    let path = Path::new("findings").join(format!("panic-{:08x}", crc32fast::hash(place.as_bytes())));
    if !path.exists() {
        eprintln!("{}: {message}", path.display());
        fs::write(path, input).unwrap();
    }
}

fuzz_target!(init: prepare(), |input: &[u8]| {
    if panic::catch_unwind(|| (TARGET.run)(input)).is_err() {
        keep(input);
    }
});

fuzz_mutator!(|buffer: &mut [u8], length: usize, most: usize, seed: u32| {
    if !TARGET.has_steps || seed.is_multiple_of(4) {
        return fuzzer_mutate(buffer, length, most);
    }
    let mut input = buffer[..length].to_vec();
    ttsim_fuzz::mutate(&mut input, seed.into());
    input.truncate(most);
    buffer[..input.len()].copy_from_slice(&input);
    input.len()
});
