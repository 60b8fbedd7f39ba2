// Does nothing. Its name in the list of launches shows where a workload starts or ends.
void kernel_main() {
    // With code of its own, it keeps its name even if TT-Metalium's list of kernels is missing.
    asm volatile("addi zero, zero, 1729");
}
