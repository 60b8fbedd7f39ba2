//! The files and tables that tell of a run's launches: JSON, CSV, an HTML page, Perfetto and tt-npe traces.

pub mod csv;
pub mod json;
pub mod npe;
pub mod page;
pub mod perfetto;
mod report;
mod spool;
pub mod table;

pub use report::Report;
pub use spool::Spool;
