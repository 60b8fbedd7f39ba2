/* Finds the pages of a tensor, wherever the manifest has put them. */
#ifndef TT_TENSOR_H
#define TT_TENSOR_H

#include "noc.h"

/* A tensor by its index, which is what its name becomes among a kernel's arguments. */
static inline const struct tt_tensor *tensor(uint32_t index) {
    assert(index < TT_LAUNCH->tensor_count);
    return &TT_LAUNCH->tensors[index];
}

static inline uint32_t tensor_pages(const struct tt_tensor *t) { return t->page_rows * t->page_columns; }

/* The number of the page in this row and column of pages. */
static inline uint32_t tensor_page(const struct tt_tensor *t, uint32_t page_row, uint32_t page_column) {
    return page_row * t->page_columns + page_column;
}

/* Where a page is: in a DRAM bank, or in the L1 of the tile that holds its shard. */
struct noc_address tensor_address(const struct noc *noc, const struct tt_tensor *t, uint32_t page);

/* A page of this tile's shard, counted from the shard's first. */
static inline void *shard_page(const struct tt_tensor *t, uint32_t page) {
    assert(t->memory == TT_L1_SHARDED && page < t->shard_page_rows * t->shard_page_columns);
    return (void *)(t->address + page * t->page_stride);
}

/* Start to move one page. A barrier has to follow, as with noc_read() and noc_write(). */
static inline void tensor_read(struct noc *noc, const struct tt_tensor *t, uint32_t page, void *to) {
    noc_read(noc, tensor_address(noc, t, page), to, t->page_bytes);
}

static inline void tensor_write(struct noc *noc, const struct tt_tensor *t, uint32_t page, const void *from) {
    noc_write(noc, from, tensor_address(noc, t, page), t->page_bytes);
}

/* A rectangle of a tensor's pages. In L1 they lie one after another, row by row. */
struct block {
    uint32_t row, column, rows, columns;
};

void tensor_read_block(struct noc *noc, const struct tt_tensor *t, struct block block, void *to);
void tensor_write_block(struct noc *noc, const struct tt_tensor *t, struct block block, const void *from);

#endif
