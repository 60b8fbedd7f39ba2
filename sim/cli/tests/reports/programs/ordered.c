/* Correct ways to share memory. 1: a lock. 2: the last of three to take a ticket reads the others' data. 3: a flag in
 * DRAM. 4: a wait for several flags at once. 5: a buffer that relies on another's reserve and wait. */
#include "common.h"

#define FLAGS SCRATCH
#define DATA (SCRATCH + 64)
#define COPY (SCRATCH + 128)
/* Where the runtime has the old value of an atomic on NoC 0 land. */
#define TICKET ((uint32_t *)TT_RUNTIME_ADDRESS)

static uint32_t swap(uint32_t *word, uint32_t value) {
    __asm__ volatile(".insn r 0x2f, 2, 4, %0, %1, %0" : "+r"(value) : "r"(word) : "memory");
    return value;
}

static void count_under_lock(void) {
    for (int round = 0; round < 3; round++) {
        while (swap(FLAGS, 1)) {
        }
        poke(DATA, peek(DATA) + 1);
        dawdle();
        fence();
        poke(FLAGS, 0);
    }
}

static void fetch_data(struct noc *noc, uint32_t column) {
    noc_read(noc, worker_address(column, 0, (uintptr_t)DATA), COPY, 256);
    noc_read_barrier(noc);
    assert(peek(COPY) == column + 1);
}

static void take_ticket(struct noc *noc) {
    noc_atomic_add(noc, worker_address(0, 0, (uintptr_t)FLAGS), 1);
    noc_atomic_barrier(noc);
    if (peek(TICKET) == 2)
        for (uint32_t column = 0; column < 3; column++)
            fetch_data(noc, column);
}

static void meet_in_dram(struct noc *noc) {
    if (COLUMN == 0) {
        noc_write(noc, DATA, DRAM(noc, 0), 4);
        noc_write_barrier(noc);
        return;
    }
    for (int look = 0; look < 2; look++)
        do {
            noc_read(noc, DRAM(noc, 0), FLAGS, 64);
            noc_read_barrier(noc);
        } while (!peek(FLAGS));
    fetch_data(noc, 0);
}

static void gather(struct noc *noc) {
    noc_write(noc, DATA, worker_address(0, 0, (uintptr_t)&FLAGS[4 * COLUMN]), 4);
    noc_write_barrier(noc);
    if (COLUMN != 0)
        return;
    dawdle();
    for (uint32_t arrived = 0; arrived < 3;) {
        fence();
        arrived = 0;
#pragma GCC unroll 1
        for (uint32_t column = 0; column < 3; column++)
            arrived += peek(&FLAGS[4 * column]) != 0;
    }
    fetch_data(noc, 1);
    fetch_data(noc, 2);
}

static void pass_pages(bool produces) {
    struct cb guard = cb_open(CB_IN), rider = cb_open(CB_OUT);
    for (uint32_t round = 0; round < 6; round++) {
        if (produces) {
            cb_reserve(&guard, 1);
            poke(cb_next(&rider), round);
            cb_push(&rider, 1);
            cb_push(&guard, 1);
        } else {
            cb_wait(&guard, 1);
            assert(peek(cb_next(&rider)) == round);
            cb_pop(&guard, 1);
            dawdle();
            cb_pop(&rider, 1);
        }
    }
}

KERNEL(ncrisc, second) {
    if (FAULT == 1)
        count_under_lock();
    if (FAULT == 5)
        pass_pages(true);
    return 0;
}

KERNEL(brisc, first) {
    struct noc noc;
    noc_open(&noc, 0);
    if (FAULT != 1)
        poke(DATA, COLUMN + 1);
    commit_stores();
    if (FAULT == 1)
        count_under_lock();
    if (FAULT == 2)
        take_ticket(&noc);
    if (FAULT == 3)
        meet_in_dram(&noc);
    if (FAULT == 4)
        gather(&noc);
    if (FAULT == 5)
        pass_pages(false);
    return 0;
}
