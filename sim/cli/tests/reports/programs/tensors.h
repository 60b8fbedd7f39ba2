/* What the programs of tensors.toml share. */
#include "common.h"
#include "tensor.h"

enum { ROW, FULL, SHARD };

static inline void fill(void *to, uint32_t bytes, uint32_t word) {
    for (uint32_t i = 0; i < bytes / 4; i++)
        poke((uint32_t *)to + i, word);
    commit_stores();
}
