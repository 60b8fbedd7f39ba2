#include "check.h"

#define BF16_BIAS 127
#define LARGEST_EXPONENT 15 /* far above the examples' values, and far from overflow in fixed point */

/* Pages are read back into these. Each NoC has its own, so that two cores of a tile can check at once. */
static uint16_t pages[2][3][TILE_DATUMS] __attribute__((aligned(NOC_ALIGNMENT)));

static uint32_t random_odd(uint32_t seed) {
    uint32_t x = (seed + 1) * 0x9E3779B1u;
    x = (x ^ x >> 15) * 0x85EBCA6Bu;
    return (x ^ x >> 13) | 1;
}

void decoder_init(struct decoder *decoder) {
    uint32_t *positive = decoder->scale, *negative = positive + 256;
    for (uint32_t exponent = 0; exponent < 256; exponent++) {
        uint32_t shift = exponent - BF16_BIAS;
        positive[exponent] = exponent == 0 ? 0 : shift <= LARGEST_EXPONENT ? 1u << shift : random_odd(exponent);
        negative[exponent] = -positive[exponent];
    }
}

bool check_tile(const struct decoder *decoder, element_rule *rule, const void *a, const void *b, const void *result) {
    const uint16_t *as = a, *bs = b, *results = result;
    for (uint32_t i = 0; i < TILE_DATUMS; i++) {
        int32_t expected = rule(decode(decoder, as[i]), decode(decoder, bs[i]));
        if (decode(decoder, results[i]) != (uint32_t)expected) {
            printf("wrong: element %lu of a tile is 0x%04x and should be %ld\n", i, results[i], expected / FIXED_ONE);
            return false;
        }
    }
    return true;
}

static const uint16_t *fetch(struct noc *noc, uint32_t buffer, const struct tt_tensor *t, uint32_t page) {
    assert(t->format == TT_BF16 && t->layout == TT_TILED);
    tensor_read(noc, t, page, pages[noc->index][buffer]);
    noc_read_barrier(noc);
    return pages[noc->index][buffer];
}

bool check_elements(struct noc *noc, element_rule *rule, const struct tt_tensor *a, const struct tt_tensor *b,
                    const struct tt_tensor *result) {
    struct decoder decoder;
    decoder_init(&decoder);
    for (uint32_t page = 0; page < tensor_pages(result); page++)
        if (!check_tile(&decoder, rule, fetch(noc, 0, a, page), fetch(noc, 1, b, page), fetch(noc, 2, result, page)))
            return false;
    return true;
}

void checker_init(struct checker *checker, struct noc *noc) {
    checker->noc = noc;
    decoder_init(&checker->decoder);
}

static uint32_t u(uint32_t row) { return random_odd(2 * row); }
static uint32_t v(uint32_t column) { return random_odd(2 * column + 1); }

/* Where the 16 elements start that one row of a tile has in its left (0) or right (1) face. */
static const uint16_t *face_row(const uint16_t *tile, uint32_t row, uint32_t side) {
    return tile + ((row / FACE_SIDE * 2 + side) * FACE_SIDE + row % FACE_SIDE) * FACE_SIDE;
}

/* The two inner loops below are nearly all of the time that checking takes. They are unrolled so that the 16 sums or
 * weights stay in registers. */
void fold_left(struct checker *checker, const struct tt_tensor *a, uint32_t row, uint32_t k, uint32_t *sums) {
    const uint16_t *tile = fetch(checker->noc, 0, a, tensor_page(a, row, k));
    for (uint32_t side = 0; side < 2; side++) {
        uint32_t partial[FACE_SIDE];
#pragma GCC unroll 16
        for (uint32_t j = 0; j < FACE_SIDE; j++)
            partial[j] = sums[side * FACE_SIDE + j];
        for (uint32_t i = 0; i < TILE_SIDE; i++) {
            const uint16_t *elements = face_row(tile, i, side);
            uint32_t weight = u(row * TILE_SIDE + i);
#pragma GCC unroll 16
            for (uint32_t j = 0; j < FACE_SIDE; j++)
                partial[j] += weight * decode(&checker->decoder, elements[j]);
        }
#pragma GCC unroll 16
        for (uint32_t j = 0; j < FACE_SIDE; j++)
            sums[side * FACE_SIDE + j] = partial[j];
    }
}

void fold_right(struct checker *checker, const struct tt_tensor *b, uint32_t k, uint32_t column, uint32_t *sums) {
    const uint16_t *tile = fetch(checker->noc, 0, b, tensor_page(b, k, column));
    for (uint32_t side = 0; side < 2; side++) {
        uint32_t weights[FACE_SIDE];
        for (uint32_t j = 0; j < FACE_SIDE; j++)
            weights[j] = v(column * TILE_SIDE + side * FACE_SIDE + j);
        for (uint32_t i = 0; i < TILE_SIDE; i++) {
            const uint16_t *elements = face_row(tile, i, side);
            uint32_t sum = 0;
#pragma GCC unroll 16
            for (uint32_t j = 0; j < FACE_SIDE; j++)
                sum += weights[j] * decode(&checker->decoder, elements[j]);
            sums[i] += sum;
        }
    }
}

uint32_t fold_product(const uint32_t *left, const uint32_t *right) {
    uint32_t sum = 0;
    for (uint32_t i = 0; i < TILE_SIDE; i++)
        sum += left[i] * right[i];
    return sum;
}

uint32_t result_checksum(struct checker *checker, const struct tt_tensor *c, struct block block) {
    uint32_t checksum = 0;
    for (uint32_t row = block.row; row < block.row + block.rows; row++) {
        uint32_t sums[TILE_SIDE] = {0};
        for (uint32_t column = block.column; column < block.column + block.columns; column++)
            fold_right(checker, c, row, column, sums);
        for (uint32_t i = 0; i < TILE_SIDE; i++)
            checksum += u(row * TILE_SIDE + i) * sums[i];
    }
    return checksum * FIXED_ONE; /* the other side is a product of two fixed-point numbers */
}

uint32_t operands_checksum(struct checker *checker, const struct tt_tensor *a, const struct tt_tensor *b) {
    uint32_t checksum = 0;
    for (uint32_t k = 0; k < a->page_columns; k++) {
        uint32_t left[TILE_SIDE] = {0}, right[TILE_SIDE] = {0};
        for (uint32_t row = 0; row < a->page_rows; row++)
            fold_left(checker, a, row, k, left);
        for (uint32_t column = 0; column < b->page_columns; column++)
            fold_right(checker, b, k, column, right);
        checksum += fold_product(left, right);
    }
    return checksum;
}

bool checksums_agree(uint32_t result, uint32_t operands) {
    if (result != operands)
        printf("wrong: the product's checksum is 0x%08lx and should be 0x%08lx\n", result, operands);
    return result == operands;
}

bool check_product(struct checker *checker, const struct tt_tensor *c, uint32_t operands) {
    return checksums_agree(result_checksum(checker, c, (struct block){0, 0, c->page_rows, c->page_columns}), operands);
}
