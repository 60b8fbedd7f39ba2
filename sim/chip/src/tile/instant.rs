//! A tile in instant mode. Its cores take turns on one nominal clock, and each runs until it has to wait.

use super::Tile;
use super::settle::ones;
use super::turns::{FIRST_CORE, Moment, TENSIX, Window};
use crate::bus::{NiuPort, Port, Signals};
use crate::core::{DecodeCache, State};
use crate::dram::DramChannel;
use crate::network::{Kind, Message, Messages};
use crate::niu::{Outgoing, Step};
use crate::setup::Setup;
use crate::spec::{Layout, TileKind};
use ttsim_base::Fault;
use ttsim_noc::{Destination, Node, Rectangle};
use ttsim_traces::Cycle;

/// A core that has not had to wait gives way to the others after this many nominal cycles.
const TURN_CYCLES: u32 = 256;
/// A transfer takes a nominal cycle for this many bytes, which bounds the data that a window can leave in flight.
const BYTES_A_CYCLE: u32 = 64;

/// What a tile reaches of the rest of its chip during a window.
pub struct InstantLinks<'a> {
    /// The DRAM channels, which change only between windows.
    dram: &'a [DramChannel],
    sent: &'a mut Messages,
    /// Whether the tile has sent anything to DRAM, or to itself, that has yet to arrive. A later packet must not
    /// overtake that.
    has_sent_to_dram: bool,
    has_sent_to_itself: bool,
}

impl<'a> InstantLinks<'a> {
    /// For one tile and one window.
    pub fn new(dram: &'a [DramChannel], sent: &'a mut Messages) -> Self {
        Self { dram, sent, has_sent_to_dram: false, has_sent_to_itself: false }
    }

    /// Sends a packet from the NIU at `own`. Two kinds need no other agent, and are answered at once: a read of DRAM,
    /// and a transfer to the tile's own L1. Kernels count on the latter to be quicker than the coprocessor.
    fn send(&mut self, layout: &Layout, niu: &mut Step<NiuPort>, own: Node, outgoing: Outgoing) -> Result<(), Fault> {
        let (packet, l1_bytes) = (&outgoing.packet, u64::from(niu.endpoint.port.io.l1.size()));
        let stays_in_l1 = |(node, address): (Node, u64)| node == own && address < l1_bytes;
        let may_answer = packet.reply.is_none_or(stays_in_l1);
        let lands_at_once = may_answer && packet.address < l1_bytes && !self.has_sent_to_itself;
        let node = match outgoing.destination {
            Destination::One(node) => node,
            Destination::Rectangle(area) => {
                let reaches_itself = area.include_source && area.covers(own);
                if !(reaches_itself && lands_at_once) {
                    self.has_sent_to_itself |= reaches_itself;
                    return niu.send(&outgoing, self.sent);
                }
                let data = niu.read(&outgoing, self.sent)?;
                let response = niu.take(packet, data)?;
                let others = Destination::Rectangle(Rectangle { include_source: false, ..area });
                self.sent.add(niu.noc, own, others, *packet);
                return self.loop_back(niu, response);
            }
        };
        if node == own {
            if lands_at_once {
                return self.loop_back(niu, Some(outgoing));
            }
            self.has_sent_to_itself = true;
        } else if let Some(TileKind::Dram(channel)) = layout.kind(layout.place(niu.noc, node)) {
            if let (Kind::Read { bytes }, Some((_, response))) = (packet.kind, packet.response(0))
                && may_answer
                && !self.has_sent_to_dram
            {
                niu.read(&outgoing, self.sent)?;
                let data = self.sent.room(bytes);
                let read = self.dram[channel].memory.read(packet.address, data);
                read.map_err(|breach| packet.issuer.fault(niu.now, breach))?;
                return niu.take(&response, data).map(drop);
            }
            self.has_sent_to_dram = true;
        }
        niu.send(&outgoing, self.sent)
    }

    /// Sends a packet that the same NIU takes, and then its response.
    fn loop_back(&mut self, niu: &mut Step<NiuPort>, mut next: Option<Outgoing>) -> Result<(), Fault> {
        while let Some(outgoing) = next {
            let data = niu.read(&outgoing, self.sent)?;
            next = niu.take(&outgoing.packet, data)?;
        }
        Ok(())
    }
}

impl Tile {
    /// The first cycle from which the tile can run in timed mode.
    pub(crate) fn earliest_timed_cycle(&self) -> Cycle {
        self.coprocessor().map_or(Cycle::ZERO, |tensix| tensix.earliest_timed_cycle())
    }

    /// Changes the speed from cycle `now` on. No packet is in flight.
    pub(crate) fn set_instant(&mut self, instant: bool, now: Cycle) {
        self.forget_heartbeat();
        if let Some(units) = &mut self.tensix {
            units.coprocessor.set_instant(instant, now);
            self.dues[TENSIX] = now;
        } else if self.dues[TENSIX] != Cycle::NEVER {
            self.dues[TENSIX] = now;
        }
        for noc in 0..2 {
            self.io.nius[noc].delay_commands(now);
            self.dues[noc] = self.nius[noc].due(&self.io.nius[noc]);
        }
        for index in 0..self.cores.len() {
            self.cores[index].set_instant(instant, now);
            self.update_core(index);
        }
    }

    fn niu<'a>(&'a mut self, setup: &'a Setup, noc: usize, now: Cycle) -> Step<NiuPort<'a>> {
        Step { endpoint: NiuPort { port: self.port(setup, now), noc }, noc, now }
    }

    /// Takes a message as a window begins.
    #[inline]
    pub fn receive(
        &mut self,
        setup: &Setup,
        now: Cycle,
        message: Message,
        links: &mut InstantLinks,
    ) -> Result<(), Fault> {
        let (next, packet) = (self.io.l1.next_tile, message.packet());
        self.io.nius[message.noc()].prefetch(next.state);
        // The next tile most likely takes the same multicast.
        if let Some(bytes) = self.io.l1.peek().get(packet.address as usize..).filter(|_| packet.multicast) {
            next.l1.prefetch_bytes(bytes, (packet.bytes as usize).min(256));
        }
        self.niu(setup, message.noc(), now).receive(message, links.sent)?;
        self.io.signal(Signals::NIU);
        if self.is_ethernet() {
            self.forget_heartbeat();
        }
        Ok(())
    }

    /// Runs from cycle `now` until all has to wait, or the window ends. Returns the first cycle that it has not used.
    #[inline(never)]
    pub fn run_instantly(
        &mut self,
        setup: &Setup,
        code: &mut DecodeCache,
        links: &mut InstantLinks,
        mut now: Cycle,
        Window { mut end, .. }: Window,
    ) -> Result<Cycle, Fault> {
        let mut turn_end = now + TURN_CYCLES;
        self.coprocessor().inspect(|tensix| tensix.prefetch(self.io.l1.next_tile.state));
        now = self.catch_up(setup, links, now, end)?;
        while now < end {
            let is_due = |index: usize| u32::from(self.dues[FIRST_CORE + index] <= now) << index;
            let due = (0..5).fold(0, |due, index| due | is_due(index));
            if due == 0 {
                break;
            }
            // The core whose turn it is goes on for as long as it can.
            let skipped = ((due | due << 5) >> self.turn).trailing_zeros() as usize;
            let index = (usize::from(self.turn) + skipped) % 5;
            if skipped != 0 {
                turn_end = now + TURN_CYCLES;
            }
            now = self.run_core_instantly(setup, code, index, now, turn_end.min(end))?.max(now + 1).min(end);
            self.turn = index as u8;
            if self.io.has_signals(Signals::BREAKPOINT) {
                end = now;
            }
            if now >= turn_end.min(end) {
                (self.turn, turn_end) = ((self.turn + 1) % 5, now + TURN_CYCLES);
            }
            now = self.catch_up(setup, links, now, end)?;
        }
        if self.is_ethernet() {
            self.look_for_idle_laps(setup, code);
        }
        Ok(now)
    }

    /// Gives a core a turn, and returns the first cycle that it has not used.
    #[inline(always)]
    fn run_core_instantly(
        &mut self,
        setup: &Setup,
        code: &mut DecodeCache,
        index: usize,
        now: Cycle,
        end: Cycle,
    ) -> Result<Cycle, Fault> {
        let tile = self.id;
        self.io.events.now = now;
        let (cores, _, mut bus) = self.split(setup);
        let core = &mut cores[index];
        core.run_instantly(&mut bus, code, now, end).map_err(|breach| Fault { at: core.acted_at, tile, breach })?;
        let unused = core.acted_at;
        if core.state == State::Reset {
            self.follow_reset(setup, index, now);
        }
        self.update_core(index);
        Ok(unused)
    }

    /// Lets the coprocessor and the NIUs do all that they can, and wakes the cores that this concerns. Returns the first
    /// cycle that the NIUs have not used.
    #[inline(always)]
    fn catch_up(
        &mut self,
        setup: &Setup,
        links: &mut InstantLinks,
        mut now: Cycle,
        end: Cycle,
    ) -> Result<Cycle, Fault> {
        loop {
            self.run_coprocessor_instantly(setup, now).map_err(|breach| Fault { at: now, tile: self.id, breach })?;
            let has_commands = self.dues[0].min(self.dues[1]) != Cycle::NEVER || self.io.has_signals(Signals::COMMAND);
            if has_commands && now < end {
                now = self.send_commands(setup, links, now, end)?;
            }
            if !self.io.is_disturbed() {
                return Ok(now);
            }
            // Only these can give the coprocessor or an NIU more to do.
            let goes_on = self.io.has_signals(Signals::RESET | Signals::STREAMS | Signals::TENSIX_DEBUG);
            self.settle(setup, Moment { cycle: now, turns: 0 });
            if !goes_on {
                return Ok(now);
            }
        }
    }

    #[inline(never)]
    fn send_commands(
        &mut self,
        setup: &Setup,
        links: &mut InstantLinks,
        mut now: Cycle,
        end: Cycle,
    ) -> Result<Cycle, Fault> {
        for noc in 0..2 {
            let own = self.io.nius[noc].node;
            while now < end && self.io.nius[noc].has_commands() {
                let mut niu = self.niu(setup, noc, now);
                let Some(outgoing) = niu.start_packet() else { break };
                let bytes = if let Kind::Read { bytes } = outgoing.packet.kind { bytes } else { outgoing.packet.bytes };
                links.send(&setup.spec.layout, &mut niu, own, outgoing)?;
                now = end.min(now + bytes / BYTES_A_CYCLE);
            }
            self.dues[noc] = if self.io.nius[noc].has_commands() { now } else { Cycle::NEVER };
        }
        self.io.signal(Signals::NIU);
        Ok(now)
    }

    /// Runs the coprocessor if it has work, and tells the cores what it has done since the last call.
    #[inline(always)]
    fn run_coprocessor_instantly(&mut self, setup: &Setup, now: Cycle) -> Result<(), ttsim_base::Breach> {
        let Some(units) = &mut self.tensix else { return self.run_link_instantly(setup, now) };
        let (tensix, cores) = (&mut units.coprocessor, &self.cores);
        let mut has_moved = self.io.has_signals(Signals::TENSIX);
        loop {
            let port = &mut Port::new(&mut self.io, None, &setup.spec, now);
            if tensix.next_event() != Cycle::NEVER {
                tensix.run_instantly(now, port)?;
                has_moved = true;
            }
            let Some(thread) = ones(tensix.bursts()).find(|thread| !cores[1 + thread].is_pushing(now)) else { break };
            tensix.end_burst(thread, port)?;
        }
        self.dues[TENSIX] = tensix.next_event();
        if std::mem::replace(&mut self.instructions_seen, tensix.instructions()) != self.instructions_seen || has_moved
        {
            if self.waiters.has_news(tensix) {
                self.io.signal(Signals::TENSIX);
            }
            self.wake_after_step(now);
        }
        Ok(())
    }
}
