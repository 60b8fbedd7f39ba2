//! Expected values are the manual's.

use super::*;
use crate::Arch;
use crate::Simd;
use crate::formats::DataFormat;
use crate::fp32::SIGN;
use crate::matrix::{dst_encode_fp16, dst_encode_fp32};
use DataFormat::*;
use rand::{Rng, SeedableRng, rngs::SmallRng};

fn narrow(intermediate: DataFormat, output: DataFormat) -> Settings {
    Settings {
        arch: Arch::Blackhole,
        intermediate,
        output,
        read_32b_data: false,
        read_raw: false,
        read_unsigned: false,
        round_10b_mant: false,
        lf8_4b_exp: false,
        apply_relu: 0,
        relu_threshold: 0,
        exp_threshold: 0,
    }
}

fn wide(intermediate: DataFormat, output: DataFormat) -> Settings {
    Settings { read_32b_data: true, ..narrow(intermediate, output) }
}

/// Packs a datum given in Dst's layout.
fn pack_stored(settings: Settings, stored: u32, column: usize, shift: u32) -> u32 {
    let conversion = Conversion::new(&settings);
    let datum = conversion.early((stored >> 16) as u16, stored as u16, shift, None);
    let datum = conversion.late(conversion.activate(datum, column));
    conversion.encode(datum, Conversion::exponent(datum), None)
}

/// Packs FP32 or INT32, or BF16 in the high half.
fn pack(settings: Settings, value: u32) -> u32 {
    pack_stored(settings, dst_encode_fp32(value), 0, 0)
}

fn pack_fp16(settings: Settings, value: u16, column: usize) -> u32 {
    pack_stored(settings, u32::from(dst_encode_fp16(value)) << 16, column, 0)
}

#[test]
fn early_rounding_takes_ties_away_from_zero_then_flushes_and_makes_nan_infinite() {
    let values = [0x3F80_8000, 0xBF80_8000, 0x3F80_7FFF, 0x8000_0000, 0x807F_8000, 0x807F_7FFF, 0xFFFF_FFFF];
    assert_eq!(values.map(|value| pack(wide(Bf16, Bf16), value)), [0x3F81, 0xBF81, 0x3F80, 0, 0x8080, 0, 0xFF80]);
    assert_eq!(pack(narrow(Bfp8, Bf16), 0x007F_0000), 0x0080);
    assert_eq!(pack(wide(Tf32, Tf32), 0x3F80_1000), 0x3F80_2000);
}

#[test]
fn a_raw_read_truncates_and_as_bfp8_turns_minus_zero_into_minus_infinity() {
    assert_eq!(pack(Settings { read_raw: true, ..wide(Bf16, Bf16) }, 0x8000_FFFF), 0x8000);
    assert_eq!(pack(Settings { read_raw: true, ..narrow(Bfp8, Bf16) }, SIGN), 0xFF80);
    assert_eq!(pack_fp16(Settings { read_raw: true, ..narrow(Fp8, Fp8) }, 0xBCFF, 0), 0xBC);
}

#[test]
fn narrowing_an_exponent_saturates_and_loses_the_leading_one_below_the_least_normal() {
    let values = [0x3F80_3FFF, 0xFFC0_0000, 0x4800_0000, 0x3840_0000, 0xB7FF_FFFF];
    assert_eq!(values.map(|value| pack(wide(Fp32, Fp16), value)), [0x3C01, 0xFFFF, 0x7FFF, 0x0200, 0x8000]);
    assert_eq!(pack(Settings { round_10b_mant: true, ..wide(Fp16, Fp16) }, 0x3F80_3FFF), 0x3C02);
}

#[test]
fn widening_an_exponent_leaves_denormals_unscaled_unless_the_mantissa_narrows() {
    let raw = |output| Settings { read_raw: true, ..narrow(Fp16, output) };
    assert_eq!([0x3C00, 0x0001].map(|value| pack_fp16(raw(Fp32), value, 0)), [0x3F80_0000, 0x2000]);
    assert_eq!(pack_fp16(raw(Bf16), 0x03FF, 0), 0);
}

#[test]
fn e4m3_truncates_and_saturates() {
    let settings = Settings { lf8_4b_exp: true, ..narrow(Fp16, Fp8) };
    let values = [0x3CFF, 0x9FFF, 0x2380, 0x5C00, 0xE000];
    assert_eq!(values.map(|value| pack_fp16(settings, value, 0)), [0x39, 0x80, 0x07, 0x78, 0xFF]);
}

#[test]
fn a_block_rounds_to_its_shared_exponent_and_never_holds_a_negative_zero() {
    let encode = |format, bf16: u32| Conversion::new(&narrow(Bf16, format)).encode(bf16 << 16, 127, None);
    let values = [0x3F80, 0x3FFF, 0xBF81, 0xBC00, 0xBBFF];
    assert_eq!(values.map(|value| encode(Bfp8, value)), [0x40, 0x7F, 0xC1, 0x81, 0]);
    assert_eq!(values.map(|value| encode(Bfp4, value)), [4, 7, 0xC, 0, 0]);
    assert_eq!(values.map(|value| encode(Bfp2, value)), [1, 1, 3, 0, 0]);
}

#[test]
fn stochastic_rounding_goes_up_as_often_as_the_dropped_bits_say_and_can_carry_a_block_datum_to_zero() {
    let conversion = Conversion::new(&wide(Bf16, Bfp8));
    let up = |low| (0..1 << 16).filter(|&noise| conversion.early(0x7F, low, 0, Some(noise)) != 0x3F80_0000).count();
    assert_eq!([up(0), up(0x4000)], [1, 0x4001]);
    assert_eq!([0, u32::MAX].map(|noise| conversion.encode(0x3FFF_0000, 127, Some(noise))), [0x7F, 0]);
}

#[test]
fn bytes_are_descaled_rounded_and_saturated() {
    let byte = |unsigned, value, shift| {
        pack_stored(Settings { read_unsigned: unsigned, ..wide(Int8, Int8) }, dst_encode_fp32(value), 0, shift)
    };
    assert_eq!([byte(false, SIGN | 6, 2), byte(false, SIGN | 1, 2), byte(false, 300, 0)], [0x82, 0, 127]);
    assert_eq!([byte(true, SIGN | 5, 0), byte(true, 300, 0)], [5, 255]);
    assert_eq!(pack(Settings { read_raw: true, ..wide(Int8, Int8) }, SIGN | 0x101), 0x81);
}

#[test]
fn int16_is_opaque() {
    assert_eq!(pack_stored(narrow(Int16, Int16), 0x92B4_0000, 0, 0), 0x92B4);
    assert_eq!(pack_stored(wide(Int16, Int16), 0x92B4_5678, 0, 0), 0x92B4);
}

#[test]
fn relu_modes_zero_and_clamp_about_the_threshold() {
    let relu = |apply_relu, relu_threshold| {
        let settings = Settings { apply_relu, relu_threshold, ..wide(Fp32, Fp32) };
        [0xBF80_0000, 0x3F80_0000, 0x3F80_0001, 0x4000_0000].map(|value| pack(settings, value))
    };
    assert_eq!(relu(1, 0x3F80), [0, 0x3F80_0000, 0x3F80_0001, 0x4000_0000]);
    assert_eq!(relu(2, 0x3F80), [0, 0, 0x3F80_0001, 0x4000_0000]);
    assert_eq!(relu(3, 0x3F80), [0, 0x3F80_0000, 0x3F80_0001, 0x3F80_0000]);
    assert_eq!(relu(2, 0xBF80), [0, 0, 0, 0x4000_0000]);
    assert_eq!(relu(3, 0xBF80), [0, 0x3F80_0000, 0x3F80_0001, 0xBF80_0000]);
}

#[test]
fn a_clamp_compares_the_high_19_bits_of_fp32() {
    let settings = Settings { apply_relu: 3, relu_threshold: 0x3F80, ..wide(Fp32, Fp32) };
    assert_eq!([0x3F80_1FFF, 0x3F80_2000].map(|value| pack(settings, value)), [0x3F80_1FFF, 0x3F80_0000]);
}

#[test]
fn an_early_conversion_that_the_hardware_lacks_is_undefined_but_has_a_result() {
    for (settings, expected) in
        [(wide(Fp8, Fp8), 0xBE), (narrow(Int32, Int32), 0xBFC0_0000), (narrow(Int8, Int8), 0x80)]
    {
        assert!(Conversion::new(&settings).undefined().is_some(), "{settings:?}");
        assert_eq!(pack(settings, 0xBFC0_0000), expected, "{settings:?}");
    }
}

#[test]
fn the_left_half_of_an_fp16_row_keeps_a_datum_equal_to_a_fine_threshold() {
    let settings = Settings { apply_relu: 2, relu_threshold: 0x3C01, ..narrow(Fp16, Fp16) };
    assert_eq!([7, 8].map(|column| pack_fp16(settings, 0x3C01, column)), [0x3C01, 0]);
}

#[test]
fn exponents_below_the_threshold_become_zero() {
    let settings = Settings { exp_threshold: 113, ..wide(Fp32, Fp16) };
    assert_eq!([0xB87F_FFFF, 0x3880_0000].map(|value| pack(settings, value)), [0, 0x0400]);
}

#[test]
fn wormhole_shows_round_10b_mants_extra_bits_only_to_fp16() {
    let settings = |output| Settings { arch: Arch::Wormhole, round_10b_mant: true, ..wide(Bf16, output) };
    assert_eq!(pack(settings(Fp16), 0x3F80_3000), 0x3C02);
    assert_eq!([0x3F80_EFFF, 0x3F80_F000].map(|datum| pack(settings(Fp32), datum)), [0x3F80_0000, 0x3F81_0000]);
    assert!(Conversion::new(&Settings { intermediate: Fp16, ..settings(Fp16) }).undefined().is_some());
}

#[test]
fn wormholes_relu_keeps_an_equal_fp16_datum_in_alternate_groups_of_four_columns() {
    let settings = Settings { arch: Arch::Wormhole, apply_relu: 2, relu_threshold: 0x3C01, ..narrow(Fp16, Fp16) };
    assert_eq!([3, 4, 8, 12].map(|column| pack_fp16(settings, 0x3C01, column)), [0x3C01, 0, 0x3C01, 0]);
}

fn add(adder: Adder, l1: u32, term: u32) -> u32 {
    let mut sum = l1.to_le_bytes();
    adder.accumulate(Simd::Off, &mut sum, &term.to_le_bytes());
    u32::from_le_bytes(sum)
}

#[test]
fn accumulation_follows_each_formats_rules() {
    let cases = [
        ("denormals are zero", Adder::Fp32, 0x0000_0001, 0x807F_FFFF, 0),
        ("one NaN", Adder::Fp32, 0xFF80_0001, 0, 0x7FC0_0000),
        ("ties to even", Adder::Bf16, 0x3F81, 0x3B80, 0x3F82),
        ("opposite infinities", Adder::Bf16, 0x7F80, 0xFF80, 0x7FC0),
        ("NaN in L1 outweighs a NaN", Adder::Bf16, 0xFF81, 0x7FFF, 0xFF80),
        ("a NaN term is finite", Adder::Bf16, 0xFF7F, 0x7F81, 0x7C40),
        ("large values cancel to the largest", Adder::Fp16, 0x7800, 0xF800, 0x7FFF),
        ("deep underflow saturates", Adder::Fp16, 0x0400, 0x8401, 0xFFFF),
        ("shallow underflow is zero", Adder::Fp16, 0x0400, 0x8600, 0x8000),
        ("the largest magnitude is ordinary", Adder::PlainInt32, 0x7FFF_FFFF, 0x8000_0001, 0x7FFF_FFFE),
        ("-2^31 wraps", Adder::PlainInt32, 0xFFFF_FFFF, 0x8000_0001, 0),
        ("anything lower saturates", Adder::PlainInt32, 0xFFFF_FFFF, 0x8000_0002, 0xFFFF_FFFF),
        ("overflow saturates", Adder::Fp16, 0x7FFF, 0x7FFF, 0x7FFF),
        ("sign and magnitude", Adder::Int32, 5, SIGN | 7, SIGN | 2),
        ("saturation", Adder::Int32, SIGN | 1 << 30, SIGN | 1 << 30, u32::MAX),
        ("saturation sticks", Adder::Int32, !SIGN, SIGN | 7, !SIGN),
        ("bytes are independent", Adder::Int8, 0x7F_70_05, 0x81_70_85, 0x7F_7F_00),
        ("unsigned saturation", Adder::Uint8, 0x01F0, 0x8120, 0x82FF),
    ];
    for (case, adder, l1, term, sum) in cases {
        assert_eq!(add(adder, l1, term), sum, "{case}");
    }
}

#[test]
fn vectorised_accumulation_equals_the_scalar_form() {
    let mut random = SmallRng::seed_from_u64(1);
    for adder in [Adder::Fp32, Adder::Bf16, Adder::Fp16, Adder::Int32, Adder::Int8, Adder::Uint8] {
        for _ in 0..3000 {
            let l1: [u8; 64] = std::array::from_fn(|_| random.random());
            // Terms near the sums make them cancel, tie and underflow.
            let differing = [0xFF, 0x83, 0x80][random.random_range(0..3)];
            let terms = l1.map(|byte| byte ^ random.random::<u8>() & differing);
            let (mut scalar, mut vectorised) = (l1, l1);
            adder.accumulate(Simd::Off, &mut scalar, &terms);
            adder.accumulate(Simd::Auto, &mut vectorised, &terms);
            assert_eq!(scalar, vectorised, "{adder:?} of {l1:x?} and {terms:x?}");
        }
    }
}

/// The bits of a float whose exponent is near `centre`, or at one end of the range, and whose mantissa often ties.
fn awkward_float(random: &mut SmallRng, centre: u32) -> u32 {
    let exponent = match random.random_range(0..64) {
        0 => 0,
        1 => 255,
        _ => (centre + random.random_range(0..11)).saturating_sub(5).min(255),
    };
    let mantissa = [random.random(), random.random(), 0, 0x8000, 0x7F_7FFF, 0x7F_8000][random.random_range(0..6)];
    random.random::<u32>() & SIGN | exponent << 23 | mantissa & 0x7F_FFFF
}

#[test]
fn vectorised_float_accumulation_is_exact_at_each_end_of_its_fast_range() {
    let mut random = SmallRng::seed_from_u64(2);
    for round in 0..20_000 {
        let (adder, bytes) = [(Adder::Fp32, 4), (Adder::Bf16, 2)][round % 2];
        let (centre, len) = ([0, 8, 24, 32, 127, 250][random.random_range(0..6)], 16 * random.random_range(1..7));
        let pairs = Vec::from_iter((0..len / bytes).map(|_| {
            let stored = awkward_float(&mut random, centre);
            match random.random_range(0..8) {
                0 => [0, 0],
                1 => [stored, stored ^ SIGN],
                2 => [stored, awkward_float(&mut random, 0)],
                _ => [stored, awkward_float(&mut random, centre)],
            }
        }));
        let [l1, terms] = [0, 1].map(|nth| {
            Vec::from_iter(pairs.iter().flat_map(|pair| pair[nth].to_le_bytes().into_iter().skip(4 - bytes)))
        });
        let (mut scalar, mut vectorised) = (l1.clone(), l1.clone());
        adder.accumulate(Simd::Off, &mut scalar, &terms);
        adder.accumulate(Simd::Auto, &mut vectorised, &terms);
        assert_eq!(scalar, vectorised, "{adder:?} of {l1:x?} and {terms:x?}");
    }
}

#[test]
fn rows_convert_as_their_datums_do_with_and_without_a_shortcut() {
    let (mut random, mut shortcuts) = (SmallRng::seed_from_u64(3), Vec::new());
    for _ in 0..10_000 {
        let [intermediate, other] = std::array::from_fn(|_| [Fp32, Tf32, Bf16, Bfp8][random.random_range(0..4)]);
        let settings = Settings {
            arch: Arch::ALL[random.random_range(0..2)],
            read_32b_data: random.random(),
            read_raw: random.random_ratio(1, 8),
            round_10b_mant: random.random_ratio(1, 8),
            apply_relu: [0, 0, 0, 1, 1, 2, 3][random.random_range(0..7)],
            relu_threshold: [0, 0x3F80][random.random_range(0..2)],
            exp_threshold: if random.random_ratio(1, 8) { 127 } else { 0 },
            ..narrow(intermediate, if random.random() { intermediate } else { other })
        };
        let (conversion, count) = (Conversion::new(&settings), random.random_range(1..=BATCH_ROWS));
        if !conversion.works_on_rows() {
            continue;
        }
        let (mut high, mut low, centre) = ([0; _], [0; _], [0, 3, 127, 250][random.random_range(0..4)]);
        for at in 0..16 * count {
            let datum = dst_encode_fp32(awkward_float(&mut random, centre));
            (high[at], low[at]) = ((datum >> 16) as u16, if settings.read_32b_data { datum as u16 } else { 0 });
        }
        let (mut data, mut exponents) = ([0; _], [0; _]);
        let rows = DstRows { count, high: &high, low: &low, masks: [u16::MAX; _], masked: 0 };
        let largest = conversion.convert_rows(Simd::Auto, &rows, Packed { data: &mut data, exponents: &mut exponents });

        let early = |at: usize| conversion.activate(conversion.early(high[at], low[at], 0, None), at % 16);
        assert_eq!(Some(largest), (0..16 * count).map(|at| Conversion::exponent(early(at))).max(), "{settings:?}");
        let bytes = settings.output.bits() as usize / 8;
        for (row, packed) in data.chunks(16 * bytes).take(count).enumerate() {
            let late: [u32; 16] = std::array::from_fn(|column| conversion.late(early(16 * row + column)));
            let shared = late.map(Conversion::exponent).into_iter().max().unwrap();
            let encode = |datum| conversion.encode(datum, shared, None).to_le_bytes().into_iter().take(bytes);
            assert_eq!(packed, Vec::from_iter(late.into_iter().flat_map(encode)), "{settings:?} {late:x?}");
            assert!(settings.output != Bfp8 || exponents[row] == shared, "{settings:?} {late:x?}");
        }
        if !shortcuts.contains(&conversion.shortcut) {
            shortcuts.push(conversion.shortcut);
        }
    }
    assert_eq!(shortcuts.len(), 5, "{shortcuts:?}");
}
