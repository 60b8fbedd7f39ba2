//! The arguments of tt-kmd's ioctls. The numbers and layouts are those of its `ioctl.h`.
//!
//! An argument is an input, which its output follows. Padding is spelled out, so that each type is plain bytes.

use bytemuck::{Pod, Zeroable};

/// The second byte of each request. The first is one of the numbers below, and the others are 0.
pub(crate) const MAGIC: u32 = 0xFA;
/// The version of the whole interface.
pub(super) const API_VERSION: u32 = 2;

pub(super) const GET_DEVICE_INFO: u8 = 0;
pub(super) const QUERY_MAPPINGS: u8 = 2;
pub(super) const ALLOCATE_DMA_BUF: u8 = 3;
pub(super) const GET_DRIVER_INFO: u8 = 5;
pub(super) const RESET_DEVICE: u8 = 6;
pub(super) const PIN_PAGES: u8 = 7;
pub(super) const LOCK_CTL: u8 = 8;
pub(super) const MAP_PEER_BAR: u8 = 9;
pub(super) const UNPIN_PAGES: u8 = 10;
pub(super) const ALLOCATE_TLB: u8 = 11;
pub(super) const FREE_TLB: u8 = 12;
pub(super) const CONFIGURE_TLB: u8 = 13;
pub(super) const SET_NOC_CLEANUP: u8 = 14;
pub(super) const SET_POWER_STATE: u8 = 15;

macro_rules! plain_structs {
    ($($(#[$meta:meta])* $name:ident { $($field:ident: $type:ty),* })*) => {$(
        $(#[$meta])*
        #[repr(C)]
        #[derive(Clone, Copy, Default, Pod, Zeroable)]
        pub(super) struct $name { $(pub(super) $field: $type),* }
    )*};
}

plain_structs! {
    /// `ids` and `subsystem_ids` are a vendor's and a device's, as in the configuration space.
    DeviceInfo { own_bytes: u32, ids: u32, subsystem_ids: u32, bus_slot_function: u16, dma_buffer_bits: u16, domain: u32 }
    DriverInfo { own_bytes: u32, api_version: u32, release: [u8; 3], _padding: u8 }

    MappingsQuery { room: u32, _padding: u32 }
    /// Kinds 1 and 2 are BAR 0, uncached and write-combining. 3 and 4 are BAR 2, and 5 and 6 are BAR 4.
    BarMapping { kind: u64, offset: u64, bytes: u64 }

    DmaBufferRequest { bytes: u32, index: u8, flags: u8, _padding: [u8; 18] }
    DmaBufferReply { bus_address: u64, offset: u64, bytes: u64, noc_address: u64, _padding: u64 }

    /// `room` is the size of the caller's output, here and below.
    ResetRequest { room: u32, kind: u32 }
    ResetReply { own_bytes: u32, has_failed: u32 }

    PinRequest { room: u32, flags: u32, address: u64, bytes: u64 }
    PinReply { bus_address: u64, noc_address: u64 }
    UnpinRequest { address: u64, bytes: u64, zero: u64 }

    LockRequest { room: u32, action: u32, index: u8, _padding: [u8; 3] }

    WindowRequest { bytes: u64, _padding: u64 }
    WindowReply { id: u64, offsets: [u64; 2], _padding: u64 }
    /// Where a TLB window is to point. Each corner is an x and a y.
    WindowTarget {
        address: u64, end: [u16; 2], start: [u16; 2], noc: u8, multicast: u8, ordering: u8, linked: u8, static_vc: u8,
        _padding: [u8; 11]
    }
    ConfigureRequest { id: u32, _padding: u32, target: WindowTarget }

    /// A word that is to be written to a tile when the file is closed.
    Cleanup { own_bytes: u32, zero: u32, is_on: u8, tile: [u8; 2], noc: u8, _padding: u32, address: u64, word: u64 }
    PowerRequest { own_bytes: u32, zero: [u8; 5], counts: u8, flags: u16, settings: [u16; 14] }
}
