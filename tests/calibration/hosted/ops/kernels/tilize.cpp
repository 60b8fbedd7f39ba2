// Tilizes units of 32 rows from circular buffer 0 to 16.
#include "api/compute/common.h"
#include "api/compute/tilize.h"

void kernel_main() {
    constexpr uint32_t tiles = get_compile_time_arg_val(0);
    compute_kernel_hw_startup(0, 16);
    fast_tilize_init(0, tiles, 16);
    for (uint32_t left = get_arg_val<uint32_t>(2); left > 0; left--) {
        cb_wait_front(0, tiles);
        cb_reserve_back(16, tiles);
        fast_tilize_block(0, tiles, 16);
        cb_push_back(16, tiles);
        cb_pop_front(0, tiles);
    }
    fast_tilize_uninit(0, 16, tiles);
}
