/* The two placements that launch.h describes. */
#include "tensor.h"

static struct noc_address sharded_address(const struct tt_tensor *t, uint32_t page) {
    uint32_t row = page / t->page_columns, column = page % t->page_columns;
    uint32_t shards_across = (t->page_columns + t->shard_page_columns - 1) / t->shard_page_columns;
    uint32_t shard = row / t->shard_page_rows * shards_across + column / t->shard_page_columns;
    uint32_t within = row % t->shard_page_rows * t->shard_page_columns + column % t->shard_page_columns;
    return worker_address(t->tiles.column + shard % t->tiles.columns, t->tiles.row + shard / t->tiles.columns,
                          t->address + within * t->page_stride);
}

struct noc_address tensor_address(const struct noc *noc, const struct tt_tensor *t, uint32_t page) {
    assert(page < tensor_pages(t));
    if (t->memory == TT_L1_SHARDED)
        return sharded_address(t, page);
    uint32_t banks = TT_LAUNCH->dram_banks, depth = page / banks;
    return dram_address(noc, page - depth * banks, t->address + depth * t->page_stride);
}

void tensor_read_block(struct noc *noc, const struct tt_tensor *t, struct block block, void *to) {
    uint8_t *at = to;
    for (uint32_t row = 0; row < block.rows; row++)
        for (uint32_t column = 0; column < block.columns; column++, at += t->page_stride)
            tensor_read(noc, t, tensor_page(t, block.row + row, block.column + column), at);
}

void tensor_write_block(struct noc *noc, const struct tt_tensor *t, struct block block, const void *from) {
    const uint8_t *at = from;
    for (uint32_t row = 0; row < block.rows; row++)
        for (uint32_t column = 0; column < block.columns; column++, at += t->page_stride)
            tensor_write(noc, t, tensor_page(t, block.row + row, block.column + column), at);
}
