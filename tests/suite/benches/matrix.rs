//! The speed of the Matrix Unit's arithmetic, with accumulation into Dst. An iteration is one instruction.

use criterion::Criterion;
use rand::{Rng, SeedableRng, rngs::SmallRng};
use std::array::from_fn;
use std::hint::black_box;
use ttsim_isa::Simd;
use ttsim_isa::matrix::{Accumulator, Arithmetic, COLUMNS, Elementwise, Precision, SrcRow};

fn main() {
    let mut criterion = Criterion::default().configure_from_args();
    let mut group = criterion.benchmark_group("matrix");
    let mut rng = SmallRng::seed_from_u64(0);
    let mut row = |_| SrcRow::from_fp32(&from_fn(|_| rng.random_range(-2.0..2_f32).to_bits()));
    let (a, b): ([SrcRow; COLUMNS], [SrcRow; 8]) = (from_fn(&mut row), from_fn(&mut row));
    for (name, operation, precision, simd) in [
        ("MVMUL into BF16", None, Precision::Bf16, Simd::Auto),
        ("MVMUL into FP32", None, Precision::Fp32, Simd::Auto),
        ("MVMUL into INT32", None, Precision::Int32, Simd::Auto),
        ("MVMUL into BF16, scalar", None, Precision::Bf16, Simd::Off),
        ("ELWADD into BF16", Some(Elementwise::Add), Precision::Bf16, Simd::Auto),
        ("ELWMUL into FP32", Some(Elementwise::Multiply), Precision::Fp32, Simd::Auto),
    ] {
        let unit = Arithmetic::new(precision);
        let mut storage = [[0; COLUMNS]; 16];
        let mut instruction = || {
            let dst = black_box(Accumulator { storage: &mut storage, rows: &[0, 1, 2, 3, 4, 5, 6, 7], read: u8::MAX });
            match black_box(operation) {
                None => black_box(unit).matrix_product(simd, black_box(&a), black_box(&b), dst),
                Some(operation) => black_box(unit).elementwise(simd, operation, &a.as_chunks().0[0], &b, dst),
            }
        };
        group.bench_function(name, |bencher| bencher.iter(&mut instruction));
    }
    group.finish();
}
