// Does nothing. Its name in the list of launches shows where a workload starts or ends.
void kernel_main() {
    // The simulator names a kernel by its code, so this one must differ from other empty kernels.
    asm volatile("addi zero, zero, 1729");
}
