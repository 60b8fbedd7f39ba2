//! The chip, driven by programs in assembly. Expected values come from the manual or from published timings.

mod core_timing;

mod extensions;

mod host;

mod interrupts;

mod noc;

mod random_guests;

mod rig;

mod tile_registers;

mod twin;

mod waits;
