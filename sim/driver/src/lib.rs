//! `libttsim_driver.so`, which `ttsim exec --driver` preloads into a host program. It presents the simulator as tt-kmd,
//! Tenstorrent's kernel driver, presents a card.
//!
//! - `interpose/` replaces functions of the C library: those that take a path, `ioctl`, `mmap`, and those for signals.
//! - `kmd/` answers the ioctls. It reaches the chips through `libttsim.so`, as a driver reaches them through PCI.
//! - A mapping of a BAR is one of an empty file, so each access raises SIGBUS. `trap/` then makes the access.
//! - `clock.rs` runs the chips while the host makes no accesses.
//!
//! A process loads `libttsim.so` at its first use of a device, so a compiler or a shell pays next to nothing.
#![cfg(all(target_os = "linux", target_arch = "x86_64", target_env = "gnu"))]

mod board;
mod clock;
mod host_memory;
mod host_threads;
mod interpose;
mod kmd;
mod memory_map;
mod poll_watch;
mod root;
mod signal_mask;
mod simulator;
mod trap;
