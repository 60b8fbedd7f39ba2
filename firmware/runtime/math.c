/* The math thread. An FPU instruction covers eight rows, so a tile takes many. They are left to the MOP and replay
 * expanders, which issue one a cycle, and to address modifiers, which step the row counters on the way (RWCs.md).
 * Every operation leaves the counters at zero. */
#include "compute.h"

#define FPU_ROWS 8
#define FPU_STEPS (TILE_REGISTER_ROWS / FPU_ROWS)
#define SFPU_VECTORS 4 /* in FPU_ROWS rows: the even and the odd columns of two groups of four rows */

/* Those from LOWER_HALF on are for matmul, whose instructions take one of the lower and one of the upper four in turn.
 * That suits Wormhole, where each of them also flips to the other four. */
enum addr_mod { STAY, NEXT_ROWS, NEXT_PHASE, LOWER_HALF, FACE_BELOW, RIGHT_FACE, NEXT_DEPTH, LAST_FACE, ADDR_MODS };

static const struct {
    uint16_t src, dst;
} addr_mods[ADDR_MODS] = {
    [STAY] = {0, 0},
    [NEXT_ROWS] = {SRCA_INCR(FPU_ROWS) | SRCB_INCR(FPU_ROWS), DST_INCR(FPU_ROWS)},
    [NEXT_PHASE] = {SRCA_CLEAR | SRCB_CLEAR, DST_CLEAR | FIDELITY_INCR},
    [LOWER_HALF] = {SRCB_INCR(FPU_ROWS), 0},
    [FACE_BELOW] = {SRCB_INCR(FPU_ROWS + FACE_SIDE), 0},
    [RIGHT_FACE] = {SRCA_INCR(FACE_SIDE) | SRCB_RETURN(0), 0},
    [NEXT_DEPTH] = {SRCA_INCR(FACE_SIDE) | SRCB_RETURN(FACE_SIDE), 0},
    [LAST_FACE] = {SRCA_CLEAR | SRCB_CLEAR, FIDELITY_INCR},
};

/* The replay buffer holds one sequence for each unit. */
#define MATMUL_SEQUENCE 0
#define SFPU_SEQUENCE MVMULS_PER_TILE
#define SFPU_SEQUENCE_LENGTH (3 * SFPU_VECTORS)

struct math math_init(void) {
    tensix_configure(ALU_FORMAT_SPEC, ALU_FORMATS(TT_BF16, TT_BF16, TT_BF16));
    for (uint32_t i = 0; i < ADDR_MODS; i++) {
        tensix(SETC16(ADDR_MOD_AB(i), addr_mods[i].src));
        tensix(SETC16(ADDR_MOD_DST(i), addr_mods[i].dst));
#ifdef ADDR_MOD_BIAS
        tensix(SETC16(ADDR_MOD_BIAS(i), i >= LOWER_HALF));
#endif
    }
    tensix(SETRWC_ZERO);
    tensix(SEMINIT(DST_SEMAPHORE, 2));
    return (struct math){.half = 0};
}

static inline void select_dst_tile(const struct math *math, uint32_t dst_tile) {
    tensix(SETC16(DEST_TARGET_REG_CFG_MATH_OFFSET, (math->half * DST_HALF_TILES + dst_tile) * TILE_REGISTER_ROWS));
}

void math_select_copy(void) {
    uint32_t move = MOVA2D_8_ROWS | FPU_ADDR_MOD(NEXT_ROWS);
    mop_set_loops((struct mop_loops){
        .outer = 1,
        .inner = FPU_STEPS,
        .body = move,
        .last_of_all = move,
        .end = SETRWC_ZERO | FLIP_SRCA,
    });
}

/* Phases are the outer loop, because a row of Dst cannot be read for four cycles after it is written (Dst.md). */
void math_select_eltwise(enum eltwise op, enum fidelity fidelity) {
    assert(op <= ELTWISE_MUL && fidelity >= LOFI && fidelity <= HIFI4);
    uint32_t instruction = op == ELTWISE_ADD ? ELWADD : op == ELTWISE_SUB ? ELWSUB : ELWMUL;
    mop_set_loops((struct mop_loops){
        .outer = op == ELTWISE_MUL ? fidelity : 1,
        .inner = FPU_STEPS,
        .body = instruction | FPU_ADDR_MOD(NEXT_ROWS),
        .last_of_round = instruction | FPU_ADDR_MOD(NEXT_PHASE),
        .last_of_all = instruction | FPU_ADDR_MOD(NEXT_PHASE) | FLIP_SRCA | FLIP_SRCB,
        .end = NOP,
    });
}

void math_tile(const struct math *math, uint32_t dst_tile) {
    assert(dst_tile < DST_HALF_TILES);
    select_dst_tile(math, dst_tile);
    tensix(MOP_LOOPS);
    tensix(SETRWC_ZERO);
}

/* Multiplies a column of the left tile's faces, half a face at a time, by one face of the right tile. The products add
 * to a column of faces in Dst. */
static inline void multiply_by_face(uint32_t dst_column, enum addr_mod then) {
    uint32_t top = dst_column * FACE_SIDE, bottom = top + 2 * FACE_SIDE;
    tensix(MVMUL(top) | FPU_ADDR_MOD(LOWER_HALF));
    tensix(MVMUL(top + FPU_ROWS) | FPU_ADDR_MOD(FACE_BELOW));
    tensix(MVMUL(bottom) | FPU_ADDR_MOD(LOWER_HALF));
    tensix(MVMUL(bottom + FPU_ROWS) | FPU_ADDR_MOD(then));
}

/* In this order, rows of Dst come round every eighth instruction, so the FPU never waits for its own result. */
void math_select_matmul(enum fidelity fidelity) {
    assert(fidelity >= LOFI && fidelity <= HIFI4);
    tensix(REPLAY_RECORD(MATMUL_SEQUENCE, MVMULS_PER_TILE));
    multiply_by_face(0, RIGHT_FACE);
    multiply_by_face(1, NEXT_DEPTH);
    multiply_by_face(0, RIGHT_FACE);
    multiply_by_face(1, LAST_FACE);

    uint32_t phase = REPLAY(MATMUL_SEQUENCE, MVMULS_PER_TILE);
    mop_set_loops((struct mop_loops){
        .outer = 1,
        .inner = fidelity,
        .body = phase,
        .last_of_all = phase,
        .end = SETRWC_ZERO | FLIP_SRCA,
    });
}

void math_matmul(const struct math *math, struct matmul_shape shape) {
    assert(shape.rows * shape.columns <= DST_HALF_TILES);
    for (uint32_t k = 0; k < shape.depth; k++) {
        for (uint32_t row = 0; row < shape.rows; row++) {
            for (uint32_t column = 0; column < shape.columns; column++) {
                select_dst_tile(math, row * shape.columns + column);
                tensix(MOP_LOOPS);
            }
            tensix(SETRWC_ZERO | FLIP_SRCB);
        }
    }
}

/* Four vectors go through each step together, which hides the latency of the arithmetic. */
void math_select_sfpu(uint32_t instruction) {
    tensix(REPLAY_RECORD(SFPU_SEQUENCE, SFPU_SEQUENCE_LENGTH));
    for (uint32_t v = 0; v < SFPU_VECTORS; v++)
        tensix(SFPLOAD_BF16(2 * v) | SFPU_MOVE_VD(v) | SFPU_ADDR_MOD(STAY));
    for (uint32_t v = 0; v < SFPU_VECTORS; v++)
        tensix(instruction | SFPU_VD(v));
    for (uint32_t v = 0; v < SFPU_VECTORS; v++)
        tensix(SFPSTORE_BF16(2 * v) | SFPU_MOVE_VD(v) | SFPU_ADDR_MOD(v == SFPU_VECTORS - 1 ? NEXT_ROWS : STAY));
}

/* Nothing in the hardware orders the two units' accesses to Dst, hence a stall on either side. */
void math_sfpu_tile(const struct math *math, uint32_t dst_tile) {
    assert(dst_tile < DST_HALF_TILES);
    select_dst_tile(math, dst_tile);
    tensix(STALLWAIT(BLOCK_SFPU, WHILE_FPU_BUSY));
    for (uint32_t step = 0; step < FPU_STEPS; step++)
        tensix(REPLAY(SFPU_SEQUENCE, SFPU_SEQUENCE_LENGTH));
    tensix(STALLWAIT(BLOCK_FPU, WHILE_SFPU_BUSY));
    tensix(SETRWC_ZERO);
}
