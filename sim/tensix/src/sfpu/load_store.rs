//! The load and store sub-units. `SFPLOAD.md`, `SFPLOADI.md`, `SFPSTORE.md`

use super::format::Format;
use super::lane_config::Switch;
use super::lanes::{ALL_LANES, COLUMNS, Mask, ROWS, all_if, has, lanewise, merge};
use super::lreg::GENERAL;
use super::operation::{Operation, Window};
use super::{Context, Datapath, fields};
use crate::dst::{DST_ROWS, Dst, Row16};
use crate::rwc::DEST_TARGET_MATH_OFFSET;
use bytemuck::cast;
use ttsim_base::{Event, EventMask, NonFinite};
use ttsim_isa::matrix::{LOW_HALVES, dst_decode_fp16, dst_decode_fp32, dst_encode_fp16, dst_encode_fp32};
use ttsim_isa::tensix::sfpu::{SfpLoad, SfpLoadI, SfpStore};
use ttsim_isa::vector::{EXPONENT, LANES, SIGN, Vector, exponent, flush_denormal, negate_if_negative};
use ttsim_traces::Cycle;

const ALL_ROWS: u8 = (1 << ROWS) - 1;
const LOW_HALF: u32 = 0xFFFF;
/// The difference between the exponent biases of FP32 and FP16.
const REBIAS: u32 = 112;

impl Window {
    /// Works out where a load or a store goes, and steps the thread's counters.
    #[inline(always)]
    pub(super) fn latch(operation: &Operation, context: &mut Context) -> Self {
        let SfpLoad { mod0, addr_mod, imm10, .. } = SfpLoad::decode_on(context.arch(), operation.issued.word);
        let thread = operation.issued.thread;
        let (config, rwc) = (context.shared.config.view(thread), &mut context.shared.rwcs[thread]);
        let (format, pointer) = (Format::new(mod0, config), u32::from(rwc.sp));
        let (base, stack_base) = (rwc.dst_base(config) as u32, config.get(fields::DEST_SP_BASE));
        let offset = if format == Format::Int32All {
            let step = config.own(fields::SFPU_STACK_INCR);
            let popped = if pointer == 0 { 0 } else { pointer.wrapping_sub(step) % DST_ROWS as u32 };
            let (top, next) =
                if operation.opcode() == SfpStore::OPCODE { (pointer, pointer + step) } else { (popped, popped) };
            rwc.sp = (next % DST_ROWS as u32) as u16;
            let target = config.own(DEST_TARGET_MATH_OFFSET);
            target + top + stack_base + (base - target) % 4
        } else {
            base + (pointer + stack_base) % 4
        };
        rwc.apply_partial_addr_mod(config, addr_mod.into());
        Self { address: (imm10 + offset) as u16 % DST_ROWS as u16, format, map: context.shared.dst.map(config) }
    }

    #[inline(always)]
    fn first_row(self) -> usize {
        usize::from(self.address) / ROWS * ROWS
    }

    /// Where its first row is stored, and that row's valid bit. No mapping parts the four rows.
    #[inline(always)]
    fn place(self, wide: bool) -> (usize, usize) {
        self.map.locate(wide, self.first_row())
    }

    /// Marks the rows valid ahead of a store, as a macro does.
    #[inline(always)]
    pub(super) fn claim(self, dst: &mut Dst) {
        dst.set_valid_from(self.place(self.format.stores_32_bits()).1, ALL_ROWS, true);
    }

    /// Each lane spans two columns of Dst as one 32-bit word. This is the position of its datum in that word.
    #[inline(always)]
    fn shifts(self, exchanged: Mask) -> Vector {
        let odd = exchanged | all_if(self.address & 2 != 0);
        lanewise!(|lane| all_if(has(odd, lane % COLUMNS)) & 16)
    }

    #[inline(always)]
    fn lanes(self, operation: &Operation, enabled: Mask) -> Mask {
        if self.format == Format::Int32All { operation.lanes } else { enabled }
    }
}

impl Datapath {
    /// `SFPLOAD`, and the first part of `SFPLOADMACRO`.
    #[inline(always)]
    pub(super) fn load(&mut self, operation: &Operation, enabled: Mask, context: &mut Context) {
        let (window, vd, dst) = (operation.window, operation.vd, &mut context.shared.dst);
        let lanes = window.lanes(operation, enabled) & !self.config.lanes_with(Switch::BlockDestRead);
        let shifts = window.shifts(self.config.lanes_with(Switch::ReadColumnExchange));
        let wide = window.format.loads_32_bits();
        let (stored, flag) = window.place(wide);
        // A 16-bit datum is at the top of its lane here.
        let high: Vector = cast(*four_rows(dst, stored));
        let mut bits = lanewise!(|lane| high[lane] >> shifts[lane] << 16);
        if wide {
            let low: Vector = cast(*four_rows(dst, stored + LOW_HALVES));
            bits = lanewise!(|lane| bits[lane] | low[lane] >> shifts[lane] & LOW_HALF);
        }
        let valid = dst.valid_from(flag) & ALL_ROWS;
        if valid != ALL_ROWS {
            bits = lanewise!(|lane| bits[lane] & all_if(has(valid.into(), lane / COLUMNS)));
            if vd < GENERAL && lanes != 0 && window.format != Format::Zero {
                let what = "SFPLOAD read an undefined row of Dst; ttsim reads it as zero";
                context.events.undefined(operation.issued.site, "ZEROACC.md", what);
            }
        }

        let (old, infinities) = (&self.lregs[vd], self.config.lanes_with(Switch::EnableFp16aInf));
        let value = match window.format {
            Format::Bf16 | Format::Fp32 | Format::Int32 | Format::Int32All => {
                lanewise!(|lane| dst_decode_fp32(bits[lane]))
            }
            Format::Fp16 => {
                lanewise!(|lane| widen_fp16(dst_decode_fp16((bits[lane] >> 16) as u16), has(infinities, lane)))
            }
            Format::Int8 => lanewise!(|lane| bits[lane] & SIGN | bits[lane] >> 21 & 0xFF),
            Format::Int8Comp => lanewise!(|lane| bits[lane] & SIGN | bits[lane] >> 21 & 0x3FF),
            Format::Int7 => lanewise!(|lane| bits[lane] & SIGN | bits[lane] >> 21 & 0x7F),
            Format::Int8Complement => lanewise!(|lane| complement(bits[lane] & SIGN | bits[lane] >> 21 & 0x3FF)),
            Format::Int32Complement => lanewise!(|lane| complement(dst_decode_fp32(bits[lane]))),
            Format::Int16 => lanewise!(|lane| bits[lane] & SIGN | bits[lane] >> 16 & 0x7FFF),
            Format::Uint16 | Format::Lo16 => lanewise!(|lane| bits[lane] >> 16),
            Format::Hi16 => bits,
            Format::Lo16Only => lanewise!(|lane| old[lane] & !LOW_HALF | bits[lane] >> 16),
            Format::Hi16Only => lanewise!(|lane| bits[lane] | old[lane] & LOW_HALF),
            Format::Zero => [0; LANES],
        };
        self.lregs.write(vd, lanes, value);

        let captured =
            self.config.lanes_with(Switch::EnableDestIndex) & self.config.lanes_with(Switch::CaptureDefaultDestIndex);
        if captured != 0 && vd < GENERAL / 2 {
            let first = (window.first_row() * 2 * COLUMNS) as u32;
            self.lregs.write(
                vd + GENERAL / 2,
                lanes & captured,
                lanewise!(|lane| first + 2 * lane as u32 + shifts[lane] / 16),
            );
        }
        // Nothing stalls a load for the Matrix Unit, whose result it can read one cycle before a packer can.
        if dst.readable_at(flag) > self.stores_readable_at.max(context.now + 1) && lanes != 0 {
            operation.undefined(
                context,
                "SFPLOAD.md",
                "SFPLOAD read Dst within three cycles of the Matrix Unit's write",
            );
        }
    }

    /// `SFPLOADI`.
    #[inline(always)]
    pub(super) fn load_immediate(
        &mut self,
        operation: &Operation,
        SfpLoadI { mod0, imm16, .. }: SfpLoadI,
        enabled: Mask,
        context: &mut Context,
    ) {
        let (bits, kept) = match mod0 {
            0 => (imm16 << 16, 0),
            1 => (imm16 << 16 & SIGN | (((imm16 & 0x7FFF) << 13) + (REBIAS << 23)), 0),
            2 => (imm16, 0),
            4 => (imm16 as i16 as u32, 0),
            8 => (imm16 << 16, LOW_HALF),
            10 => (imm16, !LOW_HALF),
            _ => {
                return operation.undefined(context, "SFPLOADI.md", "SFPLOADI used a reserved mode, and wrote nothing");
            }
        };
        let old = &self.lregs[operation.vd];
        self.lregs.write(operation.vd, enabled, lanewise!(|lane| old[lane] & kept | bits));
    }

    /// `SFPSTORE`.
    #[inline(always)]
    pub(super) fn store(&mut self, operation: &Operation, enabled: Mask, context: &mut Context) {
        let (window, value) = (operation.window, &self.lregs[operation.vd]);
        let lanes = window.lanes(operation, enabled) & !self.config.lanes_with(Switch::BlockDestWrite);
        if context.events.wants(EventMask::NON_FINITE) {
            self.emit_non_finite(operation, lanes, context);
        }
        let dst = &mut context.shared.dst;
        let fp16_layout = |half: u32| u32::from(dst_encode_fp16(half as u16)) << 16;
        // As in a load, a 16-bit datum is at the top of its lane.
        let bits = match window.format {
            Format::Bf16 | Format::Fp32 => lanewise!(|lane| dst_encode_fp32(flush_denormal(value[lane]))),
            Format::Int32 | Format::Int32All => lanewise!(|lane| dst_encode_fp32(value[lane])),
            Format::Fp16 => lanewise!(|lane| value[lane] & SIGN | fp16_layout(fp16_magnitude(value[lane]))),
            Format::Int32Complement => {
                lanewise!(|lane| dst_encode_fp32(value[lane] & SIGN | negate_if_negative(value[lane])))
            }
            Format::Int8Complement => {
                lanewise!(|lane| value[lane] & SIGN | fp16_layout(16 << 10 | negate_if_negative(value[lane]) & 0x3FF))
            }
            Format::Int7 | Format::Int8 | Format::Int8Comp => {
                lanewise!(|lane| value[lane] & SIGN | fp16_layout(16 << 10 | value[lane] & 0x3FF))
            }
            Format::Int16 => lanewise!(|lane| merge(SIGN, value[lane], value[lane] << 16)),
            Format::Uint16 | Format::Lo16Only | Format::Lo16 => lanewise!(|lane| value[lane].rotate_left(16)),
            Format::Hi16 | Format::Hi16Only => *value,
            Format::Zero => [0; LANES],
        };
        let shifts = window.shifts(self.config.lanes_with(Switch::WriteColumnExchange));
        let written = lanewise!(|lane| all_if(has(lanes, lane)) & LOW_HALF << shifts[lane]);
        let wide = window.format.stores_32_bits();
        let (stored, flag) = window.place(wide);
        merge_rows(four_rows(dst, stored), &written, &lanewise!(|lane| bits[lane] >> 16 << shifts[lane]));
        if wide {
            merge_rows(four_rows(dst, stored + LOW_HALVES), &written, &lanewise!(|lane| bits[lane] << shifts[lane]));
        }
        dst.set_valid_from(flag, if lanes == ALL_LANES { ALL_ROWS } else { rows_of(lanes) }, true);
        if lanes != 0 {
            self.stores_readable_at =
                if context.instant { Cycle::ZERO } else { context.now + self.timing.store_cycles };
            dst.hold_until(flag, self.stores_readable_at);
        }
    }

    /// Tells of the first lane in which a store of floats replaces a number with a NaN or an infinity, or an infinity
    /// with a NaN.
    #[cold]
    fn emit_non_finite(&self, operation: &Operation, lanes: Mask, context: &mut Context) {
        let (window, dst) = (operation.window, &context.shared.dst);
        // Wormhole stores FP32 as it does integers, so only the instruction's mode tells them apart.
        let means_floats = || matches!(SfpLoad::decode_on(context.arch(), operation.issued.word).mod0, 0 | 3);
        if !(matches!(window.format, Format::Bf16 | Format::Fp32) || window.format == Format::Int32 && means_floats()) {
            return;
        }
        let (shifts, wide) =
            (window.shifts(self.config.lanes_with(Switch::WriteColumnExchange)), window.format.stores_32_bits());
        let made = (0..LANES).filter(|&lane| has(lanes, lane)).find_map(|lane| {
            let (row, column) = (window.first_row() + lane / COLUMNS, lane % COLUMNS * 2 + shifts[lane] as usize / 16);
            let bits = self.lregs[operation.vd][lane] & if wide { u32::MAX } else { !LOW_HALF };
            let (old, new) = (dst.floats(window.map, wide, row)[column], f32::from_bits(bits));
            let found = NonFinite { bits, row: row as u16, column: column as u8, lane: Some(lane as u8) };
            (new.is_nan() && !old.is_nan() || new.is_infinite() && old.is_finite()).then_some(found)
        });
        made.into_iter().for_each(|made| context.events.push(Event::NonFinite(operation.issued.site, made)));
    }
}

/// The rows that have any of `lanes`.
fn rows_of(lanes: Mask) -> u8 {
    lanes.to_be_bytes().iter().fold(0, |rows, &row| rows << 1 | u8::from(row != 0))
}

#[inline(always)]
fn four_rows(dst: &mut Dst, stored: usize) -> &mut [Row16; ROWS] {
    &mut dst.storage().as_chunks_mut().0[stored % DST_ROWS / ROWS]
}

#[inline(always)]
fn merge_rows(rows: &mut [Row16; ROWS], written: &Vector, new: &Vector) {
    let old: Vector = cast(*rows);
    *rows = cast(lanewise!(|lane| merge(written[lane], new[lane], old[lane])));
}

/// A sign-magnitude integer in two's complement.
#[inline(always)]
fn complement(integer: u32) -> u32 {
    if integer & SIGN == 0 { integer } else { (integer & !SIGN).wrapping_neg() }
}

/// FP16 has no infinity in Dst, unless its largest magnitude is to stand for one. Denormals stay denormal.
#[inline(always)]
fn widen_fp16(half: u16, largest_is_infinite: bool) -> u32 {
    let (sign, magnitude) = (u32::from(half) << 16 & SIGN, u32::from(half & 0x7FFF));
    let finite = (magnitude << 13) + (all_if(magnitude >> 10 != 0) & REBIAS << 23);
    sign | if largest_is_infinite & (magnitude == 0x7FFF) { EXPONENT } else { finite }
}

/// Truncates, flushes to zero and saturates.
#[inline(always)]
fn fp16_magnitude(float: u32) -> u32 {
    if exponent(float) <= REBIAS { 0 } else { (((float & !SIGN) >> 13) - (REBIAS << 10)).min(0x7FFF) }
}
