/* 1: nothing is unpacked. 2: nothing is committed. */
#include "common.h"

KERNEL(trisc0, unpacker) {
    struct cb in = cb_open(CB_IN);
    unpack_init(SRCA, &in);
    if (!(FAULT == 1))
        unpack_tiles(SRCA, &in, 0, 1);
    return 0;
}

KERNEL(trisc1, mathematician) {
    struct math math = math_init();
    math_select_copy();
    math_acquire(&math);
    math_tile(&math, 0);
    if (!(FAULT == 2))
        math_commit(&math);
    return 0;
}

KERNEL(trisc2, packer) {
    struct pack pack = pack_init();
    pack_acquire();
    pack_release(&pack);
    return 0;
}
