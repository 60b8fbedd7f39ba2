//! The command, as a user runs it. These tests need riscv64-unknown-elf-gcc, picolibc and qemu-riscv32.

mod bad_files;
mod boards;
mod checkpoints;
mod disasm;
mod exec;
mod faults;
mod full_disk;
mod gdb;
mod hardware;
mod host_files;
mod jitter;
mod limits;
mod manifests;
mod noc;
mod overrides;
mod overwrites;
mod programs;
mod project;
mod qemu;
mod qemu_extensions;
mod recordings;
mod stored;
mod support;
mod sweeps;
mod tensors;
mod trace;
