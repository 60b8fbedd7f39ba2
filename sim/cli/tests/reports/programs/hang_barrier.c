/* 1: the sender of a multicast expects an acknowledgement from itself. */
#include "common.h"

KERNEL(brisc, kernel) {
    struct noc noc;
    noc_open(&noc, 0);
    const struct tt_range row = {0, 0, 3, 1};
    if (COLUMN == 0) {
        noc_multicast(&noc, SCRATCH, row, PAGE);
        noc.writes += FAULT == 1;
        noc_write_barrier(&noc);
        semaphore_multicast(&noc, row, READY, 1);
        noc_write_barrier(&noc);
    }
    semaphore_wait(READY, 1);
    return peek(SCRATCH);
}
