"""Halts, steps and reads a core with tt-exalens, through the hardware's debug interface. The argument names the core."""

import os
import sys

from ttexalens.coordinate import OnChipCoordinate
from ttexalens.tt_exalens_init import init_ttexalens

A0, A1 = 10, 11
COUNTER, LOCAL_RAM = 0x100, 0xFFB00000
PROGRAM = [
    0x00100073,  # ebreak
    0x00150513,  # addi a0, a0, 1
    0x10A02023,  # sw a0, COUNTER(zero)
    0xFE059CE3,  # bnez a1, -8
    0x0000006F,  # j .
]

context = init_ttexalens(simulation_directory=os.environ["TT_METAL_SIMULATOR"])
tile = OnChipCoordinate.create("2,1", context.devices[0])
core = tile.noc_block.get_risc_debug(sys.argv[1])
start = {"brisc": 0, "trisc1": 0xA000}[sys.argv[1]]
for index, word in enumerate(PROGRAM):
    tile.noc_write32(start + 4 * index, word)

# An access to the debug registers makes `ebreak` a pause, where it would otherwise be reported as a fault.
assert not core.read_status().is_halted
core.set_reset_signal(False)
assert any(core.is_halted() for _ in range(9))
assert core.is_ebreak_hit() and core.get_pc() == start + 4

core.write_gpr(A0, 40)
core.write_gpr(A1, 1)
core.step()
assert (core.get_pc(), core.read_gpr(A0), tile.noc_read32(COUNTER)) == (start + 8, 41, 0)
core.step()
assert (core.get_pc(), tile.noc_read32(COUNTER)) == (start + 12, 41)

core.debug_hardware.write_memory(LOCAL_RAM + 16, 0xC0FFEE)
assert core.debug_hardware.read_memory(LOCAL_RAM + 16) == 0xC0FFEE

core.cont()
assert not core.is_halted()
core.halt()
counted = tile.noc_read32(COUNTER)
assert counted > 100 and tile.noc_read32(COUNTER) == counted and core.read_gpr(A0) - counted in (0, 1)

core.set_watchpoint_on_memory_write(3, COUNTER)
core.cont()
status = core.read_status()
assert status.is_memory_watchpoint_hit and status.watchpoints_hit.index(True) == 3
assert tile.noc_read32(COUNTER) == counted + 1

core.disable_watchpoint(3)
core.set_watchpoint_on_pc_address(0, start + 4)
core.cont()
assert core.read_status().is_pc_watchpoint_hit and core.get_pc() == start + 8

# A core that has been parked in its last loop halts too, and a reset ends the pause.
core.disable_watchpoint(0)
core.write_gpr(A1, 0)
core.cont()
core.halt()
assert core.is_halted() and core.get_pc() == start + 16
core.set_reset_signal(True)
assert core.is_in_reset() and not core.read_status().is_halted

# An Ethernet core shows its PC too, and no read ends the run.
ethernet = context.devices[0].get_block_locations("eth")[0]
assert ethernet.noc_block.all_riscs[0].get_pc() == 0
assert tile.noc_read32(0xFFB12FF0, safe_mode=False) == 0xFFFFFFFF
core.set_reset_signal(False)
assert any(core.is_halted() for _ in range(9))
assert core.debug_hardware.read_memory(0x40000000) == 0xFFFFFFFF
print("debugged")
