//! How each kind of endless wait is usually mended.

type Fix = Option<&'static str>;

pub(super) const BUFFER: Fix =
    Some("let the producer push as many pages as the consumer waits for and pops, in blocks that fit the buffer");
pub(super) const WORD: Fix =
    Some("see that each signal is sent, to the right tile and as often as it is awaited, and that no reset wipes one");
pub(super) const BARRIER: Fix =
    Some("give a multicast the number of tiles that receive it, and let only one core of a tile use each NoC");
pub(super) const DST: Fix = Some("pair each acquire of Dst with a commit, and each wait for it with a release");
pub(super) const OPERANDS: Fix =
    Some("unpack as many operands as the math thread uses, and initialise both for the same operation");
pub(super) const STALE: Fix = Some("put a fence in the loop; in TT-Metalium that is invalidate_l1_cache()");
pub(super) const LOOP: Fix =
    Some("check the loop's condition; a word that another core changes must be read through a volatile pointer");
