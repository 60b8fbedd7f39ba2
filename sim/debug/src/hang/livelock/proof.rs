//! Shows that a core can never leave the code that it has been seen to run, by constant propagation over its graph.
//!
//! A branch on values that cannot change always goes the same way. Any other branch, such as that of a NoC barrier, must
//! stay in the graph both ways. A loop that ends at some count or time therefore fails, however far off its end is.

use super::graph::{Graph, Node, stored_bytes};
use super::sample::{Step, Trace, Transfer};
use std::collections::{BTreeSet, HashMap};
use std::ops::Range;
use ttsim_base::{CoreId, CoreKind, MemoryAccess, TileId, Verb};
use ttsim_chip::{FIRST_REGISTER, Register, TileKind, TileView};
use ttsim_isa::rv32::{Format, Op, SINK};

/// A loop that loads more bytes than this does real work.
const MOST_BYTES: usize = 512;
const REGISTERS: usize = SINK as usize + 1;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Value {
    /// What it was before the trace.
    Initial,
    Known(u32),
    /// What the transfer with this index brings, which is always the same.
    Fetched(u8),
    Varying,
}

/// Bytes that a loop keeps changing, and its core if that is one of the tile's own.
type Change = (Range<u64>, Option<CoreKind>);

/// Those of each [`memory`].
#[derive(Default)]
pub(super) struct Changes(HashMap<Option<TileId>, Vec<Change>>);

/// A tile's memory. DRAM channels have several places each, so they all count as one, `None`.
fn memory(view: TileView, tile: TileId) -> Option<TileId> {
    (!matches!(view.spec.layout.kind(tile.place), Some(TileKind::Dram(_)))).then_some(tile)
}

impl Changes {
    pub(super) fn count(&self) -> usize {
        self.0.values().map(Vec::len).sum()
    }

    fn add(&mut self, memory: Option<TileId>, range: Range<u64>, core: Option<CoreKind>) {
        // A write to one register may change another.
        let is_register = memory.is_some() && range.start >= FIRST_REGISTER.into();
        let change = (if is_register { FIRST_REGISTER.into()..u64::MAX } else { range }, core);
        let known = self.0.entry(memory).or_default();
        if !known.contains(&change) {
            known.push(change);
        }
    }

    /// Whether anyone but `reader` changes these bytes.
    pub(super) fn touch(&self, memory: Option<TileId>, bytes: &Range<u64>, reader: Option<CoreKind>) -> bool {
        let mut others = self.0.get(&memory).into_iter().flatten().filter(|it| reader.is_none() || it.1 != reader);
        others.any(|(range, _)| range.start < bytes.end && bytes.start < range.end)
    }
}

pub(super) fn span(access: MemoryAccess) -> Range<u64> {
    access.address.into()..u64::from(access.address) + u64::from(access.bytes)
}

pub(super) struct Proof<'a> {
    pub(super) tile: TileView<'a>,
    pub(super) core: CoreId,
    pub(super) trace: &'a Trace,
    pub(super) graph: Graph,
    /// The addresses of the bytes that the core loads. In a state, their values follow those of the registers.
    bytes: Vec<u64>,
}

impl<'a> Proof<'a> {
    /// `None` if the core reads too much to be in a livelock.
    pub(super) fn new(tile: TileView<'a>, core: CoreId, trace: &'a Trace) -> Option<Self> {
        let loads = trace.steps.iter().filter_map(|step| step.access).filter(|access| access.loads);
        let bytes = Vec::from_iter(BTreeSet::from_iter(loads.flat_map(span)));
        (bytes.len() <= MOST_BYTES).then(|| Self { tile, core, trace, graph: Graph::of(&trace.steps), bytes })
    }

    fn slots(&self, range: &Range<u64>) -> Range<usize> {
        let [start, end] = [range.start, range.end].map(|at| self.bytes.partition_point(|&byte| byte < at));
        REGISTERS + start..REGISTERS + end
    }

    pub(super) fn is_in_l1(&self, address: u32) -> bool {
        (address as usize) < self.tile.l1().len()
    }

    fn is_in_ram(&self, address: u32) -> bool {
        self.is_in_l1(address) || self.tile.spec.local_ram(self.core.kind).contains(&address)
    }

    /// Writes what a step stores or fetches into a state.
    fn write(&self, state: &mut [Value], step: &Step, varies: bool) {
        if let Some(access) = step.access.filter(|access| !access.loads) {
            for (address, byte) in span(access).zip(stored_bytes(step)) {
                let value = if varies { Value::Varying } else { Value::Known(byte.into()) };
                state[self.slots(&(address..address + 1))].fill(value);
            }
        }
        if let Some(index) = step.transfer
            && let Transfer { verb: Verb::Read, near, .. } = &self.trace.transfers[usize::from(index)]
        {
            state[self.slots(near)].fill(if varies { Value::Varying } else { Value::Fetched(index) });
        }
    }

    /// The state in which the trace's second half begins.
    fn start(&self) -> Vec<Value> {
        let mut state = vec![Value::Initial; REGISTERS + self.bytes.len()];
        for step in &self.trace.steps[..self.trace.steps.len() / 2] {
            state[usize::from(step.destination)] = Value::Known(step.result);
            self.write(&mut state, step, false);
        }
        state
    }

    /// Whether a load can give other values. `None` if it has an effect.
    fn load_varies(&self, state: &[Value], access: MemoryAccess, changes: &Changes) -> Option<bool> {
        let is_changed = changes.touch(Some(self.core.tile), &span(access), Some(self.core.kind));
        if self.is_in_ram(access.address) {
            let is_shared = self.is_in_l1(access.address);
            return Some(is_shared && is_changed || state[self.slots(&span(access))].contains(&Value::Varying));
        }
        match self.tile.register(access.address) {
            Register::Mailbox(_) | Register::PcBuf | Register::Push => None,
            // A busy initiator only delays the loop.
            Register::Niu(_) => Some(false),
            Register::Semaphore(_) | Register::Stream | Register::StreamSize(_) | Register::StreamStart(_) => {
                Some(is_changed)
            }
            Register::Counter(..) | Register::Transmitter | Register::Other => Some(true),
        }
    }

    /// Notes what a transfer changes, and tells whether what it brings can vary. `None` if a host takes part.
    fn transfer_varies(&self, Transfer { verb, ends, far, near }: &Transfer, changes: &mut Changes) -> Option<bool> {
        if ends.iter().any(|end| self.tile.spec.layout.kind(end.place) == Some(TileKind::Pcie)) {
            return None;
        }
        let (here, mut ends) = (Some(self.core.tile), ends.iter().map(|&end| memory(self.tile, end)));
        match verb {
            Verb::Read => {
                changes.add(here, near.clone(), Some(self.core.kind));
                Some(
                    ends.any(|end| {
                        end.is_some() && far.start >= FIRST_REGISTER.into() || changes.touch(end, far, None)
                    }),
                )
            }
            Verb::Write | Verb::Atomic => {
                ends.for_each(|end| changes.add(end, far.clone(), None));
                changes.add(here, if *verb == Verb::Atomic { near.clone() } else { 0..0 }, None);
                Some(false)
            }
        }
    }

    /// Takes a state past a node, and tells whether that depends on anything which varies. `None` if the node can do
    /// what it was not seen to do.
    fn execute(&self, node: &Node, state: &mut [Value], changes: &mut Changes) -> Option<bool> {
        let (step, here) = (&node.step, Some(self.core.tile));
        let sources = step.sources.map(|register| register != 0 && state[usize::from(register)] == Value::Varying);
        let is_csr = matches!(step.instruction.op.format(), Format::Csr | Format::CsrImmediate);
        let mut varies = sources.contains(&true) || !node.is_uniform || is_csr;
        if let Some(access) = step.access {
            let is_ram = self.is_in_ram(access.address);
            let is_command = matches!(self.tile.register(access.address), Register::Niu(_)) && !varies;
            if sources[0] || !(access.loads || is_ram || is_command) {
                return None;
            }
            varies |= access.loads && self.load_varies(state, access, changes)?;
            // An atomic that finds its word as it is now, each time, leaves it so.
            let is_atomic = access.loads && access.stored.is_some();
            varies |= is_atomic && self.tile.peek(access.address) != Some(step.result);
            if is_atomic && varies {
                state[self.slots(&span(access))].fill(Value::Varying);
            }
            if access.stored.is_some() && self.is_in_l1(access.address) && (varies || node.has_changed_memory) {
                changes.add(here, span(access), Some(self.core.kind));
            }
        }
        let transfer = step.transfer.map(|index| &self.trace.transfers[usize::from(index)]);
        let fetch_varies = transfer.map_or(Some(false), |transfer| self.transfer_varies(transfer, changes))?;
        self.write(state, step, varies || fetch_varies);
        state[usize::from(step.destination)] = if varies { Value::Varying } else { Value::Known(step.result) };
        Some(varies)
    }

    /// For each node, whether it depends on what varies. `None` if the core may leave the graph. The result holds only
    /// if it adds nothing to `changes`.
    pub(super) fn run(&self, changes: &mut Changes) -> Option<Vec<bool>> {
        let nodes = &self.graph.nodes;
        let (mut states, mut varying) = (vec![None; nodes.len()], vec![false; nodes.len()]);
        *states.first_mut()? = Some(self.start());
        let mut pending = BTreeSet::from([0]);
        while let Some(index) = pending.pop_first() {
            let (node, mut state): (_, Vec<Value>) = (&nodes[index], states[index].clone()?);
            varying[index] = self.execute(node, &mut state, changes)?;
            let mut successors = Some(node.successors.clone()).filter(|successors| !successors.is_empty())?;
            match node.step.instruction.op {
                Op::Jalr if varying[index] => return None,
                op if op.format() == Format::Branch && varying[index] => {
                    let [straight, taken] = self.graph.ways(node);
                    successors.extend([straight?, taken?]);
                }
                _ => {}
            }
            pending.extend(successors.into_iter().filter(|&next| merge(&mut states[next], &state)));
        }
        Some(varying)
    }
}

/// Widens `known` to cover `state` too, and tells whether that changed it.
fn merge(known: &mut Option<Vec<Value>>, state: &[Value]) -> bool {
    let mut is_changed = known.is_none();
    for (known, value) in known.get_or_insert_with(|| state.into()).iter_mut().zip(state) {
        if known != value && *known != Value::Varying {
            (*known, is_changed) = (Value::Varying, true);
        }
    }
    is_changed
}
