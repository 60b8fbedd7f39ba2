/* What the driver gives a host: windows, locks, memory for the chip, and time. */
#include "card.h"

#include <glob.h>
#include <sys/stat.h>

enum { NOC_DMA = 2, READ_ONLY = 8 };
static const uint64_t NIU = 0xFFB20000, SOFT_RESET = 0xFFB121B0, WALL_CLOCK = 0xFFB121F0;

/* Returns the address at which the NoC finds the page. */
static uint64_t pin(int card, void *page, uint64_t flags) {
    uint64_t request[5] = {16 | flags << 32, (uintptr_t)page, PAGE};
    CHECK(ioctl(card, PIN, request) == 0);
    return request[4];
}

/* Has BRISC count down from 262,144, and then send the word 42 to an address of the PCIe tile. */
static void send_later(int card, uint64_t address) {
    static const uint32_t program[] = {
        0x000402B7, /* lui t0, 0x40 */
        0xFFF28293, /* 1: addi t0, t0, -1 */
        0xFE029EE3, /* bnez t0, 1b */
        0xFFB20337, /* lui t1, 0xFFB20 */
        0x00100393, /* li t2, 1 */
        0x04732023, /* sw t2, 0x40(t1) */
        0x0000006F, /* j . */
    };
    struct window l1 = map_tile(card, 0), registers = map_tile(card, REGISTERS);
    memcpy(l1.bytes, program, sizeof program);
    *word(l1, 0x100) = 42;
    /* The source, the destination, no tag, a write, and the length. */
    uint32_t command[] = {0x100, 0, TILE_X | TILE_Y << 6, (uint32_t)address, (uint32_t)(address >> 32), 19 | 24 << 6, 0, 2, 4};
    for (size_t index = 0; index < sizeof command / sizeof *command; index++) *word(registers, NIU + 4 * index) = command[index];
    *word(registers, SOFT_RESET) = 0x47000;
}

static void poll_pinned(void) {
    int card = open_card();
    volatile uint8_t *page = new_pages(1);
    send_later(card, pin(card, (void *)page, NOC_DMA) + 64);
    while (page[64] != 42) {}
}

/* A sleeping host waits for a buffer of the driver's. After that the chip is idle, so only reads move its clock. */
static void sleep_on_buffer(void) {
    int card = open_card();
    uint64_t request[8] = {PAGE | (uint64_t)NOC_DMA << 40};
    CHECK(ioctl(card, DMA_BUFFER, request) == 0 && request[6] == (5ull << 58) - PAGE);
    volatile uint8_t *buffer = mmap(NULL, PAGE, PROT_READ, MAP_SHARED, card, (off_t)request[4]);
    send_later(card, request[6]);
    while (*buffer != 42) usleep(1000);
    volatile uint32_t *clock = word(map_tile(card, REGISTERS), WALL_CLOCK);
    usleep(100000);
    uint32_t first = *clock, second = *clock;
    usleep(300000);
    CHECK(second != first && *clock - second == second - first);
}

static void write_read_only(void) {
    int card = open_card();
    send_later(card, pin(card, new_pages(1), NOC_DMA | READ_ONLY));
    pause();
}

static void write_unmapped(void) {
    int card = open_card();
    void *page = new_pages(1);
    uint64_t address = pin(card, page, NOC_DMA);
    munmap(page, PAGE);
    send_later(card, address);
    pause();
}

static uint32_t lock(int card, uint32_t action) {
    uint32_t request[4] = {4, action, 7};
    CHECK(ioctl(card, LOCK, request) == 0);
    return request[3];
}

/* All that a file holds is freed with its last descriptor and mapping, and not before. */
static void release(void) {
    int first = open_card(), second = open_card(), copy = dup(first);
    struct window l1 = map_tile(second, 0), own = map_tile(first, 0);
    uint64_t cleanup[4] = {32, 1 | TILE_X << 8 | TILE_Y << 16, 0x40, 99}, large[6] = {4ull << 30};
    CHECK(ioctl(first, NOC_CLEANUP, cleanup) == 0 && lock(first, 0) == 1 && pin(first, new_pages(1), NOC_DMA) == 4ull << 58);
    for (int index = 0; index < 8; index++) CHECK(ioctl(copy, ALLOCATE_TLB, large) == 0);
    close(first), close(copy);
    FAILS(ioctl(second, ALLOCATE_TLB, large), ENOMEM);
    CHECK(lock(second, 0) == 0 && lock(second, 2) == 2 && *word(l1, 0x40) == 0);
    munmap(own.bytes, WINDOW);
    CHECK(*word(l1, 0x40) == 99 && ioctl(second, ALLOCATE_TLB, large) == 0);
    CHECK(lock(second, 3) == 1 && lock(second, 2) == 3 && pin(second, new_pages(1), NOC_DMA) == 4ull << 58);
}

static void bad_requests(void) {
    int card = open_card(), other = open_card();
    struct window window = map_tile(card, 0);
    uint8_t *page = new_pages(2);
    FAILS(ioctl(card, DEVICE_INFO, NULL), EFAULT);
    FAILS(ioctl(card, 0xFA7F, page), EINVAL);
    FAILS(ioctl(card, ALLOCATE_TLB, ((uint64_t[6]){PAGE})), EINVAL);
    FAILS(ioctl(card, CONFIGURE_TLB, ((uint64_t[6]){window.id, PAGE})), EINVAL);
    FAILS(ioctl(other, CONFIGURE_TLB, ((uint64_t[6]){window.id})), EPERM);
    FAILS(ioctl(card, FREE_TLB, &window.id), EBUSY);
    FAILS((intptr_t)mmap(NULL, 1 << 30, PROT_READ, MAP_SHARED, card, 0), EINVAL);
    FAILS(ioctl(card, PIN, ((uint64_t[5]){16, (uintptr_t)page + 1, PAGE})), EINVAL);
    FAILS(ioctl(card, PIN, ((uint64_t[5]){16, (uintptr_t)page, -(uint64_t)PAGE})), EFAULT);
    pin(card, page, 0);
    FAILS(ioctl(card, PIN, ((uint64_t[5]){16, (uintptr_t)page, PAGE})), EEXIST);
    FAILS(ioctl(card, UNPIN, ((uint64_t[3]){(uintptr_t)page, 2 * PAGE})), EINVAL);
    CHECK(ioctl(card, UNPIN, ((uint64_t[3]){(uintptr_t)page, PAGE})) == 0);
    CHECK(write(card, page, 1) == -1);
    FAILS(open("/sys/module/tenstorrent/version", O_WRONLY), EACCES);
}

static void reset(void) {
    int card = open_card(), other = open_card();
    *word(map_tile(other, 0), 0) = 42;
    CHECK(*word(map_tile(card, 0), 0) == 42);
    uint32_t request[4] = {8, 4, 0, 1};
    CHECK(ioctl(card, RESET, request) == 0 && request[3] == 0 && *word(map_tile(card, 0), 0) == 0);
    FAILS(ioctl(other, RESET, request), ENODEV);
}

/* Every way to the node leads to the same device, whose ioctl agrees with sysfs. */
static void paths(void) {
    glob_t found;
    CHECK(glob("/dev/tenstorrent/by-id/blackhole-*", 0, NULL, &found) == 0 && chdir("/dev") == 0);
    CHECK(strcmp(realpath(found.gl_pathv[0], NULL), "/dev/tenstorrent/0") == 0);
    int cards[] = {
        open(found.gl_pathv[0], O_RDWR), open("./shm/../tenstorrent//0", O_RDWR | O_TRUNC),
        openat(open("tenstorrent", O_RDONLY), "0", O_RDWR), fileno(fopen("/dev/tenstorrent/0", "r+")),
    };
    for (size_t index = 0; index < sizeof cards / sizeof *cards; index++) {
        struct stat status;
        uint16_t info[12] = {20};
        CHECK(fstat(cards[index], &status) == 0 && S_ISCHR(status.st_mode) && ioctl(cards[index], DEVICE_INFO, info) == 0);
        char path[64];
        unsigned device;
        snprintf(path, sizeof path, "/sys/bus/pci/devices/%04x:%02x:00.0/device", info[10], info[8] >> 8);
        CHECK(fscanf(fopen(path, "r"), "%x", &device) == 1 && device == 0xB140 && info[5] == device);
    }
}

int main(int count, char **arguments) {
    struct scenario scenarios[] = {
        {"poll_pinned", poll_pinned},       {"sleep_on_buffer", sleep_on_buffer}, {"write_read_only", write_read_only},
        {"write_unmapped", write_unmapped}, {"release", release},                 {"bad_requests", bad_requests},
        {"reset", reset},                   {"paths", paths},                     {0},
    };
    return run_scenario(scenarios, count, arguments);
}
