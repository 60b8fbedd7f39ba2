//! What a manifest wants done with tensors after the run.

use super::schema::TensorTable;
use crate::error::{Result, ensure};
use crate::tensor::element_name;
use crate::{Npy, Run, Tensor, files};
use std::path::{Path, PathBuf};
use ttsim_base::ChipId;
use ttsim_chip::Cluster;

/// The files of expected values stay in memory during the run.
const MAX_EXPECTED_GIB: u64 = 4;

/// A manifest's outputs and expected values.
#[derive(Debug, Default)]
pub struct Results {
    /// Each with its chip, unless it is of the whole tensor.
    outputs: Vec<(u32, Option<ChipId>, PathBuf)>,
    expectations: Vec<Expectation>,
}

#[derive(Debug)]
struct Expectation {
    tensor: u32,
    /// The chips whose copies are compared, or just `None` for the whole tensor.
    copies: Vec<Option<ChipId>>,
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
    ensure!(bytes <= MAX_EXPECTED_GIB << 30, "the `expect` files may take at most {MAX_EXPECTED_GIB} GiB");
    Ok(())
}

impl Results {
    /// Takes note of a tensor's `output` and `expect`, and finds now what would fail after the run.
    pub(super) fn add(
        &mut self,
        table: &TensorTable,
        folder: &Path,
        cluster: &Cluster,
        tensor: u32,
        shape: &[usize],
    ) -> Result<()> {
        for (chip, path) in table.outputs(cluster).into_iter().map(|(chip, path)| (chip, folder.join(path))) {
            files::check_writable(&path)?;
            self.outputs.push((tensor, chip, path));
        }
        if let Some(expect) = &table.expect {
            let (path, atol, rtol) = (folder.join(&expect.file), expect.atol, expect.rtol);
            ensure!(atol >= 0.0 && rtol >= 0.0, "`atol` and `rtol` must be zero or more");
            let wanted = Npy::read(&path)?;
            ensure!(wanted.shape() == shape, "{} has the shape {:?}, not {shape:?}", path.display(), wanted.shape());
            let chips = table.chips().on(cluster)?;
            let has_copies = table.split.is_none() && chips.count() > 1;
            let copies = if has_copies { chips.iter().map(Some).collect() } else { vec![None] };
            self.expectations.push(Expectation { tensor, copies, name: table.name.clone(), path, wanted, atol, rtol });
        }
        Ok(())
    }

    /// Writes each output file.
    pub fn write_outputs(&self, run: &mut Run) -> Result<()> {
        self.outputs.iter().try_for_each(|(tensor, chip, path)| Npy::write(path, &read(run, *tensor, *chip)?))
    }

    /// A sentence for each tensor that is not as expected.
    pub fn mismatches(&self, run: &mut Run) -> Result<Vec<String>> {
        let copies = self.expectations.iter().flat_map(|it| it.copies.iter().map(move |&chip| (it, chip)));
        copies
            .filter_map(|(it, chip)| read(run, it.tensor, chip).map(|tensor| it.mismatch(&tensor, chip)).transpose())
            .collect()
    }
}

fn read(run: &mut Run, tensor: u32, chip: Option<ChipId>) -> Result<Tensor> {
    if let Some(chip) = chip { run.tensor_on(chip, tensor) } else { run.tensor(tensor) }
}

impl Expectation {
    fn mismatch(&self, tensor: &Tensor, chip: Option<ChipId>) -> Option<String> {
        let mut wrong = tensor.values().enumerate().filter(|&(index, got)| !self.is_close(got, self.wanted.get(index)));
        let (first, got) = wrong.next()?;
        Some(format!(
            "tensor `{}`{} differs from {} in {} of {} elements; {} is {got:?}, not {:?}",
            self.name,
            chip.map(|chip| format!(" on chip {}", chip.0)).unwrap_or_default(),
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
