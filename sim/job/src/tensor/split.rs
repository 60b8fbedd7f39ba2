//! A tensor cut into equal parts along one axis, and joined again.

use super::paged::{FACE, Tensor};
use crate::error::{Result, ensure};

/// How the elements of a whole are dealt to its parts: in row-major order, `run` at a time to each in turn.
struct Runs {
    run: usize,
    parts: usize,
}

impl Runs {
    fn new(part_shape: &[usize], axis: usize, parts: usize) -> Self {
        Self { run: part_shape[axis..].iter().product(), parts }
    }

    fn index_in_whole(&self, part: usize, index: usize) -> usize {
        (index / self.run * self.parts + part) * self.run + index % self.run
    }

    fn part_and_index(&self, index: usize) -> (usize, usize) {
        let run = index / self.run;
        (run % self.parts, run / self.parts * self.run + index % self.run)
    }
}

impl Tensor {
    /// One of `count` equal parts along an axis, with its sizes checked and no bytes yet.
    pub(crate) fn part_without_data(&self, axis: usize, count: usize) -> Result<Self> {
        let mut shape = self.shape().to_vec();
        ensure!(axis < shape.len(), "the shape {shape:?} has no axis {axis} to split; axes are numbered from 0");
        ensure!(
            shape[axis].is_multiple_of(count),
            "axis {axis} of {shape:?} cannot be split evenly over {count} chips"
        );
        shape[axis] /= count;
        ensure!(
            count == 1 || !self.format.shares_exponents() || axis + 1 < shape.len() || shape[axis].is_multiple_of(FACE),
            "{FACE} elements of a row of {} share an exponent, so each chip's part needs a multiple of \
             {FACE} columns, not {}",
            self.format,
            shape[axis]
        );
        Self::without_data(self.format, self.layout, &shape)
    }

    /// Its `count` parts along an axis.
    pub(crate) fn split(&self, axis: usize, count: usize) -> Result<Vec<Self>> {
        let (sized, is_zero) = (self.part_without_data(axis, count)?, self.bytes.iter().all(|&byte| byte == 0));
        let (shape, runs) = (sized.shape(), Runs::new(sized.shape(), axis, count));
        let part = |part| match is_zero {
            true => Self::zeros(self.format, self.layout, shape),
            false => Self::from_fn(self.format, self.layout, shape, |it| self.get(runs.index_in_whole(part, it))),
        };
        (0..count).map(part).collect()
    }

    /// The whole that [`Self::split`] gave these parts of.
    pub(crate) fn join(parts: &[Self], axis: usize) -> Result<Self> {
        let (first, runs) = (&parts[0], Runs::new(parts[0].shape(), axis, parts.len()));
        let mut shape = first.shape().to_vec();
        shape[axis] *= parts.len();
        Self::from_fn(first.format, first.layout, &shape, |index| {
            let (part, index) = runs.part_and_index(index);
            parts[part].get(index)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tensor::{Format, Layout};

    #[test]
    fn a_split_gives_the_slices_that_numpy_does_and_a_join_undoes_it() {
        let whole = Tensor::from_fn(Format::Int32, Layout::Tiled, &[2, 2, 4], |index| index as f64).unwrap();
        let second_parts = [[8, 9, 10, 11, 12, 13, 14, 15], [4, 5, 6, 7, 12, 13, 14, 15], [2, 3, 6, 7, 10, 11, 14, 15]];
        for (axis, expected) in second_parts.into_iter().enumerate() {
            let parts = whole.split(axis, 2).unwrap();
            assert!(parts[1].values().eq(expected.map(f64::from)), "axis {axis}");
            assert_eq!(Tensor::join(&parts, axis).unwrap(), whole);
        }
    }
}
