//! The plain way into and out of the coprocessor: a whole tile unpacked from L1, and rows of Dst packed to L1.
//!
//! Each way is configured first and started afterwards, so that a generator can change fields in between.

use super::fields::*;
use super::{Case, Thread};
use ttsim_isa::Arch;
use ttsim_isa::formats::DataFormat;
use ttsim_isa::tensix::control::{SetAdcXx, SetAdcXy};
use ttsim_isa::tensix::pack::Pacr;
use ttsim_isa::tensix::unpack::Unpacr;

/// The rows of a tile, and of a Src bank.
pub const ROWS: usize = 64;
/// The datums of a tile.
pub const DATUMS: usize = 16 * ROWS;

/// The packers' bit in the instructions that set address counters.
pub const PACKER_COUNTERS: u8 = 4;
/// What an output holds before it is packed to.
const UNWRITTEN: u8 = 0xA5;

/// Where a tile is unpacked to. It fills the first [`ROWS`] rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Register {
    /// The unpacker's bank of SrcA, which is then given to the FPU.
    SrcA,
    /// The unpacker's bank of SrcB, likewise.
    SrcB,
    /// Dst. The vendor's simulator takes only 32-bit formats this way.
    Dst,
}

impl Register {
    /// The unpacker that writes it.
    pub fn unpacker(self) -> usize {
        usize::from(self == Self::SrcB)
    }
}

/// The formats on the way from Dst to L1.
#[derive(Clone, Copy, Debug)]
pub struct Packing {
    /// Whether Dst holds 32-bit datums.
    pub wide: bool,
    /// The format after the early conversion.
    pub intermediate: DataFormat,
    /// The format in L1.
    pub output: DataFormat,
}

impl Packing {
    /// Packs Dst's own format, changing as little as the packer can.
    pub fn plain(format: DataFormat) -> Self {
        Self { wide: format.bits() == 32, intermediate: format, output: format }
    }
}

/// Tile addresses count 16 bytes, and name the header before the data.
fn tile_address(address: u32) -> u32 {
    address / 16 - 1
}

/// Puts a tile in L1, and starts a stage that configures an unpacker to convert it `from` one format `to` another.
pub fn configure_unpack(case: &mut Case, register: Register, tile: Vec<u8>, from: DataFormat, to: DataFormat) {
    let (unpacker, address) = (register.unpacker(), case.operand(tile));
    case.stage(Thread::Unpack);
    let own = [
        (TILE_FORMAT, from.code()),
        (TILE_UNCOMPRESSED, 1),
        (TILE_X_DIM, DATUMS as u32),
        (TILE_Y_DIM, 1),
        (TILE_Z_DIM, 1),
        (UNPACK_OUT_FORMAT, to.code()),
        (UNPACK_THROTTLE, 2),
        (CONTEXT_0_UNCOMPRESSED, 1),
        (CONTEXT_0_TO_DST, (register == Register::Dst).into()),
        (CONTEXT_0_BASE, tile_address(address)),
    ];
    case.configure(&own.map(|(field, value)| (field.of_unpacker(unpacker), value)));
    // The first unpacker's output addresses start four rows early.
    case.configure(&[(SRC_FORMATS[unpacker], to.code()), (CONTEXT_0_DEST, 4 * 16), (CONTEXT_0_X_DIM, DATUMS as u32)]);
    case.configure_thread(SRC_A_ROW_FROM_ADDRESS, (register != Register::Dst).into());
    case.push(SetAdcXx { x0: 0, x1: DATUMS as u32 - 1, units: 1 << unpacker }.encode());
}

/// The instruction that unpacks what [`configure_unpack`] has set up.
pub fn unpack_instruction(register: Register) -> Unpacr {
    let (which_unpacker, flip_src) = (register.unpacker(), register != Register::Dst);
    Unpacr { which_unpacker, flip_src, multi_context_mode: true, last: true, ..Default::default() }
}

/// Unpacks a tile, in a stage of its own.
pub fn unpack(case: &mut Case, register: Register, tile: Vec<u8>, from: DataFormat, to: DataFormat) {
    configure_unpack(case, register, tile, from, to);
    case.push(unpack_instruction(register).encode());
}

/// Starts a stage on the math thread, with a Dst of 32 bits if `wide`. No address modifier moves a counter.
pub fn begin_math(case: &mut Case, wide: bool) {
    case.stage(Thread::Math);
    case.configure(&[(FPU_FP32, wide.into()), (SFPU_FP32, wide.into())]);
}

/// Room for `rows` packed rows, and for 64 bytes after them that must stay as they are.
pub fn blank_output(format: DataFormat, rows: usize) -> Vec<u8> {
    vec![UNWRITTEN; 16 * exponent_section(format, rows) + 2 * rows * format.bits() as usize + 64]
}

/// The size of the exponents of `rows` rows, in units of 16 bytes.
fn exponent_section(format: DataFormat, rows: usize) -> usize {
    if format.is_bfp() { rows.div_ceil(16) } else { 0 }
}

/// Starts a stage that configures the packer to write `rows` rows over `output`, which is compared afterwards.
pub fn configure_pack(case: &mut Case, packing: Packing, rows: usize, output: Vec<u8>) {
    let address = case.output(output, packing.output.bits().div_ceil(8) as usize);
    case.stage(Thread::Pack);
    case.configure(&[
        (DST_FORMAT, packing.intermediate.code()),
        (PACK_Y_STRIDE, 16 * packing.intermediate.bits().div_ceil(8)),
        (PACK_READ_32_BITS, packing.wide.into()),
        (PACK_EDGE_MASK_0, 0xFFFF),
        (PACK_READS_PER_PLANE, 16),
        (PACK_EXPONENT_SECTION, exponent_section(packing.output, rows) as u32),
        (PACK_ADDRESS, tile_address(address)),
        (PACK_UNCOMPRESSED, 1),
        (PACK_OUT_FORMAT, packing.output.code()),
        (PACK_IN_FORMAT, packing.intermediate.code()),
    ]);
    if case.arch == Arch::Wormhole {
        // The vendor's simulator wants the three idle packers set up as the first is.
        for (offset, counters) in [(28, 1), (48, 2), (76, 3)] {
            let moved = |Field(word, shift, width), by| Field(word + by, shift, width);
            case.configure(&[
                (moved(PACK_READS_PER_PLANE, counters), 16),
                (moved(PACK_UNCOMPRESSED, offset), 1),
                (moved(PACK_OUT_FORMAT, offset), packing.output.code()),
                (moved(PACK_IN_FORMAT, offset), packing.intermediate.code()),
            ]);
        }
    }
    case.configure_thread(PACK_MOD_0_Y_INCREMENT, 4);
    case.push(SetAdcXy { mask: 0b1010, units: PACKER_COUNTERS, ..Default::default() }.encode());
    // Blackhole reads the range from each of four rows, and one of Wormhole's packers reads it once.
    case.push(SetAdcXx { x0: 0, x1: case.arch.pick(15, 63), units: PACKER_COUNTERS }.encode());
}

/// Packs the first `rows` rows of Dst, a multiple of 4, as [`configure_pack`] has set up.
pub fn push_pack(case: &mut Case, rows: usize) {
    // Wormhole's mask of packers is where Blackhole's of read interfaces is.
    let read_intf_sel = case.arch.pick(0, 1);
    for row in (0..rows).step_by(4) {
        case.push(Pacr { last: row + 4 >= rows, read_intf_sel, ..Default::default() }.encode());
    }
}

/// Packs the first `rows` rows of Dst to a new output, in a stage of its own.
pub fn pack(case: &mut Case, packing: Packing, rows: usize) {
    configure_pack(case, packing, rows, blank_output(packing.output, rows));
    push_pack(case, rows);
}
