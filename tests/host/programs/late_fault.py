"""Runs a kernel that faults only in its second launch, which is in the replay of a trace."""

import kernels
import ttnn

kernels.KERNELS["second"] = """\
void kernel_main() {
    auto* launches = reinterpret_cast<volatile uint32_t*>(0x100000);
    *launches = *launches + 1;
    if (*launches == 2) *reinterpret_cast<volatile uint32_t*>(0x40000000) = 1;
}"""

device = ttnn.open_device(device_id=0, trace_region_size=1 << 20)
unused = ttnn.Tensor([0.0] * 1024, [32, 32], ttnn.bfloat16, ttnn.TILE_LAYOUT, device)
kernels.launch(device, "second", unused)
trace = ttnn.begin_trace_capture(device)
kernels.launch(device, "second", unused)  # captured
ttnn.end_trace_capture(device, trace)
ttnn.execute_trace(device, trace, blocking=False)
ttnn.add(unused, unused)
ttnn.synchronize_device(device)
