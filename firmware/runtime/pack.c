/* The pack thread (PACR.md). The W counter picks a tile of Dst. */
#include "compute.h"

enum addr_mod { NEXT, RESTART };

#if PACKERS == 1

/* The Y counter picks a row of the tile. The packer appends to its output until a PACR is marked as the last. */
static inline void configure_packers(void) {
    tensix_configure(PCK0_ADDR_CTRL_XY_REG_0, PACK_Y_STRIDE(TILE_BYTES / TILE_REGISTER_ROWS));
    tensix(SETC16(ADDR_MOD_PACK(NEXT), PACK_Y_INCR(PACR_ROWS)));
    tensix(SETC16(ADDR_MOD_PACK(RESTART), PACK_Y_CLEAR));
    tensix(SETADCXX(ADC_PACKER, FACE_SIDE - 1));
    mop_set_repeat(PACR(NEXT, false));
}

static inline void set_packer_address(uintptr_t address) {
    tensix_configure(PACK_L1_DEST_ADDR(0), TILE_ADDRESS_FIELD(address));
}

static inline void pack_tile(bool last) {
    tensix(MOP_REPEAT(TILE_REGISTER_ROWS / PACR_ROWS - 1));
    tensix(PACR(RESTART, last));
}

#else

/* Each packer takes a face. The output's Y counter moves them all on to the next page. */
static inline void configure_packers(void) {
    for (uint32_t packer = 1; packer < PACKERS; packer++) {
        tensix_configure(PACK_DST_OFFSET(packer), packer * FACE_SIDE);
        tensix_configure(PACK_L1_DEST_ADDR(packer), TILE_ADDRESS_FIELD(packer * TILE_BYTES / PACKERS));
    }
    tensix_configure(PCK0_ADDR_CTRL_XY_REG_1, PACK_OUTPUT_Y_STRIDE(TILE_BYTES));
    tensix(SETC16(ADDR_MOD_PACK(NEXT), PACK_OUTPUT_Y_INCR(1)));
    tensix(SETC16(ADDR_MOD_PACK(RESTART), PACK_OUTPUT_Y_CLEAR));
    tensix(SETADCXX(ADC_PACKER, TILE_DATUMS / PACKERS - 1));
}

static inline void set_packer_address(uintptr_t address) {
    tensix_configure(PACK_L1_DEST_ADDR(0), PACK_OTHERS_FOLLOW | TILE_ADDRESS_FIELD(address));
}

static inline void pack_tile(bool last) { tensix(PACR(last ? RESTART : NEXT, true)); }

#endif

struct pack pack_init(void) {
    tensix_configure(PCK0_ADDR_CTRL_ZW_REG_0, PACK_W_STRIDE(TILE_BYTES));
    tensix_configure(PCK_EDGE_OFFSET_SEC0, PACK_ALL_COLUMNS);
    for (uint32_t packer = 0; packer < PACKERS; packer++) {
        tensix_configure(PACK_COUNTERS(packer), PACK_READS_PER_XY_PLANE(FACE_SIDE));
        tensix_configure(PACK_FORMAT_SPEC(packer), PACK_UNCOMPRESSED(TT_BF16, TT_BF16));
    }
    configure_packers();
    return (struct pack){.half = 0};
}

/* One address serves all the tiles. */
void pack_tiles(const struct pack *pack, uint32_t first_dst_tile, uint32_t count, const struct cb *cb) {
    assert(cb->format == TT_BF16 && cb->page_bytes == TILE_BYTES);
    assert(first_dst_tile + count <= DST_HALF_TILES && cb->next + count <= cb->pages);
    tensix(STALLWAIT(BLOCK_CONFIG, WHILE_PACKER_BUSY));
    set_packer_address((uintptr_t)cb_next(cb));
    for (uint32_t i = 0; i < count; i++) {
        tensix(SETADC(ADC_PACKER, ADC_W, pack->half * DST_HALF_TILES + first_dst_tile + i));
        pack_tile(i == count - 1);
    }
}

void pack_round(struct pack *pack, uint32_t count, struct cb *cb) {
    cb_reserve(cb, count);
    pack_acquire();
    pack_tiles(pack, 0, count, cb);
    pack_release(pack);
    pack_push(cb, count);
}
