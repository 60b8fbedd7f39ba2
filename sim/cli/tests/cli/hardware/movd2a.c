/* Moves four rows of Dst to row 7 of SrcA, and prints the rows of SrcA that hold them. */
#include "tensix.h"

#define DST ((volatile uint32_t *)0xFFBD8000u)

static int run(const struct tt_kernel *kernel) {
    (void)kernel;
    tensix_configure(1, 1u << 29 | 4 << 17); /* Fp32_enabled, and TF32 in SrcA */
    tensix(SETC16(2, 1));                    /* No implied format */
    tensix_drain();
    for (int datum = 0; datum < 64; datum++) DST[datum] = 0x3F800000;
    tensix(TENSIX_OP(0x08, 7 << 17 | 1 << 13)); /* MOVD2A */
    tensix_drain();
    tensix(TENSIX_OP(0x09, 0 << 17 | 1 << 13 | 16)); /* MOVDBGA2D of eight rows */
    tensix(TENSIX_OP(0x09, 8 << 17 | 1 << 13 | 24));
    tensix_drain();
    for (int row = 0; row < 16; row++) {
        if (DST[(16 + row) * 16] != 0) printf("%d ", row);
    }
    return 0;
}
TT_KERNEL(trisc1, run);
