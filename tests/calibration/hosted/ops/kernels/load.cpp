// Reads a range of a tensor's pages into L1 in requests of one size, with one barrier at the end.
#include "api/dataflow/dataflow_api.h"

void kernel_main() {
    constexpr uint32_t page_bytes = get_compile_time_arg_val(0), request_bytes = get_compile_time_arg_val(1);
    const auto tensor = TensorAccessor(TensorAccessorArgs<2>(), get_arg_val<uint32_t>(0), page_bytes);
    const uint32_t first = get_arg_val<uint32_t>(1), end = first + get_arg_val<uint32_t>(2);
    uint32_t l1 = get_write_ptr(0);
    for (uint32_t page = first; page < end; page++) {
        const uint64_t far = tensor.get_noc_addr(page);
        for (uint32_t offset = 0; offset < page_bytes; offset += request_bytes, l1 += request_bytes) {
            noc_async_read<request_bytes>(far + offset, l1, request_bytes);
        }
    }
    noc_async_read_barrier();
}
