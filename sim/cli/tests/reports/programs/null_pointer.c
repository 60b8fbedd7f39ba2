/* 1: a load of a member. 2: a NoC read into it. */
#include "common.h"

static uint32_t *volatile optional = FAULT ? NULL : SCRATCH;

KERNEL(brisc, kernel) {
    struct noc noc;
    noc_open(&noc, 0);
    if (!(FAULT == 2))
        peek(&optional[3]);
    if (!(FAULT == 1))
        noc_read(&noc, DRAM(&noc, 0), optional, 64);
    noc_read_barrier(&noc);
    return 0;
}
