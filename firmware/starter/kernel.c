/* Doubles the rows of a tensor. Each tile of the range in kernel.toml takes one row. */
#include "tensor.h"

enum { ARG_INPUT, ARG_OUTPUT };
enum { COLUMNS = 16 };

/* Globals are in L1, the only memory of a tile that the NoC reaches. */
static int32_t row[COLUMNS] __attribute__((aligned(NOC_ALIGNMENT)));

static int double_row(const struct tt_kernel *kernel) {
    const struct tt_tensor *input = tensor(kernel->args[ARG_INPUT]), *output = tensor(kernel->args[ARG_OUTPUT]);
    assert(input->page_bytes == sizeof row);
    struct noc noc;
    noc_open(&noc, 0);

    tensor_read(&noc, input, kernel->index, row);
    noc_read_barrier(&noc); /* leave this out, and `ttsim run --check` tells you */

    for (int column = 0; column < COLUMNS; column++)
        row[column] *= 2;

    commit_stores();
    tensor_write(&noc, output, kernel->index, row);
    noc_write_barrier(&noc);

    printf("row %lu now starts with %ld\n", kernel->index, row[0]);
    return 0;
}
TT_KERNEL(brisc, double_row);
