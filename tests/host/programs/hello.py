"""Says whether a kernel's line has been printed when the device is closed, with a print server that is starved."""

import os
import threading
from pathlib import Path

import ttnn
from kernels import launch

device = ttnn.open_device(device_id=0)
os.sched_setaffinity(0, [processor := min(os.sched_getaffinity(0))])
for thread in {int(name) for name in os.listdir("/proc/self/task")} - {threading.get_native_id()}:
    os.sched_setaffinity(thread, [processor])
    os.sched_setscheduler(thread, os.SCHED_IDLE, os.sched_param(0))
launch(device, "hello")
ttnn.close_device(device)
print("last words" in Path(os.environ["TT_METAL_DPRINT_FILE"]).read_text())
