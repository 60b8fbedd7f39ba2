/* C = A B on one tile.
 *
 * C is computed in blocks that fill half of Dst. A block stays there while slices of A and B stream past, so partial
 * sums never go to memory, and every tile that is read takes part in several products. */
#include "check/check.h"

enum { CB_A, CB_B, CB_C };
enum { ARG_A, ARG_B, ARG_C, ARG_FIDELITY };

/* One step, in tiles: a block of C, and the depth of the slices that are added to it. */
static const struct matmul_shape STEP = {.rows = 2, .depth = 4, .columns = 4};
#define A_TILES (STEP.rows * STEP.depth)
#define B_TILES (STEP.depth * STEP.columns)
#define C_TILES (STEP.rows * STEP.columns)

static uint32_t blocks(const struct tt_kernel *kernel) { return tensor_pages(tensor(kernel->args[ARG_C])) / C_TILES; }

static uint32_t steps_per_block(const struct tt_kernel *kernel) {
    return tensor(kernel->args[ARG_A])->page_columns / STEP.depth;
}

static struct block nth_block(const struct tt_kernel *kernel, uint32_t n) {
    uint32_t across = tensor(kernel->args[ARG_C])->page_columns / STEP.columns;
    return (struct block){n / across * STEP.rows, n % across * STEP.columns, STEP.rows, STEP.columns};
}

static int reader(const struct tt_kernel *kernel) {
    const struct tt_tensor *a = tensor(kernel->args[ARG_A]), *b = tensor(kernel->args[ARG_B]);
    assert(a->page_rows % STEP.rows == 0 && a->page_columns % STEP.depth == 0 && b->page_columns % STEP.columns == 0);
    struct noc noc;
    noc_open(&noc, 0);
    struct cb left = cb_open(CB_A), right = cb_open(CB_B);
    for (uint32_t n = 0; n < blocks(kernel); n++) {
        struct block c = nth_block(kernel, n);
        for (uint32_t k = 0; k < a->page_columns; k += STEP.depth) {
            tensor_read_block(&noc, a, (struct block){c.row, k, c.rows, STEP.depth}, cb_reserve(&left, A_TILES));
            tensor_read_block(&noc, b, (struct block){k, c.column, STEP.depth, c.columns}, cb_reserve(&right, B_TILES));
            noc_read_barrier(&noc);
            cb_push(&left, A_TILES);
            cb_push(&right, B_TILES);
        }
    }
    return 0;
}
TT_KERNEL(ncrisc, reader);

static int unpack_kernel(const struct tt_kernel *kernel) {
    struct cb left = cb_open(CB_A), right = cb_open(CB_B);
    unpack_init(SRCB, &left); /* the FPU computes SrcB @ SrcA */
    unpack_init(SRCA, &right);
    for (uint32_t steps = blocks(kernel) * steps_per_block(kernel); steps; steps--) {
        cb_wait(&left, A_TILES);
        cb_wait(&right, B_TILES);
        unpack_matmul(&left, &right, STEP);
        unpack_pop(&left, A_TILES);
        unpack_pop(&right, B_TILES);
    }
    return 0;
}
TT_KERNEL(trisc0, unpack_kernel);

static int math_kernel(const struct tt_kernel *kernel) {
    struct math math = math_init();
    math_select_matmul(kernel->args[ARG_FIDELITY]);
    for (uint32_t n = blocks(kernel); n; n--) {
        math_acquire(&math);
        for (uint32_t steps = steps_per_block(kernel); steps; steps--)
            math_matmul(&math, STEP);
        math_commit(&math);
    }
    return 0;
}
TT_KERNEL(trisc1, math_kernel);

static int pack_kernel(const struct tt_kernel *kernel) {
    struct cb out = cb_open(CB_C);
    struct pack pack = pack_init();
    for (uint32_t n = blocks(kernel); n; n--)
        pack_round(&pack, C_TILES, &out);
    return 0;
}
TT_KERNEL(trisc2, pack_kernel);

static int writer(const struct tt_kernel *kernel) {
    const uint32_t *args = kernel->args;
    const struct tt_tensor *a = tensor(args[ARG_A]), *b = tensor(args[ARG_B]), *c = tensor(args[ARG_C]);
    struct noc noc;
    noc_open(&noc, 1);
    struct cb out = cb_open(CB_C);

    uint32_t start = clock_cycles();
    for (uint32_t n = 0; n < blocks(kernel); n++) {
        tensor_write_block(&noc, c, nth_block(kernel, n), cb_wait(&out, C_TILES));
        noc_write_flush(&noc);
        cb_pop(&out, C_TILES);
    }
    noc_write_barrier(&noc);
    uint32_t cycles = clock_cycles() - start;

    struct checker checker;
    checker_init(&checker, &noc);
    if (!check_product(&checker, c, operands_checksum(&checker, a, b)))
        return 1;
    printf("matmul: %lux%lu by %lux%lu in %lu cycles, verified\n", a->rows, a->columns, b->rows, b->columns, cycles);
    return 0;
}
TT_KERNEL(brisc, writer);
