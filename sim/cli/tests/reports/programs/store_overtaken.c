/* 1: the command follows the stores at once. It prints how many writes have sent old data. */
#include "common.h"

KERNEL(brisc, writer) {
    struct noc noc;
    noc_open(&noc, 0);
    int old = 0;
    for (uint32_t round = 1; round <= 20; round++) {
        REGISTER(noc.niu + NOC_CTRL) = NOC_CMD_WR | NOC_CMD_RESP_MARKED | NOC_CMD_STATIC_VC(1);
        REGISTER(noc.niu + NOC_TARG_ADDR_LO) = (uintptr_t)SCRATCH;
        REGISTER(noc.niu + NOC_TARG_ADDR_XY) = NOC_ADDR_XY(noc.self);
        REGISTER(noc.niu + NOC_RET_ADDR_LO) = (uintptr_t)(SCRATCH + 16);
        REGISTER(noc.niu + NOC_RET_ADDR_XY) = NOC_ADDR_XY(noc.self);
        REGISTER(noc.niu + NOC_AT_LEN_BE) = 4;
        poke(SCRATCH, round);
        if (!(FAULT == 1))
            commit_stores();
        REGISTER(noc.niu + NOC_CMD_CTRL) = 1;
        noc.writes++;
        noc_write_barrier(&noc);
        old += peek(SCRATCH + 16) != round;
    }
    printf("%d\n", old);
    return 0;
}
