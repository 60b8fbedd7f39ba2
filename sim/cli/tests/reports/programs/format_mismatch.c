/* 1: a buffer of FP32 is unpacked as BF16. 2: BF16 is packed, and unpacked as FP16. */
#include "common.h"

KERNEL(trisc0, unpacker) {
    struct cb in = cb_open(FAULT == 1 ? CB_FLOATS : CB_IN), again = cb_open(CB_OUT);
    in.format = TT_BF16;
    in.page_bytes = TILE_BYTES;
    unpack_init(SRCA, &in);
    unpack_tiles(SRCA, &in, 0, 1);

    unpack_init(SRCB, &again);
    if (FAULT == 2) {
        tensix_configure(UNPACK_DESCRIPTOR_0(SRCB), DESCRIPTOR_UNCOMPRESSED(TT_FP16, TILE_DATUMS));
        tensix_configure(UNPACK_MODE(SRCB), UNPACK_AT_FULL_SPEED(TT_FP16));
    }
    cb_wait(&again, 1);
    unpack_tiles(SRCB, &again, 0, 1);
    return 0;
}

KERNEL(trisc1, mathematician) {
    struct math math = math_init();
    math_select_copy();
    math_acquire(&math);
    math_tile(&math, 0);
    math_commit(&math);
    return 0;
}

KERNEL(trisc2, packer) {
    struct cb out = cb_open(CB_OUT);
    struct pack pack = pack_init();
    pack_round(&pack, 1, &out);
    return 0;
}
