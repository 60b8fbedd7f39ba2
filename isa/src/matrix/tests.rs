use super::*;
use crate::data_format::DataFormat;
use rand::{Rng, SeedableRng, rngs::SmallRng};
use std::array::from_fn;

const ROWS: [usize; 8] = [0, 1, 2, 3, 4, 5, 6, 7];

fn unit(precision: Precision, fidelity_phase: u8) -> Arithmetic {
    Arithmetic { fidelity_phase, ..Arithmetic::new(precision) }
}

fn filled(value: f32) -> SrcRow {
    SrcRow::from_fp32(&[value.to_bits(); COLUMNS])
}

/// Runs `operation` in both forms on a Dst full of `old`, in the usual layout, and returns the first new datum.
fn onto(old: u32, operation: impl Fn(Simd, Accumulator)) -> u32 {
    let [scalar, vector] = [Simd::Off, Simd::Auto].map(|simd| {
        let mut storage: [Row16; 16] =
            from_fn(|row| [(dst_encode_fp32(old) >> if row < 8 { 16 } else { 0 }) as u16; _]);
        operation(simd, Accumulator { storage: &mut storage, rows: &ROWS, read: u8::MAX });
        dst_decode_fp32(u32::from(storage[0][0]) << 16 | u32::from(storage[LOW_HALVES][0]))
    });
    assert_eq!(scalar, vector);
    scalar
}

/// `old` plus the sum of `a[k] * b`.
fn dot(unit: Arithmetic, a: &[f32], b: f32, old: f32) -> f32 {
    let a = from_fn(|k| filled(a.get(k).copied().unwrap_or(0.0)));
    f32::from_bits(onto(old.to_bits(), |simd, dst| unit.matrix_product(simd, &a, &[filled(b); 8], dst)))
}

#[test]
fn four_fidelity_phases_give_the_whole_product_of_two_bf16_values() {
    let (a, b) = (1.0 + 127.0 / 128.0, -1.0 - 85.0 / 128.0);
    assert_eq!(dot(unit(Precision::Fp32, 0), &[a], b, 0.0), (1.0 + 15.0 / 16.0) * (-1.0 - 42.0 / 64.0));
    assert_eq!((0..4).fold(0.0, |sum, phase| dot(unit(Precision::Fp32, phase), &[a], b, sum)), a * b);
}

#[test]
fn a_lane_keeps_ten_fractional_bits_and_sends_ties_away_from_zero() {
    let (fp32, tiny) = (unit(Precision::Fp32, 0), 2_f32.powi(-11));
    assert_eq!(dot(fp32, &[1.0, tiny], 1.0, 0.0), 1.0 + 2.0 * tiny);
    assert_eq!(dot(fp32, &[1.0, -tiny], 1.0, 0.0), 1.0 - 2.0 * tiny);
    assert_eq!(dot(fp32, &[1.0, tiny / 2.0], 1.0, 0.0), 1.0);
    assert_eq!(dot(fp32, &[1.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, tiny / 2.0], 1.0, 0.0), 1.0 + tiny / 2.0);
}

#[test]
fn a_lanes_sum_is_aligned_to_dst_with_ties_upwards() {
    let (fp32, half_ulp) = (unit(Precision::Fp32, 0), f32::EPSILON / 2.0);
    assert_eq!(dot(fp32, &[half_ulp], 1.0, 1.5), 1.5 + f32::EPSILON);
    assert_eq!(dot(fp32, &[-half_ulp], 1.0, 1.5), 1.5);
}

#[test]
fn wormhole_turns_a_sum_of_minus_one_last_place_into_minus_sixteen() {
    let wormhole = |precision| Arithmetic { misnormalises_minus_one: true, ..unit(precision, 0) };
    let old = 1.0 + f32::EPSILON;
    assert_eq!(dot(unit(Precision::Fp32, 0), &[1.0], 1.0, -old), -f32::EPSILON);
    assert_eq!(dot(wormhole(Precision::Fp32), &[1.0], 1.0, -old), -16.0);
    assert_eq!(dot(wormhole(Precision::Fp32), &[-1.0], 1.0, old), f32::EPSILON);
    assert_eq!(dot(wormhole(Precision::Bf16), &[1.0, -1.0 / 1024.0], 1.0, -1.0), -1.0 / 1024.0);
}

#[test]
fn truncation_hides_the_bits_beyond_an_operands_format() {
    let low_part = |format| {
        let truncations = [Truncation::to(format), Truncation::NONE];
        dot(Arithmetic { truncations, ..unit(Precision::Fp32, 1) }, &[1.0 + 5.0 / 512.0], 1.0, 0.0)
    };
    assert_eq!([DataFormat::Tf32, DataFormat::Bf16].map(low_part), [5.0 / 512.0, 4.0 / 512.0]);
}

#[test]
fn stochastic_rounding_goes_up_as_often_as_the_dropped_bits_say() {
    let (ulp, seeded) = (1.0 / 128.0, |seed| Arithmetic { noise: Some(seed), ..unit(Precision::Bf16, 0) });
    let raised = |term| (0..400).filter(|&seed| dot(seeded(seed), &[term], 1.0, 1.0) == 1.0 + ulp).count();
    assert_eq!([raised(0.0), raised(ulp)], [0, 400]);
    assert!((70..130).contains(&raised(ulp / 4.0)));
}

#[test]
fn results_out_of_range_become_infinity_or_positive_zero() {
    let bf16 = unit(Precision::Bf16, 0);
    assert_eq!(dot(bf16, &[-1e30], 1e30, 0.0), f32::NEG_INFINITY);
    assert_eq!(dot(bf16, &[-1e-30], 1e-30, 0.0).to_bits(), 0);
    assert_eq!(dot(bf16, &[f32::INFINITY], 0.0, 3.0), 3.0);
    assert_eq!(dot(bf16, &[f32::INFINITY], 0.25, 0.0), 2_f32.powi(126));
}

#[test]
fn integer_sums_are_exact_until_they_saturate() {
    let integer = |value: i16| SrcRow::from_fp16(&[(value as u16 & 0x8000) | 16 << 10 | value.unsigned_abs(); COLUMNS]);
    let product = |old| {
        let (a, b) = ([integer(-255); COLUMNS], [integer(1023); 8]);
        (0..4).fold(old, |old, phase| {
            onto(old, |simd, dst| unit(Precision::Int32, phase).matrix_product(simd, &a, &b, dst))
        })
    };
    assert_eq!(product(5), 1 << 31 | (16 * 255 * 1023 - 5));
    assert_eq!(product(0xFFFF_FF00), u32::MAX);
}

#[test]
fn a_pool_finds_the_scaled_maximum_and_its_index() {
    let a = from_fn(|row| filled(if row == 2 { -0.5 } else { -3.0 }));
    let pool = |dst, arg_max| {
        MaxPool { src: PoolFormat::Bf16, dst, arg_max }.reduce(Simd::Auto, &[u32::MAX; _], &a, &filled(4.0))[0]
    };
    assert_eq!(dst_decode_fp32(pool(PoolFormat::Tf32, false)), (-2_f32).to_bits());
    assert_eq!(dst_decode_fp32(pool(PoolFormat::Bf16, true)), (-2_f32).to_bits() | 6);
}

#[test]
fn the_vector_form_gives_the_scalar_forms_bits() {
    use Precision::*;
    let mut rng = SmallRng::seed_from_u64(1);
    for case in 0..4000 {
        let precision = [Bf16, Fp16, Fp32, Fp32FromFp16][case % 4];
        let formats = [DataFormat::Tf32, DataFormat::Tf32, DataFormat::Bf16, DataFormat::Fp16, DataFormat::Bfp4a];
        let unit = Arithmetic {
            keep_src_b_denormals: rng.random_ratio(1, 8),
            truncations: from_fn(|_| Truncation::to(formats[rng.random_range(0..formats.len())])),
            misnormalises_minus_one: rng.random(),
            ..unit(precision, rng.random_range(0..4))
        };
        let one = precision.exponent_of_one();
        let [a_centre, b_centre] = from_fn(|_| if rng.random() { one } else { rng.random_range(0..=2 * one + 1) });
        let spread = [0, 1, 3, 12, 255][rng.random_range(0..5)];
        let (forced, allowed) = [(0, !0), (0, !0), (0x3FF00, 0x3FFFF), (0, 0x70000)][rng.random_range(0..4)];
        let mut datum = |centre: i32| {
            let exponent = (centre + rng.random_range(-spread..=spread)).clamp(0, 255) as u32;
            (rng.random::<u32>() & 0x7_FF00 | forced) & allowed | if rng.random_ratio(1, 16) { 0 } else { exponent }
        };
        let a: [SrcRow; COLUMNS] = from_fn(|_| SrcRow::from_bits(&from_fn(|_| datum(a_centre))));
        let b: [SrcRow; 8] = from_fn(|_| SrcRow::from_bits(&from_fn(|_| datum(b_centre))));
        let dst_centre = a_centre + b_centre + unit.rebias();
        let old: [Row16; 16] =
            from_fn(|_| from_fn(|_| datum(dst_centre)).map(|bits| (bits >> 3 & 0xFF00 | bits & 0xFF) as u16));
        let read = if rng.random_ratio(1, 4) { 0 } else { rng.random::<u8>() | rng.random::<u8>() };
        for operation in [None, Some(Elementwise::Add), Some(Elementwise::Subtract), Some(Elementwise::Multiply)] {
            let [scalar, vector] = [Simd::Off, Simd::Auto].map(|simd| {
                let mut storage = old;
                let dst = Accumulator { storage: &mut storage, rows: &ROWS, read };
                match operation {
                    None => unit.matrix_product(simd, &a, &b, dst),
                    Some(operation) => unit.elementwise(simd, operation, a.first_chunk().unwrap(), &b, dst),
                }
                storage
            });
            assert_eq!(scalar, vector, "case {case}: {operation:?} {unit:?}");
        }
    }
}
