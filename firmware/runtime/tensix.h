/* How a TRISC drives its thread of the coprocessor. The calls of compute.h are built from these. */
#ifndef TT_TENSIX_H
#define TT_TENSIX_H

#include "core.h"

/* Queues an instruction. A constant becomes one .ttinsn, which is the instruction rotated left by two bits. */
__attribute__((always_inline)) static inline void tensix(uint32_t instruction) {
    if (__builtin_constant_p(instruction))
        __asm__ volatile(".word %0" : : "i"(instruction << 2 | instruction >> 30));
    else
        REGISTER(INSTRN_BUF) = instruction;
}

/* The store keeps the load behind the instructions that were queued before it (ManualTTSync.md). */
static inline void tensix_sync(uint32_t done_check) {
    REGISTER(done_check) = 0;
    load_and_wait(done_check);
}

/* Waits until everything that this core has queued has finished. */
static inline void tensix_drain(void) {
    tensix_sync(COPROCESSOR_DONE);
    fence();
}

/* Values reach configuration and stream registers through this register of the thread. */
#define TENSIX_SCRATCH_GPR 0

static inline void tensix_set_scratch(uint32_t value) {
    tensix(SETDMAREG(2 * TENSIX_SCRATCH_GPR, value & 0xFFFF));
    tensix(SETDMAREG(2 * TENSIX_SCRATCH_GPR + 1, value >> 16));
}

/* Writes a word of shared configuration, in order with the thread's other instructions. The unit that reads the word
 * must be idle. */
static inline void tensix_configure(uint32_t index, uint32_t value) {
    tensix_set_scratch(value);
    tensix(STALLWAIT(BLOCK_CONFIG, WHILE_SCALAR_BUSY));
    tensix(WRCFG(TENSIX_SCRATCH_GPR, index));
    tensix(NOP); /* WRCFG takes two cycles, and nothing waits for it */
}

/* Writes a stream register once the units named by `busy` have finished this thread's work. The core goes on. */
static inline void tensix_store_after(uint32_t busy, uint32_t address, uint32_t value) {
    tensix_set_scratch(value);
    tensix(STALLWAIT(BLOCK_SCALAR, busy));
    tensix(STOREREG(TENSIX_SCRATCH_GPR, address));
}

/* Makes MOP_REPEAT(n) stand for n times this instruction (MOPExpander.md, template 0). */
static inline void mop_set_repeat(uint32_t instruction) {
    volatile uint32_t *cfg = (volatile uint32_t *)MOP_CFG;
    tensix_sync(MOP_EXPANDER_DONE);
    cfg[1] = 0;
    cfg[3] = instruction;
    tensix_sync(MOP_EXPANDER_DONE);
}

/* What MOP_LOOPS stands for (template 1): `outer` rounds, each of `inner` instructions and then `end`. */
struct mop_loops {
    uint32_t outer, inner;
    uint32_t body;
    uint32_t last_of_round, last_of_all; /* in place of `body` */
    uint32_t end;                        /* NOP for none */
};

static inline void mop_set_loops(struct mop_loops mop) {
    volatile uint32_t *cfg = (volatile uint32_t *)MOP_CFG;
    tensix_sync(MOP_EXPANDER_DONE);
    cfg[0] = mop.outer;
    cfg[1] = mop.inner;
    cfg[2] = NOP;
    cfg[3] = mop.end;
    cfg[4] = NOP;
    cfg[5] = mop.body;
    cfg[6] = NOP;
    cfg[7] = mop.last_of_all;
    cfg[8] = mop.last_of_round;
    tensix_sync(MOP_EXPANDER_DONE);
}

#endif
