/* Instructions on a mapping of L1 must do what they do on ordinary memory. */
#include "card.h"

#include <immintrin.h>

enum { BYTES = 4 * PAGE };

/* Each changes the memory, and returns a digest of all that it has left in registers. */
typedef uint64_t Exercise(uint8_t *memory);

static uint64_t mix(uint64_t digest, uint64_t value) { return (digest ^ value) * 0x100000001B3; }

static uint64_t library_calls(uint8_t *memory) {
    static const size_t sizes[] = {1, 2, 3, 4, 7, 8, 15, 16, 31, 33, 63, 64, 65, 129, 300, 1025, 4097, 9000};
    static uint8_t copy[BYTES];
    uint64_t digest = 0;
    for (size_t index = 0; index < sizeof sizes / sizeof *sizes; index++) {
        size_t size = sizes[index];
        uint8_t *at = memory + PAGE - index;
        memcpy(copy, at, size);
        memset(at + 1, (int)index + 1, size / 2);
        digest = mix(digest, memcmp(copy, at, size) < 0);
        memmove(at + 3, at, size);
        memmove(at - 70, at, size);
        memcpy(at + size / 3, copy, size);
        at[size] = 0;
        digest = mix(mix(digest, strlen((char *)at)), copy[size - 1]);
    }
    return digest;
}

static uint64_t arithmetic(uint8_t *memory) {
    uint64_t a = 0x1122334455667788, b = 3, c = 0, d = 0;
    __asm__ volatile(
        "addl %k[a], 1(%[m]); adcq 8(%[m],%[b],4), %[a]; movsbq 7(%[m]), %[c]; xorb %%ah, 40(%%rsi); lock xaddq %[c], 48(%[m])\n"
        "xchgw %w[a], 58(%[m]); notq 64(%[m]); btsl $5, 72(%[m]); stc; sbbl $9, 80(%[m]); setc 84(%[m]); imulq 88(%[m])\n"
        "cmpl $7, 96(%[m]); cmovaq 104(%[m]), %[b]; lock cmpxchgl %k[b], 112(%[m]); movntiq %[d], 120(%[m])\n"
        "fildl 128(%[m]); fstps 132(%[m]); cvtsi2sdl 136(%[m]), %%xmm9; movsd %%xmm9, 4092(%[m])"
        : [a] "+a"(a), [b] "+b"(b), [c] "+c"(c), [d] "+d"(d)
        : [m] "S"(memory)
        : "memory", "cc", "xmm9");
    return mix(mix(mix(a, b), c), d);
}

static uint64_t strings(uint8_t *memory) {
    uint8_t *to = memory + 101, *from = memory + 100;
    size_t count = 5000;
    __asm__ volatile(
        "rep movsb; movl $600, %%ecx; std; addq $64, %%rdi; rep movsq; cld; movsw; movl $1500, %%ecx; rep stosl; stosb"
        : "+D"(to), "+S"(from), "+c"(count)
        : "a"(0xA1B2C3D4)
        : "memory", "cc");
    return mix(mix((uint64_t)(to - memory), (uint64_t)(from - memory)), count);
}

__attribute__((target("avx2"))) static uint64_t vectors(uint8_t *memory) {
    __m256i *at = (__m256i *)memory, mask = _mm256_setr_epi32(-1, 0, -1, -1, 0, 0, 0, -1);
    __m256i sum = _mm256_add_epi32(_mm256_load_si256(at), _mm256_maskload_epi32((int *)(at + 1), mask));
    _mm256_maskstore_epi32((int *)(memory + 70), mask, sum);
    _mm256_stream_si256(at + 9, sum);
    _mm256_storeu_si256((__m256i *)(memory + PAGE - 5), _mm256_slli_epi16(sum, 3));
    /* An unrolled copy that goes through the stack, as in tt-umd. */
    __asm__ volatile(
        "subq $256, %%rsp; vmovups (%0), %%ymm5; vmovups %%ymm5, 32(%%rsp); vmovups 32(%0), %%ymm5; vmovups %%ymm5, (%%rsp)\n"
        "vmovups 32(%%rsp), %%ymm5; vmovups %%ymm5, 512(%0); vmovups (%%rsp), %%ymm5; vmovups %%ymm5, 544(%0); addq $256, %%rsp"
        :
        : "r"(memory)
        : "memory", "cc", "xmm5");
    return (uint64_t)_mm256_extract_epi64(sum, 3);
}

static void compare(void) {
    Exercise *exercises[] = {library_calls, arithmetic, strings, vectors};
    uint8_t *l1 = map_tile(open_card(), 0).bytes, *plain = new_pages(BYTES / PAGE);
    for (size_t index = 0; index < sizeof exercises / sizeof *exercises; index++) {
        for (size_t at = 0; at < BYTES; at++) plain[at] = (uint8_t)rand();
        memcpy(l1, plain, BYTES);
        CHECK(exercises[index](l1) == exercises[index](plain));
        for (size_t at = 0; at < BYTES; at++) CHECK(((volatile uint8_t *)l1)[at] == plain[at]);
    }
}

static void push(void) { __asm__ volatile("pushq (%0); popq %%rax" : : "r"(map_tile(open_card(), 0).bytes) : "rax"); }

int main(int count, char **arguments) {
    return run_scenario((struct scenario[]){{"compare", compare}, {"push", push}, {0}}, count, arguments);
}
