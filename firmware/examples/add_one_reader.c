/* The first stage of add_one.h: brings tiles from DRAM. */
#include "add_one.h"
#include "cb.h"
#include "tensor.h"

static int reader(const struct tt_kernel *kernel) {
    const struct tt_tensor *input = tensor(kernel->args[ARG_IN]);
    struct noc noc;
    noc_open(&noc, 0);
    struct cb in = cb_open(CB_IN);
    for (uint32_t page = 0; page < tensor_pages(input); page++) {
        tensor_read(&noc, input, page, cb_reserve(&in, 1));
        noc_read_barrier(&noc); /* a page may be pushed only once it has arrived */
        cb_push(&in, 1);
    }
    return 0;
}
TT_KERNEL(ncrisc, reader);
