//! Explains a run by its source lines: faults, hangs and, with a [`Checker`], races.
//!
//! [`Sources`] finds the [`Code`] behind a PC, among a job's ELFs or those of a TT-Metalium host. What software means
//! by an address (circular buffers, semaphores, firmware) is known here, and not in the hardware model.

mod annotations;
mod backtrace;
mod check;
mod code;
mod finding;
mod frames;
mod hang;
mod image;
mod kernels;
mod known_faults;
mod launch;
mod metalium;
mod notes;
mod op_report;
mod paths;
mod positions;
mod print_server;
mod report;
mod sources;
mod spans;
mod streams;
mod types;

pub use annotations::{
    Allocation, Annotation, Annotations, Call, Enqueued, HostEvent, HostTimes, Place, Unknowns, matches_region,
};
pub use check::{Checker, Kind, Suppression};
pub use code::Code;
pub use finding::{Finding, Severity};
pub use hang::{HangWatch, LivelockWatch, core_positions, explain_hang, runs_a_kernel, runs_only_system_code};
pub use image::{Frame, Image};
pub use kernels::counted_buffer;
pub use launch::{Arguments, Buffer, Launch, LaunchProtocol, Order, OrderedKernel};
pub use metalium::{HostProgram, KernelNumber, LOG_BUFFERS, LOG_OPS, OWNS_BUFFER_LOG, OWNS_OP_LOG, OpLog};
pub use notes::NoteReporter;
pub use positions::unknown_positions;
pub use print_server::PrintServer;
pub use report::{cycle_name, tile_name};
pub use sources::Sources;
