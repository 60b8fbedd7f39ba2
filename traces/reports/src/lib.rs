//! The files and tables that tell of a run's launches: JSON, CSV, an HTML page, and the files of other tools.

mod breakdown;
mod chip;
pub mod csv;
pub mod diff;
mod ethernet;
pub mod json;
mod launch;
mod mesh;
pub mod npe;
mod op;
pub mod ops_csv;
pub mod page;
pub mod perfetto;
mod report;
mod spool;
pub mod table;
mod timeline;
pub mod top;
mod totals;
pub mod visualizer;

pub use breakdown::{Breakdown, Gaps, LineTotals, OpTotals, Region, RegionTotals, Sums, region_totals};
pub use chip::{ChipFacts, ChipModel};
pub use ethernet::{EthernetLink, EthernetTotals, Flow};
pub use launch::{
    Bottleneck, BufferStats, Cause, Causes, ChannelStats, CoreStats, Gap, GapCause, LaunchStats, LinkPort, LinkStats,
    Measurements, Spread, Summary, TileStats, Units, Verdict,
};
pub use mesh::{ChipTotals, Merger, MeshFacts};
pub use op::{CallSite, HostRegion, Op, RegionId, SourceLine, Tensor};
pub use report::Report;
pub use spool::Spool;
pub use timeline::{Load, RunTimeline, Slice};
pub use totals::Totals;
