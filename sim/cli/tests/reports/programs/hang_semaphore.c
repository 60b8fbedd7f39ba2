/* Each tile signals the one to its left, round a ring. 1: the last does not start. 2: the first wants two signals. */
#include "common.h"

KERNEL(brisc, kernel) {
    struct noc noc;
    noc_open(&noc, 0);
    if (COLUMN != 2 || FAULT == 1)
        semaphore_wait(READY, FAULT == 2 && COLUMN == 0 ? 2 : 1);
    semaphore_add(&noc, (COLUMN + 2) % 3, 0, READY, 1);
    noc_atomic_barrier(&noc);
    semaphore_wait(READY, 1);
    return 0;
}
