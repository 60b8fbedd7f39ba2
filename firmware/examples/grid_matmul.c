/* C = A B on the whole grid, with multicast. Read matmul.c first: here every tile computes one of its blocks.
 *
 * All tiles in a row of the grid need the same rows of A, and all in a column the same columns of B. So one tile of
 * each row and column reads them from DRAM and multicasts them to the others: A on NoC 0, and B on NoC 1. The senders
 * lie on a diagonal, which spreads their traffic from DRAM over different links. */
#include "check/check.h"

enum { CB_A, CB_B, CB_C };
enum { ARG_A, ARG_B, ARG_C, ARG_FIDELITY };

/* In the manifest's order. The last four count on tile 0,0 only. */
enum { A_ROOM, A_ARRIVED, B_ROOM, B_ARRIVED, FOLDS_ARRIVED, TILES_FINISHED, CHECKS_DONE, EXPECTED_SUM, ACTUAL_SUM };

static const struct matmul_shape STEP = {.rows = 4, .depth = 2, .columns = 2};
#define A_TILES (STEP.rows * STEP.depth)
#define B_TILES (STEP.depth * STEP.columns)
#define C_TILES (STEP.rows * STEP.columns)

static uint32_t steps(const struct tt_kernel *kernel) { return tensor(kernel->args[ARG_A])->page_columns / STEP.depth; }

static struct block own_block(void) {
    return (struct block){TT_LAUNCH->row * STEP.rows, TT_LAUNCH->column * STEP.columns, STEP.rows, STEP.columns};
}

/* ---- Sharing the operands ---- */

/* A row or column of the grid that receives the same slices. */
struct group {
    struct tt_range tiles;
    uint32_t sender_column, sender_row;
    uint32_t room;    /* a semaphore of the sender: how often a receiver has had room for a slice */
    uint32_t arrived; /* a semaphore of each receiver: how many slices it has been sent */
};

/* Brings slice number `step` into the buffer of every tile in the group. Their buffers move in step, so the slice has
 * the same address on all of them. */
static void share(struct noc *noc, const struct group *group, const struct tt_tensor *t, struct block slice,
                  uint32_t step, struct cb *cb) {
    uint32_t tiles = slice.rows * slice.columns;
    void *pages = cb_reserve(cb, tiles);
    if (TT_LAUNCH->column == group->sender_column && TT_LAUNCH->row == group->sender_row) {
        uint32_t receivers = group->tiles.columns * group->tiles.rows - 1;
        tensor_read_block(noc, t, slice, pages);
        noc_read_barrier(noc);
        semaphore_wait(group->room, receivers * (step + 1));
        noc_multicast(noc, pages, group->tiles, tiles * TILE_BYTES);
        noc_write_barrier(noc); /* the signal must not overtake the data */
        semaphore_multicast(noc, group->tiles, group->arrived, step + 1);
    } else {
        semaphore_add(noc, group->sender_column, group->sender_row, group->room, 1);
        semaphore_wait(group->arrived, step + 1);
    }
    cb_push(cb, tiles);
}

static void share_a(const struct tt_kernel *kernel, struct noc *noc) {
    uint8_t row = TT_LAUNCH->row, columns = kernel->tiles.columns;
    struct group group = {{0, row, columns, 1}, row % columns, row, A_ROOM, A_ARRIVED};
    struct cb cb = cb_open(CB_A);
    for (uint32_t step = 0; step < steps(kernel); step++) {
        struct block slice = {own_block().row, step * STEP.depth, STEP.rows, STEP.depth};
        share(noc, &group, tensor(kernel->args[ARG_A]), slice, step, &cb);
    }
}

static void share_b(const struct tt_kernel *kernel, struct noc *noc) {
    uint8_t column = TT_LAUNCH->column, rows = kernel->tiles.rows;
    struct group group = {{column, 0, 1, rows}, column, column % rows, B_ROOM, B_ARRIVED};
    struct cb cb = cb_open(CB_B);
    for (uint32_t step = 0; step < steps(kernel); step++) {
        struct block slice = {step * STEP.depth, own_block().column, STEP.depth, STEP.columns};
        share(noc, &group, tensor(kernel->args[ARG_B]), slice, step, &cb);
    }
}

/* ---- Computing, which knows nothing of the grid ---- */

static int unpack_kernel(const struct tt_kernel *kernel) {
    struct cb left = cb_open(CB_A), right = cb_open(CB_B);
    unpack_init(SRCB, &left);
    unpack_init(SRCA, &right);
    for (uint32_t step = steps(kernel); step; step--) {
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
    math_acquire(&math);
    for (uint32_t step = steps(kernel); step; step--)
        math_matmul(&math, STEP);
    math_commit(&math);
    return 0;
}
TT_KERNEL(trisc1, math_kernel);

static int pack_kernel(const struct tt_kernel *kernel) {
    (void)kernel;
    struct cb out = cb_open(CB_C);
    struct pack pack = pack_init();
    pack_round(&pack, C_TILES, &out);
    return 0;
}
TT_KERNEL(trisc2, pack_kernel);

/* ---- Checking: Freivalds' test from check.h, spread over the grid and summed on tile 0,0 ---- */

struct folds {
    uint32_t left[TILE_SIDE], right[TILE_SIDE];
};

/* Adds to a sum on tile 0,0, and only once that has happened says so. */
static void add_to_sum(struct noc *noc, uint32_t sum, uint32_t amount) {
    semaphore_add(noc, 0, 0, sum, amount);
    noc_atomic_barrier(noc);
    semaphore_add(noc, 0, 0, CHECKS_DONE, 1);
    noc_atomic_barrier(noc);
}

/* A column of the grid takes some places along the inner dimension, and its tiles split the operands' tiles there.
 * They send their sums to the top tile, into spare L1. Returns the column's share of (u'A)(Bv) there, else zero. */
static uint32_t check_operands(const struct tt_kernel *kernel, struct noc *noc) {
    const struct tt_tensor *a = tensor(kernel->args[ARG_A]), *b = tensor(kernel->args[ARG_B]);
    uint32_t column = TT_LAUNCH->column, row = TT_LAUNCH->row, rows = kernel->tiles.rows;
    struct folds *spare = (struct folds *)TT_LAUNCH->free_address;
    struct checker checker;
    checker_init(&checker, noc);

    uint32_t places = 0;
    for (uint32_t k = column; k < a->page_columns; k += kernel->tiles.columns, places++) {
        struct folds sums = {0}, *slot = &spare[places * rows + row];
        assert((uintptr_t)(slot + 1) <= TT_LAUNCH->free_end);
        for (uint32_t i = row; i < a->page_rows; i += rows)
            fold_left(&checker, a, i, k, sums.left);
        for (uint32_t j = row; j < b->page_columns; j += rows)
            fold_right(&checker, b, k, j, sums.right);
        *slot = sums;
        commit_stores();
        if (row != 0)
            noc_write(noc, slot, worker_address(column, 0, (uintptr_t)slot), sizeof *slot);
    }
    noc_write_barrier(noc);
    semaphore_add(noc, column, 0, FOLDS_ARRIVED, 1);
    if (row != 0)
        return 0;

    semaphore_wait(FOLDS_ARRIVED, rows);
    uint32_t checksum = 0;
    for (const struct folds *slot = spare; places; places--) {
        struct folds sums = {0};
        for (uint32_t n = 0; n < rows; n++, slot++) {
            for (uint32_t i = 0; i < TILE_SIDE; i++) {
                sums.left[i] += slot->left[i];
                sums.right[i] += slot->right[i];
            }
        }
        checksum += fold_product(sums.left, sums.right);
    }
    return checksum;
}

static int report(const struct tt_kernel *kernel, uint32_t cycles) {
    const struct tt_tensor *a = tensor(kernel->args[ARG_A]), *b = tensor(kernel->args[ARG_B]);
    uint32_t workers = kernel->tiles.columns * kernel->tiles.rows;
    semaphore_wait(CHECKS_DONE, 2 * workers);
    if (!checksums_agree(*semaphore(ACTUAL_SUM), *semaphore(EXPECTED_SUM)))
        return 1;
    uint32_t busy = C_TILES * a->page_columns * kernel->args[ARG_FIDELITY] * MVMULS_PER_TILE;
    printf("grid_matmul: %lux%lu by %lux%lu on %lu tiles in %lu cycles, FPUs %lu%% busy\n", a->rows, a->columns,
           b->rows, b->columns, workers, cycles, 100 * busy / cycles);
    printf("grid_matmul: all %lu results verified\n", a->rows * b->columns);
    return 0;
}

/* ---- The two cores that move data ---- */

static int a_kernel(const struct tt_kernel *kernel) {
    struct noc noc;
    noc_open(&noc, 0);
    share_a(kernel, &noc);
    add_to_sum(&noc, EXPECTED_SUM, check_operands(kernel, &noc));
    return 0;
}
TT_KERNEL(ncrisc, a_kernel);

static int b_and_c_kernel(const struct tt_kernel *kernel) {
    const struct tt_tensor *c = tensor(kernel->args[ARG_C]);
    struct tt_range grid = kernel->tiles;
    assert(grid.column == 0 && grid.row == 0 && tensor(kernel->args[ARG_A])->page_columns % STEP.depth == 0);
    assert(c->page_rows == grid.rows * STEP.rows && c->page_columns == grid.columns * STEP.columns);
    struct noc noc;
    noc_open(&noc, 1);
    struct cb out = cb_open(CB_C);

    uint32_t start = clock_cycles();
    share_b(kernel, &noc);
    tensor_write_block(&noc, c, own_block(), cb_wait(&out, C_TILES));
    noc_write_barrier(&noc);
    cb_pop(&out, C_TILES);

    /* Tile 0,0 stops the clock when all of C is in DRAM. */
    semaphore_add(&noc, 0, 0, TILES_FINISHED, 1);
    if (kernel->index == 0)
        semaphore_wait(TILES_FINISHED, grid.columns * grid.rows);
    uint32_t cycles = clock_cycles() - start;

    struct checker checker;
    checker_init(&checker, &noc);
    add_to_sum(&noc, ACTUAL_SUM, result_checksum(&checker, c, own_block()));
    return kernel->index == 0 ? report(kernel, cycles) : 0;
}
TT_KERNEL(brisc, b_and_c_kernel);
