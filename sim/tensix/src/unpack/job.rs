//! What an instruction does when it reaches the end of an unpacker's pipeline.

use super::fields::FIELDS;
use super::settings::Target;
use super::transfer::{Transfer, UNPACR_PAGE};
use super::variant::Variant;
use super::{datums, rows};
use crate::config::View;
use crate::set_register::RegisterBases;
use crate::src::{SRC_ROWS, Src};
use crate::unit::{Context, Issued};
use borsh::{BorshDeserialize, BorshSerialize};
use ttsim_base::{Breach, Client, Event, EventLog, EventMask, Origin};
use ttsim_isa::Simd;
use ttsim_isa::matrix::{COLUMNS, SrcRow};
use ttsim_isa::tensix::unpack::{UnpacrNop, UnpacrNopWormhole};

#[derive(Clone, Copy, Debug, BorshSerialize, BorshDeserialize)]
pub(super) enum Work {
    Nothing,
    Move(Transfer),
    /// Fills a bank with a datum in Src's layout.
    Fill {
        datum: u32,
        both_banks: bool,
    },
    /// Writes one of the tile's registers.
    SetRegister {
        address: u32,
        value: u32,
    },
}

/// The Src bank that must belong to the unpackers before a job starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub(super) enum AwaitedBank {
    Nothing,
    UnpackerBank,
    /// The bank that the Matrix Unit reads next, which is free only once it has consumed everything.
    FpuBank,
}

/// What becomes of the issuing thread's row pointer.
#[derive(Clone, Copy, Debug, BorshSerialize, BorshDeserialize)]
pub(super) enum RowPointer {
    Advance(u8),
    Set(u8),
}

/// An instruction, with all that it latched.
#[derive(Clone, Copy, Debug, BorshSerialize, BorshDeserialize)]
pub(super) struct Job {
    pub(super) instruction: Issued,
    pub(super) awaited_bank: AwaitedBank,
    pub(super) work: Work,
    /// The format with which the bank then goes to the Matrix Unit, if it does.
    pub(super) hand_over: Option<u8>,
    pub(super) row_pointer: RowPointer,
}

impl Job {
    /// A job that only occupies the unpacker.
    pub(super) fn idle(instruction: Issued) -> Self {
        Self {
            instruction,
            awaited_bank: AwaitedBank::Nothing,
            work: Work::Nothing,
            hand_over: None,
            row_pointer: RowPointer::Advance(0),
        }
    }

    /// A job that tells a stream of the NoC overlay that a message has been consumed.
    fn free_message(instruction: Issued, view: View, stream: u32) -> Self {
        let address = Variant::of(view.arch).data_clear_register(stream);
        Self { work: Work::SetRegister { address, value: 1 }, ..Self::idle(instruction) }
    }

    /// Wormhole's `UNPACR_NOP`. `sum` is the unpacker's `SetRegAcc`.
    pub(super) fn of_wormhole_nop(
        instruction: Issued,
        nop: UnpacrNopWormhole,
        (bases, sum): (RegisterBases, &mut u32),
        view: View,
        events: &mut EventLog,
    ) -> Self {
        let (fields, idle, site) = (&FIELDS[nop.which_unpacker], Self::idle(instruction), instruction.site);
        let handing_over = || Self {
            hand_over: Some(view.get(fields.out_data_format) as u8),
            row_pointer: RowPointer::Set(16 * view.own(fields.src_set_base) as u8),
            ..idle
        };
        match nop.mode {
            3 if nop.value != 0 => Self::free_message(instruction, view, nop.stream_id),
            0 | 3 => Self::free_message(instruction, view, view.own(fields.clear_stream_id)),
            1 | 5 => {
                let [both_banks, wait_like_unpacr, hands_over] = nop.clear_options();
                let datum = if nop.mode == 5 && nop.which_unpacker == 0 { MINUS_INFINITY } else { 0 };
                Self {
                    awaited_bank: if wait_like_unpacr { AwaitedBank::UnpackerBank } else { AwaitedBank::FpuBank },
                    work: Work::Fill { datum, both_banks },
                    ..if hands_over { handing_over() } else { idle }
                }
            }
            4 if nop.accumulate && nop.value == 0 => {
                *sum = 0;
                idle
            }
            4 => {
                events.unmodelled(
                    site,
                    "ttsim assumes that UNPACR_NOP's register bases have the same layout as the packers'",
                );
                if nop.accumulate {
                    *sum = (*sum + nop.value) & 0x1_FFFF;
                }
                let address = bases.address(nop.addr_sel, nop.stream_id);
                let work = Work::SetRegister { address, value: if nop.accumulate { *sum } else { nop.value } };
                if RegisterBases::reaches(address, site, "UNPACR_NOP_SETREG.md", events) {
                    Self { work, ..idle }
                } else {
                    idle
                }
            }
            6 => {
                events.undefined(site, "UNPACR_NOP.md", "UNPACR_NOP has a reserved mode; ttsim does nothing");
                idle
            }
            7 => handing_over(),
            _ => idle,
        }
    }

    /// Blackhole's `UNPACR_NOP.md`. The modes that it only names follow Wormhole's pages and `assembly.yaml`.
    pub(super) fn of_nop(
        instruction: Issued,
        nop: UnpacrNop,
        view: View,
        events: &mut EventLog,
    ) -> Result<Self, Breach> {
        let fields = &FIELDS[nop.which_unpacker];
        let idle = Self::idle(instruction);
        let free = |stream| Ok(Self::free_message(instruction, view, stream));
        let format = view.get(fields.out_data_format) as u8;
        let datum = match (nop.mode, nop.clear_value, nop.clr_to1_fmt_ctrl) {
            (2, ..) => return Ok(idle),
            (3, 1 | 3, _) => {
                return Err(Breach::not_modelled("UNPACR_NOP's register write, whose base address is undocumented,"));
            }
            (3, ..) if nop.msg_clr_cnt != 0 => return free(nop.stream_id),
            (0 | 3, ..) => return free(view.own(fields.clear_stream_id)),
            (_, 0, _) => 0,
            (_, 1, _) => MINUS_INFINITY,
            // This only hands the bank over. Cards then restart the row pointer, which they keep after a clear.
            (_, 2, 3) => {
                let row_pointer = RowPointer::Set(16 * view.own(fields.src_set_base) as u8);
                return Ok(Self { hand_over: Some(format), row_pointer, ..idle });
            }
            (_, 2, format) => ONES[usize::from(format)],
            _ => {
                events.unmodelled(
                    instruction.site,
                    "UNPACR_NOP clears to NOP_REG_CLR_VAL; ttsim assumes that the value is in Src's layout",
                );
                view.get(fields.clear_value)
            }
        };
        Ok(Self {
            awaited_bank: if nop.wait_like_unpacr { AwaitedBank::UnpackerBank } else { AwaitedBank::FpuBank },
            work: Work::Fill { datum, both_banks: nop.both_banks },
            hand_over: nop.set_dvalid.then_some(format),
            ..idle
        })
    }

    #[inline]
    pub(super) fn may_start(&self, src: &Src) -> bool {
        match self.awaited_bank {
            AwaitedBank::Nothing => true,
            AwaitedBank::UnpackerBank => src.unpacker_may_write(),
            AwaitedBank::FpuBank => !src.fpu_may_read(),
        }
    }

    /// Whether it reads L1 at x2 or faster.
    #[inline]
    pub(super) fn needs_shared_ports(&self) -> bool {
        matches!(&self.work, Work::Move(transfer) if transfer.route.speed > 0)
    }

    /// Tells where its settings and its datums come from. Datums that are compressed or in strides count as none.
    #[inline(never)]
    fn emit_source(&self, unpacker: usize, Context { shared, events, .. }: &mut Context) {
        let transfer = match &self.work {
            Work::Move(transfer) => transfer,
            Work::Fill { .. } => return shared.src[unpacker].add_source(0..0),
            _ => return,
        };
        if shared.config.take_stored(FIELDS[unpacker].in_data_format) {
            events.push(Event::Configured(Client::Unpacker(unpacker as u8)));
        }
        let is_plain = !transfer.all_zero && transfer.expansion.is_none() && transfer.route.row_stride.is_none();
        let (start, bits) = ((transfer.input / 8) as u32, transfer.count * transfer.route.conversion.input_bits());
        let bytes = if is_plain { start..start.saturating_add(bits / 8) } else { 0..0 };
        if let Target::Dst(_) = transfer.route.target {
            shared.dst.is_untouched = false;
            events.push(Event::Operand(self.instruction.site, bytes));
        } else {
            shared.src[unpacker].add_source(bytes);
        }
    }

    /// Applies the job's effects.
    #[inline]
    pub(super) fn land(&self, unpacker: usize, context: &mut Context) -> Result<(), Breach> {
        let Issued { thread, site, .. } = self.instruction;
        if context.events.wants(EventMask::OPERANDS) {
            self.emit_source(unpacker, context);
        }
        let shared = &mut *context.shared;
        let set_row = shared.src[unpacker].unpacker_row[thread];
        match &self.work {
            Work::Nothing => {}
            Work::Move(transfer) => {
                let format = transfer.route.input;
                context
                    .events
                    .emit(EventMask::L1, || Event::Format(Client::Unpacker(unpacker as u8), format.code() as u8));
                if transfer.overruns(set_row.into()) {
                    context.events.undefined(
                        site,
                        UNPACR_PAGE,
                        "UNPACR writes past the last row of Src that it is allowed to write",
                    );
                }
                let source =
                    (&*context.l1, &mut *context.events, Origin { client: Client::Unpacker(unpacker as u8), site });
                let out_of_range = if context.simd != Simd::Off && rows::is_whole_rows(transfer, set_row.into()) {
                    rows::move_rows(context.simd, transfer, set_row.into(), source, shared)?
                } else {
                    datums::move_datums(transfer, set_row.into(), source, shared)?
                };
                if out_of_range {
                    context.events.undefined(
                        site,
                        UNPACR_PAGE,
                        "UNPACR reads a block-float datum whose exponent does not fit in FP16",
                    );
                }
                if transfer.broadcasts_row {
                    let (bank, first) =
                        (shared.src[unpacker].unpacker_rows(), transfer.row_of(transfer.output, set_row.into()));
                    (first..first + BROADCAST_ROWS).for_each(|row| bank[row % SRC_ROWS] = bank[first % SRC_ROWS]);
                }
            }
            &Work::Fill { datum, both_banks } => {
                let (src, row) = (&mut shared.src[unpacker], SrcRow::from_bits(&[datum; COLUMNS]));
                if both_banks { src.fill_both_banks(row) } else { src.unpacker_rows().fill(row) }
            }
            &Work::SetRegister { address, value } => shared.register_writes.push((site, address, value)),
        }
        let src = &mut shared.src[unpacker];
        if let Some(format) = self.hand_over {
            src.set_unpacker_format(format);
            src.hand_to_fpu();
        }
        src.unpacker_row[thread] = match self.row_pointer {
            RowPointer::Advance(rows) => set_row.wrapping_add(rows) % SRC_ROWS as u8,
            RowPointer::Set(row) => row,
        };
        Ok(())
    }
}

/// The rows of SrcB that a broadcast fills.
const BROADCAST_ROWS: usize = 8;
/// All 19 bits of a Src datum.
const MINUS_INFINITY: u32 = 0x7_FFFF;
/// One in Src's layout: as FP16, as BF16 and as an integer.
const ONES: [u32; 3] = [15, 127, 1 << 8 | 16];
