/* Wormhole's part of hardware.h. blackhole.h has the same sections. */
#ifndef TT_WORMHOLE_H
#define TT_WORMHOLE_H

#define TT_ARCH "wormhole"

/* ---- Memory ---- */

#define LOCAL_RAM_BYTES(core) ((core) == TT_BRISC || (core) == TT_NCRISC ? 4096 : 2048)
#define FENCE_SENDS_STORES false /* it does nothing, and there is no data cache to empty */
#define STREAM_REMOTE_DEST_BUF_START 0x0C
#define STREAM_REMOTE_DEST_BUF_SIZE 0x10

/* ---- NIU registers ---- */

/* Coordinates follow the top four bits of the address. */
#define NOC_TARG_ADDR_XY NOC_TARG_ADDR_MID
#define NOC_RET_ADDR_XY NOC_RET_ADDR_MID
#define NOC_ADDR_XY(xy) ((xy) << 4)
#define NOC_AT_DATA 0x24
#define NOC_CMD_CTRL 0x28
#define NOC_ID_LOGICAL 0x138

#define NOC_MAX_BYTES 8192u
#define NOC_ALIGNMENT 32 /* the strictest: a read from DRAM keeps its offset in a line of this size */

/* ---- An Ethernet tile's TX queue ---- */

#define ETH_TXQ_BUSY ETH_TXQ_CMD
#define ETH_TXQ_BUSY_MASK 0xFFFFFFFFu

/* ---- Tensix instructions ---- */

/* An instruction names one of four address modifiers. A bit that they can flip picks the lower or the upper four. */
#define FPU_ADDR_MOD(index) ((uint32_t)(index) % 4 << 15)
#define SFPU_ADDR_MOD(index) ((uint32_t)(index) % 4 << 14)

/* An instruction gives each of the four packers a run of datums. */
#define PACKERS 4
#define PACR(addr_mod, last) TENSIX_OP(0x41, (addr_mod) << 15 | 0xF << 8 | (last))

#define WHILE_PACKER_BUSY (0xFu << 3)
#define WHILE_FPU_BUSY (1u << 7)
#define WHILE_SFPU_BUSY (1u << 14)

/* ---- A thread's own configuration ---- */

#define SRCA_SET 3
#define ADDR_MOD_AB(index) (7 + 2 * (index))
#define ADDR_MOD_DST(index) (23 + (index))
#define ADDR_MOD_PACK(index) (31 + (index))
#define ADDR_MOD_BIAS(index) (48 + (index)) /* 1 flips between the lower and the upper four */

/* ---- Shared configuration ---- */

#define PCK0_ADDR_CTRL_ZW_REG_0 9
#define PACK_W_STRIDE(bytes) ((bytes) << 12)
#define PCK0_ADDR_CTRL_XY_REG_1 10
#define PACK_OUTPUT_Y_STRIDE(bytes) ((bytes) / 16 << 12)
#define PCK_EDGE_OFFSET_SEC0 20
#define PACK_COUNTERS(packer) (24 + (packer))
#define THCON_SEC(section, index) (52 + 40 * (section) + (index))
#define PACK_OTHERS_FOLLOW (1u << 31) /* in the first packer's address: the others' count from it */
#define PACK_DST_OFFSET(packer) (152 + (packer))

#endif
