/* 1: a read that is too long. 2: a loop that goes a word too far. 3: a push across the buffer's end. */
#include "common.h"

KERNEL(ncrisc, kernel) {
    struct noc noc;
    noc_open(&noc, 0);
    struct cb in = cb_open(CB_IN);
    uint32_t *words = cb_reserve(&in, 2);
    noc_read(&noc, DRAM(&noc, COLUMN), words, 2 * PAGE + (FAULT == 1 ? 32 : 0));
    noc_read_barrier(&noc);
    for (uint32_t word = 0; word < 2 * PAGE / 4 + (FAULT == 2); word++)
        poke(&words[word], word);
    cb_push(&in, 1);
    cb_wait(&(struct cb){.pages = 2, .pushed = in.pushed}, 1);
    REGISTER(in.popped) = 1;
    REGISTER(in.pushed) = FAULT == 3 ? 3 : 2;
    return 0;
}
