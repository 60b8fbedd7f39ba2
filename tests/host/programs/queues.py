"""Uses fast dispatch in each way in which the host's threads can race. The argument is the number of small writes."""

import sys

import numpy as np
import ttnn


def on_host(values):
    return ttnn.Tensor(tensor=values.astype(np.float32), data_type=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT)


def check(tensor, wanted):
    np.testing.assert_array_equal(ttnn.to_dtype(tensor, ttnn.float32).to_numpy(), wanted)


device = ttnn.open_device(device_id=0, trace_region_size=1 << 20)
values = np.random.default_rng(0).integers(-2, 3, (64, 64))
x = ttnn.to_device(on_host(values), device)

# Each read is followed at once by an event, which the reader's first poll races.
for _ in range(3):
    check(ttnn.matmul(x, x).cpu(), values @ values)

# The host goes on posting while a read is outstanding, and then spins on an event.
early = ttnn.matmul(x, x).cpu(blocking=False)
products = [ttnn.matmul(x, x) for _ in range(3)]
ttnn.event_synchronize(ttnn.record_event(device, 0))
check(early, values @ values)

trace = ttnn.begin_trace_capture(device)
traced = [ttnn.matmul(x, x) for _ in range(2)]
ttnn.end_trace_capture(device, trace)
for _ in range(2):
    ttnn.execute_trace(device, trace, blocking=False)
    check(traced[1].cpu(), values @ values)

# Enough of these fill the prefetcher's queue, so that the host has to poll for room.
small = ttnn.to_device(on_host(np.zeros((32, 32))), device)
sources = [on_host(np.full((32, 32), number)) for number in range(7)]
for number in range(int(sys.argv[1])):
    ttnn.copy_host_to_device_tensor(sources[number % 7], small)
    if number % 500 == 0:
        ttnn.matmul(x, x)
check(small.cpu(), (int(sys.argv[1]) - 1) % 7)

# This comes back in many pieces, whose sizes depend on the timings.
large = np.random.default_rng(1).integers(-100, 100, (512, 512))
check(ttnn.to_device(on_host(large), device).cpu(), large)
check(ttnn.matmul(x, x).cpu(), values @ values)
ttnn.close_device(device)
print("right")
