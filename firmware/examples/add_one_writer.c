/* The last stage of add_one.h: takes tiles to DRAM, then checks them there. */
#include "add_one.h"
#include "check/check.h"

static int32_t plus_one(int32_t a, int32_t unused) {
    (void)unused;
    return a + FIXED_ONE;
}

static int writer(const struct tt_kernel *kernel) {
    const struct tt_tensor *input = tensor(kernel->args[ARG_IN]), *output = tensor(kernel->args[ARG_OUT]);
    struct noc noc;
    noc_open(&noc, 1); /* the reader has NoC 0 */
    struct cb out = cb_open(CB_OUT);

    uint32_t start = clock_cycles();
    for (uint32_t page = 0; page < tensor_pages(output); page++) {
        tensor_write(&noc, output, page, cb_wait(&out, 1));
        noc_write_flush(&noc); /* a page may be popped only once it has left */
        cb_pop(&out, 1);
    }
    noc_write_barrier(&noc);
    uint32_t cycles = clock_cycles() - start;

    if (!check_elements(&noc, plus_one, input, input, output))
        return 1;
    printf("add_one: %lu tiles in %lu cycles, verified\n", tensor_pages(output), cycles);
    return 0;
}
TT_KERNEL(brisc, writer);
