// Ordinary integer work for one core, with its data in L1: a sort, a matrix product and a checksum.
// It runs unchanged on qemu-riscv32, and prints the checksum.

#include <stdint.h>

enum { SIDE = 16, COUNT = SIDE * SIDE };

static uint32_t keys[COUNT], product[COUNT];

static void call(uint32_t number, uint32_t first, const char *second, uint32_t third) {
  register uint32_t a0 __asm__("a0") = first, a2 __asm__("a2") = third, a7 __asm__("a7") = number;
  register const char *a1 __asm__("a1") = second;
  __asm__ volatile("ecall" : "+r"(a0) : "r"(a1), "r"(a2), "r"(a7) : "memory");
}

static void fill(uint32_t state) {
  for (int i = 0; i < COUNT; i++) {
    state ^= state << 13;
    state ^= state >> 17;
    keys[i] = state ^= state << 5;
  }
}

static void sort(void) {
  for (int gap = 121; gap > 0; gap /= 3) {
    for (int i = gap; i < COUNT; i++) {
      uint32_t key = keys[i];
      int j = i;
      for (; j >= gap && keys[j - gap] > key; j -= gap) keys[j] = keys[j - gap];
      keys[j] = key;
    }
  }
}

static void square(void) {
  for (int i = 0; i < COUNT; i++) {
    uint32_t sum = 0;
    for (int k = 0; k < SIDE; k++) sum += keys[i / SIDE * SIDE + k] * keys[k * SIDE + i % SIDE];
    product[i] = sum;
  }
}

static uint32_t checksum(uint32_t crc) {
  for (int i = 0; i < COUNT; i++) {
    crc ^= product[i];
    for (int bit = 0; bit < 8; bit++) crc = crc >> 1 ^ (0xEDB88320 & -(crc & 1));
  }
  return crc;
}

void _start(void) {
  uint32_t crc = 1;
  for (int repeat = 0; repeat < REPEATS; repeat++) {
    fill(crc | 1);
    sort();
    square();
    crc = checksum(crc);
  }
  char text[9] = {[8] = '\n'};
  for (int digit = 0; digit < 8; digit++) text[digit] = "0123456789abcdef"[crc >> (28 - 4 * digit) & 15];
  call(64, 1, text, sizeof text);
  call(93, 0, 0, 0);
}
