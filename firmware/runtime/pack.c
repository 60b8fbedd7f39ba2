/* The pack thread (PACR.md). The packer's W counter picks a tile of Dst and its Y counter a row of that tile. */
#include "compute.h"

enum addr_mod { NEXT_ROWS, RESTART };

struct pack pack_init(void) {
    tensix_configure(PCK0_ADDR_CTRL_XY_REG_0, PACK_Y_STRIDE(TILE_BYTES / TILE_REGISTER_ROWS));
    tensix_configure(PCK0_ADDR_CTRL_ZW_REG_0, PACK_W_STRIDE(TILE_BYTES));
    tensix_configure(PCK_EDGE_OFFSET_SEC0, PACK_ALL_COLUMNS);
    tensix_configure(PACK_COUNTERS_SEC0, PACK_READS_PER_XY_PLANE(FACE_SIDE));
    tensix_configure(PACK_FORMAT_SPEC, PACK_UNCOMPRESSED(TT_BF16, TT_BF16));
    tensix(SETC16(ADDR_MOD_PACK(NEXT_ROWS), PACK_Y_INCR(PACR_ROWS)));
    tensix(SETC16(ADDR_MOD_PACK(RESTART), PACK_Y_CLEAR));
    tensix(SETADCXX(ADC_PACKER, FACE_SIDE - 1));
    mop_set_repeat(PACR(NEXT_ROWS, false));
    return (struct pack){.half = 0};
}

/* The packer appends to its output until a PACR is marked as the last, so one address serves all the tiles. */
void pack_tiles(const struct pack *pack, uint32_t first_dst_tile, uint32_t count, const struct cb *cb) {
    assert(cb->format == TT_BF16 && cb->page_bytes == TILE_BYTES);
    assert(first_dst_tile + count <= DST_HALF_TILES && cb->next + count <= cb->pages);
    tensix(STALLWAIT(BLOCK_CONFIG, WHILE_PACKER_BUSY));
    tensix_configure(PACK_L1_DEST_ADDR, TILE_ADDRESS_FIELD((uintptr_t)cb_next(cb)));
    for (uint32_t i = 0; i < count; i++) {
        tensix(SETADC(ADC_PACKER, ADC_W, pack->half * DST_HALF_TILES + first_dst_tile + i));
        tensix(MOP_REPEAT(TILE_REGISTER_ROWS / PACR_ROWS - 1));
        tensix(PACR(RESTART, i == count - 1));
    }
}

void pack_round(struct pack *pack, uint32_t count, struct cb *cb) {
    cb_reserve(cb, count);
    pack_acquire();
    pack_tiles(pack, 0, count, cb);
    pack_release(pack);
    pack_push(cb, count);
}
