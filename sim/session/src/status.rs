//! Exit statuses.

/// An exit status.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Status(pub u8);

impl Status {
    /// All went well.
    pub const SUCCESS: Self = Self(0);
    /// A result is not the one expected.
    pub const MISMATCH: Self = Self(1);
    /// Bad usage, or a file that cannot be read or written.
    pub const BAD_INPUT: Self = Self(2);
    /// `--max-cycles` was reached.
    pub const OUT_OF_CYCLES: Self = Self(124);
    /// A fault, a hang, or an error that `--check` found.
    pub const FAULT: Self = Self(125);
    /// A host program cannot be run.
    pub const CANNOT_EXECUTE: Self = Self(126);
    /// A host program does not exist.
    pub const NOT_FOUND: Self = Self(127);
    /// GDB killed the run.
    pub const KILLED: Self = Self::of_signal(signal_hook::consts::SIGKILL);
    /// The reader of stdout has left.
    pub const CLOSED_PIPE: Self = Self::of_signal(signal_hook::consts::SIGPIPE);

    /// What a shell shows for a process that this signal ended.
    pub const fn of_signal(number: i32) -> Self {
        Self(128 + number as u8)
    }

    /// A guest's exit code. Only its low byte fits, but a failure must not become a success.
    pub fn of_guest(code: i32) -> Self {
        Self(if code as u8 == 0 && code != 0 { 1 } else { code as u8 })
    }
}
