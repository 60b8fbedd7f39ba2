/* Reads the result of a multiply-add in the next cycle. Blackhole waits for it, and Wormhole does not. */
#include "tensix.h"

static int run(const struct tt_kernel *kernel) {
    (void)kernel;
    tensix(TENSIX_OP(0x8A, 3 << 12 | 10));                   /* SFPENCC: all lanes */
    tensix(TENSIX_OP(0x84, 10 << 16 | 10 << 12 | 10 << 8));  /* L0 = 1 * 1 + 1 */
    tensix(TENSIX_OP(0x84, 10 << 12 | 10 << 8 | 1 << 4));    /* L1 = L0 * 1 + 1 */
    tensix(TENSIX_OP(0x8F, 0));                              /* SFPNOP */
    tensix_drain();
    return 0;
}
TT_KERNEL(trisc1, run);
