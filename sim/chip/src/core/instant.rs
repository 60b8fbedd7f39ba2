//! The interpreter of instant mode. An instruction takes one nominal cycle, and a core runs until it has to wait.
//!
//! There are no caches, queues or banks, and nothing else in the tile runs meanwhile, so no access waits for its turn.

use super::decode_cache::DecodeCache;
use super::events::OBSERVED;
use super::execute::{Pipeline, Step, execute};
use super::load_store::{extended, replace_bytes, shift, stalled, word_at};
use super::shared::{Limits, Slot};
use super::{Core, Pause, State};
use crate::bus::{Bus, FIRST_REGISTER, Port, Region, Signals, WALL_CLOCK};
use borsh::{BorshDeserialize, BorshSerialize};
use std::slice::Iter;
use ttsim_base::{Breach, CoreKind, Event, EventMask, Site};
use ttsim_isa::rv32::Instruction;
use ttsim_traces::Cycle;

/// What the tile has to act on before the core's next instruction. The other signals only wake cores, and those could
/// not run before the turn ends anyway.
const URGENT: Signals = Signals::COMMAND
    .union(Signals::RESET)
    .union(Signals::TENSIX_DEBUG)
    .union(Signals::DEBUG)
    .union(Signals::LOCAL_RAM)
    .union(Signals::INTERRUPTS);
/// The classes of events that a push has to make.
const OF_PUSHES: EventMask = EventMask::COPROCESSOR.union(EventMask::L1).union(EventMask::REGISTERS);
/// A core that would lose more cycles than this gives way meanwhile.
const LONGEST_STALL: u32 = 64;

/// Pushes with more instructions than this between them are no burst.
const BURST_GAP: u64 = 32;

/// A core that keeps reading the clock, or counts as it polls, is waiting for something and cannot be parked. So each read
/// or turn takes twice as long as the one before, and the loop costs the host next to nothing.
#[derive(Default, BorshSerialize, BorshDeserialize)]
pub(super) struct Backoff {
    /// The present instruction has read the clock.
    pub(super) has_read_clock: bool,
    /// The count of retired instructions at the last delay, and its cycles.
    retired: u64,
    cycles: u32,
}

impl Backoff {
    /// Delays that are more instructions apart than this are no loop.
    const LONGEST_LOOP: u64 = 4096;
    const MOST_CYCLES: u32 = 16_384;

    fn next_delay(&mut self, retired: u64) -> u32 {
        let is_loop = retired - std::mem::replace(&mut self.retired, retired) <= Self::LONGEST_LOOP;
        self.cycles = if is_loop { (2 * self.cycles + 1).min(Self::MOST_CYCLES) } else { 0 };
        self.cycles
    }
}

/// A running core. Its own `pc`, `time` and `retired` lag behind until [`Self::write_back`].
struct Instant<'a, 'b, 'c> {
    core: &'a mut Core,
    bus: &'a mut Bus<'b>,
    pc: u32,
    /// The instruction at `pc` has the cycle `origin + pc / 4`, so straight code needs no count of its own.
    origin: u64,
    /// What follows it in its block. A jump empties that.
    rest: Iter<'c, Instruction>,
    pause: Option<Pause>,
}

impl Instant<'_, '_, '_> {
    #[inline(always)]
    fn at(&self) -> Cycle {
        Cycle(self.origin.wrapping_add((self.pc / 4).into()))
    }

    /// Goes on at `pc` in cycle `at`.
    #[inline(always)]
    fn go_to(&mut self, pc: u32, at: Cycle) {
        (self.pc, self.origin, self.rest) = (pc, at.0.wrapping_sub((pc / 4).into()), [].iter());
    }

    #[inline(always)]
    fn write_back(&mut self) {
        let (at, core) = (self.at(), &mut *self.core);
        if at != core.time {
            (core.retired, core.time, core.acted_at) = (core.retired + (at - core.time), at, at);
        }
        core.pc = self.pc;
    }

    #[inline(always)]
    fn proceed(&mut self) -> Step {
        self.pc = self.pc.wrapping_add(4);
        Ok(())
    }

    /// Retires an access, and gives way if it was `disturbing`.
    #[inline(always)]
    fn retire(&mut self, disturbing: bool) -> Step {
        self.proceed()?;
        if disturbing { Err(Pause::Disturbed) } else { Ok(()) }
    }

    /// Retires a `.ttinsn`, or a store that does the same.
    #[inline(always)]
    fn push_word(&mut self, word: u32, is_store: bool) -> Step {
        let at = self.at();
        let disturbing = self.core.push_instantly(self.bus, self.pc, word, is_store, at)?;
        self.retire(disturbing)
    }

    /// Runs to a jump or to the end of the block. Only the `OBSERVED` copy emits events, and stops at the very cycle
    /// of its limit.
    #[inline(always)]
    fn run<const OBSERVED: bool>(&mut self) -> Step {
        if self.rest.len() == 0 {
            return self.call(|core, _, at| Err(core.bad_jump(core.pc, at)));
        }
        while let Some(instruction) = self.rest.next() {
            if OBSERVED {
                self.write_back();
                if self.at() >= self.core.limits.end {
                    return Err(Pause::Until(self.at()));
                }
                self.core.emit_start(self.bus, instruction, self.at());
            }
            execute(self, instruction);
        }
        self.pause.take().map_or(Ok(()), Err)
    }
}

impl Pipeline for Instant<'_, '_, '_> {
    #[inline(always)]
    fn register(&self, number: u8) -> u32 {
        self.core.x[usize::from(number)]
    }

    #[inline(always)]
    fn pc(&self) -> u32 {
        self.pc
    }

    #[inline(always)]
    fn result(&mut self, rd: u8, value: u32) -> Step {
        self.core.x[usize::from(rd)] = value;
        self.proceed()
    }

    #[inline(always)]
    fn product(&mut self, rd: u8, value: u32) -> Step {
        self.result(rd, value)
    }

    #[inline(always)]
    fn quotient(&mut self, rd: u8, value: u32, _: u32, _: bool) -> Step {
        self.result(rd, value)
    }

    #[inline(always)]
    fn jump<const LINKS: bool>(&mut self, rd: u8, target: u32) -> Step {
        let (pc, at) = (self.pc, self.at());
        if !self.core.may_jump::<LINKS>(self.bus, target) {
            return self.call(|core, _, at| Err(core.bad_jump(target, at)));
        }
        if LINKS {
            self.core.x[usize::from(rd)] = pc.wrapping_add(4);
        }
        self.go_to(target, at + 1);
        if target <= pc
            && let Some(round) = self.core.count_round(target, at)
        {
            self.write_back();
            self.core.look_for_spin(round)?;
            if self.core.spin.repeats() {
                self.core.plain_l1 = 0;
            }
        }
        // Straight code is short, so the limit is looked at only here.
        if at + 1 < self.core.limits.end { Ok(()) } else { Err(Pause::Until(at + 1)) }
    }

    #[inline(always)]
    fn fall_through(&mut self) -> Step {
        self.proceed()
    }

    #[inline(always)]
    fn load<const BYTES: u32, const SIGNED: bool>(&mut self, rd: u8, address: u32) -> Step {
        if address.is_multiple_of(BYTES) {
            let value = if address < self.core.plain_l1 {
                word_at(&self.bus.io.l1, address).map(|word| word >> shift(address, BYTES))
            } else {
                self.core.load_local(self.bus, address)
            };
            if let Some(value) = value {
                return self.result(rd, extended::<BYTES, SIGNED>(value));
            }
        }
        if address == WALL_CLOCK {
            self.core.backoff.has_read_clock = true;
            return self.call(|core, bus, at| core.load_shared::<BYTES, SIGNED>(bus, rd.into(), address, at));
        }
        let at = self.at();
        let value = self.core.load_instantly(self.bus, self.pc, address, BYTES, at)?;
        self.result(rd, extended::<BYTES, SIGNED>(value))
    }

    #[inline(always)]
    fn store<const BYTES: u32>(&mut self, address: u32, value: u32) -> Step {
        if address.is_multiple_of(BYTES) {
            if address < self.core.plain_l1 {
                let l1 = &mut self.bus.io.l1;
                let changed = match BYTES {
                    1 => l1.modify_unobserved::<1>(address).map(|place| replace_bytes(place, value)),
                    2 => l1.modify_unobserved::<2>(address).map(|place| replace_bytes(place, value)),
                    _ => l1.modify_unobserved::<4>(address).map(|place| replace_bytes(place, value)),
                };
                self.core.spin.disturb_if(changed == Some(true));
                return self.proceed();
            }
            if self.core.store_local(self.bus, address, BYTES, value) {
                return self.proceed();
            }
        }
        if (BYTES, address) == (4, Region::PUSH) && self.core.kind.thread().is_some() {
            return self.push_word(value, true);
        }
        if BYTES == 4
            && address.is_multiple_of(4)
            && self.core.store_word_instantly(self.bus, self.pc, address, value)?
        {
            return self.proceed();
        }
        let at = self.at();
        let disturbing = self.core.store_instantly::<BYTES>(self.bus, self.pc, address, value, at)?;
        self.retire(disturbing)
    }

    #[inline(always)]
    fn push(&mut self, word: u32) -> Step {
        self.push_word(word, false)
    }

    #[inline(always)]
    fn fence(&mut self) -> Step {
        self.proceed()
    }

    #[inline(always)]
    fn call(&mut self, execute: impl FnOnce(&mut Core, &mut Bus, Cycle) -> Step) -> Step {
        self.write_back();
        let at = self.core.time;
        (self.core.limits.shared, self.bus.io.events.now) = (Cycle::NEVER, at);
        let step = execute(self.core, self.bus, at);
        let step = self.core.end_call(self.bus, at, step);
        self.go_to(self.core.pc, self.core.time);
        step
    }

    #[inline(always)]
    fn finish(&mut self, step: Step) {
        if let Err(pause) = step {
            (self.pause, self.rest) = (Some(pause), [].iter());
        }
    }
}

impl Core {
    /// Changes the speed from cycle `now` on. The caches and any spin are forgotten.
    pub(crate) fn set_instant(&mut self, instant: bool, now: Cycle) {
        match self.state {
            State::Spinning => self.wake(now),
            State::Blocked(_) => self.due = now,
            State::Running if self.due != Cycle::NEVER => self.due = self.due.max(now),
            _ => {}
        }
        (self.instant, self.time) = (instant, self.time.max(now));
        self.spin.forget();
        self.l0.flush();
        self.icache.invalidate();
    }

    /// Whether the core runs in cycle `now`, and has pushed an instruction so lately that more may follow at once.
    #[inline]
    pub(crate) fn is_pushing(&self, now: Cycle) -> bool {
        self.state == State::Running && self.due <= now && self.retired <= self.last_push + BURST_GAP
    }

    /// Takes a turn from cycle `now`, to about cycle `end` at most. Afterwards `acted_at` is the first cycle that the
    /// core has not used, and `due` says when it can go on.
    #[inline(always)]
    pub(crate) fn run_instantly(
        &mut self,
        bus: &mut Bus,
        code: &mut DecodeCache,
        now: Cycle,
        end: Cycle,
    ) -> Result<(), Breach> {
        self.prefetch(bus.io.l1.next_tile.state);
        (self.state, self.time, self.acted_at) = (State::Running, self.time.max(now), now);
        if self.requests != 0 {
            self.take_interrupt(bus, now);
            self.serve_requests(now);
            if self.state == State::Reset {
                return Ok(());
            }
        }
        self.limits = Limits { shared: Cycle::NEVER, end };
        let pause = if self.is_probed(bus) {
            self.execute_probed(bus, code, now, Cycle::NEVER, end)
        } else if bus.io.events.wants(OBSERVED) {
            self.execute_observed(bus, code)
        } else {
            self.execute_instantly::<false>(bus, code)
        };
        if matches!(pause, Pause::Until(at) if at == self.acted_at) && self.loop_checks.is_due() {
            self.delay_if_counting(bus, code);
        }
        self.due = match pause {
            Pause::Until(Cycle::NEVER) => Cycle::NEVER,
            _ if matches!(self.state, State::Exited(_)) => Cycle::NEVER,
            Pause::Until(_) | Pause::Disturbed if self.time > self.acted_at + LONGEST_STALL => self.time,
            Pause::Until(_) | Pause::Disturbed => now,
            Pause::Blocked(address) => self.block(address as u32),
            Pause::Push(_) => unreachable!("a push is made at once, or blocks"),
            Pause::Breach(breach) => return Err(breach.at(self.site())),
        };
        if self.spin.is_suspected() {
            self.confirm_spin(bus, self.time);
        }
        Ok(())
    }

    /// For a core that has used its whole turn.
    #[cold]
    fn delay_if_counting(&mut self, bus: &Bus, code: &mut DecodeCache) {
        let is_counting = self.counting_loop(bus, code).is_some();
        self.loop_checks.record(is_counting);
        if is_counting {
            self.time += self.backoff.next_delay(self.retired);
        }
    }

    #[inline(never)]
    pub(super) fn execute_instantly<const OBSERVED: bool>(&mut self, bus: &mut Bus, code: &mut DecodeCache) -> Pause {
        code.begin_turn();
        self.pushes_straight = self.kind.thread().is_some() && !bus.io.events.wants(OF_PUSHES);
        self.choose_plain_l1(bus);
        let (mut pc, mut origin) = (self.pc, self.time.0.wrapping_sub((self.pc / 4).into()));
        loop {
            let rest = code.block(pc, |address| {
                let bytes = self.code_from(bus, address);
                bus.io.l1.next_tile.l1.prefetch(bytes);
                bytes
            });
            let Some(rest) = (match rest {
                Some(rest) => Some(rest),
                None => self.marked_block(bus, code, pc, origin),
            }) else {
                Instant { core: self, bus, pc, origin, rest: [].iter(), pause: None }.write_back();
                return self.pause_at_breakpoint(bus);
            };
            let mut it = Instant { core: self, bus, pc, origin, rest: rest.iter(), pause: None };
            if let Err(pause) = it.run::<OBSERVED>() {
                it.write_back();
                return pause;
            }
            (pc, origin) = (it.pc, it.origin);
        }
    }

    /// What may run of a block that may have a breakpoint. `None` if the core is to pause at `pc`.
    #[inline(never)]
    fn marked_block<'a>(&self, bus: &Bus, code: &'a DecodeCache, pc: u32, origin: u64) -> Option<&'a [Instruction]> {
        self.before_breakpoint(bus, code.marked_block(pc), pc, Cycle(origin.wrapping_add((pc / 4).into())))
    }

    /// Lets accesses to L1 take the short way, unless they concern a spin, an observer or the tag search.
    #[inline(always)]
    fn choose_plain_l1(&mut self, bus: &Bus) {
        let may_search = self.kind == CoreKind::Brisc && bus.tensix.as_ref().is_some_and(|it| it.may_search_tags());
        let is_plain = !(self.spin.repeats() || may_search || bus.io.events.wants(EventMask::L1));
        self.plain_l1 = if is_plain { bus.io.l1.size() } else { 0 };
    }

    #[inline(never)]
    fn load_instantly(&mut self, bus: &mut Bus, pc: u32, address: u32, bytes: u32, at: Cycle) -> Result<u32, Pause> {
        let is_plain = address >= FIRST_REGISTER && bytes == 4 && !bus.io.events.wants(EventMask::REGISTERS);
        if is_plain
            && address.is_multiple_of(4)
            && let Some(word) = bus.peek(self.kind, address)
        {
            self.spin.watch(address, &[word]);
            return Ok(word);
        }
        self.pc = pc;
        let loaded = self.load(bus, pc, address, bytes, Slot { at, shared: Cycle::NEVER })?;
        if self.plain_l1 == 0 {
            self.choose_plain_l1(bus);
        }
        Ok(loaded.value)
    }

    /// Makes a store of the commonest kind, after which nothing has to run. Tells whether it is one.
    #[inline(never)]
    fn store_word_instantly(&mut self, bus: &mut Bus, pc: u32, address: u32, value: u32) -> Result<bool, Breach> {
        let is_stored = bus.store_word(Site { core: self.kind, pc }, address, value)?;
        self.spin.disturb_if(is_stored);
        Ok(is_stored)
    }

    /// Tells whether the tile has to act on the store at once.
    #[inline(never)]
    fn store_instantly<const BYTES: u32>(
        &mut self,
        bus: &mut Bus,
        pc: u32,
        address: u32,
        value: u32,
        at: Cycle,
    ) -> Result<bool, Pause> {
        self.store(bus, pc, address, BYTES, value, Slot { at, shared: Cycle::NEVER })?;
        Ok(self.after_access(bus, at)?)
    }

    /// Lets the coprocessor act on an access, and tells whether the tile has to as well.
    #[inline(always)]
    fn after_access(&mut self, bus: &mut Bus, at: Cycle) -> Result<bool, Breach> {
        let mut disturbing = false;
        if let Some(tensix) = &mut bus.tensix {
            if tensix.next_event() != Cycle::NEVER {
                tensix.run_instantly(at, &mut Port::new(bus.io, None, bus.spec, at))?;
                // It may have freed a core without executing anything.
                bus.io.signal(Signals::TENSIX);
            }
            disturbing = tensix.has_icache_invalidations();
        }
        self.choose_plain_l1(bus);
        Ok(disturbing || bus.io.has_signals(URGENT))
    }

    /// Tells whether the tile has to act on the push at once.
    #[inline(never)]
    fn push_instantly(&mut self, bus: &mut Bus, pc: u32, word: u32, is_store: bool, at: Cycle) -> Result<bool, Pause> {
        self.spin.disturb();
        self.last_push = self.retired + (at - self.time);
        let site = Site { core: self.kind, pc };
        if let (true, Some(thread), Some(tensix)) = (self.pushes_straight, self.kind.thread(), &mut bus.tensix) {
            let pushed = tensix.push_instantly(site, thread, word, &mut Port::new(bus.io, None, bus.spec, at));
            pushed.map_err(|blocked| stalled(blocked, Region::PUSH))?;
            return Ok(tensix.has_icache_invalidations() || bus.io.has_signals(URGENT));
        }
        bus.push(at, site, Region::PUSH, word).map_err(|blocked| stalled(blocked, Region::PUSH))?;
        if is_store && bus.io.events.wants(EventMask::REGISTERS) {
            bus.io.events.push(Event::Store(site, Region::PUSH, word));
        } else {
            bus.io.events.emit(EventMask::COPROCESSOR, || Event::Push(site));
        }
        Ok(self.after_access(bus, at)?)
    }

    /// Ends a rare instruction, which timed mode's code has executed. It began in cycle `at`.
    #[inline(never)]
    fn end_call(&mut self, bus: &mut Bus, at: Cycle, step: Step) -> Step {
        if std::mem::take(&mut self.backoff.has_read_clock) {
            self.time += self.backoff.next_delay(self.retired);
        }
        self.acted_at = if self.time > at + LONGEST_STALL { at + 1 } else { self.time };
        step?;
        if self.after_access(bus, at)? {
            Err(Pause::Disturbed)
        } else if self.time >= self.limits.end || self.time != self.acted_at {
            Err(Pause::Until(self.time))
        } else {
            Ok(())
        }
    }
}
