//! The differential test: the same Tensix program and operands on two `libttsim.so` files.
//!
//! A [`Generator`] fills a [`Case`] from a seed, with the help of [`pipeline`] and [`operands`]. A [`Simulator`] runs
//! it on a fresh tile through the C interface, and [`compare`] holds the two tiles' L1 against each other.

mod case;
mod device;
pub mod fields;
mod generators;
pub mod operands;
pub mod pipeline;
mod program;
mod simulator;

pub use case::{Case, Thread};
pub use generators::{GENERATORS, Generator};
pub use simulator::{Simulator, serve_if_worker};

use case::Output;
use std::io;

/// How many differing datums of an output are listed.
const LISTED: usize = 6;

/// What a case showed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// Both simulators left the same bytes.
    Equal,
    /// They did, but wrote nothing other than zeros, which shows little.
    Blank,
    /// They did not, or only the reference finished.
    Different(String),
    /// The reference does not run the case, for this reason.
    Refused(String),
}

/// Runs a case on the reference, `theirs`, and if that finishes it, on `ours`.
pub fn compare(case: &Case, ours: &mut Simulator, theirs: &mut Simulator) -> io::Result<Verdict> {
    let job = case.job();
    let expected = match theirs.run(&job)? {
        Ok(expected) => expected,
        Err(why) => return Ok(Verdict::Refused(why.lines().last().unwrap_or_default().to_owned())),
    };
    let found = match ours.run(&job)? {
        Ok(found) => found,
        Err(why) => return Ok(Verdict::Different(format!("  ours did not finish: {why}"))),
    };
    let outputs = case.outputs.iter().zip(found.iter().zip(&expected)).enumerate();
    let lines =
        Vec::from_iter(outputs.flat_map(|(index, (output, (ours, theirs)))| differences(index, output, ours, theirs)));
    if !lines.is_empty() {
        return Ok(Verdict::Different(lines.join("\n")));
    }
    let mut written = case.outputs.iter().zip(&expected).flat_map(|(output, after)| output.before.iter().zip(after));
    let telling = written.any(|(before, after)| after != before && *after != 0);
    Ok(if telling { Verdict::Equal } else { Verdict::Blank })
}

fn differences(index: usize, output: &Output, ours: &[u8], theirs: &[u8]) -> Vec<String> {
    let datums = ours.chunks(output.datum_bytes).zip(theirs.chunks(output.datum_bytes)).enumerate();
    let differing = Vec::from_iter(datums.filter(|(_, (ours, theirs))| ours != theirs));
    if differing.is_empty() {
        return Vec::new();
    }
    let hex = |datum: &[u8]| String::from_iter(datum.iter().rev().map(|byte| format!("{byte:02x}")));
    let listed = differing.iter().take(LISTED).map(|&(at, (ours, theirs))| {
        format!("    row {} column {}: ours {}, theirs {}", at / 16, at % 16, hex(ours), hex(theirs))
    });
    std::iter::once(format!("  output {index}: {} datums differ", differing.len())).chain(listed).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_difference_is_reported_by_row_and_column_as_a_whole_datum() {
        let output = Output { address: 0, before: vec![0; 64], datum_bytes: 2 };
        let mut ours = output.before.clone();
        assert!(differences(0, &output, &ours, &output.before).is_empty());
        ours[2 * 18 + 1] = 0x3F;
        let expected = ["  output 0: 1 datums differ", "    row 1 column 2: ours 3f00, theirs 0000"];
        assert_eq!(differences(0, &output, &ours, &output.before), expected);
    }
}
