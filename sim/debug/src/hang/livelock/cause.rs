//! What an endless loop waits for: the load behind a branch that would have left it.

use super::proof::{Proof, span};
use super::sample::{Step, Transfer};
use crate::launch::Launch;
use std::collections::HashSet;
use ttsim_base::{TileId, Verb};
use ttsim_chip::Register;
use ttsim_isa::rv32::{Format, SINK};

/// A loop that cannot end.
#[derive(Clone, Copy)]
pub(in crate::hang) struct Loop {
    /// The load of the word that it polls, or else its first instruction.
    pub(in crate::hang) pc: u32,
    /// The address of that word in the core's tile.
    pub(in crate::hang) polled: Option<u32>,
    /// The tile and the address from which the loop fetches the word.
    pub(in crate::hang) fetched_from: Option<(TileId, u64)>,
    /// Whether it makes any NoC transfer.
    pub(in crate::hang) uses_noc: bool,
}

/// `varying` is the result of the proof.
pub(super) fn describe(proof: &Proof, varying: &[bool], launch: &Launch) -> Loop {
    let (nodes, steps) = (&proof.graph.nodes, &proof.trace.steps);
    let exits = nodes.iter().zip(varying).filter(|(node, varies)| {
        node.step.instruction.op.format() == Format::Branch && !**varies && proof.graph.ways(node).contains(&None)
    });
    let exits = HashSet::<u32>::from_iter(exits.map(|(node, _)| node.step.pc));
    let is_signal = |address| proof.tile.register(address) != Register::Other || launch.semaphore(address).is_some();
    let is_polled = |address| match proof.tile.register(address) {
        Register::Niu(_) => false,
        _ => proof.is_in_l1(address) || is_signal(address),
    };
    let source = |step: &Step| {
        let address = span(step.access?).start;
        let fills = |it: &&Transfer| it.verb == Verb::Read && it.near.contains(&address);
        let earlier = steps.iter().take_while(|&it| !std::ptr::eq(it, step)).filter_map(|it| it.transfer);
        let transfer = earlier.map(|index| &proof.trace.transfers[usize::from(index)]).filter(fills).last()?;
        Some((*transfer.ends.first()?, transfer.far.start + (address - transfer.near.start)))
    };

    // For each register, the last load that its value follows from.
    let (mut origins, mut candidates) = ([None; SINK as usize + 1], Vec::new());
    let mut seen = HashSet::new();
    for (index, step) in steps.iter().enumerate() {
        let origin = step.sources.iter().filter_map(|&register| origins[usize::from(register)]).max();
        if index >= steps.len() / 2 && exits.contains(&step.pc) && seen.insert(step.pc) {
            candidates.extend(origin.map(|load: usize| (&steps[load], step.instruction.imm.cast_signed() < 0)));
        }
        origins[usize::from(step.destination)] = match step.access {
            Some(access) => is_polled(access.address).then_some(index),
            None => origin,
        };
    }
    // The others are mostly assertions.
    let likeliest = candidates.into_iter().max_by_key(|&(load, is_backward)| {
        (source(load).is_some(), load.access.is_some_and(|access| is_signal(access.address)), is_backward)
    });
    let (load, first) = (likeliest.map(|(load, _)| load), nodes.iter().min_by_key(|node| (node.calls, node.step.pc)));
    Loop {
        pc: load.or(first.map(|node| &node.step)).map_or(0, |step| step.pc),
        polled: load.and_then(|load| load.access).map(|access| access.address & !3),
        fetched_from: load.and_then(source).map(|(tile, address)| (tile, address & !3)),
        uses_noc: !proof.trace.transfers.is_empty(),
    }
}
