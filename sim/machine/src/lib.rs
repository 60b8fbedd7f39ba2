//! Chips in simulated time.
//!
//! A [`Machine`] holds the chips, has the scheduler run them, and delivers their events to each [`Subscriber`]. A
//! [`HostPort`] drives a machine as a host program drives a card. None of these is known to the chips.

mod console;
mod discovery;
mod exits;
mod host_port;
mod machine;
mod remote;
mod scheduler;
mod stats;
mod subscribers;

pub use host_port::{HostPoll, HostPort};
pub use machine::{Machine, Stop};
pub use subscribers::{Batch, EventQueue, Subscriber, Subscription};
