// Reads the 32 rows of each unit of a tilize, or writes its tiles. A core may start at any unit, and at any row of each.
#include "api/dataflow/dataflow_api.h"

void kernel_main() {
    constexpr bool writes = get_compile_time_arg_val(0);
    constexpr uint32_t page_bytes = get_compile_time_arg_val(1), tiles = get_compile_time_arg_val(2);
    constexpr uint32_t units_in_row = get_compile_time_arg_val(3);
    const auto tensor = TensorAccessor(TensorAccessorArgs<4>(), get_arg_val<uint32_t>(0), page_bytes);
    const uint32_t first = get_arg_val<uint32_t>(1), count = get_arg_val<uint32_t>(2);
    const uint32_t first_row = get_arg_val<uint32_t>(4);
    uint32_t next = get_arg_val<uint32_t>(3);
    for (uint32_t left = count; left > 0; left--) {
        const uint32_t unit = first + next;
        next = next + 1 == count ? 0 : next + 1;
        if constexpr (writes) {
            cb_wait_front(16, tiles);
            const uint32_t l1 = get_read_ptr(16);
            for (uint32_t n = 0; n < tiles; n++) {
                noc_async_write(l1 + n * page_bytes, tensor.get_noc_addr(unit * tiles + n), page_bytes);
            }
            noc_async_write_barrier();
            cb_pop_front(16, tiles);
        } else {
            constexpr uint32_t bytes = 64 * tiles, pages_in_row = units_in_row * bytes / page_bytes;
            const uint32_t column = unit % units_in_row * bytes;
            const uint32_t top = unit / units_in_row * 32 * pages_in_row + column / page_bytes;
            cb_reserve_back(0, tiles);
            const uint32_t l1 = get_write_ptr(0);
            for (uint32_t n = 0; n < 32; n++) {
                const uint32_t row = (first_row + n) % 32;
                noc_async_read(tensor.get_noc_addr(top + row * pages_in_row, column % page_bytes), l1 + row * bytes, bytes);
            }
            noc_async_read_barrier();
            cb_push_back(0, tiles);
        }
    }
}
