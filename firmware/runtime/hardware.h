/* The facts that the runtime needs and that both chips share: addresses, registers, Tensix encodings and configuration
 * fields. blackhole.h and wormhole.h have the rest; the second is chosen by defining TT_WORMHOLE.
 * Page names refer to Tenstorrent's ISA documentation; configuration indices are those of its cfg_defines.h. */
#ifndef TT_HARDWARE_H
#define TT_HARDWARE_H

#ifdef TT_WORMHOLE
#include "wormhole.h"
#else
#include "blackhole.h"
#endif

/* ---- Memory map (BabyRISCV/README.md) ---- */

#define LOCAL_RAM 0xFFB00000u
#define WALL_CLOCK_LOW 0xFFB121F0u
#define NIU(noc) (0xFFB20000u + 0x10000u * (noc))
#define MOP_CFG 0xFFB80000u
#define INSTRN_BUF 0xFFE40000u
#define COPROCESSOR_DONE 0xFFE80004u
#define MOP_EXPANDER_DONE 0xFFE80008u

/* Each of the 64 overlay streams has 17-bit registers that are free while it idles (Overlay/AsGeneralUse.md). */
#define STREAM(index) (0xFFB40000u + 0x1000u * (index))

/* ---- NIU registers, from NIU(noc) (NoC/MemoryMap.md, NoC/Counters.md, NoC/Atomics.md) ---- */

#define NOC_TARG_ADDR_LO 0x00
#define NOC_TARG_ADDR_MID 0x04
#define NOC_RET_ADDR_LO 0x0C
#define NOC_RET_ADDR_MID 0x10
#define NOC_PACKET_TAG 0x18
#define NOC_CTRL 0x1C
#define NOC_AT_LEN_BE 0x20
#define NIU_MST_ATOMIC_RESP_RECEIVED 0x200
#define NIU_MST_WR_ACK_RECEIVED 0x204
#define NIU_MST_RD_RESP_RECEIVED 0x208
#define NIU_MST_WRITE_REQS_OUTGOING 0x280 /* of transaction ID 0 */

#define NOC_CMD_RD 0
#define NOC_CMD_AT 1
#define NOC_CMD_WR 2
#define NOC_CMD_RESP_MARKED (1u << 4)
#define NOC_CMD_BRCST_PACKET (1u << 5)
#define NOC_CMD_PATH_RESERVE (1u << 8)
#define NOC_CMD_STATIC_VC(vc) (1u << 7 | (vc) << 13)
#define NOC_UNICAST_VC 1
#define NOC_BROADCAST_VC 4

#define NOC_XY(x, y) ((uint32_t)(x) | (uint32_t)(y) << 6)
#define NOC_XY_MASK 0xFFF
#define NOC_RECTANGLE(start_xy, end_xy) ((start_xy) << 12 | (end_xy))
#define NOC_AT_INCREMENT(address) (1u << 12 | 31u << 2 | ((address) >> 2 & 3)) /* of all 32 bits */

/* ---- An Ethernet tile's TX queue 0, from ETH_TXQ (EthernetTile/EthernetTxRx.md) ---- */

#define ETH_TXQ 0xFFB90000u
#define ETH_TXQ_CMD 0x04
#define ETH_TXQ_TRANSFER_START_ADDR 0x14
#define ETH_TXQ_TRANSFER_SIZE_BYTES 0x18
#define ETH_TXQ_DEST_ADDR 0x1C
#define ETH_TXQ_REMOTE_REG_DATA 0x44

#define ETH_TXQ_CMD_START_DATA 2
#define ETH_TXQ_CMD_START_REG 4

/* ---- Tensix instructions. Fields that the runtime leaves at zero are omitted. ---- */

#define TENSIX_OP(opcode, fields) ((uint32_t)(opcode) << 24 | (uint32_t)(fields))

#define MOP_REPEAT(count) TENSIX_OP(0x01, ((count) - 1) << 16) /* template 0 */
#define MOP_LOOPS TENSIX_OP(0x01, 1 << 23)                     /* template 1 */
#define NOP TENSIX_OP(0x02, 0)
#define REPLAY(index, count) TENSIX_OP(0x04, (index) << 14 | (count) << 4)
#define REPLAY_RECORD(index, count) (REPLAY(index, count) | 1)

#define ZEROACC_HALF(half) TENSIX_OP(0x10, 2 << 19 | (half))
#define MOVA2D_8_ROWS TENSIX_OP(0x12, 2 << 12)
#define MVMUL(dst_row) TENSIX_OP(0x26, dst_row)
#define ELWMUL TENSIX_OP(0x27, 0)
#define ELWADD TENSIX_OP(0x28, 0)
#define ELWSUB TENSIX_OP(0x30, 0)
#define SETRWC_ZERO TENSIX_OP(0x37, 0xF) /* SrcA, SrcB, Dst and the fidelity phase */
/* To be combined with the instructions above. A flip gives the bank back to its unpacker. */
#define FLIP_SRCA (1u << 22)
#define FLIP_SRCB (1u << 23)

#define SFPLOAD_BF16(dst_address) TENSIX_OP(0x70, 2 << 16 | (dst_address))
#define SFPSTORE_BF16(dst_address) TENSIX_OP(0x72, 2 << 16 | (dst_address))
#define SFPMULI(bf16) TENSIX_OP(0x74, (bf16) << 8)
#define SFPADDI(bf16) TENSIX_OP(0x75, (bf16) << 8)
#define SFPU_MOVE_VD(lreg) ((uint32_t)(lreg) << 20) /* of loads and stores */
#define SFPU_VD(lreg) ((uint32_t)(lreg) << 4)       /* of arithmetic */

/* In context 0. It hands the bank to the FPU and adds one to channel 0's Z. */
#define UNPACR_AND_FLIP(unpacker) TENSIX_OP(0x42, (unpacker) << 23 | 1 << 15 | 1 << 7 | 1 << 6 | 1)

#define SETADC(units, counter, value) TENSIX_OP(0x50, (units) << 21 | (counter) << 18 | (value)) /* of channel 0 */
#define SETADCXX(units, last_datum) TENSIX_OP(0x5E, (units) << 21 | (last_datum) << 10)
#define ADC_UNPACKER(unpacker) (1u << (unpacker))
#define ADC_PACKER 4u
#define ADC_Z 2
#define ADC_W 3
#define ADC_Z_VALUES 256

#define SETDMAREG(half_register, value) TENSIX_OP(0x45, (value) << 8 | (half_register))
#define STOREREG(gpr, address) TENSIX_OP(0x67, (gpr) << 18 | ((address) - 0xFFB00000u) >> 2)
#define WRCFG(gpr, index) TENSIX_OP(0xB0, (gpr) << 16 | (index))
#define SETC16(index, value) TENSIX_OP(0xB2, (index) << 16 | (value))

#define STALLWAIT(block, conditions) TENSIX_OP(0xA2, (block) << 15 | (conditions))
#define SEMINIT(semaphore, max) TENSIX_OP(0xA3, (max) << 20 | 4 << (semaphore))
#define SEMPOST(semaphore) TENSIX_OP(0xA4, 4 << (semaphore))
#define SEMGET(semaphore) TENSIX_OP(0xA5, 4 << (semaphore))
#define SEMWAIT(block, semaphore, condition) TENSIX_OP(0xA6, (block) << 15 | 4 << (semaphore) | (condition))

/* Which instructions a wait holds back (STALLWAIT.md). */
#define BLOCK_SYNC (1u << 1)
#define BLOCK_PACKER (1u << 2)
#define BLOCK_SCALAR (1u << 5)
#define BLOCK_FPU (1u << 6)
#define BLOCK_CONFIG (1u << 7)
#define BLOCK_SFPU (1u << 8)
/* And for how long. */
#define WHILE_SCALAR_BUSY (1u << 0)
#define WHILE_UNPACKERS_BUSY (3u << 1)
#define WHILE_SEMAPHORE_ZERO 1
#define WHILE_SEMAPHORE_FULL 2

/* ---- A thread's own configuration, for SETC16 ---- */

#define CFG_STATE_ID 0
#define DEST_TARGET_REG_CFG_MATH_OFFSET 1
#define SRCA_SET_OVRD_WITH_ADDR (1u << 2)

/* What an instruction does to the row counters after it has run (RWCs.md). RETURN moves on from where the last RETURN
 * or CLEAR left the counter. */
#define SRCA_INCR(rows) (rows)
#define SRCA_CLEAR (1u << 7)
#define SRCB_INCR(rows) ((rows) << 8)
#define SRCB_RETURN(rows) (1u << 14 | SRCB_INCR(rows))
#define SRCB_CLEAR (1u << 15)
#define DST_INCR(rows) (rows)
#define DST_CLEAR (1u << 11)
#define FIDELITY_INCR (1u << 13)
#define PACK_Y_INCR(rows) (rows)
#define PACK_Y_CLEAR (1u << 5)
#define PACK_OUTPUT_Y_INCR(steps) ((steps) << 6)
#define PACK_OUTPUT_Y_CLEAR (1u << 11)

/* ---- Shared configuration, for WRCFG: each word's index, then its fields ---- */

#define ALU_FORMAT_SPEC 1
#define ALU_FORMATS(srca, srcb, dst) ((srca) << 17 | (srcb) << 21 | (dst) << 25)

#define PACK_ALL_COLUMNS 0xFFFF
#define PACK_READS_PER_XY_PLANE(rows) ((rows) << 8)
#define PACK_CONFIG(packer, index) THCON_SEC((packer) / 2, 4 + 28 * ((packer) % 2) + (index))
#define PACK_L1_DEST_ADDR(packer) PACK_CONFIG(packer, 1)
#define PACK_FORMAT_SPEC(packer) PACK_CONFIG(packer, 2)
#define PACK_UNCOMPRESSED(in, out) ((in) << 8 | (out) << 4 | 1)

#define UNPACK_DESCRIPTOR_0(unpacker) THCON_SEC(unpacker, 0)
#define DESCRIPTOR_UNCOMPRESSED(format, x_dim) ((x_dim) << 16 | 1 << 4 | (format))
#define UNPACK_DESCRIPTOR_1(unpacker) THCON_SEC(unpacker, 1)
#define DESCRIPTOR_Y_DIM(y_dim) (y_dim)
#define UNPACK_MODE(unpacker) THCON_SEC(unpacker, 8)
#define UNPACK_AT_FULL_SPEED(out_format) (2 << 4 | (out_format))
#define UNPACK_CONTEXTS(unpacker) THCON_SEC(unpacker, 9)
#define CONTEXT_0_UNCOMPRESSED 1
#define UNPACK_BASE_ADDRESS(unpacker) THCON_SEC(unpacker, 12)
#define UNPACK_0_DEST_ADDRESS THCON_SEC(0, 20)
#define SRCA_FIRST_DATUM 64 /* unpacker 0 numbers the rows of SrcA from 4 */
#define UNPACK_0_TILE_X_DIM THCON_SEC(0, 22)

/* Unpackers and packers count L1 in lines of 16 bytes, and skip one line of tile header. */
#define TILE_ADDRESS_FIELD(address) ((address) / 16 - 1)

/* ---- The matrix unit ---- */

#define DST_HALF_TILES 8 /* of 16-bit data */
#define MVMULS_PER_TILE 16 /* for each fidelity phase, at one a cycle */

#endif
