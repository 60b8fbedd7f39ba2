// Reads or writes a range of a tensor's pages, with one barrier for each block.
#include "api/dataflow/dataflow_api.h"

void kernel_main() {
    constexpr bool writes = get_compile_time_arg_val(0);
    constexpr uint32_t buffer = get_compile_time_arg_val(1);
    // Without a partner, the kernel uses the start of the circular buffer as a fixed area.
    constexpr bool has_partner = get_compile_time_arg_val(2);
    constexpr uint32_t page_bytes = get_compile_time_arg_val(3), block = get_compile_time_arg_val(4);
    constexpr uint32_t stride = get_compile_time_arg_val(5), passes = get_compile_time_arg_val(6);
    const auto tensor = TensorAccessor(TensorAccessorArgs<7>(), get_arg_val<uint32_t>(0), page_bytes);
    const uint32_t first = get_arg_val<uint32_t>(1), count = get_arg_val<uint32_t>(2);
    for (uint32_t pass = 0; pass < passes; pass++) {
        for (uint32_t done = 0; done < count; done += block) {
            const uint32_t pages = std::min(block, count - done);
            if constexpr (has_partner) {
                writes ? cb_wait_front(buffer, pages) : cb_reserve_back(buffer, pages);
            }
            const uint32_t l1 = writes ? get_read_ptr(buffer) : get_write_ptr(buffer);
            for (uint32_t n = 0; n < pages; n++) {
                const uint64_t far = tensor.get_noc_addr(first + (done + n) * stride);
                writes ? noc_async_write(l1 + n * page_bytes, far, page_bytes)
                       : noc_async_read(far, l1 + n * page_bytes, page_bytes);
            }
            writes ? noc_async_write_barrier() : noc_async_read_barrier();
            if constexpr (has_partner) {
                writes ? cb_pop_front(buffer, pages) : cb_push_back(buffer, pages);
            }
        }
    }
}
