// Does nothing, and is about KERNEL_BYTES long. The code around a kernel takes 16 of them.
[[gnu::used, gnu::section(".text")]] static const unsigned char padding[KERNEL_BYTES - 16] = {};

#ifdef COMPILE_FOR_TRISC
#include "api/compute/common.h"
#endif

void kernel_main() {}
