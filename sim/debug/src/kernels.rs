//! What software runs on a tile: how kernels begin and end, their names, and the user's source lines.

use crate::code::Code;
use crate::image::Frame;
use crate::launch::{LaunchProtocol, Order, OrderedKernel};
use crate::metalium;
use crate::sources::Sources;
use crate::types::Types;
use std::path::Path;
use ttsim_base::CoreKind;
use ttsim_chip::{Register, TileView};

impl Sources {
    /// How kernels begin and end on a tile, if it has TT-Metalium's firmware.
    pub fn launch_protocol(&self, tile: TileView) -> Option<LaunchProtocol> {
        self.firmware(tile)?.launch_protocol()
    }

    /// The order in a [slot](LaunchProtocol::slot) of the tile's firmware or, without a slot, the loader's.
    pub fn order(&self, tile: TileView, slot: Option<u32>) -> Order {
        match slot {
            Some(slot) => self.firmware(tile).and_then(|firmware| firmware.order(tile, slot)).unwrap_or_default(),
            None => Order { buffers: self.launch(tile).buffers.clone(), ..Order::default() },
        }
    }

    /// The kernel of a core that is known to have run one from this slot, even if the order has since been marked done.
    pub fn ordered_kernel(&self, tile: TileView, slot: u32, core: CoreKind) -> Option<OrderedKernel> {
        self.firmware(tile)?.ordered_kernel(tile.l1(), slot, core)
    }
}

impl Code {
    /// The name of its source file under TT-Metalium, and else of its ELF, without the extension.
    pub fn kernel_name(&self) -> String {
        let path = Path::new(self.image.name());
        metalium::kernel_name(path).or(path.file_stem()).unwrap_or_default().to_string_lossy().into_owned()
    }

    /// The fidelity that a compute kernel of TT-Metalium's was built for, such as `HiFi2`.
    pub fn math_fidelity(&self) -> Option<&'static str> {
        // The values of `ckernel::MathFidelity`.
        match Types::of(&self.image)?.constant("MATH_FIDELITY")? {
            0 => Some("LoFi"),
            2 => Some("HiFi2"),
            3 => Some("HiFi3"),
            4 => Some("HiFi4"),
            _ => None,
        }
    }

    /// The innermost frame at `pc` that is not in a header, and the function that is inlined there, if any.
    pub fn users_line(&self, pc: u32) -> (Frame, Option<String>) {
        let is_source = |file: &Option<&str>| {
            let extension = file.and_then(|file| Path::new(file).extension()?.to_str());
            extension.is_some_and(|extension| !matches!(extension, "h" | "hpp" | "inl" | "tcc"))
        };
        if !self.contains(pc) {
            return Default::default();
        }
        let mut frames = self.image.chosen_frames(pc.wrapping_sub(self.offset), |files| {
            let depth = files.iter().position(is_source).unwrap_or(files.len() - 1);
            depth.saturating_sub(1)..depth + 1
        });
        (frames.pop().unwrap_or_default(), frames.pop().and_then(|inlined| inlined.function))
    }
}

/// The circular buffer that a register counts pages of, and whether they are pushed or popped.
pub fn counted_buffer(register: Register) -> Option<(u8, bool)> {
    match register {
        Register::StreamSize(index) => Some((index, true)),
        Register::StreamStart(index) => Some((index, false)),
        _ => None,
    }
}
