//! The C interface through which a host stack drives the simulator.
