/* A small user of tt-kmd's interface, for a Blackhole. Arguments are spelled as words, to check the driver's layouts. */
#pragma once
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#define CHECK(condition) \
    ((condition) ? (void)0 : (printf("line %d: %s (errno %d)\n", __LINE__, #condition, errno), exit(1)))
#define FAILS(call, error) CHECK((call) == -1 && errno == (error))

enum { DEVICE_INFO = 0xFA00, DMA_BUFFER = 0xFA03, RESET = 0xFA06, PIN, LOCK, UNPIN = 0xFA0A, ALLOCATE_TLB, FREE_TLB };
enum { CONFIGURE_TLB = 0xFA0D, NOC_CLEANUP };
enum { PAGE = 4096, WINDOW = 2 << 20 };
/* The first worker, and where its registers begin. */
enum { TILE_X = 1, TILE_Y = 2 };
static const uint64_t REGISTERS = 0xFFA00000;

struct window {
    uint32_t id;
    uint8_t *bytes;
};

static inline int open_card(void) {
    int card = open("/dev/tenstorrent/0", O_RDWR | O_CLOEXEC);
    CHECK(card >= 0);
    return card;
}

/* Maps 2 MiB of the first worker. */
static inline struct window map_tile(int card, uint64_t address) {
    uint64_t allocation[6] = {WINDOW};
    CHECK(ioctl(card, ALLOCATE_TLB, allocation) == 0);
    uint64_t configuration[6] = {allocation[2], address, TILE_X | TILE_Y << 16};
    CHECK(ioctl(card, CONFIGURE_TLB, configuration) == 0);
    void *bytes = mmap(NULL, WINDOW, PROT_READ | PROT_WRITE, MAP_SHARED, card, (off_t)allocation[3]);
    CHECK(bytes != MAP_FAILED);
    return (struct window){(uint32_t)allocation[2], bytes};
}

static inline volatile uint32_t *word(struct window window, uint64_t address) {
    return (volatile uint32_t *)(window.bytes + address % WINDOW);
}

static inline uint8_t *new_pages(size_t count) {
    void *pages = mmap(NULL, count * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(pages != MAP_FAILED);
    return pages;
}

struct scenario {
    const char *name;
    void (*run)(void);
};

/* Runs the scenario that the command names, from a list that ends with an empty one. */
static inline int run_scenario(const struct scenario *scenario, int count, char **arguments) {
    setvbuf(stdout, NULL, _IONBF, 0);
    for (; scenario->name && count == 2; scenario++) {
        if (strcmp(scenario->name, arguments[1]) == 0) {
            scenario->run();
            puts("done");
            return 0;
        }
    }
    return 2;
}
