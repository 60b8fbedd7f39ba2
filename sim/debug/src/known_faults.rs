//! Real faults of TT-NN 0.81.1's own kernels, each confirmed from the kernel's source. They do not fail a user's run.
//!
//! A false alarm does not belong here: it is mended in its detector.

use crate::image::Frame;
use std::path::Path;

struct KnownFault {
    /// The names of the kinds of finding that it can cause.
    kinds: &'static [&'static str],
    /// The kernel, by its path in the package.
    file: &'static str,
    /// Lines of it, all of which a finding must pass through. An edited kernel, or another release's, does not match.
    /// If there are none, any line of the file will do.
    lines: &'static [u32],
    reason: &'static str,
}

const UNGUARDED_WEIGHTS: &str = "the weights are multicast with no flush (`SourceL1Guard::CallerManaged`). The sender \
    reads the next block before the receivers' next handshake, so a buffer of one block is overwritten as soon as the \
    sender's own compute kernel has popped it";

const OWN_FLAG: &str = "the sender includes itself in the multicast of a block and its flag, but also sets its own \
    flag with a plain store, so its wait for the flag ends at once. After a flush but no barrier, the sender pushes \
    the block and clears the flag, while both multicasts may still be in flight";

const DRAM_SHARDED: &str =
    "ttnn/cpp/ttnn/operations/matmul/device/kernels/dataflow/reader_bmm_tile_layout_in0_sender_dram_sharded.cpp";

const SECOND_PUSH: &str = "the reader and the writer both push the single page of the core table when they end, but \
    only the reader has reserved the page. Nothing pops that buffer, so no data is lost";

const NO_PAGES: &str = "the first and the last barrier send the same header, and the only flush between them is in the \
    loop over pages. On a core with no pages, the header is rewritten while it may still be unsent";

const KNOWN_FAULTS: &[KnownFault] = &[
    KnownFault {
        kinds: &["source-reused"],
        file: "ttnn/cpp/ttnn/operations/conv/conv2d/device/kernels/reader_writer_tiled_out_1d_mcast_sender_conv_weights_tiled_col_to_rm_blocks.cpp",
        lines: &[212, 228],
        reason: UNGUARDED_WEIGHTS,
    },
    KnownFault {
        kinds: &["source-reused"],
        file: "ttnn/cpp/ttnn/operations/conv/conv2d/device/kernels/writer_tiled_out_2d_mcast_sender_conv_weights_tiled_col_to_rm_blocks.cpp",
        lines: &[219, 233],
        reason: UNGUARDED_WEIGHTS,
    },
    KnownFault {
        kinds: &["source-reused"],
        file: "ttnn/cpp/ttnn/operations/conv/conv2d/device/kernels/reader_conv_activations_2d_mcast_padded_with_halo_3x3_weights_v2.cpp",
        lines: &[47, 288],
        reason: "a sender that is not also a receiver skips the barrier in line 306, and pops the multicast's source \
            in line 336 with no flush, so the packer may overwrite the source",
    },
    KnownFault {
        kinds: &["source-reused"],
        file: "ttnn/cpp/ttnn/operations/experimental/ccl/reduce_scatter_minimal_async/device/kernels/line_reduce_scatter_minimal_async_writer.cpp",
        lines: &[238],
        reason: "the header of the barrier's packet is sent with no flush, and lines 258 and 271 rewrite the header. \
            The wait in between is for the neighbour's packet, which does not show that this core's packet has been \
            sent",
    },
    KnownFault {
        kinds: &["source-reused"],
        file: "ttnn/cpp/ttnn/operations/ccl/all_gather/device/kernels/multicast_writer.cpp",
        lines: &[152, 237],
        reason: NO_PAGES,
    },
    KnownFault {
        kinds: &["source-reused"],
        file: "ttnn/cpp/ttnn/operations/ccl/all_gather/device/kernels/multicast_reader.cpp",
        lines: &[161, 311],
        reason: NO_PAGES,
    },
    KnownFault {
        kinds: &["source-reused"],
        file: "ttnn/cpp/ttnn/operations/ccl/common/kernels/moe_utils.hpp",
        lines: &[684, 845],
        reason: "the loop in line 837 sends the same header to each of the other devices, and rewrites the header for \
            the next device without flushing the previous send",
    },
    KnownFault {
        kinds: &["signal-before-data"],
        file: "ttnn/cpp/ttnn/operations/matmul/device/kernels/dataflow/reader_bmm_tile_layout_in0_sender_receiver_padding_block_sharded_metal2.cpp",
        lines: &[294],
        reason: OWN_FLAG,
    },
    KnownFault {
        kinds: &["data-race"],
        file: "ttnn/cpp/ttnn/operations/matmul/device/kernels/dataflow/reader_bmm_tile_layout_in0_sender_receiver_padding_block_sharded_metal2.cpp",
        lines: &[312],
        reason: OWN_FLAG,
    },
    KnownFault { kinds: &["signal-before-data", "data-race"], file: DRAM_SHARDED, lines: &[278], reason: OWN_FLAG },
    KnownFault { kinds: &["data-race"], file: DRAM_SHARDED, lines: &[296], reason: OWN_FLAG },
    KnownFault {
        kinds: &["data-race"],
        file: DRAM_SHARDED,
        lines: &[180],
        reason: "each block is multicast to a whole rectangle, but only the cores that compute take part in the \
            handshake. On the other cores, blocks from two senders arrive in any order. Those cores never read the \
            blocks",
    },
    KnownFault {
        kinds: &["cb-protocol"],
        file: "tt_metal/tt-llk/tt_llk_wormhole_b0/common/inc/cunpack_common.h",
        lines: &[983],
        reason: "after a tile has been unpacked to Dst, an extra unpack works around an erratum. The counters are then \
            past the tile's last face, so the extra unpack reads the next page. That data is never used",
    },
    KnownFault {
        kinds: &["cb-protocol"],
        file: "ttnn/cpp/ttnn/operations/transformer/sdpa_decode/device/kernels/compute/sdpa_flash_decode.cpp",
        lines: &[725],
        reason: "on a core with both children and a parent, the writer pushes the children's output to buffer 16. The \
            packer then pushes its own output, using a page count that omits the writer's pages. The writer's wait for \
            the packer's output ends only because the writer still sees its own push. If the compute kernel pops \
            first, the wait can last for ever",
    },
    KnownFault {
        kinds: &["source-reused"],
        file: "ttnn/cpp/ttnn/operations/normalization/layernorm/device/kernels/dataflow/reader_mcast_sender_unary_sharded_ln.cpp",
        lines: &[141, 272],
        reason: "the semaphore is multicast with no flush, and then set to 2 in line 272. If one core gathers all \
            results, only read barriers come between the two, and a receiver that got the 2 would wait for a 1 for \
            ever",
    },
    KnownFault {
        kinds: &["cb-overrun"],
        file: "ttnn/cpp/ttnn/operations/pool/generic/device/kernels/compute/compute_pool_2d.cpp",
        lines: &[248],
        reason: "a core with 16 channels can pack two faces for a row that has only one. The next row overwrites the \
            extra face, but the last row's extra face is written past the end of the output's shard",
    },
    KnownFault {
        kinds: &["never-written"],
        file: "ttnn/cpp/ttnn/operations/pool/device/kernels/pool_kernels_common.hpp",
        lines: &[28],
        reason: "a page of scalars is filled only if its first word does not already hold the scalar. On the page's \
            first use, that word is left over from earlier programs; if the word happens to match, the rest of the \
            page stays unwritten",
    },
    KnownFault {
        kinds: &["signal-before-data"],
        file: "ttnn/cpp/ttnn/operations/data_movement/reshape_view/device/device/rm_reshape_interleaved.cpp",
        lines: &[111],
        reason: "the read of an unaligned page covers up to 128 extra bytes, which can lie in the output tensor while \
            other cores write it. The extra bytes are never used",
    },
    KnownFault {
        kinds: &["cb-protocol"],
        file: "ttnn/cpp/ttnn/operations/data_movement/sort/device/kernels/dataflow/reader_cross_core_data_exchange.cpp",
        lines: &[214],
        reason: SECOND_PUSH,
    },
    KnownFault {
        kinds: &["cb-protocol"],
        file: "ttnn/cpp/ttnn/operations/data_movement/sort/device/kernels/dataflow/writer_cross_core_data_exchange.cpp",
        lines: &[100],
        reason: SECOND_PUSH,
    },
    KnownFault {
        kinds: &["dram-on-both-nocs"],
        file: "tt_metal/impl/dispatch/kernels/device_print_dispatch.h",
        lines: &[],
        reason: "with DPRINT on, the dispatcher moves the printed lines to DRAM channel 0 over NoC 1, but the host \
            gives the dispatcher the endpoint that is meant for NoC 0 (`DEVICE_PRINT_DRAM_X` and `_Y`, from \
            dispatch_s.cpp)",
    },
];

/// What a finding says of itself, after a newline, if it is known for this reason.
pub(crate) fn known_fault_line(reason: &str) -> String {
    format!("\n  this is a known fault of TT-NN 0.81.1: {reason}")
}

/// Why a finding with these frames, of both its sides, is a real fault of TT-NN's.
pub(crate) fn known_fault(kind: &str, frames: &[Frame]) -> Option<&'static str> {
    let matches = |known: &&KnownFault| {
        let sources = frames.iter().filter_map(|frame| frame.source.as_ref());
        let lines = Vec::from_iter(sources.filter(|(path, _)| Path::new(path).ends_with(known.file)).map(|it| it.1));
        known.kinds.contains(&kind) && !lines.is_empty() && known.lines.iter().all(|line| lines.contains(line))
    };
    KNOWN_FAULTS.iter().find(matches).map(|known| known.reason)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_packages_kernel_with_the_same_lines_and_kind_is_known() {
        let KnownFault { kinds, file, lines, .. } = KNOWN_FAULTS[0];
        let kind = kinds[0];
        let frames = |folder: &str, shift: u32| -> Vec<_> {
            let frame = |line| Frame { source: Some((format!("{folder}/{file}"), line + shift)), ..Frame::default() };
            lines.iter().map(frame).collect()
        };
        let package = "/env/ttnn";
        assert!(known_fault(kind, &frames(package, 0)).is_some());
        assert_eq!(known_fault("null-pointer", &frames(package, 0)), None);
        assert_eq!(known_fault(kind, &frames(package, 1)), None);
        assert_eq!(known_fault(kind, &frames(package, 0)[1..]), None);
        let mut copy = frames(package, 0);
        copy.iter_mut().flat_map(|frame| &mut frame.source).for_each(|it| it.0 = it.0.replace("operations", "mine"));
        assert_eq!(known_fault(kind, &copy), None);
    }
}
