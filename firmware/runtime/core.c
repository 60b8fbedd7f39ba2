/* Start-up, exit, and the library functions that the compiler may call by itself. */
#include "core.h"
#include "tensix.h"

void tt_start(enum tt_core core, tt_kernel_function *function) {
    assert(TT_LAUNCH->magic == TT_LAUNCH_MAGIC && TT_LAUNCH->version == TT_LAUNCH_VERSION);
    bool has_thread = core != TT_BRISC && core != TT_NCRISC;
    /* A thread must choose its configuration bank once after reset, even bank 0 (SETC16.md). */
    if (has_thread)
        tensix(SETC16(CFG_STATE_ID, 0));
    int status = function(&TT_LAUNCH->kernels[core]);
    if (has_thread)
        tensix_drain();
    exit(status);
}

void exit(int status) {
    register int a0 __asm__("a0") = status;
    register int a7 __asm__("a7") = 93;
    for (;;)
        __asm__ volatile("ecall" : : "r"(a0), "r"(a7) : "memory");
}

void *memset(void *to, int byte, size_t bytes) {
    for (size_t i = 0; i < bytes; i++)
        ((uint8_t *)to)[i] = (uint8_t)byte;
    return to;
}

void *memcpy(void *restrict to, const void *restrict from, size_t bytes) {
    for (size_t i = 0; i < bytes; i++)
        ((uint8_t *)to)[i] = ((const uint8_t *)from)[i];
    return to;
}

void *memmove(void *to, const void *from, size_t bytes) {
    bool forwards = (uintptr_t)to < (uintptr_t)from;
    for (size_t n = 0; n < bytes; n++) {
        size_t i = forwards ? n : bytes - 1 - n;
        ((uint8_t *)to)[i] = ((const uint8_t *)from)[i];
    }
    return to;
}

int memcmp(const void *a, const void *b, size_t bytes) {
    int difference = 0;
    for (size_t i = 0; i < bytes && !difference; i++)
        difference = ((const uint8_t *)a)[i] - ((const uint8_t *)b)[i];
    return difference;
}

/* What __builtin_popcount and __builtin_ctz become on a core without Zbb. With these, the examples need no libgcc. */
int __popcountsi2(uint32_t bits) {
    bits -= bits >> 1 & 0x55555555;
    bits = (bits & 0x33333333) + (bits >> 2 & 0x33333333);
    return ((bits + (bits >> 4)) & 0x0F0F0F0F) * 0x01010101 >> 24;
}

int __ctzsi2(uint32_t bits) { return __popcountsi2(~bits & (bits - 1)); }
