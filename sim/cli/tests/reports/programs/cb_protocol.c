/* 1: no reserve. 2: no wait. 3: a read after the pop. 4: a store after the push. 5: a second producer.
 * 6: a later producer, with a count of its own. 7: a wait after a pop of a page that was never awaited.
 * The consumer is so quick, or so slow, that the data is right all the same. */
#include "common.h"

KERNEL(ncrisc, producer) {
    struct cb in = cb_open(CB_IN);
    for (uint32_t round = 0; round < 3; round++) {
        void *page = FAULT == 1 ? cb_next(&in) : cb_reserve(&in, 1);
        poke(page, round);
        cb_push(&in, 1);
        if (FAULT == 4)
            poke(page, round);
        dawdle();
        dawdle();
    }
    semaphore_set(READY, 1);
    return 0;
}

KERNEL(brisc, consumer) {
    struct cb in = cb_open(CB_IN);
    for (uint32_t round = 0; round < 3; round++) {
        if (FAULT == 2)
            dawdle();
        const void *page = FAULT == 2 ? cb_next(&in) : cb_wait(&in, 1);
        dawdle();
        if (FAULT == 3)
            cb_pop(&in, 1);
        assert(peek(page) == round);
        if (FAULT != 3)
            cb_pop(&in, 1);
    }
    return 0;
}

KERNEL(trisc0, rival) {
    struct cb in = cb_open(CB_IN);
    dawdle();
    if (FAULT == 5)
        cb_push(&in, 1);
    struct cb out = cb_open(CB_OUT);
    cb_pop(&out, 1);
    if (FAULT == 7)
        cb_wait(&out, 1);
    semaphore_wait(READY, 1);
    if (FAULT == 6) {
        dawdle();
        cb_push(&in, 1);
    }
    return 0;
}
