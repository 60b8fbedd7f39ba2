/* Eltwise binary: the sum, difference and product of two tensors on the FPU, with all five kernels in one program.
 *
 * Each pair of tiles is read once and unpacked three times. The first operand has more significant bits than one pass
 * of the multipliers takes, so the product is right from HIFI2 up: set the fidelity to 1 and the check fails. */
#include "check/check.h"

enum { CB_A, CB_B, CB_OUT };
enum { ARG_A, ARG_B, ARG_FIDELITY, ARG_RESULTS /* one for each enum eltwise */ };

#define OPS 3

static uint32_t tiles(const struct tt_kernel *kernel) { return tensor_pages(tensor(kernel->args[ARG_A])); }

static int reader(const struct tt_kernel *kernel) {
    struct noc noc;
    noc_open(&noc, 0);
    struct cb a = cb_open(CB_A), b = cb_open(CB_B);
    for (uint32_t page = 0; page < tiles(kernel); page++) {
        tensor_read(&noc, tensor(kernel->args[ARG_A]), page, cb_reserve(&a, 1));
        tensor_read(&noc, tensor(kernel->args[ARG_B]), page, cb_reserve(&b, 1));
        noc_read_barrier(&noc);
        cb_push(&a, 1);
        cb_push(&b, 1);
    }
    return 0;
}
TT_KERNEL(ncrisc, reader);

static int unpack_kernel(const struct tt_kernel *kernel) {
    struct cb a = cb_open(CB_A), b = cb_open(CB_B);
    unpack_init(SRCA, &a);
    unpack_init(SRCB, &b);
    for (uint32_t left = tiles(kernel); left; left--) {
        cb_wait(&a, 1);
        cb_wait(&b, 1);
        for (uint32_t op = 0; op < OPS; op++) {
            unpack_tiles(SRCA, &a, 0, 1);
            unpack_tiles(SRCB, &b, 0, 1);
        }
        unpack_pop(&a, 1);
        unpack_pop(&b, 1);
    }
    return 0;
}
TT_KERNEL(trisc0, unpack_kernel);

/* The three results go to three tiles of the same half of Dst. */
static int math_kernel(const struct tt_kernel *kernel) {
    struct math math = math_init();
    for (uint32_t left = tiles(kernel); left; left--) {
        math_acquire(&math);
        for (uint32_t op = 0; op < OPS; op++) {
            math_select_eltwise(op, kernel->args[ARG_FIDELITY]);
            math_tile(&math, op);
        }
        math_commit(&math);
    }
    return 0;
}
TT_KERNEL(trisc1, math_kernel);

static int pack_kernel(const struct tt_kernel *kernel) {
    struct cb out = cb_open(CB_OUT);
    struct pack pack = pack_init();
    for (uint32_t left = tiles(kernel); left; left--)
        pack_round(&pack, OPS, &out);
    return 0;
}
TT_KERNEL(trisc2, pack_kernel);

static int32_t add(int32_t a, int32_t b) { return a + b; }
static int32_t subtract(int32_t a, int32_t b) { return a - b; }
static int32_t multiply(int32_t a, int32_t b) { return a * (b / FIXED_ONE); }

static element_rule *const rules[OPS] = {[ELTWISE_ADD] = add, [ELTWISE_SUB] = subtract, [ELTWISE_MUL] = multiply};

static int writer(const struct tt_kernel *kernel) {
    const uint32_t *args = kernel->args;
    struct noc noc;
    noc_open(&noc, 1);
    struct cb out = cb_open(CB_OUT);

    uint32_t start = clock_cycles();
    for (uint32_t page = 0; page < tiles(kernel); page++) {
        const uint8_t *results = cb_wait(&out, OPS);
        for (uint32_t op = 0; op < OPS; op++)
            tensor_write(&noc, tensor(args[ARG_RESULTS + op]), page, results + op * TILE_BYTES);
        noc_write_flush(&noc);
        cb_pop(&out, OPS);
    }
    noc_write_barrier(&noc);
    uint32_t cycles = clock_cycles() - start;

    for (uint32_t op = 0; op < OPS; op++)
        if (!check_elements(&noc, rules[op], tensor(args[ARG_A]), tensor(args[ARG_B]), tensor(args[ARG_RESULTS + op])))
            return 1;
    printf("eltwise: add, subtract and multiply on %lu tiles in %lu cycles, verified\n", tiles(kernel), cycles);
    return 0;
}
TT_KERNEL(brisc, writer);
