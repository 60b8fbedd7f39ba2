//! Room for the tiles in huge pages. Each window visits a few pages of every tile, which is more than a host's TLB holds.

const HUGE_PAGE_BYTES: usize = 2 << 20;

/// An empty vector with room for `capacity` items. Linux is asked to back it with huge pages, and is free to refuse.
pub(crate) fn with_capacity<T>(capacity: usize) -> Vec<T> {
    let mut items = Vec::<T>::with_capacity(capacity);
    let (start, bytes) = (items.as_mut_ptr().cast::<u8>(), capacity * size_of::<T>());
    let skipped = start.align_offset(HUGE_PAGE_BYTES).min(bytes);
    let whole_pages = (bytes - skipped) / HUGE_PAGE_BYTES * HUGE_PAGE_BYTES;
    // SAFETY: the range lies within the vector's allocation, and this advice changes no byte of it.
    #[cfg(target_os = "linux")]
    unsafe {
        libc::madvise(start.add(skipped).cast(), whole_pages, libc::MADV_HUGEPAGE);
    }
    items
}
