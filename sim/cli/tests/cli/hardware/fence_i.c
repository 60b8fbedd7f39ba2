/* Runs an instruction that the cores lack. */
#include "core.h"

static int run(const struct tt_kernel *kernel) {
    (void)kernel;
    __asm__ volatile(".insn 0x0000100f"); /* fence.i */
    return 0;
}
TT_KERNEL(brisc, run);
