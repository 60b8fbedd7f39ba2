/* Asks for semihosting's SYS_HEAPINFO. */
#include "core.h"

static uint32_t block[5] = {1, 1, 1, 1, 1};

static int run(const struct tt_kernel *kernel) {
    (void)kernel;
    uint32_t *pointer = block;
    register uint32_t a0 __asm__("a0") = 0x16;
    register void *a1 __asm__("a1") = &pointer;
    __asm__ volatile(".balign 16\n slli x0, x0, 31\n ebreak\n srai x0, x0, 7" : "+r"(a0) : "r"(a1) : "memory");
    for (int i = 0; i < 5; i++) printf("%lu", block[i]);
    return 0;
}
TT_KERNEL(brisc, run);
