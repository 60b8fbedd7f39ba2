//! The chip, driven by programs in assembly. Expected values come from the manual or from published timings.

mod chips;
mod core_timing;
mod debug_interface;
mod ethernet;
mod events;
mod extensions;
mod hangs;
mod heartbeats;
mod host;
mod interrupts;
mod jitter;
mod mailboxes;
mod noc;
mod random_guests;
mod remote;
mod rig;
mod routers;
mod speeds;
mod tile_registers;
mod twin;
mod waits;
mod wormhole_core;
mod wormhole_niu;
mod wormhole_tile;
