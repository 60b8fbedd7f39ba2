//! Products aimed at the edges of each fast form, against the specification.

use super::fma::{DST_EXPONENTS, ORDINARY_EXPONENTS, SRC_EXPONENTS};
use super::*;
use crate::Simd;
use crate::data_format::DataFormat;
use crate::matrix::{LOW_HALVES, Precision, Row16, Truncation, dst_decode_fp32, dst_encode_fp32};
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{Rng, SeedableRng, rngs::SmallRng};
use std::array::from_fn;
use std::ops::RangeInclusive;

const CASES: usize = 4000;

type Storage = [Row16; 32];

#[derive(Debug)]
struct Case {
    unit: Arithmetic,
    a: [SrcRow; COLUMNS],
    b: [SrcRow; 8],
    old: Storage,
    rows: Vec<usize>,
    read: u8,
}

fn pick<T: Copy>(rng: &mut SmallRng, choices: &[T]) -> T {
    *choices.choose(rng).unwrap()
}

/// Draws FP32 values of one kind: ordinary, with few bits so that ties are common, or as large as their exponent allows.
fn values(rng: &mut SmallRng, centre: i32, range: RangeInclusive<u8>) -> impl Fn(&mut SmallRng) -> u32 + use<> {
    let (spread, zeros) = (pick(rng, &[0, 1, 3, 7, 14, 255]), pick(rng, &[0, 0, 1, 8, 15]));
    let (forced, allowed) = pick(rng, &[(0, !0), (0, !0), (0, 0x8044_1001), (!0, !0), (!0, !0 >> 1), (0x7F_0000, !0)]);
    move |rng| {
        let exponent =
            (centre + rng.random_range(-spread..=spread)).clamp((*range.start()).into(), (*range.end()).into());
        let exponent = if rng.random_ratio(zeros, 16) { 0 } else { exponent as u32 };
        (rng.random::<u32>() | forced) & allowed & 0x807F_FFFF | exponent << 23
    }
}

fn get(storage: &Storage, row: usize, column: usize) -> u32 {
    dst_decode_fp32(u32::from(storage[row][column]) << 16 | u32::from(storage[row + LOW_HALVES][column]))
}

fn set(storage: &mut Storage, row: usize, column: usize, value: u32) {
    let datum = dst_encode_fp32(value);
    (storage[row][column], storage[row + LOW_HALVES][column]) = ((datum >> 16) as u16, datum as u16);
}

impl Case {
    /// A product whose exponents lie in `src` and `dst`, often at their ends.
    fn new(rng: &mut SmallRng, precision: Precision, src: RangeInclusive<u8>, dst: RangeInclusive<u8>) -> Self {
        let unit = Arithmetic {
            fidelity_phase: rng.random_range(0..4),
            truncations: from_fn(|_| Truncation::to(pick(rng, &[DataFormat::Tf32, DataFormat::Bf16]))),
            misnormalises_minus_one: rng.random(),
            ..Arithmetic::new(precision)
        };
        let centres = [*src.start(), *src.end(), 127, rng.random_range(src.clone())];
        let [a_centre, b_centre] = from_fn(|_| i32::from(pick(rng, &centres)));
        let dst_centre = a_centre + b_centre + unit.rebias() + pick(rng, &[0, 0, 3, 12, 20, 28, -12, -24]);
        let [of_a, of_b, of_dst] = [(a_centre, &src), (b_centre, &src), (dst_centre, &dst)]
            .map(|(centre, range)| values(rng, centre, range.clone()));
        let mut rows: Vec<_> = (0..8).map(|row| row + 16 * rng.random_range(0..2)).collect();
        rows.shuffle(rng);
        rows.truncate(pick(rng, &[8, 8, 8, 4, 1]));
        let mut case = Self {
            unit,
            a: from_fn(|_| SrcRow::from_fp32(&from_fn(|_| of_a(rng)))),
            b: from_fn(|_| SrcRow::from_fp32(&from_fn(|_| of_b(rng)))),
            old: [[0; COLUMNS]; _],
            rows,
            read: rng.random::<u8>() | pick(rng, &[0, u8::MAX]),
        };
        // The negated product, give or take a little, cancels to a few last places.
        let product = rng.random_ratio(1, 4).then(|| case.result(Simd::Off));
        for &row in &case.rows {
            for column in 0..COLUMNS {
                let cancelling = product
                    .as_ref()
                    .map(|product| (get(product, row, column) ^ 1 << 31).wrapping_add_signed(rng.random_range(-2..=2)));
                let value = cancelling.filter(|value| dst.contains(&((value >> 23) as u8)));
                set(&mut case.old, row, column, value.unwrap_or_else(|| of_dst(rng)));
            }
        }
        case
    }

    fn after(&self, work: impl FnOnce(Accumulator)) -> Storage {
        let mut storage = self.old;
        work(Accumulator { storage: &mut storage, rows: &self.rows, read: self.read });
        storage
    }

    fn result(&self, simd: Simd) -> Storage {
        self.after(|dst| self.unit.matrix_product(simd, &self.a, &self.b, dst))
    }

    fn check(&self) {
        assert_eq!(self.result(Simd::Auto), self.result(Simd::Off), "{self:x?}");
    }

    /// Also checks how many rows the form with multiply-adds takes.
    fn check_covered(&self, rows: usize) {
        self.check();
        if Simd::Auto.avx2() {
            let b = &self.b[..self.rows.len()];
            self.after(|dst| {
                // SAFETY: the host has AVX2 and FMA.
                let done = unsafe { fma::matrix_product(&self.unit, &self.a, b, dst) };
                assert_eq!(done, rows, "{self:x?}");
            });
        }
    }
}

#[test]
fn multiply_adds_are_exact_throughout_their_range() {
    let rng = &mut SmallRng::seed_from_u64(1);
    for index in 0..CASES {
        let case = Case::new(rng, [Precision::Bf16, Precision::Fp32][index % 2], ORDINARY_EXPONENTS, DST_EXPONENTS);
        case.check_covered(case.rows.len());
    }
}

#[test]
fn tiny_operands_are_covered_unless_a_lane_has_only_tiny_products() {
    let (rng, mut counts) = (&mut SmallRng::seed_from_u64(4), [0; 2]);
    for index in 0..CASES {
        let case = Case::new(rng, [Precision::Bf16, Precision::Fp32][index % 2], SRC_EXPONENTS, DST_EXPONENTS);
        let is_lost = |b: &SrcRow, lane: usize| {
            let factors = (0..8).map(|k| lane % 2 * 8 + k).map(|k| [case.a[k].exponents[lane / 2], b.exponents[k]]);
            let largest = factors.filter(|pair| !pair.contains(&0)).map(|[a, b]| a.saturating_add(b)).max();
            largest.is_some_and(|largest| largest <= *SRC_EXPONENTS.end())
        };
        let lost = case.b[..case.rows.len()].iter().any(|b| (0..2 * COLUMNS).any(|lane| is_lost(b, lane)));
        case.check_covered(if lost { 0 } else { case.rows.len() });
        counts[usize::from(lost)] += 1;
    }
    assert!(counts.iter().all(|&count| count > CASES / 5), "{counts:?}");
}

#[test]
fn one_datum_out_of_range_or_an_option_leaves_the_product_to_integers() {
    let rng = &mut SmallRng::seed_from_u64(2);
    for index in 0..CASES / 4 {
        let mut case = Case::new(rng, [Precision::Bf16, Precision::Fp32][index % 2], ORDINARY_EXPONENTS, DST_EXPONENTS);
        let (row, column) = (rng.random_range(0..case.rows.len()), rng.random_range(0..COLUMNS));
        let [src, dst] = [SRC_EXPONENTS, DST_EXPONENTS]
            .map(|range| u32::from(pick(rng, &[1, range.start() - 1, range.end() + 1, 255])));
        case.read |= 1 << row;
        let change = rng.random_range(0..8);
        match change {
            0 | 1 => case.a[rng.random_range(0..COLUMNS)].set(column, src),
            2 | 3 => case.b[row].set(column, src),
            4 | 5 => set(&mut case.old, case.rows[row], column, dst << 23),
            6 => case.unit.keep_src_b_denormals = true,
            _ => case.unit.truncations[row % 2] = Truncation::to(DataFormat::Fp16),
        }
        case.check_covered(if matches!(change, 4 | 5) { row } else { 0 });
    }
}

#[test]
fn rows_of_zeros_only_normalise_dst() {
    use Precision::*;
    let rng = &mut SmallRng::seed_from_u64(3);
    for index in 0..CASES {
        let (src, dst) = if rng.random() { (0..=255, 0..=255) } else { (ORDINARY_EXPONENTS, DST_EXPONENTS) };
        let mut case = Case::new(rng, [Bf16, Fp16, Fp32, Fp32FromFp16][index % 4], src, dst);
        case.unit.keep_src_b_denormals = rng.random_ratio(1, 8);
        let [some, one] = [rng.random::<u16>(), 1 << rng.random_range(0..COLUMNS)];
        let (live_a, live_b) = pick(rng, &[(!0, 0), (!0, one), (!0, some), (0, !0), (one, !0)]);
        for (rows, live) in [(&mut case.a[..], live_a), (&mut case.b[..], live_b)] {
            let dead = rows.iter_mut().enumerate().filter(|(row, _)| live >> row & 1 == 0);
            dead.for_each(|(_, row)| row.exponents = [0; COLUMNS]);
        }
        let (row, column) = (pick(rng, &case.rows), rng.random_range(0..COLUMNS));
        if rng.random() {
            case.old = [[0; COLUMNS]; _];
        }
        set(&mut case.old, row, column, pick(rng, &[0, 1, 1 << 16, 1 << 31, 0x7F80_0001, u32::MAX]));
        case.check();
    }
}

#[test]
fn a_row_is_copied_only_if_all_of_its_operands_repeat() {
    use Precision::*;
    let rng = &mut SmallRng::seed_from_u64(5);
    for index in 0..CASES {
        let mut case = Case::new(rng, [Bf16, Fp16, Fp32, Fp32FromFp16][index % 4], ORDINARY_EXPONENTS, DST_EXPONENTS);
        let first = rng.random_range(0..case.rows.len());
        for row in first..case.rows.len() {
            case.b[row] = case.b[first];
            for half in [0, LOW_HALVES] {
                case.old[case.rows[row] + half] = case.old[case.rows[first] + half];
            }
        }
        case.read = pick(rng, &[0, u8::MAX, u8::MAX]);
        let (row, column) = (rng.random_range(0..case.rows.len()), rng.random_range(0..COLUMNS));
        match rng.random_range(0..6) {
            0 => case.b[row].fractions[column] ^= 1 << 14,
            1 => case.b[row].exponents[column] ^= 1,
            2 => case.old[case.rows[row]][column] ^= 1 << 12,
            3 => case.old[case.rows[row] + LOW_HALVES][column] ^= 1 << 15,
            4 => case.read ^= 1 << row,
            _ => {}
        }
        case.check();
    }
}
