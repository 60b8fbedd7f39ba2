/* The launch block: what the loader tells a tile about its job. docs/manifest.md says how a manifest fills it.
 *
 * L1 map
 *   0x00000  unused, so that a null pointer hits nothing
 *   0x01000  the launch block
 *   0x04000  the runtime's own, zero at the start
 *   0x10000  code and data: 32 KiB each for BRISC, TRISC0, TRISC1, TRISC2 and NCRISC, or all of it for one ELF
 *   0x38000  sharded tensors, then circular buffers (they start higher if a program ends higher)
 *   top      16 KiB of stack for each core, BRISC's highest. Start-up code may move sp to the core's local RAM
 *
 * One ELF serves several cores by defining any of the symbols _start_brisc, _start_trisc0, _start_trisc1,
 * _start_trisc2 and _start_ncrisc. All cores of all tiles start in the same cycle, after everything is loaded, and
 * each ends with the exit call. A segment in local RAM is copied to every core that starts from its ELF.
 *
 * An Ethernet tile has the same map up to the end of its programs, and then free L1 up to its two stacks. Its cores
 * start at _start_erisc0 and _start_erisc1, and have the first two entries of `kernels`, whose `tiles` are zero. Its
 * column and row are 255, and it has no circular buffers.
 */
#ifndef TT_LAUNCH_H
#define TT_LAUNCH_H

#define TT_LAUNCH_ADDRESS 0x1000
#define TT_LAUNCH_MAGIC 0x424c5454 /* "TTLB" */
#define TT_LAUNCH_VERSION 1
#define TT_RUNTIME_ADDRESS 0x4000
#define TT_CODE_ADDRESS 0x10000
#define TT_CODE_BYTES 0x8000

#define TT_CORES 5
#define TT_MAX_GRID 16
#define TT_MAX_DRAM_BANKS 16
#define TT_MAX_ARGS 128
#define TT_MAX_SEMAPHORES 32
#define TT_MAX_CBS 64
#define TT_MAX_TENSORS 32
#define TT_MAX_CHIPS 256

#ifndef __ASSEMBLER__
#include <stdint.h>

enum tt_core { TT_BRISC, TT_TRISC0, TT_TRISC1, TT_TRISC2, TT_NCRISC };

/* The codes that unpackers and packers are configured with. The hardware treats uint32 as int32. */
enum tt_format {
    TT_FP32 = 0,
    TT_FP16 = 1,
    TT_BF16 = 5,
    TT_BFP8 = 6,
    TT_BFP4 = 7,
    TT_INT32 = 8,
    TT_UINT16 = 9,
    TT_UINT32 = 24,
    TT_UINT8 = 30,
};

/* A page is a tile of 32x32 (four faces of 16x16, after 64 exponents if it has any), or one row. */
enum tt_layout { TT_TILED, TT_ROW_MAJOR };

enum tt_memory { TT_DRAM_INTERLEAVED, TT_L1_SHARDED };

/* A translated NoC coordinate, the same on both NoCs. */
struct tt_coord {
    uint8_t x, y;
};

/* A rectangle of tiles, in logical coordinates. */
struct tt_range {
    uint8_t column, row, columns, rows;
};

struct tt_kernel {
    struct tt_range tiles; /* where this kernel runs; all zero if the core is not started */
    uint32_t index;        /* this tile's place among them, row by row */
    uint32_t arg_count;
    uint32_t reserved;
    uint32_t args[TT_MAX_ARGS];
};

/* Each has a 16-byte line of its own, as NoC transfers between tiles need. */
struct tt_semaphore {
    volatile uint32_t value;
    uint32_t reserved[3];
};

struct tt_cb {
    uint32_t address; /* 64-byte aligned, and the same on every tile that has this buffer */
    uint32_t page_bytes;
    uint32_t pages;  /* zero if this tile has no such buffer */
    uint32_t format; /* enum tt_format */
};

/* Pages are numbered row by row: page = page_row * page_columns + page_column.
 *
 * Interleaved: a page is in bank page % dram_banks, at address + page / dram_banks * page_stride.
 * Sharded: shards are blocks of pages, numbered row by row, and shard n is on the n-th of `tiles`, row by row. Each
 * holds its pages row by row from `address`, page_stride apart.
 * Of a tensor that is split over chips, this describes the one part. The address is the same on every chip. */
struct tt_tensor {
    uint32_t address;
    uint32_t page_bytes;
    uint32_t page_stride; /* page_bytes, rounded up to 64 */
    uint32_t format;      /* enum tt_format */
    uint32_t layout;      /* enum tt_layout */
    uint32_t memory;      /* enum tt_memory */
    uint32_t batches;     /* the product of all dimensions but the last two; each batch is padded by itself */
    uint32_t rows, columns;           /* the last two dimensions, without padding */
    uint32_t page_rows, page_columns; /* of all batches, one below the other */
    uint32_t shard_page_rows, shard_page_columns;
    struct tt_range tiles;
    uint32_t reserved[2];
};

struct tt_launch {
    uint32_t magic, version;
    uint8_t column, row; /* this tile, in logical coordinates */
    uint8_t grid_columns, grid_rows;
    uint32_t dram_banks;
    uint32_t tensor_count;
    uint32_t free_address, free_end; /* L1 that the loader leaves unused on every tile */
    uint32_t clock_mhz;
    uint8_t noc_x[TT_MAX_GRID]; /* by logical column */
    uint8_t noc_y[TT_MAX_GRID]; /* by logical row */
    struct tt_coord dram[2][TT_MAX_DRAM_BANKS]; /* by NoC and bank: the endpoint to use */
    uint32_t dram_offset[TT_MAX_DRAM_BANKS];    /* by bank: add it to an address */
    struct tt_semaphore semaphores[TT_MAX_SEMAPHORES];
    struct tt_cb cbs[TT_MAX_CBS];
    struct tt_tensor tensors[TT_MAX_TENSORS]; /* in the manifest's order; all zero if this chip has none of it */
    struct tt_kernel kernels[TT_CORES];       /* by enum tt_core */
};

/* One of this chip's links. */
struct tt_link {
    struct tt_coord tile; /* the Ethernet tile at this end */
    uint8_t peer;         /* the chip at the other */
    uint8_t exists;
};

/* It follows struct tt_launch, and is all zero on a machine of one chip. */
struct tt_chips {
    uint32_t version;               /* 1 */
    uint32_t chip, count;           /* this chip's number, and how many the machine has */
    uint32_t ring_size, ring_place; /* both zero if this chip is in no ring */
    struct tt_link next, previous;  /* to its neighbours in the ring */
    struct tt_link own;             /* of this tile, if it is an Ethernet tile */
    uint8_t ring[TT_MAX_CHIPS];     /* the chips' numbers, by their places in the ring */
};

#define TT_LAUNCH ((struct tt_launch *)TT_LAUNCH_ADDRESS)
#define TT_CHIPS ((struct tt_chips *)(TT_LAUNCH + 1))

#endif /* __ASSEMBLER__ */
#endif
