/* The manual's read of an empty mailbox, which the store after it answers. */
#include "core.h"

static int run(const struct tt_kernel *kernel) {
    (void)kernel;
    uint32_t value;
    __asm__ volatile("lw %0, 0(%1)\n sw %2, 0(%1)" : "=&r"(value) : "r"(0xFFEC0000), "r"(123));
    printf("%lu\n", value);
    return 0;
}
TT_KERNEL(brisc, run);
