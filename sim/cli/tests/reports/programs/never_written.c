/* 1: a copy of unwritten DRAM decides a branch. 2: a row is written but for its end. 3: an operand has only its first
 * face. 4: Dst is added to with no clearing. 5: an unwritten word is printed. 6: an unpacker is not configured.
 * The correct program copies unwritten bytes too, but only to padding. */
#include "tensors.h"

KERNEL(brisc, mover) {
    struct noc noc;
    noc_open(&noc, 0);
    noc_read(&noc, FAULT == 1 ? DRAM(&noc, 0) : tensor_address(&noc, tensor(FULL), 0), SCRATCH, 64);
    noc_read_barrier(&noc);
    poke(SCRATCH + 16, peek(SCRATCH));
    commit_stores();
    if (peek(SCRATCH + 16))
        dawdle();

    uint32_t *row = SCRATCH + PAGE;
    fill(row, 32, 0);
    fill(row + 128, FAULT == 2 ? 16 : 32, 0);
    tensor_write(&noc, tensor(ROW), 0, row);
    if (FAULT == 5)
        printf("%lx\n", peek(row + 8));

    struct cb in = cb_open(CB_IN), out = cb_open(CB_OUT);
    fill(cb_reserve(&in, 1), FAULT == 3 ? PAGE / 4 : PAGE, 0);
    cb_push(&in, 1);
    tensor_write(&noc, tensor(FULL), 1, cb_wait(&out, 1));
    noc_write_barrier(&noc);
    return 0;
}

KERNEL(trisc0, unpacker) {
    struct cb in = cb_open(CB_IN);
    unpack_init(SRCA, &in);
    if (FAULT == 6) {
        tensix_configure(UNPACK_BASE_ADDRESS(SRCB), TILE_ADDRESS_FIELD(in.address));
        tensix(SETADCXX(ADC_UNPACKER(SRCB), FACE_SIDE - 1));
    } else {
        unpack_init(SRCB, &in);
    }
    cb_wait(&in, 1);
    unpack_tiles(SRCA, &in, 0, 1);
    unpack_tiles(SRCB, &in, 0, 1);
    return 0;
}

KERNEL(trisc1, mathematician) {
    struct math math = math_init();
    math_select_eltwise(ELTWISE_MUL, LOFI);
    if (!(FAULT == 4))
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
