/* How the examples check their results, with nothing but a core's integer arithmetic.
 *
 * Their operands are small whole numbers, so every result is exact in bf16 and can be compared for equality. */
#ifndef CHECK_H
#define CHECK_H

#include "compute.h"
#include "tensor.h"

/* Values are compared in fixed point, where 1.0 is this. It is fine enough for every bf16 from 1 up. */
#define FIXED_ONE 128

/* The weight of a significand's lowest bit, by sign and exponent. At 2 KiB, it fits the stack of BRISC or NCRISC. */
struct decoder {
    uint32_t scale[512];
};

void decoder_init(struct decoder *decoder);

/* A bf16 in fixed point, modulo 2^32. One that fixed point cannot hold becomes an arbitrary large number. */
static inline uint32_t decode(const struct decoder *decoder, uint32_t bf16) {
    return ((bf16 & 0x7F) | 0x80) * decoder->scale[bf16 >> 7];
}

/* What an element of the result should be, given those of the operands. All are in fixed point. */
typedef int32_t element_rule(int32_t a, int32_t b);

/* Each compares every element with the rule, prints the first that differs, and returns whether all agree. */
bool check_tile(const struct decoder *decoder, element_rule *rule, const void *a, const void *b, const void *result);
bool check_elements(struct noc *noc, element_rule *rule, const struct tt_tensor *a, const struct tt_tensor *b,
                    const struct tt_tensor *result);

/* Freivalds' test. If C = A B, then u'Cv = (u'A)(Bv) for any vectors u and v, and both sides take only one pass over
 * the matrices. Here u and v are pseudo-random odd numbers and sums wrap at 2^32: a single wrong element always shows,
 * and several are most unlikely to cancel. The pieces below can be computed by different cores and added up. */

struct checker {
    struct noc *noc;
    struct decoder decoder;
};

void checker_init(struct checker *checker, struct noc *noc);

/* Adds one tile's share of u'A, or of Bv, to the 32 sums that belong to its place along the inner dimension. */
void fold_left(struct checker *checker, const struct tt_tensor *a, uint32_t row, uint32_t k, uint32_t *sums);
void fold_right(struct checker *checker, const struct tt_tensor *b, uint32_t k, uint32_t column, uint32_t *sums);

/* The share of (u'A)(Bv) of one such place, from its complete sums. */
uint32_t fold_product(const uint32_t *left, const uint32_t *right);

/* A block's share of u'Cv. */
uint32_t result_checksum(struct checker *checker, const struct tt_tensor *c, struct block block);

/* Prints the two sides if they differ. */
bool checksums_agree(uint32_t result, uint32_t operands);

/* The whole test on one core: all of (u'A)(Bv), and whether a result agrees with it. */
uint32_t operands_checksum(struct checker *checker, const struct tt_tensor *a, const struct tt_tensor *b);
bool check_product(struct checker *checker, const struct tt_tensor *c, uint32_t operands);

#endif
