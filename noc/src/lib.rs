//! A flit-level 2D torus network. Spec: `NoC/README.md` and `NoC/RoutingPaths.md`.
//!
//! A [`Network`] works in its own coordinates, in which flits move towards +x and +y and wrap. Flits carry no data:
//! the caller moves the bytes as it is told of deliveries.
//!
//! Flits travel in *trains* of consecutive flits of one packet. A train's head takes the hop latency, and its
//! flits occupy a link for a cycle each, so latency and bandwidth are those of single flits and only the interleaving
//! of virtual channels is coarser. Each train costs one event for each hop, and an idle router nothing.

mod buffers;
mod channel;
pub mod experiment;
mod grid;
mod injection;
mod multicast;
mod network;
mod packet;
mod pool;
mod reservation;
mod router;
mod slab;
mod timing;
pub mod traffic;
mod tree;
mod wheel;

pub use grid::{Axis, Node, Port};
pub use multicast::{Exclusion, Rectangle};
pub use network::{LinkCounters, Network};
pub use packet::{Destination, Event, Header};
pub use timing::NocTiming;
