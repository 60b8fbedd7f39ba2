/* Tile 0 multicasts to the first tiles of its row. 1: it is the only one of them. */
#include "common.h"

KERNEL(brisc, kernel) {
    if (COLUMN != 0)
        return 0;
    struct noc noc;
    noc_open(&noc, 0);
    uint32_t others = FAULT == 1 ? 0 : 2;
    uint32_t rectangle = NOC_RECTANGLE(noc.self, worker_address(others, 0, 0).xy);
    REGISTER(noc.niu + NOC_CTRL) = NOC_CMD_WR | NOC_CMD_RESP_MARKED | NOC_CMD_BRCST_PACKET | NOC_CMD_PATH_RESERVE;
    REGISTER(noc.niu + NOC_TARG_ADDR_LO) = (uintptr_t)SCRATCH;
    REGISTER(noc.niu + NOC_RET_ADDR_LO) = (uintptr_t)SCRATCH;
    REGISTER(noc.niu + NOC_TARG_ADDR_XY) = NOC_ADDR_XY(noc.self);
    REGISTER(noc.niu + NOC_RET_ADDR_XY) = NOC_ADDR_XY(rectangle);
    REGISTER(noc.niu + NOC_AT_LEN_BE) = PAGE;
    REGISTER(noc.niu + NOC_CMD_CTRL) = 1;
    noc.writes += others;
    noc_write_flush(&noc);
    noc_write_barrier(&noc);
    return 0;
}
