//! The kinds of the sanitizer's findings.

use crate::finding::Severity;

/// A row has the name, the severity, and how such a fault is usually mended.
macro_rules! kinds {
    ($($(#[$doc:meta])* $kind:ident = $name:literal, $severity:ident, $fix:literal;)*) => {
        /// A kind of finding.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Kind {
            $($(#[$doc])* $kind,)*
        }

        impl Kind {
            /// Every kind.
            pub const ALL: &[Self] = &[$(Self::$kind),*];

            /// The name that reports show and suppressions take.
            pub fn name(self) -> &'static str {
                [$($name),*][self as usize]
            }

            /// Whether it is an error or a warning.
            pub fn severity(self) -> Severity {
                [$(Severity::$severity),*][self as usize]
            }

            pub(super) fn usual_fix(self) -> &'static str {
                [$($fix),*][self as usize]
            }
        }
    };
}

kinds! {
    /// The destination of a NoC read is used before the read's barrier.
    ReadBeforeBarrier = "read-before-barrier", Error,
        "wait at the read barrier before using the data or pushing its page";
    /// The source of a NoC write is overwritten before a flush.
    SourceReused = "source-reused", Error,
        "flush the writes, or wait at the write barrier, before changing the source or popping its page";
    /// The destination of a NoC write is read before the data is sure to be there.
    SignalBeforeData = "signal-before-data", Error,
        "make the sender wait at the write barrier and then signal, and make the reader wait for that signal";
    /// Two accesses to the same bytes of L1 have no order, and one of them writes.
    DataRace = "data-race", Error,
        "make one side wait for a signal from the other, or give each side its own word; reset a semaphore only after \
         waiting on it and before signalling the peer to continue";
    /// Two cores of a tile command one NIU at the same time.
    SharedNiu = "shared-niu", Error,
        "put the reader and the writer on different NoCs; in TT-Metalium, DM_DYNAMIC_NOC lets both cores use both NoCs";
    /// No core receives a multicast.
    EmptyMulticast = "empty-multicast", Error,
        "skip the multicast when there is no other core, and check the corners of its rectangle";
    /// A kernel ends with NoC transfers in flight.
    InFlightAtExit = "in-flight-at-exit", Error,
        "end the kernel with a barrier for each kind of transfer that it issues: reads, writes and atomics";
    /// An access, a push or a pop runs past the end of a circular buffer.
    BufferOverrun = "cb-overrun", Error,
        "make the buffer's size a multiple of the block that is pushed and popped, and get the read or write pointer \
         again for each block";
    /// A producer or consumer of a circular buffer does not wait for the other.
    BufferProtocol = "cb-protocol", Error,
        "have one core reserve, write and push, and one core wait, read and pop, with the same number of pages in each \
         step";
    /// The math or pack thread uses a part of Dst that it does not hold.
    DstHandover = "dst-handover", Error,
        "for each block of tiles, acquire Dst, compute and commit once; then wait, pack and release once";
    /// A stack grows past its end.
    StackOverflow = "stack-overflow", Error,
        "move large local arrays to L1, for example into a circular buffer, and avoid recursion";
    /// An access through a null pointer.
    NullPointer = "null-pointer", Error,
        "check where the address comes from: often an argument that is 0, or a buffer that this tile does not have";
    /// A write to the firmware's memory, the launch's description or a kernel's code.
    FirmwareWrite = "firmware-write", Error,
        "take scratch memory from a circular buffer or a tensor, not from a fixed address";
    /// A load finds an old value in Blackhole's L0 data cache.
    StaleCache = "stale-cache", Error,
        "put a fence between the wait and the load; in TT-Metalium that is invalidate_l1_cache()";
    /// A NoC write starts before the core's stores to its source have reached L1.
    StoreOvertaken = "store-overtaken", Error,
        "before the NoC write, load the last word that was stored and use the result; in ttsim's C runtime, call \
         commit_stores()";
    /// The configuration changes while a unit that reads it is at work.
    LateConfig = "late-config", Error,
        "before the write, put a STALLWAIT that blocks the Configuration Unit until the busy unit is idle";
    /// Data is unpacked in another format than it was written in.
    FormatMismatch = "format-mismatch", Warning,
        "reconfigure the unpacker's or packer's format whenever the kernel switches to a buffer with another format";
    /// An access runs past the end of a tensor.
    TensorOverrun = "tensor-overrun", Error,
        "check the last page index on each tile against the tensor's page count, and the kernel's page size against \
         the tensor's";
    /// A kernel uses a tensor that has been freed, or a trace overwrites one that was allocated after its capture.
    TensorFreed = "tensor-freed", Error,
        "keep each tensor until the last op that uses it is enqueued; allocate tensors that must survive a trace's \
         replay before capturing the trace";
    /// A run-time argument that the host has not set decides a branch or an address.
    UnsetArgument = "unset-argument", Warning,
        "check how many arguments the host sets for this kernel on this tile, and whether the kernel reads the right \
         list (common or per-core)";
    /// A value that was never written decides a branch or an address, or reaches an element of a tensor.
    NeverWritten = "never-written", Warning,
        "write or clear memory before using it, because on a card it holds data from earlier programs; --poison SEED \
         shows the effect";
    /// A kernel computes the run's first NaN or its first infinity.
    NonFinite = "non-finite", Warning,
        "check the op's inputs at that element; if the value is intended, --suppress this line to see the next finding";
}
