/* A block-sparse matmul: most 32x32 tiles of A are zero, and a mask says which.
 *
 * The hardware takes as long over zeros as over anything else, so the saving has to come from the kernels: the reader,
 * the unpack thread and the math thread each look at the mask and leave the same tiles out. The product is computed
 * twice, without the mask and with it, and the wall clock tells the difference.
 *
 * B is small and stays in L1. A row of tiles of C fits half of Dst. */
#include "check/check.h"

enum { CB_A, CB_B, CB_C };
enum { ARG_A, ARG_MASK, ARG_B, ARG_FIDELITY, ARG_PASSES_STARTED, ARG_RESULTS /* one for each pass */ };
enum pass { DENSE, SPARSE, PASSES };

static const struct tt_tensor *left_matrix(const struct tt_kernel *kernel) { return tensor(kernel->args[ARG_A]); }

/* One tile of A times one row of tiles of B. */
static struct matmul_shape step(const struct tt_kernel *kernel) {
    return (struct matmul_shape){.rows = 1, .depth = 1, .columns = tensor(kernel->args[ARG_B])->page_columns};
}

/* The tiles of a row of A that a pass multiplies, one bit each. The mask is in L1, so that cores without a NoC can
 * read it, and each of its rows is a page. */
static uint32_t tiles_to_multiply(const struct tt_kernel *kernel, enum pass pass, uint32_t row) {
    const struct tt_tensor *mask = tensor(kernel->args[ARG_MASK]);
    const uint32_t *nonzero = shard_page(mask, row);
    assert(mask->columns <= 32);
    uint32_t bits = 0;
    for (uint32_t k = 0; k < mask->columns; k++)
        bits |= (uint32_t)(pass == DENSE || nonzero[k]) << k;
    return bits;
}

/* A row of A always takes the same room in the buffer. Skipped tiles leave gaps that nobody reads. */
static int reader(const struct tt_kernel *kernel) {
    const struct tt_tensor *a = left_matrix(kernel);
    struct noc noc;
    noc_open(&noc, 0);
    struct cb left = cb_open(CB_A);
    for (enum pass pass = DENSE; pass < PASSES; pass++) {
        semaphore_wait(kernel->args[ARG_PASSES_STARTED], pass + 1); /* no head start */
        for (uint32_t row = 0; row < a->page_rows; row++) {
            uint8_t *tiles = cb_reserve(&left, a->page_columns);
            for (uint32_t bits = tiles_to_multiply(kernel, pass, row); bits; bits &= bits - 1) {
                uint32_t k = __builtin_ctz(bits);
                tensor_read(&noc, a, tensor_page(a, row, k), tiles + k * TILE_BYTES);
            }
            noc_read_barrier(&noc);
            cb_push(&left, a->page_columns);
        }
    }
    return 0;
}
TT_KERNEL(ncrisc, reader);

/* This is unpack_matmul() over the wanted tiles only. */
static int unpack_kernel(const struct tt_kernel *kernel) {
    const struct tt_tensor *a = left_matrix(kernel);
    uint32_t columns = step(kernel).columns;
    struct cb left = cb_open(CB_A), right = cb_open(CB_B);
    unpack_init(SRCB, &left);
    unpack_init(SRCA, &right);
    for (enum pass pass = DENSE; pass < PASSES; pass++) {
        for (uint32_t row = 0; row < a->page_rows; row++) {
            uint32_t bits = tiles_to_multiply(kernel, pass, row);
            cb_wait(&left, a->page_columns);
            for (; bits; bits &= bits - 1) {
                uint32_t k = __builtin_ctz(bits);
                unpack_tiles(SRCB, &left, k, 1);
                unpack_tiles(SRCA, &right, k * columns, columns);
            }
            unpack_pop(&left, a->page_columns);
        }
    }
    return 0;
}
TT_KERNEL(trisc0, unpack_kernel);

/* Math needs to know only how many tiles will come. If none do, the cleared Dst is the right result. */
static int math_kernel(const struct tt_kernel *kernel) {
    struct matmul_shape shape = step(kernel);
    struct math math = math_init();
    math_select_matmul(kernel->args[ARG_FIDELITY]);
    for (enum pass pass = DENSE; pass < PASSES; pass++) {
        for (uint32_t row = 0; row < left_matrix(kernel)->page_rows; row++) {
            shape.depth = __builtin_popcount(tiles_to_multiply(kernel, pass, row));
            math_acquire(&math);
            math_matmul(&math, shape);
            math_commit(&math);
        }
    }
    return 0;
}
TT_KERNEL(trisc1, math_kernel);

static int pack_kernel(const struct tt_kernel *kernel) {
    struct cb out = cb_open(CB_C);
    struct pack pack = pack_init();
    for (uint32_t rows = PASSES * left_matrix(kernel)->page_rows; rows; rows--)
        pack_round(&pack, step(kernel).columns, &out);
    return 0;
}
TT_KERNEL(trisc2, pack_kernel);

/* Starts a pass, writes its result, and returns the cycles that it took. */
static uint32_t run_pass(const struct tt_kernel *kernel, enum pass pass, struct noc *noc, struct cb *out) {
    const struct tt_tensor *c = tensor(kernel->args[ARG_RESULTS + pass]);
    uint32_t start = clock_cycles();
    semaphore_set(kernel->args[ARG_PASSES_STARTED], pass + 1);
    for (uint32_t row = 0; row < c->page_rows; row++) {
        tensor_write_block(noc, c, (struct block){row, 0, 1, c->page_columns}, cb_wait(out, c->page_columns));
        noc_write_flush(noc);
        cb_pop(out, c->page_columns);
    }
    noc_write_barrier(noc);
    return clock_cycles() - start;
}

static int writer(const struct tt_kernel *kernel) {
    const struct tt_tensor *a = left_matrix(kernel), *b = tensor(kernel->args[ARG_B]);
    struct noc noc;
    noc_open(&noc, 1);
    struct cb out = cb_open(CB_C);
    int32_t dense = run_pass(kernel, DENSE, &noc, &out);
    int32_t sparse = run_pass(kernel, SPARSE, &noc, &out);

    struct checker checker;
    checker_init(&checker, &noc);
    uint32_t operands = operands_checksum(&checker, a, b);
    for (enum pass pass = DENSE; pass < PASSES; pass++)
        if (!check_product(&checker, tensor(kernel->args[ARG_RESULTS + pass]), operands))
            return 1;
    uint32_t kept = 0;
    for (uint32_t row = 0; row < a->page_rows; row++)
        kept += __builtin_popcount(tiles_to_multiply(kernel, SPARSE, row));
    printf("dense:  %3lu tiles of A in %5ld cycles\n", tensor_pages(a), dense);
    printf("sparse: %3lu tiles of A in %5ld cycles\n", kept, sparse);
    printf("sparse_matmul: %ld cycles saved (%ld%%), verified\n", dense - sparse, 100 * (dense - sparse) / dense);
    return 0;
}
TT_KERNEL(brisc, writer);
