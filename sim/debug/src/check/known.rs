//! Real faults of TT-NN 0.81.1's own kernels, each confirmed from the kernel's source. They do not fail a user's run.
//!
//! A false alarm does not belong here: it is mended in its detector.

use super::finding::Kind;
use crate::image::Frame;
use std::path::Path;

/// Where the package has its operations.
const OPERATIONS: &str = "ttnn/cpp/ttnn/operations";

struct KnownFault {
    kind: Kind,
    /// The kernel, under [`OPERATIONS`].
    file: &'static str,
    /// Lines of it, all of which a finding must pass through. An edited kernel, or another release's, does not match.
    lines: &'static [u32],
    reason: &'static str,
}

const UNGUARDED_WEIGHTS: &str = "the weights are multicast with no flush (`SourceL1Guard::CallerManaged`). The next \
    block is read before the receivers' next handshake, so a buffer of one block is overwritten as soon as the \
    sender's own compute kernel has popped it";

const KNOWN_FAULTS: &[KnownFault] = &[
    KnownFault {
        kind: Kind::SourceReused,
        file: "conv/conv2d/device/kernels/reader_writer_tiled_out_1d_mcast_sender_conv_weights_tiled_col_to_rm_blocks.cpp",
        lines: &[212, 228],
        reason: UNGUARDED_WEIGHTS,
    },
    KnownFault {
        kind: Kind::SourceReused,
        file: "conv/conv2d/device/kernels/writer_tiled_out_2d_mcast_sender_conv_weights_tiled_col_to_rm_blocks.cpp",
        lines: &[219, 233],
        reason: UNGUARDED_WEIGHTS,
    },
    KnownFault {
        kind: Kind::SourceReused,
        file: "conv/conv2d/device/kernels/reader_conv_activations_2d_mcast_padded_with_halo_3x3_weights_v2.cpp",
        lines: &[47, 288],
        reason: "a sender that is not also a receiver skips the barrier of line 306, and pops the multicast's source \
            in line 336 with no flush, so the packer may overwrite it",
    },
    KnownFault {
        kind: Kind::SignalBeforeData,
        file: "matmul/device/kernels/dataflow/reader_bmm_tile_layout_in0_sender_receiver_padding_block_sharded_metal2.cpp",
        lines: &[294],
        reason: "the sender multicasts a block to itself too, but sets its own flag with a plain store in line 310. \
            Its wait for that flag ends at once, and it pushes the block after a flush, with no barrier",
    },
];

/// Why a finding with these frames, of both its sides, is a real fault of TT-NN's.
pub(super) fn known_fault(kind: Kind, frames: &[Frame]) -> Option<&'static str> {
    let matches = |known: &&KnownFault| {
        let file = Path::new(OPERATIONS).join(known.file);
        let sources = || frames.iter().filter_map(|frame| frame.source.as_ref());
        let has = |wanted: &u32| sources().any(|(path, line)| line == wanted && Path::new(path).ends_with(&file));
        known.kind == kind && known.lines.iter().all(has)
    };
    KNOWN_FAULTS.iter().find(matches).map(|known| known.reason)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_packages_kernel_with_the_same_lines_and_kind_is_known() {
        let KnownFault { kind, file, lines, .. } = KNOWN_FAULTS[0];
        let frames = |folder: &str, shift: u32| -> Vec<_> {
            let frame = |line| Frame { source: Some((format!("{folder}/{file}"), line + shift)), ..Frame::default() };
            lines.iter().map(frame).collect()
        };
        let package = format!("/env/ttnn/{OPERATIONS}");
        assert!(known_fault(kind, &frames(&package, 0)).is_some());
        assert_eq!(known_fault(Kind::NullPointer, &frames(&package, 0)), None);
        assert_eq!(known_fault(kind, &frames(&package, 1)), None);
        assert_eq!(known_fault(kind, &frames(&package, 0)[1..]), None);
        assert_eq!(known_fault(kind, &frames("/home/me/copy", 0)), None);
    }
}
