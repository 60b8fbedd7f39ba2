/* What every kernel needs: an entry point, output, assertions, the clock and memory ordering. */
#ifndef TT_CORE_H
#define TT_CORE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "hardware.h"
#include "launch.h"

/* A kernel gets its arguments and its place in the grid, and returns its core's exit status. */
typedef int tt_kernel_function(const struct tt_kernel *kernel);

/* Makes `function` the kernel of a core: brisc, ncrisc, trisc0, trisc1 or trisc2. Its stack is the core's local RAM.
 * Globals are in L1, where all cores of one ELF share them. */
#define TT_KERNEL(core, function) TT_ENTRY(_start_##core, TT_CORE_##core, function)

#define TT_CORE_brisc TT_BRISC
#define TT_CORE_ncrisc TT_NCRISC
#define TT_CORE_trisc0 TT_TRISC0
#define TT_CORE_trisc1 TT_TRISC1
#define TT_CORE_trisc2 TT_TRISC2

/* A return address of zero ends a debugger's backtrace. The symbol tells the loader which chip the program is for. */
#define TT_ENTRY(symbol, core, function)                                                                               \
    __attribute__((naked, used, section(".text.entry"))) void symbol(void) {                                           \
        __asm__(".globl __built_for_" TT_ARCH "\n .set __built_for_" TT_ARCH ", 1\n"                                   \
                "li sp, %0\n li a0, %1\n la a1, %2\n li ra, 0\n tail tt_start"                                         \
                :                                                                                                      \
                : "i"(LOCAL_RAM + LOCAL_RAM_BYTES(core)), "i"(core), "i"(function));                                   \
    }                                                                                                                  \
    _Static_assert(__builtin_types_compatible_p(__typeof__(function), tt_kernel_function), "not a kernel function")

_Noreturn void tt_start(enum tt_core core, tt_kernel_function *function);

/* Ends this core. */
_Noreturn void exit(int status);

/* Knows %d, %u, %x, %c, %s and %%, with a width and the flag 0. Up to 128 bytes go out in one piece, so the lines of
 * different cores do not mix. */
int printf(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Stops at an ebreak, which the simulator reports with its source line. */
#define assert(condition)                                                                                              \
    do {                                                                                                               \
        if (__builtin_expect(!(condition), 0))                                                                         \
            __asm__ volatile("ebreak");                                                                                \
    } while (0)

void *memset(void *to, int byte, size_t bytes);
void *memcpy(void *restrict to, const void *restrict from, size_t bytes);
void *memmove(void *to, const void *from, size_t bytes);
int memcmp(const void *a, const void *b, size_t bytes);

#define REGISTER(address) (*(volatile uint32_t *)(address))

/* The low 32 bits of the wall clock, in cycles. */
static inline uint32_t clock_cycles(void) { return REGISTER(WALL_CLOCK_LOW); }

/* Finishes this core's loads and empties Blackhole's L0 data cache, which does not notice when others write to L1.
 * Needed before reading what the NoC, a packer or another core has written. Every wait of this runtime ends with it. */
static inline void fence(void) { __asm__ volatile("fence" ::: "memory"); }

/* Reads a word and waits for the answer: a load alone holds nothing up until its result is used. */
static inline void load_and_wait(uintptr_t address) {
    uint32_t value;
    __asm__ volatile("lw %0, 0(%1)\n andi %0, %0, 0" : "=r"(value) : "r"(address) : "memory");
}

/* Waits until this core's stores have reached L1. Needed before the NoC sends what they wrote. A fence only sends them
 * on their way; a load behind them through the same port proves that they have arrived (MemoryOrdering.md). Without
 * such a fence, a load stays behind only a store to its own address. */
static inline void commit_stores(void) {
    const uintptr_t spare_word = TT_RUNTIME_ADDRESS + 32;
    fence();
    if (!FENCE_SENDS_STORES)
        REGISTER(spare_word) = 0;
    load_and_wait(FENCE_SENDS_STORES ? TT_LAUNCH_ADDRESS : spare_word);
}

#endif
