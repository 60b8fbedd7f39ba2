//! The second half of a core's trace, folded into a graph of control flow.
//!
//! A node is an instruction, in one chain of calls, with one set of values in the registers that only go round, such as
//! the index of an inner loop. How finely the nodes are cut decides how much can be proved, and never whether it is true.

use super::sample::Step;
use crate::finding::key;
use std::collections::{HashMap, HashSet};
use ttsim_isa::rv32::{Op, SINK};

const RA: u8 = 1;
/// An instruction with more results than this counts, and does not go round.
const MOST_VALUES: usize = 32;

/// A PC, and a hash of the calls that led there.
type Place = (u32, u64);

pub(super) struct Node {
    /// Its first execution.
    pub(super) step: Step,
    pub(super) calls: u64,
    /// Whether all of its executions had the same result, access and transfer.
    pub(super) is_uniform: bool,
    /// Whether any of them has changed memory.
    pub(super) has_changed_memory: bool,
    pub(super) successors: Vec<usize>,
}

/// The trace's second half begins at the first node.
pub(super) struct Graph {
    pub(super) nodes: Vec<Node>,
    places: HashMap<Place, usize>,
}

fn places(steps: &[Step]) -> Vec<Place> {
    let mut calls: Vec<u64> = Vec::new();
    let place = |step: &Step| {
        let place = (step.pc, calls.last().copied().unwrap_or(0));
        match (step.instruction.op, step.destination) {
            (Op::Jal | Op::Jalr, RA) => calls.push(key(&place)),
            (Op::Jalr, SINK) if step.sources[0] == RA => _ = calls.pop(),
            _ => {}
        }
        place
    };
    steps.iter().map(place).collect()
}

/// The places whose results are many, or have not all been seen in the first half.
fn counting_places(steps: &[Step], places: &[Place]) -> HashSet<Place> {
    let (mut results, mut counting) = (HashMap::<Place, Vec<u32>>::new(), HashSet::new());
    for (index, (step, &place)) in steps.iter().zip(places).enumerate().filter(|it| it.1.0.destination != SINK) {
        let seen = results.entry(place).or_default();
        match seen.contains(&step.result) {
            true => {}
            false if index < steps.len() / 2 && seen.len() < MOST_VALUES => seen.push(step.result),
            false => _ = counting.insert(place),
        }
    }
    counting
}

/// The bytes that a store puts in memory, from its address on.
pub(super) fn stored_bytes(step: &Step) -> impl Iterator<Item = u8> + use<> {
    let store = step.access.and_then(|access| Some((access.stored?, access.bytes)));
    store.into_iter().flat_map(|(value, bytes)| value.to_le_bytes().into_iter().take(bytes as usize))
}

fn changes_memory(step: &Step) -> bool {
    let Some(access) = step.access.filter(|access| !access.loads) else { return false };
    let old = access.old_word.unwrap_or(0).to_le_bytes().into_iter().skip(access.address as usize % 4);
    stored_bytes(step).zip(old).any(|(new, old)| new != old)
}

fn outcome(step: &Step) -> impl PartialEq {
    let result = (step.destination != SINK).then_some(step.result);
    (result, step.access.map(|access| (access.address, access.stored)), step.transfer)
}

impl Graph {
    pub(super) fn of(steps: &[Step]) -> Self {
        let places = places(steps);
        let counting = counting_places(steps, &places);
        let (mut graph, mut labels) = (Self { nodes: Vec::new(), places: HashMap::new() }, HashMap::new());
        let (mut registers, mut label, mut previous) = ([0; SINK as usize], 0, None::<usize>);
        for (index, (&step, &place)) in steps.iter().zip(&places).enumerate() {
            if index >= steps.len() / 2 {
                let node = *labels.entry((place, label)).or_insert_with(|| graph.add(step, place));
                let Node { step: first, is_uniform, has_changed_memory, .. } = &mut graph.nodes[node];
                *is_uniform &= outcome(first) == outcome(&step);
                *has_changed_memory |= changes_memory(&step);
                let successors = previous.replace(node).map(|previous| &mut graph.nodes[previous].successors);
                successors.filter(|known| !known.contains(&node)).into_iter().for_each(|known| known.push(node));
            }
            if let Some(part) = registers.get_mut(usize::from(step.destination)) {
                let new = if counting.contains(&place) { 0 } else { key(&(step.destination, step.result)) };
                label ^= std::mem::replace(part, new) ^ new;
            }
        }
        graph
    }

    fn add(&mut self, step: Step, place: Place) -> usize {
        self.places.entry(place).or_insert(self.nodes.len());
        self.nodes.push(Node { step, calls: place.1, is_uniform: true, has_changed_memory: false, successors: vec![] });
        self.nodes.len() - 1
    }

    /// For each way that a branch can go, a node there if the core has ever been there. One that it went to is preferred.
    pub(super) fn ways(&self, branch: &Node) -> [Option<usize>; 2] {
        [4, branch.step.instruction.imm].map(|offset| {
            let pc = branch.step.pc.wrapping_add(offset);
            let taken = branch.successors.iter().copied().find(|&node| self.nodes[node].step.pc == pc);
            taken.or_else(|| self.places.get(&(pc, branch.calls)).copied())
        })
    }
}
