/* Seeds the SFPU's generator in two ways, and prints what its first two lanes draw. */
#include "tensix.h"

#define PRNG_SEED 186
#define DST ((volatile uint32_t *)0xFFBD8000u)

static void draw(void) {
    tensix(TENSIX_OP(0x7C, 9 << 8 | 8)); /* SFPMOV: L0 = random */
    tensix(TENSIX_OP(0x8F, 0));          /* SFPNOP */
    tensix(TENSIX_OP(0x72, 4 << 16));    /* SFPSTORE of INT32 */
    tensix_drain();
    printf("%08lx %08lx\n", DST[0], DST[2]);
}

static int run(const struct tt_kernel *kernel) {
    (void)kernel;
    tensix(TENSIX_OP(0x8A, 3 << 12 | 10)); /* SFPENCC: all lanes */
    REGISTER(0xFFEF0000u + 4 * PRNG_SEED) = 0;
    for (int i = 0; i < 512; i++) __asm__ volatile("nop");
    draw();
    tensix_configure(PRNG_SEED, 0);
    draw();
    return 0;
}
TT_KERNEL(trisc1, run);
