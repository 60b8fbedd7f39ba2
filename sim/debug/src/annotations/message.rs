//! What a host tells of its own work. Recordings store these as JSON, so a field may be added but not changed.

use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use ttsim_reports::{SourceLine, Tensor};

/// Annotations are kept in memory, so their size has a limit. The Python package stays far below it.
const MOST_BYTES: usize = 256 << 10;

/// One message of a host, in order with its accesses to the chip.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Annotation {
    /// The number that the host's next op will get. Those below it were enqueued before the event.
    #[serde(default)]
    pub next_op: Option<u32>,
    /// The time in seconds, on a clock of the program's that stands still while it annotates.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub clock: Option<f64>,
    /// What has happened.
    pub event: HostEvent,
}

/// A step of the host program. A `key` pairs a beginning with its end.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs, reason = "the variants describe their fields")]
pub enum HostEvent {
    /// A region begins.
    Begin { key: u64, name: String },
    /// A region ends. The library adds the `times`.
    End { key: u64, times: Option<HostTimes> },
    /// The program calls a function that may enqueue ops.
    Call(Call),
    /// That function returns these tensors, or raises an exception.
    Return {
        key: u64,
        #[serde(default)]
        outputs: Vec<Tensor>,
        /// See [`Call::places`].
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        places: Vec<Place>,
    },
    /// A buffer of so many bytes in all is allocated, at the same address of each bank of DRAM or of each L1.
    Allocate { key: u64, in_l1: bool, address: u64, bytes: u64 },
    /// It is freed.
    Free { key: u64 },
    /// The op with the number `next_op` is about to be enqueued, or captured into a `trace`.
    Op { name: String, inputs: Vec<Tensor>, trace: Option<u32> },
    /// Ops go into this trace from now on, and not to the chip.
    Capture { trace: u32 },
    /// The trace is complete.
    Captured { trace: u32 },
    /// The trace's ops are about to be enqueued.
    Replay { trace: u32 },
    /// They were not after all.
    ReplayFailed { trace: u32 },
    /// The run times only the regions that match, and the launches with these indices. This is the first event of a
    /// recording, for its replays.
    Only {
        patterns: Vec<String>,
        #[serde(default)]
        launches: Vec<std::ops::RangeInclusive<u64>>,
    },
    /// Something that the host cannot tell, in words for the user.
    Note { text: String },
}

/// A call of one of the host library's functions.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Call {
    /// What pairs it with its return.
    pub key: u64,
    /// Such as `ttnn.linear`.
    pub name: Option<String>,
    /// The user's lines that led to it, innermost first.
    pub stack: Vec<SourceLine>,
    /// Its arguments that are tensors on the device.
    pub inputs: Vec<Tensor>,
    /// Where each of them is, if the host tells of its buffers.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub places: Vec<Place>,
    /// Its other arguments.
    pub attributes: BTreeMap<String, String>,
}

/// Where a tensor's pages are. A bank is a part of a DRAM channel, or a tile's L1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Place {
    /// That of the first page in each bank.
    pub address: u64,
    /// The number of pages.
    pub pages: u32,
    /// The size of one.
    pub page_bytes: u32,
    /// The distance from one to the next in a bank.
    pub page_stride: u32,
    /// The most that a bank has; 0 if that is not known.
    pub bank_pages: u32,
    /// The banks of DRAM that they are dealt to in turn; 0 if they are not.
    pub banks: u32,
}

/// Where the host's time in a region went.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct HostTimes {
    /// All but that in the simulator, and `compile_seconds`.
    pub own_seconds: f64,
    /// That in calls which missed the program cache, if it is known. They compile kernels, or load them from disk.
    pub compile_seconds: Option<f64>,
}

impl From<HostEvent> for Annotation {
    fn from(event: HostEvent) -> Self {
        Self { next_op: None, clock: None, event }
    }
}

impl Annotation {
    /// Reads one from the host or from a recording.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, serde_json::Error> {
        if bytes.len() > MOST_BYTES {
            return Err(serde::de::Error::custom(format_args!(
                "the annotation is longer than the limit of {} KiB",
                MOST_BYTES >> 10
            )));
        }
        serde_json::from_slice(bytes)
    }

    /// The form that [`Self::from_bytes`] reads.
    pub fn to_bytes(&self) -> Vec<u8> {
        serde_json::to_vec(self).expect("every key is a string")
    }
}
