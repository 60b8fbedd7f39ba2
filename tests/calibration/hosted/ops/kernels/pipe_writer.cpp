// Drains circular buffer 16 into a range of a tensor's pages, with one barrier for each block.
#include "api/dataflow/dataflow_api.h"

void kernel_main() {
    constexpr uint32_t page_bytes = get_compile_time_arg_val(0), block = get_compile_time_arg_val(1);
    const auto tensor = TensorAccessor(TensorAccessorArgs<2>(), get_arg_val<uint32_t>(0), page_bytes);
    const uint32_t first = get_arg_val<uint32_t>(1), end = first + get_arg_val<uint32_t>(2);
    for (uint32_t page = first; page < end; page += block) {
        const uint32_t pages = std::min(block, end - page);
        cb_wait_front(16, pages);
        const uint32_t buffer = get_read_ptr(16);
        for (uint32_t n = 0; n < pages; n++) {
            noc_async_write(buffer + n * page_bytes, tensor.get_noc_addr(page + n), page_bytes);
        }
        noc_async_write_barrier();
        cb_pop_front(16, pages);
    }
}
