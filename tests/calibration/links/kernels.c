/* The kernels of the bare links' rows, for an Ethernet tile's first core. ROLE names the one that a build runs.
 * A message is a payload and then a flag of one row, sent as one transfer (EthernetTile/EthernetTxRx.md). */
#include "hardware.h"
#include <stdbool.h>
#include <stdint.h>

#define WORD(address) (*(volatile uint32_t *)(address))
#define INLINE static inline __attribute__((always_inline))

#define TXQ_COMMAND 0xFFB90004u
#define TXQ_STATUS 0xFFB90008u
#define TXQ_SOURCE 0xFFB90014u
#define TXQ_SIZE 0xFFB90018u
#define TXQ_DESTINATION 0xFFB9001Cu
#define TXQ_REGISTER_DATA 0xFFB90044u
#define TXQ_ONGOING (1u << 16)
#define COPY_TO_L1 2
#define WRITE_REGISTER 4

/* A register of stream 0 that only holds a value. */
#define DOORBELL (STREAM(0) + 0x20)
#define FLAG_BYTES 16
/* So that the other tiles are waiting when the first message leaves. */
#define START_DELAY 2000

/* As in `links/__init__.py`. */
struct plan {
    uint32_t done, cycles;
    uint32_t bytes, messages, outbox, inbox;
    /* Where NoC writes go, as x | y << 6. */
    uint32_t target;
};
#define PLAN ((volatile struct plan *)PLAN_ADDRESS)

INLINE void wait_for_queue(void) {
#ifdef TT_WORMHOLE
    while (WORD(TXQ_COMMAND)) {
    }
#else
    /* The status may not be read straight after a command. */
    do {
        (void)WORD(TXQ_COMMAND);
    } while (WORD(TXQ_STATUS) & TXQ_ONGOING);
#endif
}

INLINE void send(uint32_t from, uint32_t to, uint32_t bytes) {
    wait_for_queue();
    WORD(TXQ_SOURCE) = from;
    WORD(TXQ_DESTINATION) = to;
    WORD(TXQ_SIZE) = bytes;
    WORD(TXQ_COMMAND) = COPY_TO_L1;
}

static void aim_noc(void) {
    WORD(NIU(0) + NOC_CTRL) = NOC_CMD_WR | NOC_CMD_RESP_MARKED | NOC_CMD_STATIC_VC(NOC_UNICAST_VC);
    WORD(NIU(0) + NOC_TARG_ADDR_XY) = NOC_ADDR_XY(WORD(NIU(0) + NOC_ID_LOGICAL) & NOC_XY_MASK);
    WORD(NIU(0) + NOC_RET_ADDR_XY) = NOC_ADDR_XY(PLAN->target);
}

INLINE void wait_for_initiator(void) {
    while (WORD(NIU(0) + NOC_CMD_CTRL)) {
    }
}

INLINE void noc_write(uint32_t from, uint32_t to, uint32_t bytes, uint32_t transaction) {
    wait_for_initiator();
    WORD(NIU(0) + NOC_PACKET_TAG) = transaction << 10;
    WORD(NIU(0) + NOC_TARG_ADDR_LO) = from;
    WORD(NIU(0) + NOC_RET_ADDR_LO) = to;
    WORD(NIU(0) + NOC_AT_LEN_BE) = bytes;
    WORD(NIU(0) + NOC_CMD_CTRL) = 1;
}

INLINE bool has_left(uint32_t transaction) { return !WORD(NIU(0) + NIU_MST_WRITE_REQS_OUTGOING + 4 * transaction); }

/* ---- One message at a time. The flag, or with DOORBELLS a register, carries its number. ---- */

INLINE void post(uint32_t from, uint32_t to, uint32_t bytes, uint32_t number) {
    WORD(from + bytes) = number;
    send(from, to, bytes + FLAG_BYTES);
    if (DOORBELLS) {
        wait_for_queue();
        WORD(TXQ_DESTINATION) = DOORBELL;
        WORD(TXQ_REGISTER_DATA) = number;
        WORD(TXQ_COMMAND) = WRITE_REGISTER;
    }
}

INLINE void await(uint32_t box, uint32_t bytes, uint32_t number) {
    while (WORD(DOORBELLS ? DOORBELL : box + bytes) != number) {
    }
}

INLINE void ping(struct plan plan) {
    for (uint32_t number = 1; number <= plan.messages; number++) {
        post(plan.outbox, plan.inbox, plan.bytes, number);
        await(plan.inbox, plan.bytes, number);
    }
}

/* Answers a ping. In a ring, it sends on what the chip's other tile has written to it. */
INLINE void echo(struct plan plan) {
    for (uint32_t number = 1; number <= plan.messages; number++) {
        await(plan.inbox, plan.bytes, number);
        if (TO_WORKER) {
            noc_write(plan.inbox, plan.inbox, plan.bytes, 0);
            wait_for_initiator();
            while (!has_left(0)) {
            }
        }
        post(plan.inbox, plan.inbox, plan.bytes, number);
    }
}

/* Hands what comes over the link to the tile of the ring's next link. */
INLINE void relay(struct plan plan) {
    for (uint32_t number = 1; number <= plan.messages; number++) {
        await(plan.inbox, plan.bytes, number);
        noc_write(plan.inbox, plan.inbox, plan.bytes + FLAG_BYTES, 0);
    }
}

/* ---- Streams. A flag is set while its slot is in use. One slot stays empty, as in the source. ---- */

struct ring {
    uint32_t slot[SLOTS], flag[SLOTS];
};

INLINE void lay_out(struct ring *ring, uint32_t first, uint32_t bytes) {
    for (uint32_t i = 0; i < SLOTS; i++) {
        ring->slot[i] = first + i * (bytes + FLAG_BYTES);
        ring->flag[i] = ring->slot[i] + bytes;
    }
}

INLINE void stream(struct plan plan, bool sends, bool receives) {
    struct ring out, in;
    lay_out(&out, plan.outbox, plan.bytes);
    lay_out(&in, plan.inbox, plan.bytes);
    uint32_t sent = 0, freed = 0, taken = 0, answered = 0;
    PLAN->cycles = WORD(WALL_CLOCK_LOW);
    while ((sends && freed < plan.messages) || (receives && answered < plan.messages)) {
        if (sends && sent - freed < SLOTS - 1 && sent < plan.messages) {
            uint32_t i = sent++ % SLOTS;
            WORD(out.flag[i]) = 1;
            send(out.slot[i], in.slot[i], plan.bytes + FLAG_BYTES);
        }
        if (sends && freed != sent && !WORD(out.flag[freed % SLOTS]))
            freed++;
        if (receives && taken - answered < SLOTS - 1 && WORD(in.flag[taken % SLOTS])) {
            uint32_t i = taken++ % SLOTS;
            if (TO_WORKER)
                noc_write(in.slot[i], plan.inbox, plan.bytes, i);
            WORD(in.flag[i]) = 0;
        }
        if (receives && answered != taken && (!TO_WORKER || has_left(answered % SLOTS))) {
            uint32_t i = answered++ % SLOTS;
            send(in.flag[i], out.flag[i], FLAG_BYTES);
        }
    }
}

INLINE void source(struct plan plan) { stream(plan, true, false); }
INLINE void sink(struct plan plan) { stream(plan, false, true); }
INLINE void duplex(struct plan plan) { stream(plan, true, true); }

static __attribute__((noreturn, used)) void run(void) {
    struct plan plan = {0, 0, PLAN->bytes, PLAN->messages, PLAN->outbox, PLAN->inbox, 0};
    aim_noc();
    for (uint32_t began = WORD(WALL_CLOCK_LOW); IS_TIMED && WORD(WALL_CLOCK_LOW) - began < START_DELAY;) {
    }
    PLAN->cycles = WORD(WALL_CLOCK_LOW);
    ROLE(plan);
    PLAN->cycles = WORD(WALL_CLOCK_LOW) - PLAN->cycles;
    PLAN->done = 1;
    for (;;) {
    }
}

__attribute__((naked, section(".text.startup"))) void _start(void) {
#ifndef TT_WORMHOLE
    __asm__("li t0, %0; csrw 0x7c0, t0" ::"i"(CFG0));
#endif
    __asm__("li sp, %0; j run" ::"i"(LOCAL_RAM + 0x1000));
}
