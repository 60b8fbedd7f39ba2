/* Adds two integers from DRAM on a RISC-V core, and puts the sum back.
 *
 * The point is what lies between the core and the NoC: a queue of stores that the NoC cannot see and, on Blackhole, a
 * cache that does not notice the NoC's writes. */
#include "tensor.h"

enum { ARG_A, ARG_B, ARG_SUM, ARG_EXPECTED };

/* A read from DRAM needs the same alignment at both ends, so each number has a line to itself. */
static int32_t a __attribute__((aligned(NOC_ALIGNMENT)));
static int32_t b __attribute__((aligned(NOC_ALIGNMENT)));
static int32_t sum __attribute__((aligned(NOC_ALIGNMENT)));
static int32_t stored __attribute__((aligned(NOC_ALIGNMENT)));

static int add_integers(const struct tt_kernel *kernel) {
    const struct tt_tensor *result = tensor(kernel->args[ARG_SUM]);
    struct noc noc;
    noc_open(&noc, 0);

    tensor_read(&noc, tensor(kernel->args[ARG_A]), 0, &a);
    tensor_read(&noc, tensor(kernel->args[ARG_B]), 0, &b);
    noc_read_barrier(&noc); /* waits for both, then empties the cache */

    sum = a + b;
    commit_stores(); /* or the NoC could send the old value */
    tensor_write(&noc, result, 0, &sum);
    noc_write_barrier(&noc);

    tensor_read(&noc, result, 0, &stored);
    noc_read_barrier(&noc);
    bool right = stored == (int32_t)kernel->args[ARG_EXPECTED];
    printf("%s: %ld + %ld = %ld%s\n", right ? "add_integers" : "wrong", a, b, stored, right ? ", verified" : "");
    return !right;
}
TT_KERNEL(brisc, add_integers);
