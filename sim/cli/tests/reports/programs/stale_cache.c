/* 1: a NoC read's barrier has no fence. 2: nor has the wait for another core's flag. */
#include "common.h"

KERNEL(brisc, reader) {
    struct noc noc;
    noc_open(&noc, 0);
    poke(SCRATCH, 7);
    poke(SCRATCH + 16, 0);
    poke(SCRATCH + 32, 0);
    commit_stores();
    uint32_t sum = peek(SCRATCH + 16);
    noc_read(&noc, (struct noc_address){noc.self, (uintptr_t)SCRATCH}, SCRATCH + 16, 16);
    while (REGISTER(noc.niu + NIU_MST_RD_RESP_RECEIVED) != noc.reads) {
    }
    if (!(FAULT == 1))
        fence();
    sum += peek(SCRATCH + 16);

    struct cb go = cb_open(CB_IN), done = cb_open(CB_OUT);
    cb_reserve(&go, 1);
    sum += peek(SCRATCH + 32);
    REGISTER(go.pushed) = 1;
    while (REGISTER(done.pushed) == 0) {
    }
    if (!(FAULT == 2))
        fence();
    sum += peek(SCRATCH + 32);
    return FAULT == 0 && sum != 12;
}

KERNEL(ncrisc, writer) {
    struct cb go = cb_open(CB_IN), done = cb_open(CB_OUT);
    cb_wait(&go, 1);
    cb_reserve(&done, 1);
    poke(SCRATCH + 32, 5);
    cb_push(&done, 1);
    return 0;
}
