// Does nothing. Its name in the list of launches shows where a workload starts or ends.
void kernel_main() {}
