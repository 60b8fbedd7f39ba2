//! The `ttsim` command.

fn main() {}
