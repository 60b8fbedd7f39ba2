/* Pages go from NCRISC through TRISC0 to BRISC. 1: too few are made. 2: TRISC0 does not pop. */
#include "common.h"

KERNEL(ncrisc, first) {
    struct cb in = cb_open(CB_IN);
    for (int page = 0; page < (FAULT == 1 ? 3 : 4); page++) {
        cb_reserve(&in, 1);
        cb_push(&in, 1);
    }
    return 0;
}

KERNEL(trisc0, middle) {
    struct cb in = cb_open(CB_IN), out = cb_open(CB_OUT);
    for (int pair = 0; pair < 2; pair++) {
        cb_wait(&in, 2);
        if (!(FAULT == 2))
            cb_pop(&in, 2);
        cb_reserve(&out, 1);
        cb_push(&out, 1);
    }
    return 0;
}

KERNEL(brisc, last) {
    struct cb out = cb_open(CB_OUT);
    cb_wait(&out, 2);
    return 0;
}
