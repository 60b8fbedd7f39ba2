//! Dst as RISCV T0, T1 and T2 see it in their address space. `Dst.md`, "RISCV access to Dst"

use super::Dst;
use crate::config::{Field, View};
use ttsim_base::Breach;
use ttsim_isa::matrix::{
    COLUMNS, dst_decode_bf16, dst_decode_fp16, dst_decode_fp32, dst_encode_bf16, dst_encode_fp16, dst_encode_fp32,
};

/// `RISC_DEST_ACCESS_CTRL_SEC`, for each thread: `no_swizzle`, `unsigned_int`, then `fmt`.
const ACCESS_CTRL: [Field; 3] = [Field::new(3, 14, 5), Field::new(3, 19, 5), Field::new(3, 24, 5)];
/// The one core whose accesses may span several datums.
const WIDE_THREAD: usize = 2;
/// The exponent that marks a non-zero integer overlaid on FP16.
const INT8_EXPONENT: u32 = 16;

#[derive(Clone, Copy)]
enum Element {
    Fp32,
    Int32,
    Fp16,
    Bf16,
    Int16,
    Int8,
}

#[derive(Clone, Copy)]
struct Window {
    element: Element,
    /// Bit layouts and signs are converted.
    swizzle: bool,
    /// Narrow integers are converted between two's complement and sign-magnitude.
    signed: bool,
}

impl Window {
    fn open(config: View, thread: usize, bytes: u32) -> Result<Self, Breach> {
        use Element::*;
        let control = config.get(ACCESS_CTRL[thread]);
        let format = control >> 2;
        let Some(&element) = [Fp32, Int32, Fp16, Bf16, Int16, Int8].get(format as usize) else {
            return Err(Breach::rule(format!("Dst is accessed with the reserved RISC_DEST_ACCESS_CTRL fmt {format}")));
        };
        let window = Self { element, swizzle: control & 1 == 0, signed: control & 3 == 0 };
        let size = window.datum_bytes();
        if bytes < size || (bytes > size && thread != WIDE_THREAD) {
            return Err(Breach::rule(format!(
                "a {bytes}-byte access to Dst does not match the {size}-byte datums of RISC_DEST_ACCESS_CTRL fmt {format}"
            )));
        }
        Ok(window)
    }

    fn datum_bytes(self) -> u32 {
        match self.element {
            Element::Fp32 | Element::Int32 => 4,
            Element::Fp16 | Element::Bf16 | Element::Int16 => 2,
            Element::Int8 => 1,
        }
    }

    /// The row, column and bit position in the core's word of each datum that an access covers.
    fn datums(self, offset: u32, bytes: u32) -> impl Iterator<Item = (usize, usize, u32)> {
        let size = self.datum_bytes();
        (0..bytes.min(4) / size).map(move |nth| {
            let index = (offset / size) as usize + nth as usize;
            (index / COLUMNS, index % COLUMNS, nth * size * 8)
        })
    }

    fn to_core(self, datum: u32) -> u32 {
        match self.element {
            Element::Fp32 if self.swizzle => dst_decode_fp32(datum),
            Element::Int32 if self.swizzle => twos_complement(dst_decode_fp32(datum), 1 << 31),
            Element::Fp16 if self.swizzle => dst_decode_fp16(datum as u16).into(),
            Element::Bf16 if self.swizzle => dst_decode_bf16(datum as u16).into(),
            Element::Int16 if self.signed => twos_complement(datum, 1 << 15),
            Element::Int8 if self.signed => twos_complement((datum >> 8) & 0x80 | (datum >> 5) & 0x7F, 1 << 7),
            Element::Int8 => datum >> 5,
            _ => datum,
        }
    }

    fn to_dst(self, value: u32) -> u32 {
        match self.element {
            Element::Fp32 if self.swizzle => dst_encode_fp32(value),
            Element::Int32 if self.swizzle => dst_encode_fp32(sign_magnitude(value, 1 << 31)),
            Element::Fp16 if self.swizzle => dst_encode_fp16(value as u16).into(),
            Element::Bf16 if self.swizzle => dst_encode_bf16(value as u16).into(),
            Element::Int16 if self.signed => sign_magnitude(value, 1 << 15),
            // The hardware leaves the sign in the magnitude's top bit as well.
            Element::Int8 if self.signed && value >= 0x80 => {
                0x8000 | sign_magnitude(value, 1 << 7) << 5 | INT8_EXPONENT
            }
            Element::Int8 if value != 0 => value << 5 | INT8_EXPONENT,
            _ => value,
        }
    }

    fn mask(self) -> u32 {
        u32::MAX >> (32 - 8 * self.datum_bytes())
    }
}

fn twos_complement(value: u32, sign: u32) -> u32 {
    if value & sign == 0 { value } else { (value & (sign - 1)).wrapping_neg() }
}

/// The most negative value has no counterpart, and is clamped.
fn sign_magnitude(value: u32, sign: u32) -> u32 {
    if value & sign == 0 { value } else { sign | (sign - (value & (sign - 1))).min(sign - 1) }
}

impl Dst {
    /// A load of 1, 2 or 4 bytes by the core of `thread`, at `offset` from `0xFFBD_8000`. The result is zero-extended.
    pub(crate) fn riscv_load(&self, config: View, thread: usize, offset: u32, bytes: u32) -> Result<u32, Breach> {
        let (window, map) = (Window::open(config, thread, bytes)?, self.map(config));
        Ok(window.datums(offset, bytes).fold(0, |word, (row, column, shift)| {
            let wide = window.datum_bytes() == 4;
            let datum = if wide { self.get32(map, row, column) } else { self.read16(map, row)[column].into() };
            word | (window.to_core(datum) & window.mask()) << shift
        }))
    }

    /// The store that matches [`Self::riscv_load`].
    pub(crate) fn riscv_store(
        &mut self,
        config: View,
        thread: usize,
        offset: u32,
        bytes: u32,
        word: u32,
    ) -> Result<(), Breach> {
        let (window, map) = (Window::open(config, thread, bytes)?, self.map(config));
        self.is_untouched = false;
        for (row, column, shift) in window.datums(offset, bytes) {
            let datum = window.to_dst(word >> shift & window.mask());
            match window.datum_bytes() {
                4 => self.set32(map, row, column, datum),
                _ => self.modify16(map, row)[column] = datum as u16,
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{config::Config, dst::DstMap};

    fn configured(format: u32) -> Config {
        let mut config = Config::new(ttsim_isa::Arch::Blackhole);
        config.write(0, 3, format << 16 | format << 26);
        config
    }

    #[test]
    fn each_format_converts_between_the_cores_layout_and_dsts() {
        let cases = [
            ("fp32", 0, 4, 0xBFC0_1234, 0xC07F_1234, 0xBFC0_1234),
            ("int32", 1, 4, -2_i32 as u32, 0x8000_0002, -2_i32 as u32),
            ("the least int32 is clamped", 1, 4, 0x8000_0000, 0xFFFF_FFFF, 0x8000_0001),
            ("fp16", 2, 2, 0xBE00, 0xC00F, 0xBE00),
            ("bf16", 3, 2, 0xBFC0, 0xC07F, 0xBFC0),
            ("int16", 4, 2, 0xFFFE, 0x8002, 0xFFFE),
            ("int8", 5, 1, 5, 5 << 5 | 16, 5),
            ("negative int8", 5, 1, 0xFE, 0x8000 | 0x82 << 5 | 16, 0xFE),
        ];
        for (case, format, bytes, stored, datum, loaded) in cases {
            let (config, mut dst, map) = (configured(format), Dst::default(), DstMap::default());
            dst.riscv_store(config.view(0), 0, 17 * bytes, bytes, stored).unwrap();
            let found = if bytes == 4 { dst.get32(map, 1, 1) } else { dst.read16(map, 1)[1].into() };
            assert_eq!(found, datum, "{case}");
            assert_eq!(dst.riscv_load(config.view(0), 0, 17 * bytes, bytes), Ok(loaded), "{case}");
        }
    }

    #[test]
    fn only_t2_reaches_several_datums_at_once() {
        let (config, mut dst) = (configured(3), Dst::default());
        dst.riscv_store(config.view(2), 2, 0, 4, 0x4000_3F80).unwrap();
        assert_eq!(dst.read16(DstMap::default(), 0)[..2], [127, 128]);
        assert!(dst.riscv_load(config.view(0), 0, 0, 4).is_err());
    }
}
