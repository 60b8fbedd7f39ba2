//! How one part of a tile reaches another: waking sleepers, resets and cache invalidations.

use super::turns::{FIRST_CORE, Moment, TENSIX};
use super::{TensixUnits, Tile};
use crate::bus::{CREG_DATA, CREG_READ, FEATURE_DISABLE, Region, SOFT_RESET, Signals, reset_bit};
use crate::core::{Requests, State};
use crate::setup::Setup;
use ttsim_base::{Event, Site};
use ttsim_traces::Cycle;

/// The numbers of the bits that are set.
#[inline(always)]
pub(super) fn ones(mut bits: u8) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (bits != 0).then(|| bits.trailing_zeros() as usize);
        bits &= bits.wrapping_sub(1);
        lowest
    })
}

impl Tile {
    /// Acts on the signals raised at `moment`.
    pub(super) fn settle(&mut self, setup: &Setup, moment: Moment) {
        let signals = self.io.take_signals();
        if signals.contains(Signals::DEBUG) {
            self.alert_debugged_core(moment);
        }
        if signals
            .intersects(Signals::COMMAND | Signals::RESET | Signals::TENSIX_DEBUG | Signals::STREAMS | Signals::TENSIX)
        {
            self.pass_on(setup, signals, moment);
        }
        if signals.intersects(Signals::FIFOS | Signals::CONTROL) {
            self.retry_blocked(moment);
        } else if signals.contains(Signals::NIU) {
            self.retry_if(moment, |address| matches!(Region::of(address), Region::Niu(_)));
        }
        if self.io.pic.in_use && signals.intersects(Signals::INTERRUPTS | Signals::NIU) {
            (0..self.cores.len()).for_each(|index| self.raise_interrupt(index, moment));
        }
        if signals.contains(Signals::LOCAL_RAM) {
            (0..self.cores.len()).for_each(|index| self.request(index, Requests::LOOK_AGAIN, moment));
        }
        for index in ones(self.spinning) {
            if signals.bits() & self.wake_signals[index] != 0 {
                let (cores, _, bus) = self.split(setup);
                if cores[index].spin_is_over(&bus) {
                    cores[index].wake(moment.seen_by(FIRST_CORE + index));
                    self.update_core(index);
                }
            }
        }
    }

    fn pass_on(&mut self, setup: &Setup, signals: Signals, moment: Moment) {
        if signals.contains(Signals::COMMAND) {
            for noc in (0..2).filter(|&noc| self.io.nius[noc].has_commands()) {
                self.dues[noc] = self.nius[noc].due(&self.io.nius[noc]);
            }
        }
        if signals.contains(Signals::RESET) {
            self.change_reset(setup, moment);
        }
        let Some(TensixUnits { coprocessor: tensix, .. }) = &mut self.tensix else {
            self.dues[TENSIX] = self.io.link_due().max(moment.seen_by(TENSIX));
            return;
        };
        if signals.contains(Signals::STREAMS) {
            tensix.streams_changed(moment.cycle);
        }
        if signals.contains(Signals::TENSIX_DEBUG) {
            tensix.set_feature_disable(self.io.control.get(FEATURE_DISABLE));
            self.io.control.set(CREG_DATA, tensix.debug_config_word(self.io.control.get(CREG_READ)));
        }
        self.dues[TENSIX] = tensix.next_event().max(moment.seen_by(TENSIX));
        self.invalidate_instruction_caches(moment);
    }

    /// Brings what the tile knows of a core up to date.
    #[inline(always)]
    pub(super) fn update_core(&mut self, index: usize) {
        let (core, bit) = (&self.cores[index], 1 << index);
        (self.dues[FIRST_CORE + index], self.io.pcs[index]) = (core.due, core.pc);
        let blocked_at = if let State::Blocked(address) = core.state { Some(address) } else { None };
        self.blocked = if blocked_at.is_some() { self.blocked | bit } else { self.blocked & !bit };
        self.waiters.set_blocked(index, blocked_at);
        if (core.state == State::Spinning) != (self.spinning & bit != 0) {
            self.spinning ^= bit;
            self.gather_watches(index);
        }
    }

    #[inline(never)]
    fn gather_watches(&mut self, index: usize) {
        if self.spinning >> index & 1 != 0 {
            let (mut signals, mut polled) = (Signals::empty(), (u32::MAX, 0));
            for &(address, _) in self.cores[index].watches() {
                signals |= Region::of(address).signal();
                if Region::of(address) == Region::L1 {
                    polled = (polled.0.min(address), polled.1.max(address + 4));
                }
            }
            (self.wake_signals[index], self.polled[index]) = (signals.bits(), polled);
        } else {
            (self.wake_signals[index], self.polled[index]) = (0, (u32::MAX, 0));
        }
        self.io.polled_signals = self.wake_signals.into_iter().fold(0, |all, signals| all | signals);
        self.waiters.polled = self.io.polled_signals & Signals::TENSIX.bits() != 0;
        let (low, high) = self.polled.into_iter().fold((u32::MAX, 0), |all, own| (all.0.min(own.0), all.1.max(own.1)));
        self.poll_rates[index] = if self.spinning >> index & 1 != 0 { self.cores[index].poll_rate() } else { 0 };
        self.io.l1.set_polled(low..high, self.cores.iter().map(|core| core.kind).zip(self.poll_rates));
    }

    /// Lets each blocked core try its access again.
    #[inline]
    pub(super) fn retry_blocked(&mut self, moment: Moment) {
        self.retry_if(moment, |_| true);
    }

    #[inline]
    fn retry_if(&mut self, moment: Moment, may_pass: impl Fn(u32) -> bool) {
        for index in ones(self.blocked) {
            if matches!(self.cores[index].state, State::Blocked(address) if may_pass(address)) {
                let due = &mut self.dues[FIRST_CORE + index];
                *due = moment.seen_by(FIRST_CORE + index).min(*due);
            }
        }
    }

    pub(super) fn request(&mut self, index: usize, requests: Requests, moment: Moment) {
        self.cores[index].request(requests, moment.seen_by(FIRST_CORE + index));
        self.update_core(index);
    }

    #[inline]
    pub(super) fn invalidate_instruction_caches(&mut self, moment: Moment) {
        for index in ones(self.tensix.as_mut().map_or(0, |units| units.coprocessor.take_icache_invalidations() & 31)) {
            self.io.events.forget_notes();
            self.request(index, Requests::INVALIDATE, moment);
        }
    }

    fn change_reset(&mut self, setup: &Setup, moment: Moment) {
        let bits = self.io.control.get(SOFT_RESET);
        let asserted = bits & !std::mem::replace(&mut self.soft_reset, bits);
        if let Some(units) = &mut self.tensix {
            units.coprocessor.soft_reset(moment.cycle, bits);
        }
        for index in 0..self.cores.len() {
            if asserted & reset_bit(self.cores[index].kind) != 0 {
                self.tensix.iter_mut().for_each(|units| units.fifos.mailboxes.discard_from(index));
                self.request(index, Requests::RESET, moment);
            } else if self.cores[index].state == State::Reset {
                self.follow_reset(setup, index, moment.seen_by(FIRST_CORE + index));
                self.update_core(index);
            }
        }
    }

    /// Starts a core that has stopped for a reset, if its bit is clear by now. `SoftReset.md`
    #[cold]
    pub(super) fn follow_reset(&mut self, setup: &Setup, index: usize, mut at: Cycle) {
        let core = self.cores[index].kind;
        self.io.debug.reset(core);
        let Some(pc) = self.io.reset_pc(core, self.coprocessor()).filter(|_| self.soft_reset & reset_bit(core) == 0)
        else {
            return;
        };
        if !self.io.control.reset_keeps_local_ram(core) {
            let ram = self.io.local_ram_mut(core);
            ram.fill(0);
            // The core would stall at its first use of the RAM, which start-up code makes at once.
            at += ram.len() as u32 / setup.spec.timings.core.local_clear_bytes;
            self.io.local_rams_cleared[index] = at;
        }
        if let (Some(thread), Some(units)) = (core.thread(), &mut self.tensix) {
            units.fifos.pc_bufs[thread] = Default::default();
        }
        self.io.events.push_at(at, Event::Started(Site { core, pc: pc & !3 }));
        self.io.events.forget_notes();
        self.cores[index].start(pc & !3, at);
        self.raise_interrupt(index, Moment { cycle: at, turns: 0 });
    }

    /// Asks a core to take an interrupt, if it has an IRQ pending.
    #[cold]
    fn raise_interrupt(&mut self, index: usize, moment: Moment) {
        if self.io.has_interrupt(self.cores[index].kind) && self.cores[index].is_interruptible() {
            self.request(index, Requests::INTERRUPT, moment);
        }
    }

    /// Has the core that the debug interface selects look at its registers, if the tile has that core.
    #[cold]
    fn alert_debugged_core(&mut self, moment: Moment) {
        let index = self.io.debug.selected();
        let Some(core) = self.cores.get_mut(index) else { return };
        let at = moment.seen_by(FIRST_CORE + index);
        if self.io.debug.unit(core.kind).is_some_and(|unit| unit.is_paused()) && core.state == State::Running {
            core.due = core.due.min(at);
        } else {
            core.request(Requests::DEBUG, at);
        }
        self.update_core(index);
    }
}
