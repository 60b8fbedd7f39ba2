/* 1: no flush after a write. 2: no barrier after a read. */
#include "common.h"

KERNEL(brisc, kernel) {
    struct noc noc;
    noc_open(&noc, 0);
    noc_write(&noc, SCRATCH, DRAM(&noc, COLUMN), PAGE);
    noc_read(&noc, DRAM(&noc, 3), SCRATCH + PAGE, PAGE);
    dawdle();
    if (!(FAULT == 1))
        noc_write_flush(&noc);
    if (!(FAULT == 2))
        noc_read_barrier(&noc);
    return 0;
}
