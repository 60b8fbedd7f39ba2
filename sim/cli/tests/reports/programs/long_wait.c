/* Loops that look endless for millions of cycles, and do end: 1: at a count. 2: at a time. 3: when another core's count
 * is high enough. 4: likewise over the NoC. 5: at a count that is a float. 6: when four counts with coprime periods
 * coincide, which no value shows until then. */
#include "common.h"

#define COUNT 600000

KERNEL(ncrisc, counter) {
    if ((FAULT == 3 || FAULT == 4) && COLUMN == 0) {
        for (uint32_t count = 0; *semaphore(READY) < 2; fence())
            poke(SCRATCH, ++count / 300000);
    }
    return 0;
}

KERNEL(brisc, kernel) {
    struct noc noc;
    noc_open(&noc, 0);
    if (COLUMN == 2 || COLUMN != (FAULT == 4))
        return 0;
    if (FAULT == 1)
        for (uint32_t tries = 0; *semaphore(READY) == 0 && tries < COUNT; tries++)
            fence();
    if (FAULT == 2)
        while (*semaphore(READY) == 0 && clock_cycles() < 3000000) {
        }
    if (FAULT == 3)
        while (peek(SCRATCH) == 0)
            fence();
    if (FAULT == 4)
        do {
            noc_read(&noc, worker_address(0, 0, (uintptr_t)SCRATCH), SCRATCH, 4);
            noc_read_barrier(&noc);
        } while (peek(SCRATCH) == 0);
    if (FAULT == 5)
        __asm__ volatile(".option push\n .option arch, +f\n li t0, 1\n fcvt.s.w ft0, t0\n fcvt.s.w ft1, zero\n fcvt.s.w ft2, %0\n"
                         "1: fadd.s ft1, ft1, ft0\n flt.s t0, ft1, ft2\n bnez t0, 1b\n .option pop"
                         :
                         : "r"(COUNT)
                         : "t0");
    if (FAULT == 6)
        for (uint32_t a = 0, b = 0, c = 0, d = 0;;) {
            volatile uint32_t first = 0, second = 0, third = 0;
            if (++a == 17)
                a = 0, first = 1;
            if (++b == 19)
                b = 0, second = first;
            if (++c == 23)
                c = 0, third = second;
            if (++d == 29 && (d = 0, third))
                break;
        }
    semaphore_add(&noc, 0, 0, READY, 2);
    noc_atomic_barrier(&noc);
    return 0;
}
