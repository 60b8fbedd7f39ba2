/* Transfers over the NoC, and the semaphores that tiles signal each other with.
 *
 * A call only starts a transfer. What it reads must stay as it is, and what it writes must not be used, until the
 * matching barrier returns. The two addresses must be equal modulo 16, and modulo NOC_ALIGNMENT in a read from
 * DRAM. */
#ifndef TT_NOC_H
#define TT_NOC_H

#include "core.h"

struct noc_address {
    uint32_t xy, offset;
};

/* One NIU. */
struct noc {
    uint32_t index, niu, self;
    /* The values that its counters will have once everything issued so far has been answered. */
    uint32_t reads, writes, atomics;
    /* Where each DRAM bank starts. On the stack, this copy is four times quicker to read than the launch block. */
    struct noc_address dram[TT_MAX_DRAM_BANKS];
};

/* Takes NoC 0 or 1 for this core. The counters belong to the NIU, so no other core of the tile may use it meanwhile. */
void noc_open(struct noc *noc, uint32_t index);

/* An address in the L1 of the worker at these logical coordinates. */
static inline struct noc_address worker_address(uint32_t column, uint32_t row, uintptr_t offset) {
    assert(column < TT_LAUNCH->grid_columns && row < TT_LAUNCH->grid_rows);
    return (struct noc_address){NOC_XY(TT_LAUNCH->noc_x[column], TT_LAUNCH->noc_y[row]), offset};
}

static inline struct noc_address dram_address(const struct noc *noc, uint32_t bank, uint32_t offset) {
    return (struct noc_address){noc->dram[bank].xy, noc->dram[bank].offset + offset};
}

void noc_read(struct noc *noc, struct noc_address from, void *to, uint32_t bytes);

/* If this core stored the data itself, call commit_stores() first. */
void noc_write(struct noc *noc, const void *from, struct noc_address to, uint32_t bytes);

/* Copies `data` to the same address on all of `tiles`, except this one. */
void noc_multicast(struct noc *noc, const void *data, struct tt_range tiles, uint32_t bytes);

/* Adds to a word in a worker's L1. */
void noc_atomic_add(struct noc *noc, struct noc_address word, uint32_t amount);

/* Each waits until all transfers of its kind have landed. Multicasts count as writes. */
void noc_read_barrier(const struct noc *noc);
void noc_write_barrier(const struct noc *noc);
void noc_atomic_barrier(const struct noc *noc);

/* Waits until all writes have left this tile: their sources may be reused, though they may not have landed. */
void noc_write_flush(const struct noc *noc);

/* Semaphores go by their index in the manifest. They are words of L1 at the same address on every tile. */
static inline volatile uint32_t *semaphore(uint32_t index) {
    assert(index < TT_MAX_SEMAPHORES);
    return &TT_LAUNCH->semaphores[index].value;
}

/* Waits until this tile's semaphore is at least `value`. Counting up for ever avoids the races of resetting it. */
static inline void semaphore_wait(uint32_t index, uint32_t value) {
    volatile uint32_t *word = semaphore(index);
    do
        fence();
    while (*word < value);
    fence();
}

static inline void semaphore_set(uint32_t index, uint32_t value) {
    __asm__ volatile("" ::: "memory");
    *semaphore(index) = value;
    commit_stores();
}

/* Adds to the semaphore of any tile. This is an atomic, and may overtake earlier writes that have had no barrier. */
static inline void semaphore_add(struct noc *noc, uint32_t column, uint32_t row, uint32_t index, uint32_t amount) {
    noc_atomic_add(noc, worker_address(column, row, (uintptr_t)semaphore(index)), amount);
}

/* Sets the semaphore here and on all of `tiles`. This is a write whose source is this tile's semaphore. */
static inline void semaphore_multicast(struct noc *noc, struct tt_range tiles, uint32_t index, uint32_t value) {
    semaphore_set(index, value);
    noc_multicast(noc, (const void *)semaphore(index), tiles, sizeof(uint32_t));
}

#endif
