/* 1: one frame that is too large. 2: too many frames. Neither touches what lies past the end. */
#include "common.h"

__attribute__((noipa)) static uint32_t sum(uint32_t depth) {
    volatile uint32_t words[FAULT == 1 ? 3000 : 1200];
    const uint32_t last = sizeof words / sizeof *words - 1;
    words[last] = depth;
    dawdle();
    return (depth ? sum(depth - 1) : 0) + words[last];
}

KERNEL(brisc, kernel) { return sum(FAULT == 2) > 1; }
