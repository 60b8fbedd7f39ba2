/* One element is squared and then multiplied by 2^100. 1: the square overflows. 2: the multiple does. In the correct
 * program the element is an infinity already, which is only passed on. 3: that is multiplied by zero. */
#include "tensors.h"

KERNEL(brisc, producer) {
    struct cb in = cb_open(CB_IN);
    uint32_t *page = cb_reserve(&in, 1);
    fill(page, PAGE, 0);
    /* Row 17 and column 5, as 2^100, 2^40 or an infinity. */
    fill(page + (2 * 256 + 16 + 5) / 2, 4, (FAULT == 1 ? 0x7180u : FAULT == 2 ? 0x5380u : 0x7F80u) << 16);
    cb_push(&in, 1);
    return 0;
}

KERNEL(trisc0, unpacker) {
    struct cb in = cb_open(CB_IN);
    unpack_init(SRCA, &in);
    unpack_init(SRCB, &in);
    cb_wait(&in, 1);
    unpack_tiles(SRCA, &in, 0, 1);
    unpack_tiles(SRCB, &in, 0, 1);
    return 0;
}

KERNEL(trisc1, mathematician) {
    struct math math = math_init();
    math_select_eltwise(ELTWISE_MUL, LOFI);
    math_select_sfpu(SFPMULI(FAULT == 3 ? 0 : 0x7180));
    math_acquire(&math);
    math_tile(&math, 0);
    math_sfpu_tile(&math, 0);
    math_commit(&math);
    return 0;
}
