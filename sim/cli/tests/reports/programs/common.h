/* What the programs share. job.toml makes the buffers and the semaphore. */
#include "compute.h"
#include "noc.h"

enum { CB_IN, CB_OUT, CB_FLOATS };

#define READY 0
#define PAGE 2048
#define COLUMN (TT_LAUNCH->column)
/* L1 outside any buffer, and a place in DRAM for each tile. */
#define SCRATCH ((uint32_t *)0x80000)
#define DRAM(noc, column) dram_address(noc, 0, 0x100000 + (column) * 0x10000)

#define KERNEL(core, name)                                                                                             \
    static int name(const struct tt_kernel *);                                                                         \
    TT_KERNEL(core, name);                                                                                             \
    static int name(const struct tt_kernel *unused __attribute__((unused)))

static inline uint32_t peek(const void *address) { return *(const volatile uint32_t *)address; }

static inline void poke(void *address, uint32_t value) { *(volatile uint32_t *)address = value; }

/* Lets any transfer end, so that a race does no harm in this run. */
static inline void dawdle(void) {
    for (uint32_t start = clock_cycles(); clock_cycles() - start < 3000;) {
    }
}
