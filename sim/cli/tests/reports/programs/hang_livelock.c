/* The first tile gives a signal late, or never. The others wait for it: 1: over the NoC. 2: counting their tries.
 * 3: counting them in L1. 4: comparing floats. 5: over the NoC, from each of two tiles in turn. 6: in a counting loop
 * with no exit. 7: through the data cache, with its random flush turned off. */
#include "common.h"

#define WORD ((uintptr_t)semaphore(READY))

static uint32_t fetch(struct noc *noc, uint32_t column) {
    noc_read(noc, worker_address(column, 0, WORD), SCRATCH, 4);
    noc_read_barrier(noc);
    return peek(SCRATCH);
}

static uint32_t is_above_zero(const volatile uint32_t *word) {
    uint32_t above;
    __asm__ volatile(".option push\n .option arch, +f\n flw ft0, 0(%1)\n fcvt.s.w ft1, zero\n flt.s %0, ft1, ft0\n .option pop"
                     : "=r"(above)
                     : "r"(word));
    return above;
}

KERNEL(brisc, kernel) {
    struct noc noc;
    noc_open(&noc, 0);
    uint32_t tries = 0;
    if (COLUMN == 0) {
        dawdle();
        if (FAULT == 0 || FAULT == 7)
            semaphore_multicast(&noc, (struct tt_range){1, 0, 2, 1}, READY, 0x40000000);
        noc_write_barrier(&noc);
        return 0;
    }
    if (FAULT == 0 || FAULT == 1)
        while (fetch(&noc, 0) == 0) {
        }
    if (FAULT == 0 || FAULT == 2)
        for (; *semaphore(READY) == 0; fence())
            tries++;
    if (FAULT == 0 || FAULT == 3)
        for (; *semaphore(READY) == 0; fence())
            poke(SCRATCH + 4, peek(SCRATCH + 4) + 1);
    if (FAULT == 0 || FAULT == 4)
        while (!is_above_zero(semaphore(READY)))
            fence();
    if (FAULT == 0 || FAULT == 5)
        for (uint32_t column = 0; fetch(&noc, column) == 0;)
            column = column == 0 ? 3 - COLUMN : 0;
    if (FAULT == 6)
        for (;;)
            poke(SCRATCH, tries++);
    if (FAULT == 7) {
        __asm__ volatile(".option push\n .option arch, +zicsr\n csrs 0x7c0, %0\n .option pop" : : "r"(1 << 24));
        while (*semaphore(READY) == 0) {
        }
    }
    poke(SCRATCH + 8, tries);
    return 0;
}
