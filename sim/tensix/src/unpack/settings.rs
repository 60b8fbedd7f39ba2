//! One context of one unpacker's configuration, decoded. `UNPACR_Regular.md`

use super::fields::{CONTEXT_BLOBS_Y_START, FIELDS, OVRD_DEFAULT_THROTTLE_MODE, SRCA_SET_OVRD_WITH_ADDR};
use super::variant::Variant;
use crate::config::{Field, View};
use crate::dst::DstMap;
use borsh::{BorshDeserialize, BorshSerialize};
use ttsim_base::Breach;
use ttsim_isa::Arch;
use ttsim_isa::formats::{DataFormat, FormatVariants, UnpackConversion};

/// The unit of addresses and of the sections of a tile, in bytes.
pub(super) const WORD_BYTES: u32 = 16;

/// The register file that an `UNPACR` writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub(super) enum Target {
    /// `within_set` adds the thread's row pointer to each row.
    SrcA {
        within_set: bool,
    },
    SrcB,
    Dst(DstMap),
}

/// A ring buffer in L1, in bytes. A size of zero turns it off.
#[derive(Clone, Copy, Debug, BorshSerialize, BorshDeserialize)]
pub(super) struct Fifo {
    pub(super) limit: u32,
    pub(super) size: u32,
}

impl Fifo {
    /// Brings an address in bits back into the ring. One that would be negative ends up far outside L1.
    #[inline]
    pub(super) fn wrap(self, bit: u64) -> u64 {
        if bit > u64::from(self.limit) * 8 { bit.wrapping_sub(u64::from(self.size) * 8) % (8 << 32) } else { bit }
    }
}

/// How datums travel: the part of the configuration that an `UNPACR` carries down the pipeline.
#[derive(Clone, Copy, Debug, BorshSerialize, BorshDeserialize)]
pub(super) struct Route {
    pub(super) arch: Arch,
    pub(super) input: DataFormat,
    pub(super) conversion: UnpackConversion,
    pub(super) target: Target,
    pub(super) fifo: Fifo,
    /// In tileize mode, the bytes from one input row to the next.
    pub(super) row_stride: Option<u32>,
    /// The exponent of every datum, where they have none in L1.
    pub(super) forced_exponent: u8,
    pub(super) transpose: bool,
    pub(super) column_shift: u8,
    /// Output positions that follow each datum.
    pub(super) upsample_zeros: u8,
    /// Those positions are skipped, not zeroed.
    pub(super) interleave: bool,
    /// The base-two logarithm of the words read in a cycle.
    pub(super) speed: u8,
}

impl Route {
    /// Datums that are read before the address steps by the row stride: the manual's `UnpackRowWidth`.
    #[inline]
    pub(super) fn input_row_datums(&self) -> u32 {
        if self.conversion.input_bits() <= 8 { 16 } else { Variant::of(self.arch).wide_row_datums.into() }
    }
}

/// Everything in the configuration that one `UNPACR` reads.
#[derive(Clone, Copy, Debug)]
pub(super) struct Settings {
    pub(super) route: Route,
    pub(super) out_format: DataFormat,
    /// `XDim`, `YDim`, `ZDim` and `WDim`.
    pub(super) dims: [u32; 4],
    pub(super) blobs_per_plane: u32,
    /// Eight entries of four bits.
    pub(super) blobs_y_start: u32,
    /// The byte address of the table of row starts, if the tile is compressed.
    pub(super) row_starts: Option<u32>,
    /// The byte address of the shared exponents, if they are in L1.
    pub(super) exponents: Option<u32>,
    /// The byte address of the datums.
    pub(super) datums: u32,
    pub(super) out_base: u32,
    /// For Y, Z and W.
    pub(super) out_strides: [u32; 3],
    /// A number of datums added to the output address.
    pub(super) out_offset: u32,
    /// The row to which the thread's row pointer returns.
    pub(super) set_base: u8,
    /// Whether the row pointer moves on after an `UNPACR` that keeps its bank.
    pub(super) advances_set: bool,
}

fn format(view: View, field: Field) -> Result<DataFormat, Breach> {
    let code = view.get(field);
    DataFormat::from_code(code)
        .ok_or_else(|| Breach::rule(format!("UNPACR is configured with data format {code}, which does not exist")))
}

impl Settings {
    /// Decodes the settings of `context` (below 8), or those for outside multi-context mode. `undefined` hears of
    /// each combination that the manual leaves undefined.
    pub(super) fn decode(
        view: View,
        unpacker: usize,
        context: Option<usize>,
        undefined: &mut impl FnMut(&'static str),
    ) -> Result<Self, Breach> {
        let (fields, variant) = (&FIELDS[unpacker], Variant::of(view.arch));
        let index = context.unwrap_or(0);
        // Unpacker 0 alone has a geometry for each context.
        let own_geometry = context.is_some() && unpacker == 0;
        let for_context = |each: &[Field; 8], plain: Field| context.map_or(plain, |context| each[context]);

        let (in_format, out_format) = if context.is_some() && view.is(fields.ovrd_data_format) {
            (format(view, fields.context_in_data_format[index])?, format(view, fields.context_out_data_format[index])?)
        } else {
            (format(view, fields.in_data_format)?, format(view, fields.out_data_format)?)
        };
        let to_dst = unpacker == 0 && view.is(for_context(&fields.context_unpack_if_sel, fields.unpack_if_sel));
        let compressed = !view.is(for_context(&fields.disable_zero_compress, fields.is_uncompressed));
        let tileize = view.is(fields.tileize_mode);
        let throttled = !variant.reads_wide || view.is(OVRD_DEFAULT_THROTTLE_MODE);
        let throttle = throttled.then(|| view.get(fields.throttle_mode) as u8);
        let variants = FormatVariants {
            unsigned: view.is(fields.src_unsigned),
            exponent_4b: view.is(fields.lf8_4b_exp),
            at_x4: throttle.is_none() || view.get(fields.throttle_mode) == 2,
            saturates: variant.saturates,
        };
        let whole_bank = view.own(SRCA_SET_OVRD_WITH_ADDR) != 0;
        let fifo = if index == 1 && view.is(fields.second_fifo_enabled) { fields.second_fifo } else { fields.fifo };
        let mut route = Route {
            arch: view.arch,
            input: in_format,
            conversion: UnpackConversion::select(in_format, out_format, variants),
            target: match unpacker {
                0 if to_dst => Target::Dst(DstMap::default()),
                0 => Target::SrcA { within_set: !whole_bank },
                _ => Target::SrcB,
            },
            fifo: Fifo { limit: view.get(fifo[0]) * WORD_BYTES, size: view.get(fifo[1]) * WORD_BYTES },
            row_stride: tileize.then(|| view.get(fields.row_stride) * WORD_BYTES),
            forced_exponent: view.get(fields.forced_shared_exp) as u8,
            transpose: unpacker == 0 && view.is(fields.haloize_mode),
            column_shift: if tileize || unpacker == 1 { 0 } else { view.get(fields.shift_amount[index % 4]) as u8 },
            upsample_zeros: (1 << view.get(fields.upsample_rate)) - 1,
            interleave: view.is(fields.upsample_and_interleave),
            speed: 0,
        };
        route.speed = speed(&route, throttle, compressed);

        check_formats(in_format, out_format, to_dst, undefined);
        if tileize && (in_format.bits() < 8 || route.upsample_zeros > 0 || compressed) {
            undefined("UNPACR tileizes data that is compressed, upsampled or narrower than a byte");
        }
        if throttle == Some(3) && !variant.reads_wide {
            undefined("UNPACR asks for the x8 throttle mode, which this chip does not have");
        } else if throttle == Some(3) && !matches!(in_format.bits(), 2 | 8) {
            undefined("UNPACR uses the x8 throttle mode on data that is not 8 bits wide");
        }
        if to_dst && (route.column_shift != 0 || route.transpose || whole_bank) {
            undefined("UNPACR writes Dst with a shift, a transposition or SRCA_SET_SetOvrdWithAddr");
            (route.column_shift, route.transpose) = (0, false);
        }

        let [x_dim, y_dim, z_dim, w_dim] = fields.dims;
        let x_dim = if own_geometry { fields.tile_x_dim[index % 4] } else { x_dim };
        let dims = [view.get(x_dim), view.get(y_dim), view.get(z_dim).max(1), view.get(w_dim).max(1)];
        let blobs_per_plane = view.get(fields.blobs_per_xy_plane);

        // A tile is a header, row starts, exponents and datums, each padded to whole words.
        let header_words = view.get(fields.offset_address[index % 4]) + 1 + view.get(fields.digest_size);
        let mut next = view.get(fields.base_address[index]).wrapping_add(header_words).wrapping_mul(WORD_BYTES);
        let mut section = |bytes: u64| {
            let start = next;
            next = next.wrapping_add(bytes.next_multiple_of(WORD_BYTES.into()) as u32);
            start
        };
        let planes = u64::from(dims[2] * dims[3]);
        let rows_per_plane = if blobs_per_plane != 0 { blobs_per_plane } else { dims[1] };
        let row_starts = compressed.then(|| section((u64::from(rows_per_plane) * planes + 1) * 2));
        let exponents = (in_format.is_bfp() && !view.is(fields.force_shared_exp)).then(|| {
            let has_section = in_format.bits() == 8 || !view.is(fields.no_bfp_exp_section);
            section(if has_section { (u64::from(dims[0] * dims[1]) * planes).div_ceil(16) } else { 0 })
        });

        // A context's own output address replaces that of the counters, unless it is told to add to it.
        let counted = u32::from(!own_geometry || to_dst || view.is(fields.add_dest_addr_cntr));
        let [y_stride, z_stride, w_stride] = fields.out_strides;
        Ok(Self {
            route,
            out_format,
            dims,
            blobs_per_plane,
            blobs_y_start: if own_geometry {
                view.get(CONTEXT_BLOBS_Y_START[index / 2 % 2])
            } else {
                view.get(fields.blobs_y_start[0]) | view.get(fields.blobs_y_start[1]) << 16
            },
            row_starts,
            exponents,
            datums: next,
            out_base: counted * view.get(fields.out_base),
            out_strides: [counted * view.get(y_stride), counted * view.get(z_stride), counted * view.get(w_stride)],
            out_offset: if own_geometry { view.get(fields.dest_address[index % 4]) } else { 0 },
            set_base: view.own(fields.src_set_base) as u8 * 16,
            advances_set: view.is(fields.src_reg_set_upd),
        })
    }
}

fn check_formats(input: DataFormat, output: DataFormat, to_dst: bool, undefined: &mut impl FnMut(&'static str)) {
    use DataFormat::{Bf16, Fp16, Fp32, Int32, Tf32};
    if input != output && !matches!((input, output), (Fp32, Tf32 | Bf16 | Fp16)) {
        undefined("UNPACR has no conversion from its input format to its output format");
    } else if !to_dst && (input == Tf32 || matches!(output, Fp32 | Int32)) {
        undefined("UNPACR writes 32-bit datums to Src, which holds only 19 bits of each");
    }
}

/// The base-two logarithm of the words read in a cycle, given any `Throttle_mode` that overrides the default.
fn speed(route: &Route, throttle: Option<u8>, compressed: bool) -> u8 {
    const X1: u8 = 0;
    const X2: u8 = 1;
    const X4: u8 = 2;
    const X8: u8 = 3;
    let bits = route.conversion.input_bits();
    let wanted = throttle.unwrap_or(if bits == 8 { X8 } else { X4 });
    let mode = if bits == 2 || compressed || route.upsample_zeros >= 3 {
        X1
    } else if route.row_stride.is_some() {
        X4
    } else if route.upsample_zeros == 1 || (bits == 4 && matches!(route.target, Target::Dst(_))) {
        wanted.min(X2)
    } else {
        wanted
    };
    match Variant::of(route.arch).reads_wide {
        true if mode == X4 && bits >= 16 => X8,
        true => mode,
        false => mode.min(X4),
    }
}
