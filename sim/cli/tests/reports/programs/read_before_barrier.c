/* 1: a load before the barrier. 2: the wrong barrier. 3: a push before the barrier.
 * 4: a load before the barrier, from plain memory that the core has been working in. 5: no barrier after two
 * reads, whose data several lines load. */
#include "common.h"

KERNEL(ncrisc, reader) {
    struct noc noc;
    noc_open(&noc, 0);
    struct cb in = cb_open(CB_IN);
    for (int round = 0; round < 2; round++) {
        void *page = cb_reserve(&in, 1);
        noc_read(&noc, DRAM(&noc, COLUMN), page, PAGE);
        dawdle();
        if (FAULT == 2)
            noc_write_barrier(&noc);
        if (FAULT == 1 || FAULT == 2)
            peek(page);
        if (FAULT != 3)
            noc_read_barrier(&noc);
        cb_push(&in, 1);
        if (FAULT == 3)
            noc_read_barrier(&noc);
    }
    for (int word = 0; word < 64; word++)
        poke(&SCRATCH[word], peek(&SCRATCH[word]));
    noc_read(&noc, DRAM(&noc, COLUMN), SCRATCH, PAGE);
    if (FAULT == 4)
        peek(&SCRATCH[20]);
    noc_read_barrier(&noc);
    noc_read(&noc, DRAM(&noc, COLUMN), SCRATCH, PAGE);
    noc_read(&noc, DRAM(&noc, COLUMN), SCRATCH + PAGE, PAGE);
    if (FAULT == 5)
        dawdle();
    else
        noc_read_barrier(&noc);
    peek(&SCRATCH[0]);
    peek(&SCRATCH[100]);
    peek(&SCRATCH[PAGE]);
    return 0;
}

/* It looks so late that the second push tells it of the first barrier. */
KERNEL(brisc, consumer) {
    struct cb in = cb_open(CB_IN);
    for (int round = 0; round < 4; round++)
        dawdle();
    return peek(cb_wait(&in, 1));
}
