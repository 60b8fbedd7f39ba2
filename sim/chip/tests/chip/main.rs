//! The chip, driven by programs in assembly. Expected values come from the manual or from published timings.

mod core_timing;

mod host;

mod noc;

mod random_guests;

mod rig;

mod twin;

mod waits;
