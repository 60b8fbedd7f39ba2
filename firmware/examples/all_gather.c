/* Ring all-gather: each chip starts with one part of a tensor, and ends with all of it.
 *
 * In each step every chip sends one part to the next chip of the ring: first its own, and then the one that it has just
 * received. After one step fewer than there are chips, every part has been everywhere. Each chip runs three kernels:
 *
 *   send     on the Ethernet tile towards the next chip: from DRAM over the link
 *   receive  on the Ethernet tile towards the previous chip: from the link to DRAM
 *   gather   on a worker: copies the chip's own part, waits for the others and checks them
 *
 * A link has no flow control that a kernel can see. So the receiver signals when its buffer is free again, which also
 * tells the sender that its own has been read. */
#include "ethernet.h"
#include "tensor.h"

enum { ARG_PART, ARG_GATHERED, ARG_WANT, ARG_ARRIVED, ARG_SENDS };
enum { SIGNAL_FILLED, SIGNAL_FREED };

#define PART_WORDS 1024

/* Both ends of a link run this ELF, so each knows the address of the other's buffer. */
static uint32_t buffer[PART_WORDS] __attribute__((aligned(NOC_ALIGNMENT)));
static uint32_t reference[PART_WORDS] __attribute__((aligned(NOC_ALIGNMENT)));

struct gather {
    struct noc noc;
    const struct tt_tensor *part, *gathered;
    uint32_t arrived; /* a semaphore, which counts the parts that have come from other chips */
    uint32_t steps;
};

static void gather_open(struct gather *g, const struct tt_kernel *kernel) {
    noc_open(&g->noc, 0);
    g->part = tensor(kernel->args[ARG_PART]);
    g->gathered = tensor(kernel->args[ARG_GATHERED]);
    g->arrived = kernel->args[ARG_ARRIVED];
    g->steps = chip_count() - 1;
    assert(tensor_pages(g->part) * g->part->page_stride == sizeof buffer && TT_CHIPS->ring_size == chip_count());
}

/* Where the part of a chip lies in the whole tensor. In a chip's own part it is that of chip 0. */
static struct block rows_of(const struct gather *g, uint32_t chip) {
    return (struct block){chip * g->part->page_rows, 0, g->part->page_rows, g->part->page_columns};
}

static void read_part(struct gather *g, const struct tt_tensor *from, uint32_t chip, void *to) {
    tensor_read_block(&g->noc, from, rows_of(g, chip), to);
    noc_read_barrier(&g->noc);
}

static void write_part(struct gather *g, uint32_t chip) {
    tensor_write_block(&g->noc, g->gathered, rows_of(g, chip), buffer);
    noc_write_barrier(&g->noc);
}

static void send(struct gather *g) {
    for (uint32_t step = 0; step < g->steps; step++) {
        semaphore_wait(g->arrived, step);
        read_part(g, step ? g->gathered : g->part, step ? chip_before(step) : 0, buffer);
        eth_send(buffer, buffer, sizeof buffer);
        eth_signal(SIGNAL_FILLED, step + 1);
        eth_wait(SIGNAL_FREED, step + 1);
    }
}

static void receive(struct gather *g) {
    for (uint32_t step = 0; step < g->steps; step++) {
        eth_wait(SIGNAL_FILLED, step + 1);
        write_part(g, chip_before(step + 1));
        eth_signal(SIGNAL_FREED, step + 1);
        noc_atomic_add(&g->noc, link_address(TT_CHIPS->next, (uintptr_t)semaphore(g->arrived)), 1);
        semaphore_add(&g->noc, 0, 0, g->arrived, 1);
    }
    noc_atomic_barrier(&g->noc);
}

static int link(const struct tt_kernel *kernel) {
    struct gather g;
    gather_open(&g, kernel);
    if (kernel->args[ARG_SENDS])
        send(&g);
    else
        receive(&g);
    return 0;
}
TT_KERNEL(erisc0, link);

static int gather(const struct tt_kernel *kernel) {
    struct gather g;
    gather_open(&g, kernel);
    uint32_t start = clock_cycles();
    read_part(&g, g.part, 0, buffer);
    write_part(&g, chip_number());
    semaphore_wait(g.arrived, g.steps);
    uint32_t cycles = clock_cycles() - start;

    for (uint32_t chip = 0; chip < chip_count(); chip++) {
        read_part(&g, g.gathered, chip, buffer);
        read_part(&g, tensor(kernel->args[ARG_WANT]), chip, reference);
        for (uint32_t i = 0; i < PART_WORDS; i++) {
            if (buffer[i] != reference[i]) {
                printf("wrong: on chip %lu, word %lu of part %lu differs\n", chip_number(), i, chip);
                return 1;
            }
        }
    }
    printf("all_gather: chip %lu has %lu parts in %lu cycles, verified\n", chip_number(), chip_count(), cycles);
    return 0;
}
TT_KERNEL(brisc, gather);
