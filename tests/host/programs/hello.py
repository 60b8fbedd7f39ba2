"""Says whether a kernel's line has been printed when the device is closed, with a print server that is held up."""

import ctypes
import os
import signal
import threading
from pathlib import Path

import ttnn
from kernels import launch

device = ttnn.open_device(device_id=0)
# This compiles the kernel.
launch(device, "hello")
ttnn.synchronize_device(device)

# With `sleep` as its handler, signal 1 stops a thread for a second, as a busy machine may.
libc = ctypes.CDLL(None)
libc.signal(signal.SIGHUP, libc.sleep)
for thread in {int(name) for name in os.listdir("/proc/self/task")} - {threading.get_native_id()}:
    libc.tgkill(os.getpid(), thread, signal.SIGHUP)
launch(device, "hello")
ttnn.close_device(device)
print(Path(os.environ["TT_METAL_DPRINT_FILE"]).read_text().count("last words"))
