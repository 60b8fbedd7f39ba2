//! Floating-point and vector instructions, kept out of the integer loop. `BabyRISCV/README.md#ex2`
//!
//! The floating-point registers follow the integer ones in the core's arrays. No snapshot of a spin holds them or the
//! vector state, so a loop with any of these instructions is never parked.

use super::csr::Cfg0;
use super::shared::Slot;
use super::{Core, Pause};
use crate::bus::Bus;
use crate::spec::LOCAL_RAM_BASE;
use borsh::{BorshDeserialize, BorshSerialize};
use ttsim_base::{Breach, Client, CoreKind, Origin, Site};
use ttsim_isa::rv32::float::{self, Exceptions, Precision};
use ttsim_isa::rv32::rvv::{self, Footprint, REGISTER_BYTES, Transfer};
use ttsim_traces::Cycle;

#[derive(Clone, Default, BorshSerialize, BorshDeserialize)]
pub(super) struct Extensions {
    pub(super) fcsr: u32,
    pub(super) vector: rvv::State,
    /// When each vector register can be used.
    vector_ready: [Cycle; 32],
    /// The accesses that the present vector load or store has made.
    accesses_made: u32,
}

/// How far an instruction got.
pub(super) struct Step {
    /// When the next instruction can start or, if this one has not finished, when it goes on.
    pub(super) next: Cycle,
    pub(super) finished: bool,
    pub(super) disturbed: bool,
}

impl Step {
    fn finished(next: Cycle) -> Self {
        Self { next, finished: true, disturbed: false }
    }

    fn waits_until(next: Cycle) -> Self {
        Self { finished: false, ..Self::finished(next) }
    }
}

/// Stops the run, once all that comes before the instruction has happened.
#[cold]
fn illegal(word: u32, why: &str, slot: Slot) -> Pause {
    slot.synchronize().err().unwrap_or_else(|| Breach::rule(format!("illegal instruction {word:#010x}: {why}")).into())
}

fn each_register(set: u32) -> impl Iterator<Item = usize> {
    (set.trailing_zeros()..32 - set.leading_zeros()).filter(move |bit| set >> bit & 1 != 0).map(|bit| bit as usize)
}

impl Core {
    /// Executes an instruction of F, Zfh or V, or as much of it as belongs to this cycle.
    #[inline(never)]
    pub(super) fn step_extension(&mut self, bus: &mut Bus, pc: u32, word: u32, slot: Slot) -> Result<Step, Pause> {
        self.spin.disturb();
        if let Some(instruction) = float::Instruction::decode(word) {
            return self.step_float(bus, pc, instruction, slot);
        }
        match rvv::Instruction::decode(word) {
            Some(instruction) if self.kind == CoreKind::Trisc2 => self.step_vector(bus, pc, word, instruction, slot),
            Some(_) => Err(illegal(word, "only TRISC2 has vector instructions", slot)),
            None => Err(illegal(
                word,
                "the cores have no floating-point division, square root or 64-bit elements, and no vector division",
                slot,
            )),
        }
    }

    /// The values of some scalar registers, and when the last of them is ready.
    fn sources<const N: usize>(&self, registers: [u8; N]) -> ([u32; N], Cycle) {
        let registers = registers.map(usize::from);
        let ready = registers.iter().fold(Cycle::ZERO, |ready, &register| ready.max(self.ready[register]));
        (registers.map(|register| self.x[register]), ready)
    }

    /// Loads a value, and tells when it is ready.
    fn step_load(
        &mut self,
        bus: &mut Bus,
        pc: u32,
        address: u32,
        bytes: u32,
        slot: Slot,
    ) -> Result<(Step, u32, Cycle), Pause> {
        let loaded = self.load(bus, pc, address, bytes, slot)?;
        Ok((Step { disturbed: loaded.disturbed, ..Step::finished(loaded.next) }, loaded.value, loaded.ready))
    }

    fn step_store(
        &mut self,
        bus: &mut Bus,
        pc: u32,
        address: u32,
        bytes: u32,
        value: u32,
        slot: Slot,
    ) -> Result<Step, Pause> {
        let stored = self.store(bus, pc, address, bytes, value, slot)?;
        Ok(Step { next: stored.next, finished: true, disturbed: stored.disturbed })
    }

    fn step_float(
        &mut self,
        bus: &mut Bus,
        pc: u32,
        instruction: float::Instruction,
        slot: Slot,
    ) -> Result<Step, Pause> {
        let (mut sources, ready) = self.sources(instruction.sources);
        if ready > slot.at {
            return Ok(Step::waits_until(ready));
        }
        let (address, bytes) = (sources[0].wrapping_add(instruction.offset()), instruction.bytes());
        let (mut step, mut ready) = (Step::finished(slot.at + 1), slot.at + self.timing.float_latency);
        match instruction.op {
            float::Op::Store => return self.step_store(bus, pc, address, bytes, sources[1], slot),
            float::Op::Load => (step, sources[0], ready) = self.step_load(bus, pc, address, bytes, slot)?,
            float::Op::MoveIn | float::Op::MoveOut => ready = step.next,
            _ => {}
        }
        let cfg0 = self.csrs.cfg0();
        let half = if cfg0.contains(Cfg0::BFLOAT) {
            Precision::bfloat(cfg0.contains(Cfg0::BFLOAT_NEAREST))
        } else {
            Precision::HALF
        };
        let mut raised = Exceptions::empty();
        self.set_late(instruction.rd.into(), instruction.evaluate(sources, half, &mut raised), ready);
        self.extensions.fcsr |= raised.bits();
        Ok(step)
    }

    fn step_vector(
        &mut self,
        bus: &mut Bus,
        pc: u32,
        word: u32,
        instruction: rvv::Instruction,
        slot: Slot,
    ) -> Result<Step, Pause> {
        let (rd, registers) = instruction.scalars();
        let (sources, ready) = self.sources(registers);
        let refuse = |why: rvv::Illegal| illegal(word, why, slot);
        let Extensions { fcsr, vector, vector_ready, accesses_made } = &mut *self.extensions;
        // The destination counts too: nearly all instructions depend on it, if only falsely.
        let starts =
            |footprint: Footprint| each_register(footprint.uses).fold(ready, |at, used| at.max(vector_ready[used]));
        match instruction {
            rvv::Instruction::Configure(_) if ready > slot.at => Ok(Step::waits_until(ready)),
            rvv::Instruction::Configure(configure) => {
                let length = configure.execute(vector, sources);
                self.set_late(rd.into(), length, Cycle::ZERO);
                Ok(Step::finished(self.after_serializing(slot.at)))
            }
            rvv::Instruction::Compute(compute) => {
                let footprint = compute.footprint(vector).map_err(refuse)?;
                if starts(footprint) > slot.at {
                    return Ok(Step::waits_until(starts(footprint)));
                }
                let mut raised = Exceptions::empty();
                let result = compute.execute(vector, sources[0], &mut raised).map_err(refuse)?;
                *fcsr |= raised.bits();
                let done = slot.at + (footprint.steps - 1) + self.timing.vector_latency;
                each_register(footprint.writes).for_each(|written| vector_ready[written] = done);
                self.set_late(rd.into(), result, done);
                Ok(Step::finished(slot.at + footprint.steps))
            }
            rvv::Instruction::Memory(memory) => {
                let transfer = memory.transfer(vector, sources).map_err(refuse)?;
                if *accesses_made == 0 && starts(transfer.footprint) > slot.at {
                    return Ok(Step::waits_until(starts(transfer.footprint)));
                }
                self.step_transfer(bus, pc, &transfer, memory.stores(), slot)
            }
        }
    }

    /// Makes the next access of a vector load or store, and with it any that follow on in the same 16 bytes of RAM.
    fn step_transfer(
        &mut self,
        bus: &mut Bus,
        pc: u32,
        transfer: &Transfer,
        stores: bool,
        slot: Slot,
    ) -> Result<Step, Pause> {
        let (bytes, mut step, mut first) = (transfer.bytes(), Step::finished(slot.at + 1), None);
        for access in self.extensions.accesses_made..transfer.accesses {
            if let Some(address) = transfer.address(&self.extensions.vector, access) {
                let in_ram = address < bus.io.l1.size()
                    || (address.wrapping_sub(LOCAL_RAM_BASE) as usize) < bus.io.local_ram(self.kind).len();
                let joins = transfer.is_contiguous && in_ram && address.is_multiple_of(bytes);
                if first.is_some_and(|first: u32| !joins || first / REGISTER_BYTES != address / REGISTER_BYTES) {
                    return Ok(Step { finished: false, ..step });
                }
                if stores {
                    let value = transfer.get(&self.extensions.vector, access);
                    let stored = self.step_store(bus, pc, address, bytes, value, slot)?;
                    step = Step { next: step.next.max(stored.next), ..stored };
                } else if first.is_some() {
                    let value = self.load_alongside(bus, pc, address, bytes)?;
                    transfer.set(&mut self.extensions.vector, access, value);
                } else {
                    let (value, ready);
                    (step, value, ready) = self.step_load(bus, pc, address, bytes, slot)?;
                    transfer.set(&mut self.extensions.vector, access, value);
                    for written in each_register(transfer.footprint.writes) {
                        let usable = &mut self.extensions.vector_ready[written];
                        *usable = (ready + self.timing.vector_load_delay).max(*usable);
                    }
                }
                first = first.or(Some(address));
            }
            self.extensions.accesses_made = access + 1;
        }
        self.extensions.accesses_made = 0;
        Ok(step)
    }

    /// Reads from the 16 bytes of RAM that a load has just fetched, at no further cost.
    fn load_alongside(&self, bus: &mut Bus, pc: u32, address: u32, bytes: u32) -> Result<u32, Breach> {
        let data = match address.checked_sub(LOCAL_RAM_BASE) {
            Some(offset) => &bus.io.local_ram(self.kind)[offset as usize..][..bytes as usize],
            None => {
                let origin = Origin { client: Client::Core(self.kind), site: Site { core: self.kind, pc } };
                bus.io.l1.read(&mut bus.io.events, origin, address, bytes as usize)?
            }
        };
        let fresh = data.iter().rfold(0, |value, &byte| value << 8 | u32::from(byte));
        Ok(self.l0.word(address).map_or(fresh, |cached| cached >> (8 * (address % 4))))
    }
}
