//! The Scalar Unit's loads, stores and atomics.

use super::request::{Action, Request};
use super::{BlockingInstruction, ScalarUnit, moves};
use crate::gprs::{Gprs, half, set_half};
use crate::set_register::{FIRST_REGISTER, WINDOW};
use crate::unit::{Context, Issued, Refusal, Stall};
use ttsim_base::{Access, Breach, Client, EventLog, L1, Origin, ROW_BYTES};
use ttsim_isa::tensix::control::{AtCas, AtIncGetPtr, LoadInd, ScalarInstruction, StoreInd};
use ttsim_traces::Cycle;

/// Bytes by an instruction's size field.
const SIZES: [u32; 4] = [16, 4, 2, 1];
/// Those of `STOREIND` on Blackhole, as measured on a card. The manual has only Wormhole's.
const BLACKHOLE_STORE_SIZES: [u32; 4] = [16, 2, 4, 1];
const OFFSET_INCREMENTS: [u16; 4] = [0, 2, 4, 16];

fn origin(instruction: Issued) -> Origin {
    Origin { client: Client::Scalar, site: instruction.site }
}

/// The address `offset` bytes past the row that a GPR numbers.
fn l1_address(row: u32, offset: u32, l1: &L1) -> Result<u32, Breach> {
    match row.wrapping_mul(ROW_BYTES).wrapping_add(offset) {
        address if address < l1.size() => Ok(address),
        address => Err(Breach::rule(format!("the Scalar Unit accesses {address:#x}, which is outside L1"))),
    }
}

fn register_address(offset: u32) -> Result<u32, Breach> {
    match WINDOW + (offset & 0xF_FFFC) {
        address @ FIRST_REGISTER.. => Ok(address),
        address => Err(Breach::rule(format!(
            "the Scalar Unit accesses {address:#x}, below the first register that it can reach, {FIRST_REGISTER:#x}"
        ))),
    }
}

/// Reads an offset, and steps it.
fn take_offset(gprs: &mut Gprs, half_reg: usize, increment: usize) -> u32 {
    let offset = half(gprs, half_reg);
    set_half(gprs, half_reg, offset.wrapping_add(OFFSET_INCREMENTS[increment]));
    offset.into()
}

/// The bytes of the aligned group of four GPRs that holds `gpr`.
fn group(gprs: &Gprs, gpr: usize) -> [u8; 16] {
    std::array::from_fn(|byte| gprs[(gpr & !3) + byte / 4].to_le_bytes()[byte % 4])
}

fn read_word(l1: &mut L1, events: &mut EventLog, origin: Origin, address: u32) -> Result<u32, Breach> {
    l1.read(events, origin, address, 4).map(|bytes| u32::from_le_bytes([bytes[0], bytes[1], bytes[2], bytes[3]]))
}

/// Adds within the bits of `mask`, and returns the old word.
fn increment(
    l1: &mut L1,
    events: &mut EventLog,
    origin: Origin,
    address: u32,
    amount: u32,
    mask: u32,
) -> Result<u32, Breach> {
    let old = read_word(l1, events, origin, address)?;
    l1.write(events, origin, address, &(old.wrapping_add(amount) & mask | old & !mask).to_le_bytes()).map(|()| old)
}

impl ScalarUnit {
    /// Starts a load, store or atomic, and returns the cycle in which the unit is free again.
    pub(super) fn issue_access(
        &mut self,
        decoded: ScalarInstruction,
        instruction: Issued,
        context: &mut Context,
    ) -> Result<Cycle, Refusal> {
        use ScalarInstruction as I;
        let (now, sent) = (context.now, context.now + self.timing.request_cycles);
        if let Some(oldest) = self.requests.front()
            && self.requests.len() >= self.timing.requests_in_flight as usize
        {
            return Err(Refusal::Until(oldest.at));
        }
        let is_atomic = matches!(decoded, I::AtIncGet(_) | I::AtSwap(_));
        if is_atomic {
            if now < self.atomic_free {
                return Err(Refusal::Until(self.atomic_free));
            }
            self.atomic_free = now + self.timing.atomic_interval_cycles;
        }
        let gprs = &mut self.gprs[instruction.thread];
        let (address, action) = match decoded {
            I::LoadInd(load) => {
                let LoadInd { addr_reg, result_reg, offset_increment, offset_half_reg, size } = load;
                let address =
                    l1_address(gprs[addr_reg], take_offset(gprs, offset_half_reg, offset_increment), context.l1)?;
                let gpr = if size == 0 { result_reg & !3 } else { result_reg };
                (address & !(SIZES[size] - 1), Action::Load { bytes: SIZES[size], gpr })
            }
            I::StoreInd(store) => match store_indirect(store, instruction, gprs, context)? {
                Some(request) => request,
                None => return Ok(sent),
            },
            I::LoadReg(load) => (register_address(load.addr_lo << 2)?, Action::LoadRegister { gpr: load.result_reg }),
            I::StoreReg(store) => {
                (register_address(store.addr_lo << 2)?, Action::StoreRegister { value: gprs[store.data_reg] })
            }
            I::AtIncGet(add) => {
                let (gpr, mask) = (add.in_out_reg, u32::MAX >> (31 - add.int_width));
                let address = l1_address(gprs[add.addr_reg], 4 * add.ofs, context.l1)?;
                (address, Action::Increment { amount: gprs[gpr], mask, gpr })
            }
            I::AtSwap(swap) => {
                let group = group(gprs, swap.data_reg);
                let kept = |byte: usize| !swap.single_data_reg || byte / 4 == swap.data_reg % 4;
                let row = std::array::from_fn(|byte| if kept(byte) { group[byte] } else { 0 });
                let byte_mask = (0..16).fold(0, |mask, byte| mask | u16::from(swap.mask >> (byte / 2) & 1) << byte);
                (l1_address(gprs[swap.addr_reg], 0, context.l1)?, Action::Store { row, byte_mask })
            }
            I::AtCas(_) | I::AtIncGetPtr(_) => {
                self.start_attempt(instruction, context)?;
                return Ok(Cycle::NEVER);
            }
            _ => unreachable!("the others do not access memory"),
        };
        let (access, answers) = match action {
            Action::Load { .. } => (Some(Access::Read), true),
            Action::Store { byte_mask: u16::MAX, .. } if !is_atomic => (Some(Access::Write), false),
            Action::Store { .. } => (Some(Access::ReadModifyWrite), false),
            Action::Increment { .. } => (Some(Access::ReadModifyWrite), true),
            Action::LoadRegister { .. } => (None, true),
            Action::StoreRegister { .. } => (None, false),
        };
        let accessed = match access {
            _ if context.instant => now + 1,
            Some(access) => context.l1.book(Client::Scalar, access, sent, address, 1),
            None => sent + self.timing.register_cycles,
        };
        let at = accessed + if answers && !context.instant { self.timing.response_cycles } else { 0 };
        let at = self.requests.back().map_or(at, |earlier| at.max(earlier.at));
        self.answered[instruction.thread] = at;
        self.requests.push_back(Request { at, instruction, address, action });
        Ok(sent)
    }

    /// The next request that is due.
    #[inline]
    pub(crate) fn take_due(&mut self, now: Cycle) -> Option<Request> {
        self.requests.front().filter(|request| request.at <= now)?;
        self.requests.pop_front()
    }

    /// Lands a request to L1. Those to registers are the caller's.
    pub(crate) fn land_in_l1(&mut self, request: Request, l1: &mut L1, events: &mut EventLog) -> Result<(), Breach> {
        let Request { instruction, address, .. } = request;
        let (origin, gprs) = (origin(instruction), &mut self.gprs[instruction.thread]);
        match request.action {
            Action::Load { bytes, gpr } => {
                for (gpr, loaded) in
                    gprs[gpr..].iter_mut().zip(l1.read(events, origin, address, bytes as usize)?.chunks(4))
                {
                    let mut word = gpr.to_le_bytes();
                    word[..loaded.len()].copy_from_slice(loaded);
                    *gpr = u32::from_le_bytes(word);
                }
            }
            Action::Store { row, byte_mask } if byte_mask != 0 => {
                let span = byte_mask.trailing_zeros() as usize..16 - byte_mask.leading_zeros() as usize;
                let stored = l1.modify(events, origin, address + span.start as u32, span.len())?;
                for (stored, byte) in stored.iter_mut().zip(span).filter(|(_, byte)| byte_mask >> byte & 1 != 0) {
                    *stored = row[byte];
                }
            }
            Action::Increment { amount, mask, gpr } => {
                gprs[gpr] = increment(l1, events, origin, address, amount, mask)?
            }
            _ => {}
        }
        Ok(())
    }

    /// The row that an `ATCAS` or `ATINCGETPTR` polls.
    pub(crate) fn polled_row(&self, instruction: Issued) -> u32 {
        self.gprs[instruction.thread][AtCas::decode(instruction.word).addr_reg].wrapping_mul(ROW_BYTES)
    }

    fn start_attempt(&mut self, instruction: Issued, context: &mut Context) -> Result<(), Breach> {
        let address = l1_address(0, self.polled_row(instruction), context.l1)?;
        let sent = context.now + self.timing.request_cycles;
        let accessed = context.l1.book(Client::Scalar, Access::ReadModifyWrite, sent, address, 1);
        let earliest = (accessed + self.timing.response_cycles).max(context.now + self.timing.attempt_cycles);
        self.atomic = Some(BlockingInstruction { instruction, earliest });
        Ok(())
    }

    /// Ends the attempt of an `ATCAS` or `ATINCGETPTR` if it is due, and starts another if it failed.
    pub(crate) fn finish_attempt(&mut self, context: &mut Context) -> Result<(), Breach> {
        let Some(BlockingInstruction { instruction, .. }) =
            self.atomic.take_if(|atomic| atomic.earliest <= context.now)
        else {
            return Ok(());
        };
        if self.attempt(instruction, context.l1, context.events).map_err(|breach| breach.at(instruction.site))? {
            self.occupy(instruction.thread, context.now);
            return Ok(());
        }
        self.start_attempt(instruction, context)
    }

    fn attempt(&mut self, instruction: Issued, l1: &mut L1, events: &mut EventLog) -> Result<bool, Breach> {
        let (origin, row) = (origin(instruction), l1_address(0, self.polled_row(instruction), l1)?);
        if let Some(ScalarInstruction::AtCas(AtCas { ofs, cmp_val, set_val, .. })) =
            ScalarInstruction::decode(instruction.word)
        {
            let equal = read_word(l1, events, origin, row + 4 * ofs)? == cmp_val;
            return if equal {
                l1.write(events, origin, row + 4 * ofs, &set_val.to_le_bytes()).map(|()| true)
            } else {
                Ok(false)
            };
        }
        let AtIncGetPtr { result_reg, ofs, int_width, incr_log2, no_incr, .. } = AtIncGetPtr::decode(instruction.word);
        let size = read_word(l1, events, origin, row + 4)?.wrapping_sub(read_word(l1, events, origin, row)?);
        let capacity = 1 << (int_width.wrapping_sub(1) % 16);
        let possible = if ofs % 2 == 1 { size == 0 || size % capacity != 0 } else { size != 0 };
        if possible {
            let (amount, mask) = (u32::from(!no_incr) << incr_log2, (1 << int_width) - 1);
            self.gprs[instruction.thread][result_reg] =
                increment(l1, events, origin, row + 4 * ofs as u32, amount, mask)?;
        }
        Ok(possible)
    }
}

/// Returns the request that a `STOREIND` makes; a write to Src needs none.
fn store_indirect(
    store: StoreInd,
    instruction: Issued,
    gprs: &mut Gprs,
    context: &mut Context,
) -> Result<Option<(u32, Action)>, Refusal> {
    let StoreInd { addr_reg, data_reg, offset_increment, offset_half_reg, size, to_l1 } = store;
    let src = (!to_l1 && size < 2).then_some(size);
    if let Some(src) = src.filter(|&src| !context.shared.src[src].unpacker_may_write()) {
        return Err(Refusal::Waits(Stall::SrcNotFree(src as u8)));
    }
    let (base, value, words) = (gprs[addr_reg], gprs[data_reg], [0, 1].map(|word| gprs[(data_reg & !3) + word]));
    let offset = take_offset(gprs, offset_half_reg, offset_increment);
    if let Some(src) = src {
        moves::store_to_src(src, base.wrapping_add(offset >> 4) & 0xF_FFFF, words, instruction, context);
        return Ok(None);
    }
    if !to_l1 {
        return Ok(Some((register_address(base.wrapping_add(offset >> 4))?, Action::StoreRegister { value })));
    }
    let sizes = context.arch().pick(BLACKHOLE_STORE_SIZES, SIZES);
    let (bytes, address) = (sizes[size], l1_address(base, offset, context.l1)?);
    let first = (address % ROW_BYTES) & !(bytes - 1);
    let row = if size == 0 { group(gprs, data_reg) } else { (u128::from(gprs[data_reg]) << (8 * first)).to_le_bytes() };
    let byte_mask = u16::MAX >> (ROW_BYTES - bytes) << first;
    Ok(Some((address & !(ROW_BYTES - 1), Action::Store { row, byte_mask })))
}
