//! The Load/Store Unit. `BabyRISCV/README.md#loadstore-unit`, `BabyRISCV/MemoryOrdering.md`
//!
//! A store takes effect in program order when it issues; the store queue decides only what it costs. `ordering.rs`
//! has the exception, which is jitter.

use super::csr::Cfg0;
use super::ordering::follows_stores;
use super::shared::Slot;
use super::{Core, Pause};
use crate::bus::{Bus, Region};
use borsh::{BorshDeserialize, BorshSerialize};
use ttsim_base::{Access, Breach, Client, CoreKind, Event, EventMask, L1, Origin, Site};
use ttsim_isa::rv32::AtomicOp;
use ttsim_tensix::Blocked;
use ttsim_traces::Cycle;

/// Entries in the store queue, and loads from L1 that can be in flight.
const DEPTH: usize = 4;
/// The upper half of the addresses of TDMA-RISC.
const TDMA_PAGE: u32 = 0xFFB1;

/// The store at the rear of the queue, which the next one may still join.
#[derive(Clone, Copy, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
struct OpenStore {
    /// The address of the last store that joined.
    address: u32,
    /// A bit for each byte of the 16 that is written.
    bytes: u16,
    at: Cycle,
}

#[derive(Default, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub(super) struct LoadStoreUnit {
    /// When each of the last loads from L1 frees its place, oldest first.
    loads: [Cycle; DEPTH],
    /// When each of the last closed stores is done, oldest first.
    stores: [Cycle; DEPTH - 1],
    open: Option<OpenStore>,
}

impl LoadStoreUnit {
    /// The times that can delay later loads and fences.
    pub(super) fn pending(&self) -> [Cycle; DEPTH + 1] {
        let [a, b, c, d] = self.loads;
        [a, b, c, d, self.stores[DEPTH - 2]]
    }

    pub(super) fn delay(&mut self, cycles: u64) {
        self.loads.iter_mut().for_each(|time| time.0 += cycles);
    }

    pub(super) fn delay_stores(&mut self, cycles: u64) {
        self.stores.iter_mut().chain(self.open.as_mut().map(|store| &mut store.at)).for_each(|time| time.0 += cycles);
    }

    /// The same with its times counted from `now`, and without an open store that has left longer ago than `lag`.
    pub(super) fn relative_to(&self, now: Cycle, lag: u32) -> Self {
        let wait = |time: Cycle| Cycle(time.since(now));
        let open = self
            .open
            .filter(|store| now <= store.at + lag)
            .map(|store| OpenStore { at: Cycle(store.at.0.wrapping_sub(now.0)), ..store });
        Self { loads: self.loads.map(wait), stores: self.stores.map(wait), open }
    }
}

pub(super) struct Loaded {
    pub(super) value: u32,
    /// When the value can be used.
    pub(super) ready: Cycle,
    /// When the next instruction can start.
    pub(super) next: Cycle,
    pub(super) disturbed: bool,
}

pub(super) struct Stored {
    pub(super) next: Cycle,
    pub(super) disturbed: bool,
}

#[inline]
pub(super) fn word_at(l1: &L1, address: u32) -> Option<u32> {
    let word = l1.peek().as_chunks().0.get(address as usize / 4)?;
    l1.next_tile.l1.prefetch(word);
    Some(u32::from_le_bytes(*word))
}

/// The four words of the 16 aligned bytes that hold `address`.
#[inline]
fn row_at(l1: &L1, address: u32) -> [u32; 4] {
    let words = l1.peek().as_chunks::<4>().0.as_chunks().0.get(address as usize / 16);
    words.inspect(|&words| l1.next_tile.l1.prefetch(words));
    let word = u32::from_le_bytes;
    words.map_or([0; 4], |&[a, b, c, d]| [word(a), word(b), word(c), word(d)])
}

/// The shift that brings the accessed bytes to the bottom of their word. A misaligned address is rounded down.
#[inline]
pub(super) fn shift(address: u32, bytes: u32) -> u32 {
    8 * (address & (4 - bytes))
}

/// Stores the low bytes of `value`, and tells whether that changed any.
#[inline(always)]
pub(super) fn replace_bytes<const N: usize>(place: &mut [u8; N], value: u32) -> bool {
    let new = std::array::from_fn(|byte| value.to_le_bytes()[byte]);
    std::mem::replace(place, new) != new
}

/// The low bytes of a loaded word, extended to 32 bits.
#[inline(always)]
pub(super) fn extended<const BYTES: u32, const SIGNED: bool>(word: u32) -> u32 {
    let (spare, top) = (32 - 8 * BYTES, word << (32 - 8 * BYTES));
    if SIGNED { (top.cast_signed() >> spare) as u32 } else { top >> spare }
}

pub(super) fn stalled(blocked: Blocked, address: u32) -> Pause {
    match blocked {
        Blocked::Retry => Pause::Blocked(address.into()),
        Blocked::Breach(breach) => Pause::Breach(breach),
    }
}

impl Core {
    #[inline(always)]
    fn aligned(&self, bus: &mut Bus, pc: u32, address: u32, bytes: u32) -> u32 {
        if !address.is_multiple_of(bytes) {
            let what = "a misaligned load or store; the core rounds the address down";
            bus.io.events.undefined(Site { core: self.kind, pc }, "BabyRISCV/README.md", what);
        }
        address & !(bytes - 1)
    }

    /// The bytes of the core's own RAM from `address` to the end of their word.
    #[inline(always)]
    pub(super) fn load_local(&self, bus: &mut Bus, address: u32) -> Option<u32> {
        bus.io
            .local_rams
            .at(self.ram, address, bus.io.l1.next_tile.state)
            .map(|word| u32::from_le_bytes(*word) >> shift(address, 1))
    }

    /// Writes the core's own RAM, and tells whether the aligned `address` is in it.
    #[inline(always)]
    pub(super) fn store_local(&mut self, bus: &mut Bus, address: u32, bytes: u32, value: u32) -> bool {
        let (rams, next) = (&mut bus.io.local_rams, bus.io.l1.next_tile.state);
        let changed = match bytes {
            1 => rams.at::<1>(self.ram, address, next).map(|place| replace_bytes(place, value)),
            2 => rams.at::<2>(self.ram, address, next).map(|place| replace_bytes(place, value)),
            _ => rams.at::<4>(self.ram, address, next).map(|place| replace_bytes(place, value)),
        };
        changed.inspect(|&changed| self.spin.disturb_if(changed)).is_some()
    }

    #[inline(always)]
    pub(super) fn load(
        &mut self,
        bus: &mut Bus,
        pc: u32,
        address: u32,
        bytes: u32,
        slot: Slot,
    ) -> Result<Loaded, Pause> {
        let address = self.aligned(bus, pc, address, bytes);
        let site = Site { core: self.kind, pc };
        if address < bus.io.l1.size() && self.instant {
            let value = self.load_l1_instantly(bus, site, address, bytes, slot.at)?;
            Ok(Loaded { value, ready: slot.at + 1, next: slot.at + 1, disturbed: false })
        } else if address < bus.io.l1.size() {
            self.load_l1::<false>(bus, site, address, bytes, slot)
        } else if let Some(value) = self.load_local(bus, address) {
            Ok(Loaded { value, ready: slot.at + self.timing.local_load_latency, next: slot.at + 1, disturbed: false })
        } else {
            self.load_register(bus, site, address, bytes, slot)
        }
    }

    #[inline]
    fn loaded(&self, value: u32, at: Cycle, ready: Cycle, disturbed: bool) -> Loaded {
        // Instructions retire in order, so only a queue's worth can start behind one that is late.
        let next = (at + 1).max(Cycle((ready + 1).0.saturating_sub(self.timing.retire_queue.into())));
        Loaded { value, ready, next, disturbed }
    }

    /// The words that the core sees at `address`, where L1 now has `words`.
    #[inline(always)]
    fn as_seen<const PLAIN: bool, const N: usize>(
        &mut self,
        exempt: bool,
        address: u32,
        mut words: [u32; N],
    ) -> [u32; N] {
        if exempt {
            self.spin.recall(address, &mut words);
        } else if !PLAIN {
            self.spin.watch(address, &words);
        }
        words
    }

    /// Whether an aligned load is from L1, may go ahead, and concerns no spin, store, observer or accelerator.
    #[inline(always)]
    pub(super) fn is_plain_load(&self, bus: &Bus, address: u32, at: Cycle) -> bool {
        let is_searched = || bus.tensix.as_ref().is_some_and(|tensix| tensix.searches_tags(address));
        address < bus.io.l1.size()
            && at < self.limits.shared
            && !(self.spin.is_exempt(at) || self.spin.repeats() || follows_stores(bus))
            && self.memory.open.is_none()
            && !(self.kind == CoreKind::Brisc && is_searched())
    }

    /// The copy for a `PLAIN` load makes no call, and so takes the host half the time.
    #[inline(always)]
    pub(super) fn load_l1<const PLAIN: bool>(
        &mut self,
        bus: &mut Bus,
        site: Site,
        address: u32,
        bytes: u32,
        slot: Slot,
    ) -> Result<Loaded, Pause> {
        let (word_address, cfg0) = (address & !3, self.csrs.cfg0());
        let exempt = !PLAIN && self.spin.is_exempt(slot.at);
        let cached = !cfg0.contains(Cfg0::NO_L0);
        let flushes = !cfg0.contains(Cfg0::NO_L0_FLUSH);
        if !exempt {
            if !PLAIN {
                slot.synchronize()?;
            }
            if cached && flushes && self.l0.maybe_flush(self.timing.l0_flush_period) {
                self.spin.disturb();
            }
            if !PLAIN && cached && bus.io.events.wants(EventMask::L1) && self.is_stale(bus, address, bytes) {
                bus.io.events.push(Event::StaleLoad(site, address..address + bytes));
            } else if !PLAIN {
                let origin = Origin { client: Client::Core(self.kind), site };
                bus.io.l1.read(&mut bus.io.events, origin, address, bytes as usize)?;
            }
        }
        if cached && let Some(word) = self.l0.word(address) {
            // A stale word lasts only until the next random flush.
            if flushes && !exempt && !PLAIN {
                self.spin.watch(word_address, &[word]);
            }
            let ready = slot.at + self.timing.local_load_latency;
            return Ok(self.loaded(word >> shift(address, bytes), slot.at, ready, false));
        }

        let at = slot.at.max(self.memory.loads[0]);
        let mut granted = at + 1;
        if !exempt {
            let overlaps = |store: OpenStore| store.address >> 4 == address >> 4;
            if !PLAIN && self.memory.open.is_some_and(|store| overlaps(store) || cfg0.contains(Cfg0::NO_STORE_BYPASS)) {
                self.close_store(bus, at);
            }
            granted = bus.io.l1.book(Client::Core(self.kind), Access::Read, at, address & !15, 16);
            if granted != at + 1 {
                self.spin.vary();
            }
        }
        let (mut row, index) = (row_at(&bus.io.l1, address), (address >> 2) as usize % 4);
        if !(PLAIN || exempt) && follows_stores(bus) && !bus.io.queued_stores.is_empty() {
            row = self.row_behind_stores(bus, address, row, at);
            if self.memory.open.is_none() {
                bus.io.queued_stores.land(self.kind);
            }
        }
        if let (CoreKind::Brisc, Some(tensix), false) = (self.kind, &mut bus.tensix, exempt || PLAIN) {
            let origin = Origin { client: Client::Core(self.kind), site };
            if let Some(answer) = tensix.search_tags(&mut bus.io.l1, &mut bus.io.events, origin, address) {
                row = [answer?; 4];
                self.spin.disturb();
            }
        }
        let word = if cached {
            let words = self.as_seen::<PLAIN, _>(exempt, address & !15, row);
            self.l0.fill(address, words);
            words[index]
        } else {
            self.as_seen::<PLAIN, _>(exempt, word_address, [row[index]])[0]
        };
        let ready = granted + (self.timing.l1_load_latency - 1);
        let [_, b, c, d] = self.memory.loads;
        self.memory.loads = [b, c, d, Cycle(ready.0 - 1)];
        Ok(self.loaded(word >> shift(address, bytes), at, ready, bus.io.l1.polled_written()))
    }

    /// A load from L1 with no cache, queue or bank in its way.
    #[inline(never)]
    fn load_l1_instantly(
        &mut self,
        bus: &mut Bus,
        site: Site,
        address: u32,
        bytes: u32,
        at: Cycle,
    ) -> Result<u32, Breach> {
        let (origin, io) = (Origin { client: Client::Core(self.kind), site }, &mut *bus.io);
        let mut word = word_at(&io.l1, address).unwrap_or(0);
        if !self.spin.is_exempt(at) {
            io.l1.read(&mut io.events, origin, address, bytes as usize)?;
            self.spin.watch(address & !3, &[word]);
            if let (CoreKind::Brisc, Some(tensix)) = (self.kind, &mut bus.tensix)
                && let Some(answer) = tensix.search_tags(&mut io.l1, &mut io.events, origin, address)
            {
                word = answer?;
                self.spin.disturb();
            }
        }
        Ok(word >> shift(address, bytes))
    }

    #[inline(never)]
    fn load_register(
        &mut self,
        bus: &mut Bus,
        site: Site,
        address: u32,
        bytes: u32,
        slot: Slot,
    ) -> Result<Loaded, Pause> {
        let region = Region::of(address);
        let ready = slot.at
            + match region {
                Region::PcBuf | Region::Mailbox => self.timing.fifo_load_latency,
                Region::Tensix if address >> 16 == TDMA_PAGE => self.timing.tdma_load_latency,
                Region::Tensix | Region::Push => self.timing.tensix_load_latency,
                Region::OtherLocalRam => self.timing.l1_load_latency,
                _ => self.timing.register_load_latency,
            };
        if let Some(word) = self.spin.is_exempt(slot.at).then(|| self.spin.watched(address & !3)).flatten() {
            return Ok(self.loaded(word >> shift(address, bytes), slot.at, ready, false));
        }
        slot.synchronize()?;
        if let Some(word) = bus.peek(self.kind, address & !3) {
            self.spin.watch(address & !3, &[word]);
            bus.io.events.emit(EventMask::REGISTERS, || Event::Load(site, address, word));
            return Ok(self.loaded(word >> shift(address, bytes), slot.at, ready, false));
        }
        self.spin.disturb();
        let value = bus.load(slot.at, site, address, bytes).map_err(|blocked| {
            if blocked == Blocked::Retry {
                self.look_past_load(bus, address, slot.at);
            }
            stalled(blocked, address)
        })?;
        bus.io.events.emit(EventMask::REGISTERS, || Event::Load(site, address, value));
        Ok(self.loaded(value, slot.at, ready, bus.io.is_disturbed() || region == Region::Tensix))
    }

    #[inline(always)]
    pub(super) fn store(
        &mut self,
        bus: &mut Bus,
        pc: u32,
        address: u32,
        bytes: u32,
        value: u32,
        slot: Slot,
    ) -> Result<Stored, Pause> {
        let address = self.aligned(bus, pc, address, bytes);
        let site = Site { core: self.kind, pc };
        if address < bus.io.l1.size() {
            return self.store_l1(bus, site, address, &value.to_le_bytes()[..bytes as usize], slot);
        }
        if self.store_local(bus, address, bytes, value) {
            return Ok(Stored { next: slot.at + 1, disturbed: false });
        }
        slot.synchronize()?;
        self.spin.disturb();
        if follows_stores(bus) && !bus.io.queued_stores.is_empty() {
            bus.io.queued_stores.follow(self.kind, DEPTH as u8);
        }
        if bytes == 4 && bus.store_word(site, address, value)? {
            return Ok(Stored { next: slot.at + 1, disturbed: bus.io.is_disturbed() });
        }
        self.store_register(bus, site, address, bytes, value, slot.at)
    }

    #[inline(always)]
    fn store_l1(&mut self, bus: &mut Bus, site: Site, address: u32, data: &[u8], slot: Slot) -> Result<Stored, Pause> {
        self.l0.evict(address);
        let mut at = slot.at;
        if !self.spin.is_exempt(at) {
            slot.synchronize()?;
            let old = word_at(&bus.io.l1, address).unwrap_or(0);
            if old.to_le_bytes()[address as usize % 4..].starts_with(data) {
                self.spin.watch(address & !3, &[old]);
            } else {
                self.spin.disturb();
            }
            bus.io.l1.write(&mut bus.io.events, Origin { client: Client::Core(self.kind), site }, address, data)?;
            if !(self.spin.repeats() || self.instant) {
                at = self.queue_store(bus, address, data.len() as u32, at);
                if follows_stores(bus) {
                    self.follow_store(bus, site, (address, old), slot.at, at.max(self.memory.stores[DEPTH - 2]));
                }
            }
        }
        Ok(Stored { next: at + 1, disturbed: bus.io.is_disturbed() })
    }

    #[inline(never)]
    fn store_register(
        &mut self,
        bus: &mut Bus,
        site: Site,
        address: u32,
        bytes: u32,
        value: u32,
        at: Cycle,
    ) -> Result<Stored, Pause> {
        if Region::of(address) == Region::Mailbox && self.take_early_mail(site.pc) {
            return Ok(Stored { next: at + 1, disturbed: false });
        }
        if follows_stores(bus) && !bus.io.queued_stores.is_empty() {
            self.overtake_stores(bus, site, address, at);
        }
        bus.store(at, site, address, bytes, value).map_err(|blocked| stalled(blocked, address))?;
        // Most stores to an NIU fill in a command, which has an event of its own.
        if bus.io.events.wants(EventMask::REGISTERS) && !matches!(Region::of(address), Region::Niu(_)) {
            bus.io.events.push(Event::Store(site, address, value));
        }
        Ok(Stored { next: at + 1, disturbed: bus.io.is_disturbed() })
    }

    /// Puts a store to L1 in the queue, and returns the cycle in which there was room.
    #[inline]
    fn queue_store(&mut self, bus: &mut Bus, address: u32, bytes: u32, at: Cycle) -> Cycle {
        self.spin.vary();
        let mask = ((1 << bytes) - 1) << (address % 16);
        let merge_cycles = self.csrs.cfg0().merge_cycles();
        if let Some(open) = &mut self.memory.open
            && open.address >> 4 == address >> 4
            && open.address.abs_diff(address) <= 4
            && at <= open.at + merge_cycles
        {
            *open = OpenStore { address, bytes: open.bytes | mask, at };
            return at;
        }
        let room = at.max(self.memory.stores[0]);
        self.close_store(bus, at);
        self.memory.open = Some(OpenStore { address, bytes: mask, at: room });
        room
    }

    /// Sends the store at the rear of the queue to L1, in cycle `at` unless its timer ran out before.
    #[inline(always)]
    fn close_store(&mut self, bus: &mut Bus, at: Cycle) {
        if self.memory.open.is_some() {
            self.send_store(bus, at);
        }
    }

    #[inline(never)]
    fn send_store(&mut self, bus: &mut Bus, at: Cycle) {
        let Some(store) = self.memory.open.take() else { return };
        self.spin.vary();
        let timed_out = store.at + self.csrs.cfg0().merge_cycles() + 1;
        if timed_out + self.timing.l1_load_latency < at {
            // It left long ago, and nothing that is still to come can meet it.
            return;
        }
        let access = if store.bytes == u16::MAX { Access::Write } else { Access::ReadModifyWrite };
        let done = bus.io.l1.book(Client::Core(self.kind), access, at.min(timed_out), store.address & !15, 16);
        let [_, b, c] = self.memory.stores;
        self.memory.stores = [b, c, done];
    }

    /// Drains the queues and flushes the L0 cache. Returns the cycle in which that is done.
    fn drain(&mut self, bus: &mut Bus, at: Cycle) -> Cycle {
        self.close_store(bus, at);
        self.l0.flush();
        at.max(self.memory.stores[DEPTH - 2]).max(self.memory.loads[DEPTH - 1])
    }

    /// Returns when the next instruction can start.
    #[inline]
    pub(super) fn fence(&mut self, bus: &mut Bus, slot: Slot) -> Result<Cycle, Pause> {
        if !self.variant.fences {
            return Ok(slot.at + 1);
        }
        if self.memory.open.is_some() {
            slot.synchronize()?;
        }
        let drained = self.drain(bus, slot.at);
        Ok(self.after_serializing(drained))
    }

    #[inline(never)]
    pub(super) fn atomic(
        &mut self,
        bus: &mut Bus,
        pc: u32,
        op: AtomicOp,
        address: u32,
        operand: u32,
        slot: Slot,
    ) -> Result<Loaded, Pause> {
        slot.synchronize()?;
        self.spin.disturb();
        let address = self.aligned(bus, pc, address, 4);
        let Some(old) = word_at(&bus.io.l1, address) else {
            return Err(Breach::rule(format!("an atomic at {address:#x}: atomics work only on L1")).into());
        };
        let at = self.drain(bus, slot.at);
        bus.io.queued_stores.land(self.kind);
        let (client, l1) = (Client::Core(self.kind), &mut bus.io.l1);
        let origin = Origin { client, site: Site { core: self.kind, pc } };
        l1.read(&mut bus.io.events, origin, address, 4)?;
        l1.write(&mut bus.io.events, origin, address, &op.apply(old, operand).to_le_bytes())?;
        let done = l1.book(client, Access::ReadModifyWrite, at, address, 4);
        let ready = (at + self.timing.atomic_latency).max(done + (self.timing.l1_load_latency - 1));
        Ok(self.loaded(old, at, ready, bus.io.is_disturbed()))
    }
}
