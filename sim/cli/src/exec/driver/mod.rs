//! `--driver`: has the command find the board under `/dev/tenstorrent`, through a preloaded library.

mod guard;
mod program;

use super::staging;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};
use ttsim_base::ChipId;
use ttsim_chip::{ConfigSpace, FIRMWARE_BUNDLE};
use ttsim_devfs::{Device, PciAddress};
use ttsim_job::{Cluster, Error};

const PRELOADED: &str = "libttsim_driver.so";
const PRELOAD: &str = "LD_PRELOAD";

/// The preloaded library, which is beside the simulator's.
pub struct Driver(PathBuf);

#[cfg(all(target_os = "linux", target_arch = "x86_64", target_env = "gnu"))]
fn is_supported() -> bool {
    std::arch::is_x86_feature_detected!("xsave")
}

#[cfg(not(all(target_os = "linux", target_arch = "x86_64", target_env = "gnu")))]
fn is_supported() -> bool {
    false
}

fn devices(cluster: &Cluster) -> Vec<Device> {
    let chips = cluster.chips().iter().zip(cluster.sockets()).zip(0..=u8::MAX);
    let mut devices = Vec::<Device>::new();
    for ((spec, socket), chip) in chips.filter(|((_, socket), _)| socket.is_on_pcie) {
        let (config, bus) =
            (ConfigSpace::new(spec, ChipId(chip)), socket.bus.map_or(chip.wrapping_add(1), |bus| bus as u8));
        devices.push(Device {
            // A descriptor may put several chips on one bus.
            address: PciAddress { bus, slot: devices.iter().filter(|other| other.address.bus == bus).count() as u8 },
            config: std::array::from_fn(|word| config.read(4 * word as u32)),
            bars: config.bars(),
            link_rate: spec.arch.pick(32, 16),
            arch: spec.arch.name(),
            card_id: socket.card_id,
            asic_id: socket.unique_id,
            clock_mhz: spec.clock_mhz,
            firmware: FIRMWARE_BUNDLE,
        });
    }
    devices
}

impl Driver {
    /// Finds the library, and checks that it can be preloaded into `program` on this machine.
    pub fn find(simulator: &Path, program: &OsStr) -> Result<Self, Error> {
        if !is_supported() {
            return Err(Error::new("--driver works only on Linux with glibc, on an x86-64 CPU that has XSAVE"));
        }
        program::check(program)?;
        let path = simulator.with_file_name(PRELOADED);
        match path.is_file() {
            true => Ok(Self(path)),
            false => Err(Error::new(format_args!(
                "--driver needs {}; `cargo build --release` and `pip install` put it beside libttsim.so",
                path.display()
            ))),
        }
    }

    /// Writes the driver's files in the run's folder, and has `command` use them.
    pub fn present(&self, simulator: &Path, cluster: &Cluster, run: &Path, command: &mut Command) -> Result<(), Error> {
        let in_folder = |error: io::Error| Error::new(error).within(run.display());
        let root = fs::canonicalize(run).map_err(in_folder)?.join("driver");
        // The dynamic loader has no way to quote its separators.
        if root.as_os_str().as_bytes().iter().any(|byte| b" :".contains(byte)) {
            let root = root.display();
            return Err(Error::new(format_args!(
                "--driver cannot preload its library from {root}, because the path has a space or a colon; set \
                 TMPDIR to another directory"
            )));
        }
        staging::stage_in(&root, simulator, cluster)?;
        ttsim_devfs::write(&root, &devices(cluster)).map_err(in_folder)?;
        std::os::unix::fs::symlink(&self.0, root.join(PRELOADED)).map_err(in_folder)?;

        // A sanitizer's runtime insists on coming first. An outer `--driver` must not have its library loaded twice.
        let earlier = env::var_os(PRELOAD).unwrap_or_default();
        let others = earlier.as_bytes().split(|byte| b" :".contains(byte)).map(OsStr::from_bytes);
        let others = others.filter(|path| !path.is_empty() && !Path::new(path).ends_with(PRELOADED));
        let libraries = Vec::from_iter(others.map(OsString::from).chain([root.join(PRELOADED).into()]));
        command
            .env(PRELOAD, libraries.join(OsStr::new(":")))
            .env(ttsim_devfs::ROOT, root)
            .env_remove("TT_METAL_SIMULATOR");
        guard::protect_real_cards()
    }
}
