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

enum direction { READ, WRITE };

/* A tile crosses a link in 32 cycles, and the core should not take much longer to ask for it. So the tensor's fields
 * are read from L1 once, and along a row of interleaved pages the bank is counted, not divided for. */
__attribute__((always_inline)) static inline void move_block(struct noc *noc, const struct tt_tensor *t,
                                                             struct block block, enum direction direction,
                                                             uint8_t *local) {
    assert(block.row + block.rows <= t->page_rows && block.column + block.columns <= t->page_columns);
    uint32_t bytes = t->page_bytes, stride = t->page_stride, base = t->address, across = t->page_columns;
    uint32_t banks = TT_LAUNCH->dram_banks;
    bool sharded = t->memory == TT_L1_SHARDED;
    for (uint32_t row = block.row; row < block.row + block.rows; row++) {
        uint32_t page = row * across + block.column, depth = page / banks, bank = page - depth * banks;
        for (uint32_t end = page + block.columns; page < end; page++, local += stride) {
            struct noc_address remote =
                sharded ? sharded_address(t, page) : dram_address(noc, bank, base + depth * stride);
            if (direction == READ)
                noc_read(noc, remote, local, bytes);
            else
                noc_write(noc, local, remote, bytes);
            if (++bank == banks) {
                bank = 0;
                depth++;
            }
        }
    }
}

void tensor_read_block(struct noc *noc, const struct tt_tensor *t, struct block block, void *to) {
    move_block(noc, t, block, READ, to);
}

void tensor_write_block(struct noc *noc, const struct tt_tensor *t, struct block block, const void *from) {
    move_block(noc, t, block, WRITE, (uint8_t *)from);
}
