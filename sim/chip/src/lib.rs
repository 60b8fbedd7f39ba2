//! A whole chip: cores, tiles, NIUs, DRAM, PCIe and the scheduler.
