/* 1: a load of a member. 2: a NoC read into it. */
#include "common.h"

static uint32_t *volatile optional = FAULT ? NULL : SCRATCH;

/* It returns as libgcc's remainders do, and must not stay in the backtraces. */
__attribute__((naked, noinline)) static void return_by_t0(void) { __asm__ volatile("mv t0, ra\n jr t0"); }

KERNEL(brisc, kernel) {
    struct noc noc;
    noc_open(&noc, 0);
    return_by_t0();
    if (!(FAULT == 2))
        peek(&optional[3]);
    if (!(FAULT == 1))
        noc_read(&noc, DRAM(&noc, 0), optional, 64);
    noc_read_barrier(&noc);
    return 0;
}
