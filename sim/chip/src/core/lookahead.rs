//! The instructions behind a load that waits. `BabyRISCV/MemoryOrdering.md`, `BabyRISCV/ManualTTSync.md`
//!
//! A card goes on past such a load until it needs the value or its retire queue is full. Here the core stalls at the
//! load, which differs only where a later access bears on the load itself. Those accesses are found by looking ahead.

use super::Core;
use crate::bus::{Bus, Region};
use ttsim_base::{Event, EventMask, Hang, Site};
use ttsim_isa::rv32::{Format, Instruction, Op, SINK};
use ttsim_traces::Cycle;

/// `CoprocessorDoneCheck` and `MOPExpanderDoneCheck`.
const TTSYNC: [u32; 2] = [0xFFE8_0004, 0xFFE8_0008];

/// A load or store that can start while an earlier load waits.
struct LaterAccess {
    site: Site,
    address: u32,
    /// What it writes, if it is a store.
    stored: Option<u32>,
}

/// The result of an instruction that forms addresses or constants.
fn result(Instruction { op, imm, .. }: Instruction, a: u32, b: u32) -> Option<u32> {
    Some(match op {
        Op::Lui => imm,
        Op::Addi => a.wrapping_add(imm),
        Op::Andi => a & imm,
        Op::Ori => a | imm,
        Op::Xori => a ^ imm,
        Op::Slli => a.wrapping_shl(imm),
        Op::Srli => a.wrapping_shr(imm),
        Op::Add => a.wrapping_add(b),
        Op::Sub => a.wrapping_sub(b),
        Op::And => a & b,
        Op::Or => a | b,
        Op::Xor => a ^ b,
        _ => return None,
    })
}

impl Core {
    /// Acts on what follows the load at `pc`, which has to wait for `address` from cycle `at` on.
    #[cold]
    pub(super) fn look_past_load(&mut self, bus: &mut Bus, address: u32, at: Cycle) {
        if Region::of(address) == Region::Mailbox {
            self.send_later_mail(bus, at);
        } else if self.kind.thread().is_some() && TTSYNC.contains(&address) {
            let collides = |access: &LaterAccess| {
                access.stored.is_none() && matches!(Region::of(access.address), Region::PcBuf | Region::Mailbox)
            };
            if let Some(access) = self.later_accesses(bus).into_iter().find(collides) {
                let what = "a load from a PCBuf, a semaphore or a mailbox starts before a TTSync load has ended";
                bus.io.events.hang(access.site, Hang::LoadBehindTtsync, what);
            }
        }
    }

    /// The two sides of a mailbox are different regions of memory, so stores to one overtake a load from the other.
    fn send_later_mail(&mut self, bus: &mut Bus, at: Cycle) {
        for LaterAccess { site, address, stored } in self.later_accesses(bus) {
            let Some(value) = stored.filter(|_| Region::of(address) == Region::Mailbox) else { return };
            if !self.mailed_early.contains(&site.pc) {
                if bus.store(at, site, address, 4, value).is_err() {
                    return;
                }
                bus.io.events.emit(EventMask::REGISTERS, || Event::Store(site, address, value));
                self.mailed_early.push(site.pc);
            }
        }
    }

    /// Whether the store to a mailbox at `pc` has been made already, while a load before it waited.
    pub(super) fn take_early_mail(&mut self, pc: u32) -> bool {
        self.mailed_early.iter().position(|&early| early == pc).map(|index| self.mailed_early.remove(index)).is_some()
    }

    /// The accesses in the straight code after the load at `pc`, up to the first instruction that cannot start.
    fn later_accesses(&self, bus: &Bus) -> Vec<LaterAccess> {
        let fetch = |pc| bus.io.ram_word(self.kind, pc).map(|word| self.variant.decode(word));
        let Some(load) = fetch(self.pc).filter(|load| load.op.format() == Format::Load) else { return Vec::new() };
        let (mut x, mut accesses) = (self.x, Vec::new());
        // The destinations of the loads, and those of the other instructions that cannot retire before them.
        let (mut awaited, mut written) = (vec![load.rd], Vec::new());
        for pc in (1..self.timing.retire_queue).map(|count| self.pc.wrapping_add(4 * count)) {
            let Some(instruction @ Instruction { op, rd, rs1, rs2, imm }) = fetch(pc) else { break };
            let is_ready = |register: u8| {
                let writers = written.iter().filter(|&&destination| destination == register).count();
                let is_forwarded = written.last() == Some(&register) || writers == 1 && self.variant.forwards_freely;
                !awaited.contains(&register) && (writers == 0 || is_forwarded)
            };
            if !(is_ready(rs1) && is_ready(rs2)) {
                break;
            }
            let (a, b) = (x[usize::from(rs1)], x[usize::from(rs2)]);
            let access =
                |stored| LaterAccess { site: Site { core: self.kind, pc }, address: a.wrapping_add(imm), stored };
            match (op, result(instruction, a, b)) {
                (_, Some(value)) => x[usize::from(rd)] = value,
                (Op::Sw, _) => accesses.push(access(Some(b))),
                _ if op.format() == Format::Load => {
                    accesses.push(access(None));
                    awaited.push(rd);
                }
                _ => break,
            }
            written.push(if op.format() == Format::Load { SINK } else { rd });
        }
        accesses
    }
}
