/* DRAM loopback: copies a tensor from DRAM to DRAM by way of L1, since a core can reach DRAM only through the NoC.
 *
 * NoC transfers run in the background. Starting a batch of them and waiting once is far faster than waiting for each,
 * and leaving a wait out gives wrong data: try it. */
#include "tensor.h"

enum { ARG_SOURCE, ARG_COPY };

#define BATCH 8
#define PAGE_WORDS 256

/* Globals are in L1, which the NoC can reach. The stack is not. */
static uint32_t staging[BATCH][PAGE_WORDS] __attribute__((aligned(NOC_ALIGNMENT)));

static bool same_page(struct noc *noc, const struct tt_tensor *a, const struct tt_tensor *b, uint32_t page) {
    tensor_read(noc, a, page, staging[0]);
    tensor_read(noc, b, page, staging[1]);
    noc_read_barrier(noc);
    for (uint32_t i = 0; i < PAGE_WORDS; i++)
        if (staging[0][i] != staging[1][i])
            return false;
    return true;
}

static int loopback(const struct tt_kernel *kernel) {
    const struct tt_tensor *source = tensor(kernel->args[ARG_SOURCE]), *copy = tensor(kernel->args[ARG_COPY]);
    uint32_t pages = tensor_pages(source);
    assert(source->page_bytes == sizeof staging[0] && pages % BATCH == 0);
    struct noc noc;
    noc_open(&noc, 0);

    uint32_t start = clock_cycles();
    for (uint32_t first = 0; first < pages; first += BATCH) {
        /* Neighbouring pages are in different DRAM banks, so these reads overlap. */
        for (uint32_t i = 0; i < BATCH; i++)
            tensor_read(&noc, source, first + i, staging[i]);
        noc_read_barrier(&noc);

        for (uint32_t i = 0; i < BATCH; i++)
            tensor_write(&noc, copy, first + i, staging[i]);
        noc_write_flush(&noc); /* enough to reuse the staging area */
    }
    noc_write_barrier(&noc); /* now the copy is in DRAM */
    uint32_t cycles = clock_cycles() - start;

    for (uint32_t page = 0; page < pages; page++) {
        if (!same_page(&noc, source, copy, page)) {
            printf("wrong: page %lu of the copy differs\n", page);
            return 1;
        }
    }
    printf("loopback: %lu bytes in %lu cycles, verified\n", pages * source->page_bytes, cycles);
    return 0;
}
TT_KERNEL(brisc, loopback);
