/* The parts of the runtime that no example reaches. sim/cli/tests/examples.rs holds the expected output. */
#include "compute.h"
#include "tensor.h"

enum { ARG_INTERLEAVED, ARG_SHARDED, ARG_SENT, ARG_CHECKED };

#define WORDS (NOC_MAX_BYTES / 4 + 100) /* two packets */
#define PAGE_WORDS (TILE_BYTES / 4)

static uint32_t message[2][WORDS] __attribute__((aligned(NOC_ALIGNMENT)));
static uint32_t pages[2][PAGE_WORDS] __attribute__((aligned(NOC_ALIGNMENT)));

static void print_formats(void) {
    printf("[%d] [%d] [%u] [%x] [%c] [%s] [%%]\n", 0, (int)INT32_MIN, ~0u, 0xC0FFEEu, 'c', "text");
    printf("[%5d] [%05d] [%08lx] [%2u] [%3c] [%6s]\n", -42, -42, 0xBEEFul, 12345u, 'c', "text");
    int length = printf("%200s\n", "long");
    printf("%d\n", length);
}

/* Each of these is a call into the runtime or libgcc. */
static void check_compiler_support(void) {
    volatile uint64_t large = 10000000000;
    volatile float half = 0.5f;
    assert(large / 7 == 1428571428 && (int)(half * 6) == 3 && __builtin_clzll(large) == 30);
    char text[] = "abcde";
    memmove(text + 1, text, 3);
    memmove(text, text + 2, 3);
    assert(memcmp(text, "bcece", 5) == 0 && memcmp(text, "bd", 2) < 0 && memcmp("\xFF", text, 1) > 0);
}

/* The manifest gives both tensors the same contents. */
static void compare_placements(struct noc *noc, const struct tt_tensor *interleaved, const struct tt_tensor *sharded) {
    for (uint32_t page = 0; page < tensor_pages(sharded); page++) {
        tensor_read(noc, interleaved, page, pages[0]);
        struct block block = {page / sharded->page_columns, page % sharded->page_columns, 1, 1};
        tensor_read_block(noc, sharded, block, pages[1]);
        noc_read_barrier(noc);
        for (uint32_t i = 0; i < PAGE_WORDS; i++)
            assert(pages[0][i] == pages[1][i]);
    }
    printf("shards agree\n");
}

static int run(const struct tt_kernel *kernel) {
    const uint32_t *args = kernel->args;
    struct tt_range tiles = kernel->tiles;
    struct noc nocs[2];
    noc_open(&nocs[0], 0);
    noc_open(&nocs[1], 1);

    /* The sender is in the middle of the rectangle, which spans columns or rows that hold no workers. */
    uint32_t column = tiles.column + 1, row = tiles.row + 1;
    bool sender = TT_LAUNCH->column == column && TT_LAUNCH->row == row;
    for (uint32_t n = 0; n < 2; n++) {
        if (sender) {
            for (uint32_t i = 0; i < WORDS; i++)
                message[n][i] = i + n + 1;
            commit_stores();
            noc_multicast(&nocs[n], message[n], tiles, sizeof message[n]);
            noc_write_barrier(&nocs[n]);
            semaphore_multicast(&nocs[n], tiles, args[ARG_SENT], n + 1);
            noc_write_barrier(&nocs[n]);
        }
        semaphore_wait(args[ARG_SENT], n + 1);
        for (uint32_t i = 0; i < WORDS; i++)
            assert(message[n][i] == i + n + 1);
    }
    semaphore_add(&nocs[0], column, row, args[ARG_CHECKED], 1);
    noc_atomic_barrier(&nocs[0]);
    if (sender) {
        semaphore_wait(args[ARG_CHECKED], tiles.columns * tiles.rows);
        printf("multicasts reached %lu tiles\n", *semaphore(args[ARG_CHECKED]));
        compare_placements(&nocs[1], tensor(args[ARG_INTERLEAVED]), tensor(args[ARG_SHARDED]));
        print_formats();
        check_compiler_support();
    }
    return 0;
}
TT_KERNEL(brisc, run);
