/* Guest calls for test programs that have no C library. */
#pragma once

static inline __attribute__((always_inline)) void guest_call(int number, long first, long second, long third) {
    register long a0 __asm__("a0") = first, a1 __asm__("a1") = second, a2 __asm__("a2") = third;
    register long a7 __asm__("a7") = number;
    __asm__ volatile("ecall" : "+r"(a0) : "r"(a1), "r"(a2), "r"(a7) : "memory");
}

#define leave(status) guest_call(93, status, 0, 0)
#define put(text) guest_call(64, 1, (long)(text), sizeof(text) - 1)
#define check(condition) do { if (!(condition)) __asm__ volatile("ebreak"); } while (0)
