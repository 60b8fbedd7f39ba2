/* 1: no acquire. 2: no wait before packing. 3: a write after the commit. 4: a tile of the packer's half. */
#include "common.h"

KERNEL(trisc0, unpacker) {
    struct cb in = cb_open(CB_IN);
    unpack_init(SRCA, &in);
    for (int tile = 0; tile < 4; tile++)
        unpack_tiles(SRCA, &in, 0, 1);
    return 0;
}

KERNEL(trisc1, mathematician) {
    struct math math = math_init();
    math_select_copy();
    for (int round = 0; round < 2; round++) {
        if (!(FAULT == 1))
            math_acquire(&math);
        math_tile(&math, 0);
        if (FAULT == 4)
            math_tile(&(struct math){.half = !math.half}, 0);
        else if (FAULT != 3)
            math_tile(&math, 1);
        math_commit(&math);
        if (FAULT == 3)
            math_tile(&math, 1);
    }
    return 0;
}

KERNEL(trisc2, packer) {
    struct cb out = cb_open(CB_OUT);
    struct pack pack = pack_init();
    dawdle();
    for (int round = 0; round < 2; round++) {
        if (!(FAULT == 2))
            pack_acquire();
        pack_tiles(&pack, 0, 1, &out);
        pack_release(&pack);
    }
    return 0;
}
