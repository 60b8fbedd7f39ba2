/* 1: a semaphore is cleared with no order against a peer's increment. 2: a word is replaced while it may be unread.
 * 3: a flag is raised before its data. 4: two cores store to one word. 5: a word from another tile is loaded with no
 * wait. 6: memory that another tile fetches is reused with no signal. 7: two tiles write to the same bytes.
 * 8: a flag that is polled over the NoC is raised before its data. The timing makes each of them harmless. */
#include "common.h"

#define SLOTS SCRATCH
#define DATA (SCRATCH + 2)
#define FLAG (SCRATCH + 3)
#define SHARED (SCRATCH + 4)
#define MAIL (SCRATCH + 8)
#define COPY (SCRATCH + 16)
#define BLOCK (SCRATCH + PAGE)
#define INBOX (SCRATCH + 2 * PAGE)

static inline void await(const void *flag) {
    do
        fence();
    while (!peek(flag));
}

/* In tile 0, NCRISC hands words to BRISC. */
KERNEL(ncrisc, producer) {
    if (COLUMN != 0)
        return 0;
    if (FAULT == 3)
        poke(FLAG, 1);
    poke(DATA, 7);
    if (FAULT != 3)
        poke(FLAG, 1);
    /* Two stores of one value may come in either order. */
    poke(SHARED, FAULT == 4 ? 2 : 1);
    struct cb in = cb_open(CB_IN);
    for (uint32_t round = 0; round < 4; round++) {
        cb_reserve(&in, 1);
        dawdle();
        dawdle();
        poke(&SLOTS[FAULT == 2 ? 0 : round % 2], round);
        cb_push(&in, 1);
    }
    return 0;
}

static void consume(void) {
    poke(SHARED, 1);
    dawdle();
    await(FLAG);
    assert(peek(DATA) == 7);
    struct cb in = cb_open(CB_IN);
    for (uint32_t round = 0; round < 4; round++) {
        cb_wait(&in, 1);
        assert(peek(&SLOTS[FAULT == 2 ? 0 : round % 2]) == round);
        cb_pop(&in, 1);
    }
}

/* Tile 1 offers a block to tile 2, which fetches it and answers. */
static void offer(struct noc *noc) {
    if (FAULT == 8)
        poke(FLAG, 1);
    poke(BLOCK, 5);
    if (FAULT != 8)
        poke(FLAG, 1);
    commit_stores();
    if (FAULT == 1)
        semaphore_set(READY, 0);
    for (int round = 0; round < 3; round++)
        dawdle();
    if (FAULT == 5)
        assert(peek(MAIL) == 5);
    if (FAULT == 6)
        poke(BLOCK, 6);
    struct noc_address inbox = worker_address(0, 0, (uintptr_t)INBOX);
    if (FAULT == 7)
        noc_write(noc, COPY, inbox, 64);
    semaphore_wait(READY, 1);
    noc_write(noc, COPY, inbox, 64);
    noc_write_barrier(noc);
    poke(BLOCK, peek(MAIL));
    semaphore_set(READY, 0);
}

static void fetch(struct noc *noc) {
    dawdle();
    do {
        noc_read(noc, worker_address(1, 0, (uintptr_t)SCRATCH), COPY, 16);
        noc_read_barrier(noc);
    } while (!peek(COPY + 3));
    noc_read(noc, worker_address(1, 0, (uintptr_t)BLOCK), BLOCK, PAGE);
    noc_read_barrier(noc);
    noc_write(noc, BLOCK, worker_address(0, 0, (uintptr_t)INBOX), 64);
    noc_write(noc, BLOCK, worker_address(1, 0, (uintptr_t)MAIL), 4);
    noc_write_barrier(noc);
    semaphore_add(noc, 1, 0, READY, 1);
    noc_atomic_barrier(noc);
}

KERNEL(brisc, kernel) {
    struct noc noc;
    noc_open(&noc, 0);
    if (COLUMN == 0)
        consume();
    else if (COLUMN == 1)
        offer(&noc);
    else
        fetch(&noc);
    return 0;
}
