/* 1: a store to the launch block. 2: a NoC write over another tile's code. */
#include "common.h"

KERNEL(brisc, kernel) {
    struct noc noc;
    noc_open(&noc, 0);
    poke(FAULT == 1 ? &TT_LAUNCH->clock_mhz : SCRATCH, 0);
    uintptr_t place = FAULT == 2 ? TT_CODE_ADDRESS : (uintptr_t)(SCRATCH + PAGE);
    if (COLUMN == 0)
        noc_write(&noc, (void *)place, worker_address(1, 0, place), 64);
    noc_write_barrier(&noc);
    return 0;
}
