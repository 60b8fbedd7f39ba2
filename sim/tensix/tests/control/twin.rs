//! Random programs give the same cycles and bytes whether or not the coprocessor is stepped in every cycle.

use crate::*;
use rand::{Rng, SeedableRng, rngs::SmallRng, seq::IndexedRandom};
use ttsim_base::Breach;
use ttsim_isa::tensix::control::*;
use ttsim_isa::tensix::{Row, Unit, rows};
use ttsim_tensix::{Blocked, Coprocessor, TensixCounters};
use ttsim_traces::Cycle;

const CYCLES: u64 = 3000;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Access {
    Push(usize, u32),
    Load(u32),
    Store(u32, u32),
    SoftReset(u32),
    SetStreamPhase(u32),
}

/// Draws accesses. Tame ones mostly run on; wild ones have random operands and configuration.
struct Programmer {
    arch: Arch,
    random: SmallRng,
    rows: Vec<&'static Row>,
    wild: bool,
}

impl Programmer {
    /// A word with few bits set.
    fn sparse(&mut self) -> u32 {
        self.random.random::<u32>() & self.random.random::<u32>() & self.random.random::<u32>()
    }

    fn instruction(&mut self, thread: usize) -> u32 {
        let (row, bits) = (*self.rows.choose(&mut self.random).unwrap(), self.random.random::<u32>());
        let block_mask = (bits >> 23) as u16;
        if self.wild && row.unit != Unit::Sync && self.random.random() {
            return u32::from(row.opcode) << 24 | if bits % 2 == 0 { self.sparse() } else { self.random.random() } >> 8;
        }
        // Thread 2 never waits, and soon supplies whatever the others wait for.
        if thread == 2 {
            let supplies = [
                SetDValid::decode(bits).encode(),
                0x3700_0000 | bits & 0xC0_0000,
                SemInit { semaphores: 1, new_value: bits as u8 % 3, new_max: 2 }.encode(),
                0x4100_0000 | bits & 1,
            ];
            return *supplies.choose(&mut self.random).unwrap();
        }
        match (self.random.random_range(0..20), row.opcode) {
            (0..2, _) => StallWait { condition_mask: self.sparse() as u16, block_mask }.encode_on(self.arch),
            (2, _) => {
                SemWait { while_zero: bits & 1 != 0, while_max: bits & 2 != 0, semaphores: 1, block_mask }.encode()
            }
            (3, _) => SemInit { semaphores: 1, new_value: bits as u8 % 3, new_max: 2 }.encode(),
            // UNPACR and UNPACR_NOP that hand over a bank, and SETRWC that gives them back.
            (4, _) => 0x4200_0040 | bits & 0x80_0000,
            (5, _) => self.arch.pick(0x4300_0101, 0x4300_0007) | bits & 0x80_0000,
            (6 | 7, _) => 0x3700_0000 | bits & 0xC0_0000,
            (8, _) => 0x4100_0000 | bits & 1,
            (9, _) => AtRelM { index: 0 }.encode(),
            (_, AtGetM::OPCODE | AtRelM::OPCODE) => u32::from(row.opcode) << 24,
            (_, LoadReg::OPCODE | StoreReg::OPCODE) => u32::from(row.opcode) << 24 | (0x4_0000 / 4 + 29),
            (_, StreamWait::OPCODE) => {
                StreamWait { target_value_lo: bits % 3, block_mask, ..Default::default() }.encode()
            }
            (_, StoreInd::OPCODE) => u32::from(row.opcode) << 24 | bits & 0xA0_0000,
            (_, AtIncGetPtr::OPCODE) => AtIncGetPtr { ofs: 1, no_incr: true, ..Default::default() }.encode(),
            (_, opcode) if matches!(row.unit, Unit::Sfpu | Unit::Misc) => u32::from(opcode) << 24 | self.sparse() >> 8,
            (_, opcode) => u32::from(opcode) << 24 | if row.unit == Unit::Fpu { 0x8_0000 } else { 0 },
        }
    }

    fn access(&mut self, core: CoreKind) -> Access {
        let (bits, thread) = (self.random.random::<u32>(), core.thread());
        match (self.random.random_range(0..40), thread) {
            (0..2, None) => Access::SoftReset(if bits % 4 == 0 { self.sparse() & self.sparse() & bits } else { 0 }),
            (2..8, None) => Access::SetStreamPhase(bits % 3),
            (8..16, None) => Access::Store(TDMA + 0x10, 0xC000_0040 | bits & 0x1FFF_FF00),
            (_, None) => Access::Push(bits as usize % 3, self.instruction(bits as usize % 3)),
            (0, _) => Access::Load(COPROCESSOR_DONE),
            (1, _) => Access::Load(MOP_EXPANDER_DONE),
            (2, _) => Access::Load(GPRS + bits % 64 * 4),
            (3..6, _) => Access::Store(SEMAPHORES, bits),
            (6, Some(thread)) => Access::Store(MOP_CONFIG + 8 + bits % 7 * 4, self.instruction(thread)),
            (7, Some(thread)) => {
                Access::Push(thread, Mop { mask_lo: bits & 0xC03, count1: 0, template: (bits >> 31) as u8 }.encode())
            }
            // A recording that takes in another REPLAY stops the run when it plays, so few are made.
            (8, Some(thread)) => {
                Access::Push(thread, Replay { count: 2, load: bits >> 28 == 0, ..Replay::decode(bits) }.encode())
            }
            (9, Some(thread)) => Access::Push(thread, SetC16 { new_value: bits as u16, cfg_index: 56 }.encode()),
            (10..14, _) if self.wild => {
                let base =
                    *[TDMA, MOP_CONFIG, 0xFFBD_8000, GPRS, CONFIG, CONFIG, CONFIG].choose(&mut self.random).unwrap();
                let address = base + (self.sparse() & 0xFFC);
                if bits % 4 == 0 { Access::Load(address) } else { Access::Store(address, self.random.random()) }
            }
            (_, Some(thread)) => Access::Push(thread, self.instruction(thread)),
        }
    }
}

fn perform(rig: &mut Rig, site: Site, access: Access) -> Result<u32, Blocked> {
    let (now, coprocessor, events) = (rig.now, &mut rig.coprocessor, &mut rig.tile.events);
    match access {
        Access::Push(thread, word) => coprocessor.push(now, site, thread, word)?,
        Access::Load(address) => return coprocessor.load(now, site, address, 4, events),
        Access::Store(address, value) => coprocessor.store(now, site, address, 4, value, events)?,
        Access::SoftReset(bits) => coprocessor.soft_reset(now, bits),
        Access::SetStreamPhase(phase) => {
            rig.tile.registers.insert(0xFFB4_0000 + 4 * 29, phase);
            coprocessor.streams_changed(now);
        }
    }
    Ok(0)
}

/// Fills the expanders with `NOP`, and sets BF16 tiles without compression.
fn prepare(rig: &mut Rig) {
    for thread in 0..3 {
        (2..9).for_each(|index| rig.store(thread, MOP_CONFIG + 4 * index, NOP).unwrap());
        let record = Replay { load: true, exec: false, count: 32, index: 0 }.encode();
        rig.run(thread, [record].into_iter().chain([NOP; 32])).unwrap();
    }
    let tile_descriptor = 16 << 16 | 1 << 4 | 5;
    let words = rig.coprocessor.arch().pick([64, 112, 72, 120, 70, 69], [52, 100, 60, 108, 58, 57]);
    for (word, value) in words.into_iter().zip([tile_descriptor, tile_descriptor, 5, 5, 0x551, 0x400]) {
        rig.store(0, CONFIG + 4 * word, value).unwrap();
    }
}

#[derive(Debug, Default, PartialEq)]
struct History {
    /// The cycle, core and result of each access.
    accesses: Vec<(Cycle, CoreKind, Access, Result<u32, Blocked>)>,
    /// The cycles in which the counters or what parked cores can see changed.
    changes: Vec<(Cycle, TensixCounters, u64)>,
    breach: Option<(Cycle, Breach)>,
    l1: Vec<u8>,
}

fn run(seed: u64, plain: bool) -> History {
    let (arch, wild) = (Arch::ALL[usize::from(seed >= 120)], seed.is_multiple_of(3));
    let usable = |row: &&Row| row.missing.is_none() && row.unit != Unit::Frontend;
    let mut programmer =
        Programmer { arch, random: SmallRng::seed_from_u64(seed), rows: rows(arch).filter(usable).collect(), wild };
    let simd = if plain { Simd::Off } else { Simd::Auto };
    let mut rig = Rig::new(arch, Options { simd, instant: false }).unwrap();
    prepare(&mut rig);
    let mut history = History::default();
    // Each core's next access, when it starts, and whether it has been refused.
    let mut cores = [(Access::Load(GPRS), rig.now, false); 4];
    for now in (rig.now.0 + 1..CYCLES).map(Cycle) {
        rig.now = now;
        let steps = plain || rig.coprocessor.next_event() <= now;
        if steps {
            if let Err(breach) = rig.coprocessor.step(now, &mut rig.tile) {
                history.breach = Some((now, breach));
                break;
            }
            assert!(rig.coprocessor.next_event() > now);
        }
        for ((access, start, refused), core) in cores.iter_mut().zip(CoreKind::ALL) {
            // A core that has stalled for long gives up, so that it can go on to end a deadlock.
            let gives_up = now > *start + 60;
            if !gives_up {
                if now < *start || *refused && !steps {
                    continue;
                }
                let result = perform(&mut rig, Site { core, pc: now.0 as u32 }, *access);
                *refused = result == Err(Blocked::Retry);
                if *refused {
                    continue;
                }
                history.accesses.push((now, core, *access, result));
            }
            let pause = if programmer.random.random_ratio(1, 6) { programmer.random.random_range(1..40) } else { 1 };
            (*access, *start, *refused) = (programmer.access(core), now + pause, false);
        }
        let (counters, version) = (rig.coprocessor.counters(), rig.coprocessor.observable_version());
        if history.changes.last().is_none_or(|last| (last.1, last.2) != (counters, version)) {
            history.changes.push((now, counters, version));
        }
        if !plain && now.0 == CYCLES / 2 {
            rig.coprocessor = borsh::from_slice::<Coprocessor>(&borsh::to_vec(&rig.coprocessor).unwrap()).unwrap();
        }
    }
    history.l1 = rig.tile.l1.peek()[..0x8000].to_vec();
    history
}

#[test]
fn stepping_in_every_cycle_and_resuming_from_a_checkpoint_change_nothing() {
    let mut instructions = 0;
    for seed in 0..200 {
        let (fast, plain) = (run(seed, false), run(seed, true));
        let access = fast.accesses.iter().zip(&plain.accesses).find(|(fast, plain)| fast != plain);
        let change = fast.changes.iter().zip(&plain.changes).find(|(fast, plain)| fast != plain);
        assert!(fast == plain, "seed {seed} first differs in {access:x?} and {change:x?}");
        instructions += fast.changes.last().map_or(0, |(_, counters, _)| counters.instructions);
    }
    assert!(instructions > 40_000, "the programs stop too soon to show much: {instructions} instructions");
}
