//! How each kind of endless wait is usually mended.

type Fix = Option<&'static str>;

pub(super) const BUFFER: Fix =
    Some("make the producer push as many pages as the consumer waits for and pops, in blocks that fit the buffer");
pub(super) const WORD: Fix = Some(
    "check that each signal is sent to the right tile, as many times as it is awaited, and that no reset of the \
     semaphore erases a signal",
);
pub(super) const BARRIER: Fix =
    Some("pass each multicast the number of tiles that receive it, and use each NoC from only one core of a tile");
pub(super) const DST: Fix = Some("pair each acquire of Dst with a commit, and each wait for Dst with a release");
pub(super) const OPERANDS: Fix = Some(
    "unpack as many operands as the math thread uses, and initialise the unpack and math threads for the same \
     operation",
);
pub(super) const STALE: Fix = Some("put a fence in the loop; in TT-Metalium that is invalidate_l1_cache()");
pub(super) const LOOP: Fix =
    Some("check the loop's condition; a word that another core changes must be read through a volatile pointer");
