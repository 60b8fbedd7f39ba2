/* Arithmetic on 32x32 tiles of bf16. Three cores share the work, each through its own thread of the coprocessor:
 *
 *   TRISC0, unpack_*:  circular buffers -> SrcA and SrcB
 *   TRISC1, math_*:    SrcA and SrcB -> Dst on the FPU, and Dst -> Dst on the SFPU
 *   TRISC2, pack_*:    Dst -> a circular buffer
 *
 * The calls only queue instructions. SrcA and SrcB each have two banks that the hardware hands back and forth, so every
 * unpack call needs its math call, in the same order. Dst has two halves of DST_HALF_TILES tiles: math fills one while
 * the packer empties the other. */
#ifndef TT_COMPUTE_H
#define TT_COMPUTE_H

#include "cb.h"
#include "tensix.h"

/* A tile is four faces of 16x16: top left, top right, bottom left, bottom right. In registers, one below the other. */
#define TILE_SIDE 32
#define TILE_DATUMS (TILE_SIDE * TILE_SIDE)
#define TILE_BYTES (2 * TILE_DATUMS)
#define FACE_SIDE 16
#define TILE_REGISTER_ROWS (TILE_DATUMS / FACE_SIDE)

/* The coprocessor's semaphore that counts the halves of Dst that wait for the packer. */
#define DST_SEMAPHORE 1

/* ---- TRISC0 ---- */

enum src { SRCA, SRCB };

/* Connects a register to a buffer of at most 256 tiles. */
void unpack_init(enum src src, const struct cb *cb);

/* Unpacks 1 to 128 tiles in turn, from `first` places behind the front of the buffer. */
static inline void unpack_tiles(enum src src, const struct cb *cb, uint32_t first, uint32_t count) {
    assert(count - 1 < 128 && cb->next + first + count <= cb->pages);
    tensix(SETADC(ADC_UNPACKER(src), ADC_Z, cb->next + first));
    if (src == SRCA && count > 1)
        tensix(MOP_REPEAT(count));
    else
        while (count--)
            tensix(UNPACR_AND_FLIP(src));
}

/* Like cb_pop(), but takes effect once the unpackers have read the pages. */
static inline void unpack_pop(struct cb *cb, uint32_t pages) {
    tensix_store_after(WHILE_UNPACKERS_BUSY, cb->popped, cb_advance(cb, pages));
}

/* The tiles of a product: `rows` x `depth` on the left, times `depth` x `columns` on the right, each row by row. */
struct matmul_shape {
    uint32_t rows, depth, columns;
};

/* Feeds math_matmul() from the fronts of two buffers. The FPU computes SrcB @ SrcA, so `left` must be connected to SRCB
 * and `right` to SRCA. */
void unpack_matmul(const struct cb *left, const struct cb *right, struct matmul_shape shape);

/* ---- TRISC1 ---- */

/* The multipliers take 5 bits of SrcA's significand and 7 of SrcB's at a time. HIFI2 adds the rest of SrcA, HIFI3 the
 * rest of SrcB, and HIFI4 the product of the rests. Each phase costs as much as the first. */
enum fidelity { LOFI = 1, HIFI2, HIFI3, HIFI4 };

enum eltwise { ELTWISE_ADD, ELTWISE_SUB, ELTWISE_MUL };

struct math {
    uint32_t half; /* of Dst */
};

struct math math_init(void);

/* Waits for a free half of Dst and clears it. Calls up to math_commit() number its tiles from 0. */
static inline void math_acquire(const struct math *math) {
    tensix(SEMWAIT(BLOCK_FPU | BLOCK_SFPU | BLOCK_SYNC, DST_SEMAPHORE, WHILE_SEMAPHORE_FULL));
    tensix(ZEROACC_HALF(math->half));
}

/* Hands the half to the packer, once both units have finished with it. */
static inline void math_commit(struct math *math) {
    tensix(STALLWAIT(BLOCK_SYNC, WHILE_FPU_BUSY | WHILE_SFPU_BUSY));
    tensix(SEMPOST(DST_SEMAPHORE));
    math->half ^= 1;
}

/* The FPU has one operation at a time, which these choose. */
void math_select_copy(void);                                       /* Dst = SrcA */
void math_select_eltwise(enum eltwise op, enum fidelity fidelity); /* Dst = SrcA op SrcB; a product adds to Dst */
void math_select_matmul(enum fidelity fidelity);                   /* for math_matmul() */

/* Runs the chosen copy or eltwise operation on the next unpacked tile, or pair of tiles. */
void math_tile(const struct math *math, uint32_t dst_tile);

/* Adds a product to the first rows x columns tiles of Dst. */
void math_matmul(const struct math *math, struct matmul_shape shape);

/* Chooses the SFPU's operation, apart from the FPU's: an instruction that changes VD in place, such as SFPADDI(x). */
void math_select_sfpu(uint32_t instruction);

/* Applies it to every element of a tile that the FPU has written. */
void math_sfpu_tile(const struct math *math, uint32_t dst_tile);

/* ---- TRISC2 ---- */

struct pack {
    uint32_t half; /* of Dst */
};

struct pack pack_init(void);

/* Waits for the next half of Dst that math has committed. */
static inline void pack_acquire(void) {
    tensix(SEMWAIT(BLOCK_PACKER | BLOCK_SYNC, DST_SEMAPHORE, WHILE_SEMAPHORE_ZERO));
}

/* Packs tiles of that half into the pages that cb_reserve() has returned. */
void pack_tiles(const struct pack *pack, uint32_t first_dst_tile, uint32_t count, const struct cb *cb);

/* Gives the half back to math, once the packer has read it. */
static inline void pack_release(struct pack *pack) {
    tensix(STALLWAIT(BLOCK_SYNC, WHILE_PACKER_BUSY));
    tensix(SEMGET(DST_SEMAPHORE));
    pack->half ^= 1;
}

/* Like cb_push(), but takes effect once the packer has written the pages. */
static inline void pack_push(struct cb *cb, uint32_t pages) {
    tensix_store_after(WHILE_PACKER_BUSY, cb->pushed, cb_advance(cb, pages));
}

/* The usual round of the pack thread: reserve, acquire, pack the first `count` tiles, release and push. */
void pack_round(struct pack *pack, uint32_t count, struct cb *cb);

#endif
