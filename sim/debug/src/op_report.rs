//! The op that a kernel runs for, in the words of a report.

use crate::code::Code;
use crate::paths;
use crate::sources::Sources;
use ttsim_base::{CoreKind, Site};
use ttsim_chip::TileView;
use ttsim_reports::table::printable;
use ttsim_reports::{Op, Tensor};

/// The inputs, and the lines of the host program, that a report shows.
const MOST_INPUTS: usize = 8;
const MOST_FRAMES: usize = 8;
/// The ops that one report shows. Several run at once only on sub-devices.
const MOST_OPS: usize = 4;

impl Sources {
    /// The number in the launch message that a core runs `code` for; 0 if there is none.
    pub(crate) fn launch_number(&self, tile: TileView, core: CoreKind, code: Option<&Code>) -> u32 {
        let firmware = self.firmware(tile).filter(|_| code.is_none_or(|code| !code.is_system));
        firmware.and_then(|firmware| firmware.launch_number(tile.l1(), core, code)).unwrap_or(0)
    }

    /// The same for the instruction at a site.
    pub(crate) fn launch_number_at(&self, tile: TileView, site: Site) -> u32 {
        // Firmware may meet a fault on behalf of the launch, so it is not told from a kernel here.
        let code = self.code(tile, site).filter(|code| !code.is_system);
        self.launch_number(tile, site.core, code.as_ref())
    }

    /// Lines, each after a newline, on the ops whose launches have these numbers.
    pub(crate) fn op_lines(&self, numbers: impl IntoIterator<Item = u32>) -> String {
        let mut ops = Vec::<Op>::new();
        for number in numbers {
            let mut annotations = self.annotations();
            let number = annotations.op_number(number);
            if ops.len() < MOST_OPS && ops.iter().all(|op| op.id != u64::from(number)) {
                ops.extend(annotations.op(number));
            }
        }
        ops.iter().map(describe).collect()
    }
}

fn describe(op: &Op) -> String {
    let mut lines = vec![match op.call.as_ref().filter(|&call| *call != op.name) {
        Some(call) => format!("  op: {} of {call}", op.name),
        None => format!("  op: {}", op.name),
    }];
    lines[0].extend(op.traced.then_some(", replayed from a trace"));
    for (index, input) in op.inputs.iter().enumerate().take(MOST_INPUTS) {
        let Tensor { shape, dtype, layout, buffer_type, memory_layout, .. } = input;
        lines.push(format!("    input {index}: {shape:?} {dtype}, {layout}, {buffer_type} {memory_layout}"));
    }
    lines.extend(op.inputs.len().checked_sub(MOST_INPUTS + 1).map(|more| format!("    and {} more", more + 1)));
    for (depth, frame) in op.source.iter().chain(&op.callers).enumerate().take(MOST_FRAMES) {
        let link = if depth == 0 { "in" } else { "called from" };
        let (path, line) = (frame.file.as_ref(), frame.line);
        lines.push(format!("    {link} {} at {}:{line}", frame.function, paths::shorten(path)));
        lines.extend(
            (depth == 0).then(|| paths::source_text(path, line)).flatten().map(|text| format!("      | {text}")),
        );
    }
    lines.iter().map(|line| format!("\n{}", printable(line))).collect()
}
