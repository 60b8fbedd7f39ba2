//! What the host program knows of a launch: the op that it belongs to, and the regions that it ran in.

use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::fmt;

/// A device operation of the host's library. What the host does not tell is `None` or empty.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Op {
    /// The library's own name for it, such as `MatmulDeviceOperation`.
    pub name: String,
    /// The host's number for this call. Every replay of a trace repeats the numbers of its capture.
    pub id: u64,
    /// The function that the program called, such as `ttnn.linear`. One call may run several ops.
    pub call: Option<String>,
    /// The tensors that it reads.
    pub inputs: Vec<Tensor>,
    /// The tensors that it writes.
    pub outputs: Vec<Tensor>,
    /// Its other arguments, by name, as the library prints them.
    pub attributes: BTreeMap<String, String>,
    /// That of its compute kernel: `LoFi`, `HiFi2`, `HiFi3` or `HiFi4`.
    pub math_fidelity: Option<String>,
    /// The line of the program that called it.
    pub source: Option<SourceLine>,
    /// The lines that led to that one, the innermost first.
    pub callers: Vec<SourceLine>,
    /// Whether it ran in the replay of a trace.
    pub traced: bool,
}

impl Op {
    /// Where the program called it.
    pub fn call_site(&self) -> Option<CallSite> {
        Some(CallSite { line: self.source.clone()?, caller: self.callers.first().cloned() })
    }

    /// Its name without the ending that all have, such as `Matmul`.
    pub fn short_name(&self) -> &str {
        let stem = ["DeviceOperation", "Operation"].into_iter().find_map(|ending| self.name.strip_suffix(ending));
        stem.filter(|stem| !stem.is_empty()).unwrap_or(&self.name)
    }

    /// The shapes and types of its inputs, such as `32x576 bf16, 576x960 bfp8`.
    pub fn shapes(&self) -> String {
        Vec::from_iter(self.inputs.iter().map(Tensor::to_string)).join(", ")
    }
}

/// A tensor on the device. The names are those of TT-NN's enumerations.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Tensor {
    /// Its logical shape.
    pub shape: Vec<u64>,
    /// Its shape in memory, with the padding to whole tiles. Empty if that is not known.
    pub padded_shape: Vec<u64>,
    /// Such as `BFLOAT16` or `BFLOAT8_B`.
    pub dtype: String,
    /// `TILE` or `ROW_MAJOR`.
    pub layout: String,
    /// Such as `DRAM` or `L1`.
    pub buffer_type: String,
    /// Such as `INTERLEAVED` or `HEIGHT_SHARDED`.
    pub memory_layout: String,
}

/// The shape without its leading ones, and the type, as in `32x576 bf16`.
impl fmt::Display for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ones = self.shape.iter().take_while(|&&size| size == 1).count().min(self.shape.len().saturating_sub(2));
        let sizes = Vec::from_iter(self.shape[ones..].iter().map(u64::to_string));
        let dtype = match self.dtype.as_str() {
            "BFLOAT16" => "bf16".into(),
            "BFLOAT8_B" => "bfp8".into(),
            "BFLOAT4_B" => "bfp4".into(),
            "FLOAT32" => "fp32".into(),
            other => other.to_lowercase(),
        };
        write!(f, "{} {dtype}", if sizes.is_empty() { "scalar".into() } else { sizes.join("x") })
    }
}

/// A line of the host program.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct SourceLine {
    /// The file's path.
    pub file: String,
    /// Counted from 1.
    pub line: u32,
    /// The function that the line is in.
    pub function: String,
}

/// The file's name without its folder, and the line, as in `model.py:12`.
impl fmt::Display for SourceLine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file.rsplit('/').next().unwrap_or_default(), self.line)
    }
}

/// A line with the line that called its function, which tells apart the uses of a helper.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CallSite {
    /// The line that called the op.
    pub line: SourceLine,
    /// The line that led to it.
    pub caller: Option<SourceLine>,
}

/// As in `model.py:12 from :40`, or `layers.py:12 from model.py:40`.
impl fmt::Display for CallSite {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.caller {
            None => self.line.fmt(f),
            Some(caller) if caller.file == self.line.file => write!(f, "{} from :{}", self.line, caller.line),
            Some(caller) => write!(f, "{} from {caller}", self.line),
        }
    }
}

/// One pass through a part of the host program that the user has marked. A name may be used many times.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RegionId {
    /// The number of regions that began before it in the same opening of the device.
    pub index: u32,
    /// The user's name for it.
    pub name: String,
}

/// What the host tells of a region. The device's side is summed from its launches.
#[derive(Clone, Debug, PartialEq)]
pub struct HostRegion {
    /// Which it is.
    pub id: RegionId,
    /// The index of the region around it.
    pub parent: Option<u32>,
    /// The time that the host program spent in it, without that spent in the simulator.
    pub host_seconds: Option<f64>,
    /// The time in which it compiled kernels, which is no part of `host_seconds`.
    pub compile_seconds: Option<f64>,
}
