//! What the other chips are doing, for a wait that no stuck kernel was found to end.

use super::links::has_lost_packets;
use super::list;
use super::waiter::{Need, Waiter};
use crate::report::tile_name;
use crate::sources::Sources;
use std::collections::BTreeMap;
use ttsim_base::{ChipId, CoreId, CoreKind, Site};
use ttsim_chip::{Register, TileView};
use ttsim_machine::Machine;
use ttsim_reports::table::printable;

/// What they have to do with one wait.
#[derive(Default)]
pub(super) struct Remark {
    /// Each after a newline.
    pub(super) lines: String,
    /// Whether one of them is stuck in an earlier op, and so has not come to this one.
    pub(super) is_ahead: bool,
}

/// A remark for each waiter, given the numbers of their launches. It is empty unless another chip can end the wait.
pub(super) fn remarks(sources: &Sources, machine: &Machine, waiters: &[Waiter], numbers: &[u32]) -> Vec<Remark> {
    let ops = Vec::from_iter(numbers.iter().map(|&number| sources.annotations().op_number(number)));
    let mut earliest_ops = BTreeMap::<ChipId, u32>::new();
    for (waiter, &op) in waiters.iter().zip(&ops) {
        earliest_ops.entry(waiter.tile.chip).and_modify(|earliest| *earliest = op.min(*earliest)).or_insert(op);
    }
    let has_fabric = machine.tiles().any(|tile| tile.link().is_some() && sources.has_router(tile));
    // Lost packets are cause enough.
    let may_be_sent = has_fabric && !has_lost_packets(machine);
    let mut finished = BTreeMap::new();
    let remark = |(waiter, &op): (&Waiter, &u32)| {
        let (tile, Need::Word(poll)) = (machine.tile(waiter.tile)?, waiter.need) else { return None };
        if let Some(link) = tile.link() {
            return Some(Remark {
                lines: other_end(sources, machine, machine.tile(link.peer)?, waiters),
                is_ahead: false,
            });
        }
        // Only its own tile counts a circular buffer's pages.
        (may_be_sent && op != 0 && tile.register(poll.address) == Register::Other).then_some(())?;
        let behind = earliest_ops.iter().filter(|&(&chip, other)| chip != waiter.tile.chip && (1..op).contains(other));
        let behind = Vec::from_iter(behind.map(|(chip, _)| format!("chip {}", chip.0)));
        let (is_ahead, mut lines) = (!behind.is_empty(), String::new());
        if is_ahead {
            lines += &format!("\n    it may depend on an earlier op, which is stuck on {}", list(behind, ", "));
        }
        let has_left = |chip| earliest_ops.get(&chip).is_none_or(|&earliest| earliest > op);
        let kernels: &Vec<_> = finished.entry(op).or_insert_with(|| finished_kernels(sources, machine, op, has_left));
        if !kernels.is_empty() {
            lines += &format!("\n    this op has finished on other chips: {}", list(kernels.clone(), "; "));
        }
        Some(Remark { lines, is_ahead })
    };
    waiters.iter().zip(&ops).map(remark).map(Option::unwrap_or_default).collect()
}

/// A line on the kernels at the other end of a waiter's link.
fn other_end(sources: &Sources, machine: &Machine, peer: TileView, waiters: &[Waiter]) -> String {
    let (name, loaded) = (tile_name(machine.cluster(), peer.id()), sources.launch(peer));
    let state = |core: CoreId| match waiters.iter().any(|waiter| waiter.core() == core) {
        true => Some(format!("{} is stuck too", core.kind)),
        false => loaded.cores.contains(&core.kind).then(|| format!("{} has finished", core.kind)),
    };
    let states = Vec::from_iter(peer.cores().filter_map(state));
    let states = if states.is_empty() { "no kernel is running".into() } else { states.join(" and ") };
    format!("\n    its link leads to {name}, where {states}")
}

/// Each kernel that can send data in an op, on the chips that have left it, with the first core that has run it.
fn finished_kernels(sources: &Sources, machine: &Machine, op: u32, has_left: impl Fn(ChipId) -> bool) -> Vec<String> {
    let mut kernels = BTreeMap::new();
    for tile in machine.tiles().filter(|tile| has_left(tile.id().chip)) {
        let Some(firmware) = sources.firmware(tile) else { continue };
        let mut launches = firmware.recent_launches(tile.l1()).into_iter();
        let Some((slot, _)) = launches.find(|&(_, number)| sources.annotations().op_number(number) == op) else {
            continue;
        };
        for core in [CoreKind::Brisc, CoreKind::Ncrisc] {
            // A message that is done enables no core, but only those that had a kernel have its number.
            let kernel = firmware.ordered_kernel(tile.l1(), slot, core).filter(|kernel| kernel.number != Some(0));
            let code = kernel.and_then(|it| sources.numbered_code(tile, Site { core, pc: it.address }, it.number));
            if let Some(code) = code.filter(|code| !code.is_system && !code.is_router) {
                kernels.entry((tile.id().chip, code.kernel_name(), core)).or_insert(tile.id());
            }
        }
    }
    let name = |((_, name, core), tile): ((_, String, _), _)| {
        format!("{} on {core} of {}", printable(&name), tile_name(machine.cluster(), tile))
    };
    kernels.into_iter().map(name).collect()
}
