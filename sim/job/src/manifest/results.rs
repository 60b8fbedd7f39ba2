//! What a manifest wants done with tensors after the run.

use super::schema::TensorTable;
use crate::error::{Result, ensure};
use crate::tensor::element_name;
use crate::{Npy, Run, Tensor, files};
use std::path::{Path, PathBuf};

/// The files of expected values stay in memory during the run.
const MAX_EXPECTED_GIB: u64 = 4;

/// A manifest's outputs and expected values.
#[derive(Debug, Default)]
pub struct Results {
    outputs: Vec<(u32, PathBuf)>,
    expectations: Vec<Expectation>,
}

#[derive(Debug)]
struct Expectation {
    tensor: u32,
    name: String,
    path: PathBuf,
    wanted: Npy,
    atol: f64,
    rtol: f64,
}

/// Refuses files of expected values that are too large together.
pub(super) fn check_expected_bytes<'a>(tables: impl Iterator<Item = &'a TensorTable>, folder: &Path) -> Result<()> {
    let files = tables.filter_map(|table| folder.join(&table.expect.as_ref()?.file).metadata().ok());
    let bytes = files.map(|file| file.len()).fold(0, u64::saturating_add);
    ensure!(bytes <= MAX_EXPECTED_GIB << 30, "the files of `expect` take at most {MAX_EXPECTED_GIB} GiB");
    Ok(())
}

impl Results {
    /// Takes note of a tensor's `output` and `expect`, and finds now what would fail after the run.
    pub(super) fn add(&mut self, table: &TensorTable, folder: &Path, tensor: u32, shape: &[usize]) -> Result<()> {
        if let Some(path) = table.output.as_ref().map(|output| folder.join(output)) {
            files::check_writable(&path)?;
            self.outputs.push((tensor, path));
        }
        if let Some(expect) = &table.expect {
            let (path, atol, rtol) = (folder.join(&expect.file), expect.atol, expect.rtol);
            ensure!(atol >= 0.0 && rtol >= 0.0, "`atol` and `rtol` must be zero or more");
            let wanted = Npy::read(&path)?;
            ensure!(wanted.shape() == shape, "{} has the shape {:?}, not {shape:?}", path.display(), wanted.shape());
            self.expectations.push(Expectation { tensor, name: table.name.clone(), path, wanted, atol, rtol });
        }
        Ok(())
    }

    /// Writes each output file.
    pub fn write_outputs(&self, run: &mut Run) -> Result<()> {
        self.outputs.iter().try_for_each(|(tensor, path)| Npy::write(path, &run.tensor(*tensor)?))
    }

    /// A sentence for each tensor that is not as expected.
    pub fn mismatches(&self, run: &mut Run) -> Result<Vec<String>> {
        let check = |it: &Expectation| run.tensor(it.tensor).map(|tensor| it.mismatch(&tensor)).transpose();
        self.expectations.iter().filter_map(check).collect()
    }
}

impl Expectation {
    fn mismatch(&self, tensor: &Tensor) -> Option<String> {
        let mut wrong = tensor.values().enumerate().filter(|&(index, got)| !self.is_close(got, self.wanted.get(index)));
        let (first, got) = wrong.next()?;
        Some(format!(
            "tensor `{}` differs from {} in {} of {} elements; {} is {got:?}, not {:?}",
            self.name,
            self.path.display(),
            1 + wrong.count(),
            tensor.matrices.elements(),
            element_name(tensor.shape(), first),
            self.wanted.get(first)
        ))
    }

    fn is_close(&self, got: f64, wanted: f64) -> bool {
        let within = wanted.is_finite() && (got - wanted).abs() <= self.atol + self.rtol * wanted.abs();
        within || got == wanted || got.is_nan() && wanted.is_nan()
    }
}
