//! What a manifest's tensor starts with.

use super::schema::{Extent, TensorTable};
use crate::error::{Error, Result, bail, ensure};
use crate::tensor::{Matrices, TILE};
use crate::{Npy, Tensor};
use std::borrow::Cow;
use std::path::Path;

/// Builds the whole tensor. `earlier` finds a tensor by name.
pub(super) fn build<'a>(
    table: &TensorTable,
    folder: &Path,
    extent: Extent,
    earlier: impl FnOnce(&str) -> Result<Cow<'a, Tensor>>,
) -> Result<Tensor> {
    let TensorTable { input, values, fill, random, tile_mask_of, .. } = table;
    let sources = [input.is_some(), values.is_some(), fill.is_some(), random.is_some(), tile_mask_of.is_some()];
    ensure!(
        sources.into_iter().filter(|&given| given).count() <= 1,
        "give only one of `input`, `values`, `fill`, `random` and `tile_mask_of`"
    );
    let (format, layout) = (table.format.0, table.layout.0);
    let stated = table.shape_on(extent);
    let stated_shape = || stated.as_deref().ok_or(Error::new("missing key `shape`"));
    if let Some(input) = input {
        let path = folder.join(input);
        let array = Npy::read(&path)?;
        let tensor = check_shape(stated.as_deref(), array.shape())
            .and_then(|()| Tensor::from_fn(format, layout, array.shape(), |index| array.get(index)));
        tensor.map_err(|error| error.within(path.display()))
    } else if let Some(values) = values {
        let shape = stated.clone().unwrap_or(vec![values.len()]);
        let elements = Matrices::of(&shape)?.elements();
        ensure!(elements == values.len(), "the shape {shape:?} needs {elements} values, not {}", values.len());
        Tensor::from_fn(format, layout, &shape, |index| values[index])
    } else if let Some(name) = tile_mask_of {
        let (shape, mask) = tile_mask(&*earlier(name)?);
        check_shape(stated.as_deref(), &shape)?;
        Tensor::from_fn(format, layout, &shape, |index| mask[index].into())
    } else if let Some(random) = random {
        Tensor::from_fn(format, layout, stated_shape()?, random.values(format, stated_shape()?)?)
    } else if let Some(value) = *fill {
        Tensor::from_fn(format, layout, stated_shape()?, |_| value)
    } else {
        Tensor::zeros(format, layout, stated_shape()?)
    }
}

fn check_shape(stated: Option<&[usize]>, actual: &[usize]) -> Result<()> {
    match stated {
        Some(stated) if stated != actual => bail!("the contents have the shape {actual:?}, but `shape` is {stated:?}"),
        _ => Ok(()),
    }
}

/// The shape of the tensor's grid of tiles, and whether each holds anything but zeros.
fn tile_mask(tensor: &Tensor) -> ([usize; 2], Vec<bool>) {
    let grid = tensor.matrices.blocks([TILE; 2]);
    let mut mask = vec![false; grid[0] * grid[1]];
    for (index, _) in tensor.values().enumerate().filter(|&(_, value)| value != 0.0) {
        mask[tensor.matrices.locate(index, [TILE; 2]).0] = true;
    }
    (grid, mask)
}
