"""Launches two kernels with the same instructions: each in turn, the first again, and then both side by side."""

from pathlib import Path

import ttnn

device = ttnn.open_device(device_id=0)
unused = ttnn.Tensor([0.0] * 1024, [32, 32], ttnn.bfloat16, ttnn.TILE_LAYOUT, device)
sources = {name: Path(f"{name}.cpp").absolute() for name in ("castor", "pollux")}
for source in sources.values():
    source.write_text("void kernel_main() {}\n")

for names in ["castor"], ["pollux"], ["castor"], ["pollux", "castor"]:
    kernels = []
    for column, name in enumerate(names):
        core = ttnn.CoreRangeSet([ttnn.CoreRange(ttnn.CoreCoord(column, 0), ttnn.CoreCoord(column, 0))])
        kernels.append(
            ttnn.KernelDescriptor(str(sources[name]), core_ranges=core, config=ttnn.WriterConfigDescriptor())
        )
    ttnn.generic_op([unused, unused], ttnn.ProgramDescriptor(kernels, [], []))
ttnn.synchronize_device(device)
ttnn.close_device(device)
