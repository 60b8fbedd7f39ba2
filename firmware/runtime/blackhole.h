/* Blackhole's part of hardware.h. wormhole.h has the same sections. */
#ifndef TT_BLACKHOLE_H
#define TT_BLACKHOLE_H

#define TT_ARCH "blackhole"

/* ---- Memory ---- */

#define LOCAL_RAM_BYTES(core) ((core) == TT_BRISC || (core) == TT_NCRISC ? 8192 : 4096)
#define FENCE_SENDS_STORES true
#define STREAM_REMOTE_DEST_BUF_START 0x20
#define STREAM_REMOTE_DEST_BUF_SIZE 0x28

/* ---- NIU registers ---- */

#define NOC_TARG_ADDR_XY 0x08
#define NOC_RET_ADDR_XY 0x14
#define NOC_ADDR_XY(xy) (xy)
#define NOC_AT_DATA 0x28
#define NOC_CMD_CTRL 0x40
#define NOC_ID_LOGICAL 0x148

#define NOC_MAX_BYTES 16384u
#define NOC_ALIGNMENT 64 /* the strictest: a read from DRAM keeps its offset in a line of this size */

/* ---- An Ethernet tile's TX queue ---- */

#define ETH_TXQ_BUSY 0x08 /* ETH_TXQ_STATUS */
#define ETH_TXQ_BUSY_MASK (1u << 16)

/* ---- Tensix instructions ---- */

#define FPU_ADDR_MOD(index) ((uint32_t)(index) << 14)
#define SFPU_ADDR_MOD(index) ((uint32_t)(index) << 13)

/* The one packer takes four rows of Dst with each instruction. */
#define PACKERS 1
#define PACR(addr_mod, last) TENSIX_OP(0x41, (addr_mod) << 15 | (last))
#define PACR_ROWS 4

#define WHILE_PACKER_BUSY (1u << 3)
#define WHILE_FPU_BUSY (1u << 4)
#define WHILE_SFPU_BUSY (1u << 11)

/* ---- A thread's own configuration ---- */

#define SRCA_SET 5
#define ADDR_MOD_AB(index) (12 + (index))
#define ADDR_MOD_DST(index) (28 + (index))
#define ADDR_MOD_PACK(index) (37 + (index))

/* ---- Shared configuration ---- */

#define PCK0_ADDR_CTRL_XY_REG_0 12
#define PACK_Y_STRIDE(bytes) ((bytes) << 16)
#define PCK0_ADDR_CTRL_ZW_REG_0 13
#define PACK_W_STRIDE(bytes) ((bytes) << 16)
#define PCK_EDGE_OFFSET_SEC0 24
#define PACK_COUNTERS(packer) (28 + (packer))
#define THCON_SEC(section, index) (64 + 48 * (section) + (index))

#endif
