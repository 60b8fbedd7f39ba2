//! Every n-th item of a slice, so that n threads can each have a share of neighbouring tiles.

use std::marker::PhantomData;
use std::ptr::NonNull;

/// Exclusive access to the items `first`, `first + stride`, and so on.
pub(super) struct Strided<'a, T> {
    items: NonNull<[T]>,
    first: usize,
    stride: usize,
    borrow: PhantomData<&'a mut [T]>,
}

// SAFETY: it stands for a `&mut T` to each of its items.
unsafe impl<T: Send> Send for Strided<'_, T> {}

impl<'a, T> Strided<'a, T> {
    /// Deals `items` out to `stride` shares. Lists of references would need no `unsafe`, but they would have to be made
    /// anew and pass between the host's cores in every window.
    pub(super) fn deal(items: &'a mut [T], stride: usize) -> impl Iterator<Item = Self> {
        let items = NonNull::from(items);
        (0..stride).map(move |first| Self { items, first, stride, borrow: PhantomData })
    }

    /// The share's item with this number.
    #[inline]
    pub(super) fn get(&mut self, number: usize) -> Option<&mut T> {
        let index = number.checked_mul(self.stride)?.checked_add(self.first)?;
        // SAFETY: the index is within the slice, which is borrowed for `'a`, and no other share has its remainder.
        (index < self.items.len()).then(|| unsafe { self.items.cast::<T>().add(index).as_mut() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_item_is_in_one_share() {
        let mut items = [0; 7];
        for (mut share, mark) in Strided::deal(&mut items, 3).zip([1, 10, 100]) {
            (0..9).chain([usize::MAX]).for_each(|number| _ = share.get(number).map(|item| *item += mark));
        }
        assert_eq!(items, [1, 10, 100, 1, 10, 100, 1]);
    }
}
