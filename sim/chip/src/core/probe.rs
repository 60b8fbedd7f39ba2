//! A core under observation, by the simulator's debuggers or by an agent at its debug interface.
//!
//! The interpreter knows nothing of this. It is called for one cycle at a time, which changes no timing.

use super::decode_cache::LINE_BYTES;
use super::shared::{Limits, Slot};
use super::{Core, DecodeCache, Pause, Predictor, Requests, State, epoch_end};
use crate::bus::{Actions, Bus, DebugCommand, Region};
use ttsim_base::{Breach, Event, Executed, MemoryAccess, RegisterChange, Site};
use ttsim_isa::rv32::{Format, Instruction, Op, float};
use ttsim_traces::Cycle;

/// A core's integer registers.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Registers {
    /// `x0` to `x31`.
    pub x: [u32; 32],
    /// The address of the next instruction.
    pub pc: u32,
}

fn as_float(instruction: Instruction) -> Option<float::Instruction> {
    float::Instruction::decode(instruction.imm).filter(|_| instruction.op == Op::Extension)
}

impl Core {
    /// Whether the core has to run through [`Self::execute_probed`].
    #[inline]
    pub(super) fn is_probed(&self, bus: &Bus) -> bool {
        bus.io.events.wants_retired(self.kind) | bus.io.debug.is_accessed(self.kind)
    }

    /// Interprets within `limits`. The tile does not finish a probed core's pushes, so they wait as stores do.
    fn interpret_within(&mut self, bus: &mut Bus, code: &mut DecodeCache, limits: Limits) -> Pause {
        self.limits = limits;
        let pause = if self.instant { self.execute_observed(bus, code) } else { self.interpret(bus, code) };
        match pause {
            Pause::Push(_) => self.give_up_push(),
            pause => pause,
        }
    }

    /// Takes the place of [`Self::interpret`].
    #[cold]
    pub(super) fn execute_probed(
        &mut self,
        bus: &mut Bus,
        code: &mut DecodeCache,
        now: Cycle,
        mut shared: Cycle,
        mut end: Cycle,
    ) -> Pause {
        if self.requests & Requests::DEBUG.bits() == 0
            && let Some(command) = bus.io.debug.unit(self.kind).map(|unit| unit.take_command())
        {
            match self.obey(bus, &command, now) {
                Err(Pause::Blocked(_)) => return Breach::not_modelled("a debugger's access that has to wait").into(),
                Err(pause) => return pause,
                Ok(()) => {}
            }
        }
        let attached = bus.io.debug.unit(self.kind).is_some_and(|unit| unit.is_attached());
        loop {
            if bus.io.debug.unit(self.kind).is_some_and(|unit| unit.is_paused()) {
                self.spin.forget();
                return Pause::Until(Cycle::NEVER);
            }
            // An agent can see a pause, so an attached core does not run ahead.
            let (retired, pause) =
                (self.retired, self.issue(bus, code, shared, if attached { shared.min(end) } else { end }));
            // In instant mode, a core that has lost many cycles gives way.
            let is_stalled = self.instant && self.time > self.acted_at;
            if self.retired == retired || is_stalled || !matches!(pause, Pause::Until(_)) {
                return pause;
            }
            if !self.instant {
                shared = shared.min(bus.unit_due());
                end = end.min(epoch_end(shared));
            }
        }
    }

    /// Runs the next instruction, and those fused with it, if it starts before `end`.
    fn issue(&mut self, bus: &mut Bus, code: &mut DecodeCache, shared: Cycle, end: Cycle) -> Pause {
        let limits = |shared, end| Limits { shared, end };
        // With no cycle to start in, the interpreter only fetches.
        let at = match self.interpret_within(bus, code, limits(shared, Cycle::ZERO)) {
            Pause::Until(at) => at,
            pause => return pause,
        };
        let in_memory = || self.code_from(bus, self.pc - self.pc % LINE_BYTES).first_chunk();
        let raw = if self.instant { in_memory() } else { self.line(bus, self.pc) };
        let Some(line) = raw.filter(|_| at < end).map(|raw| code.any_line(self.pc, raw)) else {
            return Pause::Until(at);
        };
        let (first_pc, retired, before) = (self.pc, self.retired, self.registers());
        let instructions = &line[(first_pc / 4) as usize % 4..];
        let access = self.access_of(bus, instructions[0]);

        let mut pause = self.interpret_within(bus, code, limits(shared.min(at + 1), at + 1));
        if matches!(pause, Pause::Breach(_))
            && instructions[0].op == Op::Ebreak
            && !self.is_at_semihosting_call(bus)
            && let Some(unit) = bus.io.debug.unit(self.kind).filter(|unit| unit.is_attached())
        {
            unit.pause_at_ebreak();
            (self.pc, self.time, self.retired) = (first_pc + 4, self.after_serializing(at), retired + 1);
            pause = Pause::Until(self.time);
        }

        let count = (self.retired - retired) as usize;
        for (index, &instruction) in instructions.iter().enumerate().take(count) {
            let pc = first_pc + 4 * index as u32;
            if let Some(unit) = bus.io.debug.unit(self.kind) {
                let loaded = access.filter(|access| access.loads).map(|access| access.address);
                unit.retired(pc, loaded, access.filter(|access| access.stored.is_some()).map(|access| access.address));
            }
            if !bus.io.events.wants_retired(self.kind) {
                continue;
            }
            let word = bus.io.ram_word(self.kind, pc).filter(|&word| self.variant.decode(word) == instruction);
            // Guest calls and the extensions do not decode their destination into `rd`.
            let changed = (0..32).find(|&register| before.x[usize::from(register)] != self.x[usize::from(register)]);
            let register = changed.unwrap_or(instruction.rd);
            let change = |&old| RegisterChange { register, old, new: self.x[usize::from(register)] };
            let executed = Executed {
                site: Site { core: self.kind, pc },
                serial: retired + index as u64,
                next_pc: if index + 1 == count { self.pc } else { pc + 4 },
                instruction,
                word,
                change: before.x.get(usize::from(register)).map(change),
                result: self.x[usize::from(as_float(instruction).map_or(instruction.rd, |float| float.rd))],
                access,
                in_spin: self.spin.is_exempt(at),
                begins_spin: self.spin.is_suspected(),
            };
            bus.io.events.push_at(at, Event::Retired(Box::new(executed)));
        }
        // A loop that has just paused must not be parked.
        if bus.io.debug.unit(self.kind).is_some_and(|unit| unit.is_paused()) {
            self.spin.forget();
        }
        pause
    }

    /// The access that an instruction is about to make.
    fn access_of(&self, bus: &Bus, instruction: Instruction) -> Option<MemoryAccess> {
        let (registers, offset, bytes, format) = match (as_float(instruction), instruction.op) {
            (Some(it), _) => {
                let format = match it.op {
                    float::Op::Load => Format::Load,
                    float::Op::Store => Format::Store,
                    _ => return None,
                };
                ([it.sources[0], it.sources[1]], it.offset(), it.bytes(), format)
            }
            (None, op) => {
                let bytes = match op {
                    Op::Lb | Op::Lbu | Op::Sb => 1,
                    Op::Lh | Op::Lhu | Op::Sh => 2,
                    _ => 4,
                };
                ([instruction.rs1, instruction.rs2], instruction.imm, bytes, op.format())
            }
        };
        let (loads, stores) = match format {
            Format::Load => (true, false),
            Format::Store => (false, true),
            Format::Atomic => (true, true),
            _ => return None,
        };
        let [base, value] = registers.map(|register| self.x[usize::from(register)]);
        let address = base.wrapping_add(offset) & !(bytes - 1);
        Some(MemoryAccess {
            address,
            bytes,
            loads,
            stored: stores.then_some(value & u32::MAX >> (32 - 8 * bytes)),
            old_word: bus.io.ram_word(self.kind, address),
            pushes: stores && Region::of(address) == Region::Push,
        })
    }

    /// Carries out what an agent has written to `DR(1)`. All but a pause need a paused core.
    fn obey(&mut self, bus: &mut Bus, command: &DebugCommand, now: Cycle) -> Result<(), Pause> {
        let (&DebugCommand { actions, index, data }, kind) = (command, self.kind);
        let Some(unit) = bus.io.debug.unit(kind) else { return Ok(()) };
        if !unit.is_paused() {
            if actions.contains(Actions::PAUSE) {
                unit.pause();
            }
            return Ok(());
        }
        self.time = self.time.max(now);
        let (slot, mut result) = (Slot { at: now, shared: Cycle::NEVER }, None);
        if actions.contains(Actions::READ_REGISTER) {
            result = Some(self.x[..32].get(index as usize).copied().unwrap_or(self.pc));
        }
        if actions.contains(Actions::WRITE_REGISTER) && (1..32).contains(&index) {
            self.x[index as usize] = data;
        }
        if actions.contains(Actions::CLEAR_REGISTERS) {
            self.x[..32].fill(0);
        }
        if actions.contains(Actions::READ_MEMORY) {
            result = Some(self.load(bus, self.pc, index, 4, slot).map_or_else(
                |_| {
                    let what = "a read through the debug interface failed, and returns all ones";
                    bus.io.events.unmodelled(self.site(), what);
                    u32::MAX
                },
                |loaded| loaded.value,
            ));
        }
        if actions.contains(Actions::WRITE_MEMORY) {
            self.store(bus, self.pc, index, 4, data, slot)?;
        }
        if actions.contains(Actions::WRITE_PC) {
            // The manual names `DR(4)`, which software cannot write; tt-exalens uses `DR(3)`.
            let pc = if actions.contains(Actions::SLOW_MODE) {
                Some(data)
            } else {
                bus.io.reset_pc(kind, bus.tensix.as_deref())
            };
            (self.pc, self.predictor) = (pc.unwrap_or(0) & !3, Predictor::default());
        }
        let Some(unit) = bus.io.debug.unit(kind) else { return Ok(()) };
        result.into_iter().for_each(|value| unit.answer(value));
        if actions.contains(Actions::RESUME) {
            unit.resume();
        } else if actions.contains(Actions::STEP) && !actions.contains(Actions::WRITE_PC) {
            unit.step(self.timing.debug_step_commands);
        }
        Ok(())
    }

    pub(crate) fn registers(&self) -> Registers {
        Registers { x: self.integer_registers(), pc: self.pc }
    }

    pub(crate) fn set_registers(&mut self, registers: &Registers) {
        self.x[1..32].copy_from_slice(&registers.x[1..]);
        self.pc = registers.pc & !3;
    }

    /// Whether the core has ever left reset.
    pub(crate) fn has_started(&self) -> bool {
        self.state != State::Reset || self.retired > 0
    }

    /// Lets a parked core go round its loop up to cycle `until`, which nothing else can tell. Only the last cycle's
    /// instructions are sure to be logged.
    pub(crate) fn spin_until(&mut self, bus: &mut Bus, code: &mut DecodeCache, until: Cycle) {
        if self.state == State::Spinning && self.due == Cycle::NEVER {
            self.skip_rounds(Cycle(until.0.saturating_sub(1)));
            self.execute_probed(bus, code, until, until, until);
        }
    }

    /// Makes the core look at its registers and memory afresh from cycle `now`, since a debugger has changed them.
    pub(crate) fn start_afresh(&mut self, bus: &mut Bus, code: &mut DecodeCache, now: Cycle) {
        self.spin_until(bus, code, now);
        match self.state {
            State::Spinning => self.wake(now),
            State::Blocked(_) => self.due = now,
            _ => {}
        }
        self.spin.forget();
        self.l0.flush();
        self.icache.invalidate();
    }
}
