/* 1: a ninth page of eight is written. 2: a read of a shard is too long. */
#include "tensors.h"

KERNEL(brisc, kernel) {
    struct noc noc;
    noc_open(&noc, 0);
    fill(SCRATCH, PAGE, 0);
    for (uint32_t page = 0; page < (FAULT == 1 ? 9 : 8); page++)
        noc_write(&noc, SCRATCH, dram_address(&noc, page % 8, tensor(FULL)->address + page / 8 * PAGE), PAGE);
    noc_write_barrier(&noc);
    noc_read(&noc, tensor_address(&noc, tensor(SHARD), 0), SCRATCH, FAULT == 2 ? 2 * PAGE : PAGE);
    noc_read_barrier(&noc);
    return 0;
}
