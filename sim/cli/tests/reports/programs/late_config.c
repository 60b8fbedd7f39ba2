/* 1: the packer's edge mask changes while it packs a tile. */
#include "common.h"

KERNEL(trisc1, mathematician) {
    struct math math = math_init();
    math_acquire(&math);
    math_commit(&math);
    return 0;
}

KERNEL(trisc2, packer) {
    struct cb out = cb_open(CB_OUT);
    struct pack pack = pack_init();
    cb_reserve(&out, 1);
    pack_acquire();
    pack_tiles(&pack, 0, 1, &out);
    if (!(FAULT == 1))
        tensix(STALLWAIT(BLOCK_CONFIG, WHILE_PACKER_BUSY));
    /* RMWCIB0: a mask, a byte and a word. */
    tensix(TENSIX_OP(0xB3, 0xFF << 16 | 0x0F << 8 | PCK_EDGE_OFFSET_SEC0));
    pack_release(&pack);
    return 0;
}
