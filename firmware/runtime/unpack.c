/* The unpack thread (UNPACR_Regular.md).
 *
 * An unpacker is told that a whole buffer is one array whose planes are tiles. Its Z counter then picks the tile, and
 * as counters are read when an instruction issues, moving to another tile needs neither configuration nor a stall. */
#include "compute.h"

void unpack_init(enum src src, const struct cb *cb) {
    assert(cb->format == TT_BF16 && cb->page_bytes == TILE_BYTES && cb->pages <= ADC_Z_VALUES);
    tensix(STALLWAIT(BLOCK_CONFIG, WHILE_UNPACKERS_BUSY));
    tensix_configure(UNPACK_DESCRIPTOR_0(src), DESCRIPTOR_UNCOMPRESSED(TT_BF16, TILE_DATUMS));
    tensix_configure(UNPACK_DESCRIPTOR_1(src), DESCRIPTOR_Y_DIM(1));
    tensix_configure(UNPACK_MODE(src), UNPACK_AT_FULL_SPEED(TT_BF16));
    tensix_configure(UNPACK_CONTEXTS(src), CONTEXT_0_UNCOMPRESSED);
    tensix_configure(UNPACK_BASE_ADDRESS(src), TILE_ADDRESS_FIELD(cb->address));
    tensix(SETADCXX(ADC_UNPACKER(src), TILE_DATUMS - 1));
    tensix(SETC16(SRCA_SET, SRCA_SET_OVRD_WITH_ADDR));
    if (src == SRCA) {
        tensix_configure(UNPACK_0_DEST_ADDRESS, SRCA_FIRST_DATUM);
        tensix_configure(UNPACK_0_TILE_X_DIM, TILE_DATUMS);
        mop_set_repeat(UNPACR_AND_FLIP(SRCA));
    }
}

/* Each left tile stays in SrcB while a row of right tiles passes through SrcA. */
void unpack_matmul(const struct cb *left, const struct cb *right, struct matmul_shape shape) {
    for (uint32_t k = 0; k < shape.depth; k++) {
        for (uint32_t row = 0; row < shape.rows; row++) {
            unpack_tiles(SRCB, left, row * shape.depth + k, 1);
            unpack_tiles(SRCA, right, k * shape.columns, shape.columns);
        }
    }
}
