# Eight p150 cards as two rows of four, with two links between neighbours. The sources give no cabling.
arch: {0: blackhole, 1: blackhole, 2: blackhole, 3: blackhole, 4: blackhole, 5: blackhole, 6: blackhole, 7: blackhole}
chips_with_mmio: [{0: 0}, {1: 1}, {2: 2}, {3: 3}, {4: 4}, {5: 5}, {6: 6}, {7: 7}]
harvesting:
  0: {noc_translation: true, harvest_mask: 0xc0, eth_harvesting_mask: 0x120, pcie_harvesting_mask: 2}
  1: {noc_translation: true, harvest_mask: 0xc0, eth_harvesting_mask: 0x120, pcie_harvesting_mask: 2}
  2: {noc_translation: true, harvest_mask: 0xc0, eth_harvesting_mask: 0x120, pcie_harvesting_mask: 2}
  3: {noc_translation: true, harvest_mask: 0xc0, eth_harvesting_mask: 0x120, pcie_harvesting_mask: 2}
  4: {noc_translation: true, harvest_mask: 0xc0, eth_harvesting_mask: 0x120, pcie_harvesting_mask: 2}
  5: {noc_translation: true, harvest_mask: 0xc0, eth_harvesting_mask: 0x120, pcie_harvesting_mask: 2}
  6: {noc_translation: true, harvest_mask: 0xc0, eth_harvesting_mask: 0x120, pcie_harvesting_mask: 2}
  7: {noc_translation: true, harvest_mask: 0xc0, eth_harvesting_mask: 0x120, pcie_harvesting_mask: 2}
boards:
  - [{board_id: 0x41231900001}, {board_type: p150}, {chips: [0]}]
  - [{board_id: 0x41231900002}, {board_type: p150}, {chips: [1]}]
  - [{board_id: 0x41231900003}, {board_type: p150}, {chips: [2]}]
  - [{board_id: 0x41231900004}, {board_type: p150}, {chips: [3]}]
  - [{board_id: 0x41231900005}, {board_type: p150}, {chips: [4]}]
  - [{board_id: 0x41231900006}, {board_type: p150}, {chips: [5]}]
  - [{board_id: 0x41231900007}, {board_type: p150}, {chips: [6]}]
  - [{board_id: 0x41231900008}, {board_type: p150}, {chips: [7]}]
ethernet_connections:
  - [{chip: 0, chan: 4}, {chip: 1, chan: 6}]
  - [{chip: 0, chan: 5}, {chip: 1, chan: 7}]
  - [{chip: 1, chan: 4}, {chip: 2, chan: 6}]
  - [{chip: 1, chan: 5}, {chip: 2, chan: 7}]
  - [{chip: 2, chan: 4}, {chip: 3, chan: 6}]
  - [{chip: 2, chan: 5}, {chip: 3, chan: 7}]
  - [{chip: 4, chan: 4}, {chip: 5, chan: 6}]
  - [{chip: 4, chan: 5}, {chip: 5, chan: 7}]
  - [{chip: 5, chan: 4}, {chip: 6, chan: 6}]
  - [{chip: 5, chan: 5}, {chip: 6, chan: 7}]
  - [{chip: 6, chan: 4}, {chip: 7, chan: 6}]
  - [{chip: 6, chan: 5}, {chip: 7, chan: 7}]
  - [{chip: 0, chan: 8}, {chip: 4, chan: 8}]
  - [{chip: 0, chan: 9}, {chip: 4, chan: 9}]
  - [{chip: 1, chan: 8}, {chip: 5, chan: 8}]
  - [{chip: 1, chan: 9}, {chip: 5, chan: 9}]
  - [{chip: 2, chan: 8}, {chip: 6, chan: 8}]
  - [{chip: 2, chan: 9}, {chip: 6, chan: 9}]
  - [{chip: 3, chan: 8}, {chip: 7, chan: 8}]
  - [{chip: 3, chan: 9}, {chip: 7, chan: 9}]
