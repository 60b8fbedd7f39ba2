/* The middle stages of add_one.h: one kernel for each thread of the coprocessor. */
#include "add_one.h"
#include "compute.h"
#include "tensor.h"

#define BF16_ONE 0x3F80

static uint32_t tiles(const struct tt_kernel *kernel) { return tensor_pages(tensor(kernel->args[ARG_IN])); }

static int unpack_kernel(const struct tt_kernel *kernel) {
    struct cb in = cb_open(CB_IN);
    unpack_init(SRCA, &in);
    for (uint32_t left = tiles(kernel); left; left--) {
        cb_wait(&in, 1);
        unpack_tiles(SRCA, &in, 0, 1);
        unpack_pop(&in, 1);
    }
    return 0;
}
TT_KERNEL(trisc0, unpack_kernel);

/* The SFPU works only on Dst, so the FPU copies each tile there first. */
static int math_kernel(const struct tt_kernel *kernel) {
    struct math math = math_init();
    math_select_copy();
    math_select_sfpu(SFPADDI(BF16_ONE));
    for (uint32_t left = tiles(kernel); left; left--) {
        math_acquire(&math);
        math_tile(&math, 0);
        math_sfpu_tile(&math, 0);
        math_commit(&math);
    }
    return 0;
}
TT_KERNEL(trisc1, math_kernel);

/* Later examples write the body of this loop as pack_round(). */
static int pack_kernel(const struct tt_kernel *kernel) {
    struct cb out = cb_open(CB_OUT);
    struct pack pack = pack_init();
    for (uint32_t left = tiles(kernel); left; left--) {
        cb_reserve(&out, 1);
        pack_acquire();
        pack_tiles(&pack, 0, 1, &out);
        pack_release(&pack);
        pack_push(&out, 1);
    }
    return 0;
}
TT_KERNEL(trisc2, pack_kernel);
