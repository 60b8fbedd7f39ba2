//! Writes the root. The names and formats are those of Linux's `sysfs-bus-pci` and of tt-kmd's `sysfs-attributes.md`.

use crate::device::{DRIVER_VERSION, Device, PciAddress};
use crate::node;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::symlink;
use std::path::Path;

const PCI_DEVICES: &str = "sys/bus/pci/devices";
const CLASS: &str = "sys/class/tenstorrent";
const DRIVER: &str = "sys/bus/pci/drivers/tenstorrent";
const VENDOR: &str = "0x1e52";
/// `IORESOURCE_MEM`, `IORESOURCE_SIZEALIGN` and `IORESOURCE_MEM_64`, with the BAR's own low bits.
const BAR_FLAGS: u64 = 0x14_0204;

/// Paths are relative to the root.
struct Tree<'a>(&'a Path);

impl Tree<'_> {
    fn make_parent(&self, path: &str) -> io::Result<std::path::PathBuf> {
        let path = self.0.join(path);
        fs::create_dir_all(path.parent().unwrap_or(self.0)).map(|()| path)
    }

    fn attributes(&self, folder: &str, attributes: &[(&str, String)]) -> io::Result<()> {
        let write = |(name, value): &(&str, String)| {
            fs::write(self.make_parent(&format!("{folder}/{name}"))?, format!("{value}\n"))
        };
        attributes.iter().try_for_each(write)
    }

    /// The link is relative, so that it reads the same wherever the root is.
    fn link(&self, path: &str, target: &str) -> io::Result<()> {
        let shared = path.split('/').zip(target.split('/')).take_while(|(own, other)| own == other).count();
        let shared = shared.min(target.matches('/').count());
        let rest = Vec::from_iter(target.split('/').skip(shared)).join("/");
        symlink("../".repeat(path.matches('/').count() - shared) + &rest, self.make_parent(path)?)
    }

    fn pci_function(&self, folder: &str, device: &Device) -> io::Result<()> {
        let half = |word: usize, shift: u32| format!("{:#06x}", device.config[word] >> shift & 0xFFFF);
        let speed = format!("{}.0 GT/s PCIe", device.link_rate);
        let line = |(start, end, flags): (u64, u64, u64)| format!("{start:#018x} {end:#018x} {flags:#018x}");
        let bars = device.bars.iter().flat_map(|&(base, bytes)| [(base, base + bytes - 1, BAR_FLAGS), (0, 0, 0)]);
        let attributes = [
            ("vendor", half(0, 0)),
            ("device", half(0, 16)),
            ("revision", format!("{:#04x}", device.config[2] & 0xFF)),
            ("class", format!("{:#08x}", device.config[2] >> 8)),
            ("subsystem_vendor", half(11, 0)),
            ("subsystem_device", half(11, 16)),
            ("resource", Vec::from_iter(bars.chain([(0, 0, 0)]).map(line)).join("\n")),
            ("irq", "0".into()),
            ("numa_node", "-1".into()),
            ("current_link_speed", speed.clone()),
            ("max_link_speed", speed),
            ("current_link_width", "16".into()),
            ("max_link_width", "16".into()),
            // With an IOMMU a host pins ordinary memory, and needs no huge pages.
            ("iommu_group/type", "DMA".into()),
        ];
        self.attributes(folder, &attributes)?;
        let config = device.config.map(u32::to_le_bytes);
        fs::write(self.0.join(folder).join("config"), config.as_flattened())?;
        self.link(&format!("{folder}/driver"), DRIVER)?;
        [PCI_DEVICES, DRIVER].iter().try_for_each(|list| self.link(&format!("{list}/{}", device.address), folder))
    }

    fn device(&self, number: u8, device: &Device) -> io::Result<()> {
        let Device { address, arch, card_id, asic_id, .. } = device;
        let function = format!("sys/devices/pci{:04x}:{:02x}/{address}", PciAddress::DOMAIN, address.bus);
        self.pci_function(&function, device)?;

        let (folder, numbers) =
            (format!("{function}/tenstorrent/tenstorrent!{number}"), format!("{}:{number}", node::MAJOR));
        let attributes = [
            ("dev", numbers.clone()),
            ("tt_aiclk", device.clock_mhz.to_string()),
            ("tt_asic_id", format!("{asic_id:016X}")),
            ("tt_card_type", device.card_type().into()),
            ("tt_fw_bundle_ver", device.firmware.map(|part| part.to_string()).join(".")),
            ("tt_serial", format!("{card_id:016X}")),
        ];
        self.attributes(&folder, &attributes)?;
        self.link(&format!("{folder}/device"), &function)?;
        self.link(&format!("{CLASS}/tenstorrent!{number}"), &folder)?;
        self.link(&format!("sys/dev/char/{numbers}"), &folder)?;
        // A process has its board to itself, so no other is listed as a user.
        File::create(self.make_parent(&format!("proc/driver/tenstorrent/{number}/pids"))?)?;

        let path = format!("dev/tenstorrent/{number}");
        node::mark(&File::create(self.make_parent(&path)?)?, number)?;
        self.link(&format!("dev/tenstorrent/by-id/{arch}-{asic_id:016X}"), &path)
    }

    /// Keeps the machine's other PCI devices in the list.
    fn other_devices(&self, list: &Path) -> io::Result<()> {
        for entry in fs::read_dir(list).into_iter().flatten().flatten() {
            if fs::read_to_string(entry.path().join("vendor")).is_ok_and(|vendor| vendor.trim() != VENDOR) {
                symlink(fs::canonicalize(entry.path())?, self.0.join(PCI_DEVICES).join(entry.file_name()))?;
            }
        }
        Ok(())
    }
}

/// Fills a new root with the files of up to 256 devices, which get their numbers in this order.
pub fn write(root: &Path, devices: &[Device]) -> io::Result<()> {
    let tree = Tree(root);
    for folder in [PCI_DEVICES, "sys/bus/pci/slots", "dev/shm", "tmp/tt_umd_listeners"] {
        fs::create_dir_all(root.join(folder))?;
    }
    tree.attributes("sys/module/tenstorrent", &[("version", DRIVER_VERSION.map(|part| part.to_string()).join("."))])?;
    tree.other_devices(&Path::new("/").join(PCI_DEVICES))?;
    devices.iter().zip(0..=u8::MAX).try_for_each(|(device, number)| tree.device(number, device))
}

/// The address that [`write`] was given for a device.
pub fn pci_address(root: &Path, number: u8) -> Option<PciAddress> {
    let function = fs::read_link(root.join(format!("{CLASS}/tenstorrent!{number}/device"))).ok()?;
    PciAddress::parse(function.file_name()?.to_str()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_list_of_pci_devices_keeps_all_but_real_cards() {
        let [real, root] = [(); 2].map(|()| tempfile::tempdir().unwrap());
        for (name, vendor) in [("0000:01:00.0", VENDOR), ("0000:02:00.0", "0x8086")] {
            Tree(real.path()).attributes(name, &[("vendor", vendor.into())]).unwrap();
        }
        let list = root.path().join(PCI_DEVICES);
        fs::create_dir_all(&list).unwrap();
        Tree(root.path()).other_devices(real.path()).unwrap();
        assert_eq!(Vec::from_iter(list.read_dir().unwrap().map(|entry| entry.unwrap().file_name())), ["0000:02:00.0"]);
    }
}
