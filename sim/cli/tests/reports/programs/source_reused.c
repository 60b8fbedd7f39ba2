/* 1: a store to a write's source before the flush. 2: a pop before the flush. */
#include "common.h"

KERNEL(ncrisc, producer) {
    struct cb out = cb_open(CB_OUT);
    for (uint32_t page = 0; page < 3; page++) {
        poke(cb_reserve(&out, 1), page);
        cb_push(&out, 1);
    }
    return 0;
}

KERNEL(brisc, writer) {
    struct noc noc;
    noc_open(&noc, 1);
    struct cb out = cb_open(CB_OUT);
    for (uint32_t page = 0; page < 3; page++) {
        const void *from = cb_wait(&out, 1);
        noc_write(&noc, from, DRAM(&noc, COLUMN), PAGE);
        dawdle();
        if (FAULT == 1)
            poke((void *)from, 0);
        if (FAULT == 2)
            cb_pop(&out, 1);
        noc_write_flush(&noc);
        if (FAULT != 2)
            cb_pop(&out, 1);
    }
    noc_write_barrier(&noc);
    return 0;
}
