/* Two cores write to DRAM. 1: both use NoC 0 at once. 2: the second has a request initiator of its own, but the
 * counters are still shared. It is right to pass a NoC on with a signal. */
#include "common.h"

/* The distance between request initiators on Blackhole. */
#define NOC_INITIATOR_BYTES 0x800

static void write_page(uint32_t index, uint32_t page) {
    struct noc noc;
    noc_open(&noc, index);
    noc_write(&noc, SCRATCH, DRAM(&noc, 3 * page + COLUMN), PAGE);
    noc_write_barrier(&noc);
}

static void write_through_second_initiator(void) {
    struct noc noc;
    noc_open(&noc, 0);
    struct noc second = noc;
    second.niu += NOC_INITIATOR_BYTES;
    noc_write(&second, SCRATCH, DRAM(&noc, 3 + COLUMN), PAGE);
    noc.writes = second.writes;
    noc_write_barrier(&noc);
}

KERNEL(brisc, first) {
    write_page(0, 0);
    semaphore_set(READY, 1);
    return 0;
}

KERNEL(ncrisc, second) {
    dawdle();
    if (FAULT == 2)
        write_through_second_initiator();
    else
        write_page(FAULT == 1 ? 0 : 1, 1);
    semaphore_wait(READY, 1);
    write_page(0, 2);
    return 0;
}
