//! Passes each event of a tile to the checks that it bears on.

use super::calls::Trace;
use super::clock::CoreIndex;
use super::links::as_ticket;
use super::memory::{Access, Agent, Memory};
use super::signals::SignalKey;
use super::{State, widen};
use std::ops::Range;
use ttsim_base::{Client, CoreKind, Event, EventMask, Origin, SemaphoreUse, Site};
use ttsim_chip::{Register, Speed, TileView};
use ttsim_machine::{Batch, Subscriber};
use ttsim_traces::Cycle;

/// The events that the checks need.
pub(super) const CLASSES: EventMask = EventMask::PROGRAM
    .union(EventMask::CALLS)
    .union(EventMask::STACK)
    .union(EventMask::L1)
    .union(EventMask::REGISTERS)
    .union(EventMask::COPROCESSOR)
    .union(EventMask::OPERANDS)
    .union(EventMask::NOC_COMMANDS)
    .union(EventMask::NOC_PACKETS)
    .union(EventMask::LINK);

impl Subscriber for State {
    fn receive(&mut self, batch: &mut Batch) {
        let Some((view, tile)) = batch.view().zip(self.tile_at(batch.tile)) else {
            return self.take_outside_writes(batch);
        };
        self.reports.is_nominal |= batch.chip.speed() == Speed::Instant;
        for (at, event) in batch.events() {
            self.follow_values(view, tile, at, event);
            self.take(view, tile, at, event);
        }
    }
}

impl State {
    /// Returns `None` for an event that is no kernel's.
    #[inline]
    fn take(&mut self, view: TileView, tile: u16, at: Cycle, event: &Event) -> Option<()> {
        let id = |site: Site| CoreIndex { tile, kind: site.core };
        match *event {
            Event::Started(site) => self.restart(view, id(site), site.pc, at),
            Event::Call(site, target) => self.call(view, id(site), site.pc, target, at),
            Event::Return(site, _) => self.leave(view, id(site), site, at),
            Event::Exited(site, _) => self.end_kernel(self.trace(tile, site, at, false)?),
            Event::StackMove(site, from, to) => self.move_stack(self.trace(tile, site, at, false)?, from, to),
            Event::Read(Origin { client: Client::Core(_), site }, ref range)
                if self.take_shortcut(tile, site, range, false, at) => {}
            Event::Read(origin, ref range) => self.touch(tile, origin, range, false, at)?,
            Event::Unchanged() => self.will_be_unchanged = true,
            Event::Write(origin, ref range) => {
                self.is_unchanged = std::mem::take(&mut self.will_be_unchanged);
                if !(matches!(origin.client, Client::Core(_)) && self.take_shortcut(tile, origin.site, range, true, at))
                {
                    self.touch(tile, origin, range, true, at)?;
                }
            }
            Event::Load(site, address, value) => {
                self.load(self.trace(tile, site, at, false)?, view, address, value);
            }
            // Firmware makes many.
            Event::Store(site, ..) if !self.core(id(site)).role.answers_for(site.pc, true) => {}
            Event::Store(site, address, value) => match view.register(address) {
                Register::Push => self.core_mut(id(site)).position.push(site.pc),
                Register::Niu(_) | Register::Counter(..) | Register::Transmitter | Register::Other => {}
                _ => self.store(self.trace(tile, site, at, false)?, view, address, value),
            },
            Event::PushedStore(site, address, value) => {
                self.store(self.trace(tile, site, at, true)?, view, address, value);
            }
            Event::Push(site) => self.core_mut(id(site)).position.push(site.pc),
            Event::Issue(site) => self.core_mut(id(site)).position.issue(site.pc),
            Event::Semaphore(site, index, what) => self.use_semaphore(self.trace(tile, site, at, true)?, index, what),
            Event::DstWrite(site, half) => self.use_dst(self.trace(tile, site, at, true)?, Some(half)),
            Event::DstRead(site) => self.use_dst(self.trace(tile, site, at, true)?, None),
            Event::Format(Client::Unpacker(unpacker), code) => {
                self.tile_mut(tile).formats[usize::from(unpacker % 2)] = code
            }
            Event::Format(_, code) => self.tile_mut(tile).formats[2] = code,
            Event::StaleLoad(site, ref range) => self.load_stale(self.trace(tile, site, at, false)?, range)?,
            Event::Overtake(site, store, address) => self.overtake(self.trace(tile, site, at, false)?, store, address),
            Event::LateConfig(ref late) => self.configure_late(self.trace(tile, late.site, at, late.is_pushed)?, late),
            Event::Command(ref request) => {
                let trace = self.trace(tile, request.site, at, false)?;
                self.check_queued_stores(trace, request);
                self.command(trace, request);
            }
            Event::Sent(ticket) => self.sent(ticket)?,
            Event::Landed(ticket, _, address, bytes) => self.landed((view, tile), ticket, address, bytes),
            Event::Answered(ticket) => self.answered(ticket)?,
            Event::LinkCommand(ref request) => self.send(self.trace(tile, request.site, at, false)?, request)?,
            Event::LinkSent(ticket) => self.sent(as_ticket(ticket))?,
            Event::LinkLanded(ticket, _, address, bytes) => {
                self.landed((view, tile), as_ticket(ticket), address, bytes)
            }
            _ => {}
        }
        Some(())
    }

    fn touch(
        &mut self,
        tile: u16,
        Origin { client, site }: Origin,
        range: &Range<u32>,
        write: bool,
        at: Cycle,
    ) -> Option<()> {
        let formats = self.tile(tile).formats;
        let agent = match client {
            Client::Core(_) => Agent::Core,
            Client::Unpacker(unpacker) => Agent::Unpacker(formats[usize::from(unpacker % 2)]),
            Client::Packer => Agent::Packer(formats[2]),
            Client::Scalar | Client::Mover => Agent::Scalar,
            // A transfer is checked as a whole, at its command.
            Client::Noc(..) | Client::Link => {
                // An atomic reads its word, and writes it only to change it.
                self.is_unchanged |= !write;
                return None;
            }
            Client::Host => {
                self.end_sweeps(tile, &widen(range));
                let tile = write.then(|| self.tile_mut(tile))?;
                tile.firmware_functions.clear();
                tile.shadow.forget(&widen(range));
                return Some(());
            }
        };
        let trace = self.trace(tile, site, at, agent != Agent::Core);
        if agent == Agent::Core {
            self.touch_go_message(CoreIndex { tile, kind: site.core }, range.start, write);
        }
        let trace = trace?;
        let range = match client {
            Client::Unpacker(_) => self.without_padding(trace.core, range.clone()),
            _ => range.clone(),
        };
        let access = Access { trace, sender: None, agent, memory: Memory::L1(tile), range: widen(&range), write };
        match client {
            Client::Unpacker(unpacker) => self.sweep(usize::from(unpacker % 2), access),
            Client::Packer => self.sweep(2, access),
            _ => self.access(&access),
        }
        Some(())
    }

    fn load(&mut self, trace: Trace, view: TileView, address: u32, value: u32) {
        let (core, register) = (trace.core, view.register(address));
        match register {
            Register::Counter(noc, progress) => {
                self.check_counter(trace, noc, progress);
                self.observe(core, noc, progress);
            }
            Register::Transmitter => self.read_transmitter(core, address),
            Register::Niu(_) | Register::Push | Register::Other => {}
            Register::Mailbox(from) => self.acquire(core, SignalKey::Mailbox(from, core.kind)),
            Register::Semaphore(index) => self.acquire(core, SignalKey::Semaphore(index)),
            Register::PcBuf => self.acquire(core, SignalKey::PcBuf),
            Register::StreamSize(_) | Register::StreamStart(_) | Register::Stream => {
                self.read_count(core, register, value);
                self.acquire(core, SignalKey::at(view, address));
            }
        }
    }

    fn store(&mut self, trace: Trace, view: TileView, address: u32, value: u32) {
        let (core, register) = (trace.core, view.register(address));
        match register {
            Register::Counter(..) | Register::Niu(_) | Register::Push | Register::Transmitter | Register::Other => {}
            Register::Mailbox(to) => self.release(core, SignalKey::Mailbox(core.kind, to)),
            Register::Semaphore(index) => {
                self.use_semaphore(trace, index, if value & 1 == 0 { SemaphoreUse::Post } else { SemaphoreUse::Get });
            }
            Register::PcBuf if core.kind != CoreKind::Brisc => {}
            Register::PcBuf => self.release(core, SignalKey::PcBuf),
            Register::StreamSize(_) | Register::StreamStart(_) | Register::Stream => {
                self.write_count(trace, register, value);
                self.release(core, SignalKey::at(view, address));
            }
        }
    }
}
