//! The file of `--ops-csv`: a row for each timed launch, in the columns of TT-Metalium's `ops_perf_results.csv`.
//!
//! The columns, and what must be in them, follow `perf_report.py` of tt-perf-report 1.4.

use crate::chip::{ChipFacts, ChipModel};
use crate::csv::Writer;
use crate::launch::{GapCause, LaunchStats};
use crate::npe::runtime_id;
use crate::op::{Op, RegionId, Tensor};
use crate::report::Report;
use crate::spool::Spool;
use crate::table::printable;
use crate::totals::Totals;
use std::io::{self, BufRead, Write};
use std::path::Path;

/// The first columns. Those of the cores and of the tensors follow, and then the simulator's own.
const COLUMNS: [&str; 10] = [
    "OP CODE",
    "OP TYPE",
    "GLOBAL CALL COUNT",
    "DEVICE ID",
    "DEVICE ARCH",
    "ATTRIBUTES",
    "MATH FIDELITY",
    "CORE COUNT",
    "OP TO OP LATENCY [ns]",
    "DEVICE KERNEL DURATION [ns]",
];
const CORES: [&str; 5] = ["brisc", "ncrisc", "trisc0", "trisc1", "trisc2"];
const TENSORS: [&str; 4] = ["INPUT_0", "INPUT_1", "INPUT_2", "OUTPUT_0"];
const TENSOR_COLUMNS: [&str; 7] =
    ["W_PAD[LOGICAL]", "Z_PAD[LOGICAL]", "Y_PAD[LOGICAL]", "X_PAD[LOGICAL]", "LAYOUT", "DATATYPE", "MEMORY"];
pub(crate) const OWN_COLUMNS: [&str; 3] = ["TTSIM LAUNCH", "TTSIM LINE", "TTSIM VERDICT"];
const COLUMN_COUNT: usize = COLUMNS.len() + CORES.len() + TENSORS.len() * TENSOR_COLUMNS.len() + OWN_COLUMNS.len();

/// The signpost at both ends of a file that has any. By default the tool reports from the first row with the last
/// signpost's name on, which is then all of the run.
const WHOLE_RUN: &str = "(whole run)";
/// The tool models an op whose name has one of these, and stops if it lacks its fidelity or its tensors' types.
const MODELLED: [&str; 3] = ["Matmul", "Conv2d", "OptimizedConvNew"];
/// The words that pandas reads as a missing value, beyond those that are numbers to Rust.
const MISSING: [&str; 14] = [
    "", "#N/A", "#N/A N/A", "#NA", "-1.#IND", "-1.#QNAN", "1.#IND", "1.#QNAN", "<NA>", "N/A", "NA", "NULL", "None",
    "n/a",
];

fn is_modelled(name: &str) -> bool {
    MODELLED.iter().any(|part| name.contains(part))
}

/// A name that the tool reads as text, and models only if that `can_be_done`.
fn op_code(name: &str, can_be_done: bool) -> String {
    let name = printable(name);
    let is_no_text = MISSING.contains(&&*name) || name == "null" || name.trim().parse::<f64>().is_ok();
    match () {
        _ if is_no_text || name == WHOLE_RUN => format!("'{name}"),
        _ if is_modelled(&name) && !can_be_done => name.to_lowercase(),
        _ => name,
    }
}

fn signpost(code: &str) -> impl Iterator<Item = &str> {
    [code, "signpost"].into_iter().chain([""; COLUMN_COUNT - 2])
}

/// As TT-Metalium writes them: a dictionary with semicolons for commas.
fn attributes(op: &Op) -> String {
    let entries = Vec::from_iter(op.attributes.iter().map(|(name, value)| format!("'{name}': '{value}'")));
    if entries.is_empty() { String::new() } else { printable(&format!("{{{}}}", entries.join(", ")).replace(',', ";")) }
}

/// Dimensions before the last three are folded into the first.
fn four_dimensions(shape: &[u64]) -> [u64; 4] {
    let (outer, inner) = shape.split_at(shape.len().saturating_sub(3));
    let mut sizes = [outer.iter().copied().fold(1, u64::saturating_mul), 1, 1, 1];
    sizes[4 - inner.len()..].copy_from_slice(inner);
    sizes
}

/// A tensor that the tool `needs` must have a type and a memory, even if only to say that they are unknown.
fn tensor_cells(tensor: Option<&Tensor>, needs: bool, chip: u8) -> [String; TENSOR_COLUMNS.len()] {
    let unknown = || String::from(if needs { "UNKNOWN" } else { "" });
    let Some(tensor) = tensor else { return std::array::from_fn(|at| if at < 5 { String::new() } else { unknown() }) };
    let (logical, padded) = (four_dimensions(&tensor.shape), four_dimensions(&tensor.padded_shape));
    let [w, z, y, x] = std::array::from_fn(|at| match tensor.padded_shape.is_empty() {
        true => logical[at].to_string(),
        false => format!("{}[{}]", padded[at], logical[at]),
    });
    let dtype = if tensor.dtype.is_empty() { unknown() } else { printable(&tensor.dtype) };
    let memory = printable(&format!("DEV_{chip}_{}_{}", tensor.buffer_type, tensor.memory_layout));
    [w, z, y, x, printable(&tensor.layout), dtype, if tensor.buffer_type.is_empty() { unknown() } else { memory }]
}

/// The file of `--ops-csv` as it grows. Each pass through a region has a signpost with its name at either end.
pub struct OpsFile {
    chip: ChipFacts,
    rows: Writer<Spool>,
    /// The regions of the last row.
    open: Vec<RegionId>,
    has_signposts: bool,
    /// The first op that the tool would model, but for its unknown fidelity.
    unmodelled: Option<u64>,
}

impl OpsFile {
    /// A file with no launches, to be written at `path`.
    pub fn new(path: &Path, chip: ChipFacts) -> Self {
        Self { chip, rows: Writer::new(Spool::beside(path)), open: Vec::new(), has_signposts: false, unmodelled: None }
    }

    /// The first launch that is named in lower case, since the tool cannot model it without its math fidelity.
    pub fn unmodelled(&self) -> Option<u64> {
        self.unmodelled
    }

    fn enter(&mut self, regions: &[RegionId]) -> io::Result<()> {
        let kept = self.open.iter().zip(regions).take_while(|(a, b)| a == b).count();
        let left = self.open.split_off(kept);
        self.open.extend_from_slice(&regions[kept..]);
        self.has_signposts |= !regions.is_empty();
        let mut passed = left.iter().rev().chain(&regions[kept..]);
        passed.try_for_each(|region| self.rows.row(signpost(&op_code(&region.name, false))))
    }

    /// Adds a launch, if it was timed. What the simulator does not know is empty.
    pub fn add(&mut self, launch: &LaunchStats) -> io::Result<()> {
        let (summary, chip, no_op) = (&launch.summary, launch.summary.chip.unwrap_or(0), Op::default());
        let Some(measured) = &summary.measured else { return Ok(()) };
        self.enter(&summary.regions)?;
        let op = summary.op.as_ref().unwrap_or(&no_op);
        let name = summary.op.as_ref().map(|op| &op.name).or(summary.kernels.first()).map_or("", String::as_str);
        let fidelity = op.math_fidelity.as_deref().filter(|it| ["LoFi", "HiFi2", "HiFi3", "HiFi4"].contains(it));
        if is_modelled(&op.name) && fidelity.is_none() {
            self.unmodelled.get_or_insert(summary.index);
        }
        let nanoseconds =
            |cycles: Option<u64>| cycles.map(|it| self.chip.nanoseconds(it).to_string()).unwrap_or_default();
        let first: [String; COLUMNS.len()] = [
            op_code(name, fidelity.is_some()),
            "tt_dnn_device".into(),
            runtime_id(summary).to_string(),
            chip.to_string(),
            // The tool takes DRAM's bandwidth from this name.
            if self.chip.model == ChipModel::P100 { "blackhole_p100" } else { self.chip.arch() }.into(),
            attributes(op),
            fidelity.unwrap_or_default().into(),
            summary.tile_count.to_string(),
            nanoseconds(summary.gap.filter(|gap| gap.cause == GapCause::Dispatch).map(|gap| gap.cycles)),
            nanoseconds(Some(measured.cycles)),
        ];
        let cores = CORES.map(|name| {
            let cores = || launch.tiles.iter().flat_map(|tile| &tile.cores).filter(|core| core.core == name);
            let (start, end) = (cores().map(|it| it.start).min(), cores().map(|it| it.start + it.cycles).max());
            nanoseconds(start.zip(end).map(|(start, end)| end - start))
        });
        let (needs, input) = (is_modelled(&first[0]), |index| op.inputs.get(index));
        let tensors = [(input(0), needs), (input(1), needs), (input(2), false), (op.outputs.first(), needs)];
        let tensors = tensors.into_iter().flat_map(|(tensor, needs)| tensor_cells(tensor, needs, chip));
        let line = op.source.as_ref().map(|source| printable(&format!("{}:{}", source.file, source.line)));
        let own = [summary.index.to_string(), line.unwrap_or_default(), measured.verdict.kind.to_string()];
        self.rows.row(first.into_iter().chain(cores).chain(tensors).chain(own))
    }
}

impl Report for OpsFile {
    fn write(&mut self, _: &Totals, earlier: Option<&mut dyn BufRead>, to: &mut dyn Write) -> io::Result<()> {
        self.enter(&[])?;
        let cores = CORES.map(|core| format!("DEVICE {} KERNEL DURATION [ns]", core.to_uppercase()));
        let tensors = TENSORS.into_iter().flat_map(|tensor| TENSOR_COLUMNS.map(|column| format!("{tensor}_{column}")));
        let heading = COLUMNS.map(String::from).into_iter().chain(cores).chain(tensors);
        writeln!(to, "{}", Vec::from_iter(heading.chain(OWN_COLUMNS.map(String::from))).join(","))?;
        // No cell has a line break, so a line is a row.
        let whole_run = Vec::from_iter(signpost(WHOLE_RUN)).join(",");
        let is_whole_run = |line: &io::Result<String>| line.as_ref().is_ok_and(|line| *line == whole_run);
        let mut earlier = earlier.into_iter().flat_map(BufRead::lines).skip(1).peekable();
        let has_signposts = earlier.peek().is_some_and(is_whole_run) || self.has_signposts;
        let end = if has_signposts { format!("{whole_run}\n") } else { String::new() };
        to.write_all(end.as_bytes())?;
        earlier.filter(|line| !is_whole_run(line)).try_for_each(|line| writeln!(to, "{}", line?))?;
        self.rows.flush()?.copy_to(to)?;
        to.write_all(end.as_bytes())
    }
}
