//! The files that tt-kmd, Tenstorrent's kernel driver, shows under `/dev`, `/sys` and `/proc`, kept in an ordinary folder.
//!
//! `ttsim exec --driver` writes that folder, the root. `libttsim_driver.so` redirects a host program's paths into it.

mod device;
pub mod node;
pub mod paths;
mod tree;

pub use device::{DRIVER_VERSION, Device, PciAddress};
pub use tree::{pci_address, write};

/// The variable that names the root. The root also holds `libttsim.so` and its descriptors.
pub const ROOT: &str = "TTSIM_DRIVER_ROOT";
