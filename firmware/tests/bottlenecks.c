/* A pipeline of a reader, a circular buffer and a matmul, whose arguments make any one stage the limit. The values are
 * of no interest, and nothing is packed. */
#include "compute.h"
#include "noc.h"

enum {
    ARG_ROUNDS,
    ARG_BYTES,    /* read in each round */
    ARG_DISTANCE, /* the columns to the left of the tile that is read; 0 for the first DRAM bank */
    ARG_DEPTH,    /* of a round's product, in tiles */
    ARG_FIDELITY,
    ARG_PAUSE,    /* cycles for which the consumer holds a round's pages before it uses them */
    ARG_WRITES    /* 1 to write the bytes instead, with no wait for them to land */
};

#define COLUMNS 4
#define SOURCE 0x80000

static struct matmul_shape shape(const uint32_t *args) { return (struct matmul_shape){2, args[ARG_DEPTH], COLUMNS}; }
static uint32_t batch(const uint32_t *args) { return args[ARG_DEPTH] * COLUMNS; }

static int reader(const struct tt_kernel *kernel) {
    const uint32_t *args = kernel->args;
    struct noc noc;
    noc_open(&noc, 0);
    struct cb cb = cb_open(0);
    struct noc_address from = dram_address(&noc, 0, SOURCE);
    if (args[ARG_DISTANCE])
        from = worker_address(TT_LAUNCH->column - args[ARG_DISTANCE], TT_LAUNCH->row, SOURCE);
    for (uint32_t left = args[ARG_ROUNDS]; left; left--) {
        void *pages = cb_reserve(&cb, batch(args));
        if (args[ARG_WRITES])
            noc_write(&noc, pages, from, args[ARG_BYTES]);
        else
            noc_read(&noc, from, pages, args[ARG_BYTES]);
        noc_read_barrier(&noc);
        cb_push(&cb, batch(args));
    }
    return 0;
}
TT_KERNEL(ncrisc, reader);

static int unpack_kernel(const struct tt_kernel *kernel) {
    const uint32_t *args = kernel->args;
    struct cb cb = cb_open(0);
    unpack_init(SRCB, &cb);
    unpack_init(SRCA, &cb);
    for (uint32_t left = args[ARG_ROUNDS]; left; left--) {
        cb_wait(&cb, batch(args));
        for (uint32_t start = clock_cycles(); clock_cycles() - start < args[ARG_PAUSE];) {
        }
        unpack_matmul(&cb, &cb, shape(args));
        unpack_pop(&cb, batch(args));
    }
    return 0;
}
TT_KERNEL(trisc0, unpack_kernel);

static int math_kernel(const struct tt_kernel *kernel) {
    const uint32_t *args = kernel->args;
    struct math math = math_init();
    math_select_matmul(args[ARG_FIDELITY]);
    math_acquire(&math);
    for (uint32_t left = args[ARG_ROUNDS]; left; left--)
        math_matmul(&math, shape(args));
    return 0;
}
TT_KERNEL(trisc1, math_kernel);
