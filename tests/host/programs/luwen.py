"""Writes and reads L1 on every chip through pyluwen, and prints the ID of each chip's card."""

import pyluwen

chips = pyluwen.detect_chips()
places = [(0, 1, 2) if chip.as_bh() else (0, 18, 18) for chip in chips]
for number, (chip, place) in enumerate(zip(chips, places)):
    chip.noc_write(*place, 0x20001, bytes(range(number, number + 201)))
for number, (chip, place) in enumerate(zip(chips, places)):
    found = bytearray(201)
    chip.noc_read(*place, 0x20001, found)
    assert found == bytes(range(number, number + 201))
    print(f"{chip.board_id():x}")
