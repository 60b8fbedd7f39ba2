//! The address generators: from settings and counters to the datums that one `UNPACR` moves. `UNPACR_Regular.md`

use super::settings::{Route, Settings, Target, WORD_BYTES};
use super::variant::Variant;
use crate::adc::{Axis, Channel};
use crate::dst::DST_ROWS;
use crate::src::SRC_ROWS;
use borsh::{BorshDeserialize, BorshSerialize};
use ttsim_base::{Access, Breach, Client, EventLog, L1, Origin};
use ttsim_isa::tensix::unpack::Unpacr;
use ttsim_traces::Cycle;

pub(super) const UNPACR_PAGE: &str = "UNPACR_Regular.md";

/// L1, the log that hears of each read, and who reads.
pub(super) type Reader<'a> = (&'a L1, &'a mut EventLog, Origin);

/// Unpacker 0's output addresses start this many rows before SrcA and Dst do.
pub(super) const HEADER_ROWS: u32 = 4;
/// Compressed datums come in groups of this many, each followed by a word of run lengths.
pub(super) const GROUP_DATUMS: u32 = 32;
pub(super) const WORD_BITS: u64 = WORD_BYTES as u64 * 8;
/// The reach of the X counters, in bytes of datums.
const X_REACH: u32 = 8192;

/// The counters that an `UNPACR` reads, which may belong to two threads.
pub(super) struct Counters<'a> {
    /// Gives X and Y of the input, and the end of X.
    pub(super) row: &'a [Channel; 2],
    /// Gives Z and W of the input, and the output.
    pub(super) plane: &'a [Channel; 2],
}

/// Where a run starts in compressed data, and the part of the expanded run that is wanted.
#[derive(Clone, Copy, Debug, BorshSerialize, BorshDeserialize)]
pub(super) struct Expansion {
    /// The address in bits of the first datum's run length.
    pub(super) run_lengths: u64,
    pub(super) skip: u32,
    pub(super) take: u32,
}

/// The movement of datums that an `UNPACR` latched when it issued.
#[derive(Clone, Copy, Debug, BorshSerialize, BorshDeserialize)]
pub(super) struct Transfer {
    pub(super) route: Route,
    /// The address in bits of the first datum.
    pub(super) input: u64,
    /// The address of its exponent, in sixteenths of a byte.
    pub(super) exponents: Option<u64>,
    /// Datums to read, at most.
    pub(super) count: u32,
    pub(super) expansion: Option<Expansion>,
    /// The first output position, in datums.
    pub(super) output: u32,
    pub(super) all_zero: bool,
    /// The first row written then goes to the seven after it as well.
    pub(super) broadcasts_row: bool,
}

impl Transfer {
    /// Forms the addresses. Compressed data takes a look at the tile's row starts.
    #[inline]
    pub(super) fn plan(
        settings: &Settings,
        instruction: Unpacr,
        counters: Counters,
        (l1, events, origin): Reader,
    ) -> Result<Self, Breach> {
        let route = settings.route;
        let bits = u64::from(route.conversion.input_bits());
        let base = u64::from(settings.datums) * 8;
        let plane =
            (counters.plane[0].get(Axis::W) & 0xFF) * settings.dims[2] + (counters.plane[0].get(Axis::Z) & 0xFF);
        let (first, input, count, expansion);
        if let Some(table) = settings.row_starts {
            let (skip, take);
            (first, count, skip, take) =
                find_compressed(settings, table, instruction.row_search, plane, counters.row, (l1, events, origin))?;
            let group_bits = u64::from(GROUP_DATUMS) * bits;
            let group = base + u64::from(first / GROUP_DATUMS) * (group_bits + WORD_BITS);
            let within = u64::from(first % GROUP_DATUMS);
            input = group + within * bits;
            expansion = Some(Expansion { run_lengths: route.fifo.wrap(group + group_bits + within * 4), skip, take });
        } else {
            let (y, mut x, end) = find_uncompressed(settings, instruction.row_search, counters.row);
            let reach = X_REACH >> (bits / 8).max(1).ilog2();
            count = if x >= reach || end > reach || end < x {
                events.undefined(origin.site, UNPACR_PAGE, "UNPACR's X counters are reversed or beyond 8192 bytes");
                x %= reach;
                end.wrapping_sub(x) % reach
            } else {
                end - x
            };
            first = (plane * settings.dims[1] + y).wrapping_mul(settings.dims[0]).wrapping_add(x);
            input = base + u64::from(first) * bits;
            expansion = None;
        }
        let undefined = &mut |what| events.undefined(origin.site, UNPACR_PAGE, what);
        let transfer = Self {
            route,
            input: route.fifo.wrap(input),
            exponents: settings.exponents.map(|start| wrap_exponents(&route, u64::from(start) * 16 + u64::from(first))),
            count,
            expansion,
            output: output_address(settings, &counters.plane[1], undefined),
            all_zero: instruction.all_datums_are_zero,
            broadcasts_row: instruction.src_b_broadcast && route.target == Target::SrcB,
        };
        transfer.check_alignment(first, undefined);
        Ok(transfer)
    }

    /// Reports runs that silicon's wide reads and writes mishandle.
    #[inline]
    fn check_alignment(&self, first: u32, undefined: &mut impl FnMut(&'static str)) {
        let (route, bits) = (&self.route, self.route.conversion.input_bits());
        let misalignment = (self.input % WORD_BITS) as u32;
        if misalignment != 0 && (route.transpose || route.row_stride.is_some()) {
            undefined("UNPACR transposes or tileizes from an address that is not a multiple of 16");
        }
        if self.expansion.is_some() {
            return;
        }
        if self.exponents.is_some() {
            let leaves_word = misalignment + self.count * bits > WORD_BITS as u32;
            let leaves_exponent_word =
                bits == 4 && route.speed >= 2 && !first.is_multiple_of(256) && first % 256 + self.count > 256;
            if misalignment != 0 && (!first.is_multiple_of(16) || leaves_word)
                || leaves_exponent_word
                || first > 65536 - self.count
            {
                undefined("UNPACR starts or ends at a position where block-float datums can get the wrong exponents");
            }
        }
        if matches!(route.target, Target::SrcA { .. }) && self.count > 16 {
            let row = (self.output / 16).wrapping_sub(HEADER_ROWS);
            let burst_rows = ((8 << route.speed) >> bits.ilog2()).clamp(1, 8);
            let misaligned = misalignment != 0 && Variant::of(route.arch).drops_misaligned_bursts;
            if (row & (burst_rows - 1) != 0 || misaligned) && row % 16 * 16 + self.count > 256 {
                undefined("UNPACR crosses a set of 16 SrcA rows in a misaligned burst, which can drop datums");
            }
        }
    }

    /// The row of the target that an output position falls in, before any transposition and the wrap at the end of
    /// Src. `set_row` is the issuing thread's row pointer.
    #[inline]
    pub(super) fn row_of(&self, position: u32, set_row: usize) -> usize {
        let row = position / 16;
        let after_header = row.wrapping_sub(HEADER_ROWS) as usize % DST_ROWS;
        match self.route.target {
            Target::SrcB => row as usize + set_row,
            Target::SrcA { within_set: true } => after_header + set_row,
            Target::SrcA { within_set: false } | Target::Dst(_) => after_header,
        }
    }

    /// Whether the last datum lands beyond the rows that the target's addressing may reach.
    #[inline]
    pub(super) fn overruns(&self, set_row: usize) -> bool {
        let positions = self.count * (1 + u32::from(self.route.upsample_zeros));
        let last = self.output + positions.saturating_sub(1);
        match self.route.target {
            _ if self.expansion.is_some() => false,
            Target::SrcB => self.row_of(last, set_row) >= SRC_ROWS,
            Target::SrcA { within_set: true } => last / 16 >= HEADER_ROWS + 16,
            Target::SrcA { within_set: false } => {
                !Variant::of(self.route.arch).wraps_src_a && last / 16 >= HEADER_ROWS + SRC_ROWS as u32
            }
            Target::Dst(_) => false,
        }
    }

    /// Books the reads from `start`, and returns the cycle after the last.
    #[inline]
    pub(super) fn book(&self, l1: &mut L1, client: Client, start: Cycle) -> Cycle {
        let bits = self.route.conversion.input_bits();
        let mut read = |address: u64, bytes: u32| l1.book(client, Access::Read, start, address as u32, bytes);
        if let Some(exponents) = self.exponents {
            read(exponents / 16, self.count.div_ceil(16));
        }
        let bytes = (self.count * (bits + if self.expansion.is_some() { 4 } else { 0 })).div_ceil(8);
        let booked = match self.route.row_stride {
            None => read(self.input / 8, bytes),
            Some(stride) => {
                let datums = self.route.input_row_datums();
                let addresses = (0..self.count.div_ceil(datums)).map(|row| self.input / 8 + u64::from(row * stride));
                addresses.fold(start, |_, address| read(address, datums * bits / 8))
            }
        };
        booked.max(start + bytes.max(1).div_ceil(WORD_BYTES << self.route.speed))
    }
}

/// Wraps an address that is in sixteenths of a byte.
#[inline]
pub(super) fn wrap_exponents(route: &Route, address: u64) -> u64 {
    route.fifo.wrap(address / 2) * 2 + address % 2
}

/// The row, and the start and end of X within it.
#[inline]
fn find_uncompressed(settings: &Settings, row_search: bool, adc: &[Channel; 2]) -> (u32, u32, u32) {
    let (x, y, last) = (adc[0].get(Axis::X), adc[0].get(Axis::Y) & 0xFF, adc[1].get(Axis::X));
    if !row_search {
        return (y, x, last + 1);
    }
    if settings.blobs_per_plane == 0 {
        return (y, 0, last);
    }
    // A search runs from the blob that Y names to the one that X names.
    let start_of = |blob: u32| (settings.blobs_y_start.unbounded_shr(4 * blob) & 15) * 16;
    let next = x % 8 + 1;
    (0, start_of(y % 8), if next == settings.blobs_per_plane { settings.dims[0] & 0x1F0 } else { start_of(next) })
}

/// The first stored datum and the number of them, then the expanded datums to skip and to take.
#[cold]
fn find_compressed(
    settings: &Settings,
    table: u32,
    row_search: bool,
    plane: u32,
    adc: &[Channel; 2],
    (l1, events, origin): Reader,
) -> Result<(u32, u32, u32, u32), Breach> {
    let (x, y, last) = (adc[0].get(Axis::X), adc[0].get(Axis::Y) & 0xFF, adc[1].get(Axis::X));
    let rows = if row_search && settings.blobs_per_plane != 0 { settings.blobs_per_plane } else { settings.dims[1] };
    let mut start_of = |row: u32| {
        let entry = l1.read(events, origin, table.wrapping_add((plane * rows + row) * 2), 2)?;
        Ok::<_, Breach>(u16::from_le_bytes([entry[0], entry[1]]))
    };
    let first = start_of(y)?;
    if row_search || (x == 0 && last + 1 == settings.dims[0]) {
        let end = start_of(if row_search { x & 0xFF } else { y } + 1)?;
        return Ok((first.into(), end.wrapping_sub(first).into(), 0, u32::MAX));
    }
    // Each stored datum expands to one or more, which bounds the number read.
    let (skip, take) = (x % X_REACH, (last + 1).wrapping_sub(x) % X_REACH);
    Ok((first.into(), skip + take, skip, take))
}

#[inline]
fn output_address(settings: &Settings, channel: &Channel, undefined: &mut impl FnMut(&'static str)) -> u32 {
    let [y, z, w] = settings.out_strides;
    let counter = |axis| channel.get_on(settings.route.arch, axis);
    let bytes = settings.out_base + counter(Axis::Y) * y + counter(Axis::Z) * z + counter(Axis::W) * w;
    let shift = (settings.out_format.bits() / 8).max(1).ilog2();
    if bytes.trailing_zeros() < shift {
        undefined("UNPACR's output address is not a multiple of its output format's size");
    }
    (bytes >> shift) + settings.out_offset
}
