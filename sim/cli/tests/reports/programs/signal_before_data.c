/* Tile 0 sends data to tile 1 and to DRAM, and tells tiles 1 and 2.
 * 1: only a flush before the signal about DRAM. 2: the signal to tile 1 takes the other NoC. */
#include "common.h"

#define FLAG (SCRATCH + PAGE)

static void send(struct noc *noc) {
    struct noc other;
    noc_open(&other, 1);
    noc_write(noc, SCRATCH, worker_address(1, 0, (uintptr_t)SCRATCH), PAGE);
    dawdle();
    /* A signal on the same NoC and virtual channel stays behind the data. */
    semaphore_add(FAULT == 2 ? &other : noc, 1, 0, READY, 1);

    noc_write(noc, SCRATCH, DRAM(noc, 0), PAGE);
    dawdle();
    if (FAULT == 1)
        noc_write_flush(noc);
    else
        noc_write_barrier(noc);
    semaphore_add(noc, 2, 0, READY, 1);
    noc_atomic_barrier(noc);
    noc_atomic_barrier(&other);
}

KERNEL(brisc, kernel) {
    struct noc noc;
    noc_open(&noc, 0);
    if (COLUMN == 0) {
        send(&noc);
        return 0;
    }
    semaphore_wait(READY, 1);
    if (COLUMN == 1)
        return peek(SCRATCH);
    poke(FLAG, 0);
    noc_read(&noc, DRAM(&noc, 0), SCRATCH, PAGE);
    noc_read_barrier(&noc);
    poke(FLAG, 1);
    return 0;
}

/* Tile 2 passes its data on to another core with a plain flag, in memory that it has been working in. */
KERNEL(ncrisc, follower) {
    if (COLUMN != 2)
        return 0;
    for (int round = 0; round < 4; round++)
        dawdle();
    do
        fence();
    while (!peek(FLAG));
    return peek(SCRATCH);
}
