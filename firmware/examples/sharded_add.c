/* Adds two tensors that already live in L1, a shard on each tile. There is no reader, no writer and no NoC traffic.
 *
 * The manifest lays the circular buffers over the shards. The inputs are full from the start and nobody waits for the
 * output, so the buffers only say where the tiles are. */
#include "check/check.h"

enum { CB_A, CB_B, CB_SUM };
enum { ARG_A, ARG_B, ARG_SUM };

#define BATCH 2 /* tiles for each half of Dst */

static int unpack_kernel(const struct tt_kernel *kernel) {
    (void)kernel;
    struct cb a = cb_open(CB_A), b = cb_open(CB_B);
    unpack_init(SRCA, &a);
    unpack_init(SRCB, &b);
    for (uint32_t tile = 0; tile < a.pages; tile++) {
        unpack_tiles(SRCA, &a, tile, 1);
        unpack_tiles(SRCB, &b, tile, 1);
    }
    return 0;
}
TT_KERNEL(trisc0, unpack_kernel);

static int math_kernel(const struct tt_kernel *kernel) {
    (void)kernel;
    struct math math = math_init();
    math_select_eltwise(ELTWISE_ADD, LOFI);
    for (uint32_t first = 0; first < TT_LAUNCH->cbs[CB_SUM].pages; first += BATCH) {
        math_acquire(&math);
        for (uint32_t tile = 0; tile < BATCH; tile++)
            math_tile(&math, tile);
        math_commit(&math);
    }
    return 0;
}
TT_KERNEL(trisc1, math_kernel);

static int32_t add(int32_t a, int32_t b) { return a + b; }

static bool check_shard(const uint32_t *args, uint32_t tiles) {
    const struct tt_tensor *a = tensor(args[ARG_A]), *b = tensor(args[ARG_B]), *sum = tensor(args[ARG_SUM]);
    static struct decoder decoder; /* too large for the stack of a TRISC on Wormhole */
    decoder_init(&decoder);
    for (uint32_t tile = 0; tile < tiles; tile++)
        if (!check_tile(&decoder, add, shard_page(a, tile), shard_page(b, tile), shard_page(sum, tile)))
            return false;
    return true;
}

static int pack_kernel(const struct tt_kernel *kernel) {
    struct cb sum = cb_open(CB_SUM);
    struct pack pack = pack_init();

    uint32_t start = clock_cycles();
    for (uint32_t first = 0; first < sum.pages; first += BATCH)
        pack_round(&pack, BATCH, &sum);
    tensix_drain(); /* so far the work has only been queued */
    uint32_t cycles = clock_cycles() - start;

    if (!check_shard(kernel->args, sum.pages))
        return 1;
    printf("sharded_add: shard %lu, %lu tiles in %lu cycles, verified\n", kernel->index, sum.pages, cycles);
    return 0;
}
TT_KERNEL(trisc2, pack_kernel);
